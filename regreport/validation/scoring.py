"""Scoring fitted models on each part of each split, and summing that up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regreport import limits
from regreport.design.batches import CELL, SHIFT, Batch
from regreport.design.census import SAMPLE_ROWS
from regreport.engine.sampling import in_sample
from regreport.engine.summaries import Array, total
from regreport.engine.table import Block
from regreport.families.base import Family
from regreport.results.report import Metrics, SplitResult, Spread, Validation
from regreport.validation.folds import Folds
from regreport.validation.held_out import with_predictions
from regreport.validation.metrics import BASELINE, Errors, Scoring, cutoffs
from regreport.validation.splits import TEST, TRAIN, VALIDATION, Scheme, Split

PARTS = {"train": TRAIN, "validation": VALIDATION, "test": TEST}


@dataclass(frozen=True)
class Scored:
    """One split's errors by role and piece. The baseline comes last, after the models."""

    name: str
    errors: dict[tuple[int, int], Errors]
    unscored: int
    # A sample of the rows that give the held-out figures, with the first model's predictions.
    rows: Sequence[Block] = ()

    def part(self, role: int) -> Errors | None:
        return total(errors for (found, _), errors in self.errors.items() if found == role)


def score(
    folds: Folds, splits: Sequence[Split], params: Sequence[Array], roles: Sequence[int], by_piece: bool = False
) -> list[Scored]:
    scoring, pieces = Scoring.of(folds.frame), folds.partition.pieces if by_piece else 1
    jobs = []
    for split, models in zip(splits, params, strict=True):
        trainer = folds.trainer(split.roles == TRAIN, folds.frame.family)
        with_baseline = np.column_stack([models, trainer.baseline])
        jobs.append((folds.reach(split), with_baseline, trainer.bias(with_baseline)))

    last, options = max(int(split.roles.max()) for split in splits), folds.frame.spec.options
    held = options.repeats * sum(folds.sizes[split.roles == last].sum() for split in splits)
    is_sampled = in_sample(SAMPLE_ROWS / max(held, 1), options.seed)
    keeps_rows = TRAIN in roles and scoring.family.predicts != "class"

    def summarise(batch: Batch) -> tuple[dict[tuple[int, int, int], Errors | None], dict[int, list[Block]]]:
        found, rows, piece_of, sampled = {}, {}, batch.block.columns[CELL] % pieces, is_sampled(batch.block)
        present = np.flatnonzero(np.bincount(batch.block.columns[CELL]))
        for i, (reach, models, bias) in enumerate(jobs):
            if wanted := set(roles) & set(reach.roles[present].tolist()):
                role_of, eta = reach.rows(batch.block), scoring.parameters.eta(batch, models)
                eta[BASELINE] -= batch.block.columns.get(SHIFT, 0.0)
                for role, piece in ((role, piece) for role in wanted for piece in range(pieces)):
                    found[i, role, piece] = scoring.scored(batch, eta, bias, (role_of == role) & (piece_of == piece))
                if keeps_rows and len(kept := np.flatnonzero(sampled & (role_of == last))):
                    rows[i] = [with_predictions(batch.block[kept], scoring.family, eta[:, kept], bias)]
        return found, rows

    sums, rows = folds.design.summarise(summarise)
    by_split: list[dict[tuple[int, int], Errors]] = [{} for _ in splits]
    for (i, role, piece), errors in sorted(sums.items()):
        by_split[i] |= {(role, piece): errors.of_split(folds.partition.repeat * limits.SPLITS + i)} if errors else {}
    unscored = (
        int(folds.sizes[np.isin(split.roles, roles)].sum()) - sum(e.n for e in errors.values())
        for split, errors in zip(splits, by_split, strict=True)
    )
    return [Scored(splits[i].name, by_split[i], count, rows.get(i, ())) for i, count in enumerate(unscored)]


def pooled(scored: Sequence[Scored], role: int) -> Errors | None:
    return total(split.part(role) for split in scored)


def metrics_of(errors: Errors | None, model: int = 0) -> Metrics | None:
    return errors.metrics(model) if errors else None


def summarised(scheme: Scheme, scored: Sequence[Scored], family: Family, show_rows: bool) -> Validation:
    last_role = TEST if scheme.partitions[0].splits[0].has(TEST) else VALIDATION

    def result(name: str, splits: Sequence[Scored]) -> SplitResult:
        errors = {role: pooled(splits, role) for role in PARTS.values()}
        train, validation, test = map(metrics_of, errors.values())
        assert train
        return SplitResult(name, train, validation, test, metrics_of(errors[last_role], BASELINE))

    splits, whole = tuple(result(split.name, [split]) for split in scored), result("", scored)
    if not show_rows:
        splits = tuple(s for s in splits if all(part.n > 1 for part in (s.train, s.validation, s.test) if part))
    spread = []
    for part in (*PARTS, "baseline") if len(splits) > 1 else ():
        for metric in whole.train.names:
            values = [getattr(getattr(split, part), metric, None) for split in splits]
            if len(known := np.array([value for value in values if value is not None])) > 1:
                spread.append(Spread(part, metric, known.mean(), known.std(ddof=1), known.min(), known.max()))
    unscored = sum(split.unscored for split in scored)
    parts = whole.train, whole.validation, whole.test, whole.baseline
    return Validation(
        scheme.name,
        scheme.description,
        *parts,
        splits,
        tuple(spread),
        unscored,
        cutoffs=cutoffs(pooled(scored, last_role), family),
    )

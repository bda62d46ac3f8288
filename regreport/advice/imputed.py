"""An analysis with its gaps filled many times over, and the fits pooled."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from regreport import limits
from regreport.advice.analysis import Analysis, analysed
from regreport.checks.evidence import gather_evidence
from regreport.design.batches import Design
from regreport.design.expressions import indicator_key
from regreport.design.imputation import Gappy, donors
from regreport.design.rows import model_rows, without_excluded
from regreport.design.specification import Specification
from regreport.engine.blocks import local_blocks
from regreport.engine.sampling import sampled_positions
from regreport.engine.summaries import Array
from regreport.engine.table import Block, is_missing, levels_key
from regreport.errors import InputError
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame, refitted
from regreport.families.base import Family
from regreport.inference.choice import covariance_like
from regreport.inference.pooling import pooled
from regreport.inference.tests import estimates
from regreport.progress import tracked
from regreport.results.report import GapPattern, Imputation, ImputedCoefficient
from regreport.wording import quoted

_MOST_PATTERNS = 10


def imputed(spec: Specification, family: Family) -> Analysis:
    """Validation and the choice of errors come from an imputation that never sees the target."""
    options = spec.options
    fixed = {*spec.formula.response.expression.columns, *spec.steering.values()}
    names = [name for name in spec.used_columns if name not in fixed]
    if spec.lags or spec.table.rows * len(spec.used_columns) > limits.IMPUTED_CELLS:
        why = (
            "cannot go with lag() or diff()"
            if spec.lags
            else f"holds the rows in memory, and its limit is {limits.IMPUTED_CELLS:,} cells"
        )
        raise InputError(f"--impute {why}.")
    block = Block.joined(list(spec.table.blocks.map(lambda each: each)))
    wanted = np.isin(block.rows, np.concatenate(list(without_excluded(spec).map(lambda each: each.rows))))
    rows = np.flatnonzero(wanted & ~np.any([is_missing(block.columns[name]) for name in fixed], axis=0))
    if not any(is_missing(block.columns[name][rows]).any() for name in names):
        return analysed(spec, family)
    blind = analysed(_filled(spec, block, rows, donors(_columns(spec, block[rows], names), [], None)), family)
    frame = blind.frame
    ids = np.concatenate(list(frame.design.blocks.map(lambda each: each.rows)))
    rows = np.flatnonzero(np.isin(block.rows, ids))
    columns, others, rng = (
        _columns(spec, block[rows], names),
        _outcome(spec, block[rows]),
        np.random.default_rng(options.seed),
    )
    sets = (
        _filled(frame.spec, block, rows, donors(columns, others, rng))
        for _ in tracked(range(options.impute or 0), "Imputing")
    )
    fits = [Fit.of(frame.trainer(_design(frame, each, ids))) for each in sets]
    if any(not np.array_equal(fit.solution.columns, fits[0].solution.columns) for fit in fits):
        raise InputError(
            "Some coefficient can be estimated only in some imputations. Merge rare levels, or drop interactions."
        )
    whole = Block.joined(list(fits[0].design.blocks.map(lambda each: each)))
    frame = replace(
        frame, design=fits[0].design, sample=whole[sampled_positions(whole, len(frame.sample), options.seed)]
    )
    evidence = gather_evidence(frame, fits[0])
    found = pooled(fits, [covariance_like(frame, fit, evidence.robust) for fit in fits])
    gaps = np.array([each.gaps for each in columns.values()])
    complete = refitted(frame, frame.design.without(block.rows[rows[gaps.any(axis=0)]]))
    return replace(
        blind,
        frame=frame,
        trainer=fits[0].trainer,
        evidence=evidence,
        split_rows=blind.held_out,
        splits_converged=blind.splits_converged and all(fit.trainer.converged for fit in fits),
        pooled=replace(evidence, fit=found.fit, pooled=found.covariance),
        imputation=_summary(frame, names, gaps, found.missing, complete, evidence.robust),
    )


def _columns(spec: Specification, block: Block, names: list[str]) -> dict[str, Gappy]:
    levelled, found = {v.expression.column for v in spec.variables if spec.is_category(v)}, {}
    for name in names:
        info, gaps = spec.table.columns[name], is_missing(block.columns[name])
        if gaps.all():
            raise InputError(f"{quoted(name)} has no value in the fitted rows to impute from.")
        found[name] = Gappy.of(block.columns[name], gaps, name in levelled or info.two_valued or bool(info.levels))
    width = sum(len(each.columns) for each in found.values())
    if (
        max(width * (len(each.columns) if each.gaps.any() else 1) / 4 for each in found.values())
        > limits.IMPUTED_COLUMNS
        or width > limits.IMPUTED_COLUMNS
    ):
        raise InputError(
            f"With its dummies the model has {width:,} columns, which is too many to impute. Use fewer levels."
        )
    return found


def _outcome(spec: Specification, block: Block) -> list[Array]:
    """The target, and the weights and exposures, since the fit depends on them too."""
    y = spec.response.values(block.columns)
    found = [y] if spec.response.classes or y.min() < 0 or (y % 1).any() else [y, np.log1p(y)]
    found += (np.log(block.columns[spec.steering[key]]) for key in ("weights", "exposure") if key in spec.steering)
    return [Gappy.of(each, np.zeros(len(y), bool), bool(spec.response.classes) and each is y).columns for each in found]


def _filled(spec: Specification, block: Block, rows: Array, given: Mapping[str, Array]) -> Specification:
    columns = dict(block.columns)
    for name, chosen in given.items():
        gaps = rows[is_missing(block.columns[name][rows])]
        derived = {name, levels_key(name), *(indicator_key(test) for test in spec.level_tests if test.column == name)}
        for key in derived & columns.keys():
            columns[key] = columns[key].copy()
            columns[key][gaps] = columns[key][rows[chosen]]
    return replace(spec, table=replace(spec.table, blocks=local_blocks([replace(block, columns=columns)])))


def _design(frame: ModelFrame, spec: Specification, ids: Array) -> Design:
    return Design(
        model_rows(spec).blocks.view(lambda block: block.where(np.isin(block.rows, ids))).stored(), frame.encoding
    )


def _summary(
    frame: ModelFrame, names: list[str], gaps: Array, missing: Array, complete: Fit | None, robust: bool
) -> Imputation:
    patterns = Counter(tuple(np.flatnonzero(row).tolist()) for row in gaps.T)
    table = (
        estimates(complete, covariance_like(frame, complete, robust), frame.spec.options.alpha) if complete else None
    )
    parameters = frame.parameters
    return Imputation(
        m=frame.spec.options.impute or 0,
        complete_rows=patterns.pop((), 0),
        imputed={name: int(each.sum()) for name, each in zip(names, gaps, strict=True) if each.any()},
        patterns=tuple(
            GapPattern(tuple(names[i] for i in each), n) for each, n in patterns.most_common(_MOST_PATTERNS)
        ),
        coefficients=tuple(
            ImputedCoefficient(
                parameters.names[j], missing[j], *((table.estimate[j], table.std_error[j]) if table else (None, None))
            )
            for j in parameters.listed(frame.encoding.columns(frame.encoding.spans, frame.intercept)).tolist()
        ),
    )

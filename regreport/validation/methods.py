"""A method validated on splits: tuned and fitted inside each one's training rows, and scored on the rest."""

from dataclasses import replace

import numpy as np

from regreport.design.batches import TIME
from regreport.design.learning import with_learnt_bases
from regreport.engine.table import Block
from regreport.errors import InputError
from regreport.estimators.frame import ModelFrame, model_frame
from regreport.estimators.training import Trainer
from regreport.options import Options
from regreport.progress import tracked
from regreport.results.report import Validation
from regreport.validation.folds import Folds
from regreport.validation.scoring import PARTS, Scored, score, summarised
from regreport.validation.splits import TEST, TRAIN, VALIDATION, Scheme, Split, plan_splits
from regreport.validation.tuning import Tuned, folded_curve, held_out_curve, tune


def splits_for(frame: ModelFrame, pieces: int) -> Scheme:
    spec = frame.spec
    keys = {option: name if option == "time" else spec.levels_key(name) for option, name in spec.steering.items()}
    columns = {option: spec.table.columns[key] for option, key in keys.items()}
    classes = len(spec.response.classes) * (frame.family.predicts != "number")
    options = spec.options.but(
        **{option: name for option, name in spec.found.items() if option in Options.__struct_fields__}
    )
    # A level must be seen in training to be predicted, so absorbed units cannot be held out whole.
    options = options.but(cluster=None) if frame.within else options
    # Only random splits can be repeated.
    options = options.but(time=spec.options.time) if options.repeats > 1 else options
    return plan_splits(frame.design.blocks, frame.census.n, options, columns, classes, pieces, is_forward(frame))


def is_forward(frame: ModelFrame) -> bool:
    """Whether the rows are validated forward in time, where no option says how."""
    spec, options = frame.spec, frame.spec.options
    if frame.projection or options.se != "auto" or "time" not in spec.steering or options.cv or options.split:
        return False
    # A model with a dummy for each period cannot predict a later one.
    dummies = any(v.levels and v.expression.column == spec.steering["time"] for v in frame.encoding.variables.values())
    enough = frame.census.n > 2 * frame.coefficients + 4 and len(np.unique(frame.sample.columns[TIME])) > 1
    return enough and not dummies


def training_frame(frame: ModelFrame, scheme: Scheme) -> ModelFrame:
    """With one split, nothing is learnt from its held-out rows: not even which levels exist."""
    if not scheme.single:
        return frame
    partition = scheme.partitions[0]
    rows = partition.rows(partition.splits[0].roles == TRAIN)
    return model_frame(with_learnt_bases(frame.spec, rows), frame.family, rows, frame.census.n // 2, "training rows")


def folds_for(frame: ModelFrame, scheme: Scheme, index: int) -> tuple[Folds, list[Split]]:
    """One partition's reduced rows, and those of its splits that have rows on both sides."""
    folds = Folds(frame, scheme.partitions[index])
    splits = [s for s in folds.partition.splits if folds.has_rows(s, TRAIN) and folds.sizes[s.roles > TRAIN].any()]
    if not splits:
        raise InputError(f"With {frame.census.n:,} rows, the split leaves none to test on. Hold out a larger share.")
    return folds, splits


def validated(frame: ModelFrame, scheme: Scheme) -> tuple[Trainer, Tuned, Validation, Block | None, bool]:
    """The rows that give the reported model, the method's choice on them, its held-out figures and rows, and whether
    every split's fit converged.
    """
    method = frame.method(frame.spec.options)
    rule = method.rule(scheme.partitions[0].splits[0].has(VALIDATION))
    scored, converged = list[Scored](), True
    for index in tracked(range(len(scheme.partitions))[::-1], "Repeating"):
        folds, splits = folds_for(frame, scheme, index)
        tunings = [tune(method, folds, split, rule, exact=scheme.single) for split in tracked(splits, "Validating")]
        converged &= all(tuned.converged for tuned in tunings)
        scored[:0] = score(folds, splits, [tuned.params for tuned in tunings], list(PARTS.values()))
    final = splits[0] if scheme.single else Split("all", np.full(len(folds.sizes), TRAIN))
    tuned = tunings[0] if scheme.single else tune(method, folds, final, rule, exact=True)
    if tuned.curve is None and len(tuned.path) > 1:
        # Nothing is chosen by this curve; it is only shown.
        if len(splits) > 1:
            curve = folded_curve(folds, splits, TEST, [each.path for each in tunings], len(tuned.path))
        else:
            curve = held_out_curve(method, folds, final, tuned.path)
        tuned = replace(tuned, curve=curve)
    return (
        folds.trainer(final.roles == TRAIN),
        tuned,
        summarised(scheme, scored, frame.family, not frame.spec.options.no_row_data),
        Block.joined(rows) if (rows := [block for each in scored for block in each.rows]) else None,
        converged,
    )

"""Splits for a model with absorbed effects or instruments, which each split must project afresh."""

from dataclasses import replace

from regreport.design.batches import LEVEL_SHARES
from regreport.engine.table import Block
from regreport.errors import InputError
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame, projected
from regreport.progress import tracked
from regreport.results.report import Validation
from regreport.validation.folds import Folds
from regreport.validation.scoring import PARTS, Scored, score, summarised
from regreport.validation.splits import TRAIN, Scheme


def validated_afresh(frame: ModelFrame, scheme: Scheme) -> tuple[Validation, Block | None]:
    scored = list[Scored]()
    for partition, split in tracked(
        [(each, split) for each in scheme.partitions for split in each.splits], "Validating"
    ):
        training, held = (partition.rows(cells) for cells in (split.roles == TRAIN, split.roles > TRAIN))
        if not (training.summarise(len) and (rows := held.summarise(len))):
            continue
        own = projected(frame, training)
        assert own.projection
        folds = Folds(own, replace(partition, blocks=partition.blocks.view(own.projection).view(_with_known_levels)))
        (found,) = score(folds, [split], [Fit.of(own.trainer(own.design)).params], list(PARTS.values()))
        scored.append(replace(found, unscored=found.unscored + rows - int(folds.sizes[split.roles > TRAIN].sum())))
    if not scored:
        raise InputError(f"With {frame.census.n:,} rows, the split leaves none to test on. Hold out a larger share.")
    sample = [block for each in scored for block in each.rows]
    return summarised(scheme, scored, frame.family, not frame.spec.options.no_row_data), Block.joined(
        sample
    ) if sample else None


def _with_known_levels(block: Block) -> Block:
    return block.where(block.columns[LEVEL_SHARES].min(axis=1) > 0) if LEVEL_SHARES in block.columns else block

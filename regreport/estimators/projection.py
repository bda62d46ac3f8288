"""What absorbed effects and instruments make of a model's rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from regreport.design.batches import OFFSET, RESPONSE, SHIFT, WEIGHT, Design, base_offset
from regreport.design.encoding import ADJUSTMENT, Encoding
from regreport.design.specification import Specification
from regreport.engine.blocks import Blocks
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.engine.triangle import Triangle
from regreport.estimators.instrumented import FirstStage, first_stage
from regreport.estimators.within import Within, within
from regreport.families.base import Family


@dataclass(frozen=True)
class Projection:
    """It holds no rows, so it can travel to them."""

    # Every term as it stands, the instruments too.
    raw: Encoding
    within: Within | None
    stage: FirstStage | None
    # That of a model with no predictors and no effects.
    null_deviance: float

    def first_rows(self, block: Block) -> Block:
        """The rows with their effects absorbed, whatever projection they have had before."""
        if SHIFT in block.columns:
            offset = base_offset(block)
            block = block.only(block.columns.keys() - {ADJUSTMENT, SHIFT}).with_column(OFFSET, np.asarray(offset))
        return self.within(block) if self.within else block

    def __call__(self, block: Block) -> Block:
        block = self.first_rows(block)
        return self.stage(block) if self.stage else block

    @property
    def wide(self) -> Encoding:
        """The terms of the model and the instruments, for rows that have been projected."""
        absorbed = sum(levels - 1 for levels in self.within.levels) if self.within else 0
        return replace(
            self.raw,
            adjusted={name: slice(s.start - 1, s.stop - 1) for name, s in self.raw.spans.items()},
            absorbed=absorbed,
        )


def projection(
    spec: Specification, family: Family, blocks: Blocks[Block], raw: Encoding, reduce: Callable[[Design], Triangle]
) -> Projection:
    # No term is named so. It only keeps the columns dense, as they will be once they are adjusted.
    raw = replace(raw, adjusted={"": slice(0)})

    def sums(block: Block) -> Array:
        weights = block.columns.get(WEIGHT, np.ones(len(block)))
        return np.array([weights @ block.columns[RESPONSE], (weights * np.exp(base_offset(block))).sum()])

    total, exposure = blocks.summarise(sums)
    centre = family.link(np.array(total / exposure)) * spec.formula.intercept

    def deviance(block: Block) -> float:
        deviances = family.deviances(block.columns[RESPONSE], np.full(len(block), centre) + base_offset(block))
        return float(deviances @ block.columns[WEIGHT] if WEIGHT in block.columns else deviances.sum())

    absorbed = within(Design(blocks, raw), family, spec.factors, total / exposure) if spec.factors else None
    found = Projection(raw, absorbed, None, blocks.summarise(deviance))
    # A check may have dropped the endogenous terms.
    if any(raw.sources(term) & set(spec.endogenous) for term in raw.terms):
        design = Design(blocks.view(found.first_rows), found.wide)
        found = replace(
            found, stage=first_stage(design, reduce(design), spec.endogenous, spec.instruments, spec.formula.intercept)
        )
    return found

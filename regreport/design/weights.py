"""The three meanings of a weight: how many rows one stands for, how it was sampled, or how precise it is."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regreport import limits
from regreport.design.batches import WEIGHT
from regreport.design.specification import Specification
from regreport.engine.blocks import Blocks, local_blocks
from regreport.engine.table import Block
from regreport.errors import InputError
from regreport.options import WeightKind
from regreport.wording import quoted

_COUNT_NAME = re.compile(
    r"(?i:(.*[\W_])?(n|f|freq|frequency|fw|fweight|counts?|cnt|num|number|nobs|cases|tally|people|persons|students|patients|applicants|respondents)"
    r"|(n|num|number|count|freq)[\W_].*|.*(빈도|건수|인원|도수|횟수|개수))|.*[a-z](Count|Freq)"
)
_BLOCK_ROWS = 2**17
# Copies of a row are told apart by the low bits of their order.
_COPY_BITS = limits.EXPANDED_ROWS.bit_length()


def weight_kind(spec: Specification) -> WeightKind | None:
    if not (name := spec.steering.get("weights")):
        return None
    if spec.options.weight_kind or spec.options.se != "auto":
        return spec.options.weight_kind or "precision"
    return "frequency" if spec.table.columns[name].whole and _COUNT_NAME.fullmatch(name) else "sampling"


def repeated(blocks: Blocks[Block], name: str) -> tuple[Blocks[Block], int]:
    """Each row as often as its frequency says, and how many rows that makes."""
    rows, fractions = blocks.summarise(lambda b: (b.columns[name].sum(), np.count_nonzero(b.columns[name] % 1)))
    if fractions:
        raise InputError(f"Frequencies are whole numbers, and {quoted(name)} has fractions. See --weight-kind.")
    if rows > limits.EXPANDED_ROWS:
        raise InputError(
            f"The frequencies in {quoted(name)} add up to {rows:,.0f} rows, and the limit is {limits.EXPANDED_ROWS:,}. "
            "--weight-kind precision gives the same estimates."
        )

    def pieces() -> Iterator[Block]:
        for block in blocks.map(lambda block: block):
            counts = block.columns[name].astype(np.int64)
            ends = np.cumsum(counts)
            for start in range(0, counts.sum(), _BLOCK_ROWS):
                places = np.arange(start, min(start + _BLOCK_ROWS, ends[-1]))
                source = np.searchsorted(ends, places, side="right")
                piece = block[source].only(block.columns.keys() - {WEIGHT})
                yield replace(piece, order=(piece.order << _COPY_BITS) + ends[source] - places)

    return local_blocks(replace(piece, index=i) for i, piece in enumerate(pieces())), int(rows)

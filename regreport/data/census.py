"""One pass over the rows that a model will use: their number, levels and ranges, and a seeded sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from regreport.data.blocks import Blocks
from regreport.data.design import OBSERVED, RESPONSE, WEIGHT
from regreport.data.encoding import codes_key
from regreport.data.expressions import evaluate
from regreport.data.summaries import Additive, Array, Extent
from regreport.data.table import Block
from regreport.results.model import Variable

SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 4_000_000
FEWEST_SAMPLE_ROWS = 5_000


def scrambled(values: Array, seed: int) -> Array:
    """A seeded hash of whole numbers, so that a row's luck does not depend on the block it is in."""
    mixed: Array = values.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(multiplier)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def luckiest(block: Block, size: int, seed: int) -> Array:
    """The positions of a seeded sample of the rows, in order."""
    if len(block) <= size:
        return np.arange(len(block))
    return np.sort(np.argpartition(scrambled(block.order, seed), size)[:size])


@dataclass(frozen=True)
class Sample:
    parts: tuple[Block, ...]
    size: int
    seed: int

    def __add__(self, other: "Sample") -> "Sample":
        merged = Sample(self.parts + other.parts, self.size, self.seed)
        return (
            Sample((merged.block(),), self.size, self.seed) if sum(map(len, merged.parts)) > 3 * self.size else merged
        )

    def block(self) -> Block:
        joined = Block.joined(self.parts)
        return joined[luckiest(joined, self.size, self.seed)]


@dataclass(frozen=True)
class Census(Additive):
    n: int
    weight: float
    response_sum: float
    observed_sum: float
    # By block column, the response included.
    extents: dict[str, Extent]
    # By variable: the sums of each number's powers, and the rows and events at each level of each category.
    sums: dict[str, Array]
    level_rows: dict[str, Array]
    level_sums: dict[str, Array]
    sample: Sample


def take_census(
    blocks: Blocks[Block], variables: Sequence[Variable], level_counts: Mapping[str, int], about: int, seed: int
) -> Census | None:
    """`about` is a lower estimate of the number of rows, which lets each block send few candidates to the sample."""
    width = sum(level_counts.get(variable.name, 1) for variable in variables)
    size = max(FEWEST_SAMPLE_ROWS, min(SAMPLE_ROWS, _SAMPLE_CELLS // (width + 1)))
    cutoff = np.uint64(min(2**64 - 1, int(1.2 * size / max(about, 1) * 2**64)))

    def count(block: Block) -> Census | None:
        if not len(block):
            return None
        y, weights = block.columns[RESPONSE], block.columns.get(WEIGHT)
        observed = block.columns.get(OBSERVED, y)
        extents = {name: Extent.of(values) for name, values in block.columns.items() if values.dtype.kind == "f"}
        sums, level_rows, level_sums = {}, {}, {}
        for variable in variables:
            name = variable.name
            if name in level_counts:
                codes = block.columns[codes_key(variable)].astype(np.intp)
                level_rows[name] = np.bincount(codes, minlength=level_counts[name])
                level_sums[name] = np.bincount(codes, y, level_counts[name])
            else:
                values = evaluate(variable.expression, block.columns)
                sums[name] = np.array([values.sum(), *((values**p).sum() for p in range(2, variable.degree + 1))])
        lucky = block.where(scrambled(block.order, seed) <= cutoff)
        return Census(
            len(block),
            len(block) if weights is None else weights.sum(),
            float(y.sum() if weights is None else y @ weights),
            float(observed.sum() if weights is None else observed @ weights),
            extents,
            sums,
            level_rows,
            level_sums,
            Sample((lucky,), size, seed),
        )

    census: Census | None = blocks.summarise(count)
    if census and sum(map(len, census.sample.parts)) < min(size, census.n):
        return take_census(blocks, variables, level_counts, census.n if census.n < about else 0, seed)
    return census

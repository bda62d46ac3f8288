"""Seeded samples of rows that do not depend on how the rows are cut into blocks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from regreport.engine.blocks import local_blocks
from regreport.engine.summaries import Array
from regreport.engine.table import Block, Table


def scrambled(values: Array, seed: int) -> Array:
    """A seeded hash of whole numbers, by SplitMix64's mixing (Steele, Lea and Flood 2014)."""
    mixed: Array = values.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(multiplier)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def drawn(values: Array, share: float, seed: int) -> Array:
    """Which of some whole numbers fall in a seeded share of all."""
    return scrambled(values, seed) <= np.uint64(min(2**64 - 1, int(share * 2**64)))


def in_sample(share: float, seed: int) -> Callable[[Block], Array]:
    return lambda block: drawn(block.order, share, seed)


def sampled_table(table: Table, size: int, seed: int) -> Table:
    """About that many of its rows. What it says of its columns is still of them all."""
    if table.rows <= size:
        return table
    keep = in_sample(size / table.rows, seed)
    block = Block.joined(list(table.blocks.map(lambda block: block.where(keep(block)))))
    return replace(table, blocks=local_blocks([block]), rows=len(block))


def sampled_positions(block: Block, size: int, seed: int) -> Array:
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
        return joined[sampled_positions(joined, self.size, self.seed)]

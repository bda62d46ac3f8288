"""The units that a split may not cut: single rows, clusters, or equal times. Each kind deals rows into cells."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regreport.design.batches import CLUSTER, RESPONSE, TIME
from regreport.engine.blocks import Blocks
from regreport.engine.summaries import Array
from regreport.engine.table import Block, distinct_values
from regreport.validation.permutation import shuffled

# A row's place along its shuffled or time-ordered stratum, from 0 to 1, and its unit's rank there.
Placer = Callable[[Block, int], tuple[Array, Array]]


def row_placer(blocks: Blocks[Block], given: Callable[[Block], Array] | None, parts: int, classes: int) -> Placer:
    """Rows are shuffled within each given part and class, so that every cell gets its share of each class."""

    def strata(block: Block) -> Array:
        part = given(block) if given else np.zeros(len(block), np.intp)
        return classes * part + block.columns[RESPONSE].astype(np.intp) if classes else part

    size = parts * max(classes, 1)
    indexes, counts = zip(*blocks.map(lambda b: (b.index, np.bincount(strata(b), minlength=size))), strict=True)
    totals = np.sum(counts, axis=0)
    starts = dict(zip(indexes, np.cumsum(counts, axis=0) - counts, strict=True))

    def place(block: Block, seed: int) -> tuple[Array, Array]:
        stratum, rank = strata(block), np.zeros(len(block), np.int64)
        for s in np.flatnonzero(np.bincount(stratum)).tolist():
            rows = np.flatnonzero(stratum == s)
            rank[rows] = shuffled(starts[block.index][s] + np.arange(len(rows)), int(totals[s]), seed * size + s)
        return (rank + 0.5) / totals[stratum], rank

    return place


@dataclass(frozen=True)
class Units:
    """Distinct clusters or times, and how many rows each has."""

    key: str
    values: Array
    counts: Array

    @staticmethod
    def of(blocks: Blocks[Block], key: str) -> "Units":
        return Units(key, *distinct_values(blocks, key))

    def index(self, block: Block) -> Array:
        if self.key == CLUSTER and self.values[-1] == len(self.values) - 1 and self.values.dtype.kind == "i":
            return block.columns[CLUSTER]
        return np.searchsorted(self.values, block.columns[self.key])

    def ranks(self, seed: int) -> Array:
        in_order = np.arange(len(self.values))
        return shuffled(in_order, len(in_order), seed) if self.key == CLUSTER else in_order

    def parts(self, ranks: Array, shares: Array) -> Array:
        """Each unit's part. The cuts follow the shares of rows, but leave no part without a unit."""
        rows = self.counts[np.argsort(ranks)]
        cuts = np.searchsorted((np.cumsum(rows) - rows / 2) / rows.sum(), np.cumsum(shares)[:-1])
        steps = np.arange(1, len(shares))
        cuts = np.clip(np.maximum.accumulate(cuts - steps), 0, len(rows) - len(shares)) + steps
        return np.searchsorted(cuts, ranks, side="right")

    def pieces(self, ranks: Array, parts: Array | None, pieces: int) -> Array:
        """Clusters are dealt round; times are cut into consecutive stretches, within each part if parts are by time."""
        if self.key != TIME:
            return ranks % pieces
        if parts is None:
            return np.asarray(ranks * pieces // len(ranks))
        first, end = np.searchsorted(parts, parts), np.searchsorted(parts, parts, side="right")
        within: Array = (ranks - first) * pieces // (end - first)
        return within

"""The rows of a model, as batches of design matrix, response and weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from regreport.design.encoding import Encoding
from regreport.engine.blocks import Blocks
from regreport.engine.matrix import Matrix
from regreport.engine.summaries import Array, total
from regreport.engine.table import Block

S = TypeVar("S")

# Keys of the columns that a model adds to its blocks. No name in a header holds a control character.
RESPONSE, OBSERVED, WEIGHT, OFFSET, CLUSTER, TIME, PART, CELL = ("\1" + key for key in "rowectpx")
# The weights again, where they say how rows were sampled and not how precise they are.
SAMPLING, SECOND_CLUSTER = "\1s", "\1d"
# What absorbed effects and instruments add to the offset, and for each factor one over the weight of the row's level.
SHIFT, LEVEL_SHARES = "\1h", "\1l"

# Batches are cut to fit the processor's cache.
BATCH_CELLS = 300_000


def base_offset(block: Block) -> Array | float:
    """The offset as it was before any projection."""
    return block.columns.get(OFFSET, 0.0) - block.columns.get(SHIFT, 0.0)


@dataclass(frozen=True)
class Batch:
    x: Matrix
    block: Block

    @property
    def y(self) -> Array:
        return self.block.columns[RESPONSE]

    @property
    def observed(self) -> Array:
        """The target in its own units, before any transform."""
        return self.block.columns.get(OBSERVED, self.y)

    @property
    def weights(self) -> Array | None:
        return self.block.columns.get(WEIGHT)

    @property
    def offset(self) -> Array | None:
        return self.block.columns.get(OFFSET)

    @property
    def less_offset(self) -> Array:
        """What least squares is fitted to."""
        return self.y if self.offset is None else self.y - self.offset

    @property
    def weights_or_ones(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    def __len__(self) -> int:
        return len(self.block)

    def where(self, keep: Array) -> "Batch":
        return self if keep.all() else Batch(self.x[rows := np.flatnonzero(keep)], self.block[rows])


@dataclass(frozen=True)
class _Encoded:
    batches: tuple[Batch, ...]

    def __iter__(self) -> Iterator[Batch]:
        return iter(self.batches)

    @property
    def nbytes(self) -> int:
        return sum(batch.x.nbytes + batch.block.nbytes for batch in self.batches)


def batches(encoding: Encoding, block: Block) -> Iterator[Batch]:
    # Merging two reductions costs as much as reducing a few times their width in rows.
    cells = max(encoding.classes, 1) * (encoding.dense_width + encoding.classes)
    most = max(BATCH_CELLS // cells, 4 * encoding.dense_width * (BATCH_CELLS > 1000), 1)
    size = -(-len(block) // max(1, -(-len(block) // most)))
    for start in range(0, len(block), size or 1):
        rows = block if size == len(block) else block[start : start + size]
        yield Batch(encoding.matrix(rows), rows)


@dataclass(frozen=True)
class Design:
    blocks: Blocks[Block]
    encoding: Encoding
    _encoded: Blocks[_Encoded] | None = None

    def summarise(self, summarise: Callable[[Batch], S | None]) -> S:
        if self._encoded:
            return self._encoded.summarise(lambda encoded: total(map(summarise, encoded)))
        encoding = self.encoding
        return self.blocks.summarise(lambda block: total(map(summarise, batches(encoding, block))))

    def where(self, keep: Callable[[Block], Array]) -> "Design":
        blocks = self.blocks.view(lambda block: block.where(keep(block)))
        if not self._encoded:
            return Design(blocks, self.encoding)
        kept = self._encoded.view(lambda parent: _Encoded(tuple(filter(len, (b.where(keep(b.block)) for b in parent)))))
        return Design(blocks, self.encoding, kept)

    def without(self, rows: Array) -> "Design":
        return self.where(lambda block: ~np.isin(block.rows, rows))

    def for_many_passes(self, rows: int) -> "Design":
        """The same rows, encoded only once if they are few enough to keep."""
        if rows * self.encoding.dense_width > self.blocks.spare_cells:
            # Dealing and picking the rows can cost as much as encoding them.
            narrow = rows * (len(self.encoding.variables) + 5) <= self.blocks.spare_cells
            return replace(self, blocks=self.blocks.stored()) if narrow else self
        encoding = self.encoding
        encoded = self._encoded or self.blocks.view(lambda block: _Encoded(tuple(batches(encoding, block))))
        return replace(self, _encoded=encoded.stored())

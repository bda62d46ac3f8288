"""The columns whose effects are absorbed: a code for each level, and the levels that say nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regreport.engine.blocks import Blocks
from regreport.engine.summaries import Array
from regreport.engine.table import Block, Table, distinct_values


@dataclass(frozen=True, eq=False)
class Factor:
    name: str
    size: int
    # For a column of numbers or dates, the value of each code.
    values: Array | None = None

    @property
    def key(self) -> str:
        """Where a block keeps its codes."""
        return "\6" + self.name


def with_factors(table: Table, names: Sequence[str]) -> tuple[Table, tuple[Factor, ...]]:
    """The largest comes first."""
    factors, coders = [], {}
    for name in names:
        info = table.columns[name]
        if info.kind == "categorical":
            factors.append(Factor(name, len(info.levels)))
            continue
        # Whole numbers that lie close together are their own codes, which saves sorting them.
        dense = info.whole and info.high - info.low < table.rows / 2 and max(-info.low, info.high) < 2**53
        values = np.arange(info.low, info.high + 1) if dense else distinct_values(table.blocks, name)[0]
        factors.append(Factor(name, len(values), values))
        coders[name] = info.low if dense else values

    def coded(block: Block) -> Block:
        """A gap gets a meaningless code, but its row is left out."""
        added = {}
        for name in names:
            cells, coder = block.columns[name], coders.get(name)
            if coder is not None and not np.ndim(coder):
                cells = np.subtract(cells, coder, out=np.empty(len(cells), np.intp), casting="unsafe")
            elif coder is not None:
                cells = np.searchsorted(coder, cells)
            added["\6" + name] = cells.astype(np.intp, copy=False)
        return replace(block, columns={**block.columns, **added})

    return replace(table, blocks=table.blocks.view(coded) if names else table.blocks), tuple(
        sorted(factors, key=lambda f: -f.size)
    )


@dataclass(frozen=True)
class Pruned:
    """By a factor's key, which of its levels are left. Only those that lost some are there."""

    alive: dict[str, Array]
    singletons: int
    zeros: int

    def keeps(self, block: Block) -> Array:
        kept: Array = np.logical_and.reduce(
            [each.take(block.columns[key], mode="clip") for key, each in self.alive.items()]
        )
        return kept


def pruned(
    blocks: Blocks[Block], factors: Sequence[Factor], counts: Callable[[Block], Array] | None, frequencies: str | None
) -> Pruned:
    """A level's only row is fitted exactly, and so is a level whose `counts` are all zero.

    Dropping them can leave other levels so, and it goes on until none is (Correia 2015).
    """
    found, sizes = Pruned({}, 0, 0), {factor.key: factor.size for factor in factors}
    rows, for_zeros = None, False
    while True:

        def tally(block: Block, so_far: Pruned = found) -> tuple[int, dict[str, Array]]:
            block = block.where(so_far.keeps(block)) if so_far.alive else block
            weights = [block.columns[frequencies] if frequencies else None, *([counts(block)] if counts else [])]
            return len(block), {
                k: np.array([np.bincount(block.columns[k], w, n) for w in weights]) for k, n in sizes.items()
            }

        left, totals = blocks.summarise(tally)
        lost, rows = (rows or left) - left, left
        found = (
            replace(found, zeros=found.zeros + lost)
            if for_zeros
            else replace(found, singletons=found.singletons + lost)
        )
        # One reason at a time, so that each row has one.
        for_zeros = any(((each[0] > 0) & (each[-1] == 0)).any() for each in totals.values())
        doomed = {key: (each[0] > 0) & (each[-1] == 0) if for_zeros else each[0] == 1 for key, each in totals.items()}
        if not (changed := {key: ~each & found.alive.get(key, True) for key, each in doomed.items() if each.any()}):
            return found
        found = replace(found, alive=found.alive | changed)

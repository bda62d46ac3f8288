"""Putting blocks in time order without holding them all."""

from collections.abc import Iterator

import numpy as np

from regreport.design.batches import TIME
from regreport.engine import blocks as storage
from regreport.engine.blocks import Blocks, local_blocks
from regreport.engine.table import Block, distinct_values


def in_time_order(blocks: Blocks[Block]) -> bool:
    def ends(block: Block) -> list[float]:
        times = block.columns[TIME]
        if not len(times):
            return []
        return [times[0], times[-1]] if (times[1:] >= times[:-1]).all() else [np.inf, -np.inf]

    return bool((np.diff(blocks.summarise(ends)) >= 0).all())


def sorted_by_time(blocks: Blocks[Block]) -> Blocks[Block]:
    """The rows by time, and by file order among equal times. Each pass gathers one memory-sized stretch of time."""
    times, counts = distinct_values(blocks, TIME)
    sizes = list(blocks.map(lambda block: (len(block), block.nbytes)))
    rows, block_rows = sum(n for n, _ in sizes), max(n for n, _ in sizes)
    stretches = -(-2 * sum(size for _, size in sizes) // max(storage.MEMORY_BUDGET, 2**20))
    cuts = np.searchsorted(np.cumsum(counts), np.arange(1, stretches) * rows / stretches)
    edges = [-np.inf, *np.unique(times[cuts]), np.inf]

    def ordered() -> Iterator[Block]:
        index = 0
        for low, high in zip(edges, edges[1:], strict=False):  # noqa: RUF007
            stretch = _between(blocks, low, high)
            order = np.argsort(stretch.columns[TIME], kind="stable")
            for start in range(0, len(order), block_rows):
                yield Block.joined([stretch[order[start : start + block_rows]]], index)
                index += 1

    return local_blocks(ordered())


def _between(blocks: Blocks[Block], low: float, high: float) -> Block:
    return Block.joined(list(blocks.map(lambda b: b.where((b.columns[TIME] > low) & (b.columns[TIME] <= high)))))

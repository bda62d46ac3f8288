"""Least squares on the dummies of a few factors with very many levels, from sums by level and by pair of levels.

The largest factor is eliminated exactly, and the others are solved by conjugate gradients (Abowd, Creecy and Kramarz
2002). No dummy is ever formed.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from regreport.engine.summaries import Array, Tally, merge
from regreport.errors import InputError

_TOLERANCE, _QUICK_STEPS, _MOST_STEPS = 1e-23, 30, 20_000
_FACTORED_LEVELS, _FACTORED_LINKS = 6_000, 12


@dataclass(frozen=True)
class BlockSums:
    """One block's share. Each factor's table starts at the block's first level, since files often come in order."""

    starts: Sequence[int]
    # For each factor: the weight at each level, and below it the weighted sum of each column.
    tables: Sequence[Array]
    pairs: dict[tuple[int, int], Tally]
    products: Array

    @staticmethod
    def of(codes: Sequence[Array], sizes: Sequence[int], columns: Array, weights: Array | None) -> "BlockSums":
        """`columns` has a row for each."""
        weighted, starts = columns if weights is None else columns * weights, [int(each.min()) for each in codes]
        shifted = (each - np.intp(start) for each, start in zip(codes, starts, strict=True))
        tables = [np.array([np.bincount(each, values) for values in (weights, *weighted)], float) for each in shifted]
        ones = np.ones(columns.shape[1]) if weights is None else weights
        pairs = {
            (i, j): Tally(codes[i] * np.int64(sizes[j]) + codes[j], ones) for i, j in combinations(range(len(codes)), 2)
        }
        return BlockSums(starts, tables, pairs, np.dot(weighted, columns.T))


@dataclass(frozen=True)
class Absorption:
    # For each factor: the weight at each level, and each level's effect on each column.
    weights: Sequence[Array]
    effects: Sequence[Array]
    # The columns' cross-products, and what the effects leave of them.
    products: Array
    within: Array
    # For each factor and level, its part of the panel. No row links two parts, so their effects cannot be compared.
    parts: Sequence[Array]


def absorb(parts: Iterable[BlockSums | None], sizes: Sequence[int]) -> Absorption:
    """The factors come largest first."""
    tables: list[Array] = []
    pairs: Any = None
    products: Any = None
    for part in filter(None, parts):
        tables = tables or [np.zeros((len(part.products) + 1, size)) for size in sizes]
        for table, start, more in zip(tables, part.starts, part.tables, strict=True):
            table[:, start : start + more.shape[1]] += more
        pairs, products = merge(pairs, part.pairs), merge(products, part.products)
    weights, sums = [table[0] for table in tables], [np.ascontiguousarray(table[1:].T) for table in tables]
    inverse = np.divide(1, weights[0], out=np.zeros(sizes[0]), where=weights[0] > 0)[:, None]
    effects, linked = [sums[0] * inverse], [np.zeros(sizes[0], np.int32)]
    if pairs:
        from scipy import sparse

        links = {(i, j): _crossed(tally, sizes[i], sizes[j]) for (i, j), tally in pairs.items()}
        links |= {(j, i): each.T for (i, j), each in links.items()}
        others = range(1, len(sizes))
        own = sparse.block_array(
            [[links[i, j] if i != j else sparse.diags_array(weights[i]) for j in others] for i in others]
        )
        across = sparse.hstack([links[0, j] for j in others], format="csr")
        rest = _solved(own.tocsr(), across, inverse, np.vstack(sums[1:]) - across.T @ effects[0], products.diagonal())
        effects = [effects[0] - across @ rest * inverse, *np.split(rest, np.cumsum(sizes[1:-1]).astype(int))]
        linked = _parts(across, sizes)
    within = products - sum(a.T @ b for a, b in zip(sums, effects, strict=True))
    return Absorption(weights, effects, products, (within + within.T) / 2, linked)


def _parts(across: Any, sizes: Sequence[int]) -> list[Array]:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    starts = np.pad(across.indptr, (0, across.shape[1]), "edge")
    graph = csr_array((across.data, across.indices + sizes[0], starts), (sum(sizes), sum(sizes)))
    return np.split(connected_components(graph, directed=False)[1], np.cumsum(sizes[:-1]))


def _crossed(tally: Tally, rows: int, columns: int) -> Any:
    from scipy.sparse import csr_array

    keys, weights = tally.items()
    return csr_array((weights, keys % columns, np.searchsorted(keys, np.arange(rows + 1) * columns)), (rows, columns))


def _solved(own: Any, across: Any, inverse: Array, right: Array, sizes: Array) -> Array:
    """Where few units link the levels, the steps creep. But then the system is sparse, and can be factored.

    `sizes` are the columns' sums of squares.
    """
    from scipy import sparse

    # A unit that stays at one level of one other factor only takes away what it gave.
    whole, alone = own.diagonal(), np.diff(across.indptr) == 1
    own = own - sparse.diags_array(across[alone].sum(axis=0))
    across, inverse = across[~alone], inverse[~alone]

    def times(x: Array) -> Array:
        product: Array = own @ x - across.T @ (across @ x * inverse)
        return product

    diagonal = own.diagonal() - across.power(2).T @ inverse[:, 0]
    linked = diagonal > 1e-10 * whole
    scales = np.divide(1, diagonal, out=np.zeros(len(diagonal)), where=linked)[:, None]
    search = partial(
        _conjugate_gradients, times, right, lambda left: (left**2 * scales).sum(axis=0) > _TOLERANCE * sizes
    )
    x, done = search(lambda r: r * scales, 0 * right, _QUICK_STEPS)
    if not done and (np.diff(across.indptr).astype(float) ** 2).sum() < 1e8:
        from scipy.sparse.linalg import splu

        system = own - across.T @ (across * inverse) + sparse.diags_array(np.where(linked, 1e-7 * diagonal, 1 + whole))
        if len(diagonal) <= _FACTORED_LEVELS or system.nnz <= _FACTORED_LINKS * len(diagonal):
            factor = splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
            x, done = search(factor.solve, x, 4 * _QUICK_STEPS)
    if not done:
        x, done = search(lambda r: r * scales, x, _MOST_STEPS)
    if not done:
        raise InputError(
            "The absorbed effects did not converge, since too few rows link their levels. Absorb fewer columns."
        )
    return x


def _conjugate_gradients(
    times: Callable[[Array], Array],
    right: Array,
    unfinished: Callable[[Array], Array],
    rough: Callable[[Array], Array],
    x: Array,
    most: int,
) -> tuple[Array, bool]:
    """For every column at once. `rough` is an approximate inverse."""
    left = right - times(x)
    direction = rough(left)
    length = (left * direction).sum(axis=0)
    for _ in range(most):
        if not (going := unfinished(left)).any():
            return x, bool(np.isfinite(x).all())
        image = times(direction)
        step = np.where(going, length / (direction * image).sum(axis=0), 0)
        x, left = x + step * direction, left - step * image
        better, before = rough(left), length
        length = (left * better).sum(axis=0)
        direction = better + np.where(going, length / before, 0) * direction
    return x, False

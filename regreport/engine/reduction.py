"""Any number of rows reduced to a few with the same cross-products. Reductions of blocks merge."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from regreport.engine.matrix import Matrix
from regreport.engine.summaries import Array
from regreport.engine.triangle import Triangle, upper_factor

# Cholesky squares the condition number, so this reciprocal still leaves about eleven digits.
_WELL_CONDITIONED = 3e-3
_LEVELS_AT_ONCE = 64


def _reduced_rows(rows: Array) -> Array:
    """The same R, by Cholesky where the rows are so well conditioned that it is as good. That is four times faster."""
    if len(rows) >= 2 * rows.shape[1] and rows.size >= (10_000 if rows.shape[1] >= 10 else 100_000):
        products = np.dot(rows.T, rows)
        lengths = np.sqrt(np.diag(products))
        if lengths.all():
            r, failed = lapack.dpotrf(products / lengths / lengths[:, None])
            # The estimate is in the 1-norm, which overstates the condition of a wide matrix.
            if not failed and lapack.dtrcon(r)[0] * max(len(r) / 40, 1) > _WELL_CONDITIONED:
                upper: Array = r * lengths
                return upper
    return upper_factor(rows)


@dataclass(frozen=True)
class Reduction:
    """Rows with the same cross-products as [X y].

    A sparse category is absorbed: each level keeps its weight and its means, and `pieces` holds what varies within.
    """

    n: int
    pieces: tuple[Array, ...]
    positions: Array
    level_weights: Array | None = None
    level_means: Array | None = None

    @staticmethod
    def of(x: Matrix, y: Array, weights: Array | None) -> "Reduction":
        rows = np.empty((len(x), x.dense.shape[1] + 1), order="F")
        rows[:, :-1], rows[:, -1] = x.dense, y
        level_weights = level_means = None
        if x.sparse is not None:
            # The rows with no dummy set form one more level.
            levels = x.sparse.shape[1]
            codes = levels - (x.sparse @ np.arange(levels, 0, -1.0)).astype(np.intp)
            level_weights = np.bincount(codes, weights, levels + 1).astype(float)
            sums = [
                np.bincount(codes, values if weights is None else values * weights, levels + 1) for values in rows.T
            ]
            level_means = np.array(sums).T / np.maximum(level_weights, 1e-300)[:, None]
            rows -= level_means.T.take(codes, axis=1).T
        if weights is not None:
            rows *= np.sqrt(weights)[:, None]
        return Reduction(len(x), (_reduced_rows(rows),), x.positions, level_weights, level_means)

    def __add__(self, other: "Reduction") -> "Reduction":
        merged = replace(self, n=self.n + other.n, pieces=self.pieces + other.pieces)
        if self.level_weights is not None and other.level_weights is not None:
            assert self.level_means is not None and other.level_means is not None
            weights, apart = self.level_weights + other.level_weights, other.level_means - self.level_means
            share = other.level_weights / np.maximum(weights, 1e-300)
            between = (apart * np.sqrt(self.level_weights * share)[:, None])[self.level_weights * share > 0]
            means = self.level_means + apart * share[:, None]
            merged = replace(merged, pieces=(*merged.pieces, between), level_weights=weights, level_means=means)
        return merged.compacted() if sum(map(len, merged.pieces)) > 10 * merged.pieces[0].shape[1] else merged

    def compacted(self) -> "Reduction":
        return replace(self, pieces=(_reduced_rows(np.concatenate(self.pieces)),))

    def triangle(self, centre: Array, y_centre: float = 0.0) -> "Triangle":
        rows = np.concatenate(self.pieces)
        if self.level_weights is None or self.level_means is None:
            return Triangle(_reduced_rows(rows), self.n, centre, y_centre)
        roots = np.sqrt(self.level_weights)
        means, before = self.level_means * roots[:, None], int(self.positions[rows.shape[1] - 1])
        return Triangle(
            _with_dummies(np.vstack([rows, means[-1]]), means[:-1], roots, before), self.n, centre, y_centre
        )


def _with_dummies(others: Array, means: Array, roots: Array, before: int) -> Array:
    """The R of one row for each level, and of `others` that have no dummy. So many columns stand `before` the dummies.

    Taking the levels from the last, a few at a time, costs only the square of their number.
    """
    levels, width = means.shape
    r, end = np.zeros((levels + width,) * 2), before + levels
    narrow = upper_factor(np.vstack([others, np.zeros((width, width))]))
    r[:before, :before], r[:before, end:] = narrow[:before, :before], narrow[:before, before:]
    r[end:, end:] = narrow[before:, before:]
    for first in range(0, levels, _LEVELS_AT_ONCE)[::-1]:
        some = np.arange(first, min(first + _LEVELS_AT_ONCE, levels))
        r[before + some, :before], r[before + some, end:] = means[some, :before], means[some, before:]
        r[before + some, before + some] = roots[some]
        part = np.ix_(np.r_[:before, before + some], np.r_[:before, before + first : len(r)])
        r[part] = upper_factor(r[part])
    return r

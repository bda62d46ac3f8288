"""Any number of rows reduced to a few with the same cross-products. Reductions of blocks merge."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from regreport.engine.matrix import Matrix
from regreport.engine.summaries import Array
from regreport.engine.triangle import Triangle, upper_factor

# Cholesky squares the condition number, so this reciprocal still leaves about eleven digits.
_WELL_CONDITIONED = 3e-3


def _reduced_rows(rows: Array) -> Array:
    """The same R, by Cholesky where the rows are so well conditioned that it is as good. That is four times faster."""
    if len(rows) >= 2 * rows.shape[1] >= 20 and rows.size >= 10_000:
        products = rows.T @ rows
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
        if self.level_weights is not None and self.level_means is not None:
            levels = len(self.level_weights) - 1
            narrow = np.concatenate([self.level_means, upper_factor(rows)])
            dummies = np.eye(len(narrow), levels)
            rows = np.hstack([narrow[:, :-1], dummies, narrow[:, -1:]])[:, [*np.argsort(self.positions), -1]]
            rows[: levels + 1] *= np.sqrt(self.level_weights)[:, None]
        return Triangle(_reduced_rows(rows), self.n, centre, y_centre)

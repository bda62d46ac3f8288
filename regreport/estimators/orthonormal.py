"""The model's columns made orthonormal, batch by batch, which gives leverages and well-conditioned sums."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regreport.design.encoding import Encoding
from regreport.engine.matrix import Cross, Matrix
from regreport.engine.summaries import Array
from regreport.engine.triangle import Solution


@dataclass(frozen=True)
class Orthonormal:
    """Q = X @ root, rotated so that all but its first few columns depend only on the sparse category's level.

    Those columns are never formed. `rows` leaves the dummies in their place, and `expand` converts the sums.
    """

    root: Array
    dense_rank: int
    by_level: Array | None

    @staticmethod
    def of(solution: Solution, encoding: Encoding) -> "Orthonormal":
        dense, sparse = np.split(encoding.positions, [encoding.dense_width])
        if not len(sparse) or not solution.rank:
            return Orthonormal(solution.root, solution.rank, None)
        used = np.intersect1d(dense, solution.columns)
        root = solution.root @ np.linalg.qr(solution.root[used].T, mode="complete")[0]
        return Orthonormal(root, len(used), root[sparse, len(used) :])

    def rows(self, x: Matrix, root_weights: Array | None) -> Matrix:
        dense = x @ self.root[:, : self.dense_rank]
        sparse = None if self.by_level is None else x.sparse
        width = self.dense_rank + (0 if self.by_level is None else len(self.by_level))
        return Matrix(dense, sparse, np.arange(width)).scaled(root_weights)

    def inner(self, a: Matrix, b: Matrix) -> Array:
        """Row by row, the product of two sets of rows of Q. With itself, a row gives its leverage."""
        products: Array = np.einsum("ij,ij->i", a.dense, b.dense)
        if self.by_level is not None:
            (level_a, weight_a), (level_b, weight_b) = _levels(a), _levels(b)
            products += weight_a * weight_b * self._level_products[level_a, level_b]
        return products

    @cached_property
    def _level_products(self) -> Array:
        assert self.by_level is not None
        return self.by_level @ self.by_level.T

    def expand(self, sums: Array) -> Array:
        """Q'A, from the same product with `rows`."""
        if self.by_level is None:
            return sums
        return np.concatenate([sums[: self.dense_rank], self.by_level.T @ sums[self.dense_rank :]])

    def expand_cross(self, cross: Cross) -> Array:
        width = self.dense_rank + (0 if self.by_level is None else len(self.by_level))
        return self.expand(self.expand(cross.full(np.arange(width))).T).T

    def times(self, rows: Matrix, right: Array) -> Array:
        """Q @ right."""
        if self.by_level is None:
            return rows @ right
        return rows @ np.concatenate([right[: self.dense_rank], self.by_level @ right[self.dense_rank :]])

    def full(self, rows: Matrix) -> Array:
        return self.expand(rows.full().T).T


def _levels(rows: Matrix) -> tuple[Array, Array]:
    """Each row's dummy and its value, which is zero for a row with none."""
    present = np.diff(rows.sparse.indptr) > 0
    levels, values = np.zeros(len(rows), np.intp), np.zeros(len(rows))
    levels[present], values[present] = rows.sparse.indices, rows.sparse.data
    return levels, values

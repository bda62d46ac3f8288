"""The model's columns made orthonormal, batch by batch, which gives leverages and well-conditioned sums."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from regreport.design.encoding import Encoding
from regreport.engine.matrix import Cross, Matrix
from regreport.engine.summaries import Array
from regreport.engine.triangle import Solution, row_lengths


@dataclass(frozen=True)
class Orthonormal:
    """Q = X @ root. Its last columns are the sparse category's dummies, scaled, so that they stay sparse."""

    dense_root: Array
    # The dummies that were estimated: their places among the sparse columns and among all, and their scales.
    levels: Array
    level_columns: Array
    level_scales: Array

    @staticmethod
    def of(solution: Solution, encoding: Encoding) -> "Orthonormal":
        dense, sparse = np.split(encoding.positions, [encoding.dense_width])
        levels, root = np.flatnonzero(np.isin(sparse, solution.columns)), solution.root
        if not len(levels):
            return Orthonormal(root, levels, levels, np.zeros(0))
        scales = 1 / row_lengths(solution.r.T)[np.searchsorted(solution.columns, sparse[levels])]
        within = root @ np.linalg.qr(root[np.intersect1d(dense, solution.columns)].T)[0]
        return Orthonormal(within, levels, sparse[levels], scales)

    @property
    def rank(self) -> int:
        return len(self.dense_root.T) + len(self.levels)

    @property
    def root(self) -> Array:
        if not len(self.levels):
            return self.dense_root
        root, split = np.zeros((len(self.dense_root), self.rank)), self.dense_root.shape[1]
        root[:, :split], root[self.level_columns, np.arange(split, self.rank)] = self.dense_root, self.level_scales
        return root

    def root_times(self, right: Array) -> Array:
        """`root @ right`, for a matrix."""
        split = self.dense_root.shape[1]
        product: Array = self.dense_root @ right[:split]
        product[self.level_columns] += self.level_scales[:, None] * right[split:]
        return product

    def rows(self, x: Matrix, root_weights: Array | None) -> Matrix:
        sparse = None
        if len(self.levels):
            sparse = x.sparse[:, self.levels]
            sparse.data *= self.level_scales[sparse.indices]
        return Matrix(x @ self.dense_root, sparse, np.arange(self.rank)).scaled(root_weights)

    def products(self, cross: Cross) -> Array:
        return cross.full(np.arange(self.rank))

    def factor(self, products: Array) -> Array:
        """A root of sums of products of Q's rows. Pivoting copes with singular ones, as few clusters give."""
        split, tolerance = self.dense_root.shape[1], 1e-13 * products.diagonal().max()
        own = products.diagonal()[split:]
        # Unless rows of different levels were multiplied, the dummies' part is diagonal.
        if not len(own) or np.count_nonzero(products[split:, split:]) > np.count_nonzero(own):
            return _pivoted_root(products, tolerance)
        shares = products[:split, split:] / np.sqrt(np.where(own > tolerance, own, np.inf))
        rest = _pivoted_root(products[:split, :split] - shares @ shares.T, tolerance)
        root = np.zeros((self.rank, len(own) + rest.shape[1]))
        root[:split] = np.hstack([shares, rest])
        np.fill_diagonal(root[split:], np.sqrt(own))
        return root


def _pivoted_root(products: Array, tolerance: float) -> Array:
    if not products.size:
        return products
    upper, pivots, rank, _ = lapack.dpstrf(products, tol=tolerance)
    root: Array = np.triu(upper[:rank]).T[np.argsort(pivots)]
    return root

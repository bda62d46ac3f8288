"""A design matrix that keeps its widest category sparse, so that 500 levels cost little more than five."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regreport.engine.summaries import Additive, Array, Tally


@dataclass(frozen=True)
class Cross(Additive):
    """A product of two matrices, in the four parts that their dense and sparse columns give."""

    dense: Array
    left: Array | None = None
    right: Array | None = None
    sparse: Any = None

    def full(self, positions: Array) -> Array:
        dense, sparse = np.split(positions, [len(self.dense)])
        full = np.zeros((len(positions),) * 2)
        full[np.ix_(dense, dense)] = self.dense
        if self.left is not None and self.right is not None:
            full[np.ix_(sparse, dense)], full[np.ix_(dense, sparse)] = self.left, self.right.T
            cells = self.sparse.tocoo()
            full[sparse[cells.row], sparse[cells.col]] = cells.data
        return full


@dataclass(frozen=True)
class Matrix:
    """`positions` gives the place, among all columns, of each dense column and then of each sparse one."""

    dense: Array
    sparse: Any
    positions: Array

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: Array | slice) -> "Matrix":
        dense = self.dense[rows] if isinstance(rows, slice) or rows.dtype == bool else self.dense.T.take(rows, axis=1).T
        return Matrix(dense, None if self.sparse is None else self.sparse[rows], self.positions)

    def __matmul__(self, right: Array) -> Array:
        right, split = right[self.positions], self.dense.shape[1]
        # Transposing twice keeps each column of the result contiguous.
        product: Array = (right[:split].T @ self.dense.T).T
        if self.sparse is not None:
            product += self.sparse @ right[split:]
        return product

    def __sub__(self, other: "Matrix") -> "Matrix":
        sparse = None if self.sparse is None else self.sparse - other.sparse
        return Matrix(self.dense - other.dense, sparse, self.positions)

    def transposed_times(self, right: Array) -> Array:
        # Unlike @, dot lets other threads run however small its result is.
        product = np.dot(self.dense.T, right)
        if self.sparse is not None:
            product = np.concatenate([product, self.sparse.T @ right])
        result: Array = np.empty_like(product)
        result[self.positions] = product
        return result

    def cross(self, other: "Matrix") -> Cross:
        dense = np.dot(self.dense.T, other.dense)
        if self.sparse is None:
            return Cross(dense)
        return Cross(dense, self.sparse.T @ other.dense, other.sparse.T @ self.dense, self.sparse.T @ other.sparse)

    def inner(self, other: "Matrix") -> Array:
        """Row by row, the product of two matrices."""
        products: Array = np.einsum("ij,ij->i", self.dense, other.dense)
        if self.sparse is not None:
            products += self.sparse.multiply(other.sparse).sum(axis=1)
        return products

    def scaled(self, by_row: Array | None) -> "Matrix":
        if by_row is None:
            return self
        sparse = None if self.sparse is None else self.sparse.multiply(by_row[:, None]).tocsr()
        return Matrix(self.dense * by_row[:, None], sparse, self.positions)

    def mixed(self, rows: Any) -> "Matrix":
        """The product `rows @ self`, for a sparse matrix of row weights."""
        return Matrix(rows @ self.dense, None if self.sparse is None else rows @ self.sparse, self.positions)

    def by_key(self, keys: Array) -> Tally:
        """The sums of the rows that share a key."""
        if self.sparse is None:
            return Tally(keys, self.full())
        distinct, groups = np.unique(keys, return_inverse=True)
        return Tally(distinct, self.mixed(indicators(groups, len(distinct))).full())

    def above(self, other: "Matrix") -> "Matrix":
        stacked = replace(self, dense=np.concatenate([self.dense, other.dense]))
        if self.sparse is None:
            return stacked
        from scipy.sparse import vstack

        return replace(stacked, sparse=vstack([self.sparse, other.sparse], format="csr"))

    def full(self) -> Array:
        parts = self.dense if self.sparse is None else np.hstack([self.dense, self.sparse.toarray()])
        return parts[:, np.argsort(self.positions)]

    def copy(self) -> "Matrix":
        return replace(self, dense=self.dense.copy())

    @property
    def nbytes(self) -> int:
        return self.dense.nbytes + (0 if self.sparse is None else 16 * len(self))


def indicators(groups: Array, count: int) -> Any:
    """The sparse matrix that sums rows by group."""
    from scipy.sparse import csc_array

    return csc_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1)), (count, len(groups))).tocsr()

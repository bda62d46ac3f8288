"""Rows reduced to a triangular factor, from which any least-squares fit on their columns follows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, qr_delete

from regreport.data.matrix import Matrix
from regreport.data.summaries import Array

# A column is aliased if the earlier ones explain all but this share of its length. NIST's Filip has a true 6e-8.
ALIAS_TOLERANCE = 1e-8
_ROUNDING = 2e-15
# Cholesky squares the condition number, so this reciprocal still leaves about eleven digits.
_WELL_CONDITIONED = 3e-3


def triangle(rows: Array) -> Array:
    """The R of a QR decomposition. dgeqrf is used because, unlike dtpqrt, it lets other threads run."""
    if not rows.size:
        return rows[:0]
    packed = lapack.dgeqrf(rows, lwork=32 * rows.shape[1], overwrite_a=rows.flags.f_contiguous and rows.flags.owndata)[
        0
    ]
    upper: Array = np.triu(packed[: rows.shape[1]])
    return upper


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
    return triangle(rows)


def solve_upper(r: Array, right: Array, transposed: bool = False) -> Array:
    # LAPACK directly, since scipy's wrapper costs more than a small solve.
    return lapack.dtrtrs(r, right, trans=int(transposed))[0] if r.size and right.size else right[: len(r)]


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

    def factor(self, centre: Array, offset: float = 0.0) -> "Factor":
        rows = np.concatenate(self.pieces)
        if self.level_weights is not None and self.level_means is not None:
            levels = len(self.level_weights) - 1
            narrow = np.concatenate([self.level_means, triangle(rows)])
            dummies = np.eye(len(narrow), levels)
            rows = np.hstack([narrow[:, :-1], dummies, narrow[:, -1:]])[:, [*np.argsort(self.positions), -1]]
            rows[: levels + 1] *= np.sqrt(self.level_weights)[:, None]
        return Factor(_reduced_rows(rows), self.n, centre, offset)


@dataclass(frozen=True)
class Factor:
    """The R of [X - centre, y - offset]. Its first column belongs to the constant."""

    r: Array
    n: int
    centre: Array
    offset: float

    @property
    def weight(self) -> float:
        return float(self.r[0, 0] ** 2)

    @cached_property
    def means(self) -> Array:
        """Of the centred columns, and last of the response."""
        means: Array = self.r[0] / self.r[0, 0]
        return means

    @cached_property
    def spreads(self) -> Array:
        """Standard deviations, with n as the divisor, of each column and last of the response. Zero if constant."""
        lengths = np.linalg.norm(self.r[1:], axis=0)
        spreads: Array = np.where(lengths > self.negligible, lengths, 0.0) / np.sqrt(self.weight)
        return spreads

    @cached_property
    def negligible(self) -> Array:
        """For each column, the length below which what is left of it is only rounding."""
        offsets = np.abs([*self.centre, self.offset]) * np.sqrt(self.weight)
        lengths: Array = ALIAS_TOLERANCE * np.linalg.norm(self.r, axis=0) + _ROUNDING * offsets
        return lengths

    @cached_property
    def noise(self) -> float:
        """The sum of squared errors that rounding alone leaves in a perfect fit."""
        return float(1e-24 * (self.r[:, -1] @ self.r[:, -1]) + (_ROUNDING * self.offset) ** 2 * self.weight) or 1e-300

    def squared_errors(self, betas: Array) -> Array:
        """The sum of squared errors of each column of weights."""
        errors = self.r[:, -1:] + self.offset * self.r[:, :1] - self.r[:, :-1] @ betas
        sums: Array = (errors**2).sum(axis=0)
        return sums

    def solve(self, columns: Array) -> "Solution":
        """Least squares on these columns, dropping in order each one that the earlier ones explain."""
        r = (
            self.r
            if len(columns) == len(self.centre) and (np.diff(columns) > 0).all()
            else triangle(self.r[:, [*columns, -1]])
        )
        kept = np.asarray(columns, int)
        while True:
            size = min(len(r), len(kept))
            aliased = np.flatnonzero(np.abs(np.diag(r)[:size]) <= self.negligible[kept[:size]])
            if not len(aliased):
                break
            r = qr_delete(np.eye(len(r)), r, aliased[0], which="col", check_finite=False)[1]
            kept = np.delete(kept, aliased[0])
        return Solution(self, kept[:size], r[:size, :size], r[:size, -1], float(r[size:, -1] @ r[size:, -1]))


@dataclass(frozen=True)
class Solution:
    factor: Factor
    columns: Array
    r: Array
    qty: Array
    sse: float

    @property
    def rank(self) -> int:
        return len(self.columns)

    @property
    def has_intercept(self) -> bool:
        return 0 in self.columns[:1]

    @cached_property
    def beta(self) -> Array:
        """A weight for every centred column, zero for those that are not in the fit."""
        beta = np.zeros(len(self.factor.centre))
        beta[self.columns] = solve_upper(self.r, self.qty)
        beta[0] += self.factor.offset
        return beta

    @cached_property
    def root(self) -> Array:
        """The inverse of R, with a row for every column: `root @ root.T` is the inverse of X'X."""
        root = np.zeros((len(self.factor.centre), self.rank))
        root[self.columns] = solve_upper(self.r, np.eye(self.rank))
        return root

    def relation(self, aliased: int) -> tuple[float, dict[int, float]]:
        """An aliased column in its own units: a constant, and a multiple of each earlier column that matters."""
        r, centre = self.factor.r, self.factor.centre
        size = int(np.searchsorted(self.columns, aliased))
        earlier, upper = self.columns[:size], self.r[:size, :size]
        multiples = np.zeros(size)
        # The second round mends what the normal equations lose.
        for _ in range(2):
            left = r[:, aliased] - r[:, earlier] @ multiples
            multiples += solve_upper(upper, solve_upper(upper, r[:, earlier].T @ left, transposed=True))
        matters = np.abs(multiples) * np.linalg.norm(r[:, earlier], axis=0) > 1e-6 * np.linalg.norm(r[:, aliased])
        slopes = {int(j): float(m) for j, m in zip(earlier[matters], multiples[matters], strict=True) if j}
        parts = [centre[aliased], *multiples[:1][earlier[:1] == 0], *(-m * centre[j] for j, m in slopes.items())]
        constant = float(sum(parts))
        return constant if abs(constant) > 1e-7 * (max(map(abs, parts)) + self.factor.spreads[aliased]) else 0.0, slopes


def uncentred(rows: Array, centre: Array) -> Array:
    """Weights of centred columns, or rows of their covariance's root, as those of the columns in their own units."""
    shifted = rows.copy()
    shifted[0] -= centre @ rows
    return shifted

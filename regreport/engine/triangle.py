"""The triangular factor R of some rows, from which any least-squares fit on their columns follows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, qr_delete

from regreport.engine.summaries import Array

# A column is aliased if the earlier ones explain all but this share of its length. NIST's Filip has a true 6e-8.
ALIAS_TOLERANCE = 1e-8
_ROUNDING = 2e-15


def upper_factor(rows: Array) -> Array:
    """The R of a QR decomposition. dgeqrf is used because, unlike dtpqrt, it lets other threads run."""
    if not rows.size:
        return rows[:0]
    packed = lapack.dgeqrf(rows, lwork=32 * rows.shape[1], overwrite_a=rows.flags.f_contiguous and rows.flags.owndata)[
        0
    ]
    upper: Array = np.triu(packed[: rows.shape[1]])
    return upper


def row_lengths(rows: Array) -> Array:
    """As numpy's norm gives them, but with no copy of a large matrix."""
    lengths: Array = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return lengths


def solve_upper(r: Array, right: Array, transposed: bool = False) -> Array:
    # LAPACK directly, since scipy's wrapper costs more than a small solve.
    return lapack.dtrtrs(r, right, trans=int(transposed))[0] if r.size and right.size else right[: len(r)]


@dataclass(frozen=True)
class Triangle:
    """The R of [X - centre, y - y_centre]. Its first column belongs to the constant."""

    r: Array
    n: int
    centre: Array
    y_centre: float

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
        lengths = row_lengths(self.r[1:].T)
        spreads: Array = np.where(lengths > self.negligible, lengths, 0.0) / np.sqrt(self.weight)
        return spreads

    @cached_property
    def lengths(self) -> Array:
        return row_lengths(self.r.T)

    @cached_property
    def negligible(self) -> Array:
        """For each column, the length below which what is left of it is only rounding."""
        shifts = np.abs([*self.centre, self.y_centre]) * np.sqrt(self.weight)
        lengths: Array = ALIAS_TOLERANCE * self.lengths + _ROUNDING * shifts
        return lengths

    @cached_property
    def noise(self) -> float:
        """The sum of squared errors that rounding alone leaves in a perfect fit."""
        return float(1e-24 * (self.r[:, -1] @ self.r[:, -1]) + (_ROUNDING * self.y_centre) ** 2 * self.weight) or 1e-300

    def squared_errors(self, params: Array) -> Array:
        """The sum of squared errors of each column of parameters."""
        errors = self.r[:, -1:] + self.y_centre * self.r[:, :1] - self.r[:, :-1] @ params
        sums: Array = (errors**2).sum(axis=0)
        return sums

    def solve(self, columns: Array) -> "Solution":
        """Least squares on these columns, dropping in order each one that the earlier ones explain."""
        r = (
            self.r
            if len(columns) == len(self.centre) and (np.diff(columns) > 0).all()
            else upper_factor(self.r[:, [*columns, -1]])
        )
        kept = np.asarray(columns, int)
        # A level with no rows has a column and a row of zeros, which go without any rotation.
        empty = np.flatnonzero(self.lengths[kept[: len(r)]] == 0)
        if len(empty := empty[~r[empty].any(axis=1)]):
            r, kept = np.delete(np.delete(r, empty, 0), empty, 1), np.delete(kept, empty)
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
    triangle: Triangle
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
    def params(self) -> Array:
        """A coefficient for every centred column, zero for those that are not in the fit."""
        params = np.zeros(len(self.triangle.centre))
        params[self.columns] = solve_upper(self.r, self.qty)
        params[0] += self.triangle.y_centre
        return params

    @cached_property
    def root(self) -> Array:
        """The inverse of R, with a row for every column: `root @ root.T` is the inverse of X'X."""
        inverse: Array = lapack.dtrtri(self.r.T, lower=1)[0].T if self.rank else self.r
        if self.rank == len(self.triangle.centre):
            return inverse
        root = np.zeros((len(self.triangle.centre), self.rank))
        root[self.columns] = inverse
        return root

    def multiples(self, columns: Array) -> Array:
        """For each of these aliased columns, the multiple of every fitted column that it is the sum of."""
        r, found = self.triangle.r, np.zeros((len(self.triangle.centre), len(columns)))
        # The second round mends what the normal equations lose.
        for _ in range(2):
            left = r[:, self.columns].T @ (r[:, columns] - r[:, :-1] @ found)
            found[self.columns] += solve_upper(self.r, solve_upper(self.r, left, transposed=True))
        lengths = self.triangle.lengths
        matters = np.abs(found) * lengths[:-1, None] > 1e-6 * lengths[columns]
        matters[0] = True
        return np.where(matters & (np.arange(len(found))[:, None] < columns), found, 0.0)

    def own_units(self, rows: Array, to_raw: Array | None) -> Array:
        """Coefficients, or the rows of their covariance's root, as those of the columns that the report names."""
        if to_raw is None:
            return uncentred(rows, self.triangle.centre)
        aliased = np.setdiff1d(np.flatnonzero(to_raw[:, self.columns].any(axis=1)), self.columns)
        change = (to_raw + self.multiples(aliased) @ to_raw[aliased])[np.ix_(self.columns, self.columns)]
        raw = np.zeros(rows.shape)
        raw[self.columns] = solve_upper(change, rows[self.columns])
        return raw

    def relation(self, aliased: int) -> tuple[float, dict[int, float]]:
        """An aliased column in its own units: a constant, and a multiple of each earlier column that matters."""
        centre, multiples = self.triangle.centre, self.multiples(np.array([aliased]))[:, 0]
        slopes = {j: float(multiples[j]) for j in np.flatnonzero(multiples).tolist() if j}
        parts = [centre[aliased], multiples[0], *(-m * centre[j] for j, m in slopes.items())]
        constant = float(sum(parts))
        return constant if abs(constant) > 1e-7 * (
            max(map(abs, parts)) + self.triangle.spreads[aliased]
        ) else 0.0, slopes


def uncentred(rows: Array, centre: Array) -> Array:
    """Coefficients of centred columns, or rows of their covariance's root, as those of the columns in their own
    units.
    """
    shifted = rows.copy()
    shifted[0] -= centre @ rows
    return shifted


def quadratic_form(root: Array, params: Array) -> float:
    """b'V⁻¹b for V = root @ root.T, without squaring the condition number. NaN if V is singular."""
    if len(params) < 2:
        return float(params @ params / (root**2).sum()) if len(params) else 0.0
    lengths = row_lengths(root)
    r = upper_factor(root.T / lengths)
    if len(r) < len(params) or not np.abs(np.diag(r)).min() > 1e-12:
        return np.nan
    return float((solve_upper(r, params / lengths, transposed=True) ** 2).sum())

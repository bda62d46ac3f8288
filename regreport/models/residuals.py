"""The second pass: every sum that needs residuals and leverages, gathered at once."""

from dataclasses import dataclass, replace

import numpy as np

from regreport.data.design import CLUSTER, Batch
from regreport.data.matrix import Cross, Matrix
from regreport.data.summaries import Additive, Array, Examples, Tally
from regreport.data.table import Block
from regreport.models.basis import Basis
from regreport.models.families import Family
from regreport.models.fitted import Fitted
from regreport.models.metrics import Errors
from regreport.models.serial import Serial

# A row with less than this left below a leverage of 1 is fitted exactly whatever its value.
_ROOM = 1e-11
STANDOUTS = 30
FIT, RESIDUAL, LEVERAGE, COOK = "\2f", "\2e", "\2h", "\2d"
# The auxiliary columns whose cross-products the assumption tests need. f is the standardized fit.
ONE, E, E2, F, F2, WEIGHTED_F2, WEIGHTED_F3 = range(7)


@dataclass(frozen=True)
class Standouts:
    """The rows with the largest Cook's distance, leverage or residual."""

    parts: tuple[Block, ...]

    def __add__(self, other: "Standouts") -> "Standouts":
        merged = Standouts(self.parts + other.parts)
        return Standouts((merged.block(),)) if len(merged.parts) > 32 else merged

    def block(self) -> Block:
        return _top_rows(Block.joined(self.parts))


def _top_rows(block: Block) -> Block:
    if len(block) <= STANDOUTS:
        return block
    keys = (block.columns[COOK], block.columns[LEVERAGE], np.abs(block.columns[RESIDUAL]))
    return block[np.unique([np.argpartition(key, -STANDOUTS)[-STANDOUTS:] for key in keys])]


@dataclass(frozen=True)
class Sums(Additive):
    """Residuals are in units of their standard deviation, and products with Q are still to be expanded."""

    auxiliary: Array
    q_auxiliary: Array
    # For the square of each curvable column: its products with the residuals and with itself, and with Q.
    squares: Array
    q_squares: Array
    hc3: Cross
    hc0: Cross | None
    clusters: Tally | None
    # Rows of leverage 1, which have no residual to speak for their variance.
    exact_rows: Examples[int]
    exact: Cross | None
    serial: Serial
    standouts: Standouts
    train: Errors | None
    left_out: Errors | None


@dataclass(frozen=True)
class Residuals:
    """Works out, for any batch, what a fit leaves unexplained. It holds no rows, so it can travel to them."""

    family: Family
    beta: Array
    basis: Basis
    sigma: float
    rank: int

    @staticmethod
    def of(fit: Fitted) -> "Residuals":
        return Residuals(fit.family, fit.beta, fit.basis, np.sqrt(fit.dispersion) or 1.0, max(fit.solution.rank, 1))

    def __call__(self, batch: Batch) -> "Rows":
        eta = batch.x @ self.beta
        root_weights, residuals = self.family.working(batch, eta)
        q = self.basis.rows(batch.x, root_weights)
        leverage = self.basis.inner(q, q)
        free = leverage < 1 - _ROOM
        errors = np.where(free, residuals / self.sigma, 0.0)
        deleted = errors / np.where(free, 1 - leverage, 1.0)
        return Rows(batch, eta, root_weights, q, np.where(free, leverage, 1.0), errors, deleted, self.rank)


@dataclass(frozen=True)
class Rows:
    batch: Batch
    eta: Array
    root_weights: Array | None
    q: Matrix
    leverage: Array
    errors: Array
    # The error that the row would have if it were left out of the fit.
    deleted: Array
    rank: int

    def block(self) -> Block:
        added = {FIT: self.eta, RESIDUAL: self.errors, LEVERAGE: self.leverage}
        added[COOK] = self.deleted**2 * self.leverage / self.rank
        return replace(self.batch.block, columns={**self.batch.block.columns, **added})


@dataclass(frozen=True)
class SecondPass:
    residuals: Residuals
    eta_centre: float
    eta_scale: float
    # Positions among the dense columns, and their spreads.
    curvable: Array
    curvable_scales: Array
    bias: Array
    # The sums from which a row's baseline, the mean of all other rows, follows.
    weight: float
    response_sum: float
    se: str
    lags: int

    def __call__(self, batch: Batch) -> Sums:
        rows, family = self.residuals(batch), self.residuals.family
        q, errors, root = rows.q, rows.errors, 1.0 if rows.root_weights is None else rows.root_weights
        f = (rows.eta - self.eta_centre) / self.eta_scale
        auxiliary = np.array([np.ones(len(f)), errors, errors**2, f, f2 := f * f, root * f2, root * f2 * f])
        squares = batch.x.dense.T[self.curvable]
        squares *= squares
        if rows.root_weights is not None:
            squares *= root
        scales = self.curvable_scales**2
        exact = np.flatnonzero(rows.leverage == 1)
        hc3, scores = q.scaled(rows.deleted), q.scaled(errors) if self.se not in ("classical", "hc3") else None
        weights = 1.0 if batch.weights is None else batch.weights
        # Left out of an even sample, every row would be in the minority, and the base rate would always be wrong.
        own = weights * np.full(len(f), family.name == "linear")
        baseline = family.link((self.response_sum - own * batch.y) / (self.weight - own))
        left_out = rows.eta - rows.leverage * rows.deleted * self.residuals.sigma / root
        return Sums(
            auxiliary @ auxiliary.T,
            q.transposed_times(auxiliary.T),
            np.array([squares @ errors / scales, np.einsum("ij,ij->i", squares, squares) / scales**2]),
            q.transposed_times(squares.T) / scales,
            hc3.cross(hc3),
            scores.cross(scores) if scores is not None and self.se != "cluster" else None,
            Tally(batch.block.columns[CLUSTER], scores.full()) if scores is not None and self.se == "cluster" else None,
            Examples.of(batch.block.rows[exact]),
            q[exact].cross(q[exact]) if len(exact) else None,
            Serial.of(q, errors, self.residuals.basis, self.lags),
            Standouts((_top_rows(rows.block()),)),
            family.scored(batch, rows.eta[None], self.bias[:1]),
            family.scored(batch, np.array([left_out, baseline]), self.bias, rows.leverage < 1),
        )


def curvable_columns(fit: Fitted) -> Array:
    """The columns that are a number on its own."""
    encoding = fit.encoding
    numbers = [
        t.name for t in encoding.terms if (v := encoding.sole_variable(t)) and v.levels is None and v.degree == 1
    ]
    return np.array([j for term in numbers for j in fit.term_columns(term)], int)


def second_pass(fit: Fitted, se: str) -> Sums:
    factor, encoding = fit.trainer.factor, fit.encoding
    centred = fit.solution.has_intercept
    curvable = curvable_columns(fit)
    mean = factor.means[-1] + factor.offset
    baseline = np.concatenate([[mean], np.zeros(encoding.width - 1)])
    summarise = SecondPass(
        Residuals.of(fit),
        float(factor.means[:-1] @ fit.beta) if centred else 0.0,
        float(np.linalg.norm(factor.r[int(centred) :, 1:-1] @ fit.beta[1:]) / np.sqrt(factor.weight)) or 1.0,
        np.argsort(encoding.positions)[curvable],
        factor.spreads[curvable],
        fit.family.bias(fit.design, np.array([fit.beta, baseline]).T),
        factor.weight,
        mean * factor.weight,
        se,
        hac_lags(fit.n) if se == "hac" else 0,
    )
    return fit.design.summarise(summarise)


def hac_lags(n: int) -> int:
    """Newey and West's rule."""
    return int(4 * (n / 100) ** (2 / 9))

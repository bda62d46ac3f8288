"""What a fit leaves unexplained in each row, and the one pass that gathers every sum of it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from regreport.design.batches import LEVEL_SHARES, SAMPLING, Batch
from regreport.engine.matrix import Matrix
from regreport.engine.summaries import Additive, Array
from regreport.engine.table import Block
from regreport.estimators.fit import Fit
from regreport.estimators.orthonormal import Orthonormal
from regreport.families.base import Family
from regreport.families.classes import Equations
from regreport.families.parameters import Parameters

# A row with less than this left below a leverage of 1 is fitted exactly whatever its value.
_ROOM = 1e-11
# A column adds nothing if this little of its squared length is left.
NO_RANK = 1e-9
FIT, RESIDUAL, LEVERAGE, COOK = "\2f", "\2e", "\2h", "\2d"


@dataclass(frozen=True, kw_only=True)
class Residuals:
    """Works out the `Rows` of any batch. It holds no rows, so it can travel to them."""

    family: Family
    parameters: Parameters
    params: Array
    orthonormal: Orthonormal
    sigma: float
    rank: int
    eta_centre: float
    eta_scale: float
    # That of all the rows, in the fit.
    weight: float

    @staticmethod
    def of(fit: Fit) -> "Residuals":
        triangle, centred, classes = fit.trainer.triangle, fit.solution.has_intercept, fit.family.predicts == "class"
        params = np.zeros(fit.encoding.width) if classes else fit.params
        spread = np.linalg.norm(triangle.r[int(centred) :, 1:-1] @ params[1:]) / np.sqrt(triangle.weight)
        return (ClassResiduals if classes else Residuals)(
            family=fit.family,
            parameters=fit.trainer.parameters,
            params=fit.params,
            orthonormal=fit.orthonormal,
            sigma=np.sqrt(fit.dispersion) or 1.0,
            rank=max(fit.solution.rank, 1),
            eta_centre=float(triangle.means[:-1] @ params) if centred else 0.0,
            eta_scale=float(spread) or 1.0,
            weight=fit.design_solution.triangle.weight,
        )

    def _weighted(self, batch: Batch, eta: Array) -> tuple[Matrix, Array | None, Array]:
        """The rows in orthonormal columns, the roots of their weights in the fit, and their Pearson residuals."""
        information, scores = self.family.working(batch.y, eta)
        if batch.weights is None and self.family.least_squares:
            return self.orthonormal.rows(batch.x, None), None, scores
        root_weights = np.sqrt(information * batch.weights_or_ones)
        return self.orthonormal.rows(batch.x, root_weights), root_weights, scores / information * root_weights

    def left_out(self, rows: "Rows") -> Array:
        """Each row's linear predictor without the row itself: exact for least squares, and else one Newton step."""
        shift: Array = rows.leverage * rows.deleted * self.sigma
        return rows.eta - (shift if rows.root_weights is None else shift / rows.root_weights)

    def __call__(self, batch: Batch) -> "Rows":
        eta = self.parameters.eta(batch, self.params)
        q, root_weights, pearson = self._weighted(batch, eta)
        leverage = pull = q.inner(q)
        if (shares := batch.block.columns.get(LEVEL_SHARES)) is not None:
            # The absorbed effects' own leverage, which is exact for one factor and for a balanced panel.
            weights = 1.0 if root_weights is None else root_weights**2
            room = math.prod(np.maximum(1 - weights * each, 1e-3) for each in shares.T)
            leverage = 1 - np.maximum(room - leverage + weights / self.weight, 0.05 * room)
        free = leverage < 1 - _ROOM
        errors = np.where(free, pearson / self.sigma, 0.0)
        deleted = errors / np.where(free, 1 - leverage, 1.0)
        return Rows(self, batch, eta, root_weights, q, np.where(free, leverage, 1.0), errors, deleted, pull)

    def on(self, block: Block) -> "Rows":
        return self(Batch(self.parameters.encoding.matrix(block), block))


class ClassResiduals(Residuals):
    """A row counts as a trial of its own class against the rest, which has its true score and one leverage."""

    parameters: Equations

    def _weighted(self, batch: Batch, eta: Array) -> tuple[Matrix, Array | None, Array]:
        deviances, scores = self.family.deviances_and_scores(batch.y, eta)
        pearson, root = np.sqrt(np.expm1(np.clip(deviances / 2, 1e-30, 300))), np.sqrt(batch.weights_or_ones)
        q = self.parameters.rows(batch.x, scores * (root / pearson)) @ self.orthonormal.root
        return Matrix(q, None, np.arange(q.shape[1])), None, pearson * root

    def left_out(self, rows: "Rows") -> Array:
        pulls = self.orthonormal.root @ (rows.q.dense.T * rows.deleted)
        return rows.eta - self.parameters.each_row(rows.batch.x, pulls)


@dataclass(frozen=True)
class Rows:
    model: Residuals
    batch: Batch
    eta: Array
    root_weights: Array | None
    # The weighted rows, in orthonormal columns. Times `errors` they are the scores.
    q: Matrix
    leverage: Array
    # Pearson residuals, in units of their standard deviation.
    errors: Array
    # The error that the row would have if it were left out of the fit.
    deleted: Array
    # The leverage on the coefficients alone, without that on any absorbed effects.
    pull: Array

    @cached_property
    def fitted(self) -> Array:
        """The linear predictor, standardized."""
        offset = 0.0 if self.batch.offset is None else self.batch.offset
        return (self.eta - offset - self.model.eta_centre) / self.model.eta_scale

    @cached_property
    def plain_errors(self) -> Array:
        """Without the sampling weights, which say nothing of how large a row's error should be."""
        weights = self.batch.block.columns.get(SAMPLING)
        return self.errors if weights is None else self.errors / np.sqrt(weights)

    def block(self) -> Block:
        added = {FIT: np.atleast_2d(self.eta)[0], RESIDUAL: self.errors, LEVERAGE: self.leverage}
        added[COOK] = self.deleted**2 * self.pull / self.model.rank
        return replace(self.batch.block, columns={**self.batch.block.columns, **added})

    def products(self, *columns: Array) -> "Products":
        stacked = np.array(columns)
        return Products(np.dot(stacked, stacked.T), self.q.transposed_times(stacked.T))


@dataclass(frozen=True)
class Products(Additive):
    """Cross-products of some auxiliary columns with each other and with the model's."""

    own: Array
    with_model: Array

    def unexplained(self, fit: Fit) -> Array:
        """The cross-products of what the model's columns leave of them."""
        explained = self.with_model
        left: Array = self.own - explained.T @ explained
        return left

    def added(self, response: int, extra: Sequence[int], products: Array) -> tuple[float, int]:
        """How much of one column's sum of squares in `products` some others explain, and how many of those count."""
        products, gained, rank = products.copy(), 0.0, 0
        for j in extra:
            if products[j, j] > NO_RANK * self.own[j, j]:
                gained, rank = gained + products[j, response] ** 2 / products[j, j], rank + 1
                products -= np.outer(products[j], products[j]) / products[j, j]
        return gained, rank


Summarisers = Mapping[str, Callable[[Rows], Any]]


def over_rows(fit: Fit, summarisers: Summarisers) -> dict[str, Any]:
    residuals = Residuals.of(fit)

    def summarise(batch: Batch) -> dict[str, Any]:
        rows = residuals(batch)
        return {name: summariser(rows) for name, summariser in summarisers.items()}

    return fit.design.summarise(summarise)

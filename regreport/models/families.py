"""What differs between a linear and a logistic model, as a few small functions each."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from regreport.data.design import Batch, Design
from regreport.data.summaries import Array
from regreport.models.factor import Factor
from regreport.models.logistic import LogisticTrainer, row_deviances, variance_and_error
from regreport.models.metrics import Errors, LinearErrors, LogisticErrors
from regreport.models.training import LinearTrainer, Trainer
from regreport.results.model import FamilyName, Variable


@dataclass(frozen=True)
class Transform:
    """The way back from a transformed target. The mean of `bias` over the training errors corrects `mean`."""

    inverse: Callable[[Array], Array]
    bias: Callable[[Array], Array]
    mean: Callable[[Array, Array], Array]


# Duan's smearing for the logarithms, which assumes no particular distribution.
TRANSFORMS = {
    "log": Transform(np.exp, np.exp, lambda eta, bias: np.exp(eta) * bias),
    "log1p": Transform(np.expm1, np.exp, lambda eta, bias: np.exp(eta) * bias - 1),
    "sqrt": Transform(lambda eta: np.maximum(eta, 0) ** 2, np.square, lambda eta, bias: np.maximum(eta, 0) ** 2 + bias),
}


def transform_of(response: Variable) -> str | None:
    """The transform's name, if the response is a column inside one that can be undone."""
    expression = response.expression
    return expression.op if expression.op in TRANSFORMS and expression.args[0].op == "column" else None


class Family(ABC):
    name: ClassVar[FamilyName]
    transform: str | None

    @abstractmethod
    def trainer(self, design: Design, factor: Factor, intercept: bool) -> Trainer: ...

    @abstractmethod
    def working(self, batch: Batch, eta: Array) -> tuple[Array | None, Array]:
        """The square roots of the rows' weights in the fit, and their Pearson residuals."""

    @abstractmethod
    def losses(self, y: Array, eta: Array) -> Array:
        """What tuning minimises, for each candidate and row."""

    @abstractmethod
    def predicted(self, eta: Array, bias: Array) -> Array:
        """The expected target, in its own units."""

    @abstractmethod
    def errors(self, y: Array, eta: Array, bias: Array, weights: Array, rows: Array) -> Errors: ...

    @abstractmethod
    def link(self, mean: Array) -> Array: ...

    def bias(self, design: Design, betas: Array) -> Array:
        """For each model, the correction that its predictions need on the way back to the target's units."""
        if not (transform := self.transform):
            return np.zeros(betas.shape[1])

        def sums(batch: Batch) -> tuple[Array, int]:
            return TRANSFORMS[transform].bias(batch.y - (batch.x @ betas).T).sum(axis=1), len(batch)

        total, n = design.summarise(sums)
        return total / n

    def scored(self, batch: Batch, eta: Array, bias: Array, keep: Array | None = None) -> Errors | None:
        """The errors of one row of linear predictors for each model, on the rows to keep."""
        rows = slice(None) if keep is None or keep.all() else np.flatnonzero(keep)
        y = batch.observed[rows]
        weights = np.ones(len(y)) if batch.weights is None else batch.weights[rows]
        return self.errors(y, eta[:, rows], bias, weights, batch.block.rows[rows]) if len(y) else None


@dataclass(frozen=True)
class Linear(Family):
    name = "linear"
    transform: str | None
    # Any value near the target's mean, to keep its sums of squares exact.
    centre: float

    def trainer(self, design: Design, factor: Factor, intercept: bool) -> Trainer:
        return LinearTrainer(design, factor, intercept)

    def working(self, batch: Batch, eta: Array) -> tuple[Array | None, Array]:
        if batch.weights is None:
            return None, batch.y - eta
        return (root := np.sqrt(batch.weights)), (batch.y - eta) * root

    def losses(self, y: Array, eta: Array) -> Array:
        losses: Array = (y - eta) ** 2
        return losses

    def predicted(self, eta: Array, bias: Array) -> Array:
        return TRANSFORMS[self.transform].mean(eta, bias) if self.transform else eta

    def errors(self, y: Array, eta: Array, bias: Array, weights: Array, rows: Array) -> Errors:
        return LinearErrors.of(y, self.predicted(eta, bias[:, None]), weights, rows, self.centre)

    def link(self, mean: Array) -> Array:
        return mean


@dataclass(frozen=True)
class Logistic(Family):
    name = "logistic"
    threshold: float
    exact_ranks: bool
    transform = None

    def trainer(self, design: Design, factor: Factor, intercept: bool) -> Trainer:
        return LogisticTrainer(design, factor, intercept)

    def working(self, batch: Batch, eta: Array) -> tuple[Array | None, Array]:
        variance, error = variance_and_error(batch, eta)
        root = np.sqrt(variance if batch.weights is None else variance * batch.weights)
        return root, error / variance * root

    def losses(self, y: Array, eta: Array) -> Array:
        return row_deviances(y, eta) / 2

    def predicted(self, eta: Array, bias: Array) -> Array:
        probabilities: Array = special.expit(eta)
        return probabilities

    def errors(self, y: Array, eta: Array, bias: Array, weights: Array, rows: Array) -> Errors:
        return LogisticErrors.of(y, eta, weights, rows, self.threshold, self.exact_ranks)

    def link(self, mean: Array) -> Array:
        log_odds: Array = special.logit(np.clip(mean, 1e-9, 1 - 1e-9))
        return log_odds

"""What the families for more than two classes share.

A row has one linear predictor fewer than there are classes, along the axis before the rows.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from regreport.design.encoding import Encoding
from regreport.engine.matrix import Matrix
from regreport.engine.summaries import Array
from regreport.families.base import Family
from regreport.families.parameters import Parameters


@dataclass(frozen=True)
class Equations(Parameters):
    """Several linear predictors on the same columns. The parameters are in the order of their columns."""

    classes: tuple[str, ...]

    @property
    def equations(self) -> int:
        return len(self.classes) - 1

    @property
    @abstractmethod
    def directions(self) -> Array:
        """How each of one slope's parameters moves the linear predictors: one row for each of those."""

    @cached_property
    def column_of(self) -> Array:
        slopes = np.arange(1, self.encoding.width).repeat(self.directions.shape[1])
        return np.concatenate([np.zeros(self.equations, int), slopes])

    @cached_property
    def equation_of(self) -> Array:
        return np.arange(self.size) - np.searchsorted(self.column_of, self.column_of)

    def _by_equation(self, params: Array) -> Array:
        """Each column's coefficient in each equation, and then the models."""
        slopes = params[self.equations :].reshape(self.encoding.width - 1, self.directions.shape[1], *params.shape[1:])
        return np.concatenate([params[None, : self.equations], np.einsum("jd,cd...->cj...", self.directions, slopes)])

    def _gathered(self, by_equation: Array, directions: Array) -> Array:
        slopes = np.einsum("jd,cj...->cd...", directions, by_equation[1:])
        return np.concatenate([by_equation[0], slopes.reshape(self.size - self.equations, *by_equation.shape[2:])])

    def linear(self, x: Matrix, params: Array) -> Array:
        eta: Array = self._by_equation(params).T @ x.dense.T
        return eta

    def each_row(self, x: Matrix, params: Array) -> Array:
        """The linear predictors where each row has its own column of parameters."""
        eta: Array = np.einsum("nc,cjn->jn", x.dense, self._by_equation(params))
        return eta

    def rows(self, x: Matrix, scores: Array) -> Array:
        slopes = x.dense[:, 1:, None] * (scores.T @ self.directions)[:, None, :]
        return np.hstack([scores.T, slopes.reshape(len(x), self.size - self.equations)])

    def gradient(self, x: Matrix, scores: Array) -> Array:
        return self._gathered((scores @ x.dense).T, self.directions)

    def hessian_sums(self, x: Matrix, information: Array) -> Array:
        toward, slopes = np.einsum("jd,jkn->dkn", self.directions, information), x.dense[:, 1:]
        hessian, first = np.empty((self.size, self.size)), self.equations
        hessian[:, :first] = self.gradient(x, information)
        hessian[:first] = hessian[:, :first].T
        hessian[first:, first:] = products_by_direction(slopes, np.einsum("dkn,ke->den", toward, self.directions))
        return hessian

    def hessian(self, sums: Array) -> Array:
        return sums

    def converted(self, params: Array, convert: Callable[[Array], Array]) -> Array:
        by_equation = self._by_equation(params)
        changed = convert(by_equation.reshape(len(by_equation), -1)).reshape(by_equation.shape)
        return self._gathered(changed, np.linalg.pinv(self.directions).T)


def products_by_direction(columns: Array, weights: Array) -> Array:
    """The cross-products of columns under each of a symmetric table of row weights, with the columns slowest."""
    width, size = columns.shape[1], len(weights)
    products = np.empty((width, size, width, size))
    for d, e in combinations_with_replacement(range(size), 2):
        products[:, d, :, e] = products[:, e, :, d] = (columns.T * weights[d, e]) @ columns
    return products.reshape(width * size, width * size)


class Classes(Family):
    predicts = "class"
    metrics = ("log_loss", "brier", "accuracy")
    effect_scale = "log-odds"
    ratio = "odds_ratio"
    takes_penalty = False

    @abstractmethod
    def parameters(self, encoding: Encoding) -> Equations: ...

    def losses(self, y: Array, eta: Array) -> Array:
        return self.deviances(y, eta) / 2

    @abstractmethod
    def residuals(self, y: Array, eta: Array) -> Array:
        """What was seen less what was expected, in several respects."""

    def barrier(self, params: Array, empty: Array) -> tuple[float, Array, Array] | None:
        """What keeps the parameters valid where classes have no rows: its deviance, gradient and Hessian."""
        return None

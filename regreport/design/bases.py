"""A basis turns one variable into columns of the design matrix."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from regreport.engine.summaries import Array
from regreport.results.model import Variable


@dataclass(frozen=True)
class Basis(ABC):
    variable: Variable

    @property
    @abstractmethod
    def labels(self) -> list[str]: ...

    @property
    def width(self) -> int:
        return len(self.labels)

    @abstractmethod
    def columns(self, values: Array) -> Array:
        """One row for each column. A category's values are positions among its levels."""


class NumberBasis(Basis):
    @property
    def labels(self) -> list[str]:
        return [self.variable.name]

    def columns(self, values: Array) -> Array:
        return values[None, :]


@dataclass(frozen=True)
class CategoryBasis(Basis):
    """A dummy for each level from the `first`, which is 1 where the reference has none."""

    first: int

    @property
    def labels(self) -> list[str]:
        return [f"{self.variable.name}[{level}]" for level in (self.variable.levels or ())[self.first :]]

    @property
    def width(self) -> int:
        return len(self.variable.levels or ()) - self.first

    def columns(self, values: Array) -> Array:
        dummies: Array = values == np.arange(self.first, self.first + self.width, dtype=np.int16)[:, None]
        return dummies


class PowerBasis(Basis):
    @property
    def labels(self) -> list[str]:
        base = self.variable.name.removeprefix("poly(").rpartition(",")[0]
        base = f"({base})" if len(self.variable.expression.args) == 2 else base
        return [base, *(f"{base}^{power}" for power in range(2, self.variable.degree + 1))]

    def columns(self, values: Array) -> Array:
        powers: Array = (values - self.variable.origin) ** np.arange(1, self.variable.degree + 1)[:, None]
        return powers


class SplineBasis(Basis):
    """A natural cubic spline, in the same columns as R's ns() makes (Chambers and Hastie 1992, chapter 7)."""

    @property
    def labels(self) -> list[str]:
        return [f"{self.variable.name}[{i + 1}]" for i in range(self.variable.df)]

    def columns(self, values: Array) -> Array:
        from scipy.interpolate import BSpline

        # On a range of 0 to 1, derivatives neither overflow nor vanish.
        low, *_, high = knots = np.array(self.variable.knots)
        knots, at = np.pad((knots - low) / (high - low), 3, "edge"), (values - low) / (high - low)
        pieces = np.eye(len(knots) - 4)[:, 1:]
        # The combinations of B-splines, less the first, that do not bend at either end.
        straight = np.linalg.qr(BSpline(knots, pieces, 3)([0, 1], nu=2).T, mode="complete")[0][:, 2:]
        spline, inside = BSpline(knots, pieces @ straight, 3), np.clip(at, 0, 1)
        columns: Array = spline(inside).T + spline([0, 1], nu=1).T[:, (at > 1) * 1] * (at - inside)
        return columns


def basis_of(variable: Variable, full: bool = False) -> Basis:
    """`full` gives a category's reference level a column too."""
    if variable.levels is not None:
        return CategoryBasis(variable, int(not full))
    if variable.df:
        return SplineBasis(variable)
    return PowerBasis(variable) if variable.degree > 1 else NumberBasis(variable)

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


def basis_of(variable: Variable, full: bool = False) -> Basis:
    """`full` gives a category's reference level a column too."""
    if variable.levels is not None:
        return CategoryBasis(variable, int(not full))
    return PowerBasis(variable) if variable.degree > 1 else NumberBasis(variable)

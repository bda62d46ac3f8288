"""What selection, penalties and validation need of an estimator, on one set of training rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from regreport.design.batches import Design
from regreport.engine.summaries import Array
from regreport.engine.triangle import Solution, Triangle
from regreport.estimators.penalties import Penalty
from regreport.families.base import Family


@dataclass(frozen=True)
class Goodness:
    """How well a set of columns fits: its deviance, and the number of parameters that count."""

    deviance: float
    rank: int

    def over(self, dispersion: float) -> "Goodness":
        return Goodness(self.deviance / dispersion, self.rank)


@dataclass(frozen=True, kw_only=True)
class Estimate:
    params: Array
    # The least-squares problem at the estimates, reweighted unless the family is fitted by least squares.
    solution: Solution
    # The same by column of the design matrix, of which a model of classes makes several parameters.
    design_solution: Solution
    deviance: float
    # The variance of a Pearson residual. It is 0 for a perfect fit.
    dispersion: float = 1.0
    # Pearson's estimate of that, even where the family takes it to be 1.
    pearson: float = 1.0
    # The estimator that stood in for maximum likelihood, if the data are separated.
    if_separated: str | None = None


class Trainer(ABC):
    """Where `params` is a matrix, each of its columns is a model."""

    def __init__(self, family: Family, design: Design, triangle: Triangle, intercept: bool) -> None:
        self.family, self.design, self.triangle, self.intercept = family, design, triangle, intercept
        self.parameters = family.parameters(design.encoding)
        # Until any iteration on these rows reaches its cap.
        self.converged = True

    def stall(self) -> None:
        self.converged = False

    def columns(self, terms: Sequence[str]) -> Array:
        return self.design.encoding.columns(terms, self.intercept)

    @property
    def all_columns(self) -> Array:
        return self.columns(list(self.design.encoding.spans))

    @abstractmethod
    def fit(self, columns: Array) -> Array:
        """The parameters of the unpenalised fit, exact enough to predict with."""

    @abstractmethod
    def estimate(self, columns: Array) -> Estimate:
        """The same fit at full precision, with what inference needs."""

    @abstractmethod
    def goodness(self, columns: Array) -> Goodness: ...

    @abstractmethod
    def best_changes(self, current: Array, changes: Sequence[range]) -> dict[range, Goodness]:
        """That after adding or dropping spans of columns. One that another of its size beats may be left out."""

    def test(self, smaller: Goodness, larger: Goodness) -> tuple[float, float]:
        """The statistic and p-value for what the larger model adds: F, or the likelihood ratio."""
        gain, df = max(smaller.deviance - larger.deviance, 0.0), larger.rank - smaller.rank
        if not self.family.estimates_dispersion:
            return gain, float(special.chdtrc(df, gain))
        df_resid = self.triangle.n - larger.rank
        statistic = gain / df / max(larger.deviance / df_resid, 1e-300)
        return statistic, float(special.fdtrc(df, df_resid, statistic))

    @abstractmethod
    def minus_two_log_likelihood(self, goodness: Goodness) -> float:
        """Up to a constant, which is enough to compare models on these rows."""

    @abstractmethod
    def log_likelihood(self, params: Array, deviance: float) -> float: ...

    @abstractmethod
    def deviance_of(self, params: Array) -> Array: ...

    @property
    def overdispersion(self) -> float:
        """What selection must divide the deviances by, if the family's dispersion is clearly too small."""
        return 1.0

    def bias(self, params: Array) -> Array:
        """For each model, the correction that its predictions need on the way back to the target's units."""
        return np.zeros(params.shape[1])

    @property
    @abstractmethod
    def baseline(self) -> Array:
        """The parameters of the model with an intercept alone."""

    @property
    @abstractmethod
    def null_deviance(self) -> float:
        """The deviance with no predictors, and with an intercept only if the model has one."""

    @property
    @abstractmethod
    def null_gradient(self) -> Array: ...

    @abstractmethod
    def penalty(self, l1_ratio: float) -> Penalty: ...

    @abstractmethod
    def penalised(self, penalty: Penalty, strengths: Array, exact: bool, start: Array | None = None) -> Array:
        """One column of parameters for each lambda."""


def overdispersion(family: Family, pearson: float, df: int) -> float:
    clear = family.may_be_overdispersed and df > 0 and special.chdtrc(df, pearson * df) < 0.025
    return pearson if clear and pearson > 1.1 else 1.0

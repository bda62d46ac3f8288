"""All that the rest of the package may ask of a family."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from scipy import special

from regreport.design.encoding import Encoding
from regreport.design.response import Response
from regreport.design.specification import Specification
from regreport.engine.summaries import Array
from regreport.families.parameters import Parameters


@dataclass(frozen=True)
class Tails:
    """What an interval leaves out, and how many standard errors that lies from its middle."""

    alpha: float
    reach: float

    @staticmethod
    def of(alpha: float, df: float | None) -> "Tails":
        return Tails(alpha, float(special.stdtrit(df or np.inf, 1 - alpha / 2)))


@dataclass(frozen=True)
class Family(ABC):
    """`y` is the response and `eta` the linear predictor. The last axis of each runs over the rows."""

    name: ClassVar[str]
    predicts: ClassVar[Literal["number", "event", "class"]]
    ordered: ClassVar[bool] = False
    # Those that methods can be ranked by, the usual one first.
    metrics: ClassVar[tuple[str, ...]]
    # The ids of its checks, in the report's order.
    checks: ClassVar[tuple[str, ...]]
    estimates_dispersion: ClassVar[bool] = False
    estimates_theta: ClassVar[bool] = False
    # Its dispersion is taken to be 1, though the data often say otherwise.
    may_be_overdispersed: ClassVar[bool] = False
    takes_exposure: ClassVar[bool] = False
    # Its slopes hold however few rows each absorbed level has.
    absorbs: ClassVar[bool] = False
    takes_penalty: ClassVar[bool] = True
    # Its deviance is a sum of squares, so one reduction of the rows gives every fit.
    least_squares: ClassVar[bool] = False
    # What the linear predictor is called, where it is not the target itself.
    effect_scale: ClassVar[str | None] = None
    # The JSON key for exp(coefficient), where that has a meaning.
    ratio: ClassVar[str | None] = None
    # Under separation some linear predictors grow without bound, and are well past this when a search stops.
    extreme: ClassVar[float] = np.inf

    response: Response
    threshold: float = 0.5
    exposure: str | None = None
    theta: float = np.inf

    @classmethod
    @abstractmethod
    def code_response(cls, spec: Specification) -> Specification:
        """The model with its target as this family's numbers. A target that does not suit is refused."""

    def objections(self, y: Array) -> dict[str, Array]:
        """The rows that it cannot take, by the end of a sentence that says what it needs."""
        return {}

    def parameters(self, encoding: Encoding) -> Parameters:
        return Parameters(encoding)

    @abstractmethod
    def link(self, mean: Array) -> Array: ...

    @abstractmethod
    def mean(self, eta: Array, bias: Array | float = 0.0) -> Array:
        """The expected target, in its own units. `bias` corrects the way back from a transformed one."""

    @abstractmethod
    def deviances(self, y: Array, eta: Array) -> Array: ...

    @abstractmethod
    def working(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """Each row's information on its linear predictor, and its score."""

    def observed_information(self, y: Array, eta: Array) -> Array:
        """What a search steps by. The expected information serves where it is the same, or close."""
        return self.working(y, eta)[0]

    def deviances_and_scores(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """What each pass of a search needs. It may overwrite `eta`."""
        return self.deviances(y, eta), self.working(y, eta)[1]

    def losses(self, y: Array, eta: Array) -> Array:
        """What tuning minimises."""
        return self.deviances(y, eta)

    def log_likelihoods(self, y: Array, eta: Array, mean_deviance: float) -> Array:
        raise NotImplementedError

    def minus_two_log_likelihood(self, deviance: float, weight: float) -> float:
        """Up to a constant that no predictor changes."""
        return deviance

    def log_score(self, y: Array, eta: Array, weights: Array) -> float:
        """-2 times the log-likelihood, with any dispersion or shape at its best. Families can be compared by it."""
        return float(weights @ self.deviances(y, eta))

    def theta_sums(self, y: Array, eta: Array, weights: Array) -> Array:
        raise NotImplementedError

    def next_theta(self, sums: Array) -> float:
        raise NotImplementedError

    def agreements(self, y: Array) -> Array:
        """Multiples of each row's linear predictor. If a change lowers none of them, it cannot make the fit worse."""
        raise NotImplementedError

    def outcomes(self, y: Array) -> Array:
        """Each row's class, as far as separation goes."""
        return y.astype(np.intp)

    def one_sided(self, rows: Array) -> str | None:
        """How a level with these rows in each of the `outcomes` is separated, such as "never Yes", if it is."""
        return None

    def prediction_interval(self, eta: Array, variance: Array, dispersion: Array, tails: Tails) -> tuple[Array, Array]:
        """For a new value. `variance` is that of `eta`."""
        raise NotImplementedError

    @abstractmethod
    def modelled(self, equation: int = 0) -> str:
        """What a linear predictor stands for, such as "the log-odds of sold being Yes"."""

    @abstractmethod
    def outcome(self, change: float, equation: int = 0) -> str:
        """What goes with this change in a linear predictor, such as "a Price 12.5 higher"."""

    def notes(self) -> Iterator[str]:
        yield from ()

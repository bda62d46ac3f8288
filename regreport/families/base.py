"""All that the rest of the package may ask of a family."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from regreport.design.encoding import Encoding
from regreport.design.response import Response
from regreport.design.specification import Specification
from regreport.engine.summaries import Array
from regreport.families.parameters import Parameters


@dataclass(frozen=True)
class Family(ABC):
    """`y` is the response and `eta` the linear predictor. The last axis of each runs over the rows."""

    name: ClassVar[str]
    predicts: ClassVar[Literal["number", "event"]]
    # Those that methods can be ranked by, the usual one first.
    metrics: ClassVar[tuple[str, ...]]
    # The ids of its checks, in the report's order.
    checks: ClassVar[tuple[str, ...]]
    estimates_dispersion: ClassVar[bool] = False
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

    @classmethod
    @abstractmethod
    def code_response(cls, spec: Specification) -> Specification:
        """The model with its target as this family's numbers. A target that does not suit is refused."""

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

    def deviances_and_scores(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """What each pass of a search needs. It may overwrite `eta`."""
        return self.deviances(y, eta), self.working(y, eta)[1]

    def losses(self, y: Array, eta: Array) -> Array:
        """What tuning minimises."""
        return self.deviances(y, eta)

    @property
    def modelled(self) -> str:
        """What the linear predictor stands for, such as "the log-odds of sold being Yes"."""
        return self.response.name

    @abstractmethod
    def outcome(self, change: float) -> str:
        """What goes with this change in the linear predictor, such as "a Price 12.5 higher"."""

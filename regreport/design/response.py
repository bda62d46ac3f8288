"""The response: the numbers that a model is fitted to, and the way back from them to the target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from regreport.design.expressions import evaluate
from regreport.engine.summaries import Array
from regreport.results.model import Variable


@dataclass(frozen=True)
class Transform:
    """The way back from a transformed target. The mean of `bias` over the training errors corrects `mean`."""

    inverse: Callable[[Array], Array]
    bias: Callable[[Array], Array]
    mean: Callable[[Array, Array], Array]


# Duan's (1983) smearing for the logarithms, which assumes no particular distribution.
_TRANSFORMS = {
    "log": Transform(np.exp, np.exp, lambda eta, bias: np.exp(eta) * bias),
    "log1p": Transform(np.expm1, np.exp, lambda eta, bias: np.exp(eta) * bias - 1),
    "sqrt": Transform(lambda eta: np.maximum(eta, 0) ** 2, np.square, lambda eta, bias: np.maximum(eta, 0) ** 2 + bias),
}


@dataclass(frozen=True)
class Response:
    # Its levels, if it has any, are the classes that 0, 1, ... stand for. An event comes last.
    variable: Variable
    # The class of each of the table's levels of the target.
    codes: Array | None = None

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def target(self) -> str:
        return self.variable.expression.columns[0]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.variable.levels or ()

    @property
    def transform(self) -> Transform | None:
        """The way back, if the response is a column inside a function that can be undone."""
        expression = self.variable.expression
        return _TRANSFORMS.get(expression.op) if expression.args and expression.args[0].op == "column" else None

    def values(self, columns: Mapping[str, Array]) -> Array:
        values: Array = evaluate(self.variable.expression, columns)
        return values if self.codes is None else self.codes[values]

    def observed(self, columns: Mapping[str, Array]) -> Array:
        """What predictions are compared with."""
        return columns[self.target] if self.transform else self.values(columns)

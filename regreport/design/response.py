"""The response: the numbers that a model is fitted to, and the way back from them to the target."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from regreport.design.expressions import LOG_BASES, evaluate, without_constants
from regreport.design.formula import text_of
from regreport.engine.summaries import Array
from regreport.results.model import Expression, Variable


@dataclass(frozen=True, kw_only=True)
class Transform:
    """A response that is a logarithm or a root, with any constants added or multiplied inside and outside it."""

    is_log: bool
    # What the function is taken of, and what is left of that without the constants.
    argument: Expression
    observed: Expression
    # The slope and the constant that lead from `observed` into the function, and from the function to the response.
    inner: tuple[float, float]
    outer: tuple[float, float]

    @staticmethod
    def of(response: Expression) -> "Transform | None":
        call, slope, constant = without_constants(response)
        if call.op not in (*LOG_BASES, "sqrt"):
            return None
        argument = call.args[0]
        if call.op == "log1p":
            argument = Expression("+", (argument, Expression("number", value=1.0)))
        observed, *inner = without_constants(argument)
        outer = slope / np.log(LOG_BASES.get(call.op, LOG_BASES["log"])), constant
        return Transform(
            is_log=call.op != "sqrt", argument=argument, observed=observed, inner=(inner[0], inner[1]), outer=outer
        )

    def bias(self, errors: Array) -> Array:
        """Its mean over the training errors corrects `mean`. For a logarithm that is Duan's (1983) smearing."""
        terms: Array = (np.exp if self.is_log else np.square)(errors / self.outer[0])
        return terms

    def mean(self, eta: Array, bias: Array | None = None) -> Array:
        """The way back. With no `bias` it is the plain inverse, which carries quantiles over."""
        value = (eta - self.outer[1]) / self.outer[0]
        argument = np.exp(value) if self.is_log else np.maximum(value, 0) ** 2
        if bias is not None:
            argument = argument * bias if self.is_log else argument + bias
        return (argument - self.inner[1]) / self.inner[0]


@dataclass(frozen=True)
class Response:
    # Its levels, if it has any, are the classes that 0, 1, ... stand for. An event comes last.
    variable: Variable
    # The class of each of the table's levels of the target.
    codes: Array | None = None
    transform: Transform | None = None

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
    def predicted(self) -> Expression:
        """What predictions and their errors are of."""
        return self.transform.observed if self.transform else self.variable.expression

    @property
    def predicted_name(self) -> str:
        return text_of(self.predicted) if self.transform else self.name

    def values(self, columns: Mapping[str, Array]) -> Array:
        values: Array = evaluate(self.variable.expression, columns)
        return values if self.codes is None else self.codes[values]

    def observed(self, columns: Mapping[str, Array]) -> Array:
        """What predictions are compared with."""
        observed: Array = evaluate(self.predicted, columns) if self.transform else self.values(columns)
        return observed

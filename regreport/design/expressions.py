"""The arithmetic that a formula may do on columns."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from regreport.engine.summaries import Array
from regreport.results.model import Expression

FUNCTIONS: dict[str, Callable[..., Any]] = {"log": np.log, "log1p": np.log1p, "sqrt": np.sqrt, "exp": np.exp}
_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
}


def column(name: str) -> Expression:
    return Expression("column", column=name)


def evaluate(expression: Expression, columns: Mapping[str, Array]) -> Any:
    if expression.op == "column":
        return columns[expression.column]
    if expression.op == "number":
        return np.float64(expression.value)
    operation = FUNCTIONS.get(expression.op) or _OPERATORS[expression.op]
    return operation(*(evaluate(argument, columns) for argument in expression.args))


def is_well_formed(expression: Expression) -> bool:
    arity = 1 if expression.op in FUNCTIONS else 2 if expression.op in _OPERATORS else 0
    return len(expression.args) == arity and all(map(is_well_formed, expression.args))

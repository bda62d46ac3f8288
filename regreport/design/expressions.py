"""The arithmetic that a formula may do on columns."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from regreport.engine.summaries import Array
from regreport.results.model import Expression

LOG_BASES = {"log": np.e, "log1p": np.e, "log2": 2.0, "log10": 10.0}
FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(np, name) for name in (*LOG_BASES, "sqrt", "exp")}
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


def without_constants(expression: Expression) -> tuple[Expression, float, float]:
    """The innermost expression of which this one is `slope * inner + constant`, with that slope and constant."""
    varying = [argument for argument in expression.args if argument.columns]
    if expression.op not in ("+", "-", "*", "/") or len(varying) != 1:
        return expression, 1.0, 0.0
    (inner, slope, constant), first = without_constants(varying[0]), bool(expression.args[0].columns)
    other = float(evaluate(expression.args[first], {}))
    if expression.op == "+":
        return inner, slope, constant + other
    if expression.op == "-":
        return (inner, slope, constant - other) if first else (inner, -slope, other - constant)
    if not other or (expression.op == "/" and not first):
        return expression, 1.0, 0.0
    factor = other if expression.op == "*" else 1 / other
    return inner, slope * factor, constant * factor

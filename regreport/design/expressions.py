"""The arithmetic that a formula may do on columns."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from regreport.engine.summaries import Array
from regreport.engine.table import Table, is_missing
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
_COMPARISONS: dict[str, Callable[..., Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}
# The operations that give 1 for true and 0 for false.
CONDITIONS = (*_COMPARISONS, "is", "is not")


def column(name: str) -> Expression:
    return Expression("column", column=name)


def evaluate(expression: Expression, columns: Mapping[str, Array]) -> Any:
    if expression.op == "column":
        return columns[expression.column]
    if expression.op == "number":
        return np.float64(expression.value)
    if expression.op in ("is", "is not"):
        matched = columns[indicator_key(expression)]
        return matched if expression.op == "is" else 1 - matched
    if expression.op == "missing":
        return 1.0 * is_missing(columns[expression.column])
    if expression.op == "lag":
        return columns[lag_key(expression)]
    values = [evaluate(argument, columns) for argument in expression.args]
    if expression.op == "scale":
        return (values[0] - expression.value) / expression.spread
    if expression.op in _COMPARISONS:
        found = np.where(np.isnan(values[0] + values[1]), np.nan, _COMPARISONS[expression.op](*values))
        # As in R, one side can settle it whatever the other is.
        if (settled := {"&": 0.0, "|": 1.0}.get(expression.op)) is not None:
            return np.where((values[0] == settled) | (values[1] == settled), settled, found)
        return found
    return (FUNCTIONS.get(expression.op) or _OPERATORS[expression.op])(*values)


def indicator_key(test: Expression) -> str:
    return f"\3{test.column}\3{test.level}"


def lag_key(lag: Expression) -> str:
    return f"\4{lag!r}"


def with_indicator(table: Table, test: Expression, name: str, matched: Array) -> Table:
    """The table with the column that a test of a level reads. `matched` says which of the levels of `name` pass."""
    key, values = indicator_key(test), np.append(matched, np.nan)
    return replace(table, blocks=table.blocks.view(lambda block: block.with_column(key, values[block.columns[name]])))


def is_well_formed(expression: Expression) -> bool:
    arity = 1 if expression.op in (*FUNCTIONS, "scale", "lag") else 2 * (expression.op in _OPERATORS | _COMPARISONS)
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

"""The saved model: all that is needed to predict new rows."""

from collections import Counter
from typing import Literal

import msgspec

from regreport.results.base import Number, Value

Operation = Literal["column", "number", "+", "-", "*", "/", "**", "log", "log1p", "log2", "log10", "sqrt", "exp"]


class Expression(Value, frozen=True, omit_defaults=True):
    """Arithmetic on columns, as a tree. It is walked, never run as code."""

    op: Operation
    args: "tuple[Expression, ...]" = ()
    column: str = ""
    value: float = 0.0

    @property
    def columns(self) -> tuple[str, ...]:
        found = (self.column,) if self.op == "column" else (name for arg in self.args for name in arg.columns)
        return tuple(dict.fromkeys(found))


class Variable(Value, frozen=True):
    """A number with its first `degree` powers, or a category whose first level is the reference."""

    name: str
    expression: Expression
    levels: tuple[str, ...] | None = None
    degree: int = 1
    # What the powers are taken from, where those of the values themselves could not be told apart.
    origin: float = 0.0


class TermSpec(Value, frozen=True):
    """A product of variables. Categories in `full` get a dummy for every level, the reference too."""

    name: str
    variables: tuple[str, ...]
    full: tuple[str, ...] = ()


class Input(Value, frozen=True):
    """A column that the model reads, with the range and spelling that it had in training.

    A category has a `decimal` only if its levels were stored as numbers, and so are matched by value.
    """

    name: str
    kind: Literal["numeric", "categorical", "date"]
    low: Number = None
    high: Number = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None


class Predictor(Value, frozen=True):
    """The linear predictor is `(x - centre) @ weights`, where x starts with a 1.

    Its variance is the squared length of `(x - centre) @ covariance_root`, whose rows omit their trailing zeros.
    """

    inputs: tuple[Input, ...]
    variables: tuple[Variable, ...]
    terms: tuple[TermSpec, ...]
    response: Variable
    na: tuple[str, ...]
    centre: tuple[float, ...]
    means: tuple[float, ...]
    weights: tuple[float, ...]
    covariance_root: tuple[tuple[float, ...], ...] | None
    # The robust (HC3) standard error of the linear predictor at `means`.
    mean_error: Number
    df: int | None
    bias: Number

    @property
    def lone_terms(self) -> set[str]:
        """The terms whose coefficients can be read one at a time: no other term or power moves with them."""
        variables = {variable.name: variable for variable in self.variables}
        sources = {t.name: {c for name in t.variables for c in variables[name].expression.columns} for t in self.terms}
        uses = Counter(column for columns in sources.values() for column in columns)
        simple = (t for t in self.terms if len(t.variables) == variables[t.variables[0]].degree == 1 and not t.full)
        return {term.name for term in simple if all(uses[column] == 1 for column in sources[term.name])}

    def full_root(self) -> list[tuple[float, ...]] | None:
        """`covariance_root` with its zeros put back."""
        rows = self.covariance_root
        return None if rows is None else [(*row, *[0.0] * (len(self.weights) - len(row))) for row in rows]


class Model(Value, frozen=True):
    family: str
    method: str
    target: str
    event: str | None
    non_event: str | None
    formula: str
    lambda_: Number = msgspec.field(name="lambda")
    l1_ratio: Number
    estimator: str
    intercept: bool
    alpha: float
    se: str | None
    weights: str | None
    cluster: str | None
    threshold: Number
    predictor: Predictor
    # The names of the terms and coefficients that were asked for, but that selection or the rows left out.
    omitted: tuple[str, ...] = ()
    se_reason: str | None = None
    exposure: str | None = None
    effect_scale: str | None = None

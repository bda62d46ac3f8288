"""The saved model: all that is needed to predict new rows."""

from collections import Counter
from typing import Literal

import msgspec

from regreport.results.base import Number, Value

INTERCEPT = "(Intercept)"

Operation = Literal[
    "column", "number", "+", "-", "*", "/", "**", "log", "log1p", "log2", "log10", "sqrt", "exp", "scale",
    "<", "<=", ">", ">=", "==", "!=", "&", "|", "is", "is not", "lag", "missing",
]  # fmt: skip


Calendar = Literal["even", "weekdays", "months", "yyyymm"]


class Expression(Value, frozen=True, omit_defaults=True):
    """Arithmetic on columns, as a tree. It is walked, never run as code."""

    op: Operation
    args: "tuple[Expression, ...]" = ()
    column: str = ""
    value: float = 0.0
    # What `is` compares its column with.
    level: str = ""
    # What `scale` divides by, after taking away `value`.
    spread: float = 1.0

    @property
    def nodes(self) -> "tuple[Expression, ...]":
        return (self, *(node for arg in self.args for node in arg.nodes))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(node.column for node in self.nodes if node.column))

    @property
    def current(self) -> tuple[str, ...]:
        """The columns that it reads from the row itself, and not from an earlier one."""
        inner = () if self.op == "lag" else (name for arg in self.args for name in arg.current)
        return tuple(dict.fromkeys(filter(None, (self.column, *inner))))

    @property
    def lags(self) -> "tuple[Expression, ...]":
        return tuple(node for node in self.nodes if node.op == "lag")

    @property
    def numbers(self) -> tuple[str, ...]:
        """The columns that it takes as they are, and not by their levels."""
        return tuple(node.column for node in self.nodes if node.op == "column")

    @property
    def level_tests(self) -> "tuple[Expression, ...]":
        return tuple(node for node in self.nodes if node.op in ("is", "is not"))


class Variable(Value, frozen=True):
    """A number, its first `degree` powers, its natural spline, or a category whose first level is the reference."""

    name: str
    expression: Expression
    levels: tuple[str, ...] | None = None
    degree: int = 1
    # What the powers are taken from, where those of the values themselves could not be told apart.
    origin: float = 0.0
    # A spline has this many columns, and one knot more with the two at the ends.
    df: int = 0
    knots: tuple[float, ...] | None = None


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
    # A rounded median, or the commonest level.
    typical: float | str | None = None
    # What its numbers were in: empty if they had no unit, and None in format version 1.
    unit: str | None = None
    # The values that were taken for gaps.
    gaps: tuple[str, ...] = ()


class Series(Value, frozen=True):
    """How lag() finds an earlier row: that of the same unit, `step` ticks of the calendar before for each period."""

    time: str
    unit: str | None
    calendar: Calendar
    step: float
    # The columns of the time, if it has several.
    parts: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return (*(self.parts or [self.time]), *filter(None, [self.unit]))


class Bands(Value, frozen=True):
    """What to add to a prediction for the ends of its interval, as broken lines on the scale of the response."""

    at: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    # A transformed target's bias there, if its errors are uneven.
    bias: tuple[float, ...] | None
    # The variance of the linear predictor that they already allow for.
    variance: float


class Absorbed(Value, frozen=True):
    """What each level adds to the linear predictor. The levels of a column of numbers or dates are its values."""

    name: str
    levels: tuple[str, ...]
    values: tuple[float, ...]
    effects: tuple[float, ...]
    # Where no row links some levels with the others, each level's part of the panel.
    parts: tuple[int, ...] = ()


class Predictor(Value, frozen=True):
    """The linear predictor is `(x - centre) @ weights`, where x starts with a 1.

    A model of classes has several `weights` for a column, side by side: one for each of its linear predictors.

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
    series: Series | None = None
    # How many standard errors an interval reaches.
    reach: Number = None
    bands: Bands | None = None
    # The least and the most that the target can be.
    floor: Number = None
    ceiling: Number = None
    # For a method with no errors, how far off each weight may be, by sampling and by shrinkage.
    slack: tuple[float, ...] | None = None
    absorbed: tuple[Absorbed, ...] = ()
    # The response's columns, as they were read.
    targets: tuple[Input, ...] = ()
    # For a category of very many levels: the error that each column's weight has beyond `covariance_root`.
    own_errors: tuple[float, ...] | None = None

    @property
    def sources(self) -> dict[str, set[str]]:
        """The columns that each term reads."""
        columns = {variable.name: variable.expression.columns for variable in self.variables}
        return {term.name: {c for name in term.variables for c in columns[name]} for term in self.terms}

    @property
    def lone_terms(self) -> set[str]:
        """The terms whose coefficients can be read one at a time: no other term or power moves with them."""
        variables, sources = {variable.name: variable for variable in self.variables}, self.sources
        uses = Counter(column for columns in sources.values() for column in columns)
        straight = {name for name, variable in variables.items() if variable.degree == 1 and not variable.df}
        simple = (term for term in self.terms if len(term.variables) == 1 and term.name in straight and not term.full)
        return {term.name for term in simple if all(uses[column] == 1 for column in sources[term.name])}

    @property
    def interacting(self) -> set[str]:
        """The variables whose own coefficients hold only at zero, or at the reference, of another."""
        return {name for term in self.terms if len(term.variables) > 1 for name in term.variables}

    @property
    def references(self) -> dict[str, str]:
        """The level that each category's coefficients compare with."""
        compared = {name for term in self.terms for name in term.variables if name not in term.full}
        return {each.name: each.levels[0] for each in self.variables if each.levels and each.name in compared}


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
    se_estimator: str | None = None
    weight_kind: str | None = None
    rows_set_aside: tuple[str, ...] = ()
    exposure: str | None = None
    effect_scale: str | None = None
    classes: tuple[str, ...] | None = None
    # How many levels each absorbed column has.
    absorbed: dict[str, int] = msgspec.field(default_factory=dict)
    endogenous: tuple[str, ...] = ()

    @property
    def textbook(self) -> bool:
        """Whether classical errors were asked for, whose intervals are R's even where they reach past a limit."""
        return self.se == "classical" and not (self.se_reason or self.absorbed or self.endogenous)

    @property
    def has_own_df(self) -> bool:
        """Whether its errors give each coefficient degrees of freedom of its own."""
        return bool(self.se_reason) and self.se in ("cluster", "hac")

    @property
    def has_covariance(self) -> bool:
        """Robust covariances between the levels of a very wide category are not saved."""
        whole = self.predictor.own_errors is None or self.se == "classical"
        return whole and self.predictor.covariance_root is not None

    @property
    def errors(self) -> str:
        kinds = {"hac": "serial-robust", "cluster": f"{self.cluster}-clustered", "classical": "classical"}
        if self.se not in kinds:
            return f"robust ({self.se_estimator or str(self.se).upper()})"
        return kinds[self.se] + (f" ({self.se_estimator})" if self.se_estimator else "")

"""Mean predictions with some predictors set to other values, and their derivatives for the delta method.

Effects, curves and adjusted means are all made of these, so no term or family needs a case of its own.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from regreport.design.batches import OFFSET, WEIGHT
from regreport.design.codes import product_columns
from regreport.design.encoding import Encoding, codes_key
from regreport.design.expressions import CONDITIONS, column, evaluate
from regreport.engine.sampling import sampled_positions
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.estimators.frame import ModelFrame
from regreport.estimators.training import Trainer
from regreport.results.model import Expression

MOST_LEVELS = 30
_MOST_CELLS, _FEWEST_ROWS = 2e7, 500


@dataclass(frozen=True)
class Focal:
    """A predictor that can be set: a category, a number with two values, or any other number."""

    name: str
    # The block's column, and for a category the value in it of each level.
    key: str
    levels: tuple[str, ...] = ()
    codes: tuple[float, ...] = ()
    is_category: bool = False


@dataclass(frozen=True)
class Averages:
    """By outcome, of which only a model of classes has several, and then by group of rows."""

    values: Array
    gradients: Array
    # How far each parameter's column has moved, which shows the parameters that a difference rests on.
    moved: Array

    def __sub__(self, other: "Averages") -> "Averages":
        return Averages(self.values - other.values, self.gradients - other.gradients, self.moved - other.moved)


class Predictions:
    def __init__(
        self,
        frame: ModelFrame,
        trainer: Trainer,
        params: Array,
        mean: Callable[[Array], Array],
        most_rows: float = np.inf,
    ) -> None:
        """`mean` leads from the linear predictors to the prediction."""
        self.frame, self.family, self.params, self.parameters = frame, trainer.family, params, trainer.parameters
        encoding, rows = trainer.design.encoding, frame.sample
        cells = min(encoding.width, 2 * encoding.dense_width) * (encoding.dense_width + encoding.classes**2)
        rows = rows[sampled_positions(rows, int(min(max(_MOST_CELLS / cells, _FEWEST_ROWS), most_rows)), 0)]
        self._x, self._mean = encoding.matrix(rows), mean
        self._eta = self.parameters.linear(self._x, params) + rows.columns.get(OFFSET, 0.0)
        self._straight = self.family.least_squares and not self.family.response.transform
        self.encoding, self.rows = _settable(encoding, rows)
        weights = rows.columns.get(WEIGHT, np.ones(len(rows)))
        self.weights: Array = weights / weights.sum()
        # What starts the name of each outcome's figure.
        self.prefixes = [f"{each}: " for each in self.family.response.classes] if self._eta.ndim > 1 else [""]
        self.sources = {term.name: self.encoding.sources(term) for term in encoding.terms}
        names = dict.fromkeys(name for v in self.encoding.variables.values() for name in v.expression.columns)
        self.focals = {name: focal for name in names if (focal := self._focal(name))}

    def _focal(self, name: str) -> Focal | None:
        users = [v for v in self.encoding.variables.values() if name in v.expression.columns]
        if category := next((variable for variable in users if variable.levels), None):
            lookup, levels = self.encoding.lookups[category.name], category.levels or ()
            codes = tuple(np.argsort(lookup)[-len(levels) :].tolist())
            return Focal(name, codes_key(category), levels, codes, True) if len(users) == 1 else None
        values, info = self.rows.columns[name], self.frame.spec.table.columns.get(name)
        if info and info.two_valued and info.kind == "numeric":
            return Focal(name, name, (info.shown(info.low), info.shown(info.high)), (info.low, info.high))
        if not info and ((values == 0) | (values == 1)).all():
            return Focal(name, name, ("false", "true"), (0.0, 1.0))
        return Focal(name, name) if np.ptp(values) else None

    def terms(self, *focals: Focal) -> list[str]:
        return [term for term, names in self.sources.items() if any(focal.name in names for focal in focals)]

    def partners(self, focal: Focal) -> list[Focal]:
        """The predictors that it interacts with."""
        names = set[str]().union(*(self.sources[term] for term in self.terms(focal))) - {focal.name}
        return [each for name, each in self.focals.items() if name in names]

    def bends(self, focal: Focal) -> bool:
        """Whether the formula gives a number anything but a straight line."""
        users = (v for v in self.encoding.variables.values() if focal.name in v.expression.columns)
        return not focal.levels and any(v.df or v.degree > 1 or not _is_straight(v.expression) for v in users)

    def is_constant(self, focal: Focal) -> bool:
        """Whether a number's effect is the same from any start."""
        return self._straight and not self.bends(focal)

    def at(self, settings: Mapping[Focal, Array | float], weights: Array | None = None) -> Averages:
        """`weights` has a row for each group."""
        weights, terms = self.weights[None] if weights is None else weights, self.terms(*settings)
        part, places = self.encoding.only(terms), self.parameters.of(self.encoding.columns(terms, True))
        own = {focal.key: self.rows.columns[focal.key] for focal in settings}
        changed = {f.key: np.broadcast_to(v, len(self.rows)).astype(own[f.key].dtype) for f, v in settings.items()}
        shift = part.matrix(replace(self.rows, columns={**self.rows.columns, **changed})) - part.matrix(self.rows)
        parameters = self.family.parameters(part)
        eta = self._eta + parameters.linear(shift, self.params[places])
        values, slopes = np.atleast_2d(self._mean(eta)), self._slopes(eta)
        pulls = np.einsum("k...n,gn->kg...n", slopes, weights).reshape(-1, *eta.shape)
        gradients, moved = self.parameters.gradient(self._x, pulls), np.zeros(len(self.params))
        gradients[places] += parameters.gradient(shift, pulls)
        moved[places] = shift.transposed_times(weights[0])[parameters.column_of]
        return Averages(values @ weights.T, gradients.T.reshape(len(values), len(weights), -1), moved)

    def _slopes(self, eta: Array) -> Array:
        """Of each outcome's mean in each linear predictor."""
        if self._straight:
            return np.ones((1, len(eta)))
        size = 1e-4 * (max(float(self._eta.std()), 1) if self.family.least_squares else 1)
        nudges = size * (np.eye(len(eta))[..., None] if eta.ndim > 1 else np.ones((1, 1)))
        above, below = (self._mean(eta + side * nudges) for side in (1, -1))
        slopes: Array = (above - below) / (2 * size)
        return slopes.swapaxes(0, 1) if eta.ndim > 1 else slopes


def _is_straight(expression: Expression) -> bool:
    arguments = [each for each in expression.args if each.columns]
    if expression.op == "*":
        return len(expression.numbers) == len(expression.columns) and all(map(_is_straight, arguments))
    return expression.op in ("column", "scale", "+", "-") and all(map(_is_straight, arguments))


def _settable(encoding: Encoding, rows: Block) -> tuple[Encoding, Block]:
    """The same model in terms of what can change on its own.

    A comparison or a lag becomes a column, and a column that is the square or the product of others follows them.
    """
    products = dict[str, Expression]()
    for name, *factors in product_columns(encoding, rows):
        if not any(name == known or name in each.columns for known, each in products.items()):
            product = Expression("*", tuple(products.get(each, column(each)) for each in factors))
            values = evaluate(product, rows.columns)
            multiple = Expression("number", value=float(values @ rows.columns[name] / (values @ values)))
            products[name] = Expression("*", (multiple, product))
    variables = {}
    for name, variable in encoding.variables.items():
        expression = variable.expression
        if any(node.op in (*CONDITIONS, "lag") for node in expression.nodes):
            rows, expression = rows.with_column(name, evaluate(expression, rows.columns)), column(name)
        elif expression.op == "column" and not variable.levels:
            expression = products.get(expression.column, expression)
        variables[name] = msgspec.structs.replace(variable, expression=expression)
    return replace(encoding, variables=variables), rows

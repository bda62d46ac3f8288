"""Some rows held in memory, on which other shapes of a model can be fitted and scored in a moment."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import msgspec
import numpy as np
from scipy import special
from scipy.linalg import lapack

from regreport.design.bases import basis_of
from regreport.design.batches import OFFSET, RESPONSE, WEIGHT
from regreport.design.codes import are_codes, product_columns
from regreport.design.expressions import evaluate
from regreport.design.formula import source_of
from regreport.engine.matrix import indicators
from regreport.engine.sampling import sampled_positions
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.engine.triangle import solve_upper
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame
from regreport.families.base import Family
from regreport.inference.choice import related_rows
from regreport.inference.residuals import NO_RANK
from regreport.results.model import Expression, Variable

BENCH_ROWS, _MOST_COLUMNS, _MOST_PAIR_COLUMNS, _LEADING = 4000, 150, 12, 7
Pair = tuple[str, str]


@dataclass(frozen=True)
class Shape:
    """How a model differs from the one asked for: the variables that take another form, and the pairs that interact."""

    forms: tuple[tuple[str, Variable], ...] = ()
    pairs: tuple[Pair, ...] = ()

    def with_form(self, name: str, form: Variable | None) -> "Shape":
        forms = {**dict(self.forms), name: form}
        return Shape(tuple((key, each) for key, each in forms.items() if each), self.pairs)


@dataclass(frozen=True)
class Scale:
    family: Family
    logged: bool = False


@dataclass(frozen=True)
class Trial:
    """One fit. `q` is orthonormal, and `errors` are Pearson residuals."""

    q: Array
    root_weights: Array
    eta: Array
    errors: Array
    leverage: Array
    # With each row left out: -2 times the log-likelihood in the target's own units, and the RMSE.
    score: float
    rmse: float


def orthonormal(x: Array) -> Array:
    gram = x.T @ x
    lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    upper, pivots, rank, _ = lapack.dpstrf(gram / lengths / lengths[:, None], tol=1e-10)
    root = np.zeros((len(gram), rank))
    root[pivots[:rank] - 1] = solve_upper(np.triu(upper[:rank, :rank]), np.eye(rank))
    q: Array = x @ (root / lengths[:, None])
    return q


class Bench:
    def __init__(self, frame: ModelFrame, fit: Fit, block: Block) -> None:
        self.frame, self.fit, self.block, encoding = frame, fit, block, fit.encoding
        self._x, self._columns = encoding.matrix(block).full().T, dict[Variable, Array]()
        self.y, self.groups = block.columns[RESPONSE], related_rows(frame, block)
        weights = block.columns.get(WEIGHT, np.ones(len(block)))
        self.weights = weights / weights.mean()
        self.variables = {v.name: v for term in encoding.terms if (v := encoding.sole_variable(term))}

    @staticmethod
    def suits(fit: Fit) -> bool:
        fitted = (
            not (fit.perfect or fit.if_separated)
            and fit.solution.has_intercept
            and fit.df_resid >= 6
            and not fit.encoding.adjusted
        )
        return bool(fitted and fit.family.predicts != "class" and 1 < fit.encoding.width <= _MOST_COLUMNS)

    def __len__(self) -> int:
        return len(self.block)

    def without(self, rows: Array) -> "Bench":
        """Less these rows, and no more than a search needs."""
        block = self.block.where(~np.isin(self.block.rows, rows))
        return Bench(self.frame, self.fit, block[sampled_positions(block, BENCH_ROWS, self.frame.spec.options.seed)])

    def values(self, variable: Variable) -> Array:
        values: Array = evaluate(variable.expression, self.block.columns)
        return values

    def columns(self, variable: Variable) -> Array:
        """One row for each, centred."""
        if variable not in self._columns:
            if variable == self.variables.get(variable.name):
                columns = self._x[self.fit.encoding.spans[variable.name]]
            else:
                values = self.values(variable)
                knots = tuple(np.quantile(values, np.linspace(0, 1, variable.df + 1))) if variable.df else None
                columns = basis_of(msgspec.structs.replace(variable, knots=knots)).columns(values)
            self._columns[variable] = columns - columns.mean(axis=1, keepdims=True)
        return self._columns[variable]

    def factors(self, shape: Shape, pair: Pair) -> tuple[Variable, ...]:
        """Between numbers, only the straight part of a spline interacts."""
        forms = [dict(shape.forms).get(name, self.variables[name]) for name in pair]
        return tuple(forms if any(form.levels for form in forms) else map(straight, forms))

    def product(self, shape: Shape, pair: Pair) -> Array:
        a, b = map(self.columns, self.factors(shape, pair))
        products: Array = (a[:, None] * b).reshape(-1, len(self))
        return products

    def matrix(self, shape: Shape) -> Array:
        forms, spans = dict(shape.forms), self.fit.encoding.spans
        parts = [self.columns(forms[name]) if name in forms else self._x[span] for name, span in spans.items()]
        return np.vstack([self._x[:1], *parts, *(self.product(shape, pair) for pair in shape.pairs)]).T

    def trial(self, shape: Shape, scale: Scale, near: Trial | None = None) -> Trial:
        family, x, offset = scale.family, self.matrix(shape), self.block.columns.get(OFFSET, 0.0)
        y = np.log(self.y) if scale.logged else self.y
        eta = near.eta if near else family.link((y + np.average(y, weights=self.weights)) / 2)
        for _ in range(25):
            information, scores = family.working(y, eta)
            root = np.sqrt(np.maximum(information, 1e-12) * self.weights)
            q, working = orthonormal(x * root[:, None]), (eta - offset) * root + scores * self.weights / root
            errors = working - (fitted := q @ (q.T @ working))
            eta, before = fitted / root + offset, eta
            if family.least_squares or np.abs(eta - before).max() < 0.01:
                break
        leverage = np.einsum("ij,ij->i", q, q)
        left_out = eta - errors / root * leverage / np.maximum(1 - leverage, 1e-6)
        score = family.log_score(y, left_out, self.weights) + 2 * scale.logged * len(y) * np.average(
            y, weights=self.weights
        )
        predicted = np.exp(left_out) * np.mean(np.exp(y - eta)) if scale.logged else left_out
        predicted = predicted if family.least_squares else family.mean(left_out)
        rmse = np.sqrt(np.average((self.y - predicted) ** 2, weights=self.weights))
        return Trial(q, root, eta, errors, leverage, np.nan_to_num(score, nan=np.inf), rmse)

    def open_pairs(self, shape: Shape) -> list[Pair]:
        """Those among the strongest variables that do not interact yet."""
        encoding, names = self.fit.encoding, self._leading
        linked = [encoding.sources(term) for term in encoding.terms] + [set(each) for each in self.products]
        found = []
        for pair in combinations(names, 2):
            first, second = (set(self.variables[name].expression.columns) for name in pair)
            if pair not in shape.pairs and not any(first & each and second & each for each in linked):
                width = math.prod(len(self.columns(factor)) for factor in self.factors(shape, pair))
                found += [pair] * (width <= min(_MOST_PAIR_COLUMNS, len(self) / 8))
        return found

    @cached_property
    def products(self) -> list[tuple[str, ...]]:
        return product_columns(self.fit.encoding, self.block)

    @cached_property
    def _leading(self) -> list[str]:
        fit, spans = self.fit, self.fit.encoding.spans
        sizes = {name: (fit.params[spans[name]] @ self._x[spans[name]]).std() for name in self.variables}
        usable = [name for name, v in self.variables.items() if v.degree == 1 and not self.is_code(v)]
        top = sorted(usable, key=lambda name: -sizes[name])[:_LEADING]
        return [name for name in usable if name in top]

    def is_code(self, variable: Variable) -> bool:
        name = variable.expression.column
        return bool(name and not variable.levels and are_codes(name, self.block.columns[name], self.y))

    def gain(self, trial: Trial, added: Array) -> tuple[float, int, Array]:
        """What some more columns would explain, how many of them count, and those made orthonormal."""
        z = (added * trial.root_weights).T
        lengths, z = np.einsum("ij,ij->j", z, z), z - trial.q @ (trial.q.T @ z)
        z = z[:, np.einsum("ij,ij->j", z, z) > NO_RANK * lengths]
        z = z / np.linalg.norm(z) if z.shape[1] == 1 else orthonormal(z) if z.shape[1] else z
        return float(((trial.errors @ z) ** 2).sum()), z.shape[1], z

    def classical_p(self, trial: Trial, gain: float, df: int, family: Family) -> float:
        left = len(self) - trial.q.shape[1] - df
        if not df or left < 3:
            return 1.0
        if family.predicts != "number":
            return float(special.chdtrc(df, gain))
        return float(special.fdtrc(df, left, gain / df / max((trial.errors @ trial.errors - gain) / left, 1e-300)))

    def robust_p(self, trial: Trial, z: Array) -> float:
        """Wald's test of orthonormal columns, which needs neither even errors nor independent rows."""
        slopes, df, groups = trial.errors @ z, z.shape[1], self.groups.max() + 1
        room = np.maximum(1 - trial.leverage - np.einsum("ij,ij->i", z, z), 0.01)
        scores = (z.T * (trial.errors - z @ slopes) / np.sqrt(room)).T
        left = len(self) - trial.q.shape[1] - df
        if groups < len(self):
            scores, left = (
                indicators(self.groups, groups) @ scores * np.sqrt(groups / max(groups - df - 2, 1)),
                min(left, groups - df - 2),
            )
        if left < 1 or not np.isfinite(scores).all():
            return 1.0
        return float(special.fdtrc(df, left, slopes @ np.linalg.pinv(scores.T @ scores) @ slopes / df))


def straight(variable: Variable) -> Variable:
    return numeric(variable.expression) if variable.df else variable


def numeric(expression: Expression, df: int = 0) -> Variable:
    unnamed = Variable("", expression, df=df)
    return Variable(source_of(unnamed), expression, df=df)

"""Each predictor's mean effect in the target's own units. It works from predictions, so no term needs its own case."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from regreport.design.batches import OFFSET, WEIGHT
from regreport.design.encoding import Encoding, codes_key
from regreport.design.expressions import CONDITIONS
from regreport.engine.sampling import sampled_positions
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.estimators.frame import ModelFrame
from regreport.estimators.training import Trainer
from regreport.inference.covariance import Covariance

_MOST_LEVELS, _MOST_CELLS = 30, 2e7
# The columns at either end of a change in each row, and its size.
Move = Callable[[Block], tuple[Mapping[str, Array], Mapping[str, Array], Array | float]]


@dataclass(frozen=True)
class MeanEffect:
    column: str
    # For a step, what it is from and to. A slope has neither.
    ends: tuple[str, str] | None
    name: str
    rows: Block
    by_row: Array
    estimate: float
    # Its derivative by each parameter, and the parameters of the terms that it moves.
    gradient: Array
    parameters: Array

    def tested(self, cov: Covariance, withheld: Array) -> tuple[float, float]:
        """Its standard error by the delta method, and its degrees of freedom. NaN where it has no valid test."""
        if np.isin(self.parameters, withheld).any():
            return np.nan, np.nan
        df = (cov.df or np.inf) if cov.dfs is None else cov.dfs[self.parameters].min()
        return float(np.linalg.norm(self.gradient @ cov.root)) if df > 0 else np.nan, df

    def p_value(self, cov: Covariance, withheld: Array) -> float:
        error, df = self.tested(cov, withheld)
        return float(2 * special.stdtr(df, -abs(self.estimate) / error)) if error > 0 else np.nan


def mean_effects(frame: ModelFrame, trainer: Trainer, params: Array) -> list[MeanEffect]:
    """As marginaleffects' avg_slopes: the mean slope of a number, and the mean step to a level from the reference."""
    family, encoding, rows = trainer.family, trainer.design.encoding, frame.sample
    moves = [each for column in _columns(encoding) for each in _moves(frame, encoding, column)]
    if family.predicts == "class" or not moves:
        return []
    bias, straight = trainer.bias(params[:, None])[0], family.least_squares and not family.response.transform
    if len(moves) * len(rows) * encoding.dense_width > _MOST_CELLS:
        rows = rows[sampled_positions(rows, max(int(_MOST_CELLS / len(moves) / encoding.dense_width), 1000), 0)]
    x, weights = encoding.matrix(rows), rows.columns.get(WEIGHT, np.ones(len(rows)))
    eta, weights, found = x @ params + rows.columns.get(OFFSET, 0.0), weights / weights.sum(), []
    for column, ends, name, move in moves:
        terms = [term.name for term in encoding.terms if column in encoding.sources(term)]
        part, places = encoding.only(terms), encoding.columns(terms, True)
        before, after, size = move(rows)
        own, gradient, by_row = part.matrix(rows), np.zeros(len(params)), np.zeros(len(rows))
        for side, columns in ((-1, before), (1, after)):
            shift = part.matrix(replace(rows, columns={**rows.columns, **columns})) - own
            moved = shift @ params[places] + (0 if straight else eta)
            slope = 1.0 if straight else (family.mean(moved + 1e-4, bias) - family.mean(moved - 1e-4, bias)) / 2e-4
            by_row += side * family.mean(moved, bias) / size
            gradient[places] += shift.transposed_times(pull := side * slope * weights / size)
            gradient += 0 if straight else x.transposed_times(pull)
        if np.isfinite(by_row).all():
            found.append(MeanEffect(column, ends, name, rows, by_row, weights @ by_row, gradient, places[1:]))
    return found


def _columns(encoding: Encoding) -> list[str]:
    """Those that can be moved on their own: not one that is compared with a value, or looked up in another row."""
    expressions = [variable.expression for variable in encoding.variables.values()]
    fixed = {
        name for each in expressions for node in each.nodes if node.op in (*CONDITIONS, "lag") for name in node.columns
    }
    return list(dict.fromkeys(name for each in expressions for name in each.columns if name not in fixed))


def _moves(
    frame: ModelFrame, encoding: Encoding, column: str
) -> Iterator[tuple[str, tuple[str, str] | None, str, Move]]:
    info, users = (
        frame.spec.table.columns[column],
        [v for v in encoding.variables.values() if column in v.expression.columns],
    )
    if levels := users[0].levels:
        codes = [int(np.argmax(encoding.lookups[users[0].name] == i)) for i in range(min(len(levels), _MOST_LEVELS))]
        for level, code in (
            zip(levels[1:], codes[1:], strict=True) if len(users) == 1 and len(levels) <= _MOST_LEVELS else ()
        ):
            yield column, (levels[0], level), f"{column}[{level}]", partial(_step, codes_key(users[0]), codes[0], code)
    elif info.two_valued and (info.low, info.high) == (0, 1):
        yield column, ("0", "1"), column, partial(_step, column, 0.0, 1.0)
    elif not any(variable.levels for variable in users):
        yield column, None, column, partial(_slope, column)


def _step(key: str, start: float, end: float, rows: Block) -> tuple[dict[str, Array], dict[str, Array], float]:
    return {key: np.full(len(rows), start)}, {key: np.full(len(rows), end)}, 1.0


def _slope(key: str, rows: Block) -> tuple[dict[str, Array], dict[str, Array], Array]:
    values = rows.columns[key]
    # A logarithm must stay defined on both sides.
    half = np.minimum(1e-4 * values.std(), np.where(values > 0, 1e-3 * values, np.inf) if values.min() > 0 else np.inf)
    return {key: values - half}, {key: values + half}, (values + half) - (values - half)

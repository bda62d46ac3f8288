"""Scoring new rows with a saved model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from regreport import limits
from regreport.design.batches import OFFSET, SHIFT, batches
from regreport.design.census import SAMPLE_ROWS
from regreport.design.encoding import Encoding
from regreport.design.expressions import evaluate
from regreport.engine.matrix import Matrix
from regreport.engine.sampling import in_sample
from regreport.engine.summaries import Additive, Array
from regreport.engine.table import Block, is_missing
from regreport.families.base import Family
from regreport.families.log_linear import LogLinear
from regreport.inference.covariance import ErrorRoot
from regreport.results.model import Model
from regreport.validation.held_out import PREDICTED
from regreport.validation.intervals import Intervals
from regreport.validation.metrics import Errors, Scoring
from regreport.wording import exact

# Arrow arrays by name.
# Where a block keeps whether its absorbed levels lie in different parts of the panel.
UNLINKED = "\1u"
Columns = dict[str, Any]
INSIDE, _MISSING = "\5i", "missing "


@dataclass(frozen=True)
class Watched(Additive):
    """What is kept of the scored rows."""

    scored: int
    flagged: int
    flags: dict[str, int]
    errors: Errors | None
    # Of the rows that have both a target and an interval: their number, and how many are inside it.
    bounded: int
    inside: int
    sample: list[Block]


@dataclass(frozen=True)
class Scorer:
    """A saved model, matched to one table's names and level codes."""

    model: Model
    scoring: Scoring
    encoding: Encoding
    # The model's name for a column -> the block's.
    sources: Mapping[str, str]
    root: ErrorRoot | None
    intervals: Intervals
    for_mean: bool

    @property
    def family(self) -> Family:
        return self.scoring.family

    @property
    def _precisions(self) -> str | None:
        """The column of weights, if they say how large a row's error is."""
        scaled = self.family.estimates_dispersion and self.model.weight_kind in (None, "precision")
        return self.model.weights if scaled else None

    def __call__(self, block: Block) -> tuple[Columns, Watched]:
        predictor = self.model.predictor
        block = Block(
            block.index, block.rows, block.order, {name: block.columns[key] for name, key in self.sources.items()}
        )
        if exposure := self.model.exposure:
            block = block.with_column(OFFSET, np.log(block.columns[exposure]))
        if self.model.absorbed:
            block = block.with_column(OFFSET, block.columns.get(OFFSET, 0.0) + block.columns[SHIFT].sum(axis=1))
        blocking, doubts = self._problems(block)
        usable = ~np.logical_or.reduce([np.zeros(len(block), bool), *blocking.values()])
        equations = (len(self.model.classes) - 1,) if self.model.classes else ()
        eta, variance = np.full((*equations, len(block)), np.nan), np.full(len(block), np.nan)
        pieces = [
            (self.scoring.parameters.eta(b, np.array(predictor.weights)), self._variance(b.x))
            for b in batches(self.encoding, block.where(usable))
        ]
        if pieces:
            eta[..., usable], variance[usable] = (np.concatenate(each, axis=-1) for each in zip(*pieces, strict=True))
        if isinstance(self.family, LogLinear):
            blocking["the prediction is too large to give"] = eta > np.log(limits.LARGEST)
            eta[eta > np.log(limits.LARGEST)] = np.nan
        expected, actual = self.intervals.expected(eta), self._actual(block)
        figures = self._numbers(block, eta, variance) if self.family.predicts == "number" else {}
        flags = blocking | doubts | self._impossible(expected)
        columns = {name: _arrow(values) for name, values in figures.items()} or self._chances(expected)
        columns["note"], inside = _notes(flags, len(block)), np.full(len(block), np.nan)
        if actual is not None and not self.model.classes:
            columns["residual"] = _arrow(actual - expected)
        if actual is not None and figures and not self.for_mean:
            low, high = figures["lower"], figures["upper"]
            inside = np.where(np.isfinite(actual + low + high), (low <= actual) & (actual <= high), np.nan)
        # As in the fit, a row with a gap does not count towards the inputs' distributions.
        gaps = np.logical_or.reduce(
            [np.zeros(len(block), bool), *(v for k, v in blocking.items() if k.startswith(_MISSING))]
        )
        kept = np.flatnonzero(in_sample(SAMPLE_ROWS / max(self.scoring.rows, 1), 0)(block) & ~gaps)
        return columns, Watched(
            scored=int(usable.sum()),
            flagged=int(np.logical_or.reduce([np.zeros(len(block), bool), *flags.values()]).sum()),
            flags={text: int(rows.sum()) for text, rows in flags.items()},
            errors=None if actual is None else self._errors(block, actual, eta),
            bounded=int(np.isfinite(inside).sum()),
            inside=int(np.nansum(inside)),
            sample=[block.with_column(INSIDE, inside).with_column(PREDICTED, np.atleast_2d(expected)[0])[kept]],
        )

    def _actual(self, block: Block) -> Array | None:
        return self.family.response.observed(block.columns) if self.has_target else None

    @property
    def has_target(self) -> bool:
        return set(self.family.response.variable.expression.columns) <= set(self.sources)

    def _impossible(self, expected: Array) -> dict[str, Array]:
        predictor, name = self.model.predictor, self.family.response.predicted_name
        ends = (("below", predictor.floor, np.less), ("above", predictor.ceiling, np.greater))
        return {
            f"{side} {exact(end)}, which {name} never was": past(expected, end)
            for side, end, past in ends
            if end is not None
        }

    def _variance(self, x: Matrix) -> Array:
        return (
            np.full(len(x), np.nan) if self.root is None or self.family.predicts != "number" else self.root.variances(x)
        )

    def _problems(self, block: Block) -> tuple[dict[str, Array], dict[str, Array]]:
        """What stops a row from being predicted, and what only casts doubt on it."""
        predictor, blocking, doubts = self.model.predictor, {}, {}
        expressions = [variable.expression for variable in predictor.variables]
        earlier_only = {n for e in expressions for n in e.columns} - {n for e in expressions for n in e.current}
        for each in predictor.inputs:
            values = block.columns[each.name]
            blocking[_MISSING + each.name] = is_missing(values) & (each.name not in earlier_only)
            if each.low is not None and each.high is not None:
                doubts[f"extrapolation: {each.name} is outside the fitted range"] = (values < each.low) | (
                    values > each.high
                )
        for variable in predictor.variables:
            given = ~np.logical_or.reduce([blocking[_MISSING + name] for name in variable.expression.columns])
            if variable.levels:
                blocking[f"unseen level of {variable.name}"] = given & (
                    self.encoding.level_positions(variable.name, block) < 0
                )
            elif variable.expression.op != "column":
                blocking[f"{variable.name} is not defined"] = given & ~np.isfinite(
                    evaluate(variable.expression, block.columns)
                )
        for absorbed, effects in zip(
            predictor.absorbed, block.columns[SHIFT].T if predictor.absorbed else (), strict=True
        ):
            reason = f"unseen level of {absorbed.name} (or dropped in the fit)"
            blocking[reason] = np.isnan(effects) & ~blocking[_MISSING + absorbed.name]
        if predictor.absorbed[1:]:
            blocking["no fitted rows link its absorbed levels"] = block.columns[UNLINKED]
        if exposure := self.model.exposure:
            blocking[f"{exposure} is negative"] = block.columns[exposure] < 0
        if (weights := self._precisions) and not self.for_mean:
            if weights in block.columns:
                doubts[f"no interval without a positive {weights}"] = ~(block.columns[weights] > 0)
            else:
                doubts[f"the interval is for {weights} = 1"] = np.ones(len(block), bool)
        return blocking, doubts

    def _chances(self, expected: Array) -> Columns:
        model = self.model
        if model.classes:
            likeliest = np.where(np.isnan(expected[0]), len(expected), expected.argmax(axis=0))
            chances = {
                f"probability[{label}]": _arrow(each) for label, each in zip(model.classes, expected, strict=True)
            }
            return chances | {"class": pa.array([*model.classes, ""]).take(likeliest)}
        classes = np.where(np.isnan(expected), 2, expected >= (model.threshold or 0.5))
        return {"probability": _arrow(expected), "class": pa.array([model.non_event, model.event, ""]).take(classes)}

    def _numbers(self, block: Block, eta: Array, variance: Array) -> dict[str, Array]:
        if self.for_mean:
            lower, upper = self.intervals.for_mean(eta, variance)
        else:
            weights = block.columns.get(self._precisions or "", 1.0)
            lower, upper = self.intervals.for_value(eta, variance, np.where(weights > 0, weights, np.nan))
        figures = {"prediction": self.intervals.expected(eta), "lower": lower, "upper": upper}
        # With no exposure there are no events.
        return {name: np.where(np.isneginf(eta), 0.0, values) for name, values in figures.items()}

    def _errors(self, block: Block, actual: Array, eta: Array) -> Errors | None:
        weights = block.columns.get(self.model.weights or "", np.ones(len(block)))
        impossible = np.logical_or.reduce([weights <= 0, *self.family.objections(actual).values()])
        if not len(known := np.flatnonzero(np.isfinite(actual + weights + np.atleast_2d(eta)[0]) & ~impossible)):
            return None
        eta = eta[None, ..., known]
        return self.scoring.errors(actual[known], eta, self.intervals.bias_at(eta), weights[known], block.rows[known])


def _arrow(values: Array) -> Any:
    return pa.array(values, mask=~np.isfinite(values))


def _notes(flags: Mapping[str, Array], rows: int) -> Any:
    codes, texts = np.zeros(rows, np.intp), [""]
    for text, flagged in flags.items():
        if flagged.any():
            earlier, position = np.unique(codes[flagged], return_inverse=True)
            codes[flagged] = len(texts) + position
            texts += [f"{texts[code]}; {text}".removeprefix("; ") for code in earlier.tolist()]
    return pa.array(texts).take(codes)

"""Scoring new rows with a saved model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import special

from regreport import limits
from regreport.design.batches import OFFSET, batches
from regreport.design.encoding import Encoding
from regreport.design.expressions import evaluate
from regreport.engine.matrix import Matrix
from regreport.engine.summaries import Array
from regreport.engine.table import Block, is_missing
from regreport.families.base import Family, Tails
from regreport.families.log_linear import LogLinear
from regreport.results.model import Model
from regreport.validation.metrics import Errors, Scoring

# Arrow arrays by name.
Columns = dict[str, Any]


@dataclass(frozen=True)
class Scorer:
    """A saved model, matched to one table's names and level codes."""

    model: Model
    scoring: Scoring
    encoding: Encoding
    # The model's name for a column -> the block's.
    sources: Mapping[str, str]
    root: Array | None
    # That of a new value, or None if the interval is for the mean.
    dispersion: float | None

    @property
    def family(self) -> Family:
        return self.scoring.family

    @property
    def _precisions(self) -> str | None:
        """The column of weights, if they say how large a row's error is."""
        scaled = self.family.estimates_dispersion and self.model.weight_kind in (None, "precision")
        return self.model.weights if scaled else None

    def __call__(self, block: Block) -> tuple[Columns, Errors | None]:
        predictor = self.model.predictor
        block = Block(
            block.index, block.rows, block.order, {name: block.columns[key] for name, key in self.sources.items()}
        )
        if exposure := self.model.exposure:
            block = block.with_column(OFFSET, np.log(block.columns[exposure]))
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
        note = _notes(blocking | doubts, len(block))
        return self._columns(block, eta, variance) | {"note": note}, self._errors(block, eta)

    def _variance(self, x: Matrix) -> Array:
        return np.full(len(x), np.nan) if self.root is None else ((x @ self.root) ** 2).sum(axis=1)

    def _problems(self, block: Block) -> tuple[dict[str, Array], dict[str, Array]]:
        """What stops a row from being predicted, and what only casts doubt on it."""
        predictor, blocking, doubts = self.model.predictor, {}, {}
        expressions = [variable.expression for variable in predictor.variables]
        earlier_only = {n for e in expressions for n in e.columns} - {n for e in expressions for n in e.current}
        for each in predictor.inputs:
            values = block.columns[each.name]
            blocking[f"missing {each.name}"] = is_missing(values) & (each.name not in earlier_only)
            if each.low is not None and each.high is not None:
                doubts[f"extrapolation: {each.name} is outside the fitted range"] = (values < each.low) | (
                    values > each.high
                )
        for variable in predictor.variables:
            given = ~np.logical_or.reduce([blocking[f"missing {name}"] for name in variable.expression.columns])
            if variable.levels:
                blocking[f"unseen level of {variable.name}"] = given & (
                    self.encoding.level_positions(variable.name, block) < 0
                )
            elif variable.expression.op != "column":
                blocking[f"{variable.name} is not defined"] = given & ~np.isfinite(
                    evaluate(variable.expression, block.columns)
                )
        if exposure := self.model.exposure:
            blocking[f"{exposure} is negative"] = block.columns[exposure] < 0
        if (weights := self._precisions) and self.dispersion is not None:
            if weights in block.columns:
                doubts[f"no interval without a positive {weights}"] = ~(block.columns[weights] > 0)
            else:
                doubts[f"the interval is for {weights} = 1"] = np.ones(len(block), bool)
        return blocking, doubts

    def _columns(self, block: Block, eta: Array, variance: Array) -> Columns:
        model, bias = self.model, np.array(self.model.predictor.bias or 0.0)
        expected = self.family.mean(eta, bias)
        if model.classes:
            likeliest = np.where(np.isnan(expected[0]), len(expected), expected.argmax(axis=0))
            chances = {
                f"probability[{label}]": _numbers(each) for label, each in zip(model.classes, expected, strict=True)
            }
            return chances | {"class": pa.array([*model.classes, ""]).take(likeliest)}
        if self.family.predicts == "event":
            classes = np.where(np.isnan(expected), 2, expected >= (model.threshold or 0.5))
            return {
                "probability": _numbers(expected),
                "class": pa.array([model.non_event, model.event, ""]).take(classes),
            }
        tails = Tails(model.alpha, special.stdtrit(model.predictor.df or np.inf, 1 - model.alpha / 2))
        if self.dispersion is None:
            lower, upper = (self.family.mean(eta + side * tails.reach * np.sqrt(variance), bias) for side in (-1, 1))
        else:
            weights = block.columns.get(self._precisions or "", 1.0)
            dispersion = self.dispersion / np.where(weights > 0, weights, np.nan)
            lower, upper = self.family.prediction_interval(eta, variance, dispersion, tails)
        if transform := self.family.response.transform:
            ends = [lower, upper] if self.dispersion is None else [transform.mean(lower), transform.mean(upper)]
            lower, upper = np.min([*ends, expected], axis=0), np.max([*ends, expected], axis=0)
        figures = {"prediction": expected, "lower": lower, "upper": upper}
        # With no exposure there are no events.
        return {name: _numbers(np.where(np.isneginf(eta), 0.0, values)) for name, values in figures.items()}

    def _errors(self, block: Block, eta: Array) -> Errors | None:
        response = self.family.response
        if not set(response.variable.expression.columns) <= set(block.columns):
            return None
        actual = response.observed(block.columns)
        weights = block.columns.get(self.model.weights or "", np.ones(len(block)))
        impossible = np.logical_or.reduce([weights <= 0, *self.family.objections(actual).values()])
        known = np.flatnonzero(np.isfinite(actual + weights + np.atleast_2d(eta)[0]) & ~impossible)
        bias = np.array([self.model.predictor.bias or 0.0])
        return (
            self.scoring.errors(actual[known], eta[None, ..., known], bias, weights[known], block.rows[known])
            if len(known)
            else None
        )


def _numbers(values: Array) -> Any:
    return pa.array(values, mask=~np.isfinite(values))


def _notes(flags: Mapping[str, Array], rows: int) -> Any:
    codes, texts = np.zeros(rows, np.intp), [""]
    for text, flagged in flags.items():
        if flagged.any():
            earlier, position = np.unique(codes[flagged], return_inverse=True)
            codes[flagged] = len(texts) + position
            texts += [f"{texts[code]}; {text}".removeprefix("; ") for code in earlier.tolist()]
    return pa.array(texts).take(codes)

"""Scoring new rows with a saved model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pyarrow as pa
from scipy import special

from regreport.design.batches import OFFSET, batches
from regreport.design.encoding import Encoding, codes_key, term_width
from regreport.design.expressions import evaluate, is_well_formed
from regreport.design.response import Response, Transform
from regreport.engine.matrix import Matrix
from regreport.engine.names import folded, matches
from regreport.engine.summaries import Array
from regreport.engine.table import Block, ColumnInfo, Table, is_missing
from regreport.errors import InputError, did_you_mean
from regreport.families import FamilyName, family_named
from regreport.families.base import Family, Tails
from regreport.reading.numbers import plain_text
from regreport.results.model import Input, Model
from regreport.results.report import Report
from regreport.validation.metrics import Errors, Scoring
from regreport.wording import exact, listed, quoted

# Arrow arrays by name.
Columns = dict[str, Any]


def inputs_of(model: Model) -> tuple[Input, ...]:
    """What to read: the model's inputs, then the target and the weights in case they are there too."""
    response = model.predictor.response
    optional = [Input(name, "categorical" if response.levels else "numeric") for name in response.expression.columns]
    return (*optional, *([Input(model.weights, "numeric")] if model.weights else []), *model.predictor.inputs)


def check_whole(model: Model) -> None:
    """Refuse a saved model whose parts do not fit together."""
    predictor = model.predictor
    variables, kinds = {v.name: v for v in predictor.variables}, {each.name: each.kind for each in predictor.inputs}
    sound = is_well_formed(predictor.response.expression) and all(
        is_well_formed(v.expression)
        and 1 <= v.degree <= 100
        and v.expression.columns
        and all(name in kinds and (v.levels or kinds[name] != "categorical") for name in v.expression.columns)
        and (v.levels is None or (len(v.levels) > 1 and v.expression.op == "column"))
        for v in predictor.variables
    )
    sound &= (
        model.family in get_args(FamilyName)
        and kinds.get(model.exposure or "", None if model.exposure else "numeric") == "numeric"
    )
    if sound and all(term.variables and set(term.variables) <= set(variables) for term in predictor.terms):
        width = 1 + sum(term_width(term, variables) for term in predictor.terms)
        root = predictor.covariance_root
        lengths = {
            len(predictor.weights),
            len(predictor.centre),
            len(predictor.means),
            width if root is None else len(root),
        }
        if (
            lengths == {width}
            and all(len(row) <= width for row in root or ())
            and len({t.name for t in predictor.terms}) == len(predictor.terms)
        ):
            return
    raise InputError("The saved model is damaged: its parts do not fit together. Make the report again with `fit`.")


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

    def __call__(self, block: Block) -> tuple[Columns, Errors | None]:
        predictor = self.model.predictor
        block = Block(
            block.index, block.rows, block.order, {name: block.columns[key] for name, key in self.sources.items()}
        )
        if exposure := self.model.exposure:
            block = block.with_column(OFFSET, np.log(block.columns[exposure]))
        blocking, doubts = self._problems(block)
        usable = ~np.logical_or.reduce([np.zeros(len(block), bool), *blocking.values()])
        eta, variance = np.full((2, len(block)), np.nan)
        pieces = [
            (self.scoring.parameters.eta(b, np.array(predictor.weights)), self._variance(b.x))
            for b in batches(self.encoding, block.where(usable))
        ]
        if pieces:
            eta[usable], variance[usable] = np.hstack(pieces)
        note = _notes(blocking | doubts, len(block))
        return self._columns(block, eta, variance) | {"note": note}, self._errors(block, eta)

    def _variance(self, x: Matrix) -> Array:
        return np.full(len(x), np.nan) if self.root is None else ((x @ self.root) ** 2).sum(axis=1)

    def _problems(self, block: Block) -> tuple[dict[str, Array], dict[str, Array]]:
        """What stops a row from being predicted, and what only casts doubt on it."""
        predictor, blocking, doubts = self.model.predictor, {}, {}
        for each in predictor.inputs:
            values = block.columns[each.name]
            blocking[f"missing {each.name}"] = is_missing(values)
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
        if (weights := self.model.weights) and self.dispersion is not None and self.family.estimates_dispersion:
            if weights in block.columns:
                doubts[f"no interval without a positive {weights}"] = ~(block.columns[weights] > 0)
            else:
                doubts[f"the interval is for {weights} = 1"] = np.ones(len(block), bool)
        return blocking, doubts

    def _columns(self, block: Block, eta: Array, variance: Array) -> Columns:
        model, bias = self.model, np.array(self.model.predictor.bias or 0.0)
        expected = self.family.mean(eta, bias)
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
            weights = block.columns.get(model.weights or "", 1.0) if self.family.estimates_dispersion else 1.0
            dispersion = self.dispersion / np.where(weights > 0, weights, np.nan)
            lower, upper = self.family.prediction_interval(eta, variance, dispersion, tails)
        if transform := self.family.response.transform:
            ends = [lower, upper] if self.dispersion is None else [transform.mean(lower), transform.mean(upper)]
            lower, upper = np.min([*ends, expected], axis=0), np.max([*ends, expected], axis=0)
        return {"prediction": _numbers(expected), "lower": _numbers(lower), "upper": _numbers(upper)}

    def _errors(self, block: Block, eta: Array) -> Errors | None:
        response = self.family.response
        if not set(response.variable.expression.columns) <= set(block.columns):
            return None
        actual = response.observed(block.columns)
        weights = block.columns.get(self.model.weights or "", np.ones(len(block)))
        known = np.flatnonzero(np.isfinite(actual + eta) & (weights > 0))
        bias = np.array([self.model.predictor.bias or 0.0])
        return (
            self.scoring.errors(actual[known], eta[None, known], bias, weights[known], block.rows[known])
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


def _value_key(level: str) -> str:
    try:
        return exact(float(level))
    except ValueError:
        return level


def _lookup(found: ColumnInfo, saved: tuple[str, ...], by_value: bool) -> Array:
    """Each of the table's levels' place among the saved ones. The extra last entry serves the code for a gap.

    Levels are text, so 3.10 is not 3.1, unless one side stored them as numbers and lost their spelling.
    """

    def plain(level: str) -> str:
        return plain_text(level, found.decimal or ".")

    places = np.full(len(found.levels) + 1, -1, np.int16)
    keys: list[tuple[Callable[[str], str], Callable[[str], str]]] = [(str, str), (folded, folded), (plain, str)]
    keys += [(lambda level: _value_key(plain(level)), _value_key)] * (by_value or found.by_value)
    for found_key, saved_key in reversed(keys):
        known: dict[str, int] = {}
        for place, key in enumerate(map(saved_key, saved)):
            known[key] = -1 if key in known else place
        matched = np.array([*(known.get(found_key(level), -1) for level in found.levels), -1])
        places[matched >= 0] = matched[matched >= 0]
    return places


def prepare(report: Report, table: Table, mean_interval: bool) -> tuple[Table, Scorer]:
    model, predictor, header = report.model, report.model.predictor, table.header
    absent = [each.name for each in predictor.inputs if not matches(each.name, [*header.names, *header.repeated])]
    if absent:
        hint = did_you_mean(absent[0], header.names)
        raise InputError(f"The model needs {listed(map(quoted, absent))}, which the data do not have.{hint}")
    present = [each.name for each in inputs_of(model) if matches(each.name, [*header.names, *header.repeated])]
    sources, lookups = {name: header.resolve(name) for name in present}, {}
    for each in predictor.inputs:
        if problem := table.columns[sources[each.name]].problem:
            raise InputError(problem)
    for variable in (v for v in predictor.variables if v.levels):
        name, key = sources[variable.expression.column], codes_key(variable)
        table = table.as_categorical(name, key, most=np.inf)
        sources[key] = key if key in table.columns else name
        trained = next(each for each in predictor.inputs if each.name == variable.expression.column)
        lookups[variable.name] = _lookup(table.columns[sources[key]], variable.levels or (), bool(trained.decimal))
    events = None
    if (outcomes := predictor.response.levels) and model.target in sources:
        places = _lookup(table.columns[sources[model.target]], outcomes, by_value=True)
        events = np.where(places >= 0, places, 0.0 if outcomes[0] == f"not {outcomes[1]}" else np.nan)
        events[-1] = np.nan
    transform = None if predictor.bias is None else Transform.of(predictor.response.expression)
    family = family_named(model.family)(
        Response(predictor.response, events, transform),
        model.threshold or 0.5,
        model.exposure,
        report.fit.theta or np.inf,
    )
    dispersion = report.fit.dispersion if report.fit.sigma is None else report.fit.sigma**2
    root = None if (rows := predictor.full_root()) is None else np.array(rows)
    encoding = Encoding({v.name: v for v in predictor.variables}, predictor.terms, lookups, np.array(predictor.centre))
    centre = predictor.weights[0] if family.least_squares and not transform else 0.0
    scoring = Scoring(family, family.parameters(encoding), centre, table.rows)
    return table, Scorer(model, scoring, encoding, sources, root, None if mean_interval else dispersion)

"""A saved model, checked and matched to a new table's names and levels."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import get_args

import numpy as np

from regreport.commands.scorer import UNLINKED, Scorer
from regreport.design.batches import SHIFT
from regreport.design.encoding import Encoding, codes_key, term_width
from regreport.design.expressions import indicator_key, is_well_formed, lag_key, with_indicator
from regreport.design.lags import with_lags
from regreport.design.periods import with_period
from regreport.design.response import Response, Transform
from regreport.engine.names import folded, matches
from regreport.engine.summaries import Array
from regreport.engine.table import Block, ColumnInfo, Table
from regreport.engine.triangle import uncentred
from regreport.errors import InputError, did_you_mean
from regreport.families import FamilyName, family_named
from regreport.families.base import Tails
from regreport.inference.covariance import ErrorRoot
from regreport.reading.numbers import plain_text
from regreport.results.model import Input, Model, Variable
from regreport.results.report import Report
from regreport.validation.intervals import Intervals
from regreport.validation.metrics import Scoring
from regreport.wording import exact, listed, quoted


def target_inputs(response: Variable) -> tuple[Input, ...]:
    labelled = {test.column for test in response.expression.level_tests} | {
        response.levels and response.expression.column
    }
    return tuple(Input(name, "categorical" if name in labelled else "numeric") for name in response.expression.columns)


def inputs_of(model: Model) -> tuple[Input, ...]:
    """What to read: the model's inputs, then the target and the weights in case they are there too."""
    optional = model.predictor.targets or target_inputs(model.predictor.response)
    return (*optional, *([Input(model.weights, "numeric")] if model.weights else []), *model.predictor.inputs)


def check_whole(model: Model) -> None:
    """Refuse a saved model whose parts do not fit together."""
    predictor = model.predictor
    variables, kinds = {v.name: v for v in predictor.variables}, {each.name: each.kind for each in predictor.inputs}

    def is_sound(variable: Variable) -> bool:
        expression, knots = variable.expression, variable.knots
        numbers = () if variable.levels else expression.numbers
        return (
            is_well_formed(expression)
            and 1 <= variable.degree <= 100
            and set() < set(expression.columns) <= set(kinds)
            and all(kinds[name] != "categorical" for name in numbers)
            and (variable.levels is None or (len(variable.levels) > 1 and expression.op == "column"))
            and (
                knots is None
                or (
                    len(knots) == variable.df + 1 > 1
                    and list(knots) == sorted(knots)
                    and knots[0] < knots[1]
                    and knots[-2] < knots[-1]
                )
            )
        )

    if not (
        model.family in get_args(FamilyName)
        and (family_named(model.family).predicts == "class") == bool(model.classes)
        and len(model.classes or "no") > 1
        and model.classes in (None, predictor.response.levels)
        and (not model.exposure or kinds.get(model.exposure) == "numeric")
        and is_well_formed(predictor.response.expression)
        and (
            set(series.columns) <= set(kinds) and series.step > 0
            if (series := predictor.series)
            else not any(v.expression.lags for v in (predictor.response, *predictor.variables))
        )
        and all(map(is_sound, predictor.variables))
        and all(set() < set(term.variables) <= set(variables) for term in predictor.terms)
        and len({term.name for term in predictor.terms}) == len(predictor.terms)
    ):
        raise _damaged()
    width, root = 1 + sum(term_width(term, variables) for term in predictor.terms), predictor.covariance_root
    size, bands = len(predictor.weights), predictor.bands
    if {len(predictor.centre), len(predictor.means)} != {width} or (
        root and {len(root), max(size, *map(len, root))} != {size}
    ):
        raise _damaged()
    if len(predictor.own_errors or predictor.weights) != size:
        raise _damaged()
    if bands and {len(bands.low), len(bands.high), len(bands.bias or bands.at), max(len(bands.at), 1)} != {
        len(bands.at)
    }:
        raise _damaged()


def _damaged() -> InputError:
    return InputError("The saved model is damaged: its parts do not fit together. Make the report again with `fit`.")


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

    places = np.full(len(found.levels) + 1, -1, np.int32)
    keys: list[tuple[Callable[[str], str], Callable[[str], str]]] = [(str, str), (folded, folded), (plain, str)]
    keys += [(lambda level: _value_key(plain(level)), _value_key)] * (by_value or found.by_value)
    for found_key, saved_key in reversed(keys):
        known: dict[str, int] = {}
        for place, key in enumerate(map(saved_key, saved)):
            known[key] = -1 if key in known else place
        matched = np.array([*(known.get(found_key(level), -1) for level in found.levels), -1])
        places[matched >= 0] = matched[matched >= 0]
    return places


def _with_effects(table: Table, model: Model, sources: Mapping[str, str]) -> Table:
    """With a column for each absorbed factor's effect, which is NaN for a level that was not fitted."""
    if not model.predictor.absorbed:
        raise InputError(
            "This report was made with --no-row-data, so it lacks the absorbed effects and cannot predict."
        )
    lookups = []
    for each in model.predictor.absorbed:
        sizes = {len(each.effects), len(each.levels or each.values), len(each.parts or each.effects)}
        if each.name not in sources or len(sizes) > 1 or not each.effects:
            raise _damaged()
        # The last column is for a level that was not fitted.
        known = np.pad(
            [each.effects, each.parts or np.zeros(len(each.effects))], ((0, 0), (0, 1)), constant_values=np.nan
        )
        name = sources[each.name]
        by_code = known[:, _lookup(table.columns[name], each.levels, by_value=False)] if each.levels else known
        lookups.append((name, np.append(each.values, np.inf) if each.values else None, by_code))

    def effects_of(block: Block) -> Block:
        found = []
        for name, values, known in lookups:
            places = block.columns[name]
            if values is not None:
                nearest = np.minimum(np.searchsorted(values, places), len(values) - 1)
                places = np.where(values[nearest] == places, nearest, -1)
            found.append(known[:, places])
        effects, parts = np.stack(found, axis=-1)
        return block.with_column(SHIFT, effects).with_column(UNLINKED, np.ptp(parts, axis=1) > 0)

    return replace(table, blocks=table.blocks.view(effects_of))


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
    for test in (test for v in (predictor.response, *predictor.variables) for test in v.expression.level_tests):
        if test.column in sources:
            matched = _lookup(table.columns[sources[test.column]], (test.level,), by_value=False) == 0
            table, sources[indicator_key(test)] = (
                with_indicator(table, test, sources[test.column], matched[:-1]),
                indicator_key(test),
            )
    if series := predictor.series:
        readable = (v for v in (predictor.response, *predictor.variables) if set(v.expression.columns) <= set(sources))
        if lags := list({lag: None for variable in readable for lag in variable.expression.lags}):
            if series.parts:
                table = with_period(table)
                if not (joined := next((name for name, info in table.bystanders.items() if info.parts), None)):
                    raise InputError(f"The model reads its time from {series.time}, which these rows do not give.")
                sources[series.time] = joined
            table = with_lags(table, lags, series, sources)
            sources |= {lag_key(lag): lag_key(lag) for lag in lags}
    if model.absorbed:
        table = _with_effects(table, model, sources)
        sources |= {SHIFT: SHIFT, UNLINKED: UNLINKED}
    events = None
    if (outcomes := predictor.response.levels) and predictor.response.expression.column in sources:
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
    dispersion = report.fit.scale
    encoding = saved_encoding(model, lookups)
    if family.parameters(encoding).size != len(predictor.weights):
        raise _damaged()
    # The covariance lacks the absorbed effects' own errors.
    root = None if model.absorbed else ErrorRoot.of(predictor)
    centre = predictor.weights[0] if family.least_squares and not transform else 0.0
    scoring = Scoring(family, family.parameters(encoding), centre, table.rows)
    floor, ceiling = (None, None) if model.textbook else (predictor.floor, predictor.ceiling)
    intervals = Intervals(
        family=family,
        tails=Tails.of(model.alpha, predictor.df),
        dispersion=np.nan if dispersion is None else dispersion,
        bias=predictor.bias or 0.0,
        bands=predictor.bands,
        limits=(-np.inf if floor is None else floor, np.inf if ceiling is None else ceiling),
    )
    return table, Scorer(model, scoring, encoding, sources, root, intervals, mean_interval)


def saved_encoding(model: Model, lookups: Mapping[str, Array] | None = None) -> Encoding:
    predictor = model.predictor
    variables = {variable.name: variable for variable in predictor.variables}
    return Encoding(variables, predictor.terms, lookups or {}, np.array(predictor.centre), len(model.classes or ()))


def saved_covariance(model: Model) -> tuple[list[str], Array]:
    """The coefficients' names in the report's order, and their covariance in the data's own units."""
    check_whole(model)
    if not (errors := ErrorRoot.of(model.predictor)):
        raise InputError(f"This {model.method} fit was saved with no standard errors, so it has no covariance.")
    if not model.has_covariance:
        raise InputError("A robust covariance is not saved whole for a category of over 500 levels.")
    encoding = saved_encoding(model)
    parameters = family_named(model.family)(Response(model.predictor.response)).parameters(encoding)
    to_raw = encoding.to_raw
    root = parameters.converted(
        errors.whole,
        lambda each: uncentred(each, encoding.centre) if to_raw is None else np.linalg.solve(to_raw, each),
    )
    order = parameters.listed(np.arange(not model.intercept, encoding.width))
    return [parameters.names[j] for j in order], root[order] @ root[order].T

"""The model section of a report, which holds all that prediction needs."""

from collections.abc import Iterator
from typing import Literal, cast

import msgspec
import numpy as np

from regreport.advice.analysis import Analysis
from regreport.advice.intervals import Calibrated
from regreport.commands.loading import target_inputs
from regreport.design.batches import RESPONSE
from regreport.design.encoding import Encoding
from regreport.design.formula import term_name, written
from regreport.design.weights import weight_kind
from regreport.engine.summaries import Array
from regreport.estimators.frame import ModelFrame
from regreport.estimators.methods import Method
from regreport.inference.marginal import rounded, usual_spread
from regreport.results.model import Absorbed, Input, Model, Predictor
from regreport.validation.held_out import ETA


def live_encoding(analysis: Analysis) -> Encoding:
    """A term whose coefficients are all zero need not be in the data to predict."""
    trainer, params = analysis.reported
    encoding = trainer.design.encoding
    return encoding.only(name for name in encoding.spans if params[trainer.parameters.span(name)].any())


def saved_model(analysis: Analysis, calibrated: Calibrated | None) -> Model:
    frame, tuned, tested, trainer = analysis.frame, analysis.tuned, analysis.tested, analysis.reported[0]
    spec, options, encoding = frame.spec, frame.spec.options, trainer.design.encoding
    live = live_encoding(analysis)
    terms = [[encoding.variables[name] for name in term.variables] for term in (encoding if tested else live).terms]
    usual = (
        "MM regression"
        if frame.traits.resists
        else "least squares"
        if frame.family.least_squares
        else "maximum likelihood"
    )
    usual = "two-stage least squares" if spec.endogenous else usual
    estimator = (tested.fit.if_separated or usual) if tested else frame.traits.absolute_loss or f"penalised {usual}"
    asked, kept = (
        [*map(term_name, spec.formula.terms), *frame.parameters.names],
        {*encoding.spans, *trainer.parameters.names},
    )
    classes = spec.response.classes if frame.family.predicts == "class" else None
    non_event, event = (not classes and spec.response.classes) or (None, None)
    return Model(
        family=frame.family.name,
        method=options.method,
        target=spec.target,
        classes=classes,
        event=event,
        non_event=non_event,
        formula=written(spec.formula.response, terms, frame.intercept),
        lambda_=None if not tuned or tuned.path.lambdas is None else float(tuned.path.lambdas[tuned.chosen]),
        l1_ratio=Method(options).l1_ratio,
        estimator=estimator,
        intercept=frame.intercept,
        alpha=options.alpha,
        se=tested.covariance.kind if tested else None,
        se_reason=tested.se_reason if tested else None,
        se_estimator=tested.covariance.label if tested else None,
        weight_kind=weight_kind(spec),
        rows_set_aside=tuple(map(spec.table.origin.row_key, analysis.set_aside[:1000])),
        effect_scale=frame.family.effect_scale,
        exposure=frame.family.exposure,
        weights=spec.steering.get("weights"),
        cluster=",".join(spec.steering[key] for key in ("cluster", "second_cluster") if key in spec.steering) or None,
        absorbed=dict(zip((f.name for f in spec.factors), frame.within.levels, strict=True)) if frame.within else {},
        endogenous=spec.endogenous,
        threshold=options.threshold if frame.family.predicts == "event" else None,
        predictor=_predictor(analysis, live, calibrated),
        omitted=tuple(name for name in dict.fromkeys(asked) if name not in kept and name not in spec.instruments),
    )


def _predictor(analysis: Analysis, live: Encoding, calibrated: Calibrated | None) -> Predictor:
    frame, tested, (trainer, params) = analysis.frame, analysis.tested, analysis.reported
    spec, columns = frame.spec, trainer.design.encoding.columns(live.spans, True)
    errors = tested.covariance.for_predictions(live, trainer.parameters.of(columns)) if tested else None
    floor, ceiling = calibrated.limits if calibrated else (None, None)
    names = dict.fromkeys(name for variable in live.variables.values() for name in variable.expression.columns)
    inputs = [_input(frame, name, live) for name in names]
    if (exposure := frame.family.exposure) and exposure not in names:
        inputs.append(
            Input(exposure, "numeric", decimal=spec.table.columns[exposure].decimal, typical=_typical(frame, exposure))
        )
    series = spec.series if any(v.expression.lags for v in (spec.formula.response, *live.variables.values())) else None
    for name in (name for name in series.columns if name not in names) if series else ():
        info = spec.table.columns.get(name) or spec.table.bystanders[name]
        placing = Input(name, "date" if info.kind == "date" else "numeric", day_first=info.day_first)
        inputs.append(Input(name, "categorical") if info.levels or (series and name == series.unit) else placing)
    for info in (
        spec.table.columns[factor.name] for factor in spec.factors if factor.name not in {each.name for each in inputs}
    ):
        kind = cast(Literal["numeric", "categorical", "date"], info.kind)
        inputs.append(Input(info.name, kind, decimal=None if info.levels else info.decimal, day_first=info.day_first))
    return Predictor(
        series=series,
        inputs=tuple(_as_read(each, frame) for each in inputs),
        targets=tuple(_as_read(each, frame) for each in target_inputs(spec.response.variable)),
        variables=tuple(live.variables.values()),
        terms=live.terms,
        response=spec.response.variable,
        na=tuple(spec.options.na),
        centre=tuple(live.centre.tolist()),
        means=tuple((trainer.triangle.means[columns] + live.centre).tolist()),
        weights=tuple(params[trainer.parameters.of(columns)].tolist()),
        covariance_root=tuple(tuple(np.trim_zeros(row, "b").tolist()) for row in errors.root) if errors else None,
        own_errors=None if not errors or errors.own is None else tuple(errors.own.tolist()),
        mean_error=_mean_error(analysis),
        df=tested.covariance.df if tested else None,
        bias=float(trainer.bias(params[:, None])[0]) if spec.response.transform else None,
        reach=calibrated.intervals.tails.reach if calibrated else None,
        bands=calibrated.intervals.bands if calibrated else None,
        floor=floor,
        ceiling=ceiling,
        slack=None if tested else tuple(_slack(analysis, live).tolist()),
    )


def with_absorbed(model: Model, analysis: Analysis) -> Model:
    """There may be millions of effects, so they join a report when nothing more is to be done to it."""
    effects = tuple(_absorbed(analysis.frame, analysis.reported[1]))
    return msgspec.structs.replace(model, predictor=msgspec.structs.replace(model.predictor, absorbed=effects))


def _absorbed(frame: ModelFrame, params: Array) -> Iterator[Absorbed]:
    """A level's effect is much like its own rows' mean, so --no-row-data leaves them out."""
    if not (within := frame.within) or frame.spec.options.no_row_data:
        return
    seen = [np.flatnonzero(table[:, -1]) for table in within.tables]
    parted = np.ptp(within.parts[0][seen[0]]) > 0
    for factor, own, effects, parts in zip(
        frame.spec.factors, seen, within.effects(params[1:]), within.parts, strict=True
    ):
        levels = frame.spec.table.columns[factor.name].levels
        yield Absorbed(
            factor.name,
            tuple(levels[i] for i in own.tolist()) if factor.values is None else (),
            () if factor.values is None else tuple(factor.values[own].tolist()),
            tuple(effects[own].tolist()),
            tuple(parts[own].tolist()) if parted else (),
        )


def _mean_error(analysis: Analysis) -> float | None:
    """A method with no errors of its own borrows the plain fit's, which an absolute loss can exceed by half."""
    evidence, frame = analysis.tested or analysis.evidence, analysis.frame
    if frame.family.predicts == "class" or frame.within:
        return None
    if not evidence:
        held = analysis.held_out
        linear = held and frame.family.least_squares
        return (
            float((held.columns[RESPONSE] - held.columns[ETA]).std() / np.sqrt(frame.census.n))
            if held and linear
            else None
        )
    at_mean = evidence.fit.trainer.triangle.means[:-1]
    errors = [evidence.hc3] if analysis.tested else [evidence.hc3, evidence.covariance]
    return max(float(np.linalg.norm(at_mean @ each.root)) for each in errors) * (
        1.5 if frame.traits.absolute_loss else 1
    )


def _slack(analysis: Analysis, live: Encoding) -> Array:
    trainer, params = analysis.reported
    weights = params[trainer.design.encoding.columns(live.spans, True)]
    if not (evidence := analysis.evidence):
        return np.abs(weights) / 2
    columns = evidence.fit.encoding.columns(live.spans, True)
    result: Array = np.hypot(weights - evidence.fit.params[columns], np.linalg.norm(evidence.hc3.root[columns], axis=1))
    return result


def _typical(frame: ModelFrame, name: str) -> float:
    """Rounded, so that it is no one row's value."""
    values, info = frame.sample.columns[name], frame.spec.table.columns[name]
    values = values[np.isfinite(values)]
    median = float(np.quantile(values, 0.5, method="lower"))
    typical = rounded(median, usual_spread(values))
    typical = float(round(typical)) if info.whole or info.kind == "date" else typical
    return typical if values.min() <= typical <= values.max() and not info.two_valued else median


def _as_read(saved: Input, frame: ModelFrame) -> Input:
    info = frame.spec.table.columns.get(saved.name) or frame.spec.table.bystanders[saved.name]
    return msgspec.structs.replace(saved, unit=info.unit, gaps=info.gaps)


def _input(frame: ModelFrame, name: str, encoding: Encoding) -> Input:
    info = frame.spec.table.columns[name]
    levelled = all(v.levels for v in encoding.variables.values() if name in v.expression.columns)
    if info.kind == "categorical" or (levelled and info.kind != "date"):
        info = frame.spec.table.columns[frame.spec.levels_key(name)]
        variable = next((v for v in encoding.variables.values() if v.levels and v.expression.column == name), None)
        commonest = info.levels[int(np.argmax(frame.census.level_rows[variable.name]))] if variable else None
        decimal = info.decimal if info.by_value else None
        return Input(name, "categorical", decimal=decimal, day_first=info.day_first, typical=commonest)
    extent = frame.census.extents[name]
    low, high = (None, None) if frame.spec.options.no_row_data else (extent.low, extent.high)
    return Input(
        name,
        "date" if info.kind == "date" else "numeric",
        low,
        high,
        info.decimal,
        info.day_first,
        _typical(frame, name),
    )

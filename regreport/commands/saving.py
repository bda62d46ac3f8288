"""The model section of a report, which holds all that prediction needs."""

import msgspec
import numpy as np

from regreport.advice.analysis import Analysis
from regreport.design.encoding import Encoding
from regreport.design.formula import term_name, written
from regreport.design.weights import weight_kind
from regreport.engine.triangle import upper_factor
from regreport.estimators.frame import ModelFrame
from regreport.estimators.methods import Method
from regreport.results.model import Input, Model, Predictor


def saved_model(analysis: Analysis) -> Model:
    frame, tuned, tested, (trainer, params) = analysis.frame, analysis.tuned, analysis.tested, analysis.reported
    spec, options, encoding = frame.spec, frame.spec.options, trainer.design.encoding
    # A term whose coefficients are all zero need not be in the data to predict.
    live = encoding.only(name for name in encoding.spans if params[trainer.parameters.span(name)].any())
    terms = [[encoding.variables[name] for name in term.variables] for term in (encoding if tested else live).terms]
    usual = (
        "MM regression"
        if frame.traits.resists
        else "least squares"
        if frame.family.least_squares
        else "maximum likelihood"
    )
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
        cluster=spec.steering.get("cluster"),
        threshold=options.threshold if frame.family.predicts == "event" else None,
        predictor=_predictor(analysis, live),
        omitted=tuple(name for name in dict.fromkeys(asked) if name not in kept),
    )


def _predictor(analysis: Analysis, live: Encoding) -> Predictor:
    frame, tested, (trainer, params) = analysis.frame, analysis.tested, analysis.reported
    spec, columns = frame.spec, trainer.design.encoding.columns(live.spans, True)
    root = mean_error = None
    if tested and frame.family.predicts != "class":
        mean_error = float(np.linalg.norm(trainer.triangle.means[:-1] @ tested.hc3.root))
        lower = upper_factor(tested.covariance.root[columns].T).T
        root = tuple(tuple(row[: i + 1].tolist()) for i, row in enumerate(lower))
    names = dict.fromkeys(name for variable in live.variables.values() for name in variable.expression.columns)
    inputs = [_input(frame, name, live) for name in names]
    if (exposure := frame.family.exposure) and exposure not in names:
        inputs.append(Input(exposure, "numeric", decimal=spec.table.columns[exposure].decimal))
    series = spec.series if any(v.expression.lags for v in (spec.formula.response, *live.variables.values())) else None
    for name in (name for name in series.columns if name not in names) if series else ():
        info = spec.table.columns.get(name) or spec.table.bystanders[name]
        placing = Input(name, "date" if info.kind == "date" else "numeric", day_first=info.day_first)
        inputs.append(Input(name, "categorical") if info.levels or (series and name == series.unit) else placing)
    return Predictor(
        series=series,
        inputs=tuple(_as_read(each, frame) for each in inputs),
        variables=tuple(live.variables.values()),
        terms=live.terms,
        response=spec.response.variable,
        na=tuple(spec.options.na),
        centre=tuple(live.centre.tolist()),
        means=tuple((trainer.triangle.means[columns] + live.centre).tolist()),
        weights=tuple(params[trainer.parameters.of(columns)].tolist()),
        covariance_root=root,
        mean_error=mean_error,
        df=tested.covariance.df if tested else None,
        bias=float(trainer.bias(params[:, None])[0]) if spec.response.transform else None,
    )


def _as_read(saved: Input, frame: ModelFrame) -> Input:
    info = frame.spec.table.columns.get(saved.name) or frame.spec.table.bystanders[saved.name]
    return msgspec.structs.replace(saved, unit=info.unit, gaps=info.gaps)


def _input(frame: ModelFrame, name: str, encoding: Encoding) -> Input:
    info = frame.spec.table.columns[name]
    levelled = all(v.levels for v in encoding.variables.values() if name in v.expression.columns)
    if info.kind == "categorical" or (levelled and info.kind != "date"):
        info = frame.spec.table.columns[frame.spec.levels_key(name)]
        return Input(name, "categorical", decimal=info.decimal if info.by_value else None, day_first=info.day_first)
    extent = frame.census.extents[name]
    low, high = (None, None) if frame.spec.options.no_row_data else (extent.low, extent.high)
    return Input(name, "date" if info.kind == "date" else "numeric", low, high, info.decimal, info.day_first)

"""The model section of a report, which holds all that prediction needs."""

import msgspec
import numpy as np

from regreport.data.encoding import Encoding
from regreport.data.formula import written
from regreport.data.summaries import Array
from regreport.models.factor import triangle
from regreport.models.inference import Covariance
from regreport.models.methods import Method
from regreport.models.training import Trainer
from regreport.pipeline.analysis import Analysed
from regreport.pipeline.study import Study
from regreport.results.model import Input, Model, Predictor


def saved_model(analysed: Analysed, trainer: Trainer, beta: Array, cov: Covariance | None) -> Model:
    study, tuned = analysed.study, analysed.tuned
    spec, options, encoding = study.spec, study.spec.options, trainer.design.encoding
    logistic = spec.family == "logistic"
    # A term with no weight need not be in the data to predict.
    live = encoding.only(name for name, span in encoding.spans.items() if beta[span].any())
    terms = [[encoding.variables[v] for v in t.variables] for t in (encoding if analysed.has_inference else live).terms]
    firth = analysed.has_inference and analysed.evidence and analysed.evidence.fit.firth
    unpenalised = "Firth's penalised likelihood" if firth else "maximum likelihood" if logistic else "least squares"
    estimator = {"mae": "least absolute errors", "mape": "least relative errors"}.get(options.method)
    return Model(
        spec.family,
        options.method,
        spec.target,
        spec.outcomes[1] if spec.outcomes else None,
        spec.outcomes[0] if spec.outcomes else None,
        written(spec.formula.response, terms, study.intercept),
        None if not tuned or tuned.path.lambdas is None else float(tuned.path.lambdas[tuned.chosen]),
        Method(options).l1_ratio,
        estimator or ("" if analysed.has_inference else "penalised ") + unpenalised,
        study.intercept,
        options.alpha,
        cov.kind if cov else None,
        spec.steering.get("weights"),
        spec.steering.get("cluster"),
        options.threshold if logistic else None,
        _predictor(analysed, trainer, live, beta, cov),
    )


def _predictor(analysed: Analysed, trainer: Trainer, live: Encoding, beta: Array, cov: Covariance | None) -> Predictor:
    study, evidence = analysed.study, analysed.evidence
    spec, columns = study.spec, trainer.design.encoding.columns(live.spans, True)
    root = mean_error = None
    if cov and evidence:
        mean_error = float(np.linalg.norm(trainer.factor.means[:-1] @ evidence.hc3.root))
        lower = triangle(cov.root[columns].T).T
        root = tuple(tuple(row[: i + 1].tolist()) for i, row in enumerate(lower))
    names = dict.fromkeys(name for variable in live.variables.values() for name in variable.expression.columns)
    return Predictor(
        tuple(_input(study, name, live) for name in names),
        tuple(live.variables.values()),
        live.terms,
        msgspec.structs.replace(spec.formula.response, levels=spec.outcomes),
        tuple(spec.options.na),
        tuple(live.centre.tolist()),
        tuple((trainer.factor.means[columns] + live.centre).tolist()),
        tuple(beta[columns].tolist()),
        root,
        mean_error,
        cov.df if cov else None,
        float(study.family.bias(trainer.design, beta[:, np.newaxis])[0]) if study.family.transform else None,
    )


def _input(study: Study, name: str, encoding: Encoding) -> Input:
    info = study.spec.table.columns[name]
    if info.kind != "date" and all(v.levels for v in encoding.variables.values() if name in v.expression.columns):
        info = study.spec.table.columns[study.spec.levels_key(name)]
        return Input(name, "categorical", decimal=info.decimal if info.by_value else None, day_first=info.day_first)
    extent = study.census.extents[name]
    low, high = (None, None) if study.spec.options.no_row_data else (extent.low, extent.high)
    return Input(name, "date" if info.kind == "date" else "numeric", low, high, info.decimal, info.day_first)

"""The report's table of coefficients."""

from typing import Any

import numpy as np

from regreport.design.encoding import Encoding
from regreport.engine.summaries import Array
from regreport.engine.triangle import uncentred
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame
from regreport.estimators.training import Trainer
from regreport.inference.covariance import Covariance, classical
from regreport.inference.effects import effect_scales, marginal_effects
from regreport.inference.identification import overlapped, untestable
from regreport.inference.tests import estimates, standard_errors, two_sided
from regreport.results.codec import as_read_back
from regreport.results.report import Coefficient, Term


def tested_coefficients(frame: ModelFrame, fit: Fit, cov: Covariance, hc3: Covariance) -> list[Coefficient]:
    table = estimates(fit, cov, frame.spec.options.alpha)
    robust, plain = (
        np.where(np.isnan(table.estimate), np.nan, standard_errors(fit, each)) for each in (hc3, classical(fit))
    )
    columns = {
        "std_error": table.std_error,
        "statistic": table.statistic,
        "p_value": table.p_value,
        "ci_low": table.low,
        "ci_high": table.high,
        "hc3_std_error": robust,
        "hc3_p_value": two_sided(table.estimate / np.where(robust > 0, robust, np.nan), hc3.df),
        "classical_std_error": plain,
        "classical_p_value": two_sided(table.estimate / np.where(plain > 0, plain, np.nan), fit.df),
        "df": np.where(np.isnan(table.estimate), np.nan, np.nan if cov.each_df is None else cov.each_df),
    }
    if ratio := fit.family.ratio:
        columns |= {f"{ratio}_low": np.exp(table.low), f"{ratio}_high": np.exp(table.high)}
    withheld = np.union1d(untestable(frame, fit), overlapped(fit))
    if cov.dfs is not None:
        withheld = np.union1d(withheld, np.flatnonzero(np.isnan(cov.dfs)))
        columns["std_error"][np.isnan(cov.dfs)] = np.nan
    for key in (key for key in columns if not key.endswith("std_error")):
        columns[key][withheld] = np.nan
    return _coefficients(frame, fit.trainer, fit.params, table.estimate, columns)


def untested_coefficients(frame: ModelFrame, trainer: Trainer, params: Array) -> list[Coefficient]:
    """Estimates alone, for the methods that have no standard errors."""
    encoding = trainer.design.encoding
    if frame.traits.penalises:
        return _coefficients(frame, trainer, params, uncentred(params, encoding.centre), {})
    solution = trainer.triangle.solve(trainer.all_columns)
    own_units = solution.own_units(params, encoding.to_raw)
    own_units[np.setdiff1d(trainer.all_columns, solution.columns)] = np.nan
    return _coefficients(frame, trainer, params, own_units, {})


def _coefficients(
    frame: ModelFrame, trainer: Trainer, params: Array, values: Array, columns: dict[str, Array]
) -> list[Coefficient]:
    encoding, family = trainer.design.encoding, trainer.family
    columns = {**columns, "estimate": values, "standardized": values * effect_scales(trainer)}
    if family.ratio:
        columns[family.ratio] = np.exp(values)
    if family.predicts == "event":
        effects = marginal_effects(family, encoding, params, frame.sample)
        columns["marginal_effect"] = np.where(np.isnan(values), np.nan, 100 * effects)
    figures: list[dict[str, Any]] = [{key: c[j] for key, c in columns.items()} for j in range(len(values))]
    parameters = trainer.parameters
    return [
        as_read_back(Coefficient(parameters.names[j], encoding.term_of[parameters.column_of[j]], **figures[j]))
        for j in parameters.listed(trainer.all_columns).tolist()
    ]


def untested_terms(encoding: Encoding, params: Array) -> list[Term]:
    return [Term(name, int(np.count_nonzero(params[span]))) for name, span in encoding.spans.items()]

"""The figures that describe a fit as a whole."""

import msgspec
import numpy as np

from regreport.engine.summaries import Array
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame
from regreport.estimators.training import Goodness, Trainer
from regreport.inference.covariance import Covariance
from regreport.inference.tests import wald
from regreport.results.report import FitStatistics


def untested_statistics(trainer: Trainer, params: Array, deviance: float | None = None) -> FitStatistics:
    """What can be said of any parameters, however they were found."""
    deviance = float(trainer.deviance_of(params[:, None])[0]) if deviance is None else deviance
    n, null = trainer.triangle.n, trainer.null_deviance
    if trainer.family.least_squares:
        return FitStatistics(n, r2=1 - deviance / null, sst=null, ssr=null - deviance, sse=deviance, deviance=deviance)
    return FitStatistics(
        n,
        log_likelihood=trainer.log_likelihood(params, deviance),
        deviance=deviance,
        null_deviance=null,
        mcfadden_r2=1 - deviance / null,
        base_rate=trainer.triangle.means[-1],
    )


def fit_statistics(frame: ModelFrame, fit: Fit, cov: Covariance) -> FitStatistics:
    trainer, rank, intercept = fit.trainer, fit.solution.rank, int(fit.solution.has_intercept)
    deviance = 0.0 if fit.perfect else fit.deviance
    basic = untested_statistics(trainer, fit.params, deviance)
    log_likelihood = basic.log_likelihood or trainer.log_likelihood(fit.params, deviance)
    # R counts the dispersion as a parameter.
    counted = rank + fit.family.estimates_dispersion
    figures: dict[str, float | None] = {
        "df_resid": fit.df_resid,
        "df_model": rank - intercept,
        "log_likelihood": log_likelihood,
        "aic": 2 * counted - 2 * log_likelihood,
        "bic": np.log(fit.n) * counted - 2 * log_likelihood,
    }
    if basic.r2 is not None:
        f, p_value = wald(fit, cov, fit.solution.columns[intercept:], fit.solution.columns[:0])
        if len(frame.cluster_columns(fit.encoding)):
            f = p_value = np.nan
        adjusted = 1 - (1 - basic.r2) * (fit.n - intercept) / fit.df_resid
        figures |= {"adj_r2": adjusted, "sigma": np.sqrt(fit.dispersion), "f": f, "f_p_value": p_value}
    elif rank > intercept:
        (best,) = trainer.goodness(fit.solution.columns, [])
        figures["lr"], figures["lr_p_value"] = trainer.test(Goodness(trainer.null_deviance, intercept), best)
    return msgspec.structs.replace(basic, **figures)

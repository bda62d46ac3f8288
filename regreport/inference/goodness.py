"""The figures that describe a fit as a whole."""

import msgspec
import numpy as np

from regreport.design.batches import WEIGHT
from regreport.engine.summaries import Array
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame
from regreport.estimators.training import Trainer
from regreport.inference.covariance import Covariance
from regreport.inference.tests import likelihood_ratio, wald
from regreport.results.report import FitStatistics


def untested_statistics(
    trainer: Trainer, params: Array, deviance: float | None = None, null: float | None = None
) -> FitStatistics:
    """What can be said of any parameters, however they were found."""
    deviance = float(trainer.deviance_of(params[:, None])[0]) if deviance is None else deviance
    n, null = trainer.triangle.n, null or trainer.null_deviance
    if trainer.family.least_squares:
        return FitStatistics(n, r2=1 - deviance / null, sst=null, ssr=null - deviance, sse=deviance, deviance=deviance)
    numbers = trainer.family.predicts == "number"
    return FitStatistics(
        n,
        log_likelihood=trainer.log_likelihood(params, deviance),
        deviance=deviance,
        null_deviance=null,
        mcfadden_r2=None if numbers else 1 - deviance / null,
        deviance_explained=1 - deviance / null if numbers else None,
        base_rate=trainer.triangle.means[-1] if trainer.family.predicts == "event" else None,
        theta=trainer.family.theta,
    )


def fit_statistics(frame: ModelFrame, fit: Fit, cov: Covariance) -> FitStatistics:
    trainer, rank, intercept = fit.trainer, fit.solution.rank, fit.solution.rank - len(fit.slopes)
    deviance = 0.0 if fit.perfect else fit.deviance
    basic = untested_statistics(
        trainer, fit.params, deviance, frame.projection.null_deviance if frame.projection else None
    )
    log_likelihood = basic.log_likelihood or trainer.log_likelihood(fit.params, deviance)
    if fit.family.least_squares and WEIGHT in frame.sample.columns:
        log_likelihood += float(fit.design.blocks.summarise(lambda block: np.log(block.columns[WEIGHT]).sum())) / 2
    # R counts a dispersion or a theta as a parameter.
    counted = rank + fit.encoding.absorbed + fit.family.estimates_dispersion + fit.family.estimates_theta
    figures: dict[str, float | None] = {
        "df_resid": fit.df_resid,
        "df_model": rank - intercept,
        "log_likelihood": log_likelihood,
        "aic": 2 * counted - 2 * log_likelihood,
        "bic": np.log(fit.n) * counted - 2 * log_likelihood,
    }
    if frame.within:
        figures["within_r2"] = 1 - deviance / frame.within.null_deviance if frame.within.null_deviance > 0 else None
    if frame.spec.endogenous:
        figures |= dict.fromkeys(("log_likelihood", "aic", "bic", "ssr"))
    slopes = fit.slopes
    testable = len(slopes) and not len(frame.cluster_columns(fit.encoding))
    overall = wald(fit, cov, slopes, slopes[:0]) if testable else (np.nan, np.nan)
    if frame.traits.resists:
        figures = {"df_resid": fit.df_resid, "df_model": rank - intercept, "sigma": np.sqrt(fit.dispersion)}
    elif basic.r2 is not None:
        adjusted = 1 - (1 - basic.r2) * (fit.n - intercept) / fit.df_resid
        figures |= {"adj_r2": adjusted, "sigma": np.sqrt(fit.dispersion)}
    else:
        figures["dispersion"] = fit.pearson if fit.family.predicts == "number" else None
        gain = (
            frame.within.null_deviance - deviance
            if frame.within
            else trainer.null_deviance - trainer.goodness(fit.design_solution.columns).deviance
        )
        ratio = likelihood_ratio(fit, gain, len(slopes)) if len(slopes) else overall
        if fit.df:
            overall = ratio if cov.is_models else overall
        else:
            figures["lr"], figures["lr_p_value"] = ratio
    if fit.df or not cov.is_models:
        figures |= zip(
            ("f", "f_p_value") if fit.df or cov.dfs is not None else ("wald", "wald_p_value"), overall, strict=True
        )
    return msgspec.structs.replace(basic, **figures)

"""The report's tables: coefficients, terms and the fit as a whole."""

from collections import Counter

import msgspec
import numpy as np
from scipy import special

from regreport.checks.evidence import Evidence
from regreport.data.design import WEIGHT
from regreport.data.encoding import Encoding
from regreport.data.summaries import Array
from regreport.models.factor import Factor, uncentred
from regreport.models.fitted import Fitted
from regreport.models.inference import Covariance, estimates, standard_errors, two_sided, wald
from regreport.models.logistic import LogisticTrainer
from regreport.models.training import Trainer
from regreport.options import ABSOLUTE_LOSSES
from regreport.pipeline.sentences import sentences
from regreport.pipeline.study import Study
from regreport.results.report import Coefficient, Fit, Term


def tested_coefficients(study: Study, evidence: Evidence, cov: Covariance) -> list[Coefficient]:
    fit = evidence.fit
    table, hc3 = estimates(fit, cov, study.spec.options.alpha), evidence.hc3
    robust = np.where(np.isnan(table.estimate), np.nan, standard_errors(fit, hc3))
    columns = {
        "std_error": table.std_error,
        "statistic": table.statistic,
        "p_value": table.p_value,
        "ci_low": table.low,
        "ci_high": table.high,
        "hc3_std_error": robust,
        "hc3_p_value": two_sided(table.estimate / np.where(robust > 0, robust, np.nan), hc3.df),
    }
    for key in ("statistic", "p_value", "ci_low", "ci_high"):
        columns[key][study.cluster_columns(fit.encoding)] = np.nan
    if not fit.linear:
        columns |= {"odds_ratio_low": np.exp(table.low), "odds_ratio_high": np.exp(table.high)}
    return _coefficients(study, fit.trainer, fit.beta, table.estimate, columns)


def plain_coefficients(study: Study, trainer: Trainer, beta: Array) -> list[Coefficient]:
    """Estimates alone, for the methods that have no standard errors."""
    own_units = uncentred(beta, trainer.design.encoding.centre)
    if study.spec.options.method in ABSOLUTE_LOSSES:
        own_units[np.setdiff1d(trainer.all_columns, trainer.factor.solve(trainer.all_columns).columns)] = np.nan
    return _coefficients(study, trainer, beta, own_units, {})


def effect_scales(study: Study, factor: Factor) -> Array:
    """What standardizes each coefficient: to SDs of the target, or to log-odds, for one SD of its column."""
    sample_size = np.sqrt(factor.n / (factor.n - 1))
    scales = factor.spreads[:-1] * (1 / factor.spreads[-1] if study.family.name == "linear" else sample_size)
    return np.concatenate([[np.nan], scales[1:]])


def _coefficients(
    study: Study, trainer: Trainer, beta: Array, values: Array, columns: dict[str, Array]
) -> list[Coefficient]:
    encoding = trainer.design.encoding
    columns = {**columns, "estimate": values, "standardized": values * effect_scales(study, trainer.factor)}
    if study.family.name == "logistic":
        effects = _marginal_effects(study, encoding, beta)
        columns |= {"odds_ratio": np.exp(values), "marginal_effect": np.where(np.isnan(values), np.nan, 100 * effects)}
    texts = sentences(study, encoding, values.tolist())
    return [
        Coefficient(
            encoding.names[j],
            encoding.term_of[j],
            sentence=texts[j],
            **{key: float(c[j]) for key, c in columns.items()},
        )
        for j in trainer.all_columns.tolist()
    ]


def _marginal_effects(study: Study, encoding: Encoding, beta: Array) -> Array:
    """The average change in probability: a slope for a number, and a step from the reference for a level."""
    sample, effects = study.sample, np.full(len(beta), np.nan)
    eta, weights = encoding.matrix(sample) @ beta, sample.columns.get(WEIGHT)
    slope = np.average(special.expit(eta) * special.expit(-eta), weights=weights)
    uses = Counter(
        n for term in encoding.terms for v in term.variables for n in encoding.variables[v].expression.columns
    )
    for term in encoding.terms:
        variable, span = encoding.sole_variable(term), encoding.spans[term.name]
        if not variable or variable.degree > 1 or term.full or any(uses[n] > 1 for n in variable.expression.columns):
            continue
        if variable.levels is None:
            effects[span] = slope * beta[span]
            continue
        steps = np.concatenate([[0.0], beta[span]])
        at_reference = eta - steps[encoding.level_positions(variable.name, sample)]
        chances = np.array([np.average(special.expit(at_reference + step), weights=weights) for step in steps])
        effects[span] = chances[1:] - chances[0]
    return effects


def untested_terms(encoding: Encoding, beta: Array) -> list[Term]:
    return [Term(name, int(np.count_nonzero(beta[span]))) for name, span in encoding.spans.items()]


def fit_of_weights(trainer: Trainer, beta: Array) -> Fit:
    """What can be said of any set of weights, however they were found."""
    deviance = float(trainer.deviance_of(beta[:, None])[0])
    return _logistic_fit(trainer, deviance) if isinstance(trainer, LogisticTrainer) else _linear_fit(trainer, deviance)


def _linear_fit(trainer: Trainer, sse: float) -> Fit:
    response = trainer.factor.r[int(trainer.intercept) :, -1]
    sst = float(response @ response)
    return Fit(trainer.factor.n, r2=1 - sse / sst, sst=sst, ssr=sst - sse, sse=sse, deviance=sse)


def _logistic_fit(trainer: LogisticTrainer, deviance: float) -> Fit:
    null = trainer.null.deviance
    return Fit(
        trainer.factor.n,
        log_likelihood=-deviance / 2,
        deviance=deviance,
        null_deviance=null,
        mcfadden_r2=1 - deviance / null,
        base_rate=trainer.factor.means[-1],
    )


def tested_fit(fit: Fitted, cov: Covariance, weighted: bool) -> Fit:
    n, rank, intercept = fit.n, fit.solution.rank, int(fit.solution.has_intercept)
    figures: dict[str, float | None] = {"df_resid": fit.df_resid, "df_model": rank - intercept}
    if isinstance(fit.trainer, LogisticTrainer):
        basic, parameters, log_likelihood = _logistic_fit(fit.trainer, fit.deviance), rank, -fit.deviance / 2
        if rank > intercept:
            gain = fit.trainer.null.deviance - fit.trainer.maximum(fit.solution.columns).deviance
            figures |= {"lr": gain, "lr_p_value": special.chdtrc(rank - intercept, max(gain, 0))}
    else:
        # R counts the error variance as a parameter.
        basic, parameters = _linear_fit(fit.trainer, 0.0 if fit.perfect else fit.deviance), rank + 1
        log_likelihood = (
            (_log_weights(fit) if weighted else 0.0) - n * (np.log(2 * np.pi * np.float64(basic.sse) / n) + 1)
        ) / 2
        f, p_value = wald(fit, cov, fit.solution.columns[intercept:], fit.solution.columns[:0])
        adjusted = 1 - (1 - (basic.r2 or 0.0)) * (n - intercept) / fit.df_resid
        figures |= {"adj_r2": adjusted, "sigma": np.sqrt(fit.dispersion), "f": f, "f_p_value": p_value}
    figures |= {
        "log_likelihood": log_likelihood,
        "aic": 2 * parameters - 2 * log_likelihood,
        "bic": np.log(n) * parameters - 2 * log_likelihood,
    }
    return msgspec.structs.replace(basic, **figures)


def _log_weights(fit: Fitted) -> float:
    return fit.design.blocks.summarise(lambda block: float(np.log(block.columns[WEIGHT]).sum()))

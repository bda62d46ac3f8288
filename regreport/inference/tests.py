"""Tests of coefficients and of terms. statsmodels fits the reduced rows, which gives the full data's table."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from regreport.engine.summaries import Array
from regreport.engine.triangle import quadratic_form, row_lengths, upper_factor
from regreport.estimators.fit import Fit
from regreport.estimators.likelihood import MaximumLikelihood
from regreport.inference.covariance import Covariance
from regreport.results.report import Term

# Past this many coefficients, a decomposition such as statsmodels' costs more than all the rest.
_MANY = 500


@dataclass(frozen=True)
class Estimates:
    """One value for each parameter, in the data's own units; NaN for an aliased one."""

    estimate: Array
    std_error: Array
    statistic: Array
    p_value: Array
    low: Array
    high: Array


def estimates(fit: Fit, cov: Covariance, alpha: float) -> Estimates:
    columns, table = fit.solution.columns, np.full((6, fit.parameters.size), np.nan)
    # statsmodels has no model with absorbed effects.
    if by_statsmodels := 0 < len(columns) <= _MANY and not fit.encoding.absorbed:
        table[:, columns] = _table(fit, cov, alpha)
    else:
        table[:2, columns] = fit.own_units(fit.params)[columns], standard_errors(fit, cov)[columns]
        table[2] = table[0] / table[1]
    if cov.dfs is not None or not by_statsmodels:
        reach = special.stdtrit(np.inf if cov.each_df is None else cov.each_df, 1 - alpha / 2) * table[1]
        table[3:] = two_sided(table[2], cov.each_df), table[0] - reach, table[0] + reach
    if fit.perfect:
        table[1, columns], table[2:4], table[4:] = 0.0, np.nan, table[0]
    return Estimates(*table)


def _table(fit: Fit, cov: Covariance, alpha: float) -> list[Array]:
    from statsmodels.regression.linear_model import OLS

    solution, size, columns = fit.solution, fit.parameters.size, fit.solution.columns
    lengths = np.linalg.norm(solution.r, axis=0)
    # The response's centre stays out of the solver, where it would cost the slopes digits.
    shift = np.where(columns == 0, solution.triangle.y_centre, 0.0)
    projected = solution.qty if fit.family.least_squares else solution.r @ fit.params[columns]
    model = OLS(
        np.append(projected, np.sqrt(fit.dispersion * fit.df_resid)),
        np.vstack([solution.r / lengths, np.zeros(solution.rank)]),
        hasconst=False,
    )
    # The rows stand for many more. Robust errors bring their own degrees of freedom, and need no others.
    model.df_resid, model.df_model = cov.df or fit.df_resid, solution.rank
    results = model.fit()
    contrasts = fit.own_units(np.eye(size)[:, columns] / lengths)[columns]
    scaled_root = cov.root[columns] * lengths[:, None]
    robust = None if cov.is_models else scaled_root @ scaled_root.T
    test = results.t_test((contrasts, -shift), cov_p=robust, use_t=cov.df is not None)
    low, high = test.conf_int(alpha).T + shift
    return [np.ravel(row) for row in (test.effect + shift, test.sd, test.tvalue, test.pvalue, low, high)]


def standard_errors(fit: Fit, cov: Covariance) -> Array:
    return row_lengths(fit.own_units(cov.root))


def two_sided(statistic: Array, df: Array | float | None) -> Array:
    p_values: Array = 2 * (special.ndtr(-np.abs(statistic)) if df is None else special.stdtr(df, -np.abs(statistic)))
    return p_values


def wald(fit: Fit, cov: Covariance, columns: Array, given: Array) -> tuple[float, float]:
    """The test of some columns in a model that leaves out the `given` ones: F, or chi-squared with no `df`."""
    both = np.concatenate([columns, given])
    if fit.perfect or not len(columns):
        return np.nan, np.nan
    statistic = _from_zero(fit, cov, both) - _from_zero(fit, cov, given)
    return joint_test(statistic, len(columns), cov.df, None if cov.dfs is None else cov.dfs[columns])


def _from_zero(fit: Fit, cov: Covariance, columns: Array) -> float:
    """Wald's χ². For most of a model's columns, it is quicker to see what the rest cannot make up for."""
    if len(columns) <= max(_MANY, fit.solution.rank / 2) or not cov.whiten:
        return quadratic_form(cov.root[columns], fit.params[columns])
    rest = np.setdiff1d(fit.solution.columns, columns)
    directions = np.zeros((len(fit.params), len(rest) + 1))
    directions[rest, np.arange(len(rest))], directions[columns, -1] = 1, fit.params[columns]
    return float(upper_factor(cov.whiten(directions))[-1, -1] ** 2)


def joint_test(statistic: float, rank: int, df: int | None, dfs: Array | None) -> tuple[float, float]:
    """`dfs` are the parts' own degrees of freedom, if they have any."""
    left = denominator_df(rank, df, dfs)
    if dfs is None or left is None:
        return _tested(statistic, rank, df)
    return _tested(statistic * left / (left + rank - 1), rank, left) if left > 0.5 else (np.nan, np.nan)


def denominator_df(rank: int, df: int | None, dfs: Array | None) -> float | None:
    """With `dfs`, that of Hotelling's T² for a covariance from so many observations (Tipton and Pustejovsky 2015)."""
    return df if dfs is None else float(1 / np.mean(1 / dfs)) - rank + 1


def term_tests(fit: Fit, cov: Covariance, withheld: Array) -> list[Term]:
    """Type II: each term is tested after all others but those that contain it."""
    contains = fit.encoding.subterms
    own = {term: fit.term_parameters(term) for term in contains}
    above = {term: np.zeros(0, int) for term in contains}
    for term, smaller in contains.items():
        for subterm in smaller:
            above[subterm] = np.append(above[subterm], own[term])
    tested = [term for term in contains if len(own[term]) and not np.isin(own[term], withheld).any()]
    if isinstance(fit.trainer, MaximumLikelihood) and cov.is_models and not fit.encoding.absorbed:
        tests = dict(
            zip(tested, _likelihood_ratios(fit, fit.trainer, [(own[t], above[t]) for t in tested]), strict=True)
        )
    else:
        tests = {term: wald(fit, cov, own[term], above[term]) for term in tested}
    return [
        Term(
            term,
            len(columns),
            *tests.get(term, (np.nan, np.nan)),
            np.exp(log_gvif(fit, fit.term_columns(term))) if len(columns) else None,
        )
        for term, columns in own.items()
    ]


def _likelihood_ratios(
    fit: Fit, trainer: MaximumLikelihood, terms: list[tuple[Array, Array]]
) -> list[tuple[float, float]]:
    columns, column_of = fit.design_solution.columns, fit.parameters.column_of
    larger = [np.setdiff1d(columns, column_of[above]) for _, above in terms]
    smaller = [np.setdiff1d(kept, column_of[own]) for kept, (own, _) in zip(larger, terms, strict=True)]
    deviances = trainer.deviances(columns, smaller, fit.params if fit.if_separated else None)
    gains = [deviance - trainer.maximum(kept).deviance for deviance, kept in zip(deviances, larger, strict=True)]
    return [likelihood_ratio(fit, gain, len(own)) for gain, (own, _) in zip(gains, terms, strict=True)]


def likelihood_ratio(fit: Fit, gain: float, df: int) -> tuple[float, float]:
    """The test of a fall in the deviance: F where the dispersion is estimated, as in car::Anova."""
    return _tested(max(gain, 0.0) / fit.dispersion, df, fit.df) if fit.dispersion else (np.nan, np.nan)


def _tested(chi_squared: float, df: int, df_resid: float | None) -> tuple[float, float]:
    if df_resid is None:
        return chi_squared, float(special.chdtrc(df, chi_squared))
    return chi_squared / df, float(special.fdtrc(df, df_resid, chi_squared / df))


def log_gvif(fit: Fit, columns: Array) -> float:
    """The generalised variance inflation factor: how much larger the other columns make these ones' joint variance.

    Fox and Monette (1992).
    """
    solution = fit.design_solution
    # It is the same for the other columns, which may be far fewer.
    columns = min(columns, np.setdiff1d(solution.columns, [0, *columns]), key=len)
    alone = solution.r[int(solution.has_intercept) :, np.searchsorted(solution.columns, columns)]
    logs = (np.log(np.abs(np.diag(upper_factor(part)))).sum() for part in (alone, solution.root[columns].T))
    return float(2 * sum(logs))

"""Standard errors and tests. statsmodels fits the reduced rows, which gives the results of the full data."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import lapack

from regreport.data.summaries import Array
from regreport.models.factor import triangle, uncentred
from regreport.models.fitted import Fitted
from regreport.models.logistic import LogisticTrainer
from regreport.models.residuals import Sums
from regreport.models.selection import margins
from regreport.models.training import Score, explained
from regreport.results.report import Term


@dataclass(frozen=True)
class Covariance:
    """`root @ root.T` is the covariance of the weights. Tests use t with `df`, or the normal where that is None."""

    kind: str
    root: Array
    df: int | None


def covariance(fit: Fitted, sums: Sums, kind: str) -> Covariance:
    df = fit.df_resid if fit.linear else None
    sigma = np.sqrt(fit.dispersion)
    if kind == "classical" or not sigma or not fit.solution.rank:
        return Covariance(kind, sigma * fit.solution.root, df)
    basis = fit.basis
    if kind == "hc3":
        middle = basis.expand_cross(sums.hc3)
    elif sums.clusters is not None:
        totals = basis.expand(sums.clusters.items()[1].T)
        groups = totals.shape[1]
        middle = totals @ totals.T * groups / (groups - 1) * ((fit.n - 1) / fit.df_resid if fit.linear else 1)
        df = groups - 1 if fit.linear else None
    else:
        assert sums.hc0
        middle = basis.expand_cross(sums.hc0)
        if sums.serial.pairs.bartlett:
            lagged = basis.expand_cross(sums.serial.pairs.bartlett)
            middle = middle + lagged + lagged.T
        elif kind == "hc1":
            middle = middle * fit.n / fit.df_resid
    if sums.exact:
        # A row of leverage 1 has no residual, so it is given the variance of an average row.
        middle = middle + basis.expand_cross(sums.exact)
    # Pivoting copes with a singular middle, as fewer clusters than coefficients give.
    upper, pivots, rank, _ = lapack.dpstrf(middle, tol=1e-13 * middle.diagonal().max())
    return Covariance(kind, sigma * basis.root[:, pivots - 1] @ np.triu(upper[:rank]).T, df)


@dataclass(frozen=True)
class Estimates:
    """One value for each column of the encoding, in the data's own units; NaN for an aliased column."""

    estimate: Array
    std_error: Array
    statistic: Array
    p_value: Array
    low: Array
    high: Array


def estimates(fit: Fitted, cov: Covariance, alpha: float) -> Estimates:
    from statsmodels.regression.linear_model import OLS

    solution, centre = fit.solution, fit.encoding.centre
    columns, table = solution.columns, np.full((6, len(centre)), np.nan)
    if not solution.rank:
        return Estimates(*table)
    lengths = np.linalg.norm(solution.r, axis=0)
    # The target's offset stays out of the solver, where it would cost the slopes digits.
    shift = np.where(columns == 0, solution.factor.offset, 0.0)
    projected = solution.qty if fit.linear else solution.r @ fit.beta[columns]
    model = OLS(
        np.append(projected, np.sqrt(fit.dispersion * fit.df_resid)),
        np.vstack([solution.r / lengths, np.zeros(solution.rank)]),
        hasconst=False,
    )
    model.df_resid, model.df_model = fit.df_resid, solution.rank
    results = model.fit()
    results._results.df_resid_inference = cov.df
    contrasts = uncentred(np.diag(1 / lengths), centre[columns])
    scaled_root = cov.root[columns] * lengths[:, None]
    robust = None if cov.kind == "classical" else scaled_root @ scaled_root.T
    test = results.t_test((contrasts, -shift), cov_p=robust, use_t=cov.df is not None)
    low, high = test.conf_int(alpha).T + shift
    table[:, columns] = [np.ravel(row) for row in (test.effect + shift, test.sd, test.tvalue, test.pvalue, low, high)]
    if fit.perfect:
        table[1, columns], table[2:4], table[4:] = 0.0, np.nan, table[0]
    return Estimates(*table)


def standard_errors(fit: Fitted, cov: Covariance) -> Array:
    errors: Array = np.linalg.norm(uncentred(cov.root, fit.encoding.centre), axis=1)
    return errors


def two_sided(statistic: Array, df: float | None) -> Array:
    p_values: Array = 2 * (special.ndtr(-np.abs(statistic)) if df is None else special.stdtr(df, -np.abs(statistic)))
    return p_values


def wald(fit: Fitted, cov: Covariance, columns: Array, given: Array) -> tuple[float, float]:
    """The test of some columns in a model that leaves out the `given` ones: F, or chi-squared for a logistic fit."""
    both = np.concatenate([columns, given])
    if fit.perfect or not len(columns):
        return np.nan, np.nan
    statistic = explained(cov.root[both], fit.beta[both]) - explained(cov.root[given], fit.beta[given])
    if cov.df is None:
        return statistic, float(special.chdtrc(len(columns), statistic))
    return statistic / len(columns), float(special.fdtrc(len(columns), cov.df, statistic / len(columns)))


def term_tests(fit: Fitted, cov: Covariance) -> list[Term]:
    """Type II: each term is tested after all others but those that contain it."""
    contains = margins(fit.encoding)
    own = {term: fit.term_columns(term) for term in contains}
    above = {term: np.zeros(0, int) for term in contains}
    for term, smaller in contains.items():
        for margin in smaller:
            above[margin] = np.append(above[margin], own[term])
    tested = [term for term in contains if len(own[term])]
    if isinstance(fit.trainer, LogisticTrainer) and cov.kind == "classical":
        tests = dict(
            zip(tested, _likelihood_ratios(fit, fit.trainer, [(own[t], above[t]) for t in tested]), strict=True)
        )
    else:
        tests = {term: wald(fit, cov, own[term], above[term]) for term in tested}
    return [
        Term(term, len(own[term]), *tests[term], inflation(fit, own[term])) if term in tests else Term(term, 0)
        for term in contains
    ]


def _likelihood_ratios(
    fit: Fitted, trainer: LogisticTrainer, terms: list[tuple[Array, Array]]
) -> list[tuple[float, float]]:
    columns = fit.solution.columns
    larger = [np.setdiff1d(columns, above) for _, above in terms]
    smaller = [np.setdiff1d(kept, own) for kept, (own, _) in zip(larger, terms, strict=True)]
    return [
        trainer.test(Score(deviance, len(without)), Score(trainer.maximum(kept).deviance, len(kept)))
        for deviance, without, kept in zip(trainer.deviances(columns, smaller), smaller, larger, strict=True)
    ]


def inflation(fit: Fitted, columns: Array) -> float:
    """The generalised variance inflation factor: how much larger the other columns make these ones' joint variance."""
    solution = fit.solution
    alone = solution.r[int(solution.has_intercept) :, np.searchsorted(solution.columns, columns)]
    logs = (np.log(np.abs(np.diag(triangle(part)))).sum() for part in (alone, solution.root[columns].T))
    return float(np.exp(min(2 * sum(logs), 700)))

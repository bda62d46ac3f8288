"""Errors for rows whose errors run on in time, which hold at correlations that Newey and West's do not.

The equal-weighted cosine estimator (Lazarus, Lewis, Stock and Watson 2018), with its bias and degrees of freedom
worked out for AR(1) errors in the way of Bell and McCaffrey (2002).
"""

from dataclasses import dataclass, replace

import numpy as np

from regreport.design.batches import TIME
from regreport.engine.matrix import indicators
from regreport.engine.summaries import Array
from regreport.estimators.fit import Fit
from regreport.inference.covariance import Covariance, ExactRows, Sandwich
from regreport.inference.residuals import Rows

_MOST_PERIODS, _MOST_CORRECTED, _HIGHEST_CORRELATION = 2048, 100, 0.97


def period_starts(times: Array, most: int = _MOST_PERIODS) -> Array:
    """Where each period but the first begins: at each distinct time, unless those are too many."""
    distinct = np.unique(times)
    result: Array = distinct[np.linspace(0, len(distinct), min(len(distinct), most), endpoint=False).astype(int)[1:]]
    return result


def cosines_for(periods: int) -> int:
    return max(min(max(int(0.4 * periods ** (2 / 3)), 4), periods - 1), 1)


def lag_one(series: Array) -> float:
    return float(series[1:] @ series[:-1] / max(series @ series, 1e-300))


def _ar1_times(correlation: float, columns: Array) -> Array:
    """The product of an AR(1) correlation matrix with some columns."""
    from scipy.linalg import matmul_toeplitz

    product: Array = matmul_toeplitz(correlation ** np.arange(len(columns)), columns)
    return product


@dataclass(frozen=True)
class Cosines(Sandwich):
    kind = "hac"
    label = "equal-weighted cosine"

    starts: Array

    def summarise(self, rows: Rows) -> Array:
        """For each period: its rows, its errors, its scores, and its rows of Q."""
        periods = np.searchsorted(self.starts, rows.batch.block.columns[TIME], side="right")
        by_period = indicators(periods, len(self.starts) + 1)
        parts = (q.mixed(by_period).full() for q in (rows.q.scaled(rows.errors), rows.q))
        return np.column_stack([by_period @ np.ones(len(periods)), by_period @ rows.errors, *parts])

    def covariance(self, sums: Array, fit: Fit, exact: ExactRows) -> Covariance:
        sums = sums[sums[:, 0] > 0]
        sizes, errors, (scores, q), periods = sums[:, 0], sums[:, 1], np.hsplit(sums[:, 2:], 2), len(sums)
        count = cosines_for(periods)
        waves = np.sqrt(2 / count) * np.cos(np.pi * np.outer(np.arange(periods) + 0.5, np.arange(count) + 1) / periods)
        projected = waves.T @ scores
        found = self.with_meat(projected.T @ projected, fit, fit.df)
        # Kendall's (1954) correction, since residuals are less correlated than the errors that they stand for.
        correlation = lag_one(errors / np.sqrt(sizes))
        correlation = np.clip(correlation + (1 + 3 * correlation) / periods, -0.9, _HIGHEST_CORRELATION)
        factors, dfs = np.ones(fit.parameters.size), np.full(fit.parameters.size, float(count))
        for j in fit.solution.columns[:_MOST_CORRECTED].tolist() if fit.family.predicts != "class" else ():
            pulls = q @ fit.orthonormal.root[j]
            # Where a predictor varies within the periods, their totals say little of it.
            if pulls @ (pulls / sizes) > 0.5 * fit.orthonormal.root[j] @ fit.orthonormal.root[j]:
                loadings = pulls[:, None] * waves
                loadings -= q @ (q.T @ (loadings / sizes[:, None]))
                expected = loadings.T @ _ar1_times(correlation, loadings)
                if np.trace(expected) > 0.02 * (truth := pulls @ _ar1_times(correlation, pulls)):
                    factors[j], dfs[j] = truth / np.trace(expected), np.trace(expected) ** 2 / (expected**2).sum()
                else:
                    dfs[j] = np.nan
        return replace(found, root=found.root * np.sqrt(factors)[:, None], dfs=dfs)

"""Errors and intervals for any smooth function of the parameters, by the delta method."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from regreport.engine.summaries import Array
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame
from regreport.inference.covariance import Covariance
from regreport.inference.identification import overlapped, untestable
from regreport.inference.instruments import RobustSet
from regreport.results.answers import Figure


@dataclass(frozen=True)
class Delta:
    # None for a method that has no errors.
    cov: Covariance | None
    alpha: float
    # The parameters that have no valid test, or no estimate.
    withheld: Array
    # For a parameter whose usual interval fails: its estimate, and what holds instead.
    robust_sets: Mapping[int, tuple[float, RobustSet]] = field(default_factory=dict)

    @staticmethod
    def of(frame: ModelFrame, fit: Fit | None, cov: Covariance | None) -> "Delta":
        alpha = frame.spec.options.alpha
        if not fit or fit.perfect:
            return Delta(None, alpha, np.zeros(0, int))
        aliased = np.setdiff1d(np.flatnonzero(fit.parameters.column_of), fit.solution.columns)
        return Delta(cov, alpha, np.concatenate([untestable(frame, fit), overlapped(fit), aliased]))

    def error(self, gradient: Array, moved: Array) -> tuple[float, float]:
        """The standard error and its degrees of freedom, or NaN. `moved` is not zero for the parameters at stake."""
        if not self.cov or moved[self.withheld].any():
            return np.nan, np.nan
        df = self.cov.df or np.inf
        if self.cov.dfs is not None:
            # Each parameter's own degrees of freedom count for as much as it adds to the variance.
            at_stake = np.flatnonzero(moved if moved.any() else gradient)
            parts = gradient[at_stake] ** 2 * (self.cov.root[at_stake] ** 2).sum(axis=1)
            df = parts.sum() / (parts / self.cov.dfs[at_stake]).sum()
        return float(np.linalg.norm(gradient @ self.cov.root)) if df > 0 else np.nan, df

    def figure(self, name: str, estimate: float, gradient: Array, moved: Array) -> Figure:
        error, df = self.error(gradient, moved)
        if weak := [j for j in self.robust_sets if moved[j]]:
            slope, found = self.robust_sets[weak[0]]
            if np.count_nonzero(moved) == 1 and np.isfinite(found.low) and error > 0:
                ends = sorted(estimate / slope * end for end in (found.low, found.high))
                return Figure(name, float(estimate), error, found.p_value, *ends)
        if weak or not error > 0:
            return Figure(name, float(estimate), None, None, None, None)
        reach, p_value = special.stdtrit(df, 1 - self.alpha / 2) * error, 2 * special.stdtr(df, -abs(estimate) / error)
        return Figure(name, float(estimate), error, p_value, estimate - reach, estimate + reach)

"""Whether the errors of some rows are alike within groups, or run on in time, and how much that matters."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from regreport.engine.summaries import Array
from regreport.estimators.fit import Fit
from regreport.inference.residuals import Rows
from regreport.inference.serial import lag_one, period_starts

_MOST_SLOPES = 50
FEWEST_PERIODS = 12
# A variance that grows by this factor makes an interval a tenth wider.
MATTERS = 1.21


def slope_pulls(fit: Fit, rows: Rows) -> Array:
    """What a unit of each row's error adds to each slope."""
    return rows.q @ fit.orthonormal.root[fit.slopes[:_MOST_SLOPES]].T


@dataclass(frozen=True)
class Likeness:
    """Of the errors within groups."""

    groups: Array
    p_value: float
    correlation: float
    # By how much that multiplies the variance of the slope that it affects most (Moulton 1990).
    design_effect: float

    @staticmethod
    def of(keys: Array, errors: Array, slopes: Array, share: float) -> "Likeness":
        """`share` is the part of each group that these rows are."""
        groups = np.unique(keys, return_inverse=True)[1]
        errors = errors - errors.mean()
        sizes, sums, squares, fourths = (np.bincount(groups, w) for w in (None, errors, errors**2, (errors**2) ** 2))
        # The between-group sum of squares, against its law were each error's sign a toss of a coin.
        shared = sizes > 1
        between, mean = (sums**2 / sizes)[shared].sum(), (squares / sizes)[shared].sum()
        variance = 2 * ((squares**2 - fourths) / sizes**2)[shared].sum()
        if not variance > 0:
            return Likeness(groups, 1.0, 0.0, 1.0)
        p_value = special.chdtrc(2 * mean**2 / variance, 2 * between * mean / variance)
        correlation = min((between - mean) / (sizes - 1).sum() / np.mean(errors**2), 1.0)
        overlap = max(((np.bincount(groups, x) ** 2).sum() / max(x @ x, 1e-300) - 1 for x in slopes.T), default=0)
        return Likeness(groups, p_value, correlation, 1 + correlation * max(overlap, 0) / share)

    @property
    def matters(self) -> bool:
        return self.design_effect >= MATTERS or self.correlation >= 0.1


@dataclass(frozen=True)
class Run:
    """Of the errors from one period to the next."""

    p_value: float = 1.0
    correlation: float = 0.0
    design_effect: float = 1.0

    @staticmethod
    def of(times: Array, errors: Array, slopes: Array) -> "Run":
        periods, sizes = np.unique(times, return_inverse=True, return_counts=True)[1:]
        if len(sizes) < FEWEST_PERIODS:
            return Run()
        series = np.bincount(periods, errors) / np.sqrt(sizes)
        correlation, products = lag_one(series), series[1:] * series[:-1]
        # Errors that are large in spells must not pass for errors that are alike.
        spread = max(products.std() * np.sqrt(len(series)) / max(series @ series, 1e-300), len(series) ** -0.5)
        z = (correlation + 1 / len(series)) / spread
        own = np.array([lag_one(np.bincount(periods, column)) for column in slopes.T])
        effects = (1 + correlation * own) / (1 - correlation * own)
        # Errors that alternate are rare, and mostly make intervals too wide, so they take stronger evidence.
        return Run(min(special.ndtr(-z), 10 * special.ndtr(z)), correlation, effects.max(initial=1))

    @property
    def matters(self) -> bool:
        return self.design_effect >= 1.15 or abs(self.correlation) >= 0.3


def run_within(units: Array, times: Array, errors: Array) -> Run:
    """The same within units that have dummies of their own, which leave neighbours a little unlike (Nickell 1981)."""
    order = np.lexsort((times, units))
    units, errors = units[order], errors[order]
    groups, sizes = np.unique(units, return_inverse=True, return_counts=True)[1:]
    products = np.append(errors[1:] * errors[:-1] * (units[1:] == units[:-1]), 0) + errors**2 / sizes[groups]
    totals = np.bincount(groups, products)[sizes > 2]
    if len(totals) < 5 or not totals.std() > 0:
        return Run()
    t = totals.mean() / totals.std(ddof=1) * np.sqrt(len(totals))
    return Run(special.stdtr(len(totals) - 1, -t), totals.sum() / (errors @ errors))


def wanders(times: Array, errors: Array, slopes: Array) -> bool:
    """Whether the errors and some predictor both drift with no level to return to (Engle and Granger 1987)."""
    periods = np.searchsorted(period_starts(times), times, side="right")
    series, *predictors = (np.bincount(periods, column) / np.bincount(periods) for column in (errors, *slopes.T))
    if len(series) < FEWEST_PERIODS or lag_one(series) < 0.6:
        return False
    from statsmodels.tsa.adfvalues import mackinnonp

    drifting = sum(lag_one(x) > 0.6 and not mackinnonp(_dickey_fuller(x - x.mean()), "c") < 0.025 for x in predictors)
    return bool(drifting) and not mackinnonp(_dickey_fuller(series), "c", min(drifting + 1, 6)) < 0.1


def _dickey_fuller(series: Array) -> float:
    """The augmented test's t, with as many earlier steps as BIC asks for (Said and Dickey 1984)."""
    from statsmodels.regression.linear_model import OLS

    steps, most = np.diff(series / series.std()), int(len(series) ** (1 / 3))
    # A straight trend has no noise to test against.
    if steps.std() <= 1e-6 * np.abs(steps).mean():
        return 0.0
    x = np.column_stack([series[most:-1] / series.std(), *(steps[most - k : -k] for k in range(1, most + 1))])
    widths = (width for width in range(1, most + 2) if np.linalg.matrix_rank(x[:, :width]) == width)
    fits = [OLS(steps[most:], x[:, :width]).fit() for width in widths]
    return float(min(fits, key=lambda fit: fit.bic).tvalues[0]) if fits else 0.0

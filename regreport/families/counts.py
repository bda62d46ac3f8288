"""What the families for counts share."""

from abc import abstractmethod

import numpy as np

from regreport.engine.summaries import Array
from regreport.families.base import Tails
from regreport.families.log_linear import LogLinear, statsmodels_families


class Counts(LogLinear):
    checks = (
        "leakage",
        "separation",
        "linearity",
        "additivity",
        "dispersion",
        "zeros",
        "independence",
        "collinearity",
        "influence",
        "missing_data",
    )
    effect_scale = "log rates"
    ratio = "rate_ratio"
    extreme = 12.0
    takes_exposure = True

    @abstractmethod
    def cdf(self, counts: Array | int, mean: Array) -> Array: ...

    def objections(self, y: Array) -> dict[str, Array]:
        return {"counts of 0 or more, but {target} is negative": y < 0}

    def losses(self, y: Array, eta: Array) -> Array:
        """Poisson's deviance, which has no shape of its own to flatter a worse model with."""
        deviances: Array = statsmodels_families().Poisson().resid_dev(y, self.mean(eta)) ** 2
        return deviances

    def agreements(self, y: Array) -> Array:
        # The rate may only fall, and where there are events it may not do that either.
        return np.array([-np.ones(len(y)), y > 0])

    def outcomes(self, y: Array) -> Array:
        return (y > 0).astype(np.intp)

    def one_sided(self, rows: Array) -> str | None:
        return None if rows[1] else "always 0"

    def prediction_interval(self, eta: Array, variance: Array, dispersion: Array, tails: Tails) -> tuple[Array, Array]:
        """Of the negative binomial whose variance takes in the counts' own and that of their estimated mean."""
        from scipy.stats import nbinom

        mean, own = self.mean(eta), 1 / self.theta
        excess = own + np.maximum(dispersion - 1, 0) / mean * (not own) + np.expm1(variance) * (1 + own)
        size = 1 / np.clip(excess, 1e-10, 1e3)
        # The search for a quantile never ends on a mean that no count could have.
        chance = np.where(mean < 1e12, size / (size + mean), np.nan)
        return nbinom.ppf(tails.alpha / 2, size, chance), nbinom.ppf(1 - tails.alpha / 2, size, chance)

    @property
    def noun(self) -> str:
        return f"rate of {self.response.name}" + (f" per unit of {self.exposure}" if self.exposure else "")

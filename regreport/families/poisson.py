"""Poisson regression: counts whose variance is their mean. Its estimates hold for any target that is not negative."""

from typing import Any

import numpy as np
from scipy import special

from regreport.engine.summaries import Array
from regreport.families.counts import Counts
from regreport.families.log_linear import statsmodels_families


class Poisson(Counts):
    name = "poisson"
    may_be_overdispersed = True
    absorbs = True

    @property
    def glm(self) -> Any:
        return statsmodels_families().Poisson()

    def cdf(self, counts: Array | int, mean: Array) -> Array:
        chances: Array = special.pdtr(counts, mean)
        return chances

    def deviances_and_scores(self, y: Array, eta: Array) -> tuple[Array, Array]:
        # With no logarithm for each model, since a large fit spends most of its time here.
        scores = y - self.mean(eta)
        eta -= np.log(np.where(y > 0, y, 1))
        eta *= y
        eta += scores
        eta *= -2
        return eta, scores

    def log_likelihoods(self, y: Array, eta: Array, mean_deviance: float) -> Array:
        """A fraction has none."""
        return np.where(y % 1, np.nan, super().log_likelihoods(y, eta, mean_deviance))


FAMILY = Poisson

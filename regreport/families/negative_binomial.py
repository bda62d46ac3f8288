"""Negative binomial regression: counts whose variance is mean + mean² / theta.

As in MASS::glm.nb, theta is estimated with the coefficients, and then taken as known for their errors and tests.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from regreport.engine.summaries import Array
from regreport.families.counts import Counts
from regreport.families.log_linear import statsmodels_families

# Where theta is this many times the mean, the counts are Poisson's but for rounding.
_POISSON_LIMIT = 1e5


class NegativeBinomial(Counts):
    name = "negative-binomial"
    estimates_theta = True

    @property
    def glm(self) -> Any:
        families = statsmodels_families()
        return families.Poisson() if self.theta == np.inf else families.NegativeBinomial(alpha=1 / self.theta)

    def cdf(self, counts: Array | int, mean: Array) -> Array:
        if self.theta == np.inf:
            return np.asarray(special.pdtr(counts, mean))
        return np.asarray(special.betainc(self.theta, counts + 1, self.theta / (self.theta + mean)))

    def objections(self, y: Array) -> dict[str, Array]:
        return super().objections(y) | {"whole numbers, but {target} has a fraction": y % 1 > 0}

    def observed_information(self, y: Array, eta: Array) -> Array:
        mean = self.mean(eta)
        return mean * (1 + y / self.theta) / (1 + mean / self.theta) ** 2

    def log_score(self, y: Array, eta: Array, weights: Array) -> float:
        from scipy.optimize import minimize_scalar

        def at(log_theta: float) -> float:
            return Counts.log_score(replace(self, theta=np.exp(log_theta)), y, eta, weights)

        return float(minimize_scalar(at, bounds=(-4, 10), options={"xatol": 0.05}).fun)

    def theta_sums(self, y: Array, eta: Array, weights: Array) -> Array:
        mean, theta = self.mean(eta), self.theta
        if theta == np.inf:
            return np.array([weights @ ((y - mean) ** 2 - y), weights @ mean**2, weights @ mean, weights.sum()])
        # The score for theta and its slope (Lawless 1987). The gamma functions are slow, and counts repeat.
        values, places = np.unique(y, return_inverse=True)
        at_value, total = np.bincount(places, weights), theta + mean
        score = at_value @ (special.psi(values + theta) - special.psi(theta))
        score += weights @ ((mean - y) / total - np.log1p(mean / theta))
        slope = at_value @ (special.polygamma(1, values + theta) - special.polygamma(1, theta))
        slope += weights @ (mean / (theta * total) + (y - mean) / total**2)
        return np.array([score, slope, weights @ mean, weights.sum()])

    def next_theta(self, sums: Array) -> float:
        first, second, limit = sums[0], sums[1], _POISSON_LIMIT * max(sums[2] / sums[3], 1)
        if self.theta == np.inf:
            # By moments. With no excess variance the likelihood is highest at Poisson's.
            theta = second / first if first > 0 else np.inf
        else:
            # Newton's step in log(theta), where the likelihood curves the right way.
            curve = first + self.theta * second
            theta = self.theta * np.exp(np.clip(-first / curve if curve < 0 else 2 * np.sign(first), -2, 2))
        return float(theta if theta == np.inf else min(theta, limit))

    def notes(self) -> Iterator[str]:
        yield "The held-out deviance is Poisson's, so that models with different values of θ can be compared."
        yield "Tests and the null deviance hold θ at this model's value, as R's anova() of one glm.nb fit does."


FAMILY = NegativeBinomial

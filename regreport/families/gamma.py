"""Gamma regression with a log link: amounts above zero, such as costs, whose errors grow with their mean."""

from typing import Any

import numpy as np
from scipy import special

from regreport.engine.summaries import Array
from regreport.families.base import Tails
from regreport.families.log_linear import LogLinear, statsmodels_families


class Gamma(LogLinear):
    name = "gamma"
    checks = (
        "leakage",
        "linearity",
        "additivity",
        "constant_variance",
        "independence",
        "collinearity",
        "influence",
        "missing_data",
    )
    estimates_dispersion = True
    effect_scale = "log means"
    ratio = "mean_ratio"

    @property
    def glm(self) -> Any:
        families = statsmodels_families()
        return families.Gamma(families.links.Log())

    def objections(self, y: Array) -> dict[str, Array]:
        return {"values above 0, but {target} is zero or negative": y <= 0}

    def observed_information(self, y: Array, eta: Array) -> Array:
        return y / self.mean(eta)

    def deviances(self, y: Array, eta: Array) -> Array:
        return self.deviances_and_scores(y, eta)[0]

    def deviances_and_scores(self, y: Array, eta: Array) -> tuple[Array, Array]:
        # statsmodels floors y / mean, which would leave a search that starts far off with no slope to follow.
        scores = y / self.mean(eta) - 1
        return 2 * (scores + eta - np.log(y)), scores

    def minus_two_log_likelihood(self, deviance: float, weight: float) -> float:
        shape = weight / max(deviance, 1e-12 * weight)
        return float(weight * (1 - 2 * (shape * np.log(shape) - shape - special.gammaln(shape))))

    def prediction_interval(self, eta: Array, variance: Array, dispersion: Array, tails: Tails) -> tuple[Array, Array]:
        """Of the gamma whose variance takes in the values' own and that of their estimated mean."""
        shape = 1 / np.maximum(dispersion + np.expm1(variance) * (1 + dispersion), 1e-12)
        # The dispersion is an estimate too, so the tails are as far out as Student's.
        beyond, scale = special.ndtr(-tails.reach), self.mean(eta) / shape
        return special.gammaincinv(shape, beyond) * scale, special.gammainccinv(shape, beyond) * scale

    @property
    def noun(self) -> str:
        return f"mean of {self.response.name}"


FAMILY = Gamma

"""What the families with a log link share. statsmodels gives their variances, deviances and likelihoods."""

from abc import abstractmethod
from typing import Any

import numpy as np

from regreport.design.specification import Specification
from regreport.engine.summaries import Array
from regreport.errors import InputError
from regreport.families.base import Family
from regreport.families.phrases import ratio_phrase
from regreport.families.targets import as_numbers


class LogLinear(Family):
    predicts = "number"
    metrics = ("deviance", "rmse", "mse", "mae", "mape", "r2")

    @property
    @abstractmethod
    def glm(self) -> Any:
        """The family from statsmodels.genmod.families."""

    @classmethod
    def code_response(cls, spec: Specification) -> Specification:
        if spec.response.transform:
            raise InputError(
                f"A {cls.name} model has a log link of its own, so its target is {spec.response.predicted_name} and "
                f"not {spec.response.name}."
            )
        return as_numbers(spec, cls.name)

    def link(self, mean: Array) -> Array:
        logs: Array = np.log(np.maximum(mean, 1e-120))
        return logs

    def mean(self, eta: Array, bias: Array | float = 0.0) -> Array:
        # The limits keep the squares finite, and lie beyond any value that is read.
        means: Array = np.exp(np.clip(eta, -300, 300))
        return means

    def deviances(self, y: Array, eta: Array) -> Array:
        deviances: Array = self.glm.resid_dev(y, self.mean(eta)) ** 2
        return deviances

    def working(self, y: Array, eta: Array) -> tuple[Array, Array]:
        mean = self.mean(eta)
        ratio = mean / self.glm.variance(mean)
        return mean * ratio, (y - mean) * ratio

    def log_likelihoods(self, y: Array, eta: Array, mean_deviance: float) -> Array:
        # As in R, the dispersion in a likelihood is the mean deviance.
        scale = mean_deviance if self.estimates_dispersion else 1.0
        found: Array = self.glm.loglike_obs(y, self.mean(eta), scale=scale)
        return found

    def log_score(self, y: Array, eta: Array, weights: Array) -> float:
        spread = np.average(self.deviances(y, eta), weights=weights) if self.estimates_dispersion else 1.0
        return float(-2 * np.average(self.glm.loglike_obs(y, self.mean(eta), scale=spread), weights=weights) * len(y))

    @property
    @abstractmethod
    def noun(self) -> str:
        """What the mean is called, such as "rate of claims"."""

    def modelled(self, equation: int = 0) -> str:
        return f"the log of the {self.noun}"

    def outcome(self, change: float, equation: int = 0) -> str:
        return ratio_phrase(change, self.noun, "a")


def statsmodels_families() -> Any:
    """Loaded on first use, since predicting seldom needs them."""
    from statsmodels.genmod import families

    return families

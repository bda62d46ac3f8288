"""Logistic regression: the log-odds of an event.

The arithmetic is our own, since statsmodels' Binomial clips the far tails, in which separated data lie.
"""

import numpy as np
from scipy import special

from regreport.engine.summaries import Array
from regreport.families.binary import Binary
from regreport.families.phrases import ratio_phrase


class Logistic(Binary):
    name = "logistic"
    effect_scale = "log-odds"
    ratio = "odds_ratio"
    extreme = 12.0

    def link(self, mean: Array) -> Array:
        log_odds: Array = special.logit(np.clip(mean, 1e-9, 1 - 1e-9))
        return log_odds

    def mean(self, eta: Array, bias: Array | float = 0.0) -> Array:
        probabilities: Array = special.expit(eta)
        return probabilities

    def deviances(self, y: Array, eta: Array) -> Array:
        against = (1 - 2 * y) * eta
        deviances: Array = 2 * (np.log1p(np.exp(-np.abs(against))) + np.maximum(against, 0))
        return deviances

    def working(self, y: Array, eta: Array) -> tuple[Array, Array]:
        signs = 2 * y - 1
        odds = np.exp(np.clip(-signs * eta, -300, 300))
        # The chance of the outcome that did not happen.
        missed = odds / (1 + odds)
        return missed / (1 + odds), signs * missed

    def deviances_and_scores(self, y: Array, eta: Array) -> tuple[Array, Array]:
        # In place, since a large fit spends most of its time here.
        signs = 2 * y - 1
        eta *= -signs
        odds = np.exp(np.minimum(eta, 700, out=eta), out=eta)
        inverse = odds + 1
        scores = np.divide(odds, inverse, out=odds)
        scores *= signs
        deviances = np.log(inverse, out=inverse)
        deviances *= 2
        return deviances, scores

    def outcome(self, change: float, equation: int = 0) -> str:
        return ratio_phrase(change, f"odds of {self.event}")


FAMILY = Logistic

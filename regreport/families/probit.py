"""Probit regression: an event that happens when a normal score passes zero.

The arithmetic is in logarithms, since statsmodels' Binomial clips the far tails, in which separated data lie.
"""

import numpy as np
from scipy import special

from regreport.engine.summaries import Array
from regreport.families.binary import Binary
from regreport.families.phrases import direction
from regreport.wording import number

_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


class Probit(Binary):
    name = "probit"
    effect_scale = "probits"
    extreme = 4.3

    def link(self, mean: Array) -> Array:
        return np.asarray(special.ndtri(np.clip(mean, 1e-9, 1 - 1e-9)))

    def mean(self, eta: Array, bias: Array | float = 0.0) -> Array:
        return np.asarray(special.ndtr(eta))

    def deviances(self, y: Array, eta: Array) -> Array:
        return np.asarray(-2 * special.log_ndtr((2 * y - 1) * eta))

    def working(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """The information is the expected one, as in R's glm."""
        signs = 2 * y - 1
        toward = np.clip(signs * eta, -24, 24)
        density = -(toward**2) / 2 - _LOG_ROOT_TWO_PI
        ratio = np.exp(density - special.log_ndtr(toward))
        return ratio * np.exp(density - special.log_ndtr(-toward)), signs * ratio

    def deviances_and_scores(self, y: Array, eta: Array) -> tuple[Array, Array]:
        signs = 2 * y - 1
        logs = special.log_ndtr(signs * eta)
        return -2 * logs, signs * np.exp(-(eta**2) / 2 - _LOG_ROOT_TWO_PI - logs)

    def modelled(self, equation: int = 0) -> str:
        return f"the probit of {self.event}"

    def outcome(self, change: float, equation: int = 0) -> str:
        return f"a probit of {self.event} that is {number(abs(change), 3)} {direction(change)}"


FAMILY = Probit

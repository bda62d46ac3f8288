"""A prediction and its interval, in the target's own units. templates/page.js does the same in the page."""

from dataclasses import dataclass

import numpy as np

from regreport.engine.summaries import Array
from regreport.families.base import Family, Tails
from regreport.results.model import Bands
from regreport.results.report import Coverage


@dataclass(frozen=True, kw_only=True)
class Intervals:
    """`variance` is that of the linear predictor, and NaN for a method that has no errors."""

    family: Family
    tails: Tails
    dispersion: float
    bias: float
    bands: Bands | None
    # The least and the most that an end can be.
    limits: tuple[float, float]

    def bias_at(self, eta: Array) -> Array:
        if self.bands and self.bands.bias:
            return np.interp(eta, self.bands.at, self.bands.bias)
        return np.array(self.bias)

    def expected(self, eta: Array) -> Array:
        return self.family.mean(eta, self.bias_at(eta))

    def for_mean(self, eta: Array, variance: Array) -> tuple[Array, Array]:
        ends = (
            self.family.mean(eta + side * self.tails.reach * np.sqrt(variance), self.bias_at(eta)) for side in (-1, 1)
        )
        return self._limited(*self._around(eta, *ends))

    def for_value(self, eta: Array, variance: Array, precisions: Array | float) -> tuple[Array, Array]:
        if self.bands:
            ends = self._from_bands(self.bands, eta, np.nan_to_num(variance), precisions)
        else:
            ends = self.family.prediction_interval(eta, variance, np.divide(self.dispersion, precisions), self.tails)
        transform = self.family.response.transform
        if transform:
            ends = transform.mean(ends[0]), transform.mean(ends[1])
        return self._limited(*(self._around(eta, *ends) if transform or self.bands else ends))

    def _from_bands(self, bands: Bands, eta: Array, variance: Array, precisions: Array | float) -> tuple[Array, Array]:
        centre = error_scale(self.family, eta)
        low, high = (np.interp(centre, bands.at, each) / np.sqrt(precisions) for each in (bands.low, bands.high))
        # Held-out errors already hold what the estimates add to a usual row, but not to one far from the data.
        added = self.tails.reach**2 * np.maximum(variance - bands.variance, 0)
        half = np.sqrt(((high - low) / 2) ** 2 + added * (1 if self.family.least_squares else centre**2))
        return centre + (high + low) / 2 - half, centre + (high + low) / 2 + half

    def _around(self, eta: Array, *ends: Array) -> tuple[Array, Array]:
        figures = np.array([*ends, self.expected(eta)])
        return figures.min(axis=0), figures.max(axis=0)

    def _limited(self, low: Array, high: Array) -> tuple[Array, Array]:
        """An interval that lies past a limit must not shrink to a point, which would claim certainty."""
        (floor, ceiling), half = self.limits, (high - low) / 2
        return np.maximum(np.minimum(low, ceiling - half), floor), np.minimum(np.maximum(high, floor + half), ceiling)


def error_scale(family: Family, eta: Array) -> Array:
    """The prediction on the scale of the response, which a transformed target has not yet left."""
    return eta if family.least_squares else family.mean(eta)


def coverage(predicted: Array, inside: Array, weights: Array) -> Coverage:
    order, fifth = np.argsort(predicted, kind="stable"), len(inside) // 5
    ends = (float(np.average(inside[rows], weights=weights[rows])) for rows in (order[:fifth], order[-fifth:]))
    return Coverage(len(inside), float(np.average(inside, weights=weights)), *(ends if fifth >= 4 else (None, None)))

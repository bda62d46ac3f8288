"""Each predictor's mean effect in the target's own units, as marginaleffects' avg_slopes defines it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from regreport.engine.summaries import Array
from regreport.inference.predictions import MOST_LEVELS, Averages, Focal, Predictions

_CALENDAR_STEPS = (1, 7, 30, 365, 3650)


@dataclass(frozen=True)
class Move:
    """A change in one predictor: a round step in a number, or one from the reference to another level."""

    focal: Focal
    step: float
    level: int = 0

    @property
    def name(self) -> str:
        return f"{self.focal.name}[{self.focal.levels[self.level]}]" if self.focal.is_category else self.focal.name

    def change(self, predictions: Predictions, weights: Array | None = None) -> Averages:
        """A number's step is centred on each row's own value, but kept inside the data."""
        focal = self.focal
        if focal.levels:
            start: Array | float = focal.codes[0]
            return predictions.at({focal: focal.codes[self.level]}, weights) - predictions.at({focal: start}, weights)
        values = predictions.rows.columns[focal.key]
        start = np.maximum(np.minimum(values - self.step / 2, values.max() - self.step), values.min())
        return predictions.at({focal: start + self.step}, weights) - predictions.at({focal: start}, weights)

    def slope(self, predictions: Predictions, change: Averages) -> Averages:
        """For one unit of a number, and for the whole step to a level."""
        if self.focal.levels or predictions.is_constant(self.focal):
            return Averages(change.values / self.step, change.gradients / self.step, change.moved)
        values = predictions.rows.columns[self.focal.key]
        # A logarithm must stay defined on both sides.
        half = np.minimum(1e-4 * values.std(), 1e-3 * values if values.min() > 0 else np.inf)
        low, high = np.maximum(values - half, 0 if values.min() >= 0 else -np.inf), values + half
        weights = (predictions.weights / (high - low))[None]
        return predictions.at({self.focal: high}, weights) - predictions.at({self.focal: low}, weights)


def moves(predictions: Predictions, steps: Mapping[str, float] | None = None) -> Iterator[Move]:
    """`steps` are another model's, to compare it with."""
    for focal in predictions.focals.values():
        if focal.is_category and len(focal.levels) <= MOST_LEVELS:
            yield from (Move(focal, 1.0, level) for level in range(1, len(focal.levels)))
        elif focal.levels and not focal.is_category:
            yield Move(focal, focal.codes[1] - focal.codes[0], 1)
        elif not focal.levels:
            yield Move(focal, (steps or {}).get(focal.name) or _step(predictions, focal))


def usual_spread(values: Array) -> float:
    """About a standard deviation, but not stretched by one wild value."""
    return float(np.ptp(np.quantile(values, [0.1, 0.9]))) / 2.5 or float(values.std())


def rounded(value: float, spread: float) -> float:
    """To as many digits as tell it from others that lie this far apart."""
    return round(float(value), 1 - math.floor(math.log10(spread))) if spread > 0 else float(value)


def _step(predictions: Predictions, focal: Focal) -> float:
    info, most = (
        predictions.frame.spec.table.columns.get(focal.name),
        1.5 * usual_spread(predictions.rows.columns[focal.key]),
    )
    if info and info.kind == "date" and most >= 1:
        return max(step for step in _CALENDAR_STEPS if step <= most)
    return max(10.0 ** math.floor(math.log10(most)), 1.0 if info and info.whole else 0.0)


@dataclass(frozen=True)
class Groups:
    """The rows by one predictor: by its levels, or between some cuts in its values."""

    by: Focal
    # One row of weights for each group that has rows, and that group's position among them all.
    weights: Array
    positions: Array
    cuts: Array

    @staticmethod
    def of(predictions: Predictions, by: Focal, count: int) -> "Groups":
        values, cuts = predictions.rows.columns[by.key], np.zeros(0)
        if by.levels:
            inside = values == np.array(by.codes[:MOST_LEVELS])[:, None]
        else:
            spread = usual_spread(values)
            cuts = np.unique([rounded(cut, spread / 2) for cut in np.quantile(values, np.arange(1, count) / count)])
            cuts = cuts[cuts < values.max()] if cuts[0] < values.max() else np.array([values[values < cuts[0]].max()])
            inside = np.searchsorted(cuts, values) == np.arange(len(cuts) + 1)[:, None]
        positions = np.flatnonzero(inside.any(axis=1))
        weights = inside[positions] * predictions.weights
        return Groups(by, weights / weights.sum(axis=1, keepdims=True), positions, cuts)

"""Layers from arrays, rounded to what a plot can show."""

from typing import Any

import numpy as np

from regreport.engine.summaries import Array
from regreport.results.plots import Layer

_RESOLUTION = 1e-4


def _rounded(values: Any) -> tuple[float, ...]:
    values = np.asarray(values, float)
    finite = values[np.isfinite(values)]
    # An outlier must not cost the other points their precision.
    span = np.ptp(np.sort(finite)[len(finite) // 20 : len(finite) - len(finite) // 20]) if len(finite) else 0.0
    if not span > 0:
        return tuple(float(f"{value:.12g}") for value in values)
    return tuple(np.round(values, -int(np.floor(np.log10(span * _RESOLUTION)))).tolist())


def layer(kind: Any, x: Any = (), y: Any = (), low: Any = (), high: Any = (), **details: Any) -> Layer:
    return Layer(kind, _rounded(x), _rounded(y), _rounded(low), _rounded(high), **details)


def smoother(x: Array, y: Array) -> Layer:
    """Local straight lines, each on the nearest two fifths of the points, with outliers in y pulled in."""
    if len(x) < 10 or not np.ptp(x) > 0:
        return Layer("line")
    grid = np.unique(np.quantile(x, np.linspace(0.01, 0.99, 25)))
    grid = np.unique([*grid, *np.linspace(grid[0], grid[-1], 15)])
    offsets = (x - grid[:, None]) / np.ptp(x)
    distances = np.abs(offsets)
    nearest = min(max(int(0.4 * len(x)), 12), len(x) - 1)
    reach = np.partition(distances, nearest, axis=1)[:, nearest, None] * 1.01 + 1e-9
    scaled = np.minimum(distances / reach, 1)
    weights = 1 - scaled * scaled * scaled
    weights *= weights * weights
    weights /= weights.sum(axis=1, keepdims=True)
    mean_x = (weights * offsets).sum(axis=1)
    leaning = weights * (offsets - mean_x[:, None])
    spread = (leaning * offsets).sum(axis=1) + 1e-3 * reach[:, 0] ** 2

    def fitted(values: Array) -> Array:
        curve: Array = weights @ values - mean_x * (leaning @ values) / spread
        return curve

    near = np.interp(x, grid, fitted(y))
    limit = 6 * np.median(np.abs(y - near))
    return layer("line", grid, fitted(near + np.clip(y - near, -limit, limit)), tone="accent")


def zero_line(x: Array) -> Layer:
    return layer("guide", [x.min(), x.max()], [0, 0], tone="muted")

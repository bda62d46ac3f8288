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


def inner_range(x: Array) -> Array:
    """Nearly all of the range, with ends that no single row sets."""
    ordered, skipped = np.sort(x), min(max(len(x) // 50, 1), max(len(x) // 2 - 2, 0))
    return np.array([ordered[skipped:][:3].mean(), ordered[::-1][skipped:][:3].mean()])


def smoother(x: Array, y: Array) -> Layer:
    """Cleveland's (1979) lowess, each line on the nearest two fifths of the points."""
    from statsmodels.nonparametric.smoothers_lowess import lowess

    low, high = inner_range(x)
    if len(x) < 10 or not high > low:
        return Layer("line")
    # statsmodels takes a small spread in x for none.
    scaled = (x - low) / (high - low)
    at, curve = lowess(y, scaled, frac=min(max(0.4, 12 / len(x)), 1), it=1, delta=0.02).T
    grid = np.linspace(0, 1, 40)
    return layer("line", low + grid * (high - low), np.interp(grid, at, curve), tone="accent")


def zero_line(x: Array) -> Layer:
    return layer("guide", [x.min(), x.max()], [0, 0], tone="muted")


def group_means(x: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """Weighted means in groups along x that each carry about the same weight."""
    order = np.argsort(x, kind="stable")
    share = np.cumsum(weights[order]) / weights.sum()
    groups = int(np.clip(len(x) // 30, 3, 12))
    group = np.searchsorted(np.unique(x[order][np.searchsorted(share, np.arange(1, groups) / groups)]), x)
    totals, x_sums, y_sums = (np.bincount(group, values) for values in (weights, weights * x, weights * y))
    return x_sums[totals > 0] / totals[totals > 0], y_sums[totals > 0] / totals[totals > 0]

"""Prediction intervals from held-out errors: a smooth centre and scale, and quantiles of what those leave."""

import numpy as np
from scipy import special

from regreport.design.response import Transform
from regreport.engine.summaries import Array
from regreport.results.model import Bands

# The knots' places among the predictions, and the nested sets of them that a curve may use.
_SHARES = np.array([0.002, 0.015, 0.06, 0.12, 0.2, 0.35, 0.5, 0.65, 0.8, 0.88, 0.94, 0.985, 0.998])
_NESTED = ([6], [0, 12], [0, 6, 12], [0, 4, 6, 8, 12], [0, 2, 4, 6, 8, 10, 12], list(range(13)))
# A knot's quantiles lean on those of all the rows as if they were this many of its own.
_POOLED_ROWS = 200
_ROWS_PER_KNOT, _FAR = 12, 10


def bands_of(
    predicted: Array, errors: Array, weights: Array, alpha: float, transform: Transform | None, variance: float
) -> Bands:
    """`variance` is the most that the estimates' own errors add to any usual row's."""
    edge = min(2 / len(errors), 0.2)
    places = np.quantile(predicted, edge + _SHARES * (1 - 2 * edge))
    knots = np.unique(places)
    hats, sets = _hats(predicted, knots), [np.unique(places[each]) for each in _NESTED]
    bases = [_hats(knots, each) for each in sets if len(each) == 1 or len(each) * _ROWS_PER_KNOT <= len(errors)]
    least = 1e-3 * np.abs(errors).mean() + 1e-300
    centres, scales = (np.full(len(knots), each) for each in (np.median(errors), np.abs(errors).mean() + least))
    for _ in range(2):
        # No few wild errors decide a shape.
        centre, scale = hats @ centres, hats @ scales
        tamed = np.clip(errors, centre - 6 * scale, centre + 6 * scale)
        centres = _smoothest(hats, bases, tamed, (scales.max() / scale) ** 2)[1]
        sizes = np.abs(tamed - hats @ centres) + least
        basis = _smoothest(hats, bases, np.sqrt(sizes), scales.max() / scale)[0]
        scales = basis @ _scales(hats @ basis, sizes)
    z = (errors - hats @ centres) / (hats @ scales)
    order = np.argsort(z)
    near = (weights[:, None] * (hats + _POOLED_ROWS / len(z)))[order].T
    low, high = np.array([_tails(z[order], each, alpha) for each in near]).T
    biases = None
    if transform and basis.shape[1] > 1:
        local = np.clip(errors.mean() + scales[:, None] * (z - z.mean()), errors.min(), errors.max())
        biases = tuple(np.pad(transform.bias(local).mean(axis=1), 1, "edge").tolist())
    knots, scales = _continued(knots, scales)
    low, high = (np.pad(centres, 1, "edge") + np.pad(each, 1, "edge") * scales for each in (low, high))
    return Bands(tuple(knots.tolist()), tuple(low.tolist()), tuple(high.tolist()), biases, variance)


def _hats(x: Array, knots: Array) -> Array:
    """The basis of broken lines through the knots, which are level beyond the ends."""
    return np.column_stack([np.interp(x, knots, unit) for unit in np.eye(len(knots))])


def _smoothest(hats: Array, bases: list[Array], y: Array, weights: Array) -> tuple[Array, Array]:
    """The basis that BIC prefers, and its fit at each knot."""
    y, middle = y - np.average(y, weights=weights), np.average(y, weights=weights)
    size, weighted = np.abs(y).max() or 1.0, hats.T * weights
    products, pulls, whole = weighted @ hats, weighted @ (y / size), weights @ (y / size) ** 2
    fits = [basis @ np.linalg.lstsq(basis.T @ products @ basis, pulls @ basis)[0] for basis in bases]
    left = np.maximum([whole - fit @ pulls for fit in fits], 1e-12 * whole + 1e-300)
    best = int(np.argmin(len(y) * np.log(left) + max(np.log(len(y)), 6) * np.array([b.shape[1] for b in bases])))
    return bases[best], middle + size * fits[best]


def _scales(basis: Array, sizes: Array) -> Array:
    """The mean size at each knot, by multiplicative steps that keep it positive (Févotte and Idier 2011)."""
    scales = np.full(basis.shape[1], sizes.mean())
    for _ in range(12 if len(scales) > 1 else 0):
        fitted = basis @ scales
        scales = scales * ((sizes / fitted / fitted @ basis + 1e-300) / (1 / fitted @ basis + 1e-300))
    return scales


def _tails(ordered: Array, weights: Array, alpha: float) -> Array:
    """A new row falls below the ith of n with a chance of i / (n + 1). Past the last, tails go on as Student's."""
    one, df = weights @ weights / weights.sum(), min(len(ordered), 10)
    chances, middle = (np.cumsum(weights) + (one - weights) / 2) / (weights.sum() + one), ordered[len(ordered) // 2]
    wanted = np.array([alpha / 2, 1 - alpha / 2])
    stretch = np.maximum(special.stdtrit(df, wanted) / special.stdtrit(df, chances[[0, -1]]), 1)
    tails: Array = middle + (np.interp(wanted, chances, ordered) - middle) * stretch
    return tails


def _continued(knots: Array, scales: Array) -> tuple[Array, Array]:
    """With a far knot at each end, since errors that widen towards an end go on doing so."""
    reach, middle = _FAR * (np.ptp(knots) or 1.0), len(knots) // 2
    growth = [max(scales[end] - scales[middle], 0) / (abs(knots[end] - knots[middle]) or 1.0) for end in (0, -1)]
    return (
        np.array([knots[0] - reach, *knots, knots[-1] + reach]),
        np.array([scales[0] + growth[0] * reach, *scales, scales[-1] + growth[1] * reach]),
    )

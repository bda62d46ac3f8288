"""Rows that a high-breakdown fit finds out of line, and which of those look like mistakes rather than long tails."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from regreport.design.batches import SAMPLING
from regreport.engine.summaries import Array
from regreport.estimators.resistant import mm_fit
from regreport.inference.bench import Bench, Scale, Shape, orthonormal
from regreport.inference.deletion import Slopes, material_changes

# On clean data, about this share of reports has a row so far out.
OUTLIER_BELOW = 0.02
_GAP, _MOST_NAMED = 1.4, 50


@dataclass(frozen=True)
class Outliers:
    """Ids of rows. The suspects are those that stand apart or pull hard, the strongest first."""

    rows: Array
    suspects: Array
    heavy_tails: bool = False
    # Whether the suspects change a conclusion or most of the error, on the scale that they were judged on.
    matter: bool = False


NO_OUTLIERS = Outliers(np.zeros(0, np.int64), np.zeros(0, np.int64))


@dataclass(frozen=True)
class _Clean:
    """Least squares on some rows, as it sees all of them."""

    slopes: Slopes
    sigma: float
    fitted: Array
    # Each row's error in units of its own standard deviation, as a prediction if it is not among them.
    z: Array
    # By how many standard errors each other row would move a slope if it joined.
    pulls: Array

    @staticmethod
    def of(x: Array, y: Array, clean: Array) -> "_Clean":
        inverse = np.linalg.inv(x[clean].T @ x[clean] + 1e-9 * np.eye(x.shape[1]))
        params, moves = inverse @ (y[clean] @ x[clean]), x @ inverse
        errors, leverage, df = y - x @ params, np.einsum("ij,ij->i", moves, x), int(clean.sum()) - x.shape[1]
        sigma, spreads = np.sqrt(errors[clean] @ errors[clean] / df), np.sqrt(inverse.diagonal())
        z = np.abs(errors) / sigma / np.sqrt(np.where(clean, np.maximum(1 - leverage, 1e-6), 1 + leverage))
        pulls = np.abs(moves / spreads)[:, 1:].max(axis=1, initial=0) * np.abs(errors) / sigma / (1 + leverage)
        return _Clean(Slopes(params, sigma * spreads, df), sigma, x @ params, z, pulls)


def outliers(bench: Bench, shape: Shape, scale: Scale, aside: Array | None = None) -> Outliers:
    """`aside` holds the rows that an earlier look found, which saves searching afresh."""
    plain = scale.family.least_squares and not scale.logged
    y = bench.y if plain else np.log(bench.y + (bench.y.min() <= 0))
    root = np.ones(len(bench)) if SAMPLING in bench.block.columns else np.sqrt(bench.weights)
    x, y, ids = bench.matrix(shape) * root[:, None], (y - np.median(y)) * root, bench.block.rows
    x /= np.maximum(np.linalg.norm(x, axis=0), 1e-300)
    q = orthonormal(x)
    if not is_roomy(len(y), q.shape[1]):
        return NO_OUTLIERS
    x = x if q.shape[1] == x.shape[1] else x[:, np.abs(np.diag(np.linalg.qr(x, mode="r"))) > 1e-7]
    params, size = mm_fit(q, y, trusted=None if aside is None else ~np.isin(ids, aside))
    # A row that can bend the fit to itself must earn its place against the others.
    clean = (np.abs(y - q @ params) <= 3 * size) & (np.einsum("ij,ij->i", q, q) < 0.7)
    if size < 1e-9 * y.std() or clean.all() or clean.sum() < x.shape[1] + 4:
        return NO_OUTLIERS
    cutoff = -special.stdtrit(clean.sum() - x.shape[1], OUTLIER_BELOW / 2 / len(y))
    # With few rows to a coefficient, most of them can be fitted closely by chance.
    cutoff *= max(5 * x.shape[1] / len(y), 1)
    fit = _Clean.of(x, y, clean)
    long_tails = np.count_nonzero(fit.z > 3)
    fit = _Clean.of(x, y, clean := clean | (fit.z < cutoff))
    apart = _apart(fit.z, 1.1 * cutoff)
    z = fit.z / _local_sizes(fit, ~apart)
    far = ((z > cutoff) | (apart & (fit.pulls > 3 * cutoff))) & ~clean
    heavy = bool(long_tails - apart.sum() >= 3 + 0.01 * len(y) and np.count_nonzero(far & ~apart) >= 2)
    named = far & ((apart & ((apart.sum() > 2) | (not heavy))) | (fit.pulls > (3 if heavy else 1)))
    if not 0 < named.sum() <= _MOST_NAMED:
        return Outliers(ids[far], ids[:0], heavy or bool(named.any()))
    before, after = _Clean.of(x, y, np.ones(len(y), bool)), _Clean.of(x, y, ~named)
    changes = material_changes(before.slopes, after.slopes, bench.frame.spec.options.alpha, np.arange(1, x.shape[1]))
    if named.sum() <= 3:
        matter = bool(changes) or after.sigma < (0.5 if heavy else 0.7) * before.sigma
    else:
        # Many far rows are more often a real kind of case, such as holidays, so they must do far more harm.
        swayed = np.sqrt(np.mean((before.fitted - after.fitted)[~named] ** 2)) > 0.25 * y[~named].std()
        matter = bool(changes and swayed) or (after.sigma < before.sigma / 3 and named.mean() < 0.06)
        heavy |= not matter
    suspects = ids[named][np.argsort(-(fit.pulls * z)[named])]
    return Outliers(ids[far], suspects, heavy, bool(matter))


def is_roomy(rows: int, rank: int) -> bool:
    return rows >= max(3 * rank, 10)


def _apart(z: Array, cutoff: float) -> Array:
    """The largest set of far rows that a gap parts from all the rest."""
    ordered = np.sort(z)[::-1]
    gaps = np.flatnonzero((ordered[:-1] > cutoff) & (ordered[:-1] > _GAP * ordered[1:]))
    apart: Array = z >= (ordered[gaps[-1]] if len(gaps) else np.inf)
    return apart


def _local_sizes(fit: _Clean, usual: Array) -> Array:
    """How much larger than overall the errors are around each row's prediction."""
    order = np.flatnonzero(usual)[np.argsort(fit.fitted[usual])]
    # The groups shrink towards the ends, where the spread changes fastest.
    ends = [15 * 2**k for k in range(12) if 45 * 2**k <= len(order)]
    bins = np.split(order, [*ends, *(len(order) - end for end in ends[::-1])])
    middles, sizes = ([np.median(values[rows]) for rows in bins] for values in (fit.fitted, fit.z))
    overall, local = max(np.median(fit.z[usual]), 1e-9), np.interp(fit.fitted, middles, sizes)
    if len(bins) > 2 and sizes[-1] > 1.6 * overall and middles[-1] > middles[0]:
        # Errors that plainly widen go on doing so past the last group.
        beyond = np.maximum(fit.fitted - middles[-1], 0) * (sizes[-1] - sizes[0]) / (middles[-1] - middles[0])
        local += np.clip(beyond, 0, 2 * sizes[-1])
    relative: Array = np.maximum(local / overall / 1.3, 1)
    return relative

"""MM regression (Yohai 1987): a fit that half the rows cannot break, and that is 95% efficient on normal errors.

As in robustbase::lmrob, an S-estimate gives the start and the scale, and both stages use Tukey's bisquare.
"""

import numpy as np

from regreport import limits
from regreport.design.batches import Batch
from regreport.engine.summaries import Array
from regreport.errors import InputError
from regreport.estimators.training import Trainer

FOR_SCALE, FOR_EFFICIENCY = 1.54764, 4.685061
_START_ROWS, _ROWS_AT_ONCE = 2000, 8192


def bisquare_weights(z: Array, tuning: float = FOR_EFFICIENCY) -> Array:
    weights: Array = np.maximum(1 - (z / tuning) ** 2, 0) ** 2
    return weights


def m_scale(errors: Array, rank: int, scale: float = 0.0, steps: int = 200) -> float:
    scale = scale or float(np.median(np.abs(errors))) / 0.6745
    for _ in range(steps if scale else 0):
        inside = np.maximum(1 - (errors / (FOR_SCALE * scale)) ** 2, 0)
        factor = np.sqrt(2 * (len(errors) - inside**2 @ inside) / (len(errors) - rank))
        scale *= factor
        if abs(factor - 1) < 1e-9 or scale < 1e-200:
            break
    return scale


def _step(q: Array, errors: Array, weights: Array) -> Array:
    """Weighted least squares. A direction that no weighted row informs stays where it is."""
    pieces = (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(q), _ROWS_AT_ONCE))
    products = sum((rows := q[each] * np.sqrt(weights[each, None])).T @ rows for each in pieces)
    return np.linalg.solve(products + 1e-10 * np.eye(q.shape[1]), (weights * errors) @ q)


def _descended(q: Array, y: Array, params: Array, steps: int, tolerance: float) -> tuple[float, Array]:
    scale = m_scale(errors := y - q @ params, len(params), steps=5)
    for _ in range(steps if scale else 0):
        params = params + (change := _step(q, errors, bisquare_weights(errors / scale, FOR_SCALE)))
        scale = m_scale(errors := y - q @ params, len(params), scale, steps=1)
        if not np.linalg.norm(change) > tolerance * scale:
            break
    return m_scale(errors, len(params), scale, 200 if steps > 10 else 8), params


def _starts(q: Array, y: Array, subsets: int, kept: int, trusted: Array | None) -> list[Array]:
    """Least squares on all rows, on those that are typical in one way or another, and on the best of some tiny sets."""
    plain = _step(q, y, np.ones(len(y)))
    errors, (n, rank) = y - q @ plain, q.shape
    distances = (np.einsum("ij,ij->i", q, q), np.abs(y - np.median(y)), np.abs(q @ plain - np.median(q @ plain)))
    chosen = [trusted] if trusted is not None else [each <= np.quantile(each, 0.75) for each in distances]
    starts = [plain, *(plain + _step(q, errors, rows * 1.0) for rows in chosen)]
    if subsets:
        rows = np.random.default_rng(0).integers(n, size=(subsets, rank + rank // 3))
        small = q[rows].swapaxes(1, 2)
        steps = np.linalg.solve(small @ q[rows] + 1e-10 * np.eye(rank), small @ errors[rows][..., None])[..., 0]
        misses = np.median(np.abs(errors[:: n // 400 + 1] - steps @ q[:: n // 400 + 1].T), axis=1)
        starts += list(plain + steps[np.argsort(misses)[:kept]])
    return starts


def mm_fit(q: Array, y: Array, thorough: bool = False, trusted: Array | None = None) -> tuple[Array, float]:
    """The parameters of orthonormal columns, and the errors' scale. `trusted` rows save most of the search."""
    some, rank = slice(None, None, len(y) // max(_START_ROWS, 20 * q.shape[1]) + 1), q.shape[1]
    subsets, kept = (min(3000, 10**7 // rank**2), 60) if thorough else (150 * (trusted is None and rank <= 30), 3)
    starts = _starts(q[some], y[some], subsets, kept, None if trusted is None else trusted[some])
    tried = sorted((_descended(q[some], y[some], start, 3, 0.1) for start in starts), key=lambda each: each[0])
    steps, tolerance = (500, 1e-6) if thorough else (10, 0.1)
    starts, large = [params for _, params in tried[: 10 if thorough else 1]], thorough and some.step > 1
    if large:
        # Only the best goes on to all the rows. The scale is at its least there, so a rough fit gives it exactly.
        settled = (_descended(q[some], y[some], params, 50, 0.01)[1] for params in starts)
        starts = [min(settled, key=lambda params: m_scale(y - q @ params, rank, steps=10))]
    best = (_descended(q, y, params, steps, 0.03 if large else tolerance) for params in starts)
    scale, params = min(best, key=lambda each: each[0])
    for _ in range(steps if scale else 0):
        params = params + (change := _step(q, errors := y - q @ params, bisquare_weights(errors / scale)))
        if not np.linalg.norm(change) > tolerance * scale:
            break
    return params, scale


def resistant_fit(trainer: Trainer) -> tuple[Array, float]:
    """The parameters and the scale, for a trainer's rows, which it holds in memory."""
    start, n = trainer.triangle.solve(trainer.all_columns), trainer.triangle.n
    if n * start.rank > limits.HELD_CELLS:
        raise InputError(
            f"A robust fit holds all rows in memory, and {n:,} rows by {start.rank:,} coefficients is past the limit "
            f"of {limits.HELD_CELLS:,} cells. Use fewer rows or predictors."
        )
    if start.sse <= trainer.triangle.noise or not start.rank or n <= start.rank:
        return start.params, 0.0
    root, params = start.root, start.params

    def gather(batch: Batch) -> list[Array]:
        return [np.column_stack([batch.x @ root, batch.y - batch.x @ params]) * np.sqrt(batch.weights_or_ones)[:, None]]

    rows = np.concatenate(trainer.design.summarise(gather))
    change, scale = mm_fit(rows[:, :-1], rows[:, -1], thorough=True)
    if scale < 1e-9 * np.abs(rows[:, -1]).mean():
        raise InputError(
            "Half the rows or more lie exactly on one fit, so a robust fit has no scale. Use --method mae."
        )
    return params + root @ change, scale

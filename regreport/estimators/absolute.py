"""Least absolute errors, plain or relative, solved exactly as a linear programme on the rows close to the fit.

The others keep their side, which is checked afterwards (Portnoy and Koenker 1997).
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regreport import limits
from regreport.design.batches import Batch, Design
from regreport.engine.matrix import Cross
from regreport.engine.reduction import Reduction
from regreport.engine.summaries import Array
from regreport.engine.triangle import Solution, upper_factor
from regreport.errors import InputError
from regreport.estimators.orthonormal import Orthonormal
from regreport.estimators.training import Trainer

_MOST_STEPS = 20
# Where a range of fits is equally good, as between two middle rows, so slight a lean takes the lowest.
_LEAN = 1e-5


@dataclass(frozen=True)
class _Errors:
    """Each row's weighted error at some parameters. It holds no rows, so it can travel to them."""

    params: Array
    relative: bool

    def weights(self, batch: Batch) -> Array | None:
        return batch.weights_or_ones / np.abs(batch.y) if self.relative else batch.weights

    def __call__(self, batch: Batch) -> Array:
        errors: Array = batch.y - batch.x @ self.params
        return errors if (weights := self.weights(batch)) is None else errors * weights

    def reduced(self, batch: Batch) -> Reduction:
        weights = self.weights(batch)
        return Reduction.of(batch.x, np.zeros(len(batch)), None if weights is None else weights**2)

    def slopes(self, width: float, batch: Batch) -> tuple[list[Array], Array, Cross]:
        """The errors' sizes, the gradient of their sum, and the cross-products of the rows within `width`."""
        errors, weights = self(batch), self.weights(batch)
        inside = np.flatnonzero((sizes := np.abs(errors)) < width)
        near = batch.x[inside].scaled(None if weights is None else weights[inside])
        return (
            [sizes],
            batch.x.transposed_times(np.sign(errors) * (1 if weights is None else weights)),
            near.cross(near),
        )

    def close(
        self, q: Orthonormal, band: float, lean: float, also: Array, batch: Batch
    ) -> tuple[list[Array], list[Array], Array]:
        """The rows that could change sides, as their places and [Q errors], and the pull of the others."""
        errors, rows = self(batch), q.rows(batch.x, self.weights(batch))
        close = (errors**2 <= band**2 * rows.inner(rows)) | np.isin(batch.block.order, also)
        pull = rows.transposed_times(np.where(close, 0.0, np.where(errors < 0, -1.0, 1.0)) - lean)
        kept = np.flatnonzero(close)
        return [batch.block.order[kept]], [np.column_stack([rows[kept].full(), errors[kept]])], pull

    def crossed(self, after: "_Errors", slack: float, batch: Batch) -> list[Array]:
        return [batch.block.order[np.where(self(batch) < 0, -1, 1) * after(batch) < -slack]]


def least_absolute(trainer: Trainer, relative: bool) -> Array:
    triangle, design = trainer.triangle, trainer.design.for_many_passes(trainer.triangle.n)
    solution = triangle.solve(trainer.all_columns)
    if solution.sse <= triangle.noise or not solution.rank:
        return solution.params
    errors = _Errors(solution.params, relative)
    if relative or not np.isclose(triangle.weight, triangle.n, rtol=1e-12):
        r = design.summarise(errors.reduced).triangle(triangle.centre).r
        solution = replace(solution, r=upper_factor(r[:, solution.columns]))
    close_rows = 2 * solution.rank + int(np.sqrt(triangle.n * solution.rank) / 2)
    errors, sizes = _nearly_least(design, errors, solution, close_rows)
    return _least(design, errors, sizes, Orthonormal.of(solution, design.encoding), close_rows)


def _smallest(sizes: Array, count: int) -> float:
    """The size that so many rows are within."""
    return float(np.partition(sizes, count)[count]) if count < len(sizes) else np.inf


def _nearly_least(design: Design, errors: _Errors, solution: Solution, close_rows: int) -> tuple[_Errors, Array]:
    """Newton's method, where the rows near the fit stand in for the curvature that an absolute value lacks."""
    root, best, step = solution.root, errors, np.zeros(solution.rank)
    width = np.sqrt(solution.sse / solution.triangle.n) / 10
    sizes = np.array([np.inf])
    for _ in range(_MOST_STEPS):
        parts, gradient, near = design.summarise(partial(errors.slopes, width))
        if (found := np.concatenate(parts)).sum() < sizes.sum():
            best, sizes = errors, found
            # The floor is for a rare level that has no row near the fit.
            curvature = root.T @ near.full(design.encoding.positions) @ root
            curvature += 0.05 * max((sizes < width).mean(), close_rows / len(sizes)) * np.eye(len(curvature))
            step = np.linalg.solve(curvature, gradient @ root) * width
            width = _smallest(sizes, min(max(len(sizes) // 20, 4 * close_rows), len(sizes) // 2))
        else:
            step = step / 3
        if not np.linalg.norm(step) / np.sqrt(len(sizes)) > _smallest(sizes, close_rows) / 8:
            break
        errors = replace(best, params=best.params + root @ step)
    return best, sizes


def _least(design: Design, errors: _Errors, sizes: Array, q: Orthonormal, close_rows: int) -> Array:
    from scipy.optimize import linprog

    # Columns and errors of unit size keep the solver's tolerances meaningful.
    n, rank, unit = len(sizes), q.root.shape[1], np.median(sizes[sizes > 1e-9 * sizes.mean()])
    also = np.zeros(0, np.int64)
    while min(close_rows, n) * rank <= limits.HELD_CELLS:
        band = _smallest(sizes, close_rows) * np.sqrt(n / rank)
        places, parts, pull = design.summarise(partial(errors.close, q, min(band, 1e150), _LEAN / n, also))
        rows, repeats = np.unique(np.concatenate(parts), axis=0, return_counts=True)
        if len(rows) < rank and close_rows < n:
            close_rows *= 2
            continue
        x, pull = rows[:, :-1].T * np.sqrt(n), pull * np.sqrt(n)
        bounds = np.column_stack([-repeats, repeats])
        answer = linprog(-rows[:, -1] / unit, A_eq=x, b_eq=-pull, bounds=bounds, options={"presolve": False})
        if answer.status == 0:
            after = replace(errors, params=errors.params - q.root @ answer.eqlin.marginals * unit * np.sqrt(n))
            crossed = np.concatenate(design.summarise(partial(errors.crossed, after, 1e-9 * unit)))
            if not len(crossed := np.setdiff1d(crossed, np.concatenate(places))):
                return after.params
            if len(crossed) < close_rows:
                also = np.union1d(also, crossed)
                continue
        elif close_rows >= n:
            break
        close_rows *= 2
    raise InputError(
        "The absolute-loss fit did not converge on these data. Look for extreme values, or use --method plain."
    )

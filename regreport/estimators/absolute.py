"""Least absolute errors, plain or relative, solved exactly as a linear programme. This fit holds all its rows."""

import numpy as np

from regreport import limits
from regreport.design.batches import Batch
from regreport.engine.summaries import Array
from regreport.engine.triangle import solve_upper, upper_factor
from regreport.errors import InputError
from regreport.estimators.training import Trainer


def least_absolute(trainer: Trainer, relative: bool) -> Array:
    start = trainer.triangle.solve(trainer.all_columns)
    columns, params = start.columns, start.params
    if trainer.triangle.n * len(columns) > limits.ABSOLUTE_LOSS_CELLS:
        raise InputError(
            f"An exact absolute-loss fit holds all rows in memory, and {trainer.triangle.n:,} rows by {len(columns):,} "
            f"coefficients is past the limit of {limits.ABSOLUTE_LOSS_CELLS:,} cells. Use fewer rows or predictors."
        )

    def gather(batch: Batch) -> list[Array]:
        weights = batch.weights_or_ones
        rows = np.column_stack([batch.x.full()[:, columns], batch.y - batch.x @ params])
        return [rows * (weights / np.abs(batch.y) if relative else weights)[:, None]]

    parts = trainer.design.summarise(gather)
    # Orthonormal columns and a response of unit size keep the solver's tolerances meaningful.
    r = upper_factor(np.concatenate([upper_factor(part[:, :-1]) for part in parts])) / np.sqrt(trainer.triangle.n)
    y = np.concatenate([part[:, -1] for part in parts])
    if start.sse <= trainer.triangle.noise or not len(columns):
        return params
    x, inverse, at = np.empty((len(y), len(columns))), solve_upper(r, np.eye(len(r))), len(y)
    while parts:
        part = parts.pop()
        x[at - len(part) : at], at = part[:, :-1] @ inverse, at - len(part)
    size = np.median(np.abs(y)) or np.abs(y).mean()
    correction = np.zeros(len(params))
    correction[columns] = inverse @ _median_fit(x, y / size) * size
    result: Array = params + correction
    return result


def _median_fit(x: Array, y: Array) -> Array:
    """Only rows close to the fit need the solver. The others keep their side, which is checked afterwards.

    The preprocessing is Portnoy and Koenker's (1997).
    """
    from scipy.optimize import linprog

    errors = y - x @ _nearly_median_fit(x, y)
    by_distance = np.argsort(np.abs(errors) / np.sqrt(np.einsum("ij,ij->i", x, x)))
    free = np.zeros(len(y), bool)
    size = 2 * x.shape[1] + int(np.sqrt(x.size) / 2)
    while True:
        free[by_distance[:size]] = True
        sides = np.where(free, 0.0, np.where(errors < 0, -1.0, 1.0))
        answer = linprog(-y[free], A_eq=x[free].T, b_eq=-(sides @ x), bounds=(-1, 1), options={"presolve": False})
        if answer.status == 0:
            params: Array = -answer.eqlin.marginals
            crossed = sides * (y - x @ params) < -1e-9
            if not crossed.any():
                return params
            if crossed.sum() < size:
                free |= crossed
                continue
        elif free.all():
            raise InputError(
                "The absolute-loss fit did not converge on these data. Look for extreme values, or use --method plain."
            )
        size *= 2


def _nearly_median_fit(x: Array, y: Array) -> Array:
    params = np.zeros(x.shape[1])
    for width in np.geomspace(0.5, 1e-3, 20):
        weights = 1 / np.maximum(np.abs(y - x @ params), width)
        gram = sum(
            (rows := x[i : i + 8192] * np.sqrt(weights[i : i + 8192, None])).T @ rows for i in range(0, len(y), 8192)
        )
        # Overshooting speeds up reweighting, which otherwise creeps.
        params = params + 1.7 * (np.linalg.lstsq(gram, (weights * y) @ x)[0] - params)
    return params

"""Least absolute errors, plain or relative, solved exactly as a linear programme. This fit holds all its rows."""

import numpy as np

from regreport import limits
from regreport.data.design import Batch
from regreport.data.summaries import Array
from regreport.errors import InputError
from regreport.models.factor import solve_upper, triangle
from regreport.models.training import Trainer


def least_absolute(trainer: Trainer, relative: bool) -> Array:
    start = trainer.factor.solve(trainer.all_columns)
    columns, beta = start.columns, start.beta
    if trainer.factor.n * len(columns) > limits.ABSOLUTE_LOSS_CELLS:
        raise InputError(
            f"An exact absolute-loss fit holds all rows in memory, and {trainer.factor.n:,} rows by {len(columns):,} "
            f"coefficients is past the limit of {limits.ABSOLUTE_LOSS_CELLS:,} cells. Use fewer rows or predictors."
        )

    def gather(batch: Batch) -> list[Array]:
        weights = np.ones(len(batch)) if batch.weights is None else batch.weights
        rows = np.column_stack([batch.x.full()[:, columns], batch.y - batch.x @ beta])
        return [rows * (weights / np.abs(batch.y) if relative else weights)[:, None]]

    parts = trainer.design.summarise(gather)
    # Orthonormal columns and a response of unit size keep the solver's tolerances meaningful.
    r = triangle(np.concatenate([triangle(part[:, :-1]) for part in parts])) / np.sqrt(trainer.factor.n)
    y = np.concatenate([part[:, -1] for part in parts])
    if start.sse <= trainer.factor.noise or not len(columns):
        return beta
    x, inverse, at = np.empty((len(y), len(columns))), solve_upper(r, np.eye(len(r))), len(y)
    while parts:
        part = parts.pop()
        x[at - len(part) : at], at = part[:, :-1] @ inverse, at - len(part)
    size = np.median(np.abs(y)) or np.abs(y).mean()
    correction = np.zeros(len(beta))
    correction[columns] = inverse @ _median_fit(x, y / size) * size
    result: Array = beta + correction
    return result


def _median_fit(x: Array, y: Array) -> Array:
    """Only rows close to the fit need the solver. The others keep their side, which is checked afterwards."""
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
            beta: Array = -answer.eqlin.marginals
            crossed = sides * (y - x @ beta) < -1e-9
            if not crossed.any():
                return beta
            if crossed.sum() < size:
                free |= crossed
                continue
        elif free.all():
            raise InputError(f"The absolute-loss fit found no solution: {answer.message}")
        size *= 2


def _nearly_median_fit(x: Array, y: Array) -> Array:
    beta = np.zeros(x.shape[1])
    for width in np.geomspace(0.5, 1e-3, 20):
        weights = 1 / np.maximum(np.abs(y - x @ beta), width)
        gram = sum(
            (rows := x[i : i + 8192] * np.sqrt(weights[i : i + 8192, None])).T @ rows for i in range(0, len(y), 8192)
        )
        # Overshooting speeds up reweighting, which otherwise creeps.
        beta = beta + 1.7 * (np.linalg.lstsq(gram, (weights * y) @ x)[0] - beta)
    return beta

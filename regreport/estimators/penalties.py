"""Ridge, lasso and elastic net on reduced rows, with lambda on glmnet's scale (Friedman, Hastie and Tibshirani
2010).
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from regreport.engine.summaries import Array
from regreport.engine.triangle import Triangle

GRID_POINTS = 60
# Up to this many columns, a whole path is quickest found exactly, one sign at a time.
_FEW_COLUMNS = 100
_MOST_SWEEPS, _MOST_SIGN_CHANGES = 1000, 10


@dataclass(frozen=True)
class Penalty:
    """The penalty on standardized columns. `triangle` supplies their scales, so it must be of the training rows."""

    triangle: Triangle
    intercept: bool
    l1_ratio: float
    # glmnet standardizes a linear response too, which divides the ridge part by its spread.
    response_scale: float
    # Called if the solver reaches its cap.
    stall: Callable[[], None]

    @cached_property
    def columns(self) -> Array:
        return np.flatnonzero(self.triangle.spreads[:-1])

    @cached_property
    def scales(self) -> Array:
        scales: Array = self.triangle.spreads[self.columns]
        return scales

    def grid(self, gradient: Array) -> Array:
        """Lambdas down from the first that keeps no column, given X'(y - fit) for that empty model."""
        top = np.abs(gradient[self.columns] / self.scales).max(initial=0) / self.triangle.weight or 1.0
        span = 1e-4 if self.triangle.n > len(self.columns) else 1e-2
        # A ridge keeps every column, so its grid must start far higher to reach the empty model.
        return np.geomspace(top * (1 + 1e-9) / max(self.l1_ratio, 1e-3), top * span, GRID_POINTS)

    def size(self, params: Array, strength: float) -> float:
        """The penalty, in the units of half a sum of squares."""
        standardized = params[self.columns] * self.scales
        ridge = (1 - self.l1_ratio) / (2 * self.response_scale) * (standardized @ standardized)
        return float(strength * self.triangle.weight * (self.l1_ratio * np.abs(standardized).sum() + ridge))

    def minimise(self, r: Array, y: Array, strengths: Array, exact: bool, start: Array | None = None) -> Array:
        """For each falling lambda, the coefficients that minimise |y - r b|²/2 plus the penalty.

        `r` is upper triangular.
        """
        params = np.zeros((r.shape[1], len(strengths)))
        # Only the first row involves the intercept, which can always fit that row exactly.
        x, rest = r[int(self.intercept) :, self.columns] / self.scales, y[int(self.intercept) :]
        if x.size and rest.any():
            standardized_start = None if start is None else start[self.columns] * self.scales
            standardized = self._standardized(x, rest, strengths * self.triangle.weight, exact, standardized_start)
            params[self.columns] = standardized / self.scales[:, None]
        if self.intercept:
            params[0] = (y[0] - r[0] @ params) / r[0, 0]
        return params

    def _standardized(self, x: Array, y: Array, strengths: Array, exact: bool, start: Array | None) -> Array:
        ridge = (1 - self.l1_ratio) / self.response_scale
        if not self.l1_ratio or not strengths.any():
            left, values, right = np.linalg.svd(x, full_matrices=False)
            real = (values > 1e-10 * values[0])[:, None]
            shrunk = np.where(real, values[:, None] / (values[:, None] ** 2 + ridge * strengths), 0)
            solved: Array = right.T @ (shrunk * (left.T @ y)[:, None])
            return solved
        rough, close = None, np.zeros(len(strengths), bool)
        products, pulls = x.T @ x, x.T @ y
        if x.shape[1] > _FEW_COLUMNS:
            rough, close = _descended(x, y, products, strengths, self.l1_ratio, ridge, start)
        path = [np.zeros(x.shape[1]) if start is None else start]
        for i, strength in enumerate(strengths.tolist()):
            found = path[-1] if rough is None else rough[:, i]
            if exact or not close[i]:
                found, converged = _by_signs(products, pulls, strength * self.l1_ratio, strength * ridge, found)
                if not converged:
                    self.stall()
            path.append(found)
        return np.array(path[1:]).T


def _descended(
    x: Array, y: Array, products: Array, strengths: Array, lasso: float, ridge: float, start: Array | None
) -> tuple[Array, Array]:
    """Coordinate descent, and where it came close. It copes with many columns, but creeps if they are correlated."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import enet_path

    x, tall = np.asfortranarray(x), len(x) >= x.shape[1]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        _, path, _, sweeps = enet_path(
            x,
            np.ascontiguousarray(y),
            l1_ratio=lasso / (lasso + ridge),
            alphas=strengths * (lasso + ridge) / len(x),
            precompute=np.ascontiguousarray(products) if tall else False,
            Xy=x.T @ y if tall else None,
            coef_init=start,
            check_input=False,
            return_n_iter=True,
            max_iter=_MOST_SWEEPS,
            tol=1e-4,
        )
    return path, np.array(sweeps) < _MOST_SWEEPS


def _by_signs(products: Array, pulls: Array, lasso: float, ridge: float, near: Array) -> tuple[Array, bool]:
    """The exact minimum, and whether it was reached.

    With the signs known the problem is linear: solve it, and mend one sign at a time.

    This is feature-sign search (Lee, Battle, Raina and Ng 2007).
    """
    params, signs = near.copy(), np.sign(near)
    # A trace of ridge gives aliased columns a direction to leave by.
    hessian = products + np.diag(ridge + 1e-13 * products.diagonal())
    for _ in range(_MOST_SIGN_CHANGES * (len(params) + 1)):
        if len(kept := signs.nonzero()[0]):
            pull = (pulls - products @ params - lasso * signs - ridge * params)[kept]
            step = lapack.dgesv(hessian.take(kept, 0).take(kept, 1), pull)[2]
            room = np.where(step * signs[kept] < 0, -params[kept] / step, 1.0)
            params[kept] += min(room[first := room.argmin()], 1) * step
            if room[first] < 1:
                params[kept[first]] = signs[kept[first]] = 0
                continue
        left = (pulls - products @ params) * (signs == 0)
        if not abs(left[strongest := np.abs(left).argmax()]) > lasso * (1 + 1e-9):
            return params, True
        signs[strongest] = np.sign(left[strongest])
    return params, False

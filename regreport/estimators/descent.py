"""Maximising likelihoods, many at a time, in as few passes over the rows as possible.

Each pass gives every unfinished model its deviance and gradient. The Hessian costs far more, so it is inherited
and corrected by BFGS, and measured afresh only for a model whose progress has slowed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import lapack

from regreport.design.batches import Batch, Design
from regreport.engine.summaries import Array, Extent
from regreport.engine.triangle import Triangle, solve_upper
from regreport.families.base import Family
from regreport.families.parameters import Parameters

_MOST_PASSES = 100


@dataclass(frozen=True)
class Point:
    """Parameters, and the log-likelihood around them. The Hessian is of its negative, and covers every parameter."""

    params: Array
    deviance: float
    gradient: Array
    hessian: Array
    # The largest linear predictor, either way, that any row is given.
    extreme: float = 0.0
    converged: bool = True

    def quadratic(self, n: int) -> Triangle:
        """The least-squares problem whose sum of squares is the deviance around here, up to a constant."""
        r = np.zeros((len(self.params) + 1,) * 2)
        r[:-1, :-1] = root = cholesky(self.hessian)
        r[:, -1] = *(root @ self.params + solve_upper(root, self.gradient, transposed=True)), 1.0
        return Triangle(r, n, np.zeros(len(root)), 0.0)


# Given a point, the parameters that maximise its quadratic approximation.
Propose = Callable[[Point], Array]


def cholesky(hessian: Array) -> Array:
    """An upper triangular root. Aliased or separated columns need a trace of ridge to have one."""
    scales = np.sqrt(np.maximum(np.diag(hessian), 1e-300))
    scaled = hessian / scales / scales[:, None]
    for ridge in (1e-14, 1e-10, 1e-6, 1.0, len(scaled)):
        root, failed = lapack.dpotrf(scaled + ridge * np.eye(len(scaled)))
        if not failed:
            break
    upper: Array = root * scales
    return upper


def on_parameters(free: Array) -> Propose:
    def propose(point: Point) -> Array:
        params = np.zeros(len(point.params))
        params[free] = point.params[free]
        if len(free):
            root = cholesky(point.hessian[np.ix_(free, free)])
            pull = (point.gradient + point.hessian @ (point.params - params))[free]
            params[free] += solve_upper(root, solve_upper(root, pull, transposed=True))
        return params

    return propose


class Search:
    """One model's way to its maximum. It starts from a guess that `near` suggests, and falls back on `safe`."""

    def __init__(
        self,
        propose: Propose,
        near: Point,
        safe: Point,
        enough: Callable[[float], float],
        penalty: Callable[[Array], float] = lambda _: 0.0,
    ) -> None:
        self._propose, self._enough, self._penalty = propose, enough, penalty
        self.point, self.trial = safe, propose(near)
        self._inherited: Array | None = near.hessian
        self.gain, self.wants_hessian, self.done = np.inf, False, False

    def advance(self, deviance: float, gradient: Array, hessian: Array | None, extreme: float) -> None:
        old, inherited, self._inherited = self.point, self._inherited, None
        cost = old.deviance / 2 + self._penalty(old.params)
        # A gain can be real and yet smaller than the rounding of the deviance.
        if deviance / 2 + self._penalty(self.trial) <= cost + (cost + 1) * (
            1e-7 if self.gain < 1e-7 * (cost + 1) else 1e-13
        ):
            if hessian is None:
                hessian = _corrected(old, self.trial, gradient) if inherited is None else inherited
            self.point = Point(self.trial, deviance, gradient, hessian, extreme)
        elif inherited is None:
            self.trial, self.wants_hessian = (old.params + self.trial) / 2, True
            return
        self.trial = self._propose(self.point)
        step = self.trial - self.point.params
        gain = step @ (self.point.gradient - self.point.hessian @ step / 2)
        gain += self._penalty(self.point.params) - self._penalty(self.trial)
        self.wants_hessian, self.gain = gain > 0.03 * self.gain, gain
        self.done = not gain > self._enough(self.point.deviance)

    def result(self) -> Point:
        """The last point moved by its last step, which is too small to need checking."""
        point, step = self.point, (self.trial - self.point.params) * self.done
        bend = point.hessian @ step
        deviance = max(point.deviance - step @ (2 * point.gradient - bend), 0.0)
        return Point(
            self.trial if self.done else point.params,
            deviance,
            point.gradient - bend,
            point.hessian,
            point.extreme,
            self.done,
        )


def _corrected(old: Point, params: Array, gradient: Array) -> Array:
    step, change = params - old.params, old.gradient - gradient
    expected = old.hessian @ step
    if not (step @ change > 1e-3 * (step @ expected) > 0):
        return old.hessian
    both = np.array([change, expected])
    corrected: Array = both.T @ (both / [[step @ change], [-step @ expected]])
    corrected += old.hessian
    return corrected


def descend(design: Design, likelihood: "Likelihood", searches: Sequence[Search]) -> list[Point]:
    for _ in range(_MOST_PASSES):
        if not (active := [search for search in searches if not search.done]):
            break
        trials = np.array([search.trial for search in active]).T
        found = likelihood.at(design, trials, [i for i, search in enumerate(active) if search.wants_hessian])
        for search, figures in zip(active, found, strict=True):
            search.advance(*figures)
    return [search.result() for search in searches]


@dataclass(frozen=True)
class Likelihood:
    family: Family
    parameters: Parameters
    # Each may add to the deviance, the gradient and the Hessian.
    priors: tuple[Callable[[Array], tuple[float, Array, Array] | None], ...] = ()

    def point(self, design: Design, params: Array) -> Point:
        ((deviance, gradient, hessian, extreme),) = self.at(design, params[:, None], [0])
        assert hessian is not None
        return Point(params, deviance, gradient, hessian, extreme)

    def at(
        self, design: Design, trials: Array, curved: Sequence[int]
    ) -> list[tuple[float, Array, Array | None, float]]:
        """For each column of parameters: the deviance, the gradient, the Hessian if asked for, and the extreme."""
        deviances, gradients, hessians, extents = design.summarise(
            partial(replace(self, priors=())._sums, trials, curved)
        )
        found = []
        for i, extent in enumerate(extents):
            deviance, gradient = deviances[i], gradients[:, i]
            hessian = self.parameters.hessian(hessians[i]) if i in curved else None
            for more in filter(None, (prior(trials[:, i]) for prior in self.priors)):
                deviance, gradient = deviance + more[0], gradient + more[1]
                hessian = None if hessian is None else hessian + more[2]
            found.append((deviance, gradient, hessian, extent.high))
        return found

    def _sums(self, trials: Array, curved: Sequence[int], batch: Batch) -> tuple[Array, Array, Any, tuple[Extent, ...]]:
        eta, weights = self.parameters.eta(batch, trials), batch.weights
        extents = tuple(Extent(0, max(each.max(), -each.min())) for each in eta)
        informations = {i: self.family.observed_information(batch.y, eta[i]) * batch.weights_or_ones for i in curved}
        hessians = {i: self.parameters.hessian_sums(batch.x, each) for i, each in informations.items()}
        deviances, scores = self.family.deviances_and_scores(batch.y, eta)
        if weights is not None:
            scores *= weights
        total = deviances.sum(axis=1) if weights is None else deviances @ weights
        return total, self.parameters.gradient(batch.x, scores), hessians, extents

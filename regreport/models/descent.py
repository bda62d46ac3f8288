"""Maximising logistic likelihoods, many at a time, in as few passes over the rows as possible.

Each pass gives every unfinished model its deviance and gradient. Curvature costs far more, so it is inherited
and corrected by BFGS, and measured afresh only for a model whose progress has slowed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from regreport.data.design import Batch, Design
from regreport.data.matrix import Cross
from regreport.data.summaries import Array, Extent
from regreport.models.factor import solve_upper

_MOST_PASSES = 100


@dataclass(frozen=True)
class Point:
    """Weights, and the log-likelihood around them. The gradient and curvature cover every column."""

    beta: Array
    deviance: float
    gradient: Array
    curvature: Array
    # The largest log-odds, either way, that any row is given.
    extreme: float = 0.0


# Given a point, the weights that maximise its quadratic approximation.
Propose = Callable[[Point], Array]


def cholesky(curvature: Array) -> Array:
    """An upper triangular root. Aliased or separated columns need a trace of ridge to have one."""
    scales = np.sqrt(np.maximum(np.diag(curvature), 1e-300))
    scaled = curvature / scales / scales[:, None]
    for ridge in (1e-14, 1e-10, 1e-6, 1.0, len(scaled)):
        root, failed = lapack.dpotrf(scaled + ridge * np.eye(len(scaled)))
        if not failed:
            break
    upper: Array = root * scales
    return upper


def on_columns(columns: Array) -> Propose:
    def propose(point: Point) -> Array:
        beta = np.zeros(len(point.beta))
        beta[columns] = point.beta[columns]
        if len(columns):
            root = cholesky(point.curvature[np.ix_(columns, columns)])
            pull = (point.gradient + point.curvature @ (point.beta - beta))[columns]
            beta[columns] += solve_upper(root, solve_upper(root, pull, transposed=True))
        return beta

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
        self._inherited: Array | None = near.curvature
        self.gain, self.wants_curvature, self.done = np.inf, False, False

    def advance(self, deviance: float, gradient: Array, curvature: Array | None, extreme: float) -> None:
        old, inherited, self._inherited = self.point, self._inherited, None
        cost = old.deviance / 2 + self._penalty(old.beta)
        if deviance / 2 + self._penalty(self.trial) <= cost * (1 + 1e-13) + 1e-13:
            if curvature is None:
                curvature = _corrected(old, self.trial, gradient) if inherited is None else inherited
            self.point = Point(self.trial, deviance, gradient, curvature, extreme)
        elif inherited is None:
            self.trial, self.wants_curvature = (old.beta + self.trial) / 2, True
            return
        self.trial = self._propose(self.point)
        step = self.trial - self.point.beta
        gain = step @ (self.point.gradient - self.point.curvature @ step / 2)
        gain += self._penalty(self.point.beta) - self._penalty(self.trial)
        self.wants_curvature, self.gain = gain > 0.03 * self.gain, gain
        self.done = not gain > self._enough(self.point.deviance)

    def result(self) -> Point:
        """The last point moved by its last step, which is too small to need checking."""
        point, step = self.point, (self.trial - self.point.beta) * self.done
        bend = point.curvature @ step
        deviance = max(point.deviance - step @ (2 * point.gradient - bend), 0.0)
        return Point(
            self.trial if self.done else point.beta, deviance, point.gradient - bend, point.curvature, point.extreme
        )


def _corrected(old: Point, beta: Array, gradient: Array) -> Array:
    step, change = beta - old.beta, old.gradient - gradient
    expected = old.curvature @ step
    if not (step @ change > 1e-3 * (step @ expected) > 0):
        return old.curvature
    corrected: Array = (
        old.curvature + np.outer(change, change / (step @ change)) - np.outer(expected, expected / (step @ expected))
    )
    return corrected


def descend(design: Design, searches: Sequence[Search]) -> list[Point]:
    for _ in range(_MOST_PASSES):
        if not (active := [search for search in searches if not search.done]):
            break
        curved = [i for i, search in enumerate(active) if search.wants_curvature]
        trials = np.array([search.trial for search in active]).T
        deviances, gradients, crosses, extreme = design.summarise(Likelihood(trials, curved))
        for i, search in enumerate(active):
            curvature = crosses[i].full(design.encoding.positions) if i in crosses else None
            search.advance(deviances[i], gradients[:, i], curvature, extreme[i].high)
    return [search.result() for search in searches]


@dataclass(frozen=True)
class Likelihood:
    betas: Array
    curved: Sequence[int]

    def __call__(self, batch: Batch) -> tuple[Array, Array, dict[int, Cross], tuple[Extent, ...]]:
        signs, weights = 2 * batch.y - 1, batch.weights
        against = (batch.x @ self.betas).T
        against *= -signs
        extreme = tuple(Extent(0, -low) for low in against.min(axis=1).tolist())
        odds = np.exp(np.minimum(against, 700, out=against), out=against)
        inverse = odds + 1
        # The chance of the outcome that did not happen.
        missed = np.divide(odds, inverse, out=odds)
        crosses = {}
        for i in self.curved:
            variance = missed[i] / inverse[i]
            scaled = batch.x.scaled(np.sqrt(variance if weights is None else variance * weights))
            crosses[i] = scaled.cross(scaled)
        losses = np.log(inverse, out=inverse)
        missed *= signs if weights is None else signs * weights
        deviances = 2 * (losses.sum(axis=1) if weights is None else losses @ weights)
        return deviances, batch.x.transposed_times(missed.T), crosses, extreme

"""A penalised likelihood's maxima for falling lambdas.

Only some lambdas take passes over the rows. The quadratic at one gives those after it, if it foretells the next.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from regreport.design.batches import Design
from regreport.engine.summaries import Array
from regreport.estimators.descent import Likelihood, Point, Search, descend
from regreport.estimators.penalties import Penalty

_STRIDE = 10


@dataclass(frozen=True)
class PenalisedPath:
    rows: Design
    likelihood: Likelihood
    penalty: Penalty
    exact: bool
    # A gain that is too small to seek.
    enough: float

    def from_point(self, point: Point, strengths: Array) -> Array:
        found = []
        for ahead in np.split(strengths, range(1, len(strengths), _STRIDE)):
            found += self._between(point, point := self._solved(ahead[-1:], point), ahead)
        return np.array(found).T

    def _foretold(self, strengths: Array, point: Point) -> Array:
        r = point.quadratic(self.penalty.triangle.n).r
        return self.penalty.minimise(r[:-1, :-1], r[:-1, -1], strengths, self.exact, point.params)

    def _solved(self, strength: Array, near: Point) -> Point:
        size = partial(self.penalty.size, strength=strength[0])
        search = Search(lambda point: self._foretold(strength, point)[:, 0], near, near, lambda _: self.enough, size)
        (point,) = descend(self.rows, self.likelihood, [search])
        if not point.converged:
            self.penalty.stall()
        return point

    def _between(self, before: Point, last: Point, strengths: Array) -> list[Array]:
        if not (half := len(strengths) // 2):
            return [last.params]
        miss = self._foretold(strengths[-1:], before)[:, 0] - last.params
        if miss @ last.hessian @ miss / 2 < self.enough:
            return [*self._foretold(strengths[:-1], before).T, last.params]
        middle = self._solved(strengths[half - 1 : half], before)
        return self._between(before, middle, strengths[:half]) + self._between(middle, last, strengths[half:])

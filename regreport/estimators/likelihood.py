"""Maximum likelihood for any family: the searches that selection, tests and penalties share."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Self

import numpy as np

from regreport.design.batches import Batch, Design
from regreport.engine.summaries import Array
from regreport.engine.triangle import Triangle
from regreport.estimators.changes import after_changes, changed, least_of_its_rank
from regreport.estimators.descent import Likelihood, Point, Search, descend, on_parameters
from regreport.estimators.penalised_path import PenalisedPath
from regreport.estimators.penalties import Penalty
from regreport.estimators.separation import is_separated
from regreport.estimators.training import Estimate, Goodness, Trainer
from regreport.families.base import Family

# How many times too poor a score or Wald statistic may make a change look. A level with no events gives 2.
_MISJUDGED = 3.0
# A pass costs little more for several models, until their rows add up to this many.
_CHEAP_ROWS = 60_000


class MaximumLikelihood(Trainer):
    def __init__(self, family: Family, design: Design, triangle: Triangle, intercept: bool) -> None:
        super().__init__(family, design, triangle, intercept)
        self._maxima: dict[bytes, Point] = {}
        self._latest: Point | None = None
        # Where the last changes that were tried ended.
        self._tried: dict[bytes, Array] = {}

    @cached_property
    def rows(self) -> Design:
        return self.design.for_many_passes(self.triangle.n)

    @property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.family, self.parameters)

    @cached_property
    def null(self) -> Point:
        return self._null()

    def _null(self) -> Point:
        point = self.likelihood.point(self.rows, self.baseline * self.intercept)
        if not (self.intercept and self.family.exposure):
            return point
        search = Search(on_parameters(np.array([0])), point, point, lambda _: 1e-10)
        return descend(self.rows, self.likelihood, [search])[0]

    def with_family(self, family: Family) -> Self:
        """The same rows under a family that differs a little, so that its search can start where this one ended."""
        other = type(self)(family, self.design, self.triangle, self.intercept)
        other.rows = self.rows
        other._latest = self._latest and other.likelihood.point(self.rows, self._latest.params)
        return other

    @property
    def scale(self) -> float:
        """About how large a deviance is, to judge gains by."""
        return self.null.deviance if self.family.estimates_dispersion else self.triangle.weight

    @property
    def null_deviance(self) -> float:
        return self.null.deviance

    @property
    def null_gradient(self) -> Array:
        return self.null.gradient

    def maximum(self, columns: Array) -> Point:
        if (key := columns.tobytes()) not in self._maxima:
            enough = min(1e-16, 1e-10 / self.triangle.weight) * self.scale
            search = Search(
                on_parameters(self.parameters.of(columns)), self._latest or self.null, self.null, lambda _: enough
            )
            (self._maxima[key],) = descend(self.rows, self.likelihood, [search])
        self._latest = self._maxima[key]
        return self._latest

    def deviances(
        self, around: Array, subsets: Sequence[Array], start: Array | None = None, only_best: bool = False
    ) -> list[float]:
        """The least deviance on each subset, exact enough to give its distance from `around` to seven digits.

        Separated data need a `start`, since their maximum lies too far out to guess from. With `only_best`, a search
        ends once it is clear that another subset of its size does better.
        """
        best = self.maximum(around)
        near = best if start is None else self.likelihood.point(self.rows, start)
        least: dict[int, float] = {}

        def enough(size: int, deviance: float) -> float:
            least[size] = min(least.get(size, np.inf), deviance)
            exact = 1e-7 * abs(deviance - best.deviance) + (1e-10 if start is None else 1e-6)
            return max(exact, only_best * 0.02 * (deviance - least[size]))

        deviances: list[float] = []
        # Each search holds a Hessian.
        group = max(1, min(64, 10_000_000 // len(near.params) ** 2))
        for some in (subsets[first : first + group] for first in range(0, len(subsets), group)):
            searches = [
                Search(on_parameters(self.parameters.of(each)), near, self.null, partial(enough, len(each)))
                for each in some
            ]
            for each, point in zip(some, descend(self.rows, self.likelihood, searches), strict=True):
                deviances.append(self._reached(point).deviance)
                self._tried[each.tobytes()] = point.params
        return deviances

    def _reached(self, point: Point) -> Point:
        self.converged &= point.converged
        return point

    def separated(self, columns: Array) -> bool:
        return self.maximum(columns).extreme > self.family.extreme and is_separated(self, columns)

    @abstractmethod
    def finite(self, columns: Array) -> Estimate:
        """Estimates for separated data, whose likelihood has no maximum."""

    def fit(self, columns: Array) -> Array:
        columns = self.triangle.solve(columns).columns
        return self.finite(columns).params if self.separated(columns) else self._reached(self.maximum(columns)).params

    def goodness(self, columns: Array) -> Goodness:
        columns = self.triangle.solve(columns).columns
        return Goodness(self.maximum(columns).deviance, len(self.parameters.of(columns)))

    def best_changes(self, current: Array, changes: Sequence[range]) -> dict[range, Goodness]:
        """The quadratic approximation judges them all, and only those that could be the best are fitted."""
        solution, _, ranks = after_changes(self.triangle, current, changes)
        around, widths = solution.columns, np.array([len(span) for span in changes])
        start = self._tried.get(around.tobytes())
        near = self.likelihood.point(self.rows, self.maximum(around).params if start is None else start)
        self._latest, self._tried = near, {}
        now, free = self.maximum(around).deviance, self.parameters.of(around)
        spans = [range(*np.searchsorted(self.parameters.column_of, [s.start, s.stop])) for s in changes]
        quadratic, sse, _ = after_changes(near.quadratic(self.triangle.n), free, spans)
        rises = sse - quadratic.sse
        hopes = np.where(
            abs(ranks - solution.rank) < widths, -np.inf, np.minimum(rises * _MISJUDGED, rises / _MISJUDGED)
        )
        found, known, done = {}, np.full(len(changes), np.inf), np.zeros(len(changes), bool)
        worth = ~(hopes > least_of_its_rank(rises, ranks))
        worth[np.argsort(hopes)[: _CHEAP_ROWS // self.triangle.n]] = True
        while chosen := np.flatnonzero(worth & ~done).tolist():
            subsets = [self.triangle.solve(changed(current, changes[i])).columns for i in chosen]
            for i, columns, deviance in zip(
                chosen, subsets, self.deviances(around, subsets, only_best=True), strict=True
            ):
                found[changes[i]], known[i] = Goodness(deviance, len(self.parameters.of(columns))), deviance - now
            done, worth = done | worth, ~(hopes > least_of_its_rank(known, ranks))
        return found

    def minus_two_log_likelihood(self, goodness: Goodness) -> float:
        return self.family.minus_two_log_likelihood(goodness.deviance, self.triangle.weight)

    def log_likelihood(self, params: Array, deviance: float) -> float:
        family, parameters, mean_deviance = self.family, self.parameters, np.float64(deviance) / self.triangle.weight
        if family.predicts != "number":
            # A class is certain in the saturated model.
            return -deviance / 2

        def total(batch: Batch) -> float:
            return float(
                batch.weights_or_ones @ family.log_likelihoods(batch.y, parameters.eta(batch, params), mean_deviance)
            )

        return self.rows.summarise(total)

    def deviance_of(self, params: Array) -> Array:
        return np.array([figures[0] for figures in self.likelihood.at(self.rows, params, ())])

    def penalty(self, l1_ratio: float) -> Penalty:
        return Penalty(self.triangle, self.intercept, l1_ratio, 1.0, self.stall)

    def penalised(self, penalty: Penalty, strengths: Array, exact: bool, start: Array | None = None) -> Array:
        path = PenalisedPath(self.rows, self.likelihood, penalty, exact, (1e-16 if exact else 1e-5) * self.scale)
        return path.from_point(self.null, strengths)

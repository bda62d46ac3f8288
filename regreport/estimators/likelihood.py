"""Maximum likelihood for any family: the searches that selection, tests and penalties share."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Self

import numpy as np

from regreport.design.batches import Batch, Design
from regreport.engine.summaries import Array
from regreport.engine.triangle import Triangle, solve_upper
from regreport.estimators.descent import Likelihood, Point, Search, cholesky, descend, on_parameters
from regreport.estimators.penalties import Penalty
from regreport.estimators.separation import is_separated
from regreport.estimators.training import Estimate, Goodness, Trainer, changed
from regreport.families.base import Family


class MaximumLikelihood(Trainer):
    def __init__(self, family: Family, design: Design, triangle: Triangle, intercept: bool) -> None:
        super().__init__(family, design, triangle, intercept)
        self._maxima: dict[bytes, Point] = {}
        self._latest: Point | None = None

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

    def deviances(self, around: Array, subsets: Sequence[Array]) -> list[float]:
        """The least deviance on each subset, exact enough to give its distance from `around` to seven digits."""
        near = self.maximum(around)

        def enough(deviance: float) -> float:
            return 1e-7 * abs(deviance - near.deviance) + 1e-10

        deviances: list[float] = []
        # Each search holds a Hessian.
        group = max(1, min(64, 10_000_000 // len(near.params) ** 2))
        for start in range(0, len(subsets), group):
            searches = [
                Search(on_parameters(self.parameters.of(each)), near, self.null, enough)
                for each in subsets[start : start + group]
            ]
            deviances += [self._reached(point).deviance for point in descend(self.rows, self.likelihood, searches)]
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

    def goodness(self, current: Array, changes: Sequence[range]) -> list[Goodness]:
        around = self.triangle.solve(current).columns
        subsets = [self.triangle.solve(changed(current, span)).columns for span in changes]
        deviances = [self.maximum(around).deviance, *self.deviances(around, subsets)]
        return [
            Goodness(deviance, len(self.parameters.of(each)))
            for deviance, each in zip(deviances, [around, *subsets], strict=True)
        ]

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
        def propose(strength: float, point: Point) -> Array:
            root = cholesky(point.hessian)
            y = root @ point.params + solve_upper(root, point.gradient, transposed=True)
            return penalty.minimise(root, y, np.array([strength]), exact, point.params)[:, 0]

        enough = (1e-16 if exact else 1e-5) * self.scale
        points = [self.null]
        for strength in strengths.tolist():
            size = partial(penalty.size, strength=strength)
            search = Search(partial(propose, strength), points[-1], points[-1], lambda _: enough, size)
            points += map(self._reached, descend(self.rows, self.likelihood, [search]))
        return np.array([point.params for point in points[1:]]).T

"""Least squares, from the reduced rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regreport.design.batches import Batch
from regreport.engine.summaries import Array
from regreport.engine.triangle import Solution, solve_upper
from regreport.estimators.changes import after_changes, least_of_its_rank
from regreport.estimators.penalties import Penalty
from regreport.estimators.training import Estimate, Goodness, Trainer

_REFINED_CELLS = 100_000


class LeastSquares(Trainer):
    """Works on the triangle alone, so nothing here costs more for more rows."""

    def fit(self, columns: Array) -> Array:
        return self.triangle.solve(columns).params

    def goodness(self, columns: Array) -> Goodness:
        solution = self.triangle.solve(columns)
        return Goodness(max(solution.sse, self.triangle.noise), solution.rank)

    def best_changes(self, current: Array, changes: Sequence[range]) -> dict[range, Goodness]:
        solution, sse, ranks = after_changes(self.triangle, current, changes)
        best = (sse <= least_of_its_rank(sse, ranks) * (1 + 1e-6)) | (ranks == solution.rank)
        return {changes[i]: Goodness(sse[i], int(ranks[i])) for i in np.flatnonzero(best).tolist()}

    def estimate(self, columns: Array) -> Estimate:
        solution = self._refined(self.triangle.solve(columns))
        perfect = solution.sse <= self.triangle.noise
        dispersion = (
            0.0 if perfect else solution.sse / (self.triangle.n - solution.rank - self.design.encoding.absorbed)
        )
        return Estimate(
            params=solution.params,
            solution=solution,
            design_solution=solution,
            deviance=solution.sse,
            dispersion=dispersion,
            pearson=dispersion,
        )

    def _refined(self, solution: Solution) -> Solution:
        """One correction in extended precision, where it is cheap. It gains a digit on NIST's Wampler5."""
        params = solution.params
        if self.triangle.n * len(params) > _REFINED_CELLS:
            return solution

        def gradient(batch: Batch) -> Array:
            x = batch.x.full().astype(np.longdouble)
            left: Array = ((batch.less_offset - x @ params) * batch.weights_or_ones) @ x
            return left

        left = self.design.summarise(gradient)[solution.columns].astype(float)
        return replace(solution, qty=solution.qty + solve_upper(solution.r, left, transposed=True))

    @property
    def baseline(self) -> Array:
        result: Array = np.eye(1, len(self.triangle.centre))[0] * (self.triangle.means[-1] + self.triangle.y_centre)
        return result

    @property
    def null_deviance(self) -> float:
        response = self.triangle.r[int(self.intercept) :, -1]
        return float(response @ response)

    def bias(self, params: Array) -> Array:
        if not (transform := self.family.response.transform):
            return super().bias(params)

        def sums(batch: Batch) -> tuple[Array, int]:
            return transform.bias(batch.less_offset - (batch.x @ params).T).sum(axis=1), len(batch)

        total, n = self.design.summarise(sums)
        return total / n

    def log_likelihood(self, params: Array, deviance: float) -> float:
        """Without the part that depends on the weights alone."""
        return float(-self.triangle.n * (np.log(2 * np.pi * deviance / self.triangle.n) + 1) / 2)

    def minus_two_log_likelihood(self, goodness: Goodness) -> float:
        return float(self.triangle.n * np.log(goodness.deviance / self.triangle.n))

    def deviance_of(self, params: Array) -> Array:
        return self.triangle.squared_errors(params)

    def penalty(self, l1_ratio: float) -> Penalty:
        spread = np.sqrt(self.null_deviance / self.triangle.weight)
        return Penalty(self.triangle, self.intercept, l1_ratio, spread or 1.0, self.stall)

    def penalised(self, penalty: Penalty, strengths: Array, exact: bool, start: Array | None = None) -> Array:
        params = penalty.minimise(self.triangle.r[:, :-1], self.triangle.r[:, -1], strengths, exact, start)
        params[0] += self.triangle.y_centre
        return params

    @property
    def null_gradient(self) -> Array:
        rows = self.triangle.r[int(self.intercept) :]
        gradient: Array = rows[:, :-1].T @ rows[:, -1]
        return gradient

"""Least squares, from the reduced rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regreport.design.batches import WEIGHT, Batch
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.engine.triangle import Solution, quadratic_form, solve_upper, upper_factor
from regreport.estimators.penalties import Penalty
from regreport.estimators.training import Estimate, Goodness, Trainer, changed

_REFINED_CELLS = 100_000


class LeastSquares(Trainer):
    """Works on the triangle alone, so nothing here costs more for more rows."""

    def fit(self, columns: Array) -> Array:
        return self.triangle.solve(columns).params

    def goodness(self, current: Array, changes: Sequence[range]) -> list[Goodness]:
        solution, present = self.triangle.solve(current), set(current.tolist())
        adds = [span for span in changes if span.start not in present]
        found = dict(zip(adds, self._after_adding(solution, adds), strict=True))
        for span in changes:
            if span in found:
                continue
            if solution.rank == len(current):
                lost = quadratic_form(solution.root[span.start : span.stop], solution.params[span.start : span.stop])
                found[span] = Goodness(solution.sse + lost, solution.rank - len(span))
            else:
                # An aliased column may take the dropped one's place.
                smaller = self.triangle.solve(changed(current, span))
                found[span] = Goodness(smaller.sse, smaller.rank)
        outcomes = [Goodness(solution.sse, solution.rank), *(found[span] for span in changes)]
        return [Goodness(max(goodness.deviance, self.triangle.noise), goodness.rank) for goodness in outcomes]

    def _after_adding(self, solution: Solution, spans: Sequence[range]) -> list[Goodness]:
        if not spans:
            return []
        q = np.linalg.qr(self.triangle.r[:, solution.columns])[0]
        left = self.triangle.r - q @ (q.T @ self.triangle.r)
        errors, lengths, negligible = left[:, -1], np.linalg.norm(left, axis=0), self.triangle.negligible
        after_one = ((errors[:, None] - left * (errors @ left / lengths**2)) ** 2).sum(axis=0)
        outcomes = []
        for span in spans:
            if len(span) == 1:
                counts = bool(lengths[span.start] > negligible[span.start])
                outcomes.append(Goodness(after_one[span.start] if counts else solution.sse, solution.rank + counts))
            elif (
                len(r := upper_factor(left[:, [*span, -1]])) > len(span)
                and (abs(np.diag(r))[:-1] > negligible[span]).all()
            ):
                outcomes.append(Goodness(r[-1, -1] ** 2, solution.rank + len(span)))
            else:
                larger = self.triangle.solve(np.array([*solution.columns, *span]))
                outcomes.append(Goodness(larger.sse, larger.rank))
        return outcomes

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
        def log_weights(block: Block) -> float:
            return float(np.log(block.columns[WEIGHT]).sum()) if WEIGHT in block.columns else 0.0

        n = self.triangle.n
        return float(self.design.blocks.summarise(log_weights) - n * (np.log(2 * np.pi * deviance / n) + 1)) / 2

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

"""Iteratively reweighted least squares (Nelder and Wedderburn 1972), and Firth's (1993) form for separated data."""

import numpy as np

from regreport.design.batches import Batch
from regreport.engine.reduction import Reduction
from regreport.engine.summaries import Array
from regreport.engine.triangle import Solution
from regreport.estimators.likelihood import MaximumLikelihood
from regreport.estimators.orthonormal import Orthonormal
from regreport.estimators.training import Estimate

_MOST_STEPS, _MOST_FIRTH_STEPS = 20, 200


class Irls(MaximumLikelihood):
    def estimate(self, columns: Array) -> Estimate:
        columns = self.triangle.solve(columns).columns
        if self.separated(columns):
            return self.finite(columns)
        params = self.maximum(columns).params
        for _ in range(_MOST_STEPS):
            solution, deviance = self._reweighted(params, columns)
            params = params + solution.params
            if solution.qty @ solution.qty < 1e-15 * self.triangle.weight:
                break
        else:
            self.stall()
        return Estimate(params=params, solution=solution, deviance=deviance)

    def _reweighted(self, params: Array, columns: Array, q: Orthonormal | None = None) -> tuple[Solution, float]:
        """Newton's step as a least-squares fit. With `q` for the leverages, the step is Firth's."""
        family, parameters = self.family, self.parameters

        def reduce(batch: Batch) -> tuple[Reduction, float]:
            eta, prior = parameters.eta(batch, params), batch.weights_or_ones
            information, scores = family.working(batch.y, eta)
            weights, pulls = prior * information, prior * scores
            if q:
                # Each row counts half its leverage more for either outcome.
                rows = q.rows(batch.x, np.sqrt(weights))
                leverage = q.inner(rows, rows)
                weights, pulls = weights + leverage * information, pulls + leverage * (0.5 - batch.y + scores)
            return Reduction.of(batch.x, pulls / weights, weights), float(prior @ family.deviances(batch.y, eta))

        reduction, deviance = self.rows.summarise(reduce)
        return reduction.triangle(self.triangle.centre).solve(columns), deviance

    def finite(self, columns: Array) -> Estimate:
        params = np.zeros(len(self.triangle.centre))
        solution, deviance = self._reweighted(params, columns)
        for _ in range(_MOST_FIRTH_STEPS):
            newton, _ = self._reweighted(params, columns, Orthonormal.of(solution, self.design.encoding))
            cost = deviance / 2 - np.log(np.abs(np.diag(solution.r))).sum()
            for halvings in range(20):
                trial = params + newton.params / 2**halvings
                solution, deviance = self._reweighted(trial, columns)
                penalised = deviance / 2 - np.log(np.abs(np.diag(solution.r))).sum()
                if solution.rank == len(columns) and penalised <= cost + 1e-11 * (1 + abs(cost)):
                    break
            params = trial
            if newton.qty @ newton.qty < 1e-16:
                break
        else:
            self.stall()
        return Estimate(
            params=params, solution=solution, deviance=deviance, if_separated="Firth's penalised likelihood"
        )

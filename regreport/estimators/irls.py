"""Iteratively reweighted least squares (Nelder and Wedderburn 1972), and Firth's (1993) form for separated data."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from regreport.design.batches import Batch, base_offset
from regreport.engine.reduction import Reduction
from regreport.engine.summaries import Array, Extent
from regreport.engine.triangle import Solution
from regreport.estimators.descent import Point
from regreport.estimators.likelihood import MaximumLikelihood
from regreport.estimators.orthonormal import Orthonormal
from regreport.estimators.training import Estimate, overdispersion
from regreport.families.parameters import Parameters, informative

_MOST_STEPS, _MOST_FIRTH_STEPS, _STEPS_RECALLED = 50, 200, 5
_NUDGE = 1e-4


@dataclass(frozen=True)
class _Step:
    """Newton's step as a least-squares fit, and the deviance and Pearson's χ² where it starts."""

    solution: Solution
    deviance: float
    chi_squared: float

    @property
    def firth_cost(self) -> float:
        return float(self.deviance / 2 - np.log(np.abs(np.diag(self.solution.r))).sum())


def _extrapolated(past: list[tuple[Array, Array]], latest: Solution) -> Array:
    """Where some points and their steps are heading (Anderson 1965)."""
    points, steps = np.array(past).transpose(1, 2, 0)
    whitened = latest.r @ steps[latest.columns]
    shares = np.linalg.lstsq(np.diff(whitened), whitened[:, -1], rcond=1e-8)[0]
    heading: Array = (points + steps)[:, -1] - np.diff(points + steps) @ shares
    return heading


def _overreach(parameters: Parameters, params: Array, step: Array, batch: Batch) -> Extent:
    """A rare level's first step can throw it so far out that its rows keep no weight to bring it back by."""
    here, moves = np.abs(parameters.linear(batch.x, np.column_stack([params, step])))
    return Extent.of(moves / (5 + here))


class Irls(MaximumLikelihood):
    @cached_property
    def baseline(self) -> Array:
        mean = self.triangle.means[-1]
        if self.family.exposure:
            exposure = self.design.summarise(lambda batch: batch.weights_or_ones @ np.exp(base_offset(batch.block)))
            mean *= self.triangle.weight / exposure
        params: Array = np.eye(1, len(self.triangle.centre))[0] * self.family.link(mean)
        return params

    def _null(self) -> Point:
        if self.family.predicts != "event":
            return super()._null()
        # With two outcomes and one linear predictor for all rows, the unweighted triangle has every sum.
        x, y, rate = self.triangle.r[:, :-1], self.triangle.r[:, -1], self.triangle.means[-1]
        params, outcomes = self.baseline * self.intercept, np.array([0.0, 1.0])
        information, scores = self.family.working(outcomes, params[[0, 0]])
        deviance = self.triangle.weight * self.family.deviances(outcomes, params[[0, 0]]) @ [1 - rate, rate]
        gradient = x.T @ (scores[0] * x[:, 0] + (scores[1] - scores[0]) * y)
        return Point(params, deviance, gradient, information[0] * (x.T @ x))

    @cached_property
    def overdispersion(self) -> float:
        if not self.family.may_be_overdispersed:
            return 1.0
        columns = self.triangle.solve(self.all_columns).columns
        df, step = self.triangle.n - len(columns), self._step(self.maximum(columns).params, columns)
        return overdispersion(self.family, step.chi_squared / max(df, 1), df)

    def estimate(self, columns: Array) -> Estimate:
        columns = self.triangle.solve(columns).columns
        if self.separated(columns):
            return self.finite(columns)
        params = self.maximum(columns).params
        for _ in range(_MOST_STEPS):
            step = self._step(params, columns)
            params = params + step.solution.params
            if step.solution.qty @ step.solution.qty < 1e-15 * self.scale:
                break
        else:
            self.stall()
        return self._estimate(params, step)

    def _estimate(self, params: Array, step: _Step, if_separated: str | None = None) -> Estimate:
        pearson = step.chi_squared / max(self.triangle.n - step.solution.rank - self.design.encoding.absorbed, 1)
        return Estimate(
            params=params,
            solution=step.solution,
            design_solution=step.solution,
            deviance=step.deviance,
            dispersion=pearson * (step.chi_squared > 1e-18 * self.scale) if self.family.estimates_dispersion else 1.0,
            pearson=pearson,
            if_separated=if_separated,
        )

    def _step(self, params: Array, columns: Array, q: Orthonormal | None = None) -> _Step:
        """With `q` for the leverages, the step is Firth's."""
        family, parameters = self.family, self.parameters

        def reduce(batch: Batch) -> tuple[Reduction, float, float]:
            eta, prior = parameters.eta(batch, params), batch.weights_or_ones
            information, scores = family.working(batch.y, eta)
            weights, pulls = prior * information, prior * scores
            chi_squared, deviance = pulls @ (scores / information), prior @ family.deviances(batch.y, eta)
            live = informative(weights + np.abs(pulls))
            x, y, eta, information = batch.x[live], batch.y[live], eta[live], information[live]
            weights, pulls = weights[live], pulls[live]
            if q:
                # Jeffreys' prior adds half the leverage times log(information), whose slope and curve are needed.
                rows = q.rows(x, np.sqrt(weights))
                below, above = (np.log(family.working(y, eta + by)[0] / information) for by in (-_NUDGE, _NUDGE))
                half = rows.inner(rows) / 2
                weights = weights - half * np.minimum(above + below, 0) / _NUDGE**2 * (np.abs(above + below) > 1e-14)
                pulls = pulls + half * (above - below) / (2 * _NUDGE)
            return replace(Reduction.of(x, pulls / weights, weights), n=len(batch)), float(deviance), float(chi_squared)

        reduction, deviance, chi_squared = self.rows.summarise(reduce)
        return _Step(reduction.triangle(self.triangle.centre).solve(columns), deviance, chi_squared)

    def finite(self, columns: Array) -> Estimate:
        params = self.null.params
        here, past = self._step(params, columns), list[tuple[Array, Array]]()
        for _ in range(_MOST_FIRTH_STEPS):
            firth = self._step(params, columns, Orthonormal.of(here.solution, self.design.encoding)).solution
            cost, past = here.firth_cost, [*past[-_STEPS_RECALLED:], (params, firth.params)]
            # Near the end the steps shrink by a constant share, which can be close to 1.
            leaps = [_extrapolated(past, firth)] if past[1:] and firth.qty @ firth.qty < 1 else []
            step = firth.params / max(
                self.rows.summarise(partial(_overreach, self.parameters, params, firth.params)).high, 1
            )
            for trial in chain(leaps, (past[-1][0] + step / 2**halvings for halvings in range(20))):
                here = self._step(trial, columns)
                if here.solution.rank == len(columns) and here.firth_cost <= cost + 1e-11 * (1 + abs(cost)):
                    break
            params = trial
            if firth.qty @ firth.qty < 1e-16:
                break
        else:
            self.stall()
        return self._estimate(params, here, "Firth's penalised likelihood")

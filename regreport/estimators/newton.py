"""Newton's method for the families with several linear predictors."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from regreport.engine.summaries import Array
from regreport.engine.triangle import Solution
from regreport.estimators.descent import Likelihood, Search, cholesky, descend, on_parameters
from regreport.estimators.likelihood import MaximumLikelihood
from regreport.estimators.training import Estimate
from regreport.families.classes import Classes

_MOST_STEPS = 30
# The standard deviations of the prior for separated data, in log-odds: for a dummy or for one standard deviation
# of a number, and for an intercept. It is as weak as that of Gelman, Jakulin, Pittau and Su (2008).
_SLOPE_PRIOR, _INTERCEPT_PRIOR = 5.0, 20.0


class Newton(MaximumLikelihood):
    family: Classes

    @cached_property
    def _class_weights(self) -> Array:
        size = len(self.family.response.classes)
        return self.design.summarise(lambda batch: np.bincount(batch.y.astype(np.intp), batch.weights_or_ones, size))

    @cached_property
    def baseline(self) -> Array:
        # A class with no rows counts as half of one.
        weights = np.where(self._class_weights, self._class_weights, self.triangle.weight / self.triangle.n / 2)
        intercepts = self.family.link(weights / weights.sum())
        return np.concatenate([intercepts, np.zeros(self.parameters.size - len(intercepts))])

    @property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.family, self.parameters, (partial(self.family.barrier, empty=self._class_weights == 0),))

    def separated(self, columns: Array) -> bool:
        return not self._class_weights.all() or super().separated(columns)

    def estimate(self, columns: Array) -> Estimate:
        columns = self.triangle.solve(columns).columns
        if self.separated(columns):
            return self.finite(columns)
        return self._estimate(self.likelihood, self.maximum(columns).params, columns)

    def finite(self, columns: Array) -> Estimate:
        encoding, spreads = self.design.encoding, self.triangle.spreads[:-1].copy()
        dummies = (t.name for t in encoding.terms if all(encoding.variables[name].levels for name in t.variables))
        spreads[encoding.columns(dummies, False)], spreads[0] = 1.0, _SLOPE_PRIOR / _INTERCEPT_PRIOR
        # The weights' size says nothing of how much a row is worth beside the prior.
        precisions = (spreads[self.parameters.column_of] / _SLOPE_PRIOR) ** 2 * self.triangle.weight / self.triangle.n
        likelihood = replace(self.likelihood, priors=(*self.likelihood.priors, partial(_normal_prior, precisions)))
        start = likelihood.point(self.rows, self.null.params)
        search = Search(on_parameters(self.parameters.of(columns)), start, start, lambda _: 1e-12 * self.scale)
        estimate = self._estimate(likelihood, descend(self.rows, likelihood, [search])[0].params, columns)
        deviance = float(self.deviance_of(estimate.params[:, None])[0])
        return replace(estimate, deviance=deviance, if_separated="maximum likelihood under a weak normal prior")

    def _estimate(self, likelihood: Likelihood, params: Array, columns: Array) -> Estimate:
        free = self.parameters.of(columns)
        for _ in range(_MOST_STEPS):
            point = likelihood.point(self.rows, params)
            params = on_parameters(free)(point)
            if (params - point.params) @ point.gradient < 1e-15 * self.scale:
                break
        else:
            self.stall()
        r = cholesky(point.hessian[np.ix_(free, free)])
        solution = Solution(replace(self.triangle, centre=np.zeros(len(params))), free, r, r @ params[free], 0.0)
        design = self.triangle.solve(columns)
        return Estimate(params=params, solution=solution, design_solution=design, deviance=point.deviance)


def _normal_prior(precisions: Array, params: Array) -> tuple[float, Array, Array]:
    return float(precisions @ params**2), -precisions * params, np.diag(precisions)

"""Rao's score tests of columns that a model of classes lacks, on a sample of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regreport.engine.summaries import Array
from regreport.engine.triangle import solve_upper
from regreport.estimators.descent import cholesky
from regreport.estimators.fit import Fit
from regreport.families.classes import products_by_direction
from regreport.inference.residuals import NO_RANK, Rows


@dataclass(frozen=True)
class Added:
    """The scores for the added parameters and their covariance, once the model's own are allowed for."""

    scores: Array
    covariance: Array
    # What their variances would be without the model's.
    alone: Array
    # How many parameters each column has.
    each: int

    @staticmethod
    def of(fit: Fit, rows: Rows, columns: Array, directions: Array) -> "Added":
        """Each of the `columns` moves the linear predictors along each of the `directions`."""
        parameters, batch, free = fit.trainer.parameters, rows.batch, fit.solution.columns
        weights = batch.weights_or_ones
        information, scores = (each * weights for each in fit.family.working(batch.y, rows.eta))
        toward = np.einsum("jd,jkn->dkn", directions, information)
        own = products_by_direction(columns, np.einsum("dkn,ke->den", toward, directions))
        shared = np.hstack([parameters.gradient(batch.x, toward * column)[free] for column in columns.T])
        root = cholesky(parameters.hessian_sums(batch.x, information)[np.ix_(free, free)])
        shared, left = (
            solve_upper(root, a, transposed=True) for a in (shared, parameters.gradient(batch.x, scores[None])[free, 0])
        )
        added = (columns.T @ scores.T @ directions).ravel() - left @ shared
        return Added(added, own - shared.T @ shared, own.diagonal(), directions.shape[1])

    def statistic(self, columns: Sequence[int] | Array) -> tuple[float, int]:
        """χ² for these columns together, and its degrees of freedom."""
        chosen = (np.asarray(columns)[:, None] * self.each + np.arange(self.each)).ravel()
        chosen = chosen[self.alone[chosen] > 0]
        scales = np.sqrt(self.alone[chosen])
        values, vectors = np.linalg.eigh(self.covariance[np.ix_(chosen, chosen)] / scales / scales[:, None])
        real = values > NO_RANK
        return float((self.scores[chosen] / scales @ vectors[:, real]) ** 2 @ (1 / values[real])), int(real.sum())

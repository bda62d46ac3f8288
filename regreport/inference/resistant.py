"""The standard errors of an MM fit."""

from dataclasses import replace

import numpy as np

from regreport.design.batches import CLUSTER
from regreport.engine.matrix import Cross
from regreport.engine.summaries import Array, Tally
from regreport.estimators.fit import Fit
from regreport.estimators.resistant import FOR_EFFICIENCY, FOR_SCALE, bisquare_weights, resistant_fit
from regreport.inference.covariance import Covariance, ExactRows, Sandwich
from regreport.inference.residuals import Rows, over_rows


class MEstimate(Sandwich):
    """Huber's (1967) sandwich, with what the scale adds where errors are skewed (Croux, Dhaene and Hoorelbeke 2003).

    The rows of a cluster count as one.
    """

    kind, label = "hc1", "M-estimate"

    def summarise(self, rows: Rows) -> tuple[Cross, Array, float, Tally | Array]:
        z, u, v = rows.errors, *(np.minimum((rows.errors / each) ** 2, 1) for each in (FOR_EFFICIENCY, FOR_SCALE))
        slopes = rows.q.scaled((1 - u) * (1 - 5 * u))
        scores = np.column_stack([rows.q.scaled(z * (1 - u) ** 2).full(), 0.5 - (1 - v) ** 3])
        clusters = rows.batch.block.columns.get(CLUSTER)
        meat = scores.T @ scores if clusters is None else Tally(clusters, scores)
        return slopes.cross(rows.q), slopes.transposed_times(z), 6 * v @ (1 - v) ** 2, meat

    def covariance(self, sums: tuple[Cross, Array, float, Tally | Array], fit: Fit, exact: ExactRows) -> Covariance:
        slopes, with_scale, of_scale, meat = sums
        bread = np.linalg.pinv(fit.orthonormal.products(slopes), hermitian=True)
        bread = np.column_stack([bread, -bread @ with_scale / of_scale])
        df, clustered = fit.df_resid, isinstance(meat, Tally)
        if isinstance(meat, Tally):
            totals = meat.items()[1]
            meat = totals.T @ totals * len(totals) / (df := len(totals) - 1)
        found = self.with_meat(bread @ meat @ bread.T, fit, df, exact)
        return replace(found, kind="cluster") if clustered else found


def as_fit(plain: Fit) -> tuple[Fit, Array]:
    """The MM fit in the place of least squares', and the rows to which it gives next to no weight."""
    params, scale = resistant_fit(plain.trainer)
    solution = plain.solution
    solution = replace(solution, qty=solution.qty + solution.r @ (params - plain.params)[solution.columns])
    deviance = float(plain.trainer.deviance_of(params[:, None])[0])
    fit = replace(plain, params=params, solution=solution, deviance=deviance, dispersion=scale**2)
    least = 0.1 / plain.n
    parts = over_rows(fit, {"": lambda rows: [rows.batch.block.rows[bisquare_weights(rows.errors) < least]]})[""]
    return fit, np.unique(np.concatenate(parts))

"""Errors clustered two ways: by each grouping, less by both together (Cameron, Gelbach and Miller 2011)."""

from dataclasses import dataclass

import numpy as np

from regreport.design.batches import CLUSTER, SECOND_CLUSTER
from regreport.engine.summaries import Array, Tally
from regreport.estimators.fit import Fit
from regreport.inference.covariance import Clustered, Covariance, ExactRows
from regreport.inference.residuals import Rows


@dataclass(frozen=True)
class TwoWay(Clustered):
    label = "CR1, two-way"

    # No variance may be smaller than either grouping alone gives (MacKinnon, Nielsen and Webb 2024).
    at_least_one_way: bool = False

    def summarise(self, rows: Rows) -> Tally:
        columns = rows.batch.block.columns
        return rows.q.scaled(rows.errors).by_key(columns[CLUSTER] + 1j * columns[SECOND_CLUSTER])

    def covariance(self, sums: Tally, fit: Fit, exact: ExactRows) -> Covariance:
        keys, both = sums.items()
        totals = [each.T for each in (*(Tally(k, both).items()[1] for k in (keys.real, keys.imag)), both)]
        fewest = min(each.shape[1] for each in totals)
        # With absorbed effects fixest counts the fewer clusters throughout. sandwich counts each grouping's own.
        counts = [max(fewest if fit.encoding.absorbed else each.shape[1], 2) for each in totals]
        roots = (
            fit.orthonormal.root @ each * np.sqrt(g / (g - 1) * self.correction(fit) * self.scale * fit.dispersion)
            for each, g in zip(totals, counts, strict=True)
        )
        first, second, shared = (root @ root.T for root in roots)
        root, mended = _positive_root(first + second - shared, fit)
        if self.at_least_one_way:
            short = np.maximum(first.diagonal(), second.diagonal()) - (root**2).sum(axis=1)
            root = np.hstack([root, np.diag(np.sqrt(np.maximum(short, 0)))[:, short > 0]])
        df = fewest - 1 if fit.df or self.at_least_one_way else None
        return Covariance(self.kind, root, df, label=self.label + ", made positive" * mended)


def _positive_root(matrix: Array, fit: Fit) -> tuple[Array, bool]:
    """If it has negative eigenvalues, they are set to zero in the coefficients' own units, as sandwich and fixest
    do.
    """
    columns, root = fit.solution.columns, np.zeros((len(matrix), fit.solution.rank))
    # An absorbed intercept is no coefficient, and has no say.
    shown = fit.slopes if fit.encoding.absorbed else columns
    scales = np.sqrt(np.maximum(np.abs(matrix.diagonal()[shown]), 1e-300))
    values, vectors = np.linalg.eigh(matrix[np.ix_(shown, shown)] / scales / scales[:, None])
    if mended := bool(len(values) and values[0] < -1e-12):
        change = fit.own_units(np.eye(len(matrix)))[np.ix_(shown, shown)]
        values, vectors = np.linalg.eigh(change @ matrix[np.ix_(shown, shown)] @ change.T)
        vectors, scales = np.linalg.solve(change, vectors), np.ones(len(shown))
    root[shown, : len(shown)] = scales[:, None] * vectors * np.sqrt(np.maximum(values, 0))
    if len(shown) < len(columns):
        root[0, -1] = np.sqrt(max(matrix[0, 0], 0))
    return root, mended

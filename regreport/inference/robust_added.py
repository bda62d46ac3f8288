"""The test of one added column that needs neither even errors nor independent rows."""

import numpy as np
from scipy import special

from regreport.engine.matrix import indicators
from regreport.engine.summaries import Array
from regreport.inference.residuals import NO_RANK, Rows
from regreport.results.report import Test


def robust_added(rows: Rows, column: Array, groups: Array, share: float, searched: int = 1) -> Test:
    """Wald's F, with each group's variance made up for its leverage and as many degrees of freedom as groups count.

    `share` is the part of the fitted rows that these are, and `searched` the number of columns that this one is the
    best blend of.
    """
    by_group = indicators(groups, groups.max() + 1)
    z = column - rows.q @ (rows.q.transposed_times(column) / share)
    if not (length := z @ z) > NO_RANK * (column @ column):
        return Test(None)
    slope, lengths, products = z @ rows.errors / length, by_group @ z**2, rows.q.scaled(z).mixed(by_group)
    explained = (products.full() ** 2).sum(axis=1) if len(lengths) < len(z) else rows.leverage * z**2
    leverages = np.minimum(explained / share / np.maximum(lengths, 1e-300) + lengths / length, 0.99)
    variance = ((by_group @ (z * (rows.errors - slope * z))) ** 2 / (1 - leverages)).sum() / length**2
    df = max(min(length**2 / (lengths @ lengths), (1 - leverages).sum()), 1)
    statistic = slope**2 / max(variance, 1e-20 * slope**2, 1e-300) / searched
    return Test(statistic, special.fdtrc(searched, df, statistic))

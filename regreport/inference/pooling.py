"""Rubin's (1987) rules, with Barnard and Rubin's (1999) degrees of freedom."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from regreport.engine.summaries import Array
from regreport.engine.triangle import upper_factor
from regreport.estimators.fit import Fit
from regreport.inference.covariance import Covariance


@dataclass(frozen=True)
class Pooled:
    fit: Fit
    covariance: Covariance
    # Each parameter's fraction of missing information.
    missing: Array


def pooled(fits: Sequence[Fit], covariances: Sequence[Covariance]) -> Pooled:
    """The fits share one encoding. The first lends all but its parameters and its spread."""
    first, m, params = fits[0], len(fits), np.array([fit.params for fit in fits])
    within = np.hstack([each.root for each in covariances]) / np.sqrt(m)
    between = (params - params.mean(axis=0)).T * np.sqrt((1 + 1 / m) / (m - 1))
    usual, added = ((first.own_units(root) ** 2).sum(axis=1) for root in (within, between))
    complete = np.mean(
        [
            np.broadcast_to(each.df or first.df_resid if each.dfs is None else each.dfs, len(usual))
            for each in covariances
        ],
        axis=0,
    )
    share = np.maximum(added / np.maximum(usual + added, 1e-300), 1e-9)
    dfs = 1 / (share**2 / (m - 1) + (complete + 3) / ((complete + 1) * complete * (1 - share)))
    solution = replace(
        first.solution,
        qty=first.solution.qty + first.solution.r @ (params.mean(axis=0) - first.params)[first.solution.columns],
    )
    spreads = {
        key: float(np.mean([getattr(fit, key) for fit in fits])) for key in ("deviance", "dispersion", "pearson")
    }
    fit = replace(first, params=params.mean(axis=0), solution=solution, **spreads)  # type: ignore[arg-type]
    root = upper_factor(np.hstack([within, between]).T).T
    return Pooled(fit, replace(covariances[0], root=root, dfs=dfs), share + (1 - share) * 2 / (dfs + 3))

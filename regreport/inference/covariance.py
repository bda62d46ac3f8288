"""The covariance of a fit's parameters: classical, or a sandwich of its bread and some meat (Zeileis 2006)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from regreport.design.batches import CLUSTER
from regreport.engine.matrix import Cross
from regreport.engine.neighbours import Neighbours, Stretch
from regreport.engine.summaries import Additive, Array, Examples, Tally
from regreport.estimators.fit import Fit
from regreport.inference.residuals import Rows


@dataclass(frozen=True)
class Covariance:
    """`root @ root.T` is the covariance. Tests use t with `df`, or the normal where that is None."""

    kind: str
    root: Array
    df: int | None


@dataclass(frozen=True)
class Sandwich(ABC):
    n: int

    @abstractmethod
    def summarise(self, rows: Rows) -> Any: ...

    @abstractmethod
    def meat(self, sums: Any, fit: Fit) -> Array:
        """In the fit's orthonormal columns, and in units of its dispersion."""

    def df(self, sums: Any, fit: Fit) -> int | None:
        return fit.df


class Hc1(Sandwich):
    """MacKinnon and White (1985), as is HC3."""

    def summarise(self, rows: Rows) -> Cross:
        scores = rows.q.scaled(rows.errors)
        return scores.cross(scores)

    def meat(self, sums: Cross, fit: Fit) -> Array:
        result: Array = fit.orthonormal.expand_cross(sums) * fit.n / fit.df_resid
        return result


class Hc3(Sandwich):
    def summarise(self, rows: Rows) -> Cross:
        scores = rows.q.scaled(rows.deleted)
        return scores.cross(scores)

    def meat(self, sums: Cross, fit: Fit) -> Array:
        return fit.orthonormal.expand_cross(sums)


class NeweyWest(Sandwich):
    """Newey and West (1987), with the rule for the lags from their 1994 paper."""

    @property
    def lags(self) -> int:
        return int(4 * (self.n / 100) ** (2 / 9))

    def summarise(self, rows: Rows) -> tuple[Cross, Neighbours[Cross]]:
        scores = rows.q.scaled(rows.errors)
        return scores.cross(scores), Neighbours.of(Stretch(rows.q, rows.errors), self.lags, self._lagged)

    def _lagged(self, rows: Stretch, seam: int | None) -> Cross:
        from scipy.sparse import csr_array

        n, lags, scores = len(rows), self.lags, rows.q.scaled(rows.errors)
        later = np.repeat(np.arange(n), lags)
        earlier = later - np.tile(np.arange(lags, 0, -1), n)
        pairs = (earlier >= 0) if seam is None else (earlier >= 0) & (earlier < seam) & (later >= seam)
        later, earlier = later[pairs], earlier[pairs]
        bartlett = csr_array((1 - (later - earlier) / (lags + 1), (later, earlier)), (n, n))
        return scores.cross(scores.mixed(bartlett))

    def meat(self, sums: tuple[Cross, Neighbours[Cross]], fit: Fit) -> Array:
        own, lagged = map(fit.orthonormal.expand_cross, (sums[0], sums[1].sums))
        meat: Array = own + lagged + lagged.T
        return meat


class Clustered(Sandwich):
    """Liang and Zeger (1986), with the corrections that Stata makes."""

    def summarise(self, rows: Rows) -> Tally:
        return Tally(rows.batch.block.columns[CLUSTER], rows.q.scaled(rows.errors).full())

    def meat(self, sums: Tally, fit: Fit) -> Array:
        totals = fit.orthonormal.expand(sums.items()[1].T)
        clusters = totals.shape[1]
        correction = (fit.n - 1) / fit.df_resid if fit.family.least_squares else 1
        meat: Array = totals @ totals.T * clusters / (clusters - 1) * correction
        return meat

    def df(self, sums: Tally, fit: Fit) -> int | None:
        return None if fit.df is None else len(sums.items()[0]) - 1


SANDWICHES: dict[str, type[Sandwich]] = {"hc1": Hc1, "hc3": Hc3, "hac": NeweyWest, "cluster": Clustered}


@dataclass(frozen=True)
class ExactRows(Additive):
    """Rows of leverage 1, which have no residual to speak for their variance."""

    rows: Examples[int]
    products: Cross | None

    @staticmethod
    def of(rows: Rows) -> "ExactRows":
        exact = np.flatnonzero(rows.leverage == 1)
        products = rows.q[exact].cross(rows.q[exact]) if len(exact) else None
        return ExactRows(Examples.of(rows.batch.block.rows[exact]), products)


def covariance(fit: Fit, kind: str, sums: Any = None, exact: ExactRows | None = None) -> Covariance:
    """`sums` are what the kind's sandwich summarised."""
    sigma = np.sqrt(fit.dispersion)
    if kind not in SANDWICHES or not sigma or not fit.solution.rank:
        return Covariance(kind, sigma * fit.bread, fit.df)
    sandwich = SANDWICHES[kind](fit.n)
    meat = sandwich.meat(sums, fit)
    if exact and exact.products:
        # Such a row is given the variance of an average one.
        meat = meat + fit.orthonormal.expand_cross(exact.products)
    # Pivoting copes with singular meat, as fewer clusters than coefficients give.
    upper, pivots, rank, _ = lapack.dpstrf(meat, tol=1e-13 * meat.diagonal().max())
    root = sigma * fit.orthonormal.root[:, pivots - 1] @ np.triu(upper[:rank]).T
    return Covariance(kind, root, sandwich.df(sums, fit))

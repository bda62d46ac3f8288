"""The covariance of a fit's parameters: classical, or a sandwich of its bread and some meat (Zeileis 2006)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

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
    # Where each parameter has degrees of freedom of its own. NaN for one that has no valid test.
    dfs: Array | None = None
    label: str | None = None

    @property
    def is_models(self) -> bool:
        """Whether it is the one likelihood's own, and neither robust nor pooled."""
        return self.kind == "classical" and self.dfs is None

    @property
    def each_df(self) -> Array | int | None:
        return self.df if self.dfs is None else self.dfs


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


@dataclass(frozen=True)
class Sandwich(ABC):
    kind: ClassVar[str]
    label: ClassVar[str]

    n: int
    # What makes up for the degrees of freedom that absorbed effects have used.
    scale: float = field(default=1.0, kw_only=True)

    @abstractmethod
    def summarise(self, rows: Rows) -> Any: ...

    @abstractmethod
    def covariance(self, sums: Any, fit: Fit, exact: ExactRows) -> Covariance: ...

    def with_meat(self, meat: Array, fit: Fit, df: int | None, exact: ExactRows | None = None) -> Covariance:
        """`meat` is in the fit's orthonormal columns, and in units of its dispersion."""
        if exact and exact.products:
            # Such a row is given the variance of an average one.
            meat = meat + fit.orthonormal.expand_cross(exact.products)
        # Pivoting copes with singular meat, as fewer clusters than coefficients give.
        upper, pivots, rank, _ = lapack.dpstrf(meat, tol=1e-13 * meat.diagonal().max())
        root = np.sqrt(fit.dispersion * self.scale) * fit.orthonormal.root[:, pivots - 1] @ np.triu(upper[:rank]).T
        return Covariance(self.kind, root, df, label=self.label)


class Hc1(Sandwich):
    """MacKinnon and White (1985), as is HC3."""

    kind, label = "hc1", "HC1"

    def summarise(self, rows: Rows) -> Cross:
        scores = rows.q.scaled(rows.errors)
        return scores.cross(scores)

    def covariance(self, sums: Cross, fit: Fit, exact: ExactRows) -> Covariance:
        return self.with_meat(fit.orthonormal.expand_cross(sums) * fit.n / fit.df_resid, fit, fit.df, exact)


class Hc3(Sandwich):
    kind, label = "hc3", "HC3"

    def summarise(self, rows: Rows) -> Cross:
        scores = rows.q.scaled(rows.deleted)
        return scores.cross(scores)

    def covariance(self, sums: Cross, fit: Fit, exact: ExactRows) -> Covariance:
        return self.with_meat(fit.orthonormal.expand_cross(sums), fit, fit.df, exact)


class NeweyWest(Sandwich):
    """Newey and West (1987), with the rule for the lags from their 1994 paper."""

    kind, label = "hac", "Newey–West"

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

    def covariance(self, sums: tuple[Cross, Neighbours[Cross]], fit: Fit, exact: ExactRows) -> Covariance:
        own, lagged = map(fit.orthonormal.expand_cross, (sums[0], sums[1].sums))
        return self.with_meat(own + lagged + lagged.T, fit, fit.df, exact)


class Clustered(Sandwich):
    """Liang and Zeger (1986), with the corrections that Stata makes."""

    kind, label = "cluster", "CR1"

    def correction(self, fit: Fit) -> float:
        """fixest makes it for counts too."""
        return (fit.n - 1) / (fit.n - fit.solution.rank) if fit.family.least_squares or fit.encoding.absorbed else 1

    def summarise(self, rows: Rows) -> Any:
        return Tally(rows.batch.block.columns[CLUSTER], rows.q.scaled(rows.errors).full())

    def covariance(self, sums: Any, fit: Fit, exact: ExactRows) -> Covariance:
        totals = fit.orthonormal.expand(sums.items()[1].T)
        clusters = totals.shape[1]
        meat: Array = totals @ totals.T * clusters / (clusters - 1) * self.correction(fit)
        return self.with_meat(meat, fit, fit.df and clusters - 1, exact)


def covariance(fit: Fit, sandwich: Sandwich | None, sums: Any, exact: ExactRows) -> Covariance:
    """`sums` are what the sandwich summarised. With none, the errors are classical."""
    if sandwich and fit.dispersion and fit.solution.rank:
        return sandwich.covariance(sums, fit, exact)
    return replace(classical(fit), kind=sandwich.kind, label=sandwich.label) if sandwich else classical(fit)


def classical(fit: Fit) -> Covariance:
    # With absorbed effects, fixest corrects for the degrees of freedom where no dispersion has.
    scale = (fit.n - 1) / fit.df_resid if fit.encoding.absorbed and not fit.df else fit.dispersion
    return Covariance("classical", np.sqrt(scale) * fit.bread, fit.df)

"""The covariance of a fit's parameters: classical, or a sandwich of its bread and some meat (Zeileis 2006)."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import lapack

from regreport.design.batches import CLUSTER
from regreport.design.encoding import Encoding
from regreport.engine.matrix import Cross, Matrix
from regreport.engine.neighbours import Neighbours, Stretch
from regreport.engine.summaries import Additive, Array, Examples
from regreport.engine.triangle import row_lengths, upper_factor
from regreport.estimators.fit import Fit
from regreport.inference.residuals import Rows
from regreport.results.model import Predictor

_LEVELS_KEPT_WHOLE = 500


@dataclass(frozen=True)
class ErrorRoot:
    """A covariance as far as predictions need it. No row has two levels, so a wide category's own can be left out."""

    root: Array
    # What each of its dummies' errors has beyond `root`. That is all of a classical covariance.
    own: Array | None = None

    @staticmethod
    def of(predictor: Predictor) -> "ErrorRoot | None":
        if (rows := predictor.covariance_root) is None:
            return None
        root = np.zeros((len(predictor.weights), max(map(len, rows), default=0)))
        for i, row in enumerate(rows):
            root[i, : len(row)] = row
        return ErrorRoot(root, None if predictor.own_errors is None else np.array(predictor.own_errors))

    def variances(self, x: Matrix) -> Array:
        shared = row_lengths(x @ self.root) ** 2
        return shared if self.own is None else shared + (x @ self.own) ** 2

    @property
    def whole(self) -> Array:
        """A root of the covariance itself."""
        return self.root if self.own is None else np.hstack([self.root, np.diag(self.own)[:, self.own > 0]])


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

    @cached_property
    def whiten(self) -> Callable[[Array], Array] | None:
        """What multiplies by the inverse of `root`, if the estimated parameters' rows have one."""
        lengths = row_lengths(self.root)
        if len(rows := np.flatnonzero(lengths)) != self.root.shape[1]:
            return None
        lu, pivots, _ = lapack.dgetrf((self.root[rows] / lengths[rows, None]).T, overwrite_a=True)
        if not np.abs(np.diag(lu)).min() > 1e-9:
            return None
        return lambda right: lapack.dgetrs(lu, pivots, right[rows] / lengths[rows, None], trans=1)[0]

    def for_predictions(self, encoding: Encoding, parameters: Array) -> "ErrorRoot":
        """Of these parameters, which are those of `encoding`."""
        root = self.root if len(parameters) == len(self.root) else self.root[parameters]
        dense, sparse = np.split(encoding.positions, [encoding.dense_width])
        if len(sparse) <= _LEVELS_KEPT_WHOLE:
            return ErrorRoot(upper_factor(root.T.copy()).T)
        shared = root @ np.linalg.qr(root[dense][root[dense].any(axis=1)].T)[0]
        own = np.zeros(len(root))
        own[sparse] = np.sqrt(np.maximum(row_lengths(root) ** 2 - row_lengths(shared) ** 2, 0))[sparse]
        return ErrorRoot(shared, own)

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
            meat = meat + fit.orthonormal.products(exact.products)
        root = fit.orthonormal.root_times(fit.orthonormal.factor(meat))
        root *= np.sqrt(fit.dispersion * self.scale)
        return Covariance(self.kind, root, df, label=self.label)


class Hc1(Sandwich):
    """MacKinnon and White (1985), as is HC3."""

    kind, label = "hc1", "HC1"

    def summarise(self, rows: Rows) -> Cross:
        scores = rows.q.scaled(rows.errors)
        return scores.cross(scores)

    def covariance(self, sums: Cross, fit: Fit, exact: ExactRows) -> Covariance:
        return self.with_meat(fit.orthonormal.products(sums) * fit.n / fit.df_resid, fit, fit.df, exact)


class Hc3(Sandwich):
    kind, label = "hc3", "HC3"

    def summarise(self, rows: Rows) -> Cross:
        scores = rows.q.scaled(rows.deleted)
        return scores.cross(scores)

    def covariance(self, sums: Cross, fit: Fit, exact: ExactRows) -> Covariance:
        return self.with_meat(fit.orthonormal.products(sums), fit, fit.df, exact)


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
        own, lagged = map(fit.orthonormal.products, (sums[0], sums[1].sums))
        return self.with_meat(own + lagged + lagged.T, fit, fit.df, exact)


class Clustered(Sandwich):
    """Liang and Zeger (1986), with the corrections that Stata makes."""

    kind, label = "cluster", "CR1"

    def correction(self, fit: Fit) -> float:
        """fixest makes it for counts too."""
        return (fit.n - 1) / (fit.n - fit.solution.rank) if fit.family.least_squares or fit.encoding.absorbed else 1

    def summarise(self, rows: Rows) -> Any:
        return rows.q.scaled(rows.errors).by_key(rows.batch.block.columns[CLUSTER])

    def covariance(self, sums: Any, fit: Fit, exact: ExactRows) -> Covariance:
        totals = sums.items()[1].T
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

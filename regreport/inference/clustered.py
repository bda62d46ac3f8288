"""Cluster-robust errors that hold with few or uneven clusters: CR2, with Satterthwaite's degrees of freedom.

Bell and McCaffrey (2002), as Pustejovsky and Tipton (2018) extend it to weights and to clusters' own dummies.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from regreport.design.batches import CLUSTER
from regreport.engine.summaries import Array, Tally, total
from regreport.engine.table import Block
from regreport.estimators.fit import Fit
from regreport.inference.covariance import Clustered, Covariance, ExactRows, Sandwich
from regreport.inference.residuals import Residuals, Rows

_ROWS_HELD, _MOST_MOMENTS, _MOST_OPERATIONS = 20_000, 500, 2e10
# A cluster's own error is hidden from whatever it alone decides. No more than a tenth of a variance may be.
_SEEN = 0.9


@dataclass(frozen=True)
class _Stack:
    """Clusters of one size. `variances` is what the errors are taken to have, as Pearson residuals."""

    q: Array
    errors: Array
    weights: Array
    variances: Array


@dataclass(frozen=True)
class Cr2(Sandwich):
    kind = "cluster"
    label = "CR2"

    # The parameters that are known to have no test.
    untested: Array
    # The rows themselves are kept if they are few, and else each cluster's cross-products.
    holds_rows: bool

    def summarise(self, rows: Rows) -> list[Block] | Tally:
        if self.holds_rows:
            return [rows.batch.block]
        joined = np.column_stack([rows.q.full(), rows.errors])
        keys, groups = _grouped(rows.batch.block.columns[CLUSTER])
        return Tally(keys, np.array([(part := joined[group]).T @ part for group in groups]))

    def covariance(self, sums: list[Block] | Tally, fit: Fit, exact: ExactRows) -> Covariance:
        stacks = [_compact(sums.items()[1])] if isinstance(sums, Tally) else _stacks(fit, Block.joined(sums))
        spread = total(np.tensordot(s.q * s.variances[..., None], s.q, ([0, 1], [0, 1])) for s in stacks)
        loadings = [_loadings(stack, spread) for stack in stacks]
        scores = np.vstack([(s.errors[:, None] @ each)[:, 0] for s, each in zip(stacks, loadings, strict=True)])
        dfs, contrasts = np.full(fit.parameters.size, np.nan), fit.own_units(fit.orthonormal.root)
        for j in np.setdiff1d(fit.solution.columns, self.untested).tolist():
            dfs[j] = _satterthwaite(stacks, [each @ contrasts[j] for each in loadings], spread, contrasts[j])
        return replace(self.with_meat(scores.T @ scores, fit, fit.df and len(scores) - 1), dfs=dfs)


class Cr1(Clustered):
    """For clusters too many for CR2 to be worked out or needed. Uneven ones still count as fewer."""

    def summarise(self, rows: Rows) -> tuple[Tally, Tally]:
        return super().summarise(rows), Tally(rows.batch.block.columns[CLUSTER], rows.leverage)

    def covariance(self, sums: tuple[Tally, Tally], fit: Fit, exact: ExactRows) -> Covariance:
        shares = sums[1].items()[1]
        dfs = np.full(fit.parameters.size, max(shares.sum() ** 2 / (shares @ shares) - 1, 1))
        return replace(super().covariance(sums[0], fit, exact), dfs=dfs)


def small_sample_sandwich(fit: Fit, sizes: Array, untested: Array) -> Sandwich:
    """CR2 wherever it is quick. `sizes` holds each cluster's rows."""
    rank, clusters = fit.solution.rank, len(sizes)
    tests = (rank - len(untested)) * rank
    on_rows = 20 * (sizes**3.0).sum() + tests * (10 * fit.n + 8 * clusters * rank) + 4 * fit.n * rank**2
    if fit.family.predicts != "class":
        if fit.n <= _ROWS_HELD and on_rows < _MOST_OPERATIONS:
            return Cr2(fit.n, untested, holds_rows=True)
        if clusters <= _MOST_MOMENTS and clusters * rank * (30 * rank**2 + 20 * tests) < _MOST_OPERATIONS:
            return Cr2(fit.n, untested, holds_rows=False)
    return Cr1(fit.n)


def _grouped(keys: Array) -> tuple[Array, list[Array]]:
    order = np.argsort(keys, kind="stable")
    values, starts = np.unique(keys[order], return_index=True)
    return values, np.split(order, starts[1:])


def _stacks(fit: Fit, block: Block) -> list[_Stack]:
    rows, by_size = Residuals.of(fit).on(block), dict[int, list[Array]]()
    for group in _grouped(block.columns[CLUSTER])[1]:
        by_size.setdefault(len(group), []).append(group)
    weights = np.ones(len(block)) if rows.root_weights is None else rows.root_weights**2
    # As in clubSandwich, the weights of a linear model are not taken for precisions.
    variances = weights if fit.family.least_squares else np.ones(len(block))
    if not fit.family.least_squares:
        # It works on the target's scale, and not the link's.
        weights /= np.maximum((fit.family.mean(rows.eta + 1e-5) - fit.family.mean(rows.eta - 1e-5)) ** 2, 1e-280)
    columns = rows.q.full(), rows.errors, np.clip(weights / np.median(weights), 1e-3, 1e3), variances
    return [_Stack(*(column[np.array(groups)] for column in columns)) for groups in by_size.values()]


def _compact(products: Array) -> _Stack:
    """A few rows for each cluster that have its cross-products. They give the same CR2 where weights are equal."""
    values, vectors = np.linalg.eigh(products)
    rows = np.sqrt(np.maximum(values, 0))[..., None] * vectors.swapaxes(1, 2)
    return _Stack(rows[..., :-1], rows[..., -1], np.ones(values.shape), np.ones(values.shape))


def _loadings(stack: _Stack, spread: Array) -> Array:
    """What each error adds to the scores, enlarged to make up for how far the fit has shrunk it."""
    q, variances = stack.q, stack.variances[..., None]
    shrunk = q @ (q * variances).swapaxes(1, 2)
    residual = variances * np.eye(q.shape[1]) - shrunk - shrunk.swapaxes(1, 2) + q @ spread @ q.swapaxes(1, 2)
    scale = np.sqrt(variances) / stack.weights[..., None]
    values, vectors = np.linalg.eigh(scale * residual * scale.swapaxes(1, 2))
    real = values > 1e-13 * values[:, -1:] + 1e-10 * (scale**2 * variances).min(axis=1)
    inverse_roots = real / np.sqrt(np.where(real, values, 1))
    loadings: Array = scale * ((vectors * inverse_roots[:, None]) @ (vectors.swapaxes(1, 2) @ (q * np.sqrt(variances))))
    return loadings


def _satterthwaite(stacks: Sequence[_Stack], loadings: Sequence[Array], spread: Array, contrast: Array) -> float:
    """The clusters' scores have the covariance diag(own) + left @ right.T, of which only traces are needed."""
    pairs = list(zip(stacks, loadings, strict=True))
    own = np.concatenate([(each**2 * s.variances).sum(axis=1) for s, each in pairs])
    u = np.vstack([(each[:, None] @ s.q)[:, 0] for s, each in pairs])
    v = np.vstack([((each * s.variances)[:, None] @ s.q)[:, 0] for s, each in pairs])
    left, right = np.hstack([u @ spread - v, -u]), np.hstack([u, v])
    diagonal = (left * right).sum(axis=1)
    squares = own @ own + 2 * own @ diagonal + ((left.T @ left) * (right.T @ right)).sum()
    trace = (own + diagonal).sum()
    return float(trace**2 / squares) if trace > _SEEN * (contrast @ spread @ contrast) else np.nan

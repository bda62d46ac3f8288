"""Which standard errors a model gets before its residuals are seen, and which rows those take as related."""

from dataclasses import replace

import numpy as np

from regreport.design.batches import CLUSTER, TIME
from regreport.design.weights import weight_kind
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame
from regreport.inference.clustered import small_sample_sandwich
from regreport.inference.covariance import Clustered, Covariance, Hc1, Hc3, NeweyWest, Sandwich
from regreport.inference.serial import Cosines, cosines_for, period_starts


def sandwich_for(frame: ModelFrame, fit: Fit) -> tuple[Sandwich | None, str | None]:
    """None for classical errors, which --se auto may yet give up. The reason is for a choice that --se left open."""
    spec, se = frame.spec, frame.spec.options.se
    if se != "auto":
        named: dict[str, type[Hc1 | Hc3 | NeweyWest]] = {"hc1": Hc1, "hc3": Hc3, "hac": NeweyWest}
        return Clustered(fit.n) if spec.options.cluster else named[se](fit.n) if se in named else None, None
    if cluster := spec.steering.get("cluster"):
        own = fit.parameters.of(frame.cluster_columns(fit.encoding))
        reason = spec.dependence.reason or f"--cluster names {cluster}"
        return small_sample_sandwich(fit, frame.cluster_sizes, own), reason
    if spec.dependence.serial:
        return Cosines(fit.n, period_starts(frame.sample.columns[TIME])), spec.dependence.reason
    if weight_kind(spec) == "sampling":
        return Hc3(fit.n), "the weights are sampling weights"
    return None, None


def related_rows(frame: ModelFrame, rows: Block) -> Array:
    """A number for each row, shared by those whose errors may be alike: a cluster, or a stretch of time."""
    if CLUSTER in rows.columns:
        return np.unique(rows.columns[CLUSTER], return_inverse=True)[1]
    if frame.spec.dependence.serial or frame.spec.options.se == "hac":
        times = rows.columns.get(TIME, rows.order)
        return np.searchsorted(period_starts(times, cosines_for(len(np.unique(times))) + 1), times, side="right")
    return np.arange(len(rows))


def never_below(found: Covariance, hc3: Covariance, plain: Covariance) -> Covariance:
    """Clusters that nobody asked for must not hide what a few wild rows do to a coefficient."""
    own, wild, usual = (np.linalg.norm(each.root, axis=1) for each in (found, hc3, plain))
    raised = (wild > 1.25 * np.maximum(own, usual)) & (own > 0)
    return replace(found, root=found.root * np.where(raised, wild / own, 1)[:, None])


def two_way(found: Covariance, hc3: Covariance, multiples: Array, df: int) -> Covariance:
    """With what a second grouping adds to each variance, and Satterthwaite's degrees of freedom for the sum."""
    own, added = (found.root**2).sum(axis=1), multiples * (hc3.root**2).sum(axis=1)
    if found.dfs is None:
        return found
    dfs = np.where(added > 0, (own + added) ** 2 / (own**2 / found.dfs + added**2 / df), found.dfs)
    return replace(
        found,
        root=np.hstack([found.root, hc3.root * np.sqrt(multiples)[:, None]]),
        dfs=dfs,
        label=f"{found.label}, two-way",
    )

"""Which standard errors a model gets before its residuals are seen, and which rows those take as related."""

from dataclasses import replace

import numpy as np

from regreport.design.batches import CLUSTER, SECOND_CLUSTER, TIME
from regreport.design.factors import Factor
from regreport.design.weights import weight_kind
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame
from regreport.inference.clustered import small_sample_sandwich
from regreport.inference.covariance import (
    Clustered,
    Covariance,
    ExactRows,
    Hc1,
    Hc3,
    NeweyWest,
    Sandwich,
    classical,
    covariance,
)
from regreport.inference.residuals import over_rows
from regreport.inference.serial import Cosines, cosines_for, period_starts
from regreport.inference.two_way import TwoWay


def sandwich_for(frame: ModelFrame, fit: Fit) -> tuple[Sandwich | None, str | None]:
    """None for classical errors, which --se auto may yet give up. The reason is for a choice that --se left open."""
    spec, se, cluster = frame.spec, frame.spec.options.se, frame.spec.steering.get("cluster")
    scale = (fit.n - fit.solution.rank) / (fit.n - fit.solution.rank - _uncounted(frame))
    reason = spec.dependence.reason or f"--cluster names {spec.options.cluster}" if se == "auto" else None
    if "second_cluster" in spec.steering:
        return TwoWay(fit.n, at_least_one_way=se == "auto", scale=scale), reason
    if se != "auto":
        named = {"hc1": Hc1(fit.n), "hc3": Hc3(fit.n), "hac": NeweyWest(fit.n, scale=scale)}
        return Clustered(fit.n, scale=scale) if cluster else named.get(se), None
    if cluster:
        own = fit.parameters.of(frame.cluster_columns(fit.encoding))
        return replace(small_sample_sandwich(fit, frame.cluster_sizes, own), scale=scale), reason
    if spec.dependence.serial:
        return Cosines(fit.n, period_starts(frame.sample.columns[TIME]), scale=scale), reason
    if weight_kind(spec) == "sampling":
        return usual_robust(fit), "the weights are sampling weights"
    return None, None


def covariance_like(frame: ModelFrame, fit: Fit, robust: bool) -> Covariance:
    """For another fit on the frame's rows, errors of the kind that its own fit has."""
    if not (sandwich := sandwich_for(frame, fit)[0] or (usual_robust(fit) if robust else None)):
        return classical(fit)
    sums = over_rows(fit, {"exact": ExactRows.of, "": sandwich.summarise})
    return covariance(fit, sandwich, sums[""], sums["exact"])


def usual_robust(fit: Fit) -> Sandwich:
    """HC3 would count each row's share in its own absorbed levels twice."""
    return Hc1(fit.n) if fit.encoding.absorbed else Hc3(fit.n)


def _uncounted(frame: ModelFrame) -> int:
    """The absorbed parameters that clusters do not make up for: as in fixest, those of factors not nested in any."""
    if not frame.within:
        return 0
    clusters = {
        key: frame.spec.steering.get(option)
        for option, key in (("cluster", CLUSTER), ("second_cluster", SECOND_CLUSTER))
    }

    def is_nested(factor: Factor, key: str) -> bool:
        code = factor.key

        def pairs(block: Block) -> list[Array]:
            return [np.unique(block.columns[code] + 1j * block.columns[key])]

        def single(parts: list[Array]) -> bool:
            return bool(np.diff(np.unique(np.concatenate(parts)).real).all())

        # The sample mostly shows at once that it is not.
        return single(pairs(frame.sample)) and single(frame.design.blocks.summarise(pairs))

    return sum(
        levels - 1
        for factor, levels in zip(frame.spec.factors, frame.within.levels, strict=True)
        if factor.name not in clusters.values()
        and not any(is_nested(factor, key) for key, name in clusters.items() if name)
    )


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

"""What a panel's units mean for its errors and for its slopes."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from regreport.design.batches import CLUSTER, Batch
from regreport.design.dependence import Dependence
from regreport.design.factors import Factor
from regreport.design.meanings import holds_periods, names_units
from regreport.engine.matrix import indicators
from regreport.engine.sampling import drawn
from regreport.engine.summaries import Array, Tally
from regreport.engine.table import Block
from regreport.engine.triangle import row_lengths
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame
from regreport.inference.likeness import MATTERS
from regreport.inference.residuals import Residuals
from regreport.inference.robust_added import robust_added

_FEWEST_CLUSTERS, _FEWEST_SERIES, _MOST_SLOPES = 6, 3, 8


def absorbed_clusters(frame: ModelFrame, fit: Fit) -> Dependence | None:
    """Effects take out what a unit's errors share, but not how they run on, and no test shows that they do not.

    So the errors are clustered by the units that widen them most, and by a second column if that clearly does too.
    Periods come first only if there are no units, since their clusters miss what runs on from one to the next.
    """
    assert frame.projection and frame.projection.within
    levels = dict(zip(frame.spec.factors, frame.projection.within.levels, strict=True))
    periods = [factor for factor in levels if holds_periods(frame.spec.table.columns[factor.name])]

    def has_enough(factor: Factor) -> bool:
        """A long panel's few units are still its clusters."""
        series = any(names_units(factor.name) or fit.n <= levels[factor] * levels[each] for each in periods)
        return levels[factor] >= (_FEWEST_SERIES if series and factor not in periods else _FEWEST_CLUSTERS)

    if not (factors := list(filter(has_enough, levels))):
        return None
    units = [factor for factor in factors if factor not in periods] or factors
    if len(factors) < 2 or fit.perfect or not len(fit.slopes):
        return Dependence(cluster=units[0].name, reason=f"the rows of one {units[0].name} may be related")
    keys, root = [each.key for each in factors], fit.orthonormal.root
    bread, family, parameters, params = root @ root[fit.slopes[:_MOST_SLOPES]].T, fit.family, fit.parameters, fit.params

    def totals(batch: Batch) -> tuple[Array, dict[str, Tally]]:
        errors = family.working(batch.y, parameters.eta(batch, params))[1]
        scores = (batch.x @ bread) * (errors if batch.weights is None else errors * batch.weights)[:, None]
        return row_lengths(scores.T) ** 2, {key: Tally(batch.block.columns[key], scores) for key in keys}

    alone, by_level = fit.design.summarise(totals)
    # The effects have taken their share of each residual.
    alone = alone * fit.n / fit.df_resid
    ratios = {
        f: (row_lengths(by_level[f.key].items()[1].T) ** 2 / alone).max() * levels[f] / (levels[f] - 1) for f in factors
    }
    clear = [
        f
        for f in factors
        if ratios[f] > MATTERS and special.chdtrc(levels[f] - 1, ratios[f] * (levels[f] - 1)) * len(alone) < 0.05
    ]
    clear.sort(key=lambda each: -ratios[each])
    first = next((each for each in clear if each in units), max(units, key=levels.__getitem__))
    second = [each for each in clear if each is not first][:1]
    names = " or ".join(each.name for each in (first, *second))
    return Dependence(
        cluster=first.name,
        second_cluster=second[0].name if second else None,
        reason=f"the rows of one {names} may be related",
    )


@dataclass(frozen=True)
class Split:
    """A coefficient whose slope within the units is not its slope between them."""

    column: int
    within: float
    between: float


def within_and_between(frame: ModelFrame, fit: Fit) -> list[Split]:
    """Mundlak's (1978) test of each number's mean by unit, on errors clustered by unit."""
    columns = [
        j for term in fit.encoding.terms if fit.encoding.sole_number(term) for j in fit.term_columns(term.name).tolist()
    ]
    block, share = frame.sample, len(frame.sample) / fit.n
    if share < 1:
        seed = frame.spec.options.seed
        parts = fit.design.blocks.map(
            lambda b: b.where(drawn(b.columns[CLUSTER].astype(float).view(np.uint64), share, seed))
        )
        block = Block.joined(list(parts))[: 2 * len(block)]
    groups, sizes = np.unique(block.columns[CLUSTER], return_inverse=True, return_counts=True)[1:]
    if not columns or len(sizes) < 10 or len(block) < 1.5 * len(sizes) or fit.encoding.width > 200:
        return []
    rows = Residuals.of(fit).on(block)
    x, roots = rows.batch.x.full(), np.ones(len(block)) if rows.root_weights is None else rows.root_weights
    by_unit = indicators(groups, len(sizes))
    means = (by_unit @ (x * roots[:, None] ** 2) / (by_unit @ roots**2)[:, None])[groups]
    shares = (x - means).var(axis=0) / np.maximum(x.var(axis=0), 1e-300)
    varying = [j for j in np.flatnonzero(shares > 1e-9).tolist() if means[:, j].var() > 1e-9 * x[:, j].var()]
    tested = [j for j in columns if j in varying and 0.02 < shares[j] < 0.98]
    if not tested:
        return []
    wide = np.hstack([x, means[:, varying]]) * roots[:, None]
    lengths = np.maximum(np.linalg.norm(wide, axis=0), 1e-300)
    moves = np.linalg.lstsq(wide / lengths, rows.errors * np.sqrt(fit.dispersion), rcond=1e-9)[0] / lengths
    found = []
    for j in tested:
        inside, gap = fit.params[j] + moves[j], moves[x.shape[1] + varying.index(j)]
        test = robust_added(rows, means[:, j] * roots, groups, len(block) / fit.n)
        large = abs(moves[j]) > 0.25 * max(abs(inside), abs(fit.params[j]))
        if large and test.p_value is not None and test.p_value * len(tested) < 0.01:
            found.append(Split(j, inside, inside + gap))
    return found

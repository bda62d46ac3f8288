"""One greedy search over the target's scale, a log or a spline of each number, and interactions of pairs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from regreport.design.batches import RESPONSE
from regreport.engine.summaries import Array
from regreport.families.base import Family
from regreport.families.rivals import rivals
from regreport.inference.bench import Bench, Scale, Shape, Trial, numeric
from regreport.results.model import Expression, Variable

_MOST_STEPS, _REFITTED, _SPLINE_DFS = 12, 3, (3, 6)
# The chance that a step is taken on noise alone.
_LEVEL = 0.02


@dataclass(frozen=True)
class Found:
    scale: Scale
    shape: Shape
    trial: Trial
    # The trial's score, with a charge for each coefficient.
    cost: float
    # By how much the choice among candidates has flattered the score (Foster and George 1994).
    optimism: float = 0.0


def _least_gain(bench: Bench, family: Family) -> float:
    """For numbers, a hundredth of the RMSE. Events are mostly noise, so less counts."""
    return max(3.0, len(bench) * (0.02 if family.predicts == "number" else 0.006))


def _found(bench: Bench, scale: Scale, shape: Shape, near: Found | None = None) -> Found:
    trial = bench.trial(shape, scale, near.trial if near else None)
    cost = trial.score + trial.q.shape[1] * max(1.0, _least_gain(bench, scale.family) / 5)
    # A row that a new term fits exactly would seem to be predicted exactly.
    if near and np.count_nonzero(trial.leverage > 0.9) > np.count_nonzero(near.trial.leverage > 0.9):
        cost = np.inf
    return Found(scale, shape, trial, cost, near.optimism if near else 0.0)


def _has_knots(values: Array, df: int) -> bool:
    knots = np.quantile(values, np.linspace(0, 1, df + 1))
    return bool(len(np.unique(values)) > 2 * df - 2 and len(values) > df**2 and np.diff(knots).all())


def other_forms(bench: Bench) -> dict[str, list[Variable]]:
    """For each number that stands alone in the model, the forms that it could take. None stacks a power."""
    encoding, table, found = bench.fit.encoding, bench.frame.spec.table, {}
    uses = Counter(name for term in encoding.terms for name in encoding.sources(term))
    uses.update(name for names in bench.products for name in names)
    for name, variable in bench.variables.items():
        expression = variable.expression
        base = expression.args[0] if expression.op in ("log", "log1p") else expression
        if variable.levels or variable.df or variable.degree > 1 or base.op != "column" or uses[base.column] > 1:
            continue
        values = bench.values(variable)
        if len(np.unique(values)) < 3 or bench.is_code(variable):
            continue
        forms, low = [expression], bench.frame.census.extents[base.column].low
        if expression == base and table.columns[base.column].kind == "numeric" and 0 < 1.5 * low < values.max():
            forms.append(Expression("log", (expression,)))
        elif expression == base and low == 0 and values.max() >= 5:
            forms.append(Expression("log1p", (expression,)))
        bent = forms if values.max() > 20 * (low or 1) else forms[:1]
        dfs = [df for df in _SPLINE_DFS if _has_knots(values, df)] or [2] * _has_knots(values, 2)
        found[name] = [*map(numeric, forms[1:]), *(numeric(form, df) for form in bent for df in dfs)]
    return found


def _moves(bench: Bench, shape: Shape, forms: Mapping[str, Sequence[Variable]]) -> Iterator[tuple[Shape, Array]]:
    """Each next shape, and the columns that it brings."""
    taken = dict(shape.forms)
    for name, options in forms.items():
        now = taken.get(name, bench.variables[name])
        for form in options:
            # A spline starts stiff, and a log may give way to one.
            next_df = form.df > now.df and (now.df or form.df < _SPLINE_DFS[1])
            if (next_df and (form.expression == now.expression or not now.df)) or (not form.df and name not in taken):
                yield shape.with_form(name, form), bench.columns(form)
    for pair in bench.open_pairs(shape):
        yield replace(shape, pairs=(*shape.pairs, pair)), bench.product(shape, pair)


def _simpler(shape: Shape, forms: Mapping[str, Sequence[Variable]]) -> Iterator[Shape]:
    for pair in shape.pairs:
        yield replace(shape, pairs=tuple(each for each in shape.pairs if each != pair))
    for name, form in shape.forms:
        yield shape.with_form(name, None)
        yield from (shape.with_form(name, each) for each in forms.get(name, ()) if each.df < form.df)


def _step(bench: Bench, now: Found, forms: Mapping[str, Sequence[Variable]]) -> Found | None:
    family, screened = now.scale.family, []
    for shape, added in _moves(bench, now.shape, forms):
        gain, df, z = bench.gain(now.trial, added)
        screened.append((bench.classical_p(now.trial, gain, df, family), -gain / max(df, 1), shape, z))
    # Once a change is advised, more come cheaper, so that running the advice leaves none at the margin.
    begun = now.shape != Shape()
    level = _LEVEL * (1 + 4 * begun) / max(len(screened), 1)
    likely = (each for each in sorted(screened, key=lambda each: each[:2]) if each[0] < level)
    sure = (shape for _, _, shape, z in likely if bench.robust_p(now.trial, z) < 3 * level)
    enough = now.cost - _least_gain(bench, family) * (0.6 if begun else 1)
    for _ in range(2):
        tried = [_found(bench, now.scale, shape, now) for shape in islice(sure, _REFITTED)]
        if tried and (best := min(tried, key=lambda each: each.cost)).cost < enough:
            return replace(best, optimism=now.optimism + 2 * np.log(len(screened)))
    return None


def _climbed(bench: Bench, scale: Scale, start: Found | None, forms: Mapping[str, Sequence[Variable]]) -> Found:
    """Take the best step while one is clear, and then undo any that later ones made needless."""
    now = (
        replace(_found(bench, scale, start.shape), optimism=start.optimism) if start else _found(bench, scale, Shape())
    )
    for _ in range(_MOST_STEPS):
        if not (better := _step(bench, now, forms)):
            break
        now = better
    while simpler := [_found(bench, scale, each, now) for each in _simpler(now.shape, forms)]:
        if (best := min(simpler, key=lambda each: each.cost)).cost > now.cost + _least_gain(bench, scale.family) / 2:
            break
        now = best
    return now


def scales(bench: Bench) -> list[Scale]:
    """The one asked for, and then those that the target and the method allow."""
    frame, family = bench.frame, bench.fit.family
    response, extent = frame.spec.response, frame.census.extents[RESPONSE]
    if frame.traits.absolute_loss:
        return [Scale(family)]
    others = [] if frame.traits.resists else rivals(family, np.append(bench.y, [extent.low, extent.high]))
    loggable = family.least_squares and response.variable.expression.op == "column" and not response.classes
    if loggable and 0 < 1.5 * extent.low < extent.high:
        return [Scale(family), Scale(family, logged=True), *map(Scale, others)]
    return [Scale(family), *(Scale(other) for other in others if not other.estimates_dispersion)]


def _holds_in_bulk(bench: Bench, asked: Found, other: Found, margin: float) -> bool:
    """Whether another scale is still the better without the few farthest rows, which any long tail supplies."""
    farthest = np.argsort(-np.abs(asked.trial.errors))[: len(bench) // 100 + (len(bench) > 20)]
    rest = bench.without(bench.block.rows[farthest])
    first, second = (_found(rest, each.scale, each.shape).cost for each in (asked, other))
    return second < first - margin


def search(bench: Bench, earlier: Sequence[Found] = ()) -> list[Found]:
    """The best shape on each scale, the best of all first. It sets out from those of an `earlier` search."""
    forms, found = other_forms(bench), list[Found]()
    for scale in scales(bench):
        start = next((each for each in earlier if each.scale == scale), None)
        if scale.family.estimates_dispersion and not scale.family.least_squares and found:
            # A log link wants the shape of a log target.
            found.append(replace(_found(bench, scale, found[-1].shape), optimism=found[-1].optimism))
        else:
            found.append(_climbed(bench, scale, start, forms))
    best, margin = found[0], max(8.0, _least_gain(bench, found[0].scale.family))
    for each in found[1:]:
        # A scale that describes the errors better must still predict about as well.
        allowed = 1.02 if each.scale.family.estimates_dispersion else 1.1
        allowed = 1 if each.trial.q.shape[1] > found[0].trial.q.shape[1] else allowed
        # Where it fits by far the better, the RMSE is that of a few giants and says little.
        allowed = 2 if each.cost < found[0].cost - len(bench) else allowed
        if (
            each.cost < best.cost - margin
            and each.trial.rmse < allowed * found[0].trial.rmse
            and _holds_in_bulk(bench, found[0], each, margin / 2)
        ):
            best = each
    return [best, *(each for each in found if each is not best)]

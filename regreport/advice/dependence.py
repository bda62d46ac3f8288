"""The search, among all the file's columns, for units or a time that the errors depend on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from regreport import limits
from regreport.design.batches import CLUSTER
from regreport.design.dependence import Dependence
from regreport.design.meanings import may_group, may_order, names_a_quantity, names_labels, names_units
from regreport.design.periods import time_columns
from regreport.design.rows import ModelRows
from regreport.design.specification import Specification
from regreport.design.weights import weight_kind
from regreport.engine.sampling import drawn, in_sample
from regreport.engine.summaries import Array
from regreport.engine.table import Block, ColumnInfo, is_missing
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame
from regreport.families.classes import Classes
from regreport.inference.likeness import FEWEST_PERIODS, MATTERS, Likeness, Run, run_within, slope_pulls, wanders
from regreport.inference.residuals import Residuals
from regreport.inference.serial import lag_one
from regreport.wording import number

_FEWEST_NAMED, _FEWEST_UNNAMED = 4, 7
# Past this many values, a sample of rows holds too few that share one, so whole groups or a stretch of time are drawn.
_MANY_VALUES = 2000
Infos = Sequence[ColumnInfo]


@dataclass(frozen=True)
class _Witness:
    """Some rows that can speak for a column, with their errors and their pulls on the slopes."""

    block: Block
    errors: Array
    slopes: Array
    # The part of each group that they are.
    share: float

    @staticmethod
    def of(fit: Fit, block: Block, share: float) -> "_Witness":
        rows = Residuals.of(fit).on(block)
        errors, slopes = rows.plain_errors, slope_pulls(fit, rows)
        if isinstance(fit.family, Classes):
            residuals = fit.family.residuals(rows.batch.y, rows.eta)
            errors = np.linalg.eigh(residuals @ residuals.T)[1][:, -1] @ residuals
            slopes = slopes * np.sign(errors)[:, None]
        # No few outliers decide.
        reach = 4 * errors.std()
        return _Witness(block, errors.clip(-reach, reach), slopes, share)

    def having(self, name: str) -> "_Witness":
        keep = ~is_missing(self.block.columns[name])
        return self if keep.all() else _Witness(self.block[keep], self.errors[keep], self.slopes[keep], self.share)


def candidates(spec: Specification) -> tuple[Infos, Infos]:
    """The columns that might name units, and those that might be the time."""
    if spec.options.se != "auto" or weight_kind(spec) == "frequency":
        return [], []
    columns = {name: info for name, info in spec.table.columns.items() if name == info.name and info.kind != "text"}
    columns |= spec.table.bystanders
    for name in (*spec.formula.response.expression.columns, *(n for o, n in spec.steering.items() if o != "time")):
        columns.pop(name, None)
    given, used = spec.steering.get("time"), set(spec.used_columns)
    times = [columns[given]] if given in columns else time_columns(columns)
    units = [info for info in columns.values() if info.name not in used and may_group(info) and not info.parts]
    return sorted(units, key=lambda info: not names_units(info.name))[: limits.BYSTANDERS], times[:4]


def find_dependence(frame: ModelFrame, rows: ModelRows, fit: Fit) -> Dependence:
    if fit.perfect or fit.df_resid < 8:
        return Dependence()
    (units, times), seed, share = candidates(frame.spec), frame.spec.options.seed, len(frame.sample) / fit.n
    if projection := frame.projection:
        prepare = rows.prepare
        rows = replace(rows, prepare=lambda block, more: projection(prepare(block, more)))
    picked = rows.picked([info.name for info in (*units, *times)], {"": in_sample(share, seed)})
    sample = _Witness.of(fit, picked[""], share)
    wide = _wide_witnesses(fit, rows, sample, units, times, seed) if share < 1 else {}
    alike = {}
    for info in (everything := {info.name: info for info in (*units, *times)}).values():
        if len((witness := wide.get(info.name, sample).having(info.name)).block) > 8:
            found = Likeness.of(witness.block.columns[info.name], witness.errors, witness.slopes, witness.share)
            if found.p_value * len(everything) < 0.05 and found.matters and _is_unit(frame, info, witness, found):
                alike[info.name] = found
    runs = {info.name: _run(info.name, sample, wide.get(info.name)) for info in times}
    time = min(runs, key=lambda name: runs[name].p_value, default=None)
    ranked = sorted(
        alike,
        key=lambda n: (
            names_units(n) or everything[n].kind != "numeric",
            round(alike[n].design_effect, 2),
            alike[n].correlation,
        ),
    )[::-1]
    serial = bool(time and runs[time].p_value * len(runs) < 0.05 and runs[time].matters)
    if "second_cluster" in frame.spec.steering:
        return Dependence()
    if frame.spec.options.cluster:
        beside = _crossing(sample, CLUSTER, ranked, alike)
        return Dependence(missed=beside and _alike(beside, alike[beside]))
    unit = next((name for name in ranked if not (serial and name in runs)), None)
    # Groups of one series, such as its months, hold little of what runs on from each period to the next.
    if unit and not (time and serial and _is_one_series(sample, time) and not names_labels(unit)):
        found_units = Dependence(cluster=unit, reason=_alike(unit, alike[unit]))
        beside = _crossing(sample, unit, ranked, alike)
        return (
            _with_second(found_units, fit, wide.get(beside, sample).having(beside), beside) if beside else found_units
        )
    if not time:
        return Dependence()
    timed = sample.having(time)
    return _within_modelled_units(frame, timed, time) or _in_time(timed, time, runs[time], serial)


def _alike(name: str, found: Likeness) -> str:
    return f"rows with the same {name} have errors that are alike {_correlation(found.correlation)}"


def _is_one_series(sample: _Witness, time: str) -> bool:
    return len(sample.block) < 2 * len(np.unique(sample.block.columns[time]))


def _crossing(sample: _Witness, first: str, ranked: Sequence[str], alike: Mapping[str, Likeness]) -> str | None:
    """Another grouping that matters, and that cuts across the first."""
    columns = sample.block.columns
    for name in (name for name in ranked if name != first):
        known = ~is_missing(columns[name]) & ~is_missing(columns[first])
        both, *each = (
            len(np.unique(v[known])) for v in (columns[name] + 1j * columns[first], columns[name], columns[first])
        )
        if both > 1.5 * max(each) and alike[name].design_effect >= (
            1 if first == CLUSTER and names_labels(name) else MATTERS
        ):
            return name
    return None


def _with_second(found: Dependence, fit: Fit, witness: _Witness, name: str) -> Dependence:
    """Two-way errors add what each grouping adds (Cameron, Gelbach and Miller 2011)."""
    groups = np.unique(witness.block.columns[name], return_inverse=True)[1]
    count, scores = groups.max() + 1, witness.slopes.T * witness.errors
    ratios = ((np.bincount(groups, each) ** 2).sum() / (each @ each) * count / max(count - 2, 1) for each in scores)
    names = (fit.parameters.names[j] for j in fit.slopes)
    added = {each: max(ratio - 1, 0) / witness.share for each, ratio in zip(names, ratios, strict=False)}
    return replace(found, second=(added, count - 1), reason=f"{found.reason}, as do those with the same {name}")


def _correlation(value: float) -> str:
    return f"(correlation {number(value, 2)})"


def _in_time(sample: _Witness, time: str, run: Run, serial: bool) -> Dependence:
    times = sample.block.columns[time]
    if len(np.unique(times)) < FEWEST_PERIODS:
        return Dependence()
    order = sample.block.rows[np.argsort(times, kind="stable")]
    found = Dependence(time=time, order=order, run=(run.correlation, run.p_value))
    if not serial:
        return found
    how = "resembles" if run.correlation > 0 else "opposes"
    reason = f"in {time} order each error {how} the one before {_correlation(run.correlation)}"
    return replace(found, serial=True, wanders=wanders(times, sample.errors, sample.slopes), reason=reason)


def _wide_witnesses(
    fit: Fit, rows: ModelRows, sample: _Witness, units: Infos, times: Infos, seed: int
) -> dict[str, _Witness]:
    pickers = dict[str, Callable[[Block], Array]]()
    for info in (*units, *times):
        if len(np.unique(values := sample.block.columns[info.name])) <= _MANY_VALUES:
            continue
        if info in times:
            pickers[info.name] = partial(_between, info.name, np.nanquantile(values, [0.5, 0.5 + sample.share / 2]))
        elif info.kind != "numeric" or names_units(info.name) or not names_a_quantity(info.name):
            pickers[info.name] = partial(_whole_groups, info.name, sample.share / 2, seed)
    picked = rows.picked(list(pickers), pickers) if pickers else {}
    return {name: _Witness.of(fit, block[: 2 * len(sample.block)], 1.0) for name, block in picked.items() if len(block)}


def _between(name: str, ends: Array, block: Block) -> Array:
    inside: Array = (block.columns[name] >= ends[0]) & (block.columns[name] <= ends[1])
    return inside


def _whole_groups(name: str, share: float, seed: int, block: Block) -> Array:
    values = block.columns[name]
    return drawn(values.astype(float, copy=False).view(np.uint64), share, seed) & ~is_missing(values)


def _run(time: str, *witnesses: _Witness | None) -> Run:
    runs = [Run()]
    for each in (witness.having(time) for witness in witnesses if witness):
        times = each.block.columns[time]
        # Many rows to a period can show a run in what is next to none of their error.
        crowded = len(times) > 10 * len(np.unique(times))
        if not crowded or Likeness.of(times, each.errors, each.slopes, each.share).matters:
            runs.append(Run.of(times, each.errors, each.slopes))
    return min(runs, key=lambda run: run.p_value)


def _is_unit(frame: ModelFrame, info: ColumnInfo, witness: _Witness, found: Likeness) -> bool:
    """Whether its values label many units. A quantity or a few kinds would be a missing predictor instead."""
    groups, sizes = found.groups, np.bincount(found.groups)
    effective = len(groups) ** 2 / (sizes @ sizes)
    if may_order(info) or info.name == frame.spec.steering.get("time"):
        return bool(
            effective >= FEWEST_PERIODS - 1 and (info.kind == "date" or info.name not in frame.spec.used_columns)
        )
    if info.kind == "numeric" and not names_labels(info.name) and len(sizes) > 2:
        # The errors of neighbouring labels are no more alike than any others.
        means = np.bincount(groups, witness.errors) / np.sqrt(sizes)
        trend = np.corrcoef(means, np.arange(len(means)))[0, 1]
        if special.ndtr(-max(abs(trend), lag_one(means - means.mean())) * np.sqrt(len(means))) < 0.002:
            return False
    if names_units(info.name) and len(sizes) >= (_FEWEST_NAMED if names_labels(info.name) else _FEWEST_UNNAMED + 1):
        return True
    if info.kind == "date" or (info.kind == "numeric" and names_a_quantity(info.name)):
        return False
    used = {name for variable in frame.spec.variables for name in variable.expression.current}
    totals = [
        (np.bincount(groups, x - x.mean()), x.var()) for x in map(witness.block.columns.__getitem__, used) if x.var()
    ]
    # A few kinds are a missing predictor, unless it is mostly they that tell a predictor's values apart.
    between = max(((each**2 / sizes).sum() / len(groups) / variance for each, variance in totals), default=0)
    if between > (0.15 if names_units(info.name) else 0.999):
        return bool(effective >= _FEWEST_NAMED)
    together = np.count_nonzero(np.diff(groups)) < len(sizes)
    # A quantity has its common and its rare values, and goes with the predictors.
    goes_with = any(
        abs(np.corrcoef(each / sizes, np.arange(len(sizes)))[0, 1]) ** 2 * len(sizes) > 6 for each, _ in totals
    )
    quantity = info.kind == "numeric" and not together and 2 * effective < len(sizes) and goes_with
    return bool(effective >= _FEWEST_UNNAMED and not quantity)


def _within_modelled_units(frame: ModelFrame, sample: _Witness, time: str) -> Dependence | None:
    """A panel's dummies take out what each unit's errors share, but not how they run on (Bertrand et al. 2004)."""
    for variable in frame.encoding.variables.values():
        if len(variable.levels or ()) >= _FEWEST_UNNAMED and (name := variable.expression.column) != time:
            units, times = sample.block.columns[name], sample.block.columns[time]
            if len(np.unique(times + 1j * units)) == len(times) > 2 * len(np.unique(times)):
                run = run_within(units, times, sample.errors)
                if run.p_value < 0.05 and run.correlation > 0.1:
                    reason = f"within each {name}, each error resembles the one before {_correlation(run.correlation)}"
                    return Dependence(cluster=name, reason=reason)
    return None

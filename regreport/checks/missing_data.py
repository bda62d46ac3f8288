"""Do the rows that were dropped for their gaps differ from those that were kept?"""

from dataclasses import dataclass, replace

import numpy as np

from regreport.checks.base import Check, Outcome, graded, smallest_p
from regreport.checks.evidence import Evidence
from regreport.design.census import SAMPLE_ROWS
from regreport.design.rows import model_rows
from regreport.design.specification import Specification
from regreport.engine.sampling import sampled_table
from regreport.engine.table import is_missing
from regreport.errors import InputError
from regreport.estimators.frame import model_frame, refitted
from regreport.families.base import Family
from regreport.inference.choice import related_rows
from regreport.inference.deletion import classical_slopes
from regreport.inference.residuals import Residuals
from regreport.inference.robust_added import robust_added
from regreport.options import may_impute
from regreport.results.base import worst
from regreport.results.report import Test
from regreport.wording import listed, number, p_clause, percent, shell_word

_MOST_COLUMNS, _MOST_SLOPES = 3, 20
# Fewer rows than this share cannot move much.
_FEW = 0.005
_ADVICE = "Find out why the values are missing."


@dataclass(frozen=True)
class _Comparison:
    """The model without some columns, on all the rows that it can use and on those that the full model kept."""

    columns: tuple[str, ...]
    p_value: float
    # The largest move in standard errors, among those that are a real share of their estimate.
    shift: float
    moves: tuple[str, ...]


class MissingData(Check):
    id = "missing_data"
    harms = "estimates"
    worry = "the rows left out for gaps may differ from the rest"
    needs_residuals = False

    def title(self, family: Family) -> str:
        return "Missing data"

    def judge(self, sums: None, evidence: Evidence) -> Outcome:
        spec, rows = evidence.frame.spec, evidence.frame.spec.table.rows
        gaps = {name: spec.table.columns[name].missing for name in spec.complete_columns}
        fixed = {*spec.formula.response.expression.columns, *spec.steering.values()}
        gaps = {name: n for name, n in gaps.items() if name in fixed or not spec.options.impute}
        if not any(gaps.values()):
            return Outcome("pass", "No row was dropped for a gap.")
        costly = sorted((name for name in gaps if gaps[name] >= max(3, _FEW * rows)), key=lambda name: -gaps[name])
        droppable = [name for name in costly if name not in fixed]
        sets = dict.fromkeys([*((name,) for name in droppable[:_MOST_COLUMNS]), *filter(None, [tuple(droppable)])])
        found = [each for columns in sets if (each := _compared(evidence, columns))]
        statuses = [graded(each.p_value * len(found), each.shift, 0.3, 0.5) for each in found]
        status, tests = worst("pass", *statuses), {}
        if found:
            top = found[statuses.index(status)]
            tests["dropped_rows"] = Test(top.shift, p_value := min(top.p_value * len(found), 1))
        if status != "pass":
            names, counts = listed(top.columns, 4), listed((f"{gaps[name]:,}" for name in top.columns), 4)
            summary = (
                f"The rows dropped for gaps in {names} ({counts} of {rows:,}) differ from the rest "
                f"({p_clause(p_value)}), which may bias the estimates. Without {names}, {listed(top.moves, 3)}."
            )
            advice = f"{_ADVICE} --drop {shell_word(','.join(top.columns))} keeps those rows."
            advice += " So does --impute 20, which keeps the columns too." * may_impute(spec.options)
            return Outcome(status, summary, advice, tests)
        if unseen := [name for name in costly if name in fixed and 10 * gaps[name] > rows]:
            summary = (
                f"{unseen[0]} is missing in {percent(gaps[unseen[0]] / rows, 2)} of the rows, and the data cannot show "
                "whether those differ. If a gap depends on the target itself, the estimates are biased."
            )
            return Outcome("warn", summary, _ADVICE, tests)
        if not found:
            return Outcome("pass", "The few rows that were dropped for gaps give nothing to compare.")
        summary = f"No sign that dropping the rows with gaps in {listed(droppable, 4)} moves the estimates."
        return Outcome("pass", summary, tests=tests)


def _without(spec: Specification, columns: tuple[str, ...]) -> Specification:
    terms = tuple(t for t in spec.formula.terms if not any(set(columns) & set(v.expression.columns) for v in t))
    return replace(
        spec,
        table=sampled_table(spec.table, SAMPLE_ROWS, spec.options.seed),
        options=spec.options.but(scheduler=None, reference=()),
        formula=replace(spec.formula, terms=terms, intercept=True),
    )


def _compared(evidence: Evidence, columns: tuple[str, ...]) -> _Comparison | None:
    """A Hausman test of each coefficient: whether the dropped rows pull it elsewhere."""
    spec = _without(evidence.frame.spec, columns)
    parts = spec.table.blocks.map(lambda b: b.rows[np.any([is_missing(b.columns[name]) for name in columns], axis=0)])
    gappy = np.concatenate(list(parts))
    try:
        usable = model_rows(spec)
        frame = model_frame(spec, evidence.frame.family, usable.blocks, usable.n)
    except InputError:
        return None
    dropped = np.isin(frame.sample.rows, gappy)
    if dropped.sum() < 3 or not (whole := refitted(frame, frame.design)) or whole.perfect:
        return None
    if not (kept := refitted(frame, frame.design.without(gappy))):
        return None
    rows, groups = Residuals.of(whole).on(frame.sample), related_rows(frame, frame.sample)
    tested = np.intersect1d(whole.solution.columns, kept.solution.columns)[: _MOST_SLOPES + 1]
    added = (rows.q @ whole.orthonormal.root[tested].T) * dropped[:, None]
    p_value = smallest_p(*(robust_added(rows, column, groups, len(dropped) / whole.n) for column in added.T))
    after, before = classical_slopes(whole), classical_slopes(kept)
    shown = np.intersect1d(tested, whole.slopes) if len(whole.slopes) else tested
    moved = np.abs(after.estimate - before.estimate)[shown]
    shifts = np.nan_to_num(moved / before.std_error[shown]) * (moved >= 0.02 * np.abs(after.estimate[shown]))
    moves = (
        f"{whole.parameters.names[j]} is {number(after.estimate[j])} on all rows against {number(before.estimate[j])} "
        "on those kept"
        for j in shown[np.argsort(-shifts)][: max(np.count_nonzero(shifts >= 0.3), 1)].tolist()
    )
    return _Comparison(columns, p_value, shifts.max(initial=0), tuple(moves))


CHECK = MissingData()

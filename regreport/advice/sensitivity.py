"""The rows, and the cells in them, that a conclusion hangs on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from regreport.advice.analysis import Analysis
from regreport.advice.outliers import OUTLIER_BELOW
from regreport.checks.evidence import Evidence, gather_evidence
from regreport.design.batches import RESPONSE
from regreport.design.rows import also_excluding
from regreport.design.weights import weight_kind
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.estimators.frame import ModelFrame, refitted
from regreport.inference.deletion import Deletion, Slopes, classical_slopes, material_changes, outlier_p
from regreport.inference.identification import untestable
from regreport.inference.residuals import FIT
from regreport.inference.tests import standard_errors
from regreport.options import command_line
from regreport.results.report import Change, InfluentialRow, Sensitivity
from regreport.wording import exact, listed, number, p_clause

_MOST_ROWS = 4
_LISTED_ROWS = 10


@dataclass(frozen=True)
class OddCell:
    column: str
    value: float
    low: float
    high: float
    # How many times the usual range it lies outside that range.
    excess: float


def influential_rows(evidence: Evidence, alpha: float) -> tuple[InfluentialRow, ...]:
    before, names, origin = classical_slopes(evidence.fit), evidence.fit.parameters.names, evidence.origin
    return tuple(
        InfluentialRow(
            origin.row_number(row := int(each.row.rows[0])),
            origin.row_file(row),
            each.leverage,
            each.studentized,
            each.cooks_d,
            tuple(names[j] for j in material_changes(before, each.after, alpha, evidence.fit.slopes)),
        )
        for each in evidence.deletions[:_LISTED_ROWS]
    )


def one_at_a_time(analysis: Analysis, evidence: Evidence) -> tuple[Sensitivity, ...]:
    """Where there is no high-breakdown fit: refit without the worst row and look again, since it masks the next."""
    if evidence.fit.if_separated:
        # Every estimate that separation touches hangs on the few rows near the divide, and none of those is at fault.
        return ()
    found, removed, culprits, latest = list[Sensitivity](), list[int](), list[str](), evidence
    compared = evidence
    while len(removed) < _MOST_ROWS and (suspect := _suspect(latest)):
        removed.append(int(suspect.row.rows[0]))
        culprits.append(_described(analysis, latest, suspect.row))
        if not (refit := _without(evidence, removed)):
            break
        if changes := _changes(compared, latest := refit):
            found.append(_sensitivity(analysis, removed, ", and ".join(culprits), changes, again=bool(found)))
            compared, culprits = latest, []
    return tuple(found)


def without_rows(analysis: Analysis, evidence: Evidence, rows: Array) -> tuple[Sensitivity, ...]:
    """What changes without some suspect rows: without the first, if it matters alone, and without them all."""
    block, ids, found = evidence.rows.block(), rows.tolist(), list[Sensitivity]()
    described = [_described(analysis, evidence, block.where(block.rows == row)) for row in ids[:2]]
    if len(ids) > 1 and (refit := _without(evidence, ids[:1])) and (changes := _changes(evidence, refit)):
        found.append(_sensitivity(analysis, ids[:1], described[0], changes, again=False))
    if not (rest := _without(evidence, ids)):
        return tuple(found)
    new = ids[len(found) :]
    culprits = (
        ", and ".join(described[len(found) :])
        if len(ids) <= 2
        else f"row{'s' * (len(new) > 1)} " + listed(map(evidence.origin.row_key, sorted(new)), 12)
    )
    changes = _changes(refit if found and refit else evidence, rest)
    return (*found, _sensitivity(analysis, ids, culprits, changes, again=bool(found)))


def _without(evidence: Evidence, rows: Sequence[int]) -> Evidence | None:
    fit = refitted(evidence.frame, evidence.fit.design.without(np.array(rows)))
    return gather_evidence(evidence.frame, fit, judged=False, without=rows) if fit else None


def _changes(first: Evidence, second: Evidence) -> tuple[Change, ...]:
    before, after, names = _slopes(first.frame, first), _slopes(second.frame, second), second.fit.parameters.names
    kinds = material_changes(before, after, first.frame.spec.options.alpha, second.fit.slopes)
    return tuple(
        Change(names[j], kind, before.estimate[j], before.p_value[j], after.estimate[j], after.p_value[j])
        for j, kind in kinds.items()
    )


def _slopes(frame: ModelFrame, evidence: Evidence) -> Slopes:
    fit, cov = evidence.fit, evidence.covariance
    estimates = np.full(len(fit.params), np.nan)
    estimates[fit.solution.columns] = fit.own_units(fit.params)[fit.solution.columns]
    estimates[untestable(frame, fit)] = np.nan
    return Slopes(estimates, standard_errors(fit, cov), cov.df if frame.spec.dependence.wanders else cov.each_df)


def _suspect(evidence: Evidence) -> Deletion | None:
    """The most influential row that is out of line with the others, and whose absence would be felt."""
    before = classical_slopes(evidence.fit)
    spec = evidence.frame.spec
    for each in evidence.deletions:
        # A row that stands for many is no slip.
        if weight_kind(spec) == "frequency" and each.row.columns[spec.steering["weights"]][0] > 1:
            continue
        moved = np.nan_to_num(np.abs(each.after.estimate - before.estimate) / each.after.std_error)[
            evidence.fit.slopes
        ].max(initial=0)
        if moved < 0.6 and each.error_share < 0.2:
            continue
        if outlier_p(evidence.fit, each) < OUTLIER_BELOW:
            return each
        if each.leverage > 0.3 and (cell := _odd_cell(evidence, each.row)) and cell.excess > 3:
            return each
    return None


def _odd_cell(evidence: Evidence, odd: Block) -> OddCell | None:
    sample = evidence.sample.where(evidence.sample.rows != odd.rows[0])
    columns = evidence.frame.spec.table.columns
    sources = [
        evidence.frame.spec.response.name,
        *(name for v in evidence.fit.encoding.variables.values() for name in v.expression.columns),
    ]
    cells = []
    for name in dict.fromkeys(sources):
        if name in columns and columns[name].kind != "categorical" and not columns[name].two_valued:
            values, value = sample.columns[name], odd.columns[name][0]
            low, high = np.quantile(values, [0.05, 0.95], method="nearest")
            usual = values[(values >= low - 1.5 * (high - low)) & (values <= high + 1.5 * (high - low))]
            low, high = usual.min(), usual.max()
            if high > low:
                cells.append(OddCell(name, value, low, high, max(low - value, value - high) / (high - low)))
    return max((cell for cell in cells if cell.excess > 0.5), key=lambda cell: cell.excess, default=None)


def _described(analysis: Analysis, evidence: Evidence, odd: Block) -> str:
    """Such as "row 82, where CC is 16000 (usually 1300 to 2000)"."""
    spec, row = analysis.frame.spec, evidence.origin.rows_text([int(odd.rows[0])])
    cell = _odd_cell(evidence, odd)
    if spec.options.no_row_data:
        return (
            f"{row}, where {cell.column} is far outside its usual range"
            if cell
            else f"{row}, which the model fits badly"
        )
    if cell:
        info = spec.table.columns[cell.column]
        shown = info.shown if info.kind == "date" else partial(exact, digits=7)
        return (
            f"{row}, where {cell.column} is {shown(cell.value)} (its usual range "
            f"is {shown(cell.low)} to {shown(cell.high)})"
        )
    actual, fitted = odd.columns[spec.target][0], odd.columns[FIT]
    if evidence.fit.family.predicts != "number":
        return f"{row}, where {spec.target} is {spec.table.columns[spec.target].shown(actual)} against long odds"
    fitted = fitted if evidence.fit.family.least_squares else evidence.fit.family.mean(fitted)
    return (
        f"{row}, where {spec.response.name} is {exact(odd.columns[RESPONSE][0], 7)} "
        f"and the fit gives {number(fitted[0])}"
    )


def _sensitivity(
    analysis: Analysis, removed: list[int], culprits: str, changes: tuple[Change, ...], again: bool
) -> Sensitivity:
    options, origin = analysis.frame.spec.options, analysis.frame.spec.table.origin
    keys = tuple(map(origin.row_key, removed))
    tested = not analysis.frame.spec.dependence.wanders

    def figure(estimate: float | None, p_value: float | None) -> str:
        return number(estimate) + f" ({p_clause(p_value)})" * tested

    moves = [
        f"{c.name} goes from {figure(c.estimate, c.p_value)} to {figure(c.estimate_without, c.p_value_without)}"
        for c in changes
    ]
    summary = (
        f"{'Then also without' if again else 'Without'} {culprits}: "
        f"{listed(moves, 3) or 'no conclusion of this model changes, but check the source'}."
    )
    summary += " That is in the plain fit." * (not analysis.frame.traits.has_inference)
    if analysis.frame.traits.selects or analysis.frame.census.n < analysis.rows.n:
        summary += " The command splits and selects afresh, so its figures may differ."
    command = command_line(
        origin.files, options.but(title=None, require=(), exclude_rows=also_excluding(options, origin, keys))
    )
    return Sensitivity(keys, changes, summary, command)

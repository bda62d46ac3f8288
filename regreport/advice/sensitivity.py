"""The rows, and the cells in them, that a conclusion hangs on."""

from dataclasses import dataclass

import numpy as np

from regreport.advice.analysis import Analysis
from regreport.checks.evidence import Evidence, gather_evidence
from regreport.design.batches import RESPONSE
from regreport.design.weights import weight_kind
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
# On clean data, about this share of reports has a row so far out.
_OUTLIER_BELOW = 0.02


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


def sensitivities(analysis: Analysis, evidence: Evidence) -> tuple[Sensitivity, ...]:
    """Refit without the worst row and look again, since one outlier masks the next."""
    frame, first, found = analysis.frame, evidence, list[Sensitivity]()
    if evidence.fit.if_separated:
        # Every estimate that separation touches hangs on the few rows near the divide, and none of those is at fault.
        return ()
    removed: list[int] = []
    culprits: list[str] = []
    before = _slopes(frame, evidence)
    while len(removed) < _MOST_ROWS and (suspect := _suspect(evidence)):
        removed.append(int(suspect.row.rows[0]))
        culprits.append(_described(analysis, evidence, suspect))
        if not (fit := refitted(frame, first.fit.design.without(np.array(removed)))):
            break
        evidence = gather_evidence(frame, fit, judged=False, without=removed)
        after = _slopes(frame, evidence)
        if kinds := material_changes(before, after, frame.spec.options.alpha, fit.slopes):
            names, (p_before, p_after) = fit.parameters.names, (before.p_value, after.p_value)
            changes = tuple(
                Change(names[j], kind, before.estimate[j], p_before[j], after.estimate[j], p_after[j])
                for j, kind in kinds.items()
            )
            found.append(_sensitivity(analysis, removed, culprits, changes, again=bool(found)))
            before, culprits = after, []
    return tuple(found)


def _slopes(frame: ModelFrame, evidence: Evidence) -> Slopes:
    fit, cov = evidence.fit, evidence.covariance
    estimates = np.full(len(fit.params), np.nan)
    estimates[fit.solution.columns] = fit.own_units(fit.params)[fit.solution.columns]
    estimates[untestable(frame, fit)] = np.nan
    return Slopes(estimates, standard_errors(fit, cov), cov.each_df)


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
        if outlier_p(evidence.fit, each) < _OUTLIER_BELOW:
            return each
        if each.leverage > 0.3 and (cell := _odd_cell(evidence, each)) and cell.excess > 3:
            return each
    return None


def _odd_cell(evidence: Evidence, deletion: Deletion) -> OddCell | None:
    sample = evidence.sample.where(evidence.sample.rows != deletion.row.rows[0])
    columns = evidence.frame.spec.table.columns
    sources = [
        evidence.frame.spec.response.name,
        *(name for v in evidence.fit.encoding.variables.values() for name in v.expression.columns),
    ]
    cells = []
    for name in dict.fromkeys(sources):
        if name in columns and columns[name].kind != "categorical" and not columns[name].two_valued:
            values, value = sample.columns[name], deletion.row.columns[name][0]
            low, high = np.quantile(values, [0.05, 0.95], method="nearest")
            usual = values[(values >= low - 1.5 * (high - low)) & (values <= high + 1.5 * (high - low))]
            low, high = usual.min(), usual.max()
            if high > low:
                cells.append(OddCell(name, value, low, high, max(low - value, value - high) / (high - low)))
    return max((cell for cell in cells if cell.excess > 0.5), key=lambda cell: cell.excess, default=None)


def _described(analysis: Analysis, evidence: Evidence, deletion: Deletion) -> str:
    """Such as "row 82, where CC is 16000 (usually 1300 to 2000)"."""
    spec, row = analysis.frame.spec, evidence.origin.rows_text([int(deletion.row.rows[0])])
    cell = _odd_cell(evidence, deletion)
    if spec.options.no_row_data:
        return (
            f"{row}, where {cell.column} is far outside its usual range"
            if cell
            else f"{row}, which the model fits badly"
        )
    if cell:
        shown = spec.table.columns[cell.column].shown
        return (
            f"{row}, where {cell.column} is {shown(cell.value)} (its usual range "
            f"is {shown(cell.low)} to {shown(cell.high)})"
        )
    actual, fitted = deletion.row.columns[spec.target][0], deletion.row.columns[FIT]
    if evidence.fit.family.predicts != "number":
        return f"{row}, where {spec.target} is {spec.table.columns[spec.target].shown(actual)} against long odds"
    fitted = fitted if evidence.fit.family.least_squares else evidence.fit.family.mean(fitted)
    return (
        f"{row}, where {spec.response.name} is {exact(deletion.row.columns[RESPONSE][0], 7)} "
        f"and the fit gives {number(fitted[0])}"
    )


def _sensitivity(
    analysis: Analysis, removed: list[int], culprits: list[str], changes: tuple[Change, ...], again: bool
) -> Sensitivity:
    options, origin = analysis.frame.spec.options, analysis.frame.spec.table.origin
    keys = tuple(map(origin.row_key, removed))
    moves = [
        f"{change.name} goes from {number(change.estimate)} ({p_clause(change.p_value)}) to "
        f"{number(change.estimate_without)} ({p_clause(change.p_value_without)})"
        for change in changes
    ]
    summary = f"{'Then also without' if again else 'Without'} {', and '.join(culprits)}: {listed(moves, 3)}."
    if analysis.frame.traits.selects or analysis.frame.census.n < analysis.rows.n:
        summary += " The command splits and selects afresh, so its figures may differ."
    command = command_line(
        origin.files, options.but(title=None, require=(), exclude_rows=(*options.exclude_rows, *keys))
    )
    return Sensitivity(keys, changes, summary, command)

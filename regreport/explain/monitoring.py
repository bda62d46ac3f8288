"""The verdict on a saved model's new rows, and words for inputs that have moved."""

from collections.abc import Sequence

from scipy import special

from regreport.results.base import Finding, Verdict
from regreport.results.others import InputChange, InputShift, Monitoring
from regreport.results.report import Report
from regreport.wording import count, level, listed, number, percent

_MOST_SHIFTS = 5


def shift_findings(inputs: Sequence[InputShift]) -> list[Finding]:
    def moved(change: InputChange) -> str:
        shown = number if change.figure in ("mean", "spread") else percent
        figure = {"spread": "standard deviation", "gaps": "share of gaps"}.get(change.figure, change.figure)
        return f"its {figure} went from {shown(change.old)} to {shown(change.new)}"

    return [
        Finding(
            "warn",
            f"{each.name} has moved: {listed((moved(c) for c in each.changes if c.shifted), 3)}.",
            check="inputs",
        )
        for each in [each for each in inputs if each.shifted][:_MOST_SHIFTS]
    ]


def shift_clause(inputs: Sequence[InputShift]) -> str:
    names = [each.name for each in inputs if each.shifted]
    return f"{listed(names, 3)} {'have' if names[1:] else 'has'} moved" if names else ""


def monitoring_verdict(result: Monitoring, report: Report) -> Verdict:
    findings, covered, alpha = shift_findings(result.inputs), result.coverage, report.model.alpha
    missed = round(covered.n * (1 - (covered.overall or 0))) if covered else 0
    if short := covered and missed > 1.5 * alpha * covered.n and special.bdtrc(missed - 1, covered.n, alpha) < 0.01:
        findings.append(
            Finding(
                "warn",
                f"The {level(alpha)} intervals hold only {percent(covered.overall)} of these rows.",
                check="accuracy",
            )
        )
    if result.scored < 0.95 * result.rows:
        findings.append(
            Finding("warn", f"{count(result.rows - result.scored, 'row')} could not be predicted.", check="flags")
        )
    findings += (Finding("warn", note.text) for note in result.notes if note.level == "warning")
    failures = (finding for finding in report.verdict.findings if finding.status == "fail")
    findings += (Finding("warn", f"When the model was fitted: {finding.text}") for finding in failures)
    broken = sum(not each.passed for each in result.requirements)
    noted = f" {round((result.flagged or 0) * result.rows):,} got a note." * bool(result.flagged)
    scored = f"{result.scored:,} of " * (result.scored < result.rows) + count(result.rows, "row")
    parts = [f"{count(broken, 'rule')} did not hold."] * bool(broken)
    parts += [f"Since the model was fitted, {shift_clause(result.inputs)}."] * bool(result.shifted)
    parts += ["Its intervals miss too often."] * bool(short)
    headline = " ".join([*parts, f"Scored {scored}.{noted}"])
    return Verdict("fail" if broken else "warn" if findings else "pass", headline, tuple(findings))

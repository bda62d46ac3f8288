"""Do the results hang on a few rows?"""

from regreport.checks.evidence import Evidence, Outcome
from regreport.models.deletion import outlier_p
from regreport.results.report import Test
from regreport.wording import listed, number


def influence(evidence: Evidence) -> Outcome:
    fit, found, rows_text = evidence.fit, evidence.deletions, evidence.origin.rows_text
    tests = {}
    if found:
        farthest = max(found, key=lambda deletion: abs(deletion.studentized))
        tests["largest_cooks_d"] = Test(found[0].cooks_d)
        tests["largest_studentized"] = Test(farthest.studentized, min(1.0, outlier_p(fit, farthest)))
    if evidence.sensitivity:
        changed = dict.fromkeys(change.name for each in evidence.sensitivity for change in each.changes)
        rows = evidence.sensitivity[-1].rows
        summary = (
            f"What the model says of {listed(changed, 4)} changes without {'row' if len(rows) == 1 else 'rows'} "
            f"{listed(rows)} (largest Cook's distance {number(found[0].cooks_d, 3)}). This harms the estimates and "
            "their p-values."
        )
        advice = (
            "Check these rows against the source. Correct a mistake; for a real but unusual case, report both fits."
        )
        return Outcome("fail", summary, advice, tests)
    findings = []
    if strong := [int(d.row.rows[0]) for d in found if d.cooks_d > 1]:
        findings.append(
            f"Leaving out {rows_text(strong)} would move the estimates markedly (Cook's distance "
            f"{number(found[0].cooks_d, 3)})."
        )
    far = [
        d for d in found if outlier_p(fit, d) < 0.001 and d.cooks_d <= 1 and (d.error_share > 0.005 or d.cooks_d > 0.1)
    ]
    if far:
        findings.append(
            f"The fit is far off in {rows_text([int(d.row.rows[0]) for d in far])}, which widens every interval."
        )
    if (exact := evidence.sums.exact_rows).count:
        findings.append(
            f"A coefficient rests wholly on {'each of ' if exact.count > 1 else ''}{rows_text(exact)} (leverage 1)."
        )
    if not findings:
        figures = f" (largest Cook's distance {number(found[0].cooks_d, 2)})" if found else ""
        return Outcome("pass", f"No single row sways the results{figures}.", tests=tests)
    advice = "Check these rows against the source" + (", and merge levels that have one row." if exact.count else ".")
    return Outcome("warn", " ".join(findings), advice, tests)

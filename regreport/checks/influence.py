"""Do the results hang on a few rows?"""

from collections.abc import Iterator

import numpy as np

from regreport.checks.base import Check, Outcome
from regreport.checks.evidence import Evidence
from regreport.checks.layers import layer
from regreport.checks.scatter import Scatter
from regreport.design.expressions import evaluate
from regreport.families.base import Family
from regreport.inference.deletion import outlier_p
from regreport.inference.residuals import COOK, LEVERAGE
from regreport.results.plots import Plot
from regreport.results.report import Test
from regreport.wording import listed, number


class Influence(Check):
    id = "influence"
    harms = "estimates"
    worry = "a few rows have a large say"

    def title(self, family: Family) -> str:
        return "Influential rows"

    def judge(self, sums: None, evidence: Evidence) -> Outcome:
        fit, found, rows_text = evidence.fit, evidence.deletions, evidence.origin.rows_text
        tests = {}
        if found:
            farthest = max(found, key=lambda deletion: abs(deletion.studentized))
            tests["largest_cooks_d"] = Test(found[0].cooks_d)
            tests["largest_studentized"] = Test(farthest.studentized, min(1.0, outlier_p(fit, farthest)))
        if evidence.sensitivity and not any(each.changes for each in evidence.sensitivity):
            return Outcome("warn", evidence.sensitivity[-1].summary, "Check these rows against the source.", tests)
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
        if hung := _hung_on_one_row(evidence):
            summary = (
                f"{listed(hung)} varies only in {rows_text(evidence.exact.rows)}, so its slope rests wholly on that."
            )
            return Outcome("fail", summary, "Check the row against the source, and collect more such rows.", tests)
        findings = []
        if strong := [int(d.row.rows[0]) for d in found if d.cooks_d > 1]:
            findings.append(
                f"Leaving out {rows_text(strong)} would move the estimates markedly (Cook's distance "
                f"{number(found[0].cooks_d, 3)})."
            )
        far = [
            d
            for d in found
            if outlier_p(fit, d) < 0.001 and d.cooks_d <= 1 and (d.error_share > 0.005 or d.cooks_d > 0.1)
        ]
        if far:
            findings.append(
                f"The fit is far off in {rows_text([int(d.row.rows[0]) for d in far])}, which widens every interval."
            )
        if (exact := evidence.exact.rows).count:
            findings.append(
                f"A coefficient rests wholly on {'each of ' if exact.count > 1 else ''}{rows_text(exact)} (leverage 1)."
            )
        if not findings:
            figures = f" (largest Cook's distance {number(found[0].cooks_d, 2)})" if found else ""
            return Outcome("pass", f"No single row sways the results{figures}.", tests=tests)
        advice = "Check these rows against the source" + (
            ", and merge levels that have one row." if exact.count else "."
        )
        return Outcome("warn", " ".join(findings), advice, tests)

    def plots(self, sums: None, scatter: Scatter) -> Iterator[Plot]:
        if scatter.show_rows:
            yield _leverage(scatter)


def _hung_on_one_row(evidence: Evidence) -> list[str]:
    """The quantities that are constant but for rows of leverage 1. A flag of 0 and 1 is only a rare level."""
    if not evidence.exact.rows.count or len(evidence.sample) < evidence.fit.n:
        return []
    encoding, free = evidence.fit.encoding, evidence.rows.leverage < 1
    numbers = {
        v.name: evaluate(v.expression, evidence.sample.columns)
        for t in encoding.terms
        if (v := encoding.sole_number(t))
    }
    return [name for name, x in numbers.items() if free.any() and not np.ptp(x[free]) and not np.isin(x, (0, 1)).all()]


def _leverage(scatter: Scatter) -> Plot:
    x, y, cook = scatter.shown.columns[LEVERAGE], scatter.standardized, scatter.shown.columns[COOK]
    top = np.argsort(-cook, kind="stable")[:3]
    grid = np.linspace(x.max() / 100, min(x.max(), 0.999), 60)
    contour = np.sqrt(scatter.evidence.fit.solution.rank * (1 - grid) / grid)
    near = (contour < 1.1 * np.abs(y).max()) & (not scatter.evidence.fit.encoding.absorbed)
    labels = tuple(f"row {scatter.evidence.origin.row_key(row)}" for row in scatter.shown.rows[top].tolist())
    layers = (
        *(layer("guide", grid[near], side * contour[near], tone="muted") for side in (1, -1) if near.any()),
        layer("points", x, y),
        layer("marks", x[top], y[top], labels=labels, tone="accent"),
    )
    reading = (
        "Rows far right are unusual in their predictors; far up or down, in their outcome. Both at once sways the fit"
    )
    reading += ", strongly so beyond the dashed lines (Cook's distance 1)." if near.any() else "."
    return Plot(
        "leverage", "influence", "Residuals against leverage", reading, "Leverage", "Standardized residual", layers
    )


CHECK = Influence()

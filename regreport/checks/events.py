"""Are there enough of the rarer outcome for this many coefficients?"""

import numpy as np

from regreport.checks.base import Check, Outcome, or_penalise
from regreport.checks.evidence import Evidence
from regreport.engine.summaries import Array
from regreport.families.base import Family
from regreport.inference.residuals import Rows
from regreport.results.base import Status
from regreport.results.report import Test
from regreport.wording import count, number


class Events(Check):
    id = "events"
    harms = "estimates"
    worry = "there are too few cases of the rarest outcome"
    needs_residuals = False

    def title(self, family: Family) -> str:
        return "Enough events"

    def summarise(self, rows: Rows) -> Array:
        return np.bincount(
            rows.batch.y.astype(np.intp), rows.batch.weights_or_ones, len(rows.model.family.response.classes)
        )

    def judge(self, sums: Array, evidence: Evidence) -> Outcome:
        fit, family = evidence.fit, evidence.fit.family
        shares = sums / sums.sum()
        rows, slopes = fit.n * shares.min(), max(len(fit.design_solution.columns[fit.design_solution.columns > 0]), 1)
        if family.ordered:
            # Whitehead (1993).
            rows = fit.n * (1 - (shares**3).sum())
            finding = f"The spread over the classes is worth {count(round(rows), 'row')}"
        elif family.predicts == "class":
            finding = f"The rarest class, {family.response.classes[shares.argmin()]}, has {count(round(rows), 'row')}"
        else:
            finding = f"The rarer outcome has {count(round(rows), 'row')}"
        each = round(rows) / slopes
        status: Status = "pass" if each >= 10 else "warn" if each >= 2 else "fail"
        summary, tests = (
            f"{finding}, or {number(each, 2)} for each coefficient.",
            {"events_per_coefficient": Test(each)},
        )
        if status == "pass":
            return Outcome(status, f"{summary} Ten are commonly taken as enough.", tests=tests)
        summary += " With fewer than ten, estimates tend to be too large and p-values unreliable."
        return Outcome(
            status, summary, f"Use fewer predictors{or_penalise(family) or ', or merge rare classes'}.", tests
        )


CHECK = Events()

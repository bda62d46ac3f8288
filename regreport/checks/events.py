"""Are there enough of the rarer outcome for this many coefficients?"""

from regreport.checks.base import Check, Outcome
from regreport.checks.evidence import Evidence
from regreport.families.base import Family
from regreport.results.base import Status
from regreport.results.report import Test
from regreport.wording import count, number


class Events(Check):
    id = "events"
    harms = "estimates"
    needs_residuals = False

    def title(self, family: Family) -> str:
        return "Enough events"

    def judge(self, sums: None, evidence: Evidence) -> Outcome:
        fit = evidence.fit
        rate = fit.trainer.triangle.means[-1]
        rarer, slopes = round(fit.n * min(rate, 1 - rate)), max(fit.solution.rank - fit.solution.has_intercept, 1)
        status: Status = "pass" if rarer >= 10 * slopes else "warn" if rarer >= 2 * slopes else "fail"
        summary = f"The rarer outcome has {count(rarer, 'row')}, or {number(rarer / slopes, 2)} for each coefficient."
        tests = {"events_per_coefficient": Test(rarer / slopes)}
        if status == "pass":
            return Outcome(status, f"{summary} Ten are commonly taken as enough.", tests=tests)
        summary += " With fewer than ten, estimates tend to be too large and p-values unreliable."
        return Outcome(status, summary, "Use fewer predictors, or --method ridge.", tests)


CHECK = Events()

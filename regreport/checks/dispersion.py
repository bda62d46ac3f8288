"""Do the counts vary as much as the family says?"""

import numpy as np
from scipy import special

from regreport.checks.base import Check, Outcome, graded, smallest_p
from regreport.checks.evidence import Evidence
from regreport.engine.summaries import Array
from regreport.estimators.fit import Fit
from regreport.families.base import Family
from regreport.inference.residuals import Rows
from regreport.results.base import worst
from regreport.results.report import Test
from regreport.wording import number, p_clause


class Dispersion(Check):
    id = "dispersion"
    harms = "p-values"
    worry = "the counts vary by more or less than it assumes"
    chooses_errors = True

    def title(self, family: Family) -> str:
        return "Dispersion"

    def summarise(self, rows: Rows) -> Array:
        y, mean, weights = rows.batch.y, rows.model.family.mean(rows.eta), rows.batch.weights_or_ones
        excess = weights * ((y - mean) ** 2 - y) + rows.leverage * mean
        return np.array([excess.sum(), 2 * weights @ mean**2, np.count_nonzero(y % 1)])

    def _tests(self, sums: Array, fit: Fit) -> dict[str, Test]:
        chi_squared = fit.pearson * fit.df_resid
        tails = special.chdtrc(fit.df_resid, chi_squared), special.chdtr(fit.df_resid, chi_squared)
        tests = {"pearson": Test(fit.pearson, 2 * min(tails))}
        if fit.family.may_be_overdispersed:
            # Dean and Lawless (1989), which holds for the small counts that Pearson's test does not.
            z = sums[0] / np.sqrt(sums[1])
            tests["dean_lawless"] = Test(z, 2 * special.ndtr(-abs(z)))
        return tests

    def robust_errors(self, sums: Array, evidence: Evidence) -> str | None:
        fit = evidence.fit
        if sums[2]:
            return "the target has fractions, so its variance need not be its mean"
        p_value = min(test.p_value or 0.0 for test in self._tests(sums, fit).values())
        if fit.family.may_be_overdispersed and p_value < 0.05 and abs(np.log(fit.pearson)) > 0.1:
            return f"the counts vary {number(fit.pearson, 3)} times as much as a Poisson model assumes"
        return None

    def judge(self, sums: Array, evidence: Evidence) -> Outcome:
        fit, theta = evidence.fit, evidence.fit.family.theta
        tests = self._tests(sums, fit)
        p_value, ratio = smallest_p(*tests.values()), f"{number(fit.pearson, 3)} times"
        status = graded(p_value, abs(np.log(fit.pearson)), np.log(1.1), np.log(1.3))
        if fit.family.estimates_theta:
            if theta == np.inf:
                text = (
                    f"The counts vary no more than Poisson's ({ratio} as much), so θ is infinite and the fit is theirs."
                )
                return Outcome("pass" if status == "pass" else "warn", text, "Use --family poisson.", tests)
            text = (
                f"With θ = {number(theta, 3)}{'' if evidence.frame.traits.has_inference else ' in the plain fit'}, "
                f"the counts vary {ratio} as much as the model assumes."
            )
            # Long tails make Pearson's statistic far noisier than its χ² says, so it takes a large ratio.
            if graded(p_value, abs(np.log(fit.pearson)), np.log(1.5), np.inf) == "pass":
                return Outcome("pass", text, tests=tests)
            return Outcome("warn", text, "Use --se hc3, and look for extreme counts.", tests, handled=evidence.robust)
        finding = f"The counts vary {ratio} as much as a Poisson model assumes ({p_clause(p_value)})."
        if status == "pass" and not self.robust_errors(sums, evidence):
            return Outcome(status, finding, tests=tests)
        advice = "--family negative-binomial models the extra variance." if fit.pearson > 1 and not sums[2] else ""
        if evidence.robust:
            return Outcome("warn", f"{finding} The robust standard errors allow for that.", advice, tests, handled=True)
        harm = f"Classical standard errors are then too {'small' if fit.pearson > 1 else 'large'}."
        return Outcome(worst(status, "warn"), f"{finding} {harm}", f"Use --se hc3. {advice}".strip(), tests)


CHECK = Dispersion()

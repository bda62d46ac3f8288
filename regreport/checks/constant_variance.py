"""Are the errors about equally large everywhere?"""

from collections.abc import Iterator

import numpy as np

from regreport.checks.base import Check, Outcome, all_clear, chi_squared, graded, smallest_p
from regreport.checks.evidence import Evidence
from regreport.checks.linearity import curvable_columns
from regreport.checks.scatter import Scatter
from regreport.estimators.fit import Fit
from regreport.families.base import Family
from regreport.inference.covariance import classical
from regreport.inference.residuals import FIT, Products, Rows
from regreport.inference.tests import standard_errors
from regreport.results.plots import Plot
from regreport.results.report import Test
from regreport.wording import p_clause

# The auxiliary columns: a constant, the squared errors, the standardized fit and its square.
ONE, E2, F, F2 = range(4)


def _tests(sums: Products, fit: Fit) -> tuple[dict[str, Test], float, bool]:
    """Breusch-Pagan in Koenker's (1981) form, which does not assume normal errors, and White's test on the fit."""
    n, own, unexplained = fit.n, sums.own, sums.unexplained(fit)
    centred = own - np.outer(own[ONE], own[ONE]) / n
    by_constant, constant_counts = sums.added(E2, [ONE], unexplained)
    explained = {
        "breusch_pagan": (
            centred[E2, E2] - unexplained[E2, E2] + by_constant,
            fit.solution.rank + constant_counts - 1,
        ),
        "white": sums.added(E2, [F, F2], centred),
    }
    varies = centred[E2, E2] > 1e-12 * own[E2, E2]
    tests = {
        name: chi_squared(n * part / centred[E2, E2] if varies else 0.0, df) for name, (part, df) in explained.items()
    }
    # How much the error variance differs between rows, as a share of its mean, less what chance alone would give.
    beyond_chance = max(part - df * centred[E2, E2] / n for part, df in explained.values())
    effect = np.sqrt(max(beyond_chance, 0) / n) / (own[ONE, E2] / n)
    rising = centred[E2, F] / np.sqrt(centred[E2, E2] * centred[F, F]) > 2 / np.sqrt(n)
    return tests, effect, rising


class ConstantVariance(Check):
    id = "constant_variance"
    harms = "p-values"
    worry = "its errors are uneven, so it may seem surer than it is"
    chooses_errors = True

    def title(self, family: Family) -> str:
        return "Constant variance" if family.least_squares else "Constant relative spread"

    def summarise(self, rows: Rows) -> Products:
        return rows.products(np.ones(len(rows.errors)), rows.plain_errors**2, rows.fitted, rows.fitted**2)

    def robust_errors(self, sums: Products, evidence: Evidence) -> str | None:
        fit = evidence.fit
        ratios = standard_errors(fit, evidence.hc3) / standard_errors(fit, classical(fit))
        p_value = min((test.p_value for test in _tests(sums, fit)[0].values() if test.p_value is not None), default=1)
        if p_value < 0.05 and (np.abs(np.log(ratios[fit.slopes])) > 0.05).any():
            return f"the errors vary in size ({p_clause(p_value)})"
        # The tests miss errors that are large in just the few rows that decide a slope.
        if (ratios[curvable_columns(fit)] > 1.25 + 2.5 / np.sqrt(fit.n)).any():
            return "the rows that weigh most have the largest errors"
        return None

    def judge(self, sums: Products, evidence: Evidence) -> Outcome:
        tests, effect, rising = _tests(sums, evidence.fit)
        p_value = smallest_p(*tests.values())
        status = graded(p_value, effect, 0.15, 0.35)
        name, test = min(tests.items(), key=lambda item: smallest_p(item[1]))
        figures = (
            f"{'White' if name == 'white' else 'Breusch–Pagan'} {p_clause(test.p_value)}"
            if test.p_value is not None
            else ""
        )
        plain = evidence.fit.family.least_squares
        errors, logged = (
            "The errors" if plain else "As shares of the prediction, the errors",
            ", or model the log of the target" * evidence.may_log,
        )
        # What was enough to change the standard errors is not too little to matter.
        if p_value < 0.1 and evidence.se_reason and evidence.se_reason == self.robust_errors(sums, evidence):
            status = "warn"
        if status == "pass":
            fine = f"{errors} are about equally large everywhere{f' ({figures})' if figures else ''}."
            summary = all_clear(
                evidence.fit, p_value, fine, f"The size of the errors varies too little to matter ({figures})."
            )
            return Outcome(status, summary, tests=tests)
        finding = (
            f"{errors} are larger "
            f"{'where the prediction is higher' if rising else 'for some rows than for others'} ({figures})."
        )
        if evidence.robust or evidence.frame.spec.options.se == "auto":
            how = "The robust standard errors allow for that" if evidence.robust else "Robust errors barely differ"
            summary = f"{finding} {how}, so it harms only prediction intervals."
            return Outcome(
                "warn", summary, "The log of the target may even them out." * evidence.may_log, tests, handled=True
            )
        summary = f"{finding} This harms p-values and intervals, but does not bias the estimates."
        return Outcome(status, summary, f"Use --se hc3{logged}.", tests)

    def plots(self, sums: Products, scatter: Scatter) -> Iterator[Plot]:
        yield _scale_location(scatter)


def _scale_location(scatter: Scatter) -> Plot:
    layers = scatter.points(scatter.shown.columns[FIT], np.sqrt(np.abs(scatter.standardized)))
    reading = "The line should be level. Where it rises, the errors are larger."
    return Plot(
        "scale-location",
        "constant_variance",
        "Scale–location",
        reading,
        scatter.fitted_label,
        "√|standardized residual|",
        layers,
    )


CHECK = ConstantVariance()

"""Are the errors bell-shaped?"""

import numpy as np

from regreport.checks.evidence import Evidence, Outcome, all_clear, chi_squared, graded
from regreport.data.census import luckiest
from regreport.models.residuals import E2, E
from regreport.results.report import Test
from regreport.wording import number, p_clause

SHAPIRO_ROWS = 5000


def normality(evidence: Evidence) -> Outcome:
    from scipy.stats import shapiro

    n, sums = evidence.fit.n, evidence.sums.auxiliary
    mean, second, third, fourth = sums[0, E] / n, sums[E, E] / n, sums[E, E2] / n, sums[E2, E2] / n
    variance = second - mean**2
    skew = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    excess = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
    errors = evidence.rows.errors[luckiest(evidence.sample, SHAPIRO_ROWS, evidence.seed)]
    if not np.ptp(errors) > 0:
        return Outcome("skipped", "The residuals are all equal, so they have no shape.")
    w, p_value = shapiro(errors)
    tests = {"shapiro_wilk": Test(w, p_value), "jarque_bera": chi_squared(n * (skew**2 / 6 + excess**2 / 24), 2)}
    status = graded(p_value, 1 - w, 0.01, 0.03)
    figures = f"Shapiro–Wilk W = {number(w, 3)}, {p_clause(p_value)}"
    figures += f", on {len(errors):,} sampled rows" if len(errors) < n else ""
    if status == "pass":
        slight = f"The errors are close enough to normal ({figures})."
        summary = all_clear(evidence, p_value, f"The errors look normal ({figures}).", slight)
        return Outcome(status, summary, tests=tests)
    if abs(skew) > 0.5 and skew**2 > excess / 4:
        shape = f"are skewed to the {'right' if skew > 0 else 'left'}"
    else:
        shape = f"have {'heavier' if excess > 0 else 'lighter'} tails than a normal curve"
    if evidence.fit.df_resid >= 100:
        harm = "This harms prediction intervals; with this many rows, estimates and p-values hold."
    else:
        harm = "This harms prediction intervals and, with so few rows, p-values."
    advice = "Check the extreme rows for mistakes" + (", or model the log of the target." if skew > 0.5 else ".")
    return Outcome(status, f"The errors {shape} ({figures}). {harm}", advice, tests)

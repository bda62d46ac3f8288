"""Does each predictor have the same odds ratio at every cut between the classes?"""

import numpy as np

from regreport.checks.base import Check, Outcome, all_clear, chi_squared, graded, smallest_p
from regreport.checks.evidence import Evidence
from regreport.engine.summaries import Array
from regreport.families.base import Family
from regreport.inference.added import Added
from regreport.wording import listed, p_clause

_FEWEST_ROWS, _MOST_PARAMETERS = 10, 1000


class ProportionalOdds(Check):
    id = "proportional_odds"
    harms = "estimates"
    worry = "a link differs between the low and the high end of the scale"
    failure = "Some odds ratios differ from one step of the scale to the next, so the single ones are only averages."

    def title(self, family: Family) -> str:
        return "Proportional odds"

    def judge(self, sums: None, evidence: Evidence) -> Outcome:
        """The score test of a slope for each cut (Peterson and Harrell 1990)."""
        fit, rows = evidence.fit, evidence.rows
        slopes, directions = fit.design_solution.columns[1:], _contrasts(rows.batch.y, len(rows.eta))
        if not len(slopes) or not directions.size:
            return Outcome("skipped", "It takes a predictor, and two cuts with enough rows on each side, to test.")
        if len(slopes) * directions.shape[1] > _MOST_PARAMETERS:
            return Outcome("skipped", "The model has too many coefficients to give each cut its own.")
        added = Added.of(fit, rows, rows.batch.x.dense[:, slopes], directions)
        statistic, df = added.statistic(range(len(slopes)))
        overall, terms = chi_squared(statistic / evidence.design_effect, df), np.array(fit.encoding.term_of)[slopes]
        each = {
            term: chi_squared(*added.statistic(np.flatnonzero(terms == term))) for term in dict.fromkeys(terms.tolist())
        }
        tests = {"score": overall, **{f"slopes[{term}]": test for term, test in each.items()}}
        share = (statistic - df) / (rows.batch.weights_or_ones @ fit.family.deviances(rows.batch.y, rows.eta))
        # The test's small p-values come several times too often where cells are sparse.
        status, figures = (
            graded(4 * smallest_p(overall), share, 0.003, 0.015),
            f"score test {p_clause(overall.p_value)}",
        )
        if status == "pass":
            fine, slight = (
                f"The odds ratios {how} at every cut ({figures})." for how in ("look alike", "are nearly the same")
            )
            return Outcome(status, all_clear(fit, smallest_p(overall), fine, slight), tests=tests)
        ranked = sorted(each, key=lambda term: smallest_p(each[term]))
        culprits = [term for term in ranked if smallest_p(each[term]) * len(each) < 0.05] or ranked[:1]
        summary = (
            f"The odds ratio of {listed(culprits, 4)} differs from one cut to the next ({figures}). A single one is "
            "only their average, and the predicted probabilities are off."
        )
        return Outcome(status, summary, "--family multinomial gives each class its own.", tests)


def _contrasts(y: Array, cuts: int) -> Array:
    """A step at each class between two cuts. Beside a class with few rows, a slope of its own would mean nothing."""
    counts = np.bincount(y.astype(np.intp), minlength=cuts + 1)
    below, above = np.cumsum(counts)[:-2], np.cumsum(counts[::-1])[::-1][2:]
    steps = np.flatnonzero(np.min([below, counts[1:-1], above], axis=0) >= _FEWEST_ROWS)
    return (np.arange(cuts)[:, None] > steps) * 1.0


CHECK = ProportionalOdds()

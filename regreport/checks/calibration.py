"""Do the predicted probabilities come true as often as they say?"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from regreport.checks.evidence import Evidence, Outcome, all_clear, chi_squared, graded, smallest_p
from regreport.data.summaries import Array
from regreport.models.metrics import Errors, LogisticErrors
from regreport.wording import number, p_clause


@dataclass(frozen=True)
class Bins:
    """Rows in equally large groups by predicted probability."""

    weight: Array
    predicted: Array
    observed: Array


def binned(errors: Errors | None, bins: int) -> Bins:
    assert isinstance(errors, LogisticErrors)
    log_odds, outcomes = errors.ranks[0].items()
    weights = outcomes.sum(axis=1)
    group = ((np.cumsum(weights) - weights / 2) / weights.sum() * bins).astype(int)
    weight, predicted, observed = (
        np.bincount(group, w) for w in (weights, weights * special.expit(log_odds), outcomes[:, 0])
    )
    filled = weight > 0
    return Bins(weight[filled], predicted[filled] / weight[filled], observed[filled] / weight[filled])


def calibration(evidence: Evidence) -> Outcome:
    bins = binned(evidence.sums.train, 10)
    gaps = bins.observed - bins.predicted
    # A bin that expects almost no events would turn one stray event into a huge statistic.
    variances = np.maximum(bins.weight * bins.predicted * (1 - bins.predicted), 0.5)
    test = chi_squared(((bins.weight * gaps) ** 2 / variances).sum(), max(len(gaps) - 2, 0))
    gap, rate = (np.average(values, weights=bins.weight) for values in (np.abs(gaps), bins.observed))
    status = graded(smallest_p(test), gap / min(rate, 1 - rate), 0.04, 0.1)
    figures = f"{number(100 * gap, 2)} percentage points on average"
    figures += f" (Hosmer–Lemeshow {p_clause(test.p_value)})" if test.p_value is not None else ""
    tests = {"hosmer_lemeshow": test}
    if status == "pass":
        text = f"Predicted probabilities match the observed rates to within {figures}."
        return Outcome(status, all_clear(evidence, smallest_p(test), text, text), tests=tests)
    summary = (
        f"Predicted probabilities miss the observed rates by {figures}. This harms "
        "them as probabilities, more than as a ranking."
    )
    return Outcome(status, summary, "Look for a missed curve or interaction.", tests)

"""Do the predicted probabilities come true as often as they say?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from regreport.checks.base import Check, Outcome, all_clear, chi_squared, graded, smallest_p
from regreport.checks.evidence import Evidence
from regreport.checks.layers import layer
from regreport.checks.scatter import Scatter
from regreport.engine.summaries import Array
from regreport.families.base import Family
from regreport.results.plots import Plot
from regreport.validation.metrics import EventErrors
from regreport.wording import number, p_clause


@dataclass(frozen=True)
class Bins:
    """Rows in equally large groups by predicted probability."""

    weight: Array
    predicted: Array
    observed: Array


def binned(evidence: Evidence, bins: int) -> Bins:
    errors = evidence.errors.train
    assert isinstance(errors, EventErrors)
    eta, outcomes = errors.ranks[0][0].items()
    weights = outcomes.sum(axis=1)
    group = ((np.cumsum(weights) - weights / 2) / weights.sum() * bins).astype(int)
    weight, predicted, observed = (
        np.bincount(group, w) for w in (weights, weights * evidence.fit.family.mean(eta), outcomes[:, 0])
    )
    filled = weight > 0
    return Bins(weight[filled], predicted[filled] / weight[filled], observed[filled] / weight[filled])


class Calibration(Check):
    id = "calibration"
    harms = "probabilities"
    worry = "its chances do not come true as often as they say"

    def title(self, family: Family) -> str:
        return "Calibration"

    def judge(self, sums: None, evidence: Evidence) -> Outcome:
        """Hosmer and Lemeshow (1980)."""
        bins = binned(evidence, 10)
        gaps = bins.observed - bins.predicted
        # A bin that expects almost no events would turn one stray event into a huge statistic.
        variances = np.maximum(bins.weight * bins.predicted * (1 - bins.predicted), 0.5)
        test = chi_squared(
            ((bins.weight * gaps) ** 2 / variances).sum() / evidence.design_effect, max(len(gaps) - 2, 0)
        )
        gap, rate = (np.average(values, weights=bins.weight) for values in (np.abs(gaps), bins.observed))
        status = graded(smallest_p(test), gap / min(rate, 1 - rate), 0.04, 0.1)
        figures = f"{number(100 * gap, 2)} percentage points on average"
        figures += f" (Hosmer–Lemeshow {p_clause(test.p_value)})" if test.p_value is not None else ""
        tests = {"hosmer_lemeshow": test}
        if status == "pass":
            text = f"Predicted probabilities match the observed rates to within {figures}."
            return Outcome(status, all_clear(evidence.fit, smallest_p(test), text, text), tests=tests)
        summary = (
            f"Predicted probabilities miss the observed rates by {figures}. This harms "
            "them as probabilities, more than as a ranking."
        )
        return Outcome(status, summary, "Look for a missed curve or interaction.", tests)

    def plots(self, sums: None, scatter: Scatter) -> Iterator[Plot]:
        yield _calibration(scatter)


def _calibration(scatter: Scatter) -> Plot:
    bins = binned(scatter.evidence, 10)
    top = max(bins.predicted.max(), bins.observed.max())
    curve = bins.predicted, bins.observed
    layers = (layer("guide", [0, top], [0, top], tone="muted"), layer("line", *curve), layer("marks", *curve))
    reading = "Each point is a tenth of the rows. On the dashed line, predictions come true as often as they say."
    return Plot(
        "calibration", "calibration", "Calibration curve", reading, "Predicted probability", "Observed rate", layers
    )


CHECK = Calibration()

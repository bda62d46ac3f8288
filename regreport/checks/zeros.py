"""Are there as many zeros as the model expects?"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from regreport.checks.base import Check, Outcome, graded
from regreport.checks.evidence import Evidence
from regreport.checks.layers import inner_range, layer
from regreport.checks.scatter import Scatter
from regreport.design.batches import SAMPLING
from regreport.engine.summaries import Array
from regreport.families.base import Family
from regreport.families.counts import Counts
from regreport.inference.residuals import Rows
from regreport.results.plots import Plot
from regreport.results.report import Test
from regreport.wording import p_clause

_MOST_BARS = 30


class Zeros(Check):
    id = "zeros"
    harms = "prediction intervals"
    worry = "it gets the number of zeros wrong"

    def title(self, family: Family) -> str:
        return "Zeros"

    def summarise(self, rows: Rows) -> Array:
        """The weight of all rows, of the zeros and of those expected; the gap's variance; and the fractions."""
        y, weights, family = rows.batch.y, rows.batch.weights_or_ones, rows.model.family
        assert isinstance(family, Counts)
        chances = family.cdf(0, family.mean(rows.eta))
        variance = weights**2 @ (chances * (1 - chances))
        return np.array([weights.sum(), weights @ (y == 0), weights @ chances, variance, np.count_nonzero(y % 1)])

    def judge(self, sums: Array, evidence: Evidence) -> Outcome:
        weight, observed, expected, variance, fractions = sums
        if fractions:
            return Outcome("skipped", "The target has fractions, so the model gives no chance of a zero.")
        variance *= 1 if SAMPLING in evidence.sample.columns else max(evidence.design_effect / evidence.fit.pearson, 1)
        # One stray zero must not make a huge statistic.
        z = (observed - expected) / np.sqrt(max(variance, (weight / evidence.fit.n) ** 2))
        tests = {"zero_count": Test(z, p_value := 2 * special.ndtr(-abs(z)))}
        status = graded(p_value, abs(observed - expected) / weight, 0.02, 0.05)
        finding = f"{observed / weight:.1%} of the counts are zero, where the model expects {expected / weight:.1%}"
        if status == "pass":
            return Outcome(status, f"{finding}.", tests=tests)
        finding += f" ({p_clause(p_value)})."
        if observed < expected:
            advice = "If rows with a count of zero were never recorded, the rate ratios are too close to 1."
            return Outcome(status, f"{finding} This harms the prediction intervals.", advice, tests)
        if evidence.fit.overdispersion > 1:
            summary = f"{finding} Counts that vary more than Poisson's have more zeros too. The rate ratios still hold."
            return Outcome("warn", summary, "See if --family negative-binomial accounts for them.", tests)
        advice = "Some rows may be unable to have any: look for a column that tells them apart."
        return Outcome(status, f"{finding} This harms the prediction intervals.", advice, tests)

    def plots(self, sums: Array, scatter: Scatter) -> Iterator[Plot]:
        """A standing rootogram (Tukey 1977; Kleiber and Zeileis 2016)."""
        rows, family = scatter.evidence.rows, scatter.evidence.fit.family
        assert isinstance(family, Counts)
        if sums[-1]:
            return
        y, mean, weights = rows.batch.y, family.mean(rows.eta), rows.batch.weights_or_ones
        top = max(math.ceil(inner_range(y)[1]), 2)
        width = top // _MOST_BARS + 1
        edges = np.arange(0, top + width + 1, float(width)) - 0.5
        shares = 100 * weights / weights.sum()
        expected = np.diff([0, *(shares @ family.cdf(edge - 0.5, mean) for edge in edges[1:])])
        middles = edges[:-1] + width / 2
        layers = (
            layer("bars", edges, np.sqrt(np.histogram(y, edges, weights=shares)[0])),
            *(layer(kind, middles, np.sqrt(np.maximum(expected, 0)), tone="accent") for kind in ("line", "marks")),
        )
        reading = (
            "Bars show how often each count occurs, and the line how often the model expects it. They should meet."
        )
        yield Plot("rootogram", "zeros", "Rootogram", reading, family.response.name, "√(percent of rows)", layers)


CHECK = Zeros()

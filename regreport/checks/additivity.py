"""Does the link with one predictor depend on another?"""

import numpy as np

from regreport.checks.base import Check, Outcome, all_clear, graded, smallest_p
from regreport.checks.evidence import Evidence
from regreport.families.base import Family
from regreport.inference.bench import Scale, Shape
from regreport.results.base import worst
from regreport.results.report import Test
from regreport.wording import count, p_clause, percent


class Additivity(Check):
    id = "additivity"
    harms = "estimates"
    worry = "one predictor's link depends on another, which the model ignores"

    def title(self, family: Family) -> str:
        return "Additivity"

    def judge(self, sums: None, evidence: Evidence) -> Outcome:
        """A test for each pair of the strongest predictors, which must hold on classical and on robust errors."""
        family = evidence.fit.family
        bench = evidence.bench.without(np.zeros(0)) if evidence.bench else None
        if not bench or not (pairs := bench.open_pairs(Shape())):
            return Outcome("pass", "The model has no pair of predictors that can be tried for an interaction.")
        trial, found = bench.trial(Shape(), Scale(family)), []
        numbers = family.predicts == "number"
        whole = trial.errors @ trial.errors if numbers else bench.weights @ family.deviances(bench.y, trial.eta)
        for pair in pairs:
            gain, df, z = bench.gain(trial, bench.product(Shape(), pair))
            p_value = bench.classical_p(trial, gain, df, family)
            if p_value < 0.05 and (evidence.robust or not numbers):
                p_value = max(p_value, bench.robust_p(trial, z))
            share = gain / whole - df / len(bench)
            status = graded(p_value * len(pairs), share, *((0.01, 0.05) if numbers else (0.003, 0.015)))
            found.append((status, share, pair, Test(gain / whole, p_value)))
        tests = {f"interaction[{':'.join(pair)}]": test for _, _, pair, test in found}
        if (status := worst(*(each[0] for each in found))) == "pass":
            fine = f"No sign that one predictor's link depends on another, in {count(len(pairs), 'pair')} tried."
            summary = all_clear(
                evidence.fit,
                smallest_p(*tests.values()),
                fine,
                "No interaction is both clear and large in the model as it stands.",
            )
            return Outcome(status, summary, tests=tests)
        _, share, (first, second), test = max((each for each in found if each[0] == status), key=lambda each: each[1])
        summary = (
            f"The link with {first} depends on {second}: their interaction would explain {percent(share, 2)} of what "
            f"the model leaves ({p_clause(test.p_value)}). Each estimate is only an average."
        )
        return Outcome(status, summary, f"Add {first}:{second} to the formula.", tests)


CHECK = Additivity()

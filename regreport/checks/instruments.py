"""Are the instruments strong enough, and do they agree with each other?"""

import numpy as np

from regreport.checks.base import FAIL_BELOW, Check, Outcome
from regreport.checks.evidence import Evidence
from regreport.families.base import Family
from regreport.results.base import Status
from regreport.results.report import Test
from regreport.wording import listed, number, p_clause

# Staiger and Stock's (1997) rule of thumb.
_VERY_WEAK = 10


class Instruments(Check):
    id = "instruments"
    harms = "estimates"
    worry = "the instruments are weak, or disagree with each other"

    def title(self, family: Family) -> str:
        return "Instruments"

    def judge(self, sums: None, evidence: Evidence) -> Outcome:
        found = evidence.instrumented
        assert found
        least = min(found.strengths.values(), key=lambda test: test.statistic or 0)
        kind = "Cragg–Donald" if found.strength < (least.statistic or 0) else "first-stage"
        names, strength = listed(found.strengths), f"{kind} F = {number(found.strength, 3)}"
        tests = {"first_stage": least} | found.tests
        if len(found.strengths) > 1:
            tests |= {f"first_stage[{name}]": test for name, test in found.strengths.items()}
        agreement, hausman = tests.get("hansen_j") or tests.get("sargan") or Test(None), tests["wu_hausman"].p_value
        differs = "differs" if hausman is not None and hausman < 0.05 else "does not clearly differ"
        plain = f"The plain estimate {differs} (Wu–Hausman {p_clause(hausman)})."
        if agreement.p_value is not None and agreement.p_value < 0.05:
            summary = (
                f"The instruments give different answers ({p_clause(agreement.p_value)}), so some may bear on the "
                "target directly."
            )
            status: Status = "fail" if agreement.p_value < FAIL_BELOW else "warn"
            # The test that decides comes first.
            tests = {"hansen_j" if "hansen_j" in tests else "sargan": agreement} | tests
            return Outcome(
                status, f"{summary} The {strength}.", "Fit each instrument alone, and doubt them all.", tests
            )
        if not found.weak:
            valid = (
                "They agree with each other."
                if agreement.statistic is not None
                else "With none to spare, their validity cannot be tested."
            )
            return Outcome("pass", f"The instruments predict {names} well ({strength}). {valid} {plain}", tests=tests)
        weak = f"The instruments predict {names} weakly ({strength}, where {number(found.enough, 3)} is needed)."
        advice, robust_set = "Look for a stronger instrument.", found.robust_set
        if evidence.frame.spec.options.se != "auto":
            summary = f"{weak} The usual interval is then too narrow, and the estimate leans towards the plain one."
            return Outcome(
                "fail" if found.strength < _VERY_WEAK else "warn",
                summary,
                "--se auto gives an interval that holds.",
                tests,
            )
        if robust_set and np.isfinite(robust_set.low):
            return Outcome(
                "warn",
                f"{weak} The interval is Anderson–Rubin's, which holds even so. {plain}",
                advice,
                tests,
                handled=True,
            )
        return Outcome("fail", f"{weak} No finite interval holds, so none is given.", advice, tests)


CHECK = Instruments()

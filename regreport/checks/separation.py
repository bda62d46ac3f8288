"""Do some predictors give the outcome away?"""

import numpy as np

from regreport.checks.base import Check, Outcome
from regreport.checks.evidence import Evidence
from regreport.estimators.separation import is_separated
from regreport.families.base import Family
from regreport.wording import count, listed

_MOST_TERMS_SEARCHED = 60


class Separation(Check):
    id = "separation"
    harms = "estimates"
    needs_residuals = False

    def title(self, family: Family) -> str:
        return "Separation"

    def judge(self, sums: None, evidence: Evidence) -> Outcome:
        if not evidence.fit.if_separated:
            return Outcome("pass", "No predictor, alone or with others, gives the outcome away.")
        cause = listed(_one_sided_levels(evidence), 4) or _separating_terms(evidence)
        summary = (
            f"The data are separated: {cause}. Maximum likelihood would give infinite estimates and useless p-values, "
            "so the report shows Firth's finite estimates."
        )
        advice = "Check that no predictor was recorded after the outcome. Merge rare levels, or use --method ridge."
        return Outcome("fail", summary, advice)


def _one_sided_levels(evidence: Evidence) -> list[str]:
    encoding, census, found = evidence.fit.encoding, evidence.frame.census, []
    for variable in filter(None, map(encoding.sole_variable, encoding.terms)):
        if variable.levels:
            rows, events = census.level_rows[variable.name], census.level_sums[variable.name]
            for code in np.flatnonzero((rows > 0) & ((events == 0) | (events == rows))):
                level = variable.levels[encoding.lookups[variable.name][code]]
                how = "always" if events[code] else "never"
                found.append(
                    f"{evidence.frame.spec.target} is {how} {evidence.frame.spec.response.classes[1]} where "
                    f"{variable.name} "
                    f"is {level} ({count(rows[code], 'row')})"
                )
    return found


def _separating_terms(evidence: Evidence) -> str:
    """A smallest set of terms that still separates, found by dropping the weakest first."""
    fit = evidence.fit
    trainer, pulls = fit.trainer, np.abs(fit.params) * fit.trainer.triangle.spreads[:-1]
    terms = sorted(fit.encoding.spans, key=lambda term: pulls[fit.encoding.spans[term]].sum())

    def separates(subset: list[str]) -> bool:
        return is_separated(trainer, np.intersect1d(trainer.columns(subset), fit.solution.columns))

    if separates(terms[-1:]):
        terms = terms[-1:]
    for term in terms[:_MOST_TERMS_SEARCHED] if len(terms) > 1 else ():
        if separates(rest := [other for other in terms if other != term]):
            terms = rest
    together = "alone tells" if len(terms) == 1 else "together tell"
    return (
        f"{listed(terms[::-1])} {together} without error whether {evidence.frame.spec.target} "
        f"is {evidence.frame.spec.response.classes[1]}, for some rows or all"
    )


CHECK = Separation()

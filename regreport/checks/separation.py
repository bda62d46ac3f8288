"""Do some predictors give the outcome away?"""

import numpy as np

from regreport.checks.base import Check, Outcome, or_penalise
from regreport.checks.evidence import Evidence
from regreport.design.batches import RESPONSE
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.estimators.separation import is_separated
from regreport.families.base import Family
from regreport.wording import count, listed

_MOST_TERMS_SEARCHED = 60


class Separation(Check):
    id = "separation"
    harms = "estimates"
    worry = "some predictors settle the outcome outright, so their sizes cannot be known"
    needs_residuals = False

    def title(self, family: Family) -> str:
        return "Separation"

    def judge(self, sums: None, evidence: Evidence) -> Outcome:
        if not evidence.fit.if_separated:
            return Outcome("pass", "No predictor, alone or with others, gives the outcome away.")
        cause = listed([*_absent_classes(evidence), *_one_sided_levels(evidence)], 4) or _separating_terms(evidence)
        stand_in = evidence.fit.if_separated if evidence.frame.traits.has_inference else "the penalised fit"
        summary = (
            f"The data are separated: {cause}. Maximum likelihood would give infinite estimates and useless p-values, "
            f"so the report shows the finite ones from {stand_in}."
        )
        advice = (
            "Check that no predictor was recorded after the outcome. Merge rare "
            f"levels{or_penalise(evidence.fit.family)}."
        )
        return Outcome("fail", summary, advice)


def _absent_classes(evidence: Evidence) -> list[str]:
    response, table = evidence.fit.family.response, evidence.errors.train.metrics().confusion_table or ()
    return [f"no fitted row is {label}" for label, row in zip(response.classes, table, strict=False) if not any(row)]


def _one_sided_levels(evidence: Evidence) -> list[str]:
    encoding, family, found = evidence.fit.encoding, evidence.fit.family, []
    categories = [variable for variable in map(encoding.sole_variable, encoding.terms) if variable and variable.levels]
    outcomes = len(family.response.classes) or 2

    def tables(block: Block) -> tuple[Array, ...]:
        places = (encoding.level_positions(v.name, block).astype(np.intp) * outcomes for v in categories)
        cells = (each + family.outcomes(block.columns[RESPONSE]) for each in places)
        return tuple(
            np.bincount(c, minlength=len(v.levels or ()) * outcomes) for c, v in zip(cells, categories, strict=True)
        )

    for variable, table in zip(categories, evidence.fit.design.blocks.summarise(tables), strict=True):
        for level, rows in zip(variable.levels or (), table.reshape(-1, outcomes), strict=True):
            if rows.any() and (how := family.one_sided(rows)):
                found.append(
                    f"{family.response.name} is {how} where {variable.name} is {level} ({count(rows.sum(), 'row')})"
                )
    return found


def _separating_terms(evidence: Evidence) -> str:
    """A smallest set of terms that still separates, found by dropping the weakest first."""
    fit = evidence.fit
    trainer, pulls = fit.trainer, np.abs(fit.params) * fit.trainer.triangle.spreads[fit.parameters.column_of]
    terms = sorted(fit.encoding.spans, key=lambda term: pulls[fit.parameters.span(term)].sum())

    def separates(subset: list[str]) -> bool:
        return is_separated(trainer, np.intersect1d(trainer.columns(subset), fit.design_solution.columns))

    strongest = 1
    while strongest < len(terms) and not separates(terms[-strongest:]):
        strongest *= 2
    terms = terms[-strongest:]
    for term in terms[:_MOST_TERMS_SEARCHED] if len(terms) > 1 else ():
        if separates(rest := [other for other in terms if other != term]):
            terms = rest
    together, response = "alone tells" if len(terms) == 1 else "together tell", fit.family.response
    what = f"whether {response.name} is {response.classes[1] if response.classes else 0}"
    what = f"some values of {response.name} from others" if fit.family.predicts == "class" else what
    return f"{listed(terms[::-1])} {together} without error {what}, for some rows or all"


CHECK = Separation()

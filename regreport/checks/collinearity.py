"""Do the predictors overlap so much that their separate shares are blurred?"""

from dataclasses import dataclass

import numpy as np

from regreport.checks.base import Check, Outcome, or_penalise
from regreport.checks.evidence import Evidence
from regreport.design.codes import product_columns
from regreport.engine.table import Block
from regreport.estimators.fit import Fit
from regreport.families.base import Family
from regreport.inference.covariance import classical
from regreport.inference.tests import log_gvif, wald
from regreport.results.base import Status
from regreport.results.report import Test
from regreport.wording import listed, number

_WARN_FROM, _FAIL_FROM, _ALWAYS_FROM = 5, 10, 50
_MOST_COLUMNS_FOR_SVD = 1000


@dataclass(frozen=True)
class Overlap:
    """Terms built from the same columns, such as x and its square, overlap by design and are judged as one."""

    terms: tuple[str, ...]
    # The GVIF to the power of 1/df, which is on the scale of an ordinary VIF.
    vif: float


def overlaps(fit: Fit, rows: Block) -> list[Overlap]:
    """The worst first."""
    groups: list[tuple[set[str], list[str]]] = []
    products = product_columns(fit.encoding, rows)
    for term in fit.encoding.terms:
        sources = fit.encoding.sources(term)
        sources = sources.union(*(factors for name, *factors in products if name in sources))
        related = [group for group in groups if group[0] & sources]
        groups = [group for group in groups if not group[0] & sources]
        groups.append((sources.union(*(f[0] for f in related)), [*(t for f in related for t in f[1]), term.name]))
    found = []
    for _, terms in groups:
        if len(columns := np.sort(np.concatenate([fit.term_columns(term) for term in terms]))):
            found.append(Overlap(tuple(terms), np.exp(log_gvif(fit, columns) / len(columns))))
    return sorted(found, key=lambda overlap: -overlap.vif)


def _condition_number(fit: Fit) -> float | None:
    """Of the centred and scaled columns, so that units and offsets play no part."""
    if fit.design_solution.rank > _MOST_COLUMNS_FOR_SVD:
        return None
    skip = int(fit.design_solution.has_intercept)
    r = fit.design_solution.r[skip:, skip:]
    return float(np.linalg.cond(r / np.linalg.norm(r, axis=0))) if r.size else 1.0


def _blurs(evidence: Evidence, found: list[Overlap]) -> bool:
    """Whether heavy overlap hides a link: such terms matter together, and yet one of them seems not to."""
    fit, cov, alpha = evidence.fit, evidence.covariance, evidence.frame.spec.options.alpha
    heavy = [np.concatenate([fit.term_parameters(t) for t in each.terms]) for each in found if each.vif >= _FAIL_FROM]
    if not heavy or fit.perfect or found[0].vif >= _ALWAYS_FROM:
        return bool(heavy)
    together = wald(fit, classical(fit), np.concatenate(heavy), heavy[0][:0])[1]
    return together < alpha and any(not wald(fit, cov, own, own[:0])[1] < alpha for own in heavy)


class Collinearity(Check):
    id = "collinearity"
    harms = "precision"
    worry = "some predictors overlap too much to be told apart"
    needs_residuals = False

    def title(self, family: Family) -> str:
        return "Collinearity"

    def judge(self, sums: None, evidence: Evidence) -> Outcome:
        fit = evidence.fit
        found = overlaps(fit, evidence.sample)
        largest = found[0].vif if found else 1.0
        tests = {"largest_vif": Test(largest), "condition_number": Test(_condition_number(fit))}
        aliased = [fit.encoding.names[j] for j in np.setdiff1d(fit.trainer.all_columns, fit.design_solution.columns)]
        status: Status = "fail" if _blurs(evidence, found) else "warn" if largest >= _WARN_FROM or aliased else "pass"
        exact = f" {listed(aliased, 3)} had to be left out, being an exact combination of others." if aliased else ""
        if largest < _WARN_FROM:
            joint = any(len(each.terms) > 1 or len(fit.encoding.spans[each.terms[0]]) > 1 for each in found)
            per = " for each coefficient, with the terms of one column taken together" * joint
            summary = f"No fitted predictor is largely a mix of the others (largest VIF {number(largest, 3)}{per})."
            advice = "The coefficients of the columns in each relation now carry its share too." if aliased else ""
            return Outcome(status, exact.strip() or summary, advice, tests)
        if endogenous := evidence.frame.spec.endogenous:
            summary = f"The VIFs also count how little the instruments move {listed(endogenous)}, so they say nothing."
            return Outcome("warn" if aliased else "skipped", summary + exact, tests=tests)
        high = [overlap.terms[0] for overlap in found if overlap.vif >= _WARN_FROM]
        if evidence.frame.traits.penalises:
            summary = (
                f"Overlap is heavy in {listed(high, 4)}. The penalty steadies the fit, but shares out their weight "
                "loosely."
            )
            return Outcome("warn", summary, "Read overlapping predictors together, not one by one.", tests)
        summary = (
            f"{listed(high, 4)} {'overlaps' if len(high) == 1 else 'overlap'} heavily with other predictors (VIF up to "
            f"{number(largest, 3)}), which makes {'its' if len(high) == 1 else 'their'} standard errors up to "
            f"{number(np.sqrt(largest), 2)} times as large. This blurs single estimates, but not predictions.{exact}"
        )
        return Outcome(status, summary, f"Read them together, combine them{or_penalise(fit.family)}.", tests)


CHECK = Collinearity()

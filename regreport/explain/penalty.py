"""Why a penalised fit has the penalty that it has."""

from regreport.advice.analysis import Analysis
from regreport.results.report import Penalty
from regreport.wording import number


def penalty(analysis: Analysis) -> Penalty | None:
    tuned, frame = analysis.tuned, analysis.frame
    if not tuned or (lambdas := tuned.path.lambdas) is None:
        return None
    start = f"λ = {number(float(lambdas[tuned.chosen]))}"
    if frame.spec.options.lambda_ is not None:
        reason = f"{start} was given by --lambda."
    elif tuned.rule == "last" or not tuned.curve:
        reason = f"{start} is the smallest of the {len(lambdas)} that were tried, as --choose last asks."
    elif (best := int(tuned.curve.means.argmin())) == tuned.chosen:
        reason = (
            f"{start} had the lowest held-out error of the {len(lambdas)} that were tried, by {tuned.curve.source}."
        )
    else:
        reason = (
            f"{start} is the strongest penalty whose held-out error, by {tuned.curve.source}, is within one standard "
            f"error of the lowest. That was at λ = {number(float(lambdas[best]))}, which --choose best would take."
        )
    return Penalty(reason, tuned.terms, tuple(term for term in frame.encoding.spans if term not in tuned.terms))

"""Each coefficient as a sentence in the data's own units. The wording is associational, never causal."""

import math
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from regreport.design.encoding import Encoding
from regreport.design.expressions import LOG_BASES, evaluate
from regreport.estimators.frame import ModelFrame
from regreport.families.phrases import chance_phrase
from regreport.inference.identification import Confounded
from regreport.results.model import Variable
from regreport.results.report import Coefficient
from regreport.wording import exact, listed, number


def with_sentences(
    frame: ModelFrame, encoding: Encoding, coefficients: Sequence[Coefficient], tangled: Sequence[Confounded]
) -> list[Coefficient]:
    found = {c.name: c.estimate for c in coefficients if c.estimate is not None}
    # Where a coefficient has no ratio to put it in words with, its average effect on the chance serves.
    points = {} if frame.family.ratio else {c.name: c.marginal_effect for c in coefficients}
    texts = dict(
        zip(
            encoding.names,
            _sentences(frame, encoding, [found.get(n, np.nan) for n in encoding.names], points),
            strict=True,
        )
    )
    for each in tangled:
        columns = sorted(each.columns)
        others = listed(dict.fromkeys(encoding.term_of[j] for j in columns), 3)
        for j in encoding.spans[each.category]:
            texts[encoding.names[j]] = (
                texts[encoding.names[j]] and f"Read this with {others}, which it overlaps exactly."
            )
        texts |= {encoding.names[j]: confounded_sentence(encoding, each, encoding.term_of[j]) for j in columns}
    return [msgspec.structs.replace(c, sentence=texts[c.name]) for c in coefficients]


def confounded_sentence(encoding: Encoding, found: Confounded, subject: str) -> str:
    dropped = listed((encoding.names[j] for j in found.dropped), 3)
    levels = encoding.variables[found.category].levels if found.category in encoding.variables else None
    compared = f"{dropped} with {found.category}[{levels[0]}]" if levels else f"{dropped} with the reference"
    return (
        f"What goes with {subject} cannot be told from what goes with {found.category}, whose levels already account "
        f"for it. The estimate only compares {compared}, so it has no test and says nothing of {subject}."
    )


def _sentences(
    frame: ModelFrame, encoding: Encoding, estimates: list[float], points: Mapping[str, float | None]
) -> list[str | None]:
    """One for each column of the encoding; None where there is no estimate."""
    sources = {term.name: encoding.sources(term) for term in encoding.terms}
    users: dict[str, list[str]] = {}
    for name, columns in sources.items():
        for column in columns:
            users.setdefault(column, []).append(name)
    held = ", the other predictors held equal" if len(encoding.terms) > 1 else ""
    found: list[str | None] = [_intercept(frame, encoding, estimates[0])]
    for term in encoding.terms:
        related = list(
            dict.fromkeys(
                other for column in sorted(sources[term.name]) for other in users[column] if other != term.name
            )
        )
        variable = encoding.sole_variable(term)
        for position, j in enumerate(encoding.spans[term.name]):
            estimate = estimates[j]
            if estimate == 0:
                found.append("The model gives this no weight.")
            elif variable is None and term.full:
                others = listed(name for name in term.variables if name not in term.full)
                what = f"link with {others}" if others else "baseline"
                found.append(f"The {what} within this level of {listed(term.full)}.")
            elif variable is None:
                found.append(
                    f"How the link with one of {listed(term.variables)} shifts with "
                    f"the other{'s' * (len(term.variables) > 2)}."
                )
            elif related or not (variable.levels or encoding.sole_number(term)):
                found.append(
                    f"Read this with {listed(related, 3) or 'the other powers'}: they cannot change one at a time."
                )
            elif term.full:
                found.append(f"The baseline where {variable.name} is {(variable.levels or ())[position]}.")
            else:
                change, size = _change(frame, variable, position)
                outcome = frame.family.outcome(estimate * size)
                if effect := points.get(encoding.names[j]):
                    outcome = f"{chance_phrase(frame.spec.response, effect * size / 100)} on average"
                found.append(f"{change} goes with {outcome}{held}.")
    return [None if np.isnan(estimate) else text for text, estimate in zip(found, estimates, strict=True)]


def _intercept(frame: ModelFrame, encoding: Encoding, estimate: float) -> str:
    numbers = (
        "every number is 0"
        if all(v.expression.op == "column" for v in encoding.variables.values())
        else "every numeric term is 0"
    )
    parts = {"every category is at its reference" if v.levels else numbers for v in encoding.variables.values()}
    where = f" where {' and '.join(sorted(parts, reverse=True))}" if parts else ""
    return f"The model puts {frame.family.modelled()} at {number(estimate)}{where}."


def _change(frame: ModelFrame, variable: Variable, position: int) -> tuple[str, float]:
    """A change in a predictor, and its size in the units of its column."""
    if variable.levels:
        return f"{variable.name} being {variable.levels[position + 1]} rather than {variable.levels[0]}", 1.0
    expression = variable.expression
    if expression.op in LOG_BASES and expression.op != "log1p" and expression.args[0].op == "column":
        return f"1% more {expression.args[0].column}", math.log(1.01, LOG_BASES[expression.op])
    info = frame.spec.table.columns.get(expression.column)
    if info and info.kind == "date":
        return f"One day later in {variable.name}", 1.0
    if info and info.two_valued and info.high - info.low == 1:
        return f"{variable.name} being {exact(info.high)} rather than {exact(info.low)}", 1.0
    # A whole unit would reach far outside the data.
    if 0 < np.ptp(values := evaluate(expression, frame.sample.columns)) < 1:
        step = 10.0 ** math.floor(math.log10(np.std(values)))
        return f"{exact(step)} more of {variable.name}", step
    return f"One more unit of {variable.name}", 1.0

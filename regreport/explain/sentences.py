"""Each coefficient as a sentence in the data's own units. The wording is associational, never causal."""

import math
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from regreport.design.encoding import Encoding
from regreport.design.expressions import CONDITIONS, LOG_BASES, evaluate
from regreport.design.formula import text_of
from regreport.estimators.frame import ModelFrame
from regreport.families.parameters import Parameters
from regreport.families.phrases import chance_phrase
from regreport.inference.identification import Confounded
from regreport.results.labels import Labels
from regreport.results.model import Variable
from regreport.results.report import Coefficient
from regreport.wording import exact, listed, number


def with_sentences(
    frame: ModelFrame,
    parameters: Parameters,
    coefficients: Sequence[Coefficient],
    tangled: Sequence[Confounded],
    labels: Labels,
) -> list[Coefficient]:
    encoding, places = parameters.encoding, {name: j for j, name in enumerate(parameters.names)}
    fixed, response = _fixed_readings(encoding, tangled), frame.family.response
    named = msgspec.structs.replace(response.variable, name=labels.full(response.name))
    family = replace(frame.family, response=replace(response, variable=named))

    def reading(c: Coefficient) -> str | None:
        column, equation = parameters.column_of[places[c.name]], parameters.equation_of[places[c.name]]
        if c.estimate is None:
            return None
        if not column:
            return f"The model puts {family.modelled(equation)} at {number(c.estimate)}{_origin(encoding)}."
        if not c.estimate or column in fixed:
            return fixed[column] if c.estimate else "The model gives this no weight."
        variable = msgspec.structs.replace(encoding.variables[c.term], name=labels.full(c.term))
        change, size = _change(frame, variable, column - encoding.spans[c.term].start)
        outcome = family.outcome(c.estimate * size, equation)
        # Where a coefficient has no ratio to put it in words with, its average effect on the chance serves.
        if c.marginal_effect and not frame.family.ratio:
            outcome = f"{chance_phrase(family.response, c.marginal_effect * size / 100)} on average"
        return f"{change} goes with {outcome}{', the other predictors held equal' * (len(encoding.terms) > 1)}."

    return [msgspec.structs.replace(c, sentence=reading(c)) for c in coefficients]


def confounded_sentence(encoding: Encoding, found: Confounded, subject: str) -> str:
    dropped = listed((encoding.names[j] for j in found.dropped), 3)
    levels = encoding.variables[found.category].levels if found.category in encoding.variables else None
    compared = f"{dropped} with {found.category}[{levels[0]}]" if levels else f"{dropped} with the reference"
    return (
        f"What goes with {subject} cannot be told from what goes with {found.category}, whose levels already account "
        f"for it. The estimate only compares {compared}, so it has no test and says nothing of {subject}."
    )


def _fixed_readings(encoding: Encoding, tangled: Sequence[Confounded]) -> dict[int, str]:
    """What is said of the columns that cannot change on their own, whatever their estimates."""
    users: dict[str, list[str]] = {}
    for term in encoding.terms:
        for column in encoding.sources(term):
            users.setdefault(column, []).append(term.name)
    found: dict[int, str] = {}
    for term in encoding.terms:
        related = {
            other: None for name in sorted(encoding.sources(term)) for other in users[name] if other != term.name
        }
        variable, span = encoding.sole_variable(term), encoding.spans[term.name]
        if variable is None and term.full:
            others = listed(name for name in term.variables if name not in term.full)
            text = f"The {f'link with {others}' if others else 'baseline'} within this level of {listed(term.full)}."
        elif variable is None:
            text = (
                f"How the link with one of {listed(term.variables)} shifts with the "
                f"other{'s' * (len(term.variables) > 2)}."
            )
        elif related or not (variable.levels or encoding.sole_number(term)):
            rest = f"the other {'parts of the spline' if variable.knots else 'powers'}"
            text = f"Read this with {listed(related, 3) or rest}: they cannot change one at a time."
        else:
            levels = zip(span, variable.levels or (), strict=False) if term.full else ()
            found |= {j: f"The baseline where {variable.name} is {level}." for j, level in levels}
            continue
        found |= dict.fromkeys(span, text)
    for each in tangled:
        others = listed(dict.fromkeys(encoding.term_of[j] for j in sorted(each.columns)), 3)
        found |= dict.fromkeys(encoding.spans[each.category], f"Read this with {others}, which it overlaps exactly.")
        found |= {j: confounded_sentence(encoding, each, encoding.term_of[j]) for j in each.columns}
    return found


def _origin(encoding: Encoding) -> str:
    numbers = (
        "every number is 0"
        if all(v.expression.op == "column" and not v.knots for v in encoding.variables.values())
        else "every numeric term is 0"
    )
    parts = {"every category is at its reference" if v.levels else numbers for v in encoding.variables.values()}
    return f" where {' and '.join(sorted(parts, reverse=True))}" if parts else ""


def _change(frame: ModelFrame, variable: Variable, position: int) -> tuple[str, float]:
    """A change in a predictor, and its size in the units of its column."""
    if variable.levels:
        return f"{variable.name} being {variable.levels[position + 1]} rather than {variable.levels[0]}", 1.0
    expression = variable.expression
    if expression.op in LOG_BASES and expression.op != "log1p" and expression.args[0].op == "column":
        return f"1% more {expression.args[0].column}", math.log(1.01, LOG_BASES[expression.op])
    if expression.op in CONDITIONS:
        return f"{text_of(expression)} being true rather than false", 1.0
    if expression.op == "scale":
        return f"One standard deviation more of {text_of(expression.args[0])}", 1.0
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

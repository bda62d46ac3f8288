"""Each coefficient as a sentence in the data's own units. The wording is associational, never causal."""

import numpy as np

from regreport.data.encoding import Encoding
from regreport.pipeline.study import Study
from regreport.results.model import Variable
from regreport.wording import exact, listed, number, percent


def sentences(study: Study, encoding: Encoding, estimates: list[float]) -> list[str | None]:
    """One for each column of the encoding; None where there is no estimate."""
    sources = {
        term.name: {n for v in term.variables for n in encoding.variables[v].expression.columns}
        for term in encoding.terms
    }
    users: dict[str, list[str]] = {}
    for name, columns in sources.items():
        for column in columns:
            users.setdefault(column, []).append(name)
    held = ", the other predictors held equal" if len(encoding.terms) > 1 else ""
    found: list[str | None] = [_intercept(study, encoding, estimates[0])]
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
            elif related or variable.degree > 1:
                found.append(
                    f"Read this with {listed(related, 3) or 'the other powers'}: they cannot change one at a time."
                )
            elif term.full:
                found.append(f"The baseline where {variable.name} is {(variable.levels or ())[position]}.")
            else:
                change, size = _change(study, variable, position)
                found.append(f"{change} goes with {_outcome(study, estimate * size)}{held}.")
    return [None if np.isnan(estimate) else text for text, estimate in zip(found, estimates, strict=True)]


def _intercept(study: Study, encoding: Encoding, estimate: float) -> str:
    numbers = (
        "every number is 0"
        if all(v.expression.op == "column" for v in encoding.variables.values())
        else "every numeric term is 0"
    )
    parts = {"every category is at its reference" if v.levels else numbers for v in encoding.variables.values()}
    where = f" where {' and '.join(sorted(parts, reverse=True))}" if parts else ""
    spec = study.spec
    what = spec.formula.response.name
    if spec.outcomes:
        what = f"{'log-odds' if spec.family == 'logistic' else 'chance'} of {what} being {spec.outcomes[1]}"
    return f"The model puts {'the ' if spec.outcomes else ''}{what} at {number(estimate)}{where}."


def _change(study: Study, variable: Variable, position: int) -> tuple[str, float]:
    """A change in a predictor, and its size in the units of its column."""
    if variable.levels:
        return f"{variable.name} being {variable.levels[position + 1]} rather than {variable.levels[0]}", 1.0
    expression = variable.expression
    if expression.op == "log" and expression.args[0].op == "column":
        return f"1% more {expression.args[0].column}", np.log(1.01)
    info = study.spec.table.columns.get(expression.column)
    if info and info.kind == "date":
        return f"One day later in {variable.name}", 1.0
    if info and info.two_valued and info.high - info.low == 1:
        return f"{variable.name} being {exact(info.high)} rather than {exact(info.low)}", 1.0
    return f"One more unit of {variable.name}", 1.0


def _outcome(study: Study, change: float) -> str:
    spec, direction = study.spec, "higher" if change > 0 else "lower"
    factor = np.exp(min(change, 700))
    if spec.outcomes and spec.family == "logistic":
        what = f"odds of {spec.target} being {spec.outcomes[1]}"
        return (
            f"{number(factor, 3)} times the {what}"
            if factor >= 2
            else f"{percent(abs(np.expm1(change)))} {direction} {what}"
        )
    if spec.outcomes:
        return (
            f"a chance of {spec.target} being {spec.outcomes[1]} that is "
            f"{number(100 * abs(change), 3)} points {direction}"
        )
    in_percent = study.family.transform in ("log", "log1p")
    name = {"log": spec.target, "log1p": f"({spec.target} + 1)"}.get(
        study.family.transform or "", spec.formula.response.name
    )
    article = "an" if name[:1].lower() in "aeio" else "a"
    return (
        f"{article} {name} {percent(abs(np.expm1(min(change, 700)))) if in_percent else number(abs(change))} "
        f"{direction}"
    )

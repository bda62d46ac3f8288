"""A diagnosis as options to run and changes in words. A formula keeps its dot, so that the command stays short."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from regreport.advice.shapes import Found
from regreport.design.formula import differenced, source_of, text_of, written
from regreport.design.rows import also_excluding
from regreport.design.specification import Specification, chooses_columns
from regreport.engine.table import Origin
from regreport.inference.bench import Bench, Shape, numeric
from regreport.options import Options
from regreport.results.model import Expression, Variable
from regreport.wording import listed


@dataclass(frozen=True)
class Change:
    # The checks that it can answer, the likeliest first.
    checks: tuple[str, ...]
    description: str
    reason: str


@dataclass(frozen=True)
class Proposal:
    options: Options
    changes: tuple[Change, ...] = ()
    # By how much a search has flattered the mean deviance.
    optimism: float = 0.0

    def then(self, change: Change, **options: Any) -> "Proposal":
        return replace(self, options=self.options.but(**options), changes=(*self.changes, change))

    def with_formula(self, formula: str) -> "Proposal":
        return replace(self, options=self.options.but(formula=formula, target=None, predictors=()))


def without_leaks(proposal: Proposal, names: Sequence[str], target: str) -> Proposal:
    change = Change(("leakage",), f"leaving out {listed(names)}", f"that is {target} in another form")
    return proposal.then(change, drop=(*proposal.options.drop, *names))


def without_suspects(proposal: Proposal, origin: Origin, rows: Sequence[str]) -> Proposal:
    shown = f"row{'s' * (len(rows) > 1)} {listed(also_excluding(Options(), origin, rows), 12)}"
    change = Change(("influence",), f"setting aside {shown}", "until checked against the source")
    return proposal.then(change, exclude_rows=also_excluding(proposal.options, origin, rows))


def in_differences(proposal: Proposal, spec: Specification) -> Proposal:
    """A trend in time becomes the intercept, and a category stays as it is."""

    def changed(variable: Variable) -> Variable:
        return variable if spec.is_category(variable) else Variable("", differenced(variable.expression))

    time = spec.dependence.time
    terms = [tuple(map(changed, term)) for term in spec.formula.terms if [v.expression.column for v in term] != [time]]
    change = Change(("independence",), "modelling the changes from one period to the next", "the series wander")
    proposal = proposal.then(change, time=time if time in spec.table.header.names else spec.options.time)
    return proposal.with_formula(written(changed(spec.formula.response), terms, True))


def reshaped(proposal: Proposal, bench: Bench, found: Found) -> Proposal:
    spec, family, shape = bench.frame.spec, found.scale.family, found.shape
    of_scale = ("dispersion", "constant_variance", "normality", "linearity")
    if found.scale.logged:
        proposal = proposal.then(Change(of_scale, f"modelling log({spec.response.name})", "it moves in proportions"))
    elif family.name != bench.frame.family.name:
        why = "the errors grow with the mean" if family.estimates_dispersion else "the target is a count"
        why += " that varies more than Poisson's" * family.estimates_theta
        proposal = proposal.then(Change(of_scale, f"the {family.name} family", why), family=family.name)
    for name, form in shape.forms:
        spline = Change(("linearity",), f"a spline of {text_of(form.expression)}", "its link bends")
        what = f"the log of {name}{' + 1' * (form.expression.op == 'log1p')}"
        proposal = proposal.then(spline if form.df else Change(("linearity",), what, "it counts in proportions"))
    for a, b in shape.pairs:
        change = Change(("additivity",), f"an interaction of {a} and {b}", "each one's link depends on the other")
        proposal = proposal.then(change)
    if found.scale.logged or shape != Shape():
        proposal = proposal.with_formula(_formula(spec, bench, found))
    return replace(proposal, optimism=found.optimism / len(bench))


def _formula(spec: Specification, bench: Bench, found: Found) -> str:
    formula, forms = spec.formula, dict(found.shape.forms)
    response = numeric(Expression("log", (formula.response.expression,))) if found.scale.logged else formula.response
    pairs = [bench.factors(found.shape, pair) for pair in found.shape.pairs]
    if not chooses_columns(spec.options):
        terms = [(forms[term[0].name],) if len(term) == 1 and term[0].name in forms else term for term in formula.terms]
        return written(response, [*terms, *pairs], formula.intercept)
    right = (spec.options.formula or ".").rpartition("~")[2].strip()
    right += "".join(f" - {source_of(bench.variables[name])} + {source_of(form)}" for name, form in forms.items())
    return f"{source_of(response)} ~ {right}{''.join(' + ' + ':'.join(map(source_of, pair)) for pair in pairs)}"

"""The formula of a recommended model. It keeps a dot, so that the command stays short."""

from regreport.advice.shapes import Found
from regreport.design.formula import differenced, source_of, written
from regreport.design.specification import Specification, chooses_columns
from regreport.inference.bench import Bench, numeric
from regreport.results.model import Expression, Variable


def reformulated(spec: Specification, bench: Bench, found: Found) -> str:
    formula, forms = spec.formula, dict(found.shape.forms)
    response = numeric(Expression("log", (formula.response.expression,))) if found.scale.logged else formula.response
    pairs = [bench.factors(found.shape, pair) for pair in found.shape.pairs]
    if not chooses_columns(spec.options):
        terms = [(forms[term[0].name],) if len(term) == 1 and term[0].name in forms else term for term in formula.terms]
        return written(response, [*terms, *pairs], formula.intercept)
    right = (spec.options.formula or ".").rpartition("~")[2].strip()
    right += "".join(f" - {source_of(bench.variables[name])} + {source_of(form)}" for name, form in forms.items())
    return f"{source_of(response)} ~ {right}{''.join(' + ' + ':'.join(map(source_of, pair)) for pair in pairs)}"


def in_differences(spec: Specification) -> str:
    """A trend in time becomes the intercept, and a category stays as it is."""

    def changed(variable: Variable) -> Variable:
        return variable if spec.is_category(variable) else Variable("", differenced(variable.expression))

    terms = (term for term in spec.formula.terms if [v.expression.column for v in term] != [spec.dependence.time])
    return written(changed(spec.formula.response), [tuple(map(changed, term)) for term in terms], True)

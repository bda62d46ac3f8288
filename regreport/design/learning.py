"""What a model's variables must learn from the rows before they can make their columns: knots, scales and origins."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from msgspec.structs import replace as changed

from regreport.design.encoding import coded_terms
from regreport.design.expressions import evaluate
from regreport.design.response import Response, Transform
from regreport.design.specification import Specification
from regreport.engine.blocks import Blocks
from regreport.engine.quantiles import quantiles
from regreport.engine.summaries import Array, Extent
from regreport.engine.table import Block
from regreport.errors import InputError
from regreport.estimators import METHODS
from regreport.results.model import Expression, Variable

# Raw powers that differ by less than this share of their length are taken from the middle of the range instead.
_BARELY_APART = 1e-4


def with_learnt_bases(spec: Specification, blocks: Blocks[Block], response_too: bool = False) -> Specification:
    formula, categories = spec.formula, {v: changed(v, levels=()) for v in spec.variables if spec.is_category(v)}
    terms = [[categories.get(variable, variable) for variable in term] for term in formula.terms]
    # A penalty is on the columns as the formula names them.
    free = not METHODS[spec.options.method].penalises
    found = {
        v: _learnt(v, blocks, free and v.degree > 1 and _can_shift(v, terms, formula.intercept)) for v in spec.variables
    }
    formula = replace(formula, terms=tuple(tuple(found[v] for v in term) for term in formula.terms))
    if response_too and any(node.op == "scale" for node in formula.response.expression.nodes):
        formula = replace(formula, response=_learnt(formula.response, blocks, False))
        spec = replace(spec, response=Response(formula.response, transform=Transform.of(formula.response.expression)))
    return replace(spec, formula=formula)


def _defined(expression: Expression, block: Block) -> Array:
    values: Array = evaluate(expression, block.columns)
    return values[np.isfinite(values)]


def _learnt(variable: Variable, blocks: Blocks[Block], may_shift: bool) -> Variable:
    expression = _scaled(variable.expression, blocks)
    values, variable = blocks.view(partial(_defined, expression)), changed(variable, expression=expression)
    if variable.df:
        return changed(variable, knots=_knots(variable, values))
    if may_shift:
        extent = values.summarise(Extent.of)
        width, middle = extent.high - extent.low, (extent.high + extent.low) / 2
        if 0 < width < abs(middle) * _BARELY_APART ** (1 / (variable.degree - 1)):
            return changed(variable, origin=round(middle, -math.floor(math.log10(width))))
    return variable


def _scaled(expression: Expression, blocks: Blocks[Block]) -> Expression:
    expression = changed(expression, args=tuple(_scaled(argument, blocks) for argument in expression.args))
    if expression.op != "scale" or not expression.columns:
        return expression
    values = blocks.view(partial(_defined, expression.args[0]))
    n, total = values.summarise(lambda each: (len(each), each.sum()))
    mean = float(total / max(n, 1))
    spread = np.sqrt(values.summarise(lambda each: ((each - mean) ** 2).sum()) / max(n - 1, 1))
    return changed(expression, value=mean, spread=float(spread) or 1.0)


def _knots(variable: Variable, values: Blocks[Array]) -> tuple[float, ...]:
    low, *inner, high = quantiles(values, np.linspace(0, 1, variable.df + 1)).tolist()
    between = [knot for knot in inner if low < knot < high]
    if not low < high or (inner and not between):
        raise InputError(f"{variable.name} has too few distinct values for its knots. Use C() or a plain term.")
    # As in R, a knot that falls on an end moves an eighth of the way to the next.
    ends = {low: (7 * low + between[0]) / 8, high: (7 * high + between[-1]) / 8} if inner else {}
    return (low, *(ends.get(knot, knot) for knot in inner), high)


def _can_shift(variable: Variable, terms: Sequence[Sequence[Variable]], intercept: bool) -> bool:
    """Whether powers from another origin give the same model: each term with them must be there without them too."""
    coded = {(frozenset(term.variables), frozenset(term.full)) for term in coded_terms(terms, intercept)}
    coded |= {(frozenset(), frozenset())} if intercept else set()
    return all((names - {variable.name}, full) in coded for names, full in coded if variable.name in names)

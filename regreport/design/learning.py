"""What a variable's basis must learn from the rows before it can make its columns."""

import math
from collections.abc import Sequence

import msgspec

from regreport.design.encoding import coded_terms
from regreport.design.expressions import evaluate
from regreport.engine.blocks import Blocks
from regreport.engine.summaries import Extent
from regreport.engine.table import Block
from regreport.results.model import Variable

# Raw powers that differ by less than this share of their length are taken from the middle of the range instead.
_BARELY_APART = 1e-4


def learnt(variable: Variable, blocks: Blocks[Block], may_shift: bool) -> Variable:
    expression = variable.expression
    if variable.degree > 1 and may_shift:
        extent = blocks.summarise(lambda block: Extent.of(evaluate(expression, block.columns)))
        width, middle = extent.high - extent.low, (extent.high + extent.low) / 2
        if 0 < width < abs(middle) * _BARELY_APART ** (1 / (variable.degree - 1)):
            return msgspec.structs.replace(variable, origin=round(middle, -math.floor(math.log10(width))))
    return variable


def can_shift(variable: Variable, terms: Sequence[Sequence[Variable]], intercept: bool) -> bool:
    """Whether powers from another origin give the same model: each term with them must be there without them too."""
    coded = {(frozenset(term.variables), frozenset(term.full)) for term in coded_terms(terms, intercept)}
    coded |= {(frozenset(), frozenset())} if intercept else set()
    return all((names - {variable.name}, full) in coded for names, full in coded if variable.name in names)

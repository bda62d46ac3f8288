"""--where: the rows that meet a condition. The formula's parser reads it, and nothing is run."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
from msgspec.structs import replace as changed

from regreport.design.expressions import CONDITIONS, evaluate, indicator_key, with_indicator
from regreport.design.formula import parse_condition
from regreport.engine.names import resolve_level
from regreport.engine.summaries import Array
from regreport.engine.table import Block, Table
from regreport.errors import InputError
from regreport.results.base import Note
from regreport.results.model import Expression
from regreport.wording import count, exact, quoted, visible


def selected(table: Table, text: str) -> Table:
    condition = _bound(parse_condition(text, table.header), table)
    tested = table
    for test in condition.level_tests:
        levels = table.columns[test.column].levels
        tested = with_indicator(tested, test, test.column, np.array(levels) == test.level)
    keys = set(map(indicator_key, condition.level_tests))

    def holds(block: Block) -> Array:
        met: Array = np.broadcast_to(evaluate(condition, block.columns), len(block)) == 1
        return met

    undecided = tested.blocks.summarise(lambda block: int(np.isnan(evaluate(condition, block.columns)).sum()))
    kept = tested.where(holds)
    if not kept.rows:
        raise InputError(f"No row meets --where {quoted(text)}.")
    note = (
        f"--where left out {count(table.rows - kept.rows, 'row')} of {table.rows:,}, keeping those where "
        f"{visible(text)}."
    )
    note += f" In {undecided:,} of them a gap left that open." * bool(undecided)
    blocks = kept.blocks.view(lambda block: block.only(block.columns.keys() - keys))
    return replace(kept, blocks=blocks, unselected=table.rows - kept.rows, notes=(*table.notes, Note("info", note)))


def _bound(expression: Expression, table: Table) -> Expression:
    """With each constant as the level, the date or the number that its column makes of it."""
    if expression.op in ("column", "missing", "is", "is not"):
        info = table.columns[expression.column]
        if info.problem or info.kind == "text":
            raise InputError(
                info.problem or f"--where cannot test {quoted(info.name)}, which has too many different values."
            )
        if expression.op == "column" and info.kind == "categorical":
            raise InputError(f"{quoted(info.name)} holds categories, so --where can only test it with ==, != or in.")
        if expression.op in ("column", "missing"):
            return expression
        if info.kind == "categorical":
            return changed(expression, level=resolve_level(expression.level, info.levels, f"{info.name} level"))
        sides = Expression("column", column=info.name), Expression("number", level=expression.level)
        expression = Expression("==" if expression.op == "is" else "!=", sides)
    kinds = {table.columns[each.column].kind for each in expression.args if each.op == "column"}
    constant = next((each for each in expression.args if each.op == "number"), None)
    if constant and expression.op in ("==", "!=") and kinds == {"categorical"}:
        name = next(each.column for each in expression.args if each.column)
        return _bound(
            Expression(
                "is" if expression.op == "==" else "is not", column=name, level=constant.level or exact(constant.value)
            ),
            table,
        )
    dated = "date" in kinds and expression.op in CONDITIONS
    return changed(
        expression, args=tuple(_constant(a, dated) if a.op == "number" else _bound(a, table) for a in expression.args)
    )


def _constant(constant: Expression, dated: bool) -> Expression:
    if not (dated or constant.level):
        return constant
    try:
        if not dated:
            return Expression("number", value=float(constant.level))
        moment = datetime.fromisoformat(constant.level)
        return Expression("number", value=moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400)
    except ValueError:
        wanted = "a date in quotes, such as '2024-01-31'" if dated else "a number"
        raise InputError(
            f"--where needs {wanted} in place of {quoted(constant.level or exact(constant.value))}."
        ) from None

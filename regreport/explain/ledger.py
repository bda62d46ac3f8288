"""The account of the file: how it was read, and what became of each column."""

from collections.abc import Mapping, Sequence

import numpy as np

from regreport.design.batches import RESPONSE
from regreport.design.encoding import Encoding
from regreport.design.roles import why_unusable
from regreport.design.specification import steering_flag
from regreport.engine.blocks import Blocks
from regreport.engine.sampling import scrambled
from regreport.engine.table import Block, ColumnInfo, Table
from regreport.estimators.frame import ModelFrame
from regreport.results.report import Column, Data, Role
from regreport.wording import clipped, count, exact, listed


def data_of(table: Table, rows_used: int, columns: Sequence[Column], rows_hash: str | None = None) -> Data:
    origin = table.origin
    return Data(
        file=listed(origin.files, 3),
        sha256=origin.sha256(),
        rows_read=table.rows + table.unselected,
        rows_unselected=table.unselected,
        rows_hash=rows_hash,
        rows_used=rows_used,
        columns=tuple(columns),
        format=origin.format,
        encoding=origin.encoding,
        separator=origin.separator,
        decimal=origin.decimal,
        header_row=origin.header_row,
    )


def hash_of_rows(blocks: Blocks[Block]) -> str:
    """Equal for fits of one target on the same rows, however those are cut into blocks."""

    def summed(block: Block) -> int:
        return int(scrambled(block.rows ^ block.columns[RESPONSE].astype(float).view(np.int64), 0).sum())

    return f"{blocks.summarise(summed) % 2**64:016x}"


def _role(info: ColumnInfo) -> Role:
    return "categorical" if info.kind == "categorical" else "date" if info.kind == "date" else "numeric"


def _range(info: ColumnInfo, low: float, high: float) -> str:
    return " to ".join(info.shown(value) if info.kind == "date" else exact(value, 7) for value in (low, high))


def _top_levels(levels: Sequence[str], counts: Sequence[int], fewest: int = 1) -> str:
    order = [i for i in np.argsort(-np.array(counts), kind="stable").tolist() if counts[i] >= fewest]
    shown = [f"{clipped(levels[i], 30)} ({counts[i]:,})" for i in order[:4]]
    return ", ".join(shown) + (f" and {count(len(order) - 4, 'more level')}" if len(order) > 4 else "")


def inspected_columns(table: Table) -> list[Column]:
    columns = []
    for name, info in table.columns.items():
        reason = why_unusable(info, name == table.header.names[0] and len(table.columns) > 2)
        values = _top_levels(info.levels, info.counts) if info.levels and not (reason and reason.identifier) else None
        if info.kind in ("numeric", "date") and info.present and not info.problem:
            values = _range(info, info.low, info.high)
        role = _role(info) if info.kind == "date" or not reason else "excluded"
        columns.append(Column(name, role, reason.text if reason else None, info.missing, values))
    return columns


def model_columns(frame: ModelFrame, kept: Encoding, aliased: Mapping[str, str]) -> list[Column]:
    """`kept` holds the terms of the final model, and `aliased` those that lost every column, with the reason."""
    spec, census, fewest = frame.spec, frame.census, 1 + frame.spec.options.no_row_data
    live = kept.only(name for name in kept.spans if name not in aliased)
    in_model = {name: v for v in live.variables.values() for name in v.expression.columns}
    lost = {
        n: aliased[t.name]
        for t in kept.terms
        if t.name in aliased
        for v in t.variables
        for n in kept.variables[v].expression.columns
    }
    lost |= {name: "it is constant in the rows used" for v in frame.constant for name in v.expression.columns}
    candidates = {name for variable in spec.variables for name in variable.expression.columns} - {*spec.instruments}
    steers = {name: f"it only steers the run ({steering_flag(option)})" for option, name in spec.steering.items()}
    steers |= {
        name: f"it {'groups' if option != 'time' else 'orders'} the errors" for option, name in spec.found.items()
    }
    steers |= {factor.name: "its effects are absorbed" for factor in spec.factors}
    columns = []
    for name in spec.table.header.names:
        info, is_target = spec.table.columns.get(name), name in spec.formula.response.expression.columns
        if info and (is_target or name in in_model):
            variable, reason = in_model.get(name), None
            if variable and variable.levels:
                reason = f"compared with {variable.levels[0]}"
                known = spec.category_info(variable)
                # The census of an imputed fit counts the filled cells too.
                counts = known.counts if spec.options.impute else census.level_rows[variable.name].tolist()
                values = _top_levels(known.levels, counts, fewest)
            elif info.levels:
                values = _top_levels(info.levels, info.counts, fewest)
            else:
                extent = census.extents[name]
                values = "" if spec.options.no_row_data else _range(info, extent.low, extent.high)
            role: Role = "target" if is_target else "categorical" if reason else _role(info)
            columns.append(Column(name, role, reason, info.missing, values or None))
        elif name in candidates and name not in lost:
            columns.append(Column(name, "unused", f"{spec.options.method} selection did not keep it"))
        elif why := lost.get(name) or steers.get(name) or spec.left_out.get(name):
            columns.append(Column(name, "excluded", why))
        else:
            columns.append(Column(name, "unused", f"not in {'the formula' if spec.options.formula else '-x'}"))
    return columns

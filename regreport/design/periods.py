"""A time that is spread over several columns, such as a year and a quarter."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from regreport.design.meanings import may_order
from regreport.engine.summaries import Array
from regreport.engine.table import ColumnInfo, Table

_PARTS = {"year": "year|yr|연도|년도|년", "quarter": "quarter|qtr|분기", "month": "month|mon|월", "day": "day|일"}
_MONTHS = ["", *["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]]
_MOST = {"quarter": 4, "month": 12, "day": 31}


def _numbers(info: ColumnInfo) -> Array | None:
    """For a column of labels such as Q3 or March, the number of each. The last entry serves a gap."""
    found = [
        _MONTHS.index(level[:3].lower())
        if level[:3].lower() in _MONTHS
        else int(level.lstrip("Qq") or 0)
        if re.fullmatch(r"[Qq]?[0-9]{1,2}", level)
        else 0
        for level in info.levels
    ]
    return np.append(found, np.nan) if found and all(found) else None


def time_parts(columns: Mapping[str, ColumnInfo]) -> dict[str, ColumnInfo]:
    """By their kind, the coarsest first. There are none unless there are several that go together."""
    found = dict[str, ColumnInfo]()
    for kind, pattern in _PARTS.items():
        for info in (info for name, info in columns.items() if re.fullmatch(pattern, name.strip(), re.IGNORECASE)):
            counts = (
                info.kind == "numeric" and info.whole and (kind == "year" or 1 <= info.low <= info.high <= _MOST[kind])
            )
            if counts or (kind != "year" and _numbers(info) is not None):
                found[kind] = info
    found = {kind: info for kind, info in found.items() if kind != ("quarter" if "month" in found else "day")}
    return found if len(found) > 1 else {}


def period_values(parts: Mapping[str, ColumnInfo], columns: Mapping[str, Array]) -> Array:
    """Days since 1970."""
    values = {
        kind: columns[info.name] if (numbers := _numbers(info)) is None else numbers[columns[info.name]]
        for kind, info in parts.items()
    }
    months = 12 * (values.get("year", 1971) - 1970) + values.get("month", 3 * values.get("quarter", 0) - 2) - 1
    starts = np.nan_to_num(months).astype(np.int64).astype("datetime64[M]").astype("datetime64[D]").astype(float)
    days: Array = starts + values.get("day", 1) - 1 + 0 * months
    return days


def with_period(table: Table) -> Table:
    """The table with its parts of a time as one more bystander, unless it has a date of its own."""
    everything = {**table.bystanders, **table.columns}
    if any(may_order(info) and info.kind == "date" for info in everything.values()) or not (
        parts := time_parts(everything)
    ):
        return table
    name, missing = " and ".join(info.name for info in parts.values()), max(info.missing for info in parts.values())
    info = ColumnInfo(
        name, "date", table.rows - missing, missing, low=-1e7, parts=tuple(i.name for i in parts.values())
    )
    blocks = table.blocks.view(lambda block: block.with_column(name, period_values(parts, block.columns)))
    return replace(table, blocks=blocks, bystanders={**table.bystanders, name: info})


def time_columns(columns: Mapping[str, ColumnInfo]) -> list[ColumnInfo]:
    """Those that may order the rows. A date speaks for the year or the month beside it."""
    times = [info for info in columns.values() if may_order(info)]
    return [info for info in times if info.kind == "date"] or times

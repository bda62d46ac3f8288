"""Dates in their usual spellings, as days since 1970."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regreport.engine.summaries import Array
from regreport.engine.table import ColumnInfo, Table
from regreport.reading.shapes import SPACE, Shapes
from regreport.results.base import Note

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?P<name>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_TWO, _YEAR, _ANY_YEAR = "[0-9]{1,2}", "(?P<year>[0-9]{4})", "(?P<year>[0-9]{4}|[0-9]{2})"
_DAY = f"(?P<day>{_TWO})(?:st|nd|rd|th)?"
_CLOCK = (
    rf"(?:(?:T|:|,? +)(?P<hour>{_TWO})[:.](?P<minute>[0-9]{{2}})(?:[:.](?P<second>[0-9]{{2}}(?:\.[0-9]+)?))?"
    rf"{SPACE}?(?P<half>[AP]M)? ?(?:Z|UTC|GMT)?(?:(?P<east>[-+])(?P<zone>[0-9]{{2}}):?(?P<zone_minute>[0-9]{{2}})?)?)?"
)
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_SPELLINGS = [
    re.compile(f"{SPACE}*{_WEEKDAY}{spelling}{SPACE}*", re.IGNORECASE)
    for spelling in (
        f"{_YEAR}[-/.년年] ?(?P<month>{_TWO})[-/.월月] ?(?P<day>{_TWO})[.일日]?{_CLOCK}",
        f"(?P<first>{_TWO})[-/.] ?(?P<other>{_TWO})[-/.] ?{_ANY_YEAR}{_CLOCK}",
        rf"{_DAY}\.?[- /]?{_NAME},?[- /]?{_ANY_YEAR}{_CLOCK}",
        f"{_NAME}[- /]{_DAY},?[- /]{_ANY_YEAR}{_CLOCK}",
        f"{_YEAR}[-/년年M] ?(?P<month>{_TWO})[월月]?",
        f"(?P<month>{_TWO})[-/]{_YEAR}",
        f"{_NAME},?[- /]{_ANY_YEAR}",
        f"{_YEAR}[- ]{_NAME}",
        f"{_YEAR}[- .]?Q(?P<quarter>[0-9])",
        f"{_YEAR}[.년]? ?(?P<quarter>[0-9])분기",
        # This comes after the day that it also resembles, and so overrules it.
        f"{_YEAR}(?:[.년] ?| )(?P<part>[0-9])/(?P<parts>[0-9])",
        # A week, as pandas writes it.
        f"{_YEAR}-(?P<month>{_TWO})-(?P<day>{_TWO})/[0-9-]{{10}}",
        f"Q(?P<quarter>[0-9])[- /]{_YEAR}",
    )
]
OPEN_ORDER = _SPELLINGS[1]
YEAR_FIRST = re.compile(_SPELLINGS[0].pattern.replace(_YEAR, "(?P<year>[0-9]{2})"), re.IGNORECASE)
_DATE_NAME = re.compile(r"day|(?!.*to.date)(.*[\W_])?(date|datum|fecha)([\W_].*)?|.*(날짜|일자)", re.IGNORECASE)
_SERIAL_1970, _SERIAL_2000 = 25569, 36526


def are_seasons(cells: Collection[str]) -> bool:
    """Such as 2003-04 and 2004-05, which are no months."""
    return len(cells) > 1 and all(c[:4].isdecimal() and c[5:].strip() == f"{int(c[:4]) + 1}"[2:] for c in cells)


def is_date(text: str) -> bool:
    return len(text) < 60 and any(spelling.fullmatch(text) for spelling in _SPELLINGS)


def parse_dates(shapes: Shapes, day_first: bool, spellings: Sequence[re.Pattern[str]] = _SPELLINGS) -> Array:
    """Each cell's date, or NaN where it is none. `day_first` settles spellings such as 01/02/2024."""
    days = np.full(len(shapes.index), np.nan)
    for spelling in spellings:
        for shape, where, cells in shapes.groups(spelling, zeros_matter=False):
            match = spelling.fullmatch(shape)
            assert match
            days[where] = _days(match, cells, day_first)
    return days


def _days(match: re.Match[str], cells: Any, day_first: bool) -> Array:
    present = {name: text for name, text in match.groupdict().items() if text}

    def field(name: str, default: Any = 0) -> Any:
        if name not in present:
            return default
        return pc.utf8_slice_codeunits(cells, *match.span(name)).cast(pa.float64()).to_numpy()

    year = field("year")
    if len(present["year"]) == 2:
        year = year + np.where(year < 69, 2000, 1900)
    named = _MONTHS.index(present["name"].lower()) + 1 if "name" in present else 3 * field("quarter") - 2
    if "parts" in present:
        named = np.where(np.isin(field("parts"), (2, 4)), 12 / field("parts") * (field("part") - 1) + 1, np.nan)
    month = field("month", field("other" if day_first else "first", named)) + 0 * year
    day = field("day", field("first" if day_first else "other", 1))
    hour = field("hour")
    if "half" in present:
        hour = hour % 12 + (12 if present["half"].upper() == "PM" else 0)
    zone = (field("zone") * 60 + field("zone_minute")) * (-1 if present.get("east") == "-" else 1)
    seconds = (hour * 60 + field("minute") - zone) * 60 + field("second")
    return np.where(hour <= 24, _calendar_days(year, month, day) + seconds / 86400, np.nan)


def _calendar_days(year: Array, month: Array, day: Array) -> Array:
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    start, end = ((months + n).astype("datetime64[D]").astype(np.int64) for n in (0, 1))
    valid = (year >= 1000) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return np.where(valid, start + day - 1, np.nan)


def with_numbered_dates(table: Table, info: ColumnInfo, is_time: bool) -> Table:
    """The table with a number column read as dates, if it is named as one and holds 20240131 or a count of days."""
    name, named = info.name, bool(_DATE_NAME.fullmatch(info.name))
    compact = (named or is_time) and info.whole and 19000101 <= info.low <= info.high <= 21001231

    def convert(values: Array) -> Array:
        return _calendar_days(values // 10000, values // 100 % 100, values % 100) if compact else values - _SERIAL_1970

    if not (compact or (named and 20_000 <= info.low <= info.high <= 60_000)):
        if not (info.whole and info.present >= 10 and _SERIAL_2000 <= info.low < info.high <= _SERIAL_2000 + 30 * 366):
            return table
        doubt = Note("warning", f"{name} may be day counts for dates. To read it so, put the word date in its name.")
        return replace(table, columns={**table.columns, name: replace(info, notes=(*info.notes, doubt))})
    low, high = convert(np.array([info.low, info.high])).tolist()
    if np.isnan(low + high):
        return table
    text = f"{name} is read as dates, written as {'YYYYMMDD' if compact else 'day counts'}. --numeric overrides that."
    dated = replace(info, kind="date", low=low, high=high, notes=(*info.notes, Note("info", text)))
    blocks = table.blocks.view(lambda block: block.with_column(name, convert(block.columns[name])))
    return replace(table, blocks=blocks, columns={**table.columns, name: dated})

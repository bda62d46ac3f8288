"""Which columns can serve as predictors when the user names none."""

import re
from dataclasses import dataclass

from regreport import limits
from regreport.design.meanings import names_an_individual
from regreport.engine.table import ColumnInfo
from regreport.wording import count, percent

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid|zip|zip\W?code|post(al)?\W?code)|id[\W_].*|unnamed: ?0|row\W?names?|.*아이디)"
    r"|.*[a-z](Id|ID)"
)
_COUNTER_NAME = re.compile(
    r"(.*[\W_])?(no\.?|nr\.?|num|number|index|idx|key|row|obs|observation|case|serial|record|entry|seq|counter|s/?n)|.*(#|№|번호|순번|연번)",
    re.I,
)
_PHONE_NAME = re.compile(r"phone|(^|[\W_])(tel|cell|fax)|mobil|tel[eé]fon|contact|whatsapp|전화|연락처|电话|電話", re.I)
_QUANTITY_NAME = re.compile(
    r"t|(.*[\W_])?(time|trend|period|year|quarter|month|week|day|hour|minute|second|age|dose|step)s?([\W_].*)?"
    r"|.*(연도|년도|년|월|일차)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Unusable:
    text: str
    # The values seem to name the rows, and not to describe them.
    identifier: bool = False


def why_unusable(info: ColumnInfo, is_first: bool) -> Unusable | None:
    """The reason to leave a column out, or None if it is usable."""
    present, rows = info.present, info.present + info.missing
    if info.kind == "empty" or not present:
        return Unusable("it has no values")
    if info.is_index:
        return Unusable("it is the index of the data frame that was saved", identifier=True)
    if info.kind == "date":
        return Unusable("it holds dates; name it in -x for a trend, or in --time")
    if info.kind == "text" or _is_free_text(info, present):
        if info.not_numeric:
            return Unusable(f"{info.not_numeric}; --numeric reads them as missing")
        values = f"over {limits.LEVELS:,} values" if info.kind == "text" else count(len(info.levels), "value")
        return Unusable(
            f"it looks like an identifier or free text, with {values} in {count(present, 'row')}", identifier=True
        )
    if len(info.levels) == 1 or (info.kind == "numeric" and info.low == info.high):
        return Unusable("it is constant" + ", apart from its empty cells" * bool(info.missing))
    if 2 * info.missing > rows:
        return Unusable(f"it is mostly missing ({percent(info.missing / rows, 2)} of rows)")
    if len(info.levels) >= 8 and (_ID_NAME.fullmatch(info.name) or names_an_individual(info.name)):
        return Unusable("it looks like an identifier", identifier=True)
    if info.kind == "numeric" and _is_identifier(info, present, is_first):
        return Unusable("it looks like an identifier or a row number", identifier=True)
    return None


def _is_free_text(info: ColumnInfo, present: int) -> bool:
    levels, single = len(info.levels), info.counts.count(1)
    return (levels > 4 and 2 * levels > present) or (levels > 30 and 3 * single > levels and 50 * single > present)


def _is_identifier(info: ColumnInfo, present: int, is_first: bool) -> bool:
    if not info.whole or info.two_valued:
        return False
    if _ID_NAME.fullmatch(info.name) or names_an_individual(info.name) or (info.unnamed and (info.rising or is_first)):
        return True
    # Phone numbers are all about as long, which counts of phones are not.
    if _PHONE_NAME.search(info.name) and info.low >= 1e6 and (info.low >= 1e9 or info.high < 10 * info.low):
        return True
    spans_rows = info.high - info.low == present - 1
    # Sorting the rows shuffles their counter.
    if spans_rows and (info.rising or (info.low in (0, 1) and present >= 20)) and _COUNTER_NAME.fullmatch(info.name):
        return True
    counts_up = info.rising and spans_rows
    return (
        counts_up and is_first and info.low in (0, 1) and info.name != "x" and not _QUANTITY_NAME.fullmatch(info.name)
    )

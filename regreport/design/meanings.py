"""What a column's name and values suggest that it is: a label of units, a time, or a quantity."""

import re

from regreport.engine.table import ColumnInfo

_UNITS = (
    "subject|subj|patient|participant|person|individual|respondent|firm|company|customer|client|user|student|pupil"
    "|teacher|doctor|employee|worker|player|animal|rat|mouse|plant|tree|plot|cluster|psu"
)
_PLACES = (
    "school|class|classroom|hospital|clinic|site|cent(er|re)|store|shop|branch|household|family|team|group|unit|batch"
    "|block|village|city|county|district|state|province|country|region|machine|device|sensor|station|ticker"
)
_ID = r"(.* )?(id|uuid|guid|code|key|no|nr)|id .*|(hh|p|s|subj|user)id|.*(아이디|번호|코드)"
_TIME = re.compile(
    r"t|(.* )?(date|datetime|timestamp|period|year|yr|quarter|qtr|month|week|wk|day|wave)( .*)?|time( .*)?"
    r"|.*(날짜|일자|일시|연도|년도|년월|연월)|년|월"
)
_NOT_ORDER = re.compile(r"\b(birth|born|dob|mfg|built|build|founded|model|hired?|expiry|age|per|of|since)\b|생년")
_QUANTITY = re.compile(
    r"\b(age|years?|yrs?|months?|weeks?|days?|hours?|minutes?|seconds?|time|dose|size|count|n|num|number|total|score"
    r"|rating|price|cost|income|amount|weight|height|length|rank|level|pct|percent)\b"
)


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).strip().lower()


def names_an_individual(name: str) -> bool:
    """Such as Subject. Its numbers are labels, whereas those of `school` might be years of it."""
    return bool(re.fullmatch(_UNITS, _words(name)))


def names_labels(name: str) -> bool:
    return names_an_individual(name) or bool(re.fullmatch(_ID, _words(name)))


def names_units(name: str) -> bool:
    return bool(re.fullmatch(rf"(.* )?({_UNITS}|{_PLACES})( ?(id|name|num|number))?|{_ID}", _words(name)))


def names_a_quantity(name: str) -> bool:
    return bool(_QUANTITY.search(_words(name)))


def names_times(name: str) -> bool:
    return bool(_TIME.fullmatch(_words(name)))


def is_telling(name: str) -> bool:
    return names_units(name) or names_times(name)


def may_order(info: ColumnInfo) -> bool:
    """Whether it says when each row was observed, and not when something in it was born or made."""
    dated = info.kind == "date" or (info.kind == "numeric" and names_times(info.name))
    return dated and not (info.problem or _NOT_ORDER.search(_words(info.name))) and 20 * info.missing <= info.present


def holds_periods(info: ColumnInfo) -> bool:
    years = info.kind == "numeric" and 1900 <= info.low <= info.high <= 2100 and not names_units(info.name)
    return (info.kind == "date" or years or names_times(info.name)) and not _NOT_ORDER.search(_words(info.name))


def may_group(info: ColumnInfo) -> bool:
    labels = info.kind in ("categorical", "text", "date") or (info.kind == "numeric" and info.whole)
    return labels and not (info.problem or info.rising or info.two_valued) and info.missing < info.present

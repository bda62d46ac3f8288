"""Numbers as people write them, and the marks that stand for a gap."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regreport.engine.summaries import Array
from regreport.reading.shapes import SPACE, Shapes

Mark = Literal[".", ","]
MARKS: tuple[Mark, Mark] = (".", ",")

_PAD = f"{SPACE}*"
_GROUPING = "'’ \u00a0\u2009\u202f"
_MINUS = "-−–"
_CURRENCY = (
    r"(?:US|AU?|CA?|NZ|HK|S|R|MX|NT)?\$|[€£¥₩₹₽₺₪₫฿₱₦₴¢￦￥]|USD|EUR|GBP|JPY|KRW|CHF|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN|BRL"
    r"|kr\.?|S?Fr\.?|zł|Kč|Rs\.?|원|円|元"
)
# Words or signs. Digits stand only in a power or after a slash, as in m2 and l/100km.
_LETTER = rf"[^{_MINUS}+<>=~≤≥.,:;'’\"?!#&@|_(){{}}\[\]0-9\\{SPACE[1:-1]}]"
_WORD = rf"{_LETTER}+(?:[.-]{_LETTER}+)*\.?"
_SUFFIX = rf"{_WORD}(?: {_WORD}){{0,2}}(?:-?[0-9]|/[0-9]+{_WORD})?|[(\[][a-z0-9]{{1,2}}[)\]]"
# Such as 1:24:00, "2 days 01:24:00", "1h 24m" and PT1H24M.
_CLOCK = (
    r"(?:(?P<days>-?[0-9]+) days?,? \+?)?(?:(?P<hours>[0-9]+):)?(?P<minutes>[0-9]+):(?P<seconds>[0-9]{2}(?:\.[0-9]+)?)"
    r"|(?:PT?)?(?:(?P<d>[0-9]+) ?d(?:ays?)?[ T]?)?(?:(?P<h>[0-9]+) ?h(?:ou)?r?s? ?)?"
    r"(?:(?P<m>[0-9]+) ?m(?:in(?:ute)?s?)? ?)?(?:(?P<s>[0-9]+(?:\.[0-9]+)?) ?s(?:ec(?:ond)?s?)?)?"
)
_CLOCK_SECONDS = {"days": 86400, "d": 86400, "hours": 3600, "h": 3600, "minutes": 60, "m": 60, "seconds": 1, "s": 1}
# 1st, 9am and "3 or more" are labels.
_NO_UNIT = re.compile(
    r"(st|nd|rd|th)( .*)?|[ap]\.?m\.?| ?(or|and|to|of|[ap]m)\b.*|[a-z]+[0-9]{2}|[^m^]\d", re.IGNORECASE
)

PLAIN = re.compile(r"-?[0-9]+(?:\.[0-9]+|,0+)?")
GAP = re.compile(
    rf"{_PAD}(?:n\.?/?a\.?|<na>|-?nan|nat|null|\(null\)|nil|none|missing|n\.?/?d\.?|\\n|\?+|\.+|…|[-–—_]+|\*+"
    rf"|: ?[a-z]{{0,2}}|\[[a-z]\]|\.[a-z]|#(?:n/[ad]|na|nv|div/0!|[a-z]+[!?]|#*))?{_PAD}",
    re.IGNORECASE,
)
# The commonest gap marks, which pyarrow can pass over without leaving its fast path.
PLAIN_GAPS = ("", " ", "NA", "N/A", "n/a", "na", "NULL", "null", "None", "?", ".", "#N/A", "#DIV/0!", "#VALUE!")
NUMBER = re.compile(
    rf"{_PAD}'?(?P<before>[{_MINUS}+(]?{_PAD}(?P<currency>{_CURRENCY})?{_PAD}[{_MINUS}+(]?){_PAD}"
    rf"(?:(?P<digits>[0-9](?:[0-9.,{_GROUPING}]*[0-9])?\.??|[.,][0-9]+)(?P<power>e[-+]?[0-9]+)?"
    rf"(?:(?P<no_cents>[.,])[{_MINUS}—]{{1,2}})?|(?P<infinite>inf(?:inity)?|∞)|(?P<dash>[{_MINUS}]))"
    rf"{_PAD}(?P<close>\)?){_PAD}(?P<suffix>{_SUFFIX})?{_PAD}(?P<after>[{_MINUS})]?){_PAD}|{_PAD}(?:{_CLOCK}){_PAD}",
    re.IGNORECASE,
)
UNITLESS = re.compile(NUMBER.pattern.replace(_SUFFIX, "%").replace(_CLOCK, "%"), re.IGNORECASE)
_DIGITS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?P<group>[{other}{_GROUPING}])(?:\d{{3}}(?P=group))*\d{{3}}"
        rf"|[1-9]\d?(?P<lakh>[{other}])(?:\d\d(?P=lakh))+\d{{3}})(?:[{mark}]\d*)?"
    )
    for mark, other in (MARKS, MARKS[::-1])
}
# Digits that a number would not keep: leading zeros, or more than a float holds.
CODE = re.compile(r"\s*(?:0\d{2,}|\d{16,})\s*")


@dataclass(frozen=True)
class NumberForm:
    """How to read the cells of one shape."""

    marks: tuple[Mark, ...]
    span: tuple[int, int]
    sign: int
    currency: str = ""
    suffix: str = ""
    constant: float | None = None
    # For a duration, where each field stands and how many seconds it counts.
    clock: tuple[tuple[tuple[int, int], int], ...] = ()


@lru_cache(maxsize=20_000)
def number_form(text: str) -> NumberForm | None:
    match = NUMBER.fullmatch(text) if len(text) < 100 else None
    if not match:
        return None
    if match["before"] is None:
        clock = tuple((match.span(name), seconds) for name, seconds in _CLOCK_SECONDS.items() if match[name])
        return NumberForm(MARKS, (0, 0), 1, suffix="seconds", clock=clock) if clock else None
    signs = re.sub(f"[^{_MINUS}+()]", "", match["before"] + match["close"] + match["after"])
    if len(signs) > 1 if "(" not in signs and ")" not in signs else signs != "()":
        return None
    sign, currency, suffix = -1 if signs.strip("+") else 1, match["currency"] or "", match["suffix"] or ""
    if not currency and re.fullmatch(_CURRENCY, suffix, re.IGNORECASE):
        currency, suffix = suffix, ""
    if match["dash"]:
        # Accounting formats show zero as a dash beside the currency, or with this padding. Any other is a gap.
        zero = not signs and suffix in ("", "%") and (currency or suffix or text in (" -   ", "-   "))
        return NumberForm(MARKS, (0, 0), 1, currency, suffix, 0.0) if zero else None
    if match["infinite"]:
        return None if suffix else NumberForm(MARKS, (0, 0), sign, currency, constant=np.inf)
    if suffix and _NO_UNIT.fullmatch(text[match.end("digits") :].rstrip()):
        return None
    digits = match["digits"]
    marks = tuple(mark for mark in MARKS if _DIGITS[mark].fullmatch(digits + (match["no_cents"] or "")))
    if match["power"] and len(marks) == 2:
        marks = tuple(mark for mark in MARKS if mark in digits) or marks
    span = match.start("digits"), match.end("power" if match["power"] else "digits")
    return NumberForm(marks, span, sign, currency, suffix) if marks else None


def is_plain(text: str) -> bool:
    """Whether it is a number with no words beside it."""
    form = number_form(text)
    return bool(form and form.constant is None and not (form.clock or any(map(str.isalpha, form.suffix))))


def is_ambiguous(text: str) -> bool:
    """Whether its point or comma could be either mark, as in 1,234."""
    form = number_form(text)
    return bool(form and len(form.marks) == 2 and re.search("[.,]", text[slice(*form.span)]))


def evidence(shapes: Mapping[str, int]) -> Counter[Mark]:
    """How many cells prove each decimal mark."""
    found: Counter[Mark] = Counter()
    for shape, cells in shapes.items():
        if (form := number_form(shape)) and len(form.marks) == 1:
            found[form.marks[0]] += cells
    return found


def parse_numbers(shapes: Shapes, mark: Mark, factors: Mapping[str, float]) -> Array:
    """Each cell's value, or NaN where it is no number under this decimal mark or its shape has no factor."""
    values = np.full(len(shapes.index), np.nan)
    for shape, where, cells in shapes.groups(NUMBER):
        form = number_form(shape)
        if form is None or mark not in form.marks or shape not in factors:
            continue
        if form.clock:
            fields = (pc.utf8_slice_codeunits(cells, *span).cast(pa.float64()).to_numpy() for span, _ in form.clock)
            values[where] = factors[shape] * np.dot([seconds for _, seconds in form.clock], list(fields))
        elif form.constant is not None:
            values[where] = form.sign * form.constant
        else:
            cells = cells if form.span == (0, len(shape)) else pc.utf8_slice_codeunits(cells, *form.span)
            for grouping in set(shape[slice(*form.span)]) - set(f"09eE+-{mark}"):
                cells = pc.replace_substring(cells, grouping, "")
            cells = pc.replace_substring(cells, ",", ".") if mark == "," else cells
            values[where] = form.sign * factors[shape] * cells.cast(pa.float64()).to_numpy()
    return values


def plain_text(cell: str, mark: Mark) -> str:
    """A number's digits with no grouping, unit or empty fraction. They pass through no float, so 3.10 is not 3.1."""
    form = number_form(cell)
    if not form or not is_plain(cell) or mark not in form.marks or CODE.fullmatch(cell):
        return cell
    digits = re.sub(f"[{'.,'.replace(mark, '')}{_GROUPING}]", "", cell[slice(*form.span)]).replace(mark, ".")
    return "-" * (form.sign < 0) + re.sub(r"^0*(?=[0-9])|\.0*$", "", "0" + digits)

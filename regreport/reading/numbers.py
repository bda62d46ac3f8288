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
    r"|kr\.?|zł|Kč|Rs\.?|원|円|元"
)
UNITS = rf"{_CURRENCY}|%|‰|°[CF]?|℃|[kmµ]g|[kcmµ]m[²³]?|m[²³]|ml|kWh?|mph|km/h|kmpl|lbs?|ft|sqft|bhp|cc|㎡"

PLAIN = re.compile(r"-?[0-9]+(?:\.[0-9]+|,0+)?")
GAP = re.compile(
    rf"{_PAD}(?:n\.?/?a\.?|<na>|-?nan|nat|null|\(null\)|nil|none|missing|n\.?/?d\.?|\\n|\?+|\.+|…|[-–—_]+|\*+"
    rf"|:|\.[a-z]|#(?:n/[ad]|na|nv|div/0!|[a-z]+[!?]|#*))?{_PAD}",
    re.IGNORECASE,
)
# The commonest gap marks, which pyarrow can pass over without leaving its fast path.
PLAIN_GAPS = ("", " ", "NA", "N/A", "n/a", "na", "NULL", "null", "None", "?", ".", "#N/A", "#DIV/0!", "#VALUE!")
NUMBER = re.compile(
    rf"{_PAD}'?(?P<before>[{_MINUS}+(]?{_PAD}(?P<currency>{_CURRENCY})?{_PAD}[{_MINUS}+(]?){_PAD}"
    rf"(?:(?P<digits>[0-9](?:[0-9.,{_GROUPING}]*[0-9])?\.?|[.,][0-9]+)(?P<power>e[-+]?[0-9]+)?"
    rf"|(?P<infinite>inf(?:inity)?|∞)|(?P<dash>[{_MINUS}]))"
    rf"{_PAD}(?P<after>\)?{_PAD}(?P<unit>{UNITS})?{_PAD}[{_MINUS})]?){_PAD}",
    re.IGNORECASE,
)
_DIGITS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?P<group>[{other}{_GROUPING}])(?:\d{{3}}(?P=group))*\d{{3}}"
        rf"|[1-9]\d?(?P<lakh>[{other}])(?:\d\d(?P=lakh))+\d{{3}})(?:[{mark}]\d*)?"
    )
    for mark, other in (MARKS, MARKS[::-1])
}
_CODE = re.compile(r"\s*(?:0\d{2,}|\d{16,})\s*")


@dataclass(frozen=True)
class NumberForm:
    """How to read the cells of one shape."""

    marks: tuple[Mark, ...]
    has_mark: bool
    span: tuple[int, int]
    sign: int
    unit: str | None
    constant: float | None = None

    @property
    def evidence(self) -> Mark | None:
        """The decimal mark that this shape proves."""
        return self.marks[0] if len(self.marks) == 1 else None

    @property
    def ambiguous(self) -> bool:
        return self.has_mark and len(self.marks) == 2


@lru_cache(maxsize=20_000)
def number_form(text: str) -> NumberForm | None:
    match = NUMBER.fullmatch(text) if len(text) < 100 else None
    if not match:
        return None
    signs = re.sub(f"[^{_MINUS}+()]", "", match["before"] + match["after"])
    if len(signs) > 1 if "(" not in signs and ")" not in signs else signs != "()":
        return None
    sign, unit = -1 if signs.strip("+") else 1, match["currency"] or match["unit"]
    if match["dash"]:
        # Accounting formats show zero as a dash beside the currency, or with this padding. Any other is a gap.
        zero = not signs and (unit or text in (" -   ", "-   "))
        return NumberForm(MARKS, False, (0, 0), 1, unit, 0.0) if zero else None
    if match["infinite"]:
        return NumberForm(MARKS, False, (0, 0), sign, unit, np.inf)
    digits = match["digits"]
    marks = tuple(mark for mark in MARKS if _DIGITS[mark].fullmatch(digits))
    if match["power"] and len(marks) == 2:
        marks = tuple(mark for mark in MARKS if mark in digits) or marks
    span = match.start("digits"), match.end("power" if match["power"] else "digits")
    return NumberForm(marks, "." in digits or "," in digits, span, sign, unit) if marks else None


def is_code(text: str) -> bool:
    """Digits that a number would not keep: leading zeros, or more than a float holds."""
    return bool(_CODE.fullmatch(text))


def evidence(shapes: Mapping[str, int]) -> Counter[Mark]:
    """How many cells prove each decimal mark."""
    found: Counter[Mark] = Counter()
    for shape, cells in shapes.items():
        if (form := number_form(shape)) and form.evidence:
            found[form.evidence] += cells
    return found


def parse_numbers(shapes: Shapes, mark: Mark) -> Array:
    """Each cell's value, or NaN where it is no number under this decimal mark."""
    values = np.full(len(shapes.index), np.nan)
    for shape, where, cells in shapes.groups(NUMBER):
        form = number_form(shape)
        if form is None or mark not in form.marks:
            continue
        if form.constant is not None:
            values[where] = form.sign * form.constant
            continue
        if form.span != (0, len(shape)):
            cells = pc.utf8_slice_codeunits(cells, *form.span)
        for grouping in set(shape[slice(*form.span)]) - set(f"09eE+-{mark}"):
            cells = pc.replace_substring(cells, grouping, "")
        if mark == "," and "," in shape:
            cells = pc.replace_substring(cells, ",", ".")
        values[where] = form.sign * cells.cast(pa.float64()).to_numpy()
    return values


def plain_text(cell: str, mark: Mark) -> str:
    """A number's digits with no grouping, unit or empty fraction. They pass through no float, so 3.10 is not 3.1."""
    form = number_form(cell)
    if not form or form.constant is not None or mark not in form.marks or is_code(cell):
        return cell
    digits = re.sub(f"[{'.,'.replace(mark, '')}{_GROUPING}]", "", cell[slice(*form.span)]).replace(mark, ".")
    return "-" * (form.sign < 0) + re.sub(r"^0*(?=[0-9])|\.0*$", "", "0" + digits)

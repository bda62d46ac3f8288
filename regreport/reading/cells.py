"""A rough look at single cells, for finding where a table starts and ends."""

from functools import lru_cache
from typing import Literal

from regreport.reading import numbers
from regreport.reading.dates import is_date

Row = list[str]
# An amount is a number and then a word: "142 min" is data, but "2020 census" is a name.
CellKind = Literal["blank", "gap", "value", "amount", "word"]
NINES = str.maketrans("12345678", "99999999")


def cell_kind(cell: str) -> CellKind:
    return _shape_kind(cell[:100].translate(NINES))


@lru_cache(maxsize=20_000)
def _shape_kind(shape: str) -> CellKind:
    if not shape.strip():
        return "blank"
    if is_date(shape):
        return "value"
    if form := numbers.number_form(shape):
        return "amount" if any(map(str.isalpha, form.suffix)) and not (form.currency or form.clock) else "value"
    return "gap" if numbers.GAP.fullmatch(shape) else "word"


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)

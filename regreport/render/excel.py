"""A document as a workbook with a sheet for each section. Numbers stay numbers, and text is never a formula."""

import io
import re
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any

from xlsxwriter import Workbook

from regreport.render.document import Bullets, Command, Document, Paragraph, Table
from regreport.render.flat import Heading, flattened, text_of
from regreport.wording import Numerals, visible

_NUMBER = re.compile(r"([\[(]?)<?-?[\d,]*\d(?:\.(\d+))?(e[-+]\d+)?(%?)([\])*]*)")


def to_excel(document: Document) -> bytes:
    with Workbook(saved := io.BytesIO(), {"in_memory": True}) as book:
        book.set_properties({"created": datetime(1980, 1, 1)})
        style = cache(lambda **how: book.add_format(how))
        sheet, row = None, 0
        for item in flattened(document):
            if sheet is None or (isinstance(item, Heading) and item.depth == 1):
                sheet = book.add_worksheet(item.text if isinstance(item, Heading) else document.kind)
                sheet.set_landscape()
                sheet.fit_to_pages(1, 0)
                sheet.set_column(0, 0, 34)
                sheet.set_column(1, 200, 13)
                sheet.write_string(0, 0, visible(document.title), style(bold=True))
                row = 2
            if isinstance(item, Table):
                row = _write_table(sheet, row, item, style) + 1
            elif isinstance(item, Paragraph | Bullets | Command) or (isinstance(item, Heading) and item.depth > 1):
                for line in item.lines if isinstance(item, Bullets) else [item.text]:
                    sheet.write_string(row, 0, visible(line), style(bold=isinstance(item, Heading)))
                    row += 1
    return saved.getvalue()


def _write_table(sheet: Any, row: int, table: Table, style: Callable[..., Any]) -> int:
    """A column whose cells hold several numbers, such as a mean and its SD, takes a column for each."""
    if table.title:
        sheet.write_string(row, 0, visible(table.title), style(italic=True))
    widths = [
        max([1, *(len(c.values) for cells in table.rows if isinstance(c := cells[j], Numerals))])
        for j in range(len(table.align))
    ]
    start = row + bool(table.title)
    for position, cells in enumerate((table.headers, *table.rows), -1):
        for j, cell in enumerate(cells):
            at = start + position + 1, sum(widths[:j])
            if isinstance(cell, Numerals) and cell.values:
                for i, (value, shown) in enumerate(zip(cell.values, _NUMBER.finditer(cell), strict=True)):
                    sheet.write_number(at[0], at[1] + i, value, style(num_format=_format(shown)))
            elif table.align[j] == "r" and position >= 0 and re.fullmatch(r"-?\d[\d,]*", text_of(cell)):
                sheet.write_number(*at, int(text_of(cell).replace(",", "")), style(num_format="#,##0"))
            elif text := text_of(cell):
                bold = position < 0 or (position in table.strong and not j)
                sheet.write_string(*at, text, style(bold=bold, align="right" if table.align[j] == "r" else "left"))
    return start + len(table.rows) + 1


def _format(shown: re.Match[str]) -> str:
    """So that a cell looks as it does in the other formats."""
    before, decimals, power, percent, after = shown.groups("")
    digits = ("0" if power else "#,##0") + "." * bool(decimals) + "0" * len(decimals) + "E+00" * bool(power) + percent
    before, after = (f'"{each}"' * bool(each) for each in (before, after))
    return f"{before}{digits}{after};{before}-{digits}{after}"

"""A sheet has titles, gaps and totals as a CSV file does, so it is read as one."""

import csv
import io
import zlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile, is_zipfile

import python_calamine as calamine

from regreport import limits
from regreport.engine.names import matches, resolve, tidy
from regreport.errors import InputError
from regreport.reading.cells import filled
from regreport.reading.delimited import delimited_chunks
from regreport.reading.header import Sample, header_rows
from regreport.reading.raw import Chunks, Request
from regreport.reading.sheet_xml import closed_up, open_document_cells, percent_cells
from regreport.reading.sources import Source
from regreport.wording import count, quoted

_YEARS = frozenset(range(1900, 2101))


def workbook_chunks(source: Source, part: int, request: Request) -> Chunks:
    try:
        text, notes = _sheet_as_csv(source, request)
    except (calamine.CalamineError, BadZipFile, zlib.error, ParseError, OSError, KeyError, ValueError) as error:
        message = f"Cannot read {quoted(source.name)} as a workbook: {error}. If it is text, rename it .csv."
        raise InputError(message) from None
    request = replace(request, options=request.options.but(sep=",", encoding="utf-8"))
    return delimited_chunks(io.BytesIO(text.encode()), source, part, request, notes)


def _opened(source: Source) -> tuple[Any, dict[str, dict[int, int]], ZipFile | None]:
    assert source.path
    archive = ZipFile(io.BytesIO(source.path.read_bytes())) if is_zipfile(source.path) else None
    if archive and sum(member.file_size for member in archive.infolist()) > limits.SPREADSHEET_BYTES:
        limit = f"{limits.SPREADSHEET_BYTES // 10**6:,} MB"
        raise InputError(f"{quoted(source.name)} unpacks to more than the limit of {limit}. Save it as CSV.")
    copy, cuts = closed_up(archive) if archive else (None, {})
    return calamine.load_workbook(copy or source.path), cuts, ZipFile(copy) if copy else archive


def _sheet_as_csv(source: Source, request: Request) -> tuple[str, list[str]]:
    book, cuts, archive = _opened(source)
    names, wanted, members = list(map(tidy, book.sheet_names)), request.options.sheet, archive and archive.namelist()
    if wanted and wanted not in names and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        wanted = names[int(wanted) - 1]
    shown = [i for i, meta in enumerate(book.sheets_metadata) if meta.visible == calamine.SheetVisibleEnum.Visible]
    chosen = [names.index(resolve(wanted, names, "sheet"))] if wanted else shown
    is_ods, is_xlsx = (member in (members or ()) for member in ("content.xml", "xl/workbook.xml"))
    sheets = (book.get_sheet_by_index(i, load_merged_cells=not is_ods) for i in chosen)
    if not (sheet := _data_sheet(sheets, request.hint)):
        return "", []
    rows = sheet.to_python(skip_empty_area=False)
    if archive and is_ods:
        cells = list(open_document_cells(archive, sheet.name))
        merged, percents = [cell[:3] for cell in cells], [cell[:2] for cell in cells if cell[3]]
    else:
        merged = [(top, left, bottom - top + 1) for (top, left), (bottom, _) in sheet.merged_cell_ranges]
        percents = percent_cells(archive, sheet.name) if archive and is_xlsx else []
    writer, mark = csv.writer(text := io.StringIO()), request.options.decimal or "."
    for i, j in percents if not request.for_first_release else ():
        # A year above percents is a name.
        if i < len(rows) and j < len(rows[i]) and isinstance(cell := rows[i][j], float) and cell not in _YEARS:
            rows[i][j] = f"{_sheet_cell(float(f'{100 * cell:.15g}'), mark)}%"
    _fill_down(rows, merged)
    for number, row in enumerate(rows, 1):
        text.write("\n" * cuts.get(sheet.name, {}).get(number, 0))
        writer.writerow([_sheet_cell(cell, mark) for cell in row])
    note = f"Read the sheet {quoted(sheet.name)}, one of {count(len(names), 'sheet')}. --sheet picks another."
    notes = [note] if not wanted and len(names) > 1 else []
    columns = ([cell for cell in each if isinstance(cell, float)] for each in zip(*rows, strict=True))
    if not (is_ods or is_xlsx) and any(2 * sum(0 < abs(v) < 1 for v in each) > len(each) for each in columns):
        notes.append("A percent cell of such a file is read as stored: 12.5% is 0.125, and 12.5 in a CSV export.")
    return text.getvalue(), notes


def _fill_down(rows: list[list[Any]], merged: Iterable[tuple[int, int, int]]) -> None:
    """A merged cell belongs to every row that it spans, unless it is all that the row has."""
    for top, left, spanned in merged:
        for row in rows[top + 1 : top + spanned]:
            if left < len(row) and row[left] == "" and row.count("") < len(row):
                row[left] = rows[top][left]


def _data_sheet(sheets: Iterable[Any], hint: str | None) -> Any:
    """The first with a table of figures, and the wanted column if one has that. Covers and codebooks are common."""
    merits: dict[tuple[bool, ...], Any] = {}
    for sheet in sheets:
        if any(map(filled, rows := [[tidy(str(cell)) for cell in row] for row in sheet.to_python(nrows=30)])):
            sample = Sample(rows, 0)
            header = [rows[i] for i in header_rows(sample, None, False)]
            named = (not hint or any(matches(hint, row) for row in some) for some in (header, rows))
            merits.setdefault((*named, sheet.height > 10 and sheet.width > 1, bool(sample.value_columns)), sheet)
        if any(map(all, merits)):
            break
    return merits[max(merits)] if merits else None


def _sheet_cell(cell: object, mark: str) -> object:
    if not isinstance(cell, float):
        return cell
    # A fourth decimal shows that the point is no thousands mark.
    text = repr(cell).removesuffix(".0")
    return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(".", mark)

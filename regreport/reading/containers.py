"""Each kind of source as a stream of raw chunks."""

import csv
import io
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import ParseError

import pyarrow as pa

from regreport import limits
from regreport.engine.names import matches, resolve, tidy
from regreport.errors import InputError
from regreport.reading.delimited import delimited_chunks
from regreport.reading.open_document import Range, merged_ranges
from regreport.reading.raw import Chunk, Heading, Request, check_width
from regreport.reading.sources import Source
from regreport.reading.sparse import Cuts, closed_up, percent_cells
from regreport.reading.typed import arrow_chunk, arrow_heading, package_batches
from regreport.results.base import Note
from regreport.wording import count, quoted

BATCH_CELLS = 1_000_000
_HIVE_GAP = "__HIVE_DEFAULT_PARTITION__"
Chunks = Iterator[Callable[[], Chunk]]


def chunks_of(source: Source, part: int, request: Request) -> Chunks:
    if request.options.sheet and source.format != "workbook":
        raise InputError(f"--sheet needs a workbook, and {quoted(source.name)} is not one.")
    if source.format == "text":
        with source.open() as stream:
            yield from delimited_chunks(stream, source.name, part, request)
    elif source.format == "workbook":
        yield from _workbook_chunks(source, part, request)
    else:
        if source.format == "Parquet":
            batches = _parquet_batches(source, request)
        elif source.path:
            batches = package_batches(source, request, BATCH_CELLS)
        else:
            heading = arrow_heading(source.frame.schema, request)
            batches = ((batch, heading) for batch in source.frame.to_batches(_batch_rows(source.frame.schema)))
        for index, (batch, heading) in enumerate(batches):
            yield partial(arrow_chunk, batch, heading, (part, index), request)


def _workbook_chunks(source: Source, part: int, request: Request) -> Chunks:
    """A sheet has titles, gaps and totals as a CSV file does, so it is read as one."""
    text, notes = _sheet_as_csv(source, request)
    options = request.options.but(sep=",", encoding="utf-8")

    def noted(parse: Callable[[], Chunk]) -> Chunk:
        chunk = parse()
        return replace(chunk, encoding=None, heading=replace(chunk.heading, notes=notes + chunk.heading.notes))

    for parse in delimited_chunks(io.BytesIO(text), source.name, part, replace(request, options=options), True):
        yield partial(noted, parse)


def _sheet_as_csv(source: Source, request: Request) -> tuple[bytes, tuple[Note, ...]]:
    import python_calamine as calamine

    wanted, mark = request.options.sheet, request.options.decimal or "."
    assert source.path
    suffix, percents = source.path.suffix.lower(), Counter[int]()
    merges = suffix != ".ods"
    try:
        book, cuts, file = _opened_workbook(source)
        names = list(map(tidy, book.sheet_names))
        if wanted and wanted not in names and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            wanted = names[int(wanted) - 1]
        shown = [i for i, meta in enumerate(book.sheets_metadata) if meta.visible == calamine.SheetVisibleEnum.Visible]
        chosen = [names.index(resolve(wanted, names, "sheet"))] if wanted else shown
        sheet = _data_sheet((book.get_sheet_by_index(i, load_merged_cells=merges) for i in chosen), request.hint)
        rows = sheet.to_python(skip_empty_area=False) if sheet else []
        if sheet and merges:
            _fill_down(rows, sheet.merged_cell_ranges)
        elif sheet:
            with zipfile.ZipFile(file) as archive:
                _fill_down(rows, merged_ranges(archive, sheet.name))
        if sheet and suffix in (".xlsx", ".xlsm") and not request.for_first_release:
            with zipfile.ZipFile(file) as archive:
                percents = percent_cells(archive, sheet.name)
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, ParseError, OSError, KeyError) as error:
        raise InputError(
            f"Cannot read {quoted(source.name)} as a workbook: {error}. If it is text, rename it .csv."
        ) from None
    shown_as_percents = {j for j, n in percents.items() if 2 * n > len(_floats(rows, j))}
    text = io.StringIO()
    writer = csv.writer(text)
    for number, row in enumerate(rows, 1):
        text.write("\n" * cuts.get(sheet.name, {}).get(number, 0))
        writer.writerow([_sheet_cell(cell, mark, j in shown_as_percents) for j, cell in enumerate(row)])
    note = f"Read the sheet {quoted(sheet.name if sheet else '')}, one of {count(len(names), 'sheet')}."
    notes = [f"{note} --sheet picks another."] if sheet and not wanted and len(names) > 1 else []
    columns = (_floats(rows, j) for j in range(len(rows[0]) if rows and suffix not in (".xlsx", ".xlsm") else 0))
    if any(2 * sum(0 < abs(value) < 1 for value in column) > len(column) for column in columns):
        notes.append(f"A percent cell of an {suffix} file is read as stored: 12.5% is 0.125, and 12.5 in a CSV export.")
    return text.getvalue().encode(), tuple(Note("info", note) for note in notes)


def _floats(rows: list[list[Any]], j: int) -> list[float]:
    return [row[j] for row in rows if j < len(row) and isinstance(row[j], float)]


def _fill_down(rows: list[list[Any]], ranges: Iterable[Range]) -> None:
    """A merged cell belongs to every row that it spans, unless it is all that the row has."""
    for (top, left), (bottom, _) in ranges:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and row[left] == "" and row.count("") < len(row):
                row[left] = rows[top][left]


def _opened_workbook(source: Source) -> tuple[Any, dict[str, Cuts], Path | io.BytesIO]:
    from python_calamine import CalamineWorkbook

    assert source.path
    if zipfile.is_zipfile(source.path):
        with zipfile.ZipFile(source.path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.SPREADSHEET_BYTES:
                limit = f"{limits.SPREADSHEET_BYTES // 10**6:,} MB"
                raise InputError(f"{quoted(source.name)} unpacks to more than the limit of {limit}. Save it as CSV.")
            if closed := closed_up(archive):
                return CalamineWorkbook.from_filelike(closed[0]), closed[1], closed[0]
    return CalamineWorkbook.from_path(source.path), {}, source.path


def _data_sheet(sheets: Iterable[Any], hint: str | None) -> Any:
    """The first sheet with a table on it, and the wanted column if one has that. Covers and summaries are common."""
    best, best_merit = None, 0
    for sheet in sheets:
        top = [tidy(str(cell)) for row in sheet.to_python(nrows=30) for cell in row]
        merit = bool(top) + (sheet.height > 10 and sheet.width > 1) + 2 * (not hint or bool(matches(hint, top)))
        if top and merit > best_merit:
            best, best_merit = sheet, merit
        if best_merit == 4:
            break
    return best


def _sheet_cell(cell: object, mark: str, percent: bool) -> object:
    if not isinstance(cell, float):
        return cell
    # A year above percents is a name.
    if percent and not (cell.is_integer() and 1900 <= cell <= 2100):
        return f"{_sheet_cell(float(f'{100 * cell:.15g}'), mark, False)}%"
    # A fourth decimal shows that the point is no thousands mark.
    text = repr(cell).removesuffix(".0")
    return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(".", mark)


def _parquet_batches(source: Source, request: Request) -> Iterator[tuple[Any, Heading]]:
    import pandas as pd
    import pyarrow.parquet as parquet

    assert source.path
    # pandas tells Arrow of its periods and intervals only when it first converts one.
    pa.array(pd.arrays.IntervalArray.from_breaks([0, 1]))
    # Hive keeps a partition's columns in the names of its folders, as in year=2024/region=east.
    folders = takewhile(lambda folder: "=" in folder[1:], reversed(source.path.parent.parts))
    parts = dict(unquote(folder).split("=", 1) for folder in reversed(list(folders)))
    try:
        # As bytes, since pyarrow takes a name for UTF-8.
        with pa.OSFile(os.fsencode(source.path)) as stream:
            file = parquet.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
            schema = file.schema_arrow
            parts = {name: value for name, value in parts.items() if name not in schema.names}
            whole = pa.schema([*schema, *(pa.field(name, pa.string()) for name in parts)], schema.metadata)
            heading = replace(heading := arrow_heading(whole, request), categories=heading.categories - set(parts))
            for batch in file.iter_batches(_batch_rows(schema)):
                for name, value in parts.items():
                    batch = batch.append_column(name, pa.repeat(value.replace(_HIVE_GAP, ""), len(batch)))
                yield batch, heading
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"Cannot read {quoted(source.name)} as Parquet: {error}") from None


def _batch_rows(schema: Any) -> int:
    check_width(len(schema))
    return max(1, BATCH_CELLS // max(len(schema), 4))

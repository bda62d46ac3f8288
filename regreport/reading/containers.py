"""Each kind of source as a stream of raw chunks."""

import csv
import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regreport import limits
from regreport.engine.names import matches, resolve, tidy
from regreport.errors import InputError
from regreport.reading.delimited import delimited_chunks
from regreport.reading.raw import Chunk, Heading, RawBlock, Request, check_width, unique_names
from regreport.reading.sources import Source
from regreport.reading.sparse import Cuts, closed_up
from regreport.results.base import Note
from regreport.wording import count, quoted

BATCH_CELLS = 1_000_000
Chunks = Iterator[Callable[[], Chunk]]


def chunks_of(source: Source, part: int, request: Request) -> Chunks:
    if request.options.sheet and source.format != "workbook":
        raise InputError(f"--sheet needs a workbook, and {quoted(source.name)} is not one.")
    if source.format == "text":
        with source.open() as stream:
            yield from delimited_chunks(stream, source.name, part, request)
    elif source.format == "workbook":
        yield from _workbook_chunks(source, part, request)
    elif source.format == "Parquet":
        yield from _parquet_chunks(source, part, request)
    else:
        batches = source.frame.to_batches(_batch_rows(source.frame.schema))
        yield from _arrow_chunks(source.frame.schema, batches, part, request)


def _workbook_chunks(source: Source, part: int, request: Request) -> Chunks:
    """A sheet has titles, gaps and totals as a CSV file does, so it is read as one."""
    text, notes = _sheet_as_csv(source, request)
    options = request.options.but(sep=",", encoding="utf-8")

    def noted(parse: Callable[[], Chunk]) -> Chunk:
        chunk = parse()
        return replace(chunk, encoding=None, heading=replace(chunk.heading, notes=notes + chunk.heading.notes))

    for parse in delimited_chunks(io.BytesIO(text), source.name, part, replace(request, options=options)):
        yield partial(noted, parse)


def _sheet_as_csv(source: Source, request: Request) -> tuple[bytes, tuple[Note, ...]]:
    import python_calamine as calamine

    wanted, mark = request.options.sheet, request.options.decimal or "."
    try:
        book, cuts = _opened_workbook(source)
        names = list(map(tidy, book.sheet_names))
        if wanted and wanted not in names and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            wanted = names[int(wanted) - 1]
        shown = [i for i, meta in enumerate(book.sheets_metadata) if meta.visible == calamine.SheetVisibleEnum.Visible]
        chosen = [names.index(resolve(wanted, names, "sheet"))] if wanted else shown
        sheet = _data_sheet((book.get_sheet_by_index(i, load_merged_cells=False) for i in chosen), request.hint)
        rows = sheet.to_python(skip_empty_area=False) if sheet else []
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, ParseError, OSError) as error:
        raise InputError(
            f"Cannot read {quoted(source.name)} as a workbook: {error}. If it is text, rename it .csv."
        ) from None
    text = io.StringIO()
    writer = csv.writer(text)
    for number, row in enumerate(rows, 1):
        text.write("\n" * cuts.get(sheet.name, {}).get(number, 0))
        writer.writerow([_sheet_cell(cell, mark) for cell in row])
    if not sheet or wanted or len(names) == 1:
        return text.getvalue().encode(), ()
    note = f"Read the sheet {quoted(sheet.name)}, one of {count(len(names), 'sheet')}. --sheet picks another."
    return text.getvalue().encode(), (Note("info", note),)


def _opened_workbook(source: Source) -> tuple[Any, dict[str, Cuts]]:
    from python_calamine import CalamineWorkbook

    assert source.path
    if zipfile.is_zipfile(source.path):
        with zipfile.ZipFile(source.path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.SPREADSHEET_BYTES:
                limit = f"{limits.SPREADSHEET_BYTES // 10**6:,} MB"
                raise InputError(f"{quoted(source.name)} unpacks to more than the limit of {limit}. Save it as CSV.")
            if closed := closed_up(archive):
                return CalamineWorkbook.from_filelike(closed[0]), closed[1]
    return CalamineWorkbook.from_path(source.path), {}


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


def _sheet_cell(cell: object, mark: str) -> object:
    if not isinstance(cell, float):
        return cell
    # A fourth decimal shows that the point is no thousands mark.
    text = repr(cell).removesuffix(".0")
    return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(".", mark)


def _parquet_chunks(source: Source, part: int, request: Request) -> Chunks:
    import pyarrow.parquet as parquet

    assert source.path
    try:
        # As bytes, since pyarrow takes a name for UTF-8.
        with pa.OSFile(os.fsencode(source.path)) as stream:
            file = parquet.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
            batches = file.iter_batches(_batch_rows(file.schema_arrow))
            yield from _arrow_chunks(file.schema_arrow, batches, part, request)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {quoted(source.name)} as Parquet: {error}") from None


def _batch_rows(schema: Any) -> int:
    check_width(len(schema))
    return max(1, BATCH_CELLS // max(len(schema), 4))


def _arrow_chunks(schema: Any, batches: Iterable[Any], part: int, request: Request) -> Chunks:
    cells = tuple("" if name.startswith("__index_level_") else name for name in schema.names)
    names = unique_names(cells, request.spellings)
    categories = frozenset(name for name, kind in zip(names, schema.types, strict=True) if pa.types.is_dictionary(kind))
    heading = Heading(cells, names, categories=categories)

    def chunk(batch: Any, index: int) -> Chunk:
        columns = {name: _raw_column(batch[j], name in request.as_text) for j, name in enumerate(names)}
        text = [_as_text(column) for column in batch.columns] if request.verbatim else ()
        ordered = ((name, batch[j]) for j, name in enumerate(names) if name in categories and batch[j].type.ordered)
        noted = replace(heading, orders={name: tuple(_as_text(c.dictionary).to_pylist()) for name, c in ordered})
        return Chunk(RawBlock((part, index), np.arange(len(batch), dtype=np.int32), columns, text), noted, len(batch))

    for index, batch in enumerate(batches):
        yield partial(chunk, batch, index)


def _raw_column(column: Any, as_text: bool) -> Any:
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        if getattr(kind, "tz", None):
            column = pc.local_timestamp(column)
        return column.cast(pa.timestamp("us"), safe=False)
    if pa.types.is_decimal(kind):
        column = column.cast(pa.string())
    if not as_text and (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        try:
            return column.cast(pa.float64())
        except pa.ArrowInvalid:
            pass  # Whole numbers that a float would round are kept as text.
    return _as_text(column).dictionary_encode()


def _as_text(column: Any) -> Any:
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False").fill_null("")
    try:
        return column.cast(pa.string()).fill_null("")
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        # Lists, structures and binary data can be no predictor.
        return pa.repeat("", len(column))

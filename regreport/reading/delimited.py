"""From delimited text to raw chunks. pyarrow parses; rows of uneven width go through the csv module."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice, pairwise, takewhile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from regreport.engine.names import all_matches, matches
from regreport.reading.cells import Row, cell_kind, filled
from regreport.reading.layout import HEAD_BYTES, Layout, find_layout
from regreport.reading.non_data import LONGEST_FOOTER, filled_cells, non_data_rows, repeated_headers
from regreport.reading.numbers import PLAIN_GAPS
from regreport.reading.raw import Chunk, Chunks, Key, Oddity, Request
from regreport.reading.sections import CONTEXT_BYTES
from regreport.reading.sources import Source
from regreport.reading.text import Rows, Utf8Reader, csv_rows, open_quote, row_chunks

_TEXT = pa.dictionary(pa.int32(), pa.string())


class _RowError(Exception):
    """Its arguments are a position in the chunk and what is wrong there."""


def delimited_chunks(
    stream: io.BufferedIOBase, source: Source, part: int, request: Request, remarks: Sequence[str] = ()
) -> Chunks:
    reader = Utf8Reader(stream, source.name, request.options.encoding)
    pieces, head, starts, before = iter(reader), [], [0], b""
    while starts[-1] < HEAD_BYTES and (piece := next(pieces, None)) is not None:
        head.append(piece)
        starts.append(starts[-1] + len(piece))
    parser = _Parser(layout := find_layout(b"".join(head), source, request, remarks), request)
    body = (piece[max(0, layout.bytes_above - start) :] for piece, start in zip(head, starts, strict=False))
    chunks = row_chunks(chain(body, pieces), layout.separator, request.verbatim)
    for index, (rows, ahead) in enumerate(islice(chunks, request.ends.get(part))):
        after = bytes(ahead.text[:CONTEXT_BYTES]) if ahead else None
        yield partial(parser.chunk, before, rows, after, (part, index), reader.encoding or "utf-8")
        before = bytes(rows.text[-CONTEXT_BYTES:])


class _Parser:
    def __init__(self, layout: Layout, request: Request) -> None:
        names, options = list(layout.heading.columns), request.options
        # 1.1 and 1.10 are one number, but may be two levels.
        as_text = {*request.as_text, *all_matches([*options.categorical, options.cluster or ""], names)}
        as_text |= {name for word in request.levelled for name in matches(word, names)}
        self.plain = {j for j, name in enumerate(names) if j in layout.plain_columns and name not in as_text}
        self.layout, self.heading, self.names = layout, layout.heading, names
        self.gaps, self.verbatim = [*PLAIN_GAPS, *request.na()], request.verbatim

    def chunk(self, before: bytes, rows: Rows, after: bytes | None, key: Key, encoding: str) -> Chunk:
        """The rows parsed, up to any second table, which only rows that are out of the ordinary can begin."""
        chunk = self._parsed(rows, key, after is None)
        if not self.verbatim and (chunk.fault or chunk.oddities):
            end = self.layout.sections.second_table(b"".join((before, rows.text, after or b"")))
            if end is not None and 0 <= (end := end - len(before)) < len(rows.text):
                chunk = self._parsed(Rows(rows.text[:end], tuple(cut for cut in rows.cuts if cut[0] < end)), key, True)
                chunk = replace(chunk, oddities={**chunk.oddities, "second": np.array([chunk.records - 1])})
        return replace(chunk, encoding=encoding)

    def _parsed(self, rows: Rows, key: Key, last: bool) -> Chunk:
        offsets, lengths = zip((0, 0), *rows.cuts, strict=True)
        starts = np.cumsum([self._count(self._unpadded(rows.text[a:b])) for a, b in pairwise(offsets)])

        def uncut(positions: Any) -> Any:
            return positions + np.cumsum(lengths)[starts.searchsorted(positions, "right")] if rows.cuts else positions

        try:
            cells, odd = self._cells(self._unpadded(rows.text), last)
            cells, beyond = cells[: len(self.names)], cells[len(self.names) :]
            if beyond and (overfull := np.flatnonzero(filled_cells(beyond))).size:
                raise self._too_wide(int(overfull[0]), self.layout.width)
            same, reordered = repeated_headers(cells, self.heading.cells)
            if reordered and len(cells) > 2:
                raise _RowError(reordered[0], "repeats the header in another order. Give each table as its own file.")
        except _RowError as error:
            return Chunk(key, self.heading, 0, np.zeros(0, int), {}, fault=(int(uncut(error.args[0])), error.args[1]))
        # What a row's width showed it to be stands.
        odd = {**dict.fromkeys(same, "header"), **non_data_rows(cells, last, self.verbatim), **odd}
        positions, records = np.arange(len(cells[0]), dtype=np.int32), len(cells[0]) + sum(lengths)
        if skipped := [position for position, oddity in odd.items() if oddity != "short"]:
            positions = np.delete(positions, skipped)
            cells = [column.take(positions) for column in cells]
        columns = {name: self._typed(j, cells[j]) for j, name in enumerate(self.names)}
        found = {kind: uncut(np.sort([at for at in odd if odd[at] == kind])) for kind in set(odd.values())}
        return Chunk(key, self.heading, records, uncut(positions), columns, cells if self.verbatim else (), found)

    def _unpadded(self, text: bytes | memoryview) -> bytes | memoryview:
        """pyarrow takes a quote for text if a space stands before it, and each space for a separator."""
        text = bytes(text).replace(b'\\"', b'""') if self.layout.escaped else text
        if self.layout.separator == b" ":
            return re.sub(rb"(?<![^\r\n ]) +| +(?=[\r\n]|\Z)", b"", bytes(text).replace(b"\t", b" "))
        padded = rb'((?:^|(?<=[\r\n%b])) *)("(?:[^"]|"")*+")' % re.escape(self.layout.separator)
        return re.sub(padded, rb"\2", bytes(text)) if self.layout.padded else text

    def _cells(self, text: bytes | memoryview, last: bool) -> tuple[list[Any], dict[int, Oddity]]:
        unclosed = last and open_quote(bytes(text), len(text), self.layout.separator) is not None
        for typed in () if unclosed else (False,) if self.verbatim else (True, False):
            with suppress(pa.ArrowInvalid):
                cells = self._arrow_cells(text, typed)
                if any(map(_spans_lines, cells)):
                    self._check_quotes(text)
                return cells, {}
        self._check_quotes(text)
        return self._uneven_cells(text, last)

    def _arrow_cells(self, text: bytes | memoryview, typed: bool) -> list[Any]:
        names, separator = [str(j) for j in range(self.layout.width)], self.layout.separator.decode()
        types = {n: (pa.float64() if int(n) in self.plain else _TEXT) if typed else pa.string() for n in names}
        # With no mark known only whole numbers pass, and 1.234 comes back as text to be judged.
        mark = self.heading.plain_mark or "\x01"
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=types, null_values=self.gaps, decimal_point=mark, check_utf8=False),
        )
        return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]

    def _count(self, text: bytes | memoryview) -> int:
        return sum(1 for _ in csv_rows(text, self.layout.separator))

    def _check_quotes(self, text: bytes | memoryview) -> None:
        """A stray quote swallows the rows after it, up to the next quote or the end."""
        text, separator = bytes(text), re.escape(self.layout.separator)
        for cell in re.finditer(rb'"(?<![^\r\n%b]")(?:[^"]++|"")*+("?)([^\r\n%b]*)' % (separator, separator), text):
            if not cell[1] or (cell[2].strip() and re.search(rb"[\r\n]", cell[0])):
                problem = "opens a quote that is not closed where its cell ends. Close it, or remove it."
                raise _RowError(self._count(text[: cell.start()] + b"x") - 1, problem)

    def _uneven_cells(self, text: bytes | memoryview, last: bool) -> tuple[list[Any], dict[int, Oddity]]:
        width, named, odd = self.layout.width, len(self.names), dict[int, Oddity]()
        rows: list[Row] = list(csv_rows(text, self.layout.separator))
        # A few lines of other widths below a last empty row are a footer.
        tail = takewhile(lambda i: last and (len(rows[i]) != width or not filled(rows[i])), range(len(rows))[::-1])
        gaps = (i for below, i in pairwise(tail) if filled(rows[below]) and not filled(rows[i]))
        footer = next((i for i in islice(gaps, 1) if sum(map(any, rows[i:])) <= LONGEST_FOOTER), len(rows))
        for i, row in enumerate(rows):
            if len(row) == width:
                continue
            if filled(row) and (len(row) < named or filled(row[named:])):
                prose = all(cell_kind(cell) != "value" for cell in row) if self.plain else len(row) == 1
                if i > footer or prose or row[0].startswith("#"):
                    odd[i], row = "text", []
                elif len(row) > named:
                    raise self._too_wide(i, len(row))
                else:
                    cut = last and i == len(rows) - 1 and bytes(text[-1:]) not in b"\r\n"
                    odd[i] = "cut" if cut and "short" not in odd.values() else "short"
            rows[i] = (row + [""] * width)[:width]
        return [pa.array(column, pa.string()) for column in (zip(*rows, strict=True) if rows else [()] * width)], odd

    def _too_wide(self, position: int, cells: int) -> _RowError:
        quotes = "A cell that holds the separator needs quotes around it."
        options = "If the separator or the header is another, give --sep or --skip-rows."
        return _RowError(position, f"has {cells} cells, but the header has {len(self.names)}. {quotes} {options}")

    def _typed(self, position: int, cells: Any) -> Any:
        if pa.types.is_string(cells.type) and position in self.plain and (mark := self.heading.plain_mark):
            plain = pc.if_else(pc.is_in(cells, pa.array(self.gaps)), None, cells)
            with suppress(pa.ArrowInvalid):
                if mark == "." or not pc.any(pc.match_substring(plain, ".")).as_py():
                    return (plain if mark == "." else pc.replace_substring(plain, ",", ".")).cast(pa.float64())
        return cells.dictionary_encode() if pa.types.is_string(cells.type) else cells


def _spans_lines(cells: Any) -> bool:
    texts = cells.dictionary if pa.types.is_dictionary(cells.type) else cells
    data = texts.buffers()[2] if pa.types.is_string(texts.type) else None
    return bool(data and (b"\n" in (text := data.to_pybytes()) or b"\r" in text))

"""From delimited text to raw blocks. pyarrow parses; rows of uneven width go through the csv module."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from regreport.engine.names import all_matches, matches
from regreport.engine.summaries import Array
from regreport.reading.cells import cell_kind
from regreport.reading.layout import HEAD_BYTES, Layout, find_layout
from regreport.reading.non_data import filled_cells, non_data_rows, repeated_headers
from regreport.reading.numbers import PLAIN_GAPS
from regreport.reading.raw import Chunk, Heading, Oddity, RawBlock, Request
from regreport.reading.sections import CONTEXT_BYTES
from regreport.reading.text import Rows, Utf8Reader, csv_rows, open_quote, row_chunks

_TEXT = pa.dictionary(pa.int32(), pa.string())
_UNCLOSED = "opens a quote that is not closed where its cell ends. Close it, or remove it."


class _RowError(Exception):
    """Its arguments are a position in the chunk and what is wrong there."""


def delimited_chunks(
    stream: io.BufferedIOBase, name: str, part: int, request: Request, from_cells: bool = False
) -> Iterator[Callable[[], Chunk]]:
    reader = Utf8Reader(stream, name, request.options.encoding)
    pieces, head = iter(reader), list[bytes]()
    while sum(map(len, head)) < HEAD_BYTES and (piece := next(pieces, None)) is not None:
        head.append(piece)
    layout = find_layout(b"".join(head), name, request, from_cells)
    heading = layout.heading
    # 1.1 and 1.10 are one number, but may be two levels.
    as_text = {
        *request.as_text,
        *(n for w in request.levelled for n in matches(w, heading.names)),
        *all_matches([*request.options.categorical, request.options.cluster or ""], heading.names),
    }
    plain = {j for j, name in enumerate(heading.names) if j in layout.plain_columns and name not in as_text}
    parser = _Parser(layout, heading, frozenset(plain), (*PLAIN_GAPS, *request.na()), request.verbatim)
    body = chain(_without_start(head, layout.bytes_above), pieces)
    chunks = row_chunks(body, layout.separator.encode(), request.verbatim)
    before = b""
    for index, (rows, ahead) in enumerate(islice(chunks, request.ends.get(part))):
        after = bytes(ahead.text[:CONTEXT_BYTES]) if ahead else None
        yield partial(parser.chunk, before, rows, after, (part, index), reader.encoding or "utf-8")
        before = bytes(rows.text[-CONTEXT_BYTES:])


def _without_start(pieces: list[bytes], length: int) -> Iterator[bytes]:
    while pieces:
        piece = pieces.pop(0)
        if length < len(piece):
            yield piece[length:]
        length = max(0, length - len(piece))


@dataclass(frozen=True)
class _Parser:
    layout: Layout
    heading: Heading
    plain: frozenset[int]
    gaps: tuple[str, ...]
    verbatim: bool

    def chunk(self, before: bytes, rows: Rows, after: bytes | None, key: tuple[int, int], encoding: str) -> Chunk:
        """The rows parsed, with the positions that they had before any were cut."""
        chunk = self._parsed(rows.text, key, after is None, encoding)
        if not self.verbatim and (chunk.fault or any(map(len, chunk.oddities.values()))):
            end = self.layout.sections.second_table(b"".join((before, rows.text, after or b"")))
            if end is not None and 0 <= (end := end - len(before)) < len(rows.text):
                rows = Rows(rows.text[:end], tuple(cut for cut in rows.cuts if cut[0] < end))
                chunk = replace(self._parsed(rows.text, key, True, encoding), ends=True)
        if not rows.cuts:
            return chunk
        offsets, lengths = zip((0, 0), *rows.cuts, strict=True)
        starts = np.cumsum([self._count(self._unpadded(rows.text[a:b])) for a, b in pairwise(offsets)])
        shifts = np.cumsum(lengths)

        def moved(positions: Any) -> Any:
            return positions + shifts[np.searchsorted(starts, positions, "right")]

        return replace(
            chunk,
            block=replace(chunk.block, positions=moved(chunk.block.positions)),
            records=chunk.records + sum(lengths),
            oddities={oddity: moved(positions) for oddity, positions in chunk.oddities.items()},
            fault=chunk.fault and (int(moved(chunk.fault[0])), chunk.fault[1]),
        )

    def _parsed(self, text: bytes | memoryview, key: tuple[int, int], last: bool, encoding: str) -> Chunk:
        empty = Chunk(RawBlock(key, np.zeros(0, np.int32), {}), self.heading, 0, encoding)
        try:
            cells, oddities = self._cells(self._unpadded(text), last)
            cells, beyond = cells[: len(self.heading.names)], cells[len(self.heading.names) :]
            if beyond and (overfull := np.flatnonzero(filled_cells(beyond))).size:
                raise _RowError(int(overfull[0]), self._too_wide(self.layout.width))
            same, reordered = repeated_headers(cells, self.heading.cells)
            if reordered and len(cells) > 2:
                raise _RowError(reordered[0], "repeats the header in another order. Give each table as its own file.")
        except _RowError as error:
            return replace(empty, fault=error.args)
        records = len(cells[0])
        found = non_data_rows(cells, last, self.verbatim)
        found["header"] = np.array(same, int)
        for oddity, positions in found.items():
            new = np.setdiff1d(positions, np.concatenate([np.zeros(0, int), *oddities.values()]))
            oddities[oddity] = np.union1d(oddities.get(oddity, new), new)
        positions = np.arange(records, dtype=np.int32)
        if skipped := [rows for oddity, rows in oddities.items() if oddity != "short" and len(rows)]:
            positions = np.delete(positions, np.concatenate(skipped))
            cells = [column.take(positions) for column in cells]
        columns = {name: self._typed(j, cells[j]) for j, name in enumerate(self.heading.names)}
        block = RawBlock(key, positions, columns, cells if self.verbatim else ())
        return replace(empty, block=block, records=records, oddities=oddities)

    def _unpadded(self, text: bytes | memoryview) -> bytes | memoryview:
        """pyarrow takes a quote for text if a space stands before it, and each space for a separator."""
        if self.layout.escaped:
            text = bytes(text).replace(b'\\"', b'""')
        if not self.layout.padded:
            return text
        if self.layout.separator == " ":
            return re.sub(rb"(?<![^\r\n ]) +| +(?=[\r\n]|\Z)", b"", bytes(text).replace(b"\t", b" "))
        separator = re.escape(self.layout.separator.encode())
        return re.sub(rb'((?:^|(?<=[\r\n%b])) *)("(?:[^"]|"")*+")' % separator, rb"\2", bytes(text))

    def _cells(self, text: bytes | memoryview, last: bool) -> tuple[list[Any], dict[Oddity, Array]]:
        unclosed = last and open_quote(bytes(text), len(text), self.layout.separator.encode()) is not None
        for typed in () if unclosed else (False,) if self.verbatim else (True, False):
            try:
                cells = self._arrow_cells(text, typed)
            except pa.ArrowInvalid:
                continue
            if any(map(_spans_lines, cells)):
                self._check_quotes(text)
            return cells, {}
        self._check_quotes(text)
        return self._uneven_cells(text, last)

    def _arrow_cells(self, text: bytes | memoryview, typed: bool) -> list[Any]:
        names = [str(j) for j in range(self.layout.width)]
        types = [(pa.float64() if j in self.plain else _TEXT) if typed else pa.string() for j in range(len(names))]
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
            arrow_csv.ParseOptions(delimiter=self.layout.separator, newlines_in_values=True, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict(zip(names, types, strict=True)),
                null_values=list(self.gaps),
                # With no mark known only whole numbers pass, and 1.234 comes back as text to be judged.
                decimal_point=self.heading.plain_mark or "\x01",
                check_utf8=False,
            ),
        )
        return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]

    def _rows(self, text: bytes | memoryview) -> Iterable[list[str]]:
        rows: Iterable[list[str]] = csv_rows(io.StringIO(str(text, "utf-8"), newline=""), self.layout.separator)
        return rows

    def _count(self, text: bytes | memoryview) -> int:
        return sum(1 for _ in self._rows(text))

    def _check_quotes(self, text: bytes | memoryview) -> None:
        """A stray quote swallows the rows after it, up to the next quote or the end."""
        text, separator = bytes(text), re.escape(self.layout.separator.encode())
        for cell in re.finditer(rb'"(?<![^\r\n%b]")(?:[^"]++|"")*+("?)([^\r\n%b]*)' % (separator, separator), text):
            if not cell[1] or (cell[2].strip() and re.search(rb"[\r\n]", cell[0])):
                raise _RowError(self._count(text[: cell.start()] + b"x") - 1, _UNCLOSED)

    def _uneven_cells(self, text: bytes | memoryview, last: bool) -> tuple[list[Any], dict[Oddity, Array]]:
        width, rows = self.layout.width, list(self._rows(text))
        found: defaultdict[Oddity, list[int]] = defaultdict(list)
        footer = _footer_start(rows, width) if last else len(rows)
        for position, row in enumerate(rows):
            if len(row) == width:
                continue
            if oddity := self._oddity(row, position, position >= footer):
                cut = last and position == len(rows) - 1 and bytes(text[-1:]) not in b"\r\n" and oddity == "short"
                found["cut" if cut and "short" not in found else oddity].append(position)
            rows[position] = [""] * width if oddity == "text" else (row + [""] * width)[:width]
        cells = [pa.array(column, pa.string()) for column in (zip(*rows, strict=True) if rows else [()] * width)]
        return cells, {oddity: np.array(positions) for oddity, positions in found.items()}

    def _oddity(self, row: list[str], position: int, in_footer: bool) -> Oddity | None:
        named = len(self.heading.names)
        if not "".join(row).strip() or (len(row) >= named and not "".join(row[named:]).strip()):
            return None
        prose = len(row) == 1 if not self.plain else all(cell_kind(cell) != "value" for cell in row)
        if in_footer or prose or row[0].startswith("#"):
            return "text"
        if len(row) > named:
            raise _RowError(position, self._too_wide(len(row)))
        return "short"

    def _too_wide(self, cells: int) -> str:
        return (
            f"has {cells} cells, but the header has {len(self.heading.names)}. A cell that holds the separator "
            "needs quotes around it. If the separator or the header is another, give --sep or --skip-rows."
        )

    def _typed(self, position: int, cells: Any) -> Any:
        if not pa.types.is_string(cells.type):
            return cells
        if position in self.plain and self.heading.plain_mark == ".":
            try:
                return pc.if_else(pc.is_in(cells, pa.array(self.gaps)), None, cells).cast(pa.float64())
            except pa.ArrowInvalid:
                pass
        return cells.dictionary_encode()


def _spans_lines(cells: Any) -> bool:
    if pa.types.is_floating(cells.type):
        return False
    data = (cells.dictionary if pa.types.is_dictionary(cells.type) else cells).buffers()[2]
    return bool(data) and (b"\n" in (text := data.to_pybytes()) or b"\r" in text)


def _footer_start(rows: list[list[str]], width: int) -> int:
    """The position of the last empty row, if only a few lines of other widths follow it."""
    seen = 0
    for position in reversed(range(len(rows))):
        if not "".join(rows[position]).strip():
            if seen:
                return position
        elif len(rows[position]) == width or (seen := seen + 1) > 20:
            break
    return len(rows)

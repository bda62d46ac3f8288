"""What the first lines say of a text file: its separator, where its rows begin, and which columns are plain numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from regreport.errors import InputError
from regreport.reading import numbers
from regreport.reading.cells import NINES, Row, cell_kind, filled
from regreport.reading.header import find_header, header_cells
from regreport.reading.numbers import Mark
from regreport.reading.raw import Request, check_width
from regreport.reading.text import csv_rows, not_text
from regreport.results.base import Note
from regreport.wording import count, quoted

HEAD_BYTES = 2**20
_SAMPLE_LINES, _SAMPLE_CELLS = 200, 8_000
_SEPARATORS = ("\t", ";", ",", "|", " ")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_PLAIN = {mark: re.compile(rf" *[-+]?(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:[eE][-+]?\d+)? *") for mark in numbers.MARKS}


@dataclass(frozen=True)
class Layout:
    separator: str
    padded: bool
    header: tuple[str, ...]
    header_row: int | None
    # Rows may be wider than the header, if the cells beyond it are empty.
    width: int
    rows_above: int
    bytes_above: int
    marks: frozenset[Mark]
    plain_mark: Mark | None
    plain_columns: frozenset[int]
    notes: tuple[Note, ...]


def find_layout(head: bytes, name: str, request: Request) -> Layout:
    if head[:4096].count(0) > len(head[:4096]) // 3 + 1 or head.startswith((b"PK\x03\x04", b"PAR1")):
        raise not_text(name)
    skip = request.options.skip_rows
    lines = [line[0] for line in islice(_LINE.finditer(head), min(skip or 0, len(head)) + _SAMPLE_LINES)]
    text = [line.decode(errors="replace") for line in lines]
    if not head.strip() and len(head) < HEAD_BYTES:
        raise InputError(f"{quoted(name)} is empty: it has no header and no rows.")
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', text[0], re.IGNORECASE)
    if declared and not skip:
        text[0] = "\n"
    separator = _given_separator(request.options.sep or (declared[1] if declared else None))
    separator = separator or max(_SEPARATORS, key=lambda sep: _separator_score(_records(text[skip or 0 :], sep)[0]))
    separator = separator if request.options.sep or any(separator in line for line in text) else ","
    rows, ends = _records(text, separator, skip or 0)
    if not any(map(filled, rows[skip or 0 :])):
        if len(lines) == (skip or 0) + _SAMPLE_LINES:
            raise InputError(
                f"{quoted(name)} has {_SAMPLE_LINES} empty rows where its header should be. "
                "If the table starts lower, give --skip-rows."
            )
        raise InputError(f"{quoted(name)} has no rows{f' below row {skip}' if skip else ''}.")
    check_width(max(map(len, rows)))

    header_at, body_at, notes = find_header(rows, request)
    body = [row for row in rows[body_at:] if filled(row)]
    as_r_writes = separator in " \t" or all(line.startswith('"') for line in text[ends[body_at - 1] :][:5])
    header, width = header_cells(None if header_at is None else rows[header_at], body, as_r_writes)
    if header_at is not None and len(header) > len(rows[header_at]):
        notes.append(Note("info", "The header is one name short, so the first column is read as R's row names."))
    if width == 1 and header[0].count(",") and all(row[0].count(",") == header[0].count(",") for row in body[:5]):
        raise InputError(f"Each row of {quoted(name)} is one cell inside quotes. Remove the quotes around the rows.")
    marks, plain_mark, plain_columns = _number_format(body, width, separator, request.options.decimal)
    # A spreadsheet obeys a sep= line and does not show it.
    hidden = 1 if declared else 0
    if header_at and any(map(filled, rows[:header_at])) and skip is None:
        text_rows = count(sum(bool(filled(row)) for row in rows[:header_at]), "line")
        notes.insert(
            0, Note("info", f"The header is on row {header_at + 1 - hidden}; {text_rows} above it went unread.")
        )
    return Layout(
        separator,
        separator == " " or any(f'{separator} "' in line for line in text),
        header,
        None if header_at is None else header_at + 1 - hidden,
        width,
        body_at - hidden,
        sum(map(len, lines[: ends[body_at - 1]])) if body_at else 0,
        marks,
        plain_mark,
        plain_columns,
        tuple(notes),
    )


def _given_separator(given: str | None) -> str | None:
    separator = _SEPARATOR_NAMES.get((given or "").lower(), given)
    if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
        raise InputError(f'--sep takes one ASCII character, "tab" or "space", not {quoted(separator)}.')
    return separator


def _records(lines: Sequence[str], separator: str, above: int = 0) -> tuple[list[Row], list[int]]:
    """The first records, and how many lines have been used by the end of each."""
    stripped = (re.sub(r" +(?=[\r\n]*$)", "", line) for line in lines) if separator == " " else lines
    reader = csv_rows(stripped, separator, skip_padding=True)
    rows, ends, cells = [], [], 0
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
        cells += len(row)
        if cells > _SAMPLE_CELLS and len(rows) > above + 40:
            break
    return rows, ends


def _separator_score(rows: list[Row]) -> float:
    """High where rows are equally wide, a header is as wide as they are, and the cells are whole numbers or dates."""
    rows = [row for row in rows if row and not row[0].startswith("#")][:60] or [[]]
    width, agreeing = Counter(map(len, reversed(rows))).most_common(1)[0]
    if width < 2:
        return 0.0
    kinds = [[cell_kind(cell) for cell in row[:50]] for row in rows]
    headed = any(
        len(row) >= max(2, width - 1) and not any(re.match(r"[-+$(]?\d[\d.,]*(?:$|[;,|\t ]\W*\d)", c) for c in row[:2])
        for row in rows[:30]
    )
    values = sum(row.count("value") for row in kinds) / sum(map(len, kinds))
    return agreeing / len(rows) + headed / 2 + values


def _number_format(
    body: list[Row], width: int, separator: str, given: Mark | None
) -> tuple[frozenset[Mark], Mark | None, frozenset[int]]:
    """The decimal marks that the sample proves, and the mark and columns with which pyarrow can parse it directly."""
    body = [row for row in body if len(row) == width and 2 * filled(row) > width] or body
    columns = [Counter(row[j].translate(NINES) for row in body if j < len(row)) for j in range(width)]
    numeric = [c for c in columns if 2 * sum(n for shape, n in c.items() if numbers.number_form(shape)) > c.total()]
    marks = frozenset(found.most_common(1)[0][0] for column in numeric if (found := numbers.evidence(column)))
    mark = given or (next(iter(marks)) if len(marks) == 1 else "." if separator == "," and not marks else None)
    plain = _PLAIN[mark] if mark else re.compile(r" *[-+]?\d+ *")

    def is_plain(column: Counter[str]) -> bool:
        shapes = [shape for shape in column if shape not in numbers.PLAIN_GAPS]
        return bool(shapes) and all(plain.fullmatch(shape) and not numbers.is_code(shape) for shape in shapes)

    return marks, mark, frozenset(j for j, column in enumerate(columns) if is_plain(column))

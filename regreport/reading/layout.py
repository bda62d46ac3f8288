"""What the first lines say of a text file: its separator, its header, and which columns are plain numbers."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Literal

from regreport import limits
from regreport.data.names import folded, matches, tidy
from regreport.errors import InputError
from regreport.reading import numbers
from regreport.reading.dates import is_date
from regreport.reading.numbers import Mark
from regreport.reading.raw import Request, check_width
from regreport.reading.text import not_text
from regreport.results.base import Note
from regreport.wording import count, quoted

HEAD_BYTES = 2**20
_SAMPLE_LINES, _SAMPLE_CELLS = 200, 8_000
_SEPARATORS = ("\t", ";", ",", "|", " ")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_UNIT = re.compile(rf"|-|[(\[].*[)\]]|{numbers.UNITS}|[mgsht]|m2|years?|days?|min|units?|count|text", re.IGNORECASE)
_PLAIN = {mark: re.compile(rf" *[-+]?(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:[eE][-+]?\d+)? *") for mark in numbers.MARKS}
_NINES = str.maketrans("12345678", "99999999")

Row = list[str]
CellKind = Literal["blank", "gap", "value", "word"]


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


def cell_kind(cell: str) -> CellKind:
    return _shape_kind(cell[:100].translate(_NINES))


@lru_cache(maxsize=20_000)
def _shape_kind(shape: str) -> CellKind:
    if not shape.strip():
        return "blank"
    if numbers.number_form(shape) or is_date(shape):
        return "value"
    return "gap" if numbers.GAP.fullmatch(shape) else "word"


def find_layout(head: bytes, name: str, request: Request) -> Layout:
    if head[:4096].count(0) > len(head[:4096]) // 3 + 1 or head.startswith((b"PK\x03\x04", b"PAR1")):
        raise not_text(name)
    csv.field_size_limit(limits.ROW_BYTES * 2)
    skip = request.options.skip_rows
    lines = [line[0] for line in islice(_LINE.finditer(head), (skip or 0) + _SAMPLE_LINES)]
    text = [line.decode(errors="replace") for line in lines]
    if not any(line.strip() for line in text):
        raise InputError(f"{quoted(name)} is empty: it has no header and no rows.")
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', text[0], re.IGNORECASE)
    if declared and not skip:
        text[0] = "\n"
    separator = _given_separator(request.options.sep or (declared[1] if declared else None))
    separator = separator or max(_SEPARATORS, key=lambda sep: _separator_score(_records(text[skip or 0 :], sep)[0]))
    separator = separator if request.options.sep or any(separator in line for line in text) else ","
    rows, ends = _records(text, separator, skip or 0)
    if not any(map(_filled, rows[skip or 0 :])):
        raise InputError(f"{quoted(name)} has no rows{f' below row {skip}' if skip else ''}.")
    check_width(max(map(len, rows)))

    header_at, body_at, notes = _find_header(rows, skip, request.hint)
    body = [row for row in rows[body_at:] if _filled(row)]
    header, width = _header_cells(None if header_at is None else rows[header_at], body)
    marks, plain_mark, plain_columns = _number_format(body, width, separator, request.options.decimal)
    # A spreadsheet obeys a sep= line and does not show it.
    hidden = 1 if declared else 0
    if header_at and any(map(_filled, rows[:header_at])) and skip is None:
        text_rows = count(sum(bool(_filled(row)) for row in rows[:header_at]), "line")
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
    reader = csv.reader(stripped, delimiter=separator, skipinitialspace=True)
    rows, ends, cells = [], [], 0
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
        cells += len(row)
        if cells > _SAMPLE_CELLS and len(rows) > above + 40:
            break
    return rows, ends


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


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


def _find_header(rows: list[Row], skip: int | None, hint: str | None) -> tuple[int | None, int, list[Note]]:
    """The header's position, if there is one, and that of the first row after it and its units."""
    widths = sorted(filter(None, map(_filled, rows[skip or 0 :])))
    usual = widths[len(widths) * 3 // 4]
    wide = [i for i, row in enumerate(rows) if 2 * _filled(row) > usual and i >= (skip or 0)]
    kinds = {i: [cell_kind(cell) for cell in rows[i]] for i in wide}
    tallies = [Counter(k[j] for k in kinds.values() if j < len(k)) for j in range(max(len(rows[i]) for i in wide))]
    value_columns = [j for j, tally in enumerate(tallies) if tally["value"] and tally["value"] >= tally["word"] - 2]

    def wordy(i: int) -> bool:
        found = Counter(kinds[i][j] for j in value_columns if j < len(kinds[i]))
        return found["word"] > found["value"] or not value_columns

    top = [i for i in wide[:40] if not _is_comment(rows[i])] or wide
    named = [i for i, row in enumerate(rows[: wide[:40][-1] + 1]) if hint and matches(hint, list(map(tidy, row)))]
    named = [i for i in named if _filled(rows[i]) > 1 and (i in top or not any(j in top for j in named))]
    if skip is not None:
        header = next(i for i in range(skip, len(rows)) if _filled(rows[i]))
    elif named:
        header = max(named, key=lambda i: (_filled(rows[i]), rows[i] != rows[named[0]], -i))
    else:
        header = _likeliest_header(rows, top, [i for i in top if wordy(i)] if value_columns else [])
        if value_columns and _is_data(rows[header], value_columns):
            return None, header, [Note("warning", "The file has no header, so its columns are called V1, V2, ...")]
    below = header + 1
    if below < len(rows) - 1 and value_columns and _is_units(rows[below], rows[below + 1 :], value_columns):
        return header, below + 1, [Note("info", f"Row {below + 1} holds units or labels, not data, and went unread.")]
    return header, below, []


def _is_comment(row: Row) -> bool:
    return row[0].startswith("#") and row[0].strip() != "#"


def _likeliest_header(rows: list[Row], top: list[int], wordy: list[int]) -> int:
    # Words further down belong to the data, or to a second table.
    candidates = [i for i in wordy if top.index(i) < 12 and (i == top[0] or top.index(i) < len(top) / 2)]
    if not candidates:
        return top[0]
    after_gap = [i for i in candidates if i > top[0] and not _filled(rows[i - 1])]
    first = after_gap[0] if after_gap else candidates[0]
    if not after_gap and first > top[0] and _filled(rows[top[0]]) >= _filled(rows[first]) > 2 and top[0] not in wordy:
        return top[0]
    run = [i for n, i in enumerate(i for i in candidates if i >= first) if i == first + n]
    names = [i for i in run if not all(_UNIT.fullmatch(cell.strip()) for cell in rows[i])] or run
    return max(names, key=lambda i: (len({cell for cell in rows[i] if cell.strip()}), -i))


def _is_data(row: Row, value_columns: list[int]) -> bool:
    """Whether the first row is data, not names. Years and a count from 0 or 1 are common as names."""
    cells = [row[j].strip() for j in value_columns if j < len(row)]
    years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells)
    counting = len(cells) > 2 and any(cells == [str(n + i) for i in range(len(cells))] for n in (0, 1))
    return not years and not counting and all(cell_kind(cell) != "word" for cell in cells)


def _is_units(row: Row, body: list[Row], value_columns: list[int]) -> bool:
    kinds = [cell_kind(row[j]) for j in value_columns if j < len(row)]
    if "value" in kinds or "word" not in kinds:
        return False
    seen = {(j, folded(cell)) for other in body for j, cell in enumerate(other)}
    return not any((j, folded(cell)) in seen for j, cell in enumerate(row) if cell_kind(cell) == "word")


def _header_cells(header: Row | None, body: list[Row]) -> tuple[tuple[str, ...], int]:
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(header or [])
    if header is None:
        return tuple(f"V{j + 1}" for j in range(width)), width
    while len(header) > width and not header[-1].strip():
        header = header[:-1]
    if width == len(header) + 1 and _has_row_names([row for row in body if len(row) == width]):
        header = ["", *header]
    return tuple(header), max(width, len(header))


def _has_row_names(body: list[Row]) -> bool:
    """R writes a name before each row, and none above them."""
    names = [row[0] for row in body]
    if not any(row[-1].strip() for row in body) or len(set(names)) < len(names):
        return False
    if all(name.isdecimal() for name in names):
        return all(int(a) < int(b) for a, b in zip(names, names[1:], strict=False))  # noqa: RUF007
    return all(cell_kind(name) == "word" for name in names) and any(row[-1].strip() for row in body[:1])


def _number_format(
    body: list[Row], width: int, separator: str, given: Mark | None
) -> tuple[frozenset[Mark], Mark | None, frozenset[int]]:
    """The decimal marks that the sample proves, and the mark and columns with which pyarrow can parse it directly."""
    body = [row for row in body if len(row) == width and 2 * _filled(row) > width] or body
    columns = [Counter(row[j].translate(_NINES) for row in body if j < len(row)) for j in range(width)]
    numeric = [c for c in columns if 2 * sum(n for shape, n in c.items() if numbers.number_form(shape)) > c.total()]
    marks = frozenset(found.most_common(1)[0][0] for column in numeric if (found := numbers.evidence(column)))
    mark = given or (next(iter(marks)) if len(marks) == 1 else "." if separator == "," and not marks else None)
    plain = _PLAIN[mark] if mark else re.compile(r" *[-+]?\d+ *")

    def is_plain(column: Counter[str]) -> bool:
        shapes = [shape for shape in column if shape not in numbers.PLAIN_GAPS]
        return bool(shapes) and all(plain.fullmatch(shape) and not numbers.is_code(shape) for shape in shapes)

    return marks, mark, frozenset(j for j, column in enumerate(columns) if is_plain(column))

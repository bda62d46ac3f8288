"""What the first lines say of a text file: its separator, where its rows begin, and which columns are plain numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from regreport.errors import InputError
from regreport.reading import numbers
from regreport.reading.cells import NINES, Row, cell_kind, filled
from regreport.reading.header import Sample, header_cells, header_rows, names_and_labels
from regreport.reading.numbers import Mark
from regreport.reading.raw import Heading, Request, check_width, named_columns
from regreport.reading.sections import Sections
from regreport.reading.sources import Source
from regreport.reading.text import csv_rows, not_text
from regreport.results.base import Note
from regreport.wording import count, quoted

HEAD_BYTES = 2**20
_SAMPLE_LINES, _SAMPLE_CELLS = 200, 8_000
_SEPARATORS = {"tab": "\t", "\\t": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": " "}
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_FIGURES = re.compile(r"[-+$(]?\d[\d.,]*(?:$|[;,|\t ]\W*\d)")
# A float would lose a leading zero or a sixteenth digit.
_CODED = re.compile(r"\s*(0\d|\d{16})")
_QUOTED = r'"(?:[^"]|"")*+"'
_CLOSED = re.compile(rf'(?:{_QUOTED}(?=[,;|\s]|$)|[^"\r\n])*+(?:[\r\n]|$)')


@dataclass(frozen=True)
class Layout:
    heading: Heading
    separator: bytes
    padded: bool
    # A quote inside quotes is written \", as by R's write.table.
    escaped: bool
    # Rows may be wider than the header, if the cells beyond it are empty.
    width: int
    bytes_above: int
    plain_columns: frozenset[int]
    sections: Sections


def find_layout(head: bytes, source: Source, request: Request, remarks: Sequence[str]) -> Layout:
    name, skip = quoted(source.name), request.options.skip_rows
    if head[:4096].count(0) > len(head[:4096]) // 3 + 1 or head.startswith((b"PK\x03\x04", b"PAR1")):
        raise not_text(source.name)
    if not head.strip() and len(head) < HEAD_BYTES:
        raise InputError(f"{name} is empty: it has no header and no rows.")
    lines = [line[0] for line in islice(_LINE.finditer(head), min(skip or 0, len(head)) + _SAMPLE_LINES)]
    escaped = b"\\" in head and any(map(_is_escaped, head.splitlines()))
    text = [(line.replace(b'\\"', b'""') if escaped else line).decode(errors="replace") for line in lines]
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', text[0], re.IGNORECASE)
    text[0] = "\n" if declared and not skip else text[0]
    separator, text = _separator(text, request.options.sep or (declared[1] if declared else ""), skip or 0)
    rows, ends = _records(text, separator, skip or 0)
    if not any(map(filled, rows[skip or 0 :])):
        where = f"below row {skip}" if skip else f"in its first {_SAMPLE_LINES} lines"
        raise InputError(f"{name} has no rows {where}. --skip-rows says how many stand above the header.")
    check_width(max(map(len, rows)))

    block = header_rows(Sample(rows, skip or 0), skip, request.verbatim)
    first_line, body_line = (ends[i - 1] if i else 0 for i in (block.start, block.stop))
    sections = Sections(separator.encode(), lines[first_line:body_line], rows[: block.stop], rows[block.stop :])
    second = None if request.verbatim else sections.second_table(b"".join(lines[body_line:]))
    last_line = body_line + len(b"".join(lines[body_line:])[:second].splitlines())
    body = [row for row, end in zip(rows, ends, strict=True) if body_line < end <= last_line and filled(row)]
    names, labels = names_and_labels(rows[block.start : block.stop]) if block else (None, [])
    as_r_writes = separator in " \t" or all(line.startswith('"') for line in text[body_line:][:5])
    header, width = header_cells(names, body, as_r_writes)
    if width == 1 and header[0].count(",") and all(row[0].count(",") == header[0].count(",") for row in body[:5]):
        raise InputError(f"Each row of {name} is one cell inside quotes. Remove the quotes around the rows.")
    marks, mark, plain = _number_format(body, width, separator, request.options.decimal, source.format == "workbook")
    # A spreadsheet obeys a sep= line and does not show it.
    top, bottom = block.start + 1 - bool(declared), block.stop - bool(declared)
    notes = [Note("info", remark) for remark in remarks]
    if not block:
        notes.append(Note("warning", "The file has no header, so its columns are called V1, V2, ..."))
    elif (above := sum(map(bool, map(filled, rows[: block.start])))) and skip is None:
        text_above = f"The header is on row {top}; {count(above, 'line')} above it went unread."
        # Several rows of figures may be a table that was wanted.
        table_above = sum(list(map(cell_kind, row)).count("value") > 1 for row in rows[: block.start]) > 3
        notes.append(Note("warning", f"{text_above} See --skip-rows.") if table_above else Note("info", text_above))
    if len(block) > 1:
        notes.append(Note("info", f"Rows {top} to {bottom} hold names, units or labels, and are read as the header."))
    if names and len(header) > len(names):
        notes.append(Note("info", "The header is one name short, so the first column is read as R's row names."))
    bare = re.sub(rf"{_QUOTED}|NA\b|NaN|Inf|TRUE|FALSE|\de", "", "".join(text[first_line:last_line]))
    bare_na = bool(block) and not re.search(r"[^\W\d]", bare) and b'"NA"' not in head
    columns, header_row = named_columns(header, labels, request), top if block else None
    heading = Heading(header, columns, bottom, header_row, separator, marks, mark, bare_na=bare_na, notes=tuple(notes))
    padded, start = any(f'{separator} "' in line for line in text), sum(map(len, lines[:body_line]))
    return Layout(heading, separator.encode(), padded, escaped, width, start, plain, sections)


def _is_escaped(line: bytes) -> bool:
    text = line.decode(errors="replace") if b'\\"' in line else ""
    return not _CLOSED.match(text) and bool(_CLOSED.match(text.replace('\\"', '""')))


def _separator(text: list[str], given: str, skip: int) -> tuple[str, list[str]]:
    """The separator, and the lines as they are to be split by it."""
    separator = _SEPARATORS.get(given.lower(), given)
    if given and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
        raise InputError(f'--sep takes one ASCII character, "tab" or "space", not {quoted(separator)}.')
    for i in range(min(skip, len(text))):
        # A stray quote in a title must not swallow the table.
        if text[i].count('"') % 2 and not _CLOSED.match("".join(text[i : i + 20])):
            text[i] = text[i].replace('"', "")
    # Where runs of spaces align the numbers, a tab is one more space.
    if separator == " " or (not given and re.search(r"(?m)^ *[-\d.]+ {2,}[-\d.]+ ", "".join(text[-5:]))):
        text = [line.replace("\t", " ") for line in text]
    present = [each for each in dict.fromkeys(_SEPARATORS.values()) if any(each in line for line in text)]
    scores = {each: _separator_score(_records(text[skip:], each)[0]) for each in present if not given}
    return separator or (max(scores, key=scores.__getitem__) if any(scores.values()) else ","), text


def _records(lines: list[str], separator: str, above: int = 0) -> tuple[list[Row], list[int]]:
    """The first records, and how many lines have been used by the end of each."""
    text = re.sub(r" +(?=[\r\n]|\Z)", "", "".join(lines)) if separator == " " else "".join(lines)
    reader = csv_rows(text.encode(), separator.encode(), skip_padding=True)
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
    headed = any(len(row) >= max(2, width - 1) and not any(map(_FIGURES.match, row[:2])) for row in rows[:30])
    values = sum(row.count("value") for row in kinds) / sum(map(len, kinds))
    return agreeing / len(rows) + headed / 2 + values


def _number_format(
    body: list[Row], width: int, separator: str, given: Mark | None, from_cells: bool
) -> tuple[frozenset[Mark], Mark | None, frozenset[int]]:
    """The decimal marks that the sample proves, and the mark and columns with which pyarrow can parse it directly."""
    body = [row for row in body if len(row) == width and 2 * filled(row) > width] or body
    columns = [Counter(row[j].translate(NINES) for row in body if j < len(row)) for j in range(width)]
    numeric = (c for c in columns if 2 * sum(c[s] for s in c if cell_kind(s) in ("value", "amount")) > c.total())
    marks = frozenset(found.most_common(1)[0][0] for column in numeric if (found := numbers.evidence(column)))
    mark = given or (next(iter(marks)) if len(marks) == 1 else "." if separator == "," and not marks else None)
    plain = re.compile(rf" *[-+]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d+)? *" if mark else r" *[-+]?\d+ *")

    def is_plain(column: Counter[str]) -> bool:
        shapes = [shape for shape in column if shape not in numbers.PLAIN_GAPS]
        # A sheet's own numbers are never ambiguous, so 1.721 there is text that has to be judged.
        doubtful = any(_CODED.match(s) or (from_cells and numbers.is_ambiguous(s)) for s in shapes)
        return bool(shapes) and all(map(plain.fullmatch, shapes)) and not doubtful

    return marks, mark, frozenset(j for j, column in enumerate(columns) if is_plain(column))

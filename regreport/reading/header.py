"""Which of a file's first rows is its header, and what names it gives."""

import re
from collections import Counter
from itertools import pairwise

from regreport.engine.names import folded, matches, tidy
from regreport.reading.cells import Row, cell_kind, filled
from regreport.reading.numbers import UNITS
from regreport.reading.raw import Request
from regreport.results.base import Note

_UNIT = re.compile(rf"|:?-+:?|[(\[].*[)\]]|{UNITS}|[mgsht]|m2|years?|days?|min|units?|count|text", re.IGNORECASE)
_RULE = re.compile(r"\s*(:?-{3,}:?)?\s*")


def find_header(rows: list[Row], request: Request) -> tuple[int | None, int, list[Note]]:
    """The header's position, if there is one, and that of the first row after it and its units."""
    skip, hint = request.options.skip_rows, request.hint
    widths = sorted(filter(None, map(filled, rows[skip or 0 :])))
    usual = widths[len(widths) * 3 // 4]
    wide = [i for i, row in enumerate(rows) if 2 * filled(row) > usual and i >= (skip or 0)]
    kinds = {i: [cell_kind(cell) for cell in rows[i]] for i in wide}
    tallies = [Counter(k[j] for k in kinds.values() if j < len(k)) for j in range(max(len(rows[i]) for i in wide))]
    value_columns = [j for j, tally in enumerate(tallies) if tally["value"] and tally["value"] >= tally["word"] - 2]

    def wordy(i: int) -> bool:
        found = Counter(cell_kind(rows[i][j]) for j in value_columns if j < len(rows[i]))
        return found["word"] > found["value"]

    top = [i for i in wide[:40] if not _is_comment(rows[i])] or wide
    # A cell of the data may spell the wanted name too, so a row further down must also look like names.
    named = [
        i
        for i, row in enumerate(rows[: top[-1] + 1])
        if hint and filled(row) > 1 and (i <= top[0] or wordy(i)) and matches(hint, list(map(tidy, row)))
    ]
    if skip is not None:
        header = next(i for i in range(skip, len(rows)) if filled(rows[i]))
    elif named:
        header = max(named, key=lambda i: (i in top, filled(rows[i]) >= usual - 1, -i))
    else:
        header = _likeliest(rows, top, [i for i in top if wordy(i)])
        if _is_data(rows[header], rows[header + 1 :], value_columns):
            above = rows[header - 1] if header else []
            if not (above and above[0].startswith("#") and len(_unmarked(above)) == len(rows[header])):
                return None, header, [Note("warning", "The file has no header, so its columns are called V1, V2, ...")]
            header -= 1
    below = header + 1
    if below < len(rows) - 1 and _is_units(rows[below], rows[below + 1 :], value_columns, request.verbatim):
        return header, below + 1, [Note("info", f"Row {below + 1} holds units or labels, not data, and went unread.")]
    return header, below, []


def _is_comment(row: Row) -> bool:
    return row[0].startswith("#") and row[0].strip() != "#"


def _unmarked(row: Row) -> Row:
    """numpy writes its header as a comment."""
    return row[1:] if row[0] == "#" else [re.sub(r"^# (?!of )", "", row[0]), *row[1:]]


def _likeliest(rows: list[Row], top: list[int], wordy: list[int]) -> int:
    # Words further down belong to the data, or to a second table.
    candidates = [i for i in wordy if top.index(i) < 12 and (i == top[0] or top.index(i) < len(top) / 2)]
    if not candidates:
        return top[0]
    after_gap = [i for i in candidates if i > top[0] and not filled(rows[i - 1])]
    first = after_gap[0] if after_gap else candidates[0]
    if not after_gap and first > top[0] and filled(rows[top[0]]) >= filled(rows[first]) > 2 and top[0] not in wordy:
        return top[0]
    run = [i for n, i in enumerate(i for i in candidates if i >= first) if i == first + n]
    names = [i for i in run if not all(_UNIT.fullmatch(cell.strip()) for cell in rows[i])] or run
    return max(names, key=lambda i: (len({cell for cell in rows[i] if cell.strip()}), -i))


def _is_data(row: Row, body: list[Row], value_columns: list[int]) -> bool:
    """Whether the first row is data, not names. Rising years and a count from 0 or 1 are common as names."""
    if not value_columns:
        return 20 * body.count(row) > len(body)
    cells = [row[j].strip() for j in value_columns if j < len(row)]
    years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells)
    years = years and all(0 < abs(int(a) - int(b)) <= 10 for a, b in pairwise(cells))
    counting = len(cells) > 2 and any(cells == [str(n + i) for i in range(len(cells))] for n in (0, 1))
    return not years and not counting and all(cell_kind(cell) != "word" for cell in cells)


def _is_units(row: Row, body: list[Row], value_columns: list[int], keep_doubtful: bool) -> bool:
    if filled(row) and all(map(_RULE.fullmatch, row)):
        return True
    cells = [row[j].strip() for j in value_columns if j < len(row)]
    kinds = set(map(cell_kind, cells))
    if "value" in kinds or "word" not in kinds or any(re.match(r"[<>~≤≥]|\d+\+", cell) for cell in cells):
        return False
    if keep_doubtful:
        return all(map(_UNIT.fullmatch, cells))
    seen = {(j, folded(cell)) for other in body for j, cell in enumerate(other)}
    return not any((j, folded(cell)) in seen for j, cell in enumerate(row) if cell_kind(cell) == "word")


def header_cells(header: Row | None, body: list[Row], as_r_writes: bool) -> tuple[tuple[str, ...], int]:
    """The header's cells, and how wide the rows are."""
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(header or [])
    if header is None:
        return tuple(f"V{j + 1}" for j in range(width)), width
    if header[0] != "#" or len(header) == width + 1:
        header = _unmarked(header)
    while len(header) > width and not header[-1].strip():
        header = header[:-1]
    if as_r_writes and width == len(header) + 1 and _has_row_names([row for row in body if len(row) == width]):
        header = ["", *header]
    return tuple(header), max(width, len(header))


def _has_row_names(body: list[Row]) -> bool:
    """R writes a name before each row and none above them, and it leaves no cell empty."""
    names = [row[0] for row in body]
    if not all(row[-1].strip() for row in body) or len(set(names)) < len(names):
        return False
    return all(name.isdecimal() or cell_kind(name) == "word" for name in names)

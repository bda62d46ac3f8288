"""Where a table ends because another begins."""

import re

import numpy as np

from regreport.engine.names import folded
from regreport.reading import numbers
from regreport.reading.cells import Row, cell_kind, filled
from regreport.reading.text import csv_rows, open_quote

CONTEXT_BYTES = 2**15
_FIGURE = re.compile(r"\W{0,3}(?!(19|20)\d\d$)\d")
_CONTINUED = re.compile(r"\b(page|seite|p[aá]gina)\b|\bcont(inued|'?d|\.)|계속", re.IGNORECASE)


class Sections:
    def __init__(self, separator: bytes, header: list[bytes], above: list[Row], body: list[Row]) -> None:
        """`header` has the header's lines, and `above` all the rows that stand above the `body` of data."""
        valued = [row for row in body if any(map(_FIGURE.match, row)) and any(row[1:])]
        self.separator, self.header = separator, {line.rstrip(b"\r\n") for line in header}
        # Only numbers can tell rows of data from titles.
        self.has_figures = 2 * len(valued) > sum(map(any, body))
        self.above = {folded(cell) for row in above for cell in row}
        self.words = {folded(cell) for row in valued for cell in row if self.has_figures}

    def second_table(self, text: bytes) -> int | None:
        """The offset of the first run of lines without numbers after which the table does not continue."""
        separator = re.escape(self.separator)
        rest = rb"[^%b\r\n]*+" % separator
        # Years may be names, and a title of one cell may begin with a number.
        cell = rb'(?:"?(?:19|20)\d\d"?|(?![ "]*[-+$(]?[.,]?\d)%b)' % rest
        wordy = rb"%b(?:%b%b)*+" % (cell, separator, cell) if self.has_figures else rb'[ "%b]*+' % separator
        line = rb"(?:%b)(?:\r\n?|\n)" % b"|".join([*map(re.escape, self.header), wordy, b"%b%b*+" % (rest, separator)])
        for run in re.finditer(rb"(?:\r\n?+|\n)((?:%b)++)(?=.)" % line, text):
            start, end = run.span(1)
            if len(run[1].splitlines()) > 1 and run[1].strip(b' "\r\n' + self.separator):
                before, after = text[max(0, start - CONTEXT_BYTES) : start], text[end : end + CONTEXT_BYTES]
                if self._breaks(run[1], before, after) and open_quote(text, start, self.separator) is None:
                    return start
        return None

    def _breaks(self, run: bytes, before: bytes, after: bytes) -> bool:
        rows, above, below = (list(csv_rows(text, self.separator, True)) for text in (run, before, after))
        lines = [[folded(cell) for cell in row if cell.strip()] for row in rows if filled(row) and row[0][:1] != "#"]
        last: Row = next(filter(filled, reversed(rows)), [])
        is_names = lines and len(last) >= filled(below[0]) and 2 * len(lines[-1]) > max(2, filled(below[0]))
        names = lines.pop() if is_names else []
        new = (row for row in lines if any(c not in self.above and c not in self.words for c in row))
        titles = [" ".join(row) for row in new if 2 * len(row) <= len(below[0]) + 1]
        gap, same = not all(map(filled, rows)), set(run.splitlines()) & self.header
        if any(map(_CONTINUED.search, titles)) or (same and titles):
            return not any(map(_CONTINUED.search, titles))
        if same or not names:
            return gap and bool(same or titles) and _differ_in_size(above[-20:], below[:20])
        known = any(name in self.words or cell_kind(name) == "gap" for name in names)
        return (gap or bool(titles)) and len(set(names)) == len(names) and not known


def _differ_in_size(above: list[Row], below: list[Row]) -> bool:
    """Whether the numbers of half the columns jump fourfold, as from monthly figures to yearly ones."""

    def size(rows: list[Row], j: int) -> float:
        forms = ((row[j], numbers.number_form(row[j])) for row in rows if j < len(row))
        sizes = [abs(float(numbers.plain_text(cell, f.marks[0]))) for cell, f in forms if f and numbers.is_plain(cell)]
        return float(np.mean(sizes)) if len(sizes) > 2 else 0.0

    pairs = [pair for j in range(len(below[0])) if all(pair := (size(above, j), size(below, j)))]
    return 2 * sum(max(pair) > 4 * min(pair) for pair in pairs) >= len(pairs) > 0

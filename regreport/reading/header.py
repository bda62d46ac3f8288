"""Which of a file's first rows are its header, and what names they give. No model has a say in that."""

import re
from collections import Counter
from itertools import pairwise, takewhile, zip_longest

from regreport.engine.names import folded, tidy
from regreport.reading.cells import Row, cell_kind, filled
from regreport.reading.dates import is_date

# What stands under names and is none: units, rules, and the fillers of survey tools.
_UNIT = re.compile(
    r"|:?-+:?|[(\[{].*[)\]}]|\S{0,3}[/%‰°^²³$€£¥₩℃㎡]\S{0,4}|[kcmµ]?[mgls][23]?|[ht]|usd|eur|gbp|kwh?|mph|lbs?|ft|pp[mb]"
    r"|deg ?[cf]?|years?|days?|min|sec|units?|count|text|(?-i:[kmM]?(?:V|A|W|Hz|Pa))",
    re.IGNORECASE,
)
_FILLER = re.compile(r"(Open-Ended )?Response|:?-{3,}:?|\{.*\}|Unnamed: \d+_level_\d")
_BOUND = re.compile(r"[<>~≤≥].*|\d+\+|[\d.,]+ ?\w{1,3}")
_YEAR = re.compile(r"(19|20)\d\d")
_PERIOD = re.compile(r"(19|20)\d\d\.[01]\d")
# Up to this many rows of figures, above a gap and another header, are a summary and not the table.
_PREAMBLE_ROWS = 12


class Sample:
    """A file's first rows, and what each column mostly holds."""

    def __init__(self, rows: list[Row], skip: int) -> None:
        # A gap after many rows of figures may end the table, and what follows must not speak for it.
        figures = ((row, list(map(cell_kind, row[:20])).count("value")) for row in rows[skip:])
        marks = "".join("v" if n > 1 else "." if filled(row) else "-" for row, n in figures)
        rows = rows[: skip + end.end()] if (end := re.search(f"v{{{_PREAMBLE_ROWS}}}-", marks)) else rows
        widths = sorted(filter(None, map(filled, rows[skip:])))
        self.rows = rows
        self.wide = [i for i in range(skip, len(rows)) if 2 * filled(rows[i]) > widths[len(widths) * 3 // 4]]
        columns = zip_longest(*(rows[i] for i in self.wide), fillvalue="")
        self.tallies = [Counter(map(cell_kind, column)) for column in columns]
        values = [tally["value"] + tally["amount"] * (tally["amount"] > 1) for tally in self.tallies]
        self.value_columns = [j for j, n in enumerate(values) if n and n >= self.tallies[j]["word"] - 2]

    def kinds(self, i: int) -> Counter[str]:
        """What the row holds in the columns of values."""
        found = ((j, cell_kind(self.rows[i][j])) for j in self.value_columns if j < len(self.rows[i]))
        return Counter(k if k != "amount" else "value" if self.tallies[j][k] > 1 else "word" for j, k in found)

    def is_wordy(self, i: int) -> bool:
        return (kinds := self.kinds(i))["word"] > kinds["value"]

    def is_foreign(self, i: int) -> bool:
        """Whether the row holds words where the other rows hold values or levels, and none that they hold."""
        row, kinds = self.rows[i], self.kinds(i)
        if kinds["value"] or any(_BOUND.fullmatch(row[j].strip()) for j in self.value_columns if j < len(row)):
            return False
        others = [self.rows[k] for k in self.wide if k > i and self.rows[k] != row and not self.is_wordy(k)]
        columns = list(zip_longest(*others, fillvalue=""))
        seen = {j: set(map(folded, columns[j])) for j, cell in enumerate(row[: len(columns)]) if cell.strip()}
        words = [j for j in seen if cell_kind(row[j]) == "word"]
        levels = sum(5 * len(seen[j]) <= len(others) for j in words)
        recurs = any(folded(row[j]) in seen[j] for j in words)
        return not recurs and bool(kinds["word"] or (levels > max(1, len(words) / 2) and not _is_terse(row)))


def header_rows(sample: Sample, skip: int | None, keep_doubtful: bool) -> range:
    """The rows of the header. If there are none, the range starts where the data do."""
    rows = sample.rows
    first = _names_row(sample) if skip is None else next(i for i in range(skip, len(rows)) if filled(rows[i]))
    if skip is None and _is_data(sample, first):
        above = rows[first - 1] if first else [""]
        commented = above and above[0].startswith("#") and len(_unmarked(above)) == len(rows[first])
        return range(first - bool(commented), first)
    end = first + 1
    while end < min(len(rows) - 1, first + 5) and _continues_header(sample, end, keep_doubtful):
        end += 1
    while skip is None and first and not _is_whole(rows[first]) and _may_span(rows[first - 1], rows[first]):
        first -= 1
    return range(first, end)


def _names_row(sample: Sample) -> int:
    rows = sample.rows
    top = [i for i in sample.wide if not rows[i][0].startswith("#") or rows[i][0].strip() == "#"] or sample.wide
    data = [i for i in top[:100] if (kinds := sample.kinds(i))["value"] and not kinds["word"]]
    # Words further down belong to the data, or to a second table.
    end = data[min(_PREAMBLE_ROWS, len(data) // 2)] if data else top[0] + 1
    wordy = [i for i in top if i < end and sample.is_wordy(i)]
    wordy = [i for i in wordy if i == wordy[0] or (sample.is_foreign(i) and rows[i] != rows[wordy[0]])]
    if not (wordy := [i for i in wordy if not _is_units(rows[i])] or wordy):
        pairs = list(takewhile(lambda i: filled(rows[i]) < 3, top))
        return top[len(pairs)] if 1 < len(pairs) < len(top) / 2 and filled(rows[top[-1]]) > 2 else top[0]
    after_gap = [i for i in wordy if i > top[0] and not filled(rows[i - 1])]
    first = after_gap[-1] if after_gap else wordy[0]
    if not after_gap and filled(rows[top[0]]) >= filled(rows[first]) > 2 and not sample.is_wordy(top[0]):
        return top[0]
    body = next((i for i in data if i > first), len(rows) - 1)
    fit = {i: filled(rows[i]) * (filled(rows[i]) <= len(rows[body])) for i in wordy if i == first or first < i < body}
    run = [i for i in fit if fit[i] == max(fit.values())]
    # Names come before their units and labels, but after facts such as "Station,Oslo".
    plain = all(_is_terse(rows[i]) and not any(c and _UNIT.fullmatch(c) for c in rows[i]) for i in run[1:])
    return run[-1] if plain and (len(run) > 2 or fit[run[0]] < 3) else run[0]


def _is_data(sample: Sample, i: int) -> bool:
    """Rising years, other periods and a count from 0 or 1 are common as names."""
    row, body = sample.rows[i], sample.rows[i + 1 :]
    if not sample.value_columns:
        return 20 * body.count(row) > len(body)
    cells = [row[j].strip() for j in sample.value_columns if j < len(row)]
    least = 0 if body and sample.is_wordy(i + 1) else 1
    years = all(map(_YEAR.fullmatch, cells)) and all(least <= abs(int(a) - int(b)) <= 10 for a, b in pairwise(cells))
    counting = len(cells) > 2 and any(cells == [str(n + k) for k in range(len(cells))] for n in (0, 1))
    first, *others = ([_is_period(each[j]) for j in sample.value_columns if j < len(each)] for each in [row, *body[:3]])
    periods = len(first) > 1 and all(first) and not any(map(all, others))
    return not (years or counting or periods or sample.kinds(i)["word"])


def _continues_header(sample: Sample, i: int, keep_doubtful: bool) -> bool:
    above, row = sample.rows[i - 1], sample.rows[i]
    cells = [cell.strip() for cell in row if cell.strip()]
    if not cells or row[0].startswith("#"):
        return False
    values, below = sample.kinds(i)["value"], {cell.strip() for other in sample.rows[i + 1 : i + 50] for cell in other}
    # A survey tool's own marks settle it, whatever the questions and choices look like.
    filler = any(_FILLER.fullmatch(cell) and cell not in below for cell in cells)
    if (filler and not (values and row[0])) or "".join(sample.rows[i + 1]).startswith('{"ImportId"'):
        return True
    # Offices number their columns, where a row of data would have its words.
    if _is_numbering(row) and (not row[-1].isdecimal() or len(sample.value_columns) < len(row)):
        return True
    if not _is_whole(above) and len(row) == len(above):
        years = values > 1 and _has_only_years(row) and not all(map(_has_only_years, sample.rows[i + 1 : i + 4]))
        # The choices under a question recur as its answers.
        unnamed = [cell for name, cell in zip(above, row, strict=True) if not name.strip()]
        if years or (not values and not row[0] and 0 in sample.value_columns and unnamed and all(unnamed)):
            return True
    if not sample.is_foreign(i) or (len(cells) == 1 and len(row) < len(above)):
        return False
    # A row that is to be predicted may hold anything, so there only what is plainly a header counts.
    return not keep_doubtful or _is_units(row) or not _is_whole(above) or not _is_terse(row)


def _is_whole(row: Row) -> bool:
    """Whether it tells every column from the others. Row names have no name."""
    cells = "\0".join(map(tidy, row)).strip("\0").split("\0")
    return all(cells) and len(set(cells)) == len(cells) and filled(row[:2] + row[-1:]) == len(row[:2]) + 1


def _may_span(above: Row, row: Row) -> bool:
    titled = not filled(above[1:]) or above[0].rstrip().endswith(":") or above[0].startswith("#")
    return len(above) == len(row) and not titled and _has_only_years(above)


def _has_only_years(row: Row) -> bool:
    return all(cell_kind(cell) != "value" or _YEAR.fullmatch(cell.strip()) for cell in row)


def _is_period(cell: str) -> bool:
    return bool(_PERIOD.fullmatch(cell.strip())) or is_date(cell)


def _is_numbering(row: Row) -> bool:
    return len(row) > 2 and [cell.strip(" ()[]") for cell in row] == [str(j + 1) for j in range(len(row))]


def _is_units(row: Row) -> bool:
    return all(_UNIT.fullmatch(cell.strip()) for cell in row) or _is_numbering(row)


def _is_terse(row: Row) -> bool:
    return sum(len(cell.split()) for cell in row) < 2.5 * filled(row)


def _unmarked(row: Row) -> Row:
    """numpy writes its header as a comment."""
    return row[1:] if row[0] == "#" else [re.sub(r"^# (?!of )", "", row[0]), *row[1:]]


def names_and_labels(block: list[Row]) -> tuple[Row, Row]:
    """The row that best tells the columns apart names them. Where it does not, the other rows join in."""
    if len(block) < 2:
        return block[0], []
    block = [row for row in block if not _is_units(row)] or block[:1]
    columns = [
        ["" if i and _FILLER.fullmatch(cell.strip()) else tidy(cell) for i, cell in enumerate(column)]
        for column in zip_longest(*block, fillvalue="")
    ]
    whole = [row for row in block if filled(row) == sum(map(any, columns)) and (_is_whole(row) or row is block[0])]
    if whole and (_is_whole(whole[0]) or not _is_terse(block[:2][-1])):
        names = next(filter(_is_terse, whole), whole[0]) if _is_terse(whole[-1]) and len(whole) == 2 else whole[0]
        if names is block[0] or len(whole) > 1:
            return names, next((row for row in block if row is not names and not _is_terse(row)), [])
    for left, column in pairwise(columns):
        # An empty cell above a name is the rest of a merged one to its left.
        for i in range(len(block) - 1):
            if not column[i] and any(column[i + 1 :]) and any(left[i + 1 :]) and column[:i] == left[:i]:
                column[i] = left[i]
    paths = [list(dict.fromkeys(filter(None, column))) or [""] for column in columns]
    lowest, labels = Counter(path[-1] for path in paths), [" ".join(path) for path in paths]
    return [path[-1] if lowest[path[-1]] == 1 else " ".join(path) for path in paths], labels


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
    return all(name.isdecimal() or cell_kind(name) in ("word", "amount") for name in names)

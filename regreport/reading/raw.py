"""What every kind of file is first turned into: chunks of float, time or text columns."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from regreport import limits
from regreport.engine.names import Header, all_matches, level_matches, matches, tidy
from regreport.engine.summaries import Array
from regreport.engine.table import ColumnInfo
from regreport.errors import InputError
from regreport.options import Options
from regreport.reading.numbers import Mark
from regreport.results.base import Note
from regreport.results.model import Input

Oddity = Literal["empty", "text", "header", "short", "cut", "total", "second"]
# Which file a chunk is from, and which of its chunks it is.
Key = tuple[int, int]


@dataclass(frozen=True)
class Request:
    """How a table is to be read."""

    options: Options
    # The target, or another name that the table is known to hold.
    hint: str | None = None
    # Words for the columns whose levels are needed, whatever else those columns serve as.
    levelled: tuple[str, ...] = ()
    # If given, columns that might name units or times are kept too: first those whose names this accepts.
    telling: Callable[[str], bool] | None = None
    # Columns that a saved model needs, which must be read as they were in training.
    inputs: tuple[Input, ...] = ()
    # Picks the columns that only tell units apart. They are numbers only where that loses nothing.
    ids: Callable[[Header], Collection[str]] | None = None
    # Keep every row and its text, for a copy of the file with predictions added.
    verbatim: bool = False
    # What a first reading found out: columns that only seemed plain numbers.
    as_text: frozenset[str] = frozenset()
    # How the first file spells the names that a later one has in another case.
    spellings: Mapping[str, str] = field(default_factory=dict)
    # The positions of each block's total rows.
    totals: Mapping[Key, Sequence[int]] = field(default_factory=dict)
    # For each column, the values that turned out to stand for gaps, and how many rows have each.
    gaps: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    # Small files that were read together may have totals of their own.
    apart: bool = False
    # For each file with a second table, how many chunks hold the first.
    ends: Mapping[int, int] = field(default_factory=dict)

    @property
    def for_first_release(self) -> bool:
        """Whether the model has format version 1, which read totals, zones, durations and percents as stored."""
        return bool(self.inputs) and all(each.unit is None for each in self.inputs)

    def groups(self, names: Collection[str]) -> list[str]:
        """The columns that may have any number of levels."""
        return all_matches([*self.options.absorb, self.options.cluster or ""], names)

    def na(self, name: str = "") -> tuple[str, ...]:
        """What means missing in every column, or in this one."""
        saved = (gap for each in self.inputs if each.gaps and matches(each.name, [name]) for gap in each.gaps)
        own = (gap for gap in (*self.gaps.get(name, ()), *saved) if not self.keeps(gap))
        return (*_pieces(self.options.na), *own)

    def keeps(self, value: str) -> bool:
        return bool(self.options.not_na and level_matches(value, _pieces(self.options.not_na)))


def _pieces(values: Sequence[str]) -> tuple[str, ...]:
    """Each value, whole and in its comma-separated pieces. "-200,0" can only be meant whole."""
    pieces = (piece for value in values if not re.fullmatch(r"-?\d+,0+", value) for piece in value.split(","))
    return tuple(dict.fromkeys(value.strip() for value in (*values, *pieces)))


@dataclass(frozen=True)
class Heading:
    """What is known of a file before its rows are read."""

    cells: tuple[str, ...]
    # What the file itself declares of each column. Its kind is empty unless that is a category.
    columns: Mapping[str, ColumnInfo]
    rows_above: int = 1
    header_row: int | None = None
    separator: str | None = None
    marks: frozenset[Mark] = frozenset()
    plain_mark: Mark | None = "."
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)
    # Text is in quotes and NA is not, as R writes a gap.
    bare_na: bool = False
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Chunk:
    """Rows of a file as float, time or text columns, and what was met on the way."""

    key: Key
    heading: Heading
    records: int
    # Positions among the chunk's records. The row numbers follow once earlier chunks are counted.
    positions: Array
    columns: Mapping[str, Any]
    text: Sequence[Any] = ()
    oddities: Mapping[Oddity, Array] = field(default_factory=dict)
    encoding: str | None = None
    # A position, and what is wrong with the row there.
    fault: tuple[int, str] | None = None

    @property
    def nbytes(self) -> int:
        return int(sum(array.nbytes for array in (self.positions, *self.columns.values(), *self.text)))


Chunks = Iterator[Callable[[], Chunk]]


def with_gaps(column: Any, gaps: Array) -> Any:
    if pa.types.is_dictionary(column.type):
        return pc.if_else(gaps, "", column.dictionary_decode()).dictionary_encode()
    return pc.if_else(gaps, None, column)


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise InputError(f"The file has {columns:,} columns, and the limit is {limits.COLUMNS:,}.")


def named_columns(cells: Sequence[str], labels: Sequence[str], request: Request) -> dict[str, ColumnInfo]:
    """A name for each column: "column 3" where it has none, and "km (1)", "km (2)" where two share one."""
    given = [request.spellings.get(tidy(cell), tidy(cell)) or f"column {j + 1}" for j, cell in enumerate(cells)]
    occurrences, last, columns = Counter(given), Counter[str](), {}
    for name, cell, label in zip_longest(given, cells, [tidy(each) or None for each in labels[: len(cells)]]):
        unique = name
        while occurrences[name] > 1 and unique in occurrences:
            last[name] += 1
            unique = f"{name} ({last[name]})"
        columns[unique] = ColumnInfo(unique, "empty", unnamed=not tidy(cell), label=label if label != unique else None)
    return columns

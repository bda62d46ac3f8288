"""What every kind of file is first turned into: blocks of float, time or text columns."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from regreport import limits
from regreport.engine.names import tidy
from regreport.engine.summaries import Array
from regreport.errors import InputError
from regreport.options import Options
from regreport.reading.numbers import Mark
from regreport.results.base import Note
from regreport.results.model import Input

Oddity = Literal["empty", "text", "header", "short", "cut", "total"]


@dataclass(frozen=True)
class Request:
    """How a table is to be read."""

    options: Options
    # A name that the header is known to hold.
    hint: str | None = None
    # Words for the columns whose levels are needed, whatever else those columns serve as.
    levelled: tuple[str, ...] = ()
    # If given, columns that might name units or times are kept too: first those whose names this accepts.
    telling: Callable[[str], bool] | None = None
    # Columns that a saved model needs, which must be read as they were in training.
    inputs: tuple[Input, ...] = ()
    # Keep every row and its text, for a copy of the file with predictions added.
    verbatim: bool = False
    # What a first reading found out: columns that only seemed plain numbers.
    as_text: frozenset[str] = frozenset()
    # How the first file spells the names that a later one has in another case.
    spellings: Mapping[str, str] = field(default_factory=dict)
    # The positions of each block's total rows.
    totals: Mapping[tuple[int, int], Sequence[int]] = field(default_factory=dict)


@dataclass(frozen=True)
class RawBlock:
    key: tuple[int, int]
    # Positions among the chunk's records. The row numbers follow once earlier chunks are counted.
    positions: Array
    columns: Mapping[str, Any]
    text: Sequence[Any] = ()

    @property
    def nbytes(self) -> int:
        return int(sum(array.nbytes for array in (self.positions, *self.columns.values(), *self.text)))


@dataclass(frozen=True)
class Heading:
    """What is known of a file before its rows are read."""

    cells: tuple[str, ...]
    names: tuple[str, ...]
    rows_above: int = 1
    header_row: int | None = None
    separator: str | None = None
    marks: frozenset[Mark] = frozenset()
    plain_mark: Mark | None = "."
    categories: frozenset[str] = frozenset()
    orders: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Chunk:
    """One block as it was parsed, and what was met on the way."""

    block: RawBlock
    heading: Heading
    records: int
    encoding: str | None = None
    oddities: Mapping[Oddity, Array] = field(default_factory=dict)
    # A position, and what is wrong with the row there.
    fault: tuple[int, str] | None = None


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise InputError(f"The file has {columns:,} columns, and the limit is {limits.COLUMNS:,}.")


def unique_names(cells: Sequence[str], spellings: Mapping[str, str]) -> tuple[str, ...]:
    """A name for each column: "column 3" where it has none, and "km (1)", "km (2)" where two share one."""
    given = [tidy(cell) or f"column {j + 1}" for j, cell in enumerate(cells)]
    given = [spellings.get(name, name) for name in given]
    occurrences, taken, names = Counter(given), set(given), []
    last: Counter[str] = Counter()
    for name in given:
        unique = name
        while occurrences[name] > 1 and unique in taken:
            last[name] += 1
            unique = f"{name} ({last[name]})"
        taken.add(unique)
        names.append(unique)
    return tuple(names)

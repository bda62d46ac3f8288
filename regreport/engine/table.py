"""A typed table: blocks of numbers and level codes, and what is known about each column."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from regreport import limits
from regreport.engine.blocks import Blocks
from regreport.engine.names import Header, tidy
from regreport.engine.summaries import Array, Examples, Tally
from regreport.errors import InputError
from regreport.results.base import Note
from regreport.wording import count, exact, listed, quoted

Kind = Literal["numeric", "categorical", "date", "text", "empty"]
# A row's id holds its file's position above its row number.
FILE_SHIFT = 40


@dataclass(frozen=True)
class Block:
    """Numbers and dates (in days since 1970) are floats with NaN for a gap; categories are codes with -1."""

    index: int
    rows: Array
    order: Array
    columns: Mapping[str, Array]
    # The cells as they were written, for `predict` to copy. Taking rows leaves them behind.
    text: Sequence[Any] = ()

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Array | slice) -> "Block":
        columns = {name: values[which] for name, values in self.columns.items()}
        return Block(self.index, self.rows[which], self.order[which], columns)

    def where(self, keep: Array) -> "Block":
        return self if keep.all() else self[np.flatnonzero(keep)]

    def only(self, kept: Iterable[str]) -> "Block":
        return replace(self, columns={name: self.columns[name] for name in kept})

    def with_column(self, name: str, values: Array) -> "Block":
        return replace(self, columns={**self.columns, name: values})

    @property
    def nbytes(self) -> int:
        return sum(values.nbytes for values in (self.rows, self.order, *self.columns.values(), *self.text))

    @staticmethod
    def joined(blocks: Sequence["Block"], index: int = 0) -> "Block":
        columns = {name: np.concatenate([block.columns[name] for block in blocks]) for name in blocks[0].columns}
        rows, order = np.concatenate([b.rows for b in blocks]), np.concatenate([b.order for b in blocks])
        return Block(index, rows, order, columns)


def levels_key(name: str) -> str:
    """Where a block keeps a column's level codes, if the column also serves as a number."""
    return "\0" + name


def is_missing(values: Array) -> Array:
    missing: Array = np.isnan(values) if values.dtype.kind == "f" else values < 0
    return missing


@dataclass(frozen=True)
class ColumnInfo:
    name: str
    kind: Kind
    present: int = 0
    missing: int = 0
    low: float = np.nan
    high: float = np.nan
    two_valued: bool = False
    whole: bool = False
    rising: bool = False
    levels: tuple[str, ...] = ()
    counts: tuple[int, ...] = ()
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    unnamed: bool = False
    # What the file calls it in words, such as a survey's question.
    label: str | None = None
    # The levels stand in an order that the source declares, and `ordered` says that it runs from low to high.
    own_order: bool = False
    ordered: bool = False
    # It is the named index of the frame that a Parquet file was saved from.
    is_index: bool = False
    # What follows its numbers, such as kg.
    unit: str = ""
    # The codes, words and marks that were taken for gaps, beyond those of --na.
    gaps: tuple[str, ...] = ()
    # The columns that it was put together from, if it is not in the file.
    parts: tuple[str, ...] = ()
    # The levels were stored as numbers, so their spelling is not known.
    by_value: bool = False
    # Why a column that is largely numbers was not read as numbers.
    not_numeric: str | None = None
    odd_cells: tuple[str, ...] = ()
    # Values that were kept though they look like codes for missing, and how many rows have each.
    likely_codes: Mapping[float, int] = field(default_factory=dict)
    # An ambiguity that stops any run that uses the column.
    problem: str | None = None
    notes: tuple[Note, ...] = ()

    def shown(self, value: float) -> str:
        if self.kind == "categorical":
            return self.levels[int(value)]
        return date_text(value) if self.kind == "date" else exact(value)


def column_notes(columns: Sequence[ColumnInfo]) -> list[Note]:
    return code_notes(columns) + [note for info in columns for note in info.notes]


def code_notes(columns: Sequence[ColumnInfo]) -> list[Note]:
    """One warning for each likely code for missing that any of the columns has."""
    notes = []
    for code in dict.fromkeys(code for info in columns for code in info.likely_codes):
        where = (f"{c.name} ({count(c.likely_codes[code], 'row')})" for c in columns if code in c.likely_codes)
        text = f"{exact(code)} stands well apart from the other values of {listed(where, 15)}."
        notes.append(
            Note("warning", f"{text} If it is a code for missing, the results are wrong: add --na={exact(code)}.")
        )
    return notes


def date_text(days: float) -> str:
    return str(np.datetime64(round(days * 86400), "s")).removesuffix("T00:00:00").replace("T", " ")


@dataclass(frozen=True)
class Origin:
    """Where a table came from, and how it was read."""

    files: tuple[str, ...]
    sha256: Callable[[], str]
    format: str
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None

    def row_number(self, row: int) -> int:
        return int(row) % (1 << FILE_SHIFT)

    def row_file(self, row: int) -> str | None:
        return self.files[int(row) >> FILE_SHIFT] if len(self.files) > 1 else None

    def row_key(self, row: int) -> str:
        """The row as --exclude-rows takes it."""
        file = self.row_file(row)
        return f"{file}:{self.row_number(row)}" if file else str(self.row_number(row))

    def rows_text(self, rows: Examples[int] | Sequence[int]) -> str:
        first, count = (rows.first, rows.count) if isinstance(rows, Examples) else (rows, len(rows))
        return f"{'row' if count == 1 else 'rows'} {listed(map(self.row_key, first), total=count)}"


@dataclass(frozen=True)
class Table:
    blocks: Blocks[Block]
    columns: Mapping[str, ColumnInfo]
    rows: int
    origin: Origin
    # The header also names the columns that were not needed, and so not typed.
    header: Header
    notes: tuple[Note, ...] = ()
    # Columns that the blocks hold only in case they name units or times. Those of free text hold its hash.
    bystanders: Mapping[str, ColumnInfo] = field(default_factory=dict)
    # How many more rows were read, which --where left out.
    unselected: int = 0

    def where(self, keep: Callable[[Block], Array]) -> "Table":
        """Some of the rows, with each column's gaps and levels counted among them alone."""
        blocks = self.blocks.view(lambda block: block.where(keep(block))).stored()
        sizes = {name: len(info.levels) for name, info in self.columns.items() if info.kind not in ("text", "empty")}

        def counted(block: Block) -> dict[str, Array]:
            """The gaps, and then the rows at each level."""
            codes = {n: block.columns[n] + 1 if size else ~is_missing(block.columns[n]) for n, size in sizes.items()}
            return {name: np.bincount(codes[name], minlength=max(size, 1) + 1) for name, size in sizes.items()}

        columns = dict(self.columns)
        for name, counts in blocks.summarise(counted).items():
            missing, *present = counts.tolist()
            columns[name] = replace(
                columns[name], missing=missing, present=sum(present), counts=tuple(present[: sizes[name]])
            )
        return replace(self, blocks=blocks, columns=columns, rows=blocks.summarise(len))

    def levels_of(self, name: str) -> tuple["Table", str]:
        """The table with a column as categories, and the key of their codes. A column of numbers stays beside them."""
        if self.columns[name].kind == "categorical":
            return self, name
        key = levels_key(name)
        return self if key in self.columns else self.as_categorical(name, key), key

    def as_categorical(self, name: str, new_name: str | None = None, most: float = limits.LEVELS) -> "Table":
        """The table with a column of numbers or dates turned into categories, in their natural order."""
        info, new_name = self.columns[name], new_name or name
        if info.kind == "categorical":
            return self
        if new_name == name and (spelt := self.columns.get(key := levels_key(name))) and spelt.kind == "categorical":
            blocks = self.blocks.view(lambda block: block.with_column(name, block.columns[key]))
            return replace(self, blocks=blocks, columns={**self.columns, name: spelt})
        if info.kind == "text":
            raise InputError(f"{quoted(info.name)} has more than {limits.LEVELS:,} levels, which is the limit.")
        values, counts = distinct_values(self.blocks, name)
        if len(values) > most:
            raise InputError(f"{quoted(name)} has {len(values):,} levels, and the limit is {most:,}.")
        levels = tuple(map(info.shown, values.tolist()))
        if len(set(levels)) < len(levels):
            levels = tuple(repr(value).removesuffix(".0") for value in values.tolist())

        def coded(block: Block) -> Block:
            cells = block.columns[name]
            return block.with_column(new_name, np.where(np.isnan(cells), -1, np.searchsorted(values, cells)))

        changed = replace(info, kind="categorical", levels=levels, counts=tuple(counts.tolist()), by_value=True)
        return replace(self, blocks=self.blocks.view(coded), columns={**self.columns, new_name: changed})

    def with_value_labels(self, name: str, labels: Mapping[Any, str], ordered: bool) -> "Table":
        """The table with a column of codes as categories, which are called by their labels."""
        values = self.columns[name].levels or distinct_values(self.blocks, name)[0].tolist()
        info = (table := self.as_categorical(name, most=np.inf)).columns[name]
        texts = {code: tidy(labels.get(value, "")) or code for value, code in zip(values, info.levels, strict=True)}
        shared = Counter(texts.values())
        levels = tuple(text if shared[text] == 1 else f"{text} ({code})" for code, text in texts.items())
        # Surveys code yes as 1 and no as 2, which ranks nothing.
        info = replace(info, levels=levels, own_order=True, ordered=ordered and len(levels) > 2)
        info = replace(info, by_value=False, decimal=None, likely_codes={})
        return replace(table, columns={**table.columns, name: info})


def distinct_values(blocks: Blocks[Block], name: str) -> tuple[Array, Array]:
    """A column's values in order, and how often each occurs."""

    def tally(block: Block) -> Tally:
        values = block.columns[name]
        return Tally(*np.unique(values[~is_missing(values)], return_counts=True))

    return blocks.summarise(tally).items()

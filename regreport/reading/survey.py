"""A count of what each raw column holds, taken block by block so that late cells weigh as much as early ones."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regreport import limits
from regreport.engine.summaries import Additive, Array
from regreport.reading import dates, numbers
from regreport.reading.shapes import Shapes


@dataclass(frozen=True)
class Labels:
    """Parts of Arrow's strings with each one's rows, given up once there are more than the `most`."""

    parts: tuple[tuple[Any, Array], ...] = ()
    most: float = np.inf

    @staticmethod
    def of(texts: Any, rows: Array, most: float) -> "Labels":
        used = np.flatnonzero(rows)
        return Labels(((texts.take(used), rows[used]),), most) if len(used) <= most else Labels(most=-1)

    def __add__(self, other: "Labels") -> "Labels":
        both = Labels(self.parts + other.parts, most) if (most := min(self.most, other.most)) >= 0 else Labels(most=-1)
        # Merging only once the backlog outgrows the total keeps it linear in time.
        sizes = [len(rows) for _, rows in both.parts]
        return both.merged if sum(sizes[1:]) > 4 * sum(sizes[:1]) else both

    @cached_property
    def merged(self) -> "Labels":
        if len(self.parts) < 2:
            return self
        texts, rows = zip(*self.parts, strict=True)
        codes = (both := pa.concat_arrays(texts).dictionary_encode()).indices.to_numpy()
        return Labels.of(both.dictionary, np.bincount(codes, np.concatenate(rows)).astype(int), self.most)

    @cached_property
    def counts(self) -> dict[str, int]:
        return dict(*(zip(texts.to_pylist(), rows.tolist(), strict=True) for texts, rows in self.merged.parts))


@dataclass(frozen=True)
class Survey(Additive):
    # Cells that pyarrow has parsed already, gaps included, and those of them that hold a value.
    parsed: int = 0
    floats: int = 0
    times: int = 0
    # Blocks whose first few numbers show a fraction.
    fractions: int = 0
    # Text cells that are neither empty nor a gap mark.
    words: int = 0
    number_shapes: Counter[str] = field(default_factory=Counter)
    day_first_dates: int = 0
    month_first_dates: int = 0
    year_first_dates: int = 0
    order_matters: int = 0
    overlong: int = 0
    labels: Labels = field(default_factory=Labels)
    # The spellings that are neither numbers nor gap marks.
    others: Labels = field(default_factory=Labels)

    @property
    def filled(self) -> int:
        return self.floats + self.times + self.words


class TextCells:
    """A text column's distinct values: their shapes, how often each occurs, and which stand for a gap."""

    def __init__(self, column: Any, na: tuple[str, ...]) -> None:
        self.values = column.dictionary
        self.index: Array = column.indices.to_numpy()
        self.shapes = Shapes(self.values)
        self.declared = np.zeros(len(self.values), bool)
        if na:
            self.declared = pc.is_in(pc.utf8_trim_whitespace(self.values), pa.array(na)).to_numpy(zero_copy_only=False)
        self.gap = np.isin(self.shapes.index, list(self.shapes.matching(numbers.GAP))) | self.declared


def survey_column(column: Any, na: tuple[str, ...], any_number_of_levels: bool) -> Survey:
    if pa.types.is_floating(column.type):
        fractions = bool((column[:32].to_numpy(zero_copy_only=False) % 1 > 0).any())
        return Survey(parsed=len(column), floats=len(column) - column.null_count, fractions=fractions)
    if pa.types.is_timestamp(column.type):
        return Survey(times=len(column) - column.null_count)
    cells = TextCells(column, na)
    counts = np.bincount(cells.index, minlength=len(cells.values)) * ~cells.declared
    by_shape = np.bincount(cells.shapes.index, counts * ~cells.gap).astype(int)
    # Identifiers such as 12ab have as many shapes as cells, and no unit.
    matching = cells.shapes.matching(numbers.NUMBER if cells.shapes.count < 2000 else numbers.UNITLESS)
    shapes = {shape: int(by_shape[i]) for i, shape in matching.items() if by_shape[i]}
    words, year_first = int(counts @ ~cells.gap), 0
    day_first = month_first = np.full(len(counts), np.nan)
    plain = sum(n for shape, n in shapes.items() if numbers.is_plain(shape))
    if plain < words and cells.shapes.has_digits:
        day_first = month_first = dates.parse_dates(cells.shapes, day_first=True)
        if cells.shapes.matching(dates.OPEN_ORDER):
            month_first = dates.parse_dates(cells.shapes, day_first=False)
            year_first = int(counts @ np.isfinite(dates.parse_dates(cells.shapes, False, [dates.YEAR_FIRST])))
    # Spellings outnumber levels, since some are merged.
    most = np.inf if any_number_of_levels else 4 * limits.LEVELS
    numeric = np.isin(cells.shapes.index, [i for i, shape in matching.items() if numbers.number_form(shape)])
    return Survey(
        words=words,
        number_shapes=Counter(shapes),
        day_first_dates=int(counts @ ~np.isnan(day_first)),
        month_first_dates=int(counts @ ~np.isnan(month_first)),
        year_first_dates=year_first,
        order_matters=int(counts @ (np.abs(day_first - month_first) > 0)),
        overlong=int((pc.binary_length(cells.values).to_numpy() > limits.CELL_BYTES).sum()),
        labels=Labels.of(cells.values, counts, most),
        others=Labels.of(cells.values, counts * ~(cells.gap | numeric), most=200),
    )

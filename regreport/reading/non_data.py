"""Rows that are no data: empty ones, repeats of the header, and footnotes."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regreport.engine.summaries import Array
from regreport.reading.cells import cell_kind
from regreport.reading.raw import Oddity

LONGEST_FOOTER = 30


def non_data_rows(cells: Sequence[Any], last: bool, verbatim: bool) -> dict[int, Oddity]:
    if not last and any(pa.types.is_floating(column.type) and not column.null_count for column in cells):
        return {}
    filled = filled_cells(cells)
    # A row with no inputs still gets its line of output, unless it only trails the table.
    start = 0 if not verbatim else np.flatnonzero(filled).max(initial=-1) + 1 if last else len(filled)
    empty: dict[int, Oddity] = dict.fromkeys((start + np.flatnonzero(filled[start:] == 0)).tolist(), "empty")
    return empty | dict.fromkeys(_footnotes(cells, filled) if last and not verbatim else (), "text")


def filled_cells(cells: Sequence[Any]) -> Array:
    """How many cells of each row hold something."""
    filled = np.zeros(len(cells[0]), np.int32)
    for column in cells:
        if pa.types.is_floating(column.type):
            filled += column.is_valid().to_numpy(zero_copy_only=False) if column.null_count else 1
        else:
            filled += _each(column, lambda text: pc.not_equal(pc.utf8_trim(text, " \t\u00a0\x00\x1a"), ""))
    return filled


def _each(column: Any, test: Any) -> Array:
    encoded = pa.types.is_dictionary(column.type)
    result: Array = test(column.dictionary if encoded else column).to_numpy(zero_copy_only=False)
    return result[column.indices.to_numpy()] if encoded else result


def repeated_headers(cells: Sequence[Any], header: Sequence[str]) -> tuple[list[int], list[int]]:
    """Rows that hold the header's names, and those that hold them in another order, as when unlike files are joined."""
    names = [name.strip() for name in header]
    alike = np.full(len(cells[0]), not any(pa.types.is_floating(column.type) for column in cells))
    for column in cells:
        if alike.any():
            alike &= _each(column, lambda text: pc.is_in(pc.utf8_trim(text, " \t\ufeff"), pa.array(names)))
    rows = {row: [c[row].as_py().strip(" \t\ufeff") for c in cells] for row in np.flatnonzero(alike).tolist()}
    rows = {row: found for row, found in rows.items() if sorted(found) == sorted(names)}
    return [row for row in rows if rows[row] == names], [row for row in rows if rows[row] != names]


def _footnotes(cells: Sequence[Any], filled: Array) -> list[int]:
    """The last rows, if they are mostly empty and either hold only words or stand apart below an empty row."""
    rows = np.flatnonzero(filled)
    usual = np.median(filled[rows]) if len(rows) else 0
    notes = list(takewhile(lambda row: 2 * filled[row] <= usual, rows[::-1][:LONGEST_FOOTER].tolist()))
    apart = max((i + 1 for i, row in enumerate(notes) if row and not filled[row - 1]), default=0)
    return [*notes[:apart], *takewhile(lambda row: all(_is_word(c[row].as_py()) for c in cells), notes[apart:])]


def _is_word(cell: str | float | None) -> bool:
    return cell is None or (isinstance(cell, str) and cell_kind(cell) != "value")

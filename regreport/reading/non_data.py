"""Rows that are no data: empty ones, repeats of the header, and footnotes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regreport.engine.summaries import Array
from regreport.reading.cells import cell_kind
from regreport.reading.raw import Oddity

_LONGEST_FOOTER = 30


def non_data_rows(cells: Sequence[Any], last: bool, verbatim: bool) -> dict[Oddity, Array]:
    if not last and any(pa.types.is_floating(column.type) and not column.null_count for column in cells):
        return {}
    filled = filled_cells(cells)
    empty = np.flatnonzero(filled == 0)
    if verbatim:
        # A row with no inputs still gets its line of output, unless it only trails the table.
        end = np.flatnonzero(filled).max(initial=-1) if last else len(filled)
        return {"empty": empty[empty > end]}
    return {"empty": empty, "text": _footnotes(cells, filled) if last else empty[:0]}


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


def _footnotes(cells: Sequence[Any], filled: Array) -> Array:
    """The last rows, if they are mostly empty and either hold only words or stand apart below an empty row."""
    rows = np.flatnonzero(filled)
    if len(rows) < 2:
        return rows[:0]
    usual = np.median(filled[rows])
    notes: list[int] = []
    apart = 0
    for row in rows[::-1][:_LONGEST_FOOTER].tolist():
        if 2 * filled[row] > usual:
            break
        notes.append(row)
        apart = len(notes) if row and not filled[row - 1] else apart
    count = apart
    while count < len(notes) and all(_is_word(column[notes[count]].as_py()) for column in cells):
        count += 1
    return np.array(sorted(notes[:count]), int)


def _is_word(cell: str | float | None) -> bool:
    return cell is None or (isinstance(cell, str) and cell_kind(cell) != "value")

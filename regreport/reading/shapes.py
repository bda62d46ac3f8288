"""Text cells grouped by shape, so that Python decides once for each shape and Arrow does the rest.

A shape is a cell with every digit turned into 9, except a leading zero: "$1,204.50" is "$9,999.99".
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regreport.engine.summaries import Array

# The patterns that shapes are matched with must suit both Python's engine and Arrow's.
SPACE = "[ \t\r\n\u00a0\u2009\u202f\u3000]"
_LONGEST = 64


class Shapes:
    def __init__(self, cells: Any) -> None:
        self._cells = _halfwidth(cells)
        encoded = _masked(self._cells).dictionary_encode()
        self._shapes = encoded.dictionary
        self.count = len(self._shapes)
        self.has_digits = self.count > 50 or any(map(str.isdigit, "".join(self._shapes.to_pylist())))
        self.index: Array = encoded.indices.to_numpy()

    def matching(self, pattern: re.Pattern[str]) -> dict[int, str]:
        """The shapes that match in full, by their value in `index`."""
        positions = np.flatnonzero(pc.binary_length(self._shapes).to_numpy() <= _LONGEST)
        if len(positions) > 500:
            # Identifiers and free text have as many shapes as cells.
            unnamed = re.sub(r"\(\?P<\w+>", "(?:", pattern.pattern)
            fits = pc.match_substring_regex(self._shapes.take(positions), f"^(?:{unnamed})$", ignore_case=True)
            positions = positions[fits.to_numpy(zero_copy_only=False)]
        shapes = zip(positions.tolist(), self._shapes.take(positions).to_pylist(), strict=True)
        return {position: shape for position, shape in shapes if pattern.fullmatch(shape)}

    def groups(self, pattern: re.Pattern[str], zeros_matter: bool = True) -> Iterator[tuple[str, Array, Any]]:
        """Each matching shape, with the positions of its cells and the cells themselves."""
        alike: dict[str, list[int]] = {}
        for position, shape in self.matching(pattern).items():
            alike.setdefault(shape if zeros_matter else shape.replace("0", "9"), []).append(position)
        for shape, positions in alike.items():
            where = np.flatnonzero(np.isin(self.index, positions))
            yield shape, where, self._cells.take(where)


def _halfwidth(cells: Any) -> Any:
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    wide = pc.match_substring_regex(cells, "[\uff01-\uff5e]")
    narrow = [unicodedata.normalize("NFKC", cell) for cell in cells.filter(wide).to_pylist()]
    return pc.replace_with_mask(cells, wide, pa.array(narrow, pa.string()))


def _masked(cells: Any) -> Any:
    _, offsets, data = cells.buffers()
    if not len(cells) or not data:
        return cells
    text = np.frombuffer(data, np.uint8)
    digit = text - np.uint8(ord("0")) < 10
    previous = np.concatenate([np.zeros(1, np.uint8), text])
    previous[np.frombuffer(offsets, np.int32, cells.offset + len(cells))] = 0
    previous = previous[:-1]
    # The power in m2 or m^3 belongs to the unit.
    power = ((previous == ord("m")) | (previous == ord("^"))) & (text <= ord("3"))
    nines = digit & ~power & ((text != ord("0")) | (previous - np.uint8(ord("0")) < 10))
    masked = np.maximum(text, nines.view(np.uint8) * np.uint8(ord("9")))
    return pa.StringArray.from_buffers(len(cells), offsets, pa.py_buffer(masked), offset=cells.offset)

"""Blocks of predictions as CSV, beside the input's own cells."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from regreport.render.spreadsheet import FORMULA_START, HARMLESS

_SPECIAL = (b'"', b",", b"\n", b"\r")
_RISKY = (b"=", b"+", b"-", b"@", b"\t", b"\r", b"\xef\xbc")


def csv_block(header: Sequence[str], first: bool, cells: Sequence[Any], added: Mapping[str, Any]) -> bytes:
    """`cells` and `added` are Arrow arrays. The first block brings the header."""
    names = list(header)
    for name in added:
        names.append(
            next(new for i in range(1, len(names) + 3) if (new := f"{name}_{i}".removesuffix("_1")) not in names)
        )
    columns = [
        _text(c) if pa.types.is_string(c.type) else c.cast(pa.string()).fill_null("") for c in (*cells, *added.values())
    ]
    heading = ",".join(_text(pa.array(names, pa.string())).to_pylist()) + "\n" if first else ""
    lines = pc.binary_join_element_wise(*columns[:-1], pc.binary_join_element_wise(columns[-1], "", "\n"), ",")
    size = pc.sum(pc.binary_length(lines), min_count=0).as_py()
    return heading.encode() + (bytes(memoryview(lines.buffers()[2])[:size]) if size else b"")


def _text(cells: Any) -> Any:
    """Cells made safe and quoted. Most columns need neither, which their bytes show at a glance."""
    data = cells.buffers()[2].to_pybytes() if cells.buffers()[2] else b""
    if any(mark in data for mark in _RISKY) and not _all_numbers(cells):
        runs = pc.and_not(pc.match_substring_regex(cells, FORMULA_START), pc.match_substring_regex(cells, HARMLESS))
        cells = pc.if_else(runs, pc.binary_join_element_wise("'", cells, ""), cells)
    if any(mark in data for mark in _SPECIAL):
        enclosed = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        cells = pc.if_else(pc.match_substring_regex(cells, '[",\r\n]'), enclosed, cells)
    return cells


def _all_numbers(cells: Any) -> bool:
    try:
        pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True

"""Blocks of predictions as CSV, beside the input's own cells and in its own dialect."""

import codecs
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from regreport.render.spreadsheet import FORMULA_START, HARMLESS
from regreport.results.others import Dialect

_RISKY = (b"=", b"+", b"-", b"@", b"\t", b"\r", b"\xef\xbc")


def csv_block(dialect: Dialect, first: bool, cells: Sequence[Any], added: Mapping[str, Any]) -> bytes:
    """`cells` and `added` are Arrow arrays. The first block brings the header."""
    names, separator = list(dialect.header), "," if dialect.separator in (None, " ") else str(dialect.separator)
    for name in added:
        names.append(
            next(new for i in range(1, len(names) + 3) if (new := f"{name}_{i}".removesuffix("_1")) not in names)
        )
    columns = [
        _text(c, separator) if pa.types.is_string(c.type) else _number(c, separator, dialect.decimal)
        for c in (*cells, *added.values())
    ]
    heading = separator.join(_text(pa.array(names, pa.string()), separator).to_pylist()) + "\n" if first else ""
    lines = pc.binary_join_element_wise(*columns[:-1], pc.binary_join_element_wise(columns[-1], "", "\n"), separator)
    size = pc.sum(pc.binary_length(lines), min_count=0).as_py()
    text = heading.encode() + (bytes(memoryview(lines.buffers()[2])[:size]) if size else b"")
    # Excel knows Unicode by its byte-order mark, which only a file that had none and needed none goes without.
    if first and dialect.encoding != "utf-8" and dialect.format in ("text", "workbook"):
        text = codecs.BOM_UTF8 + text
    return text.decode().encode("utf-16-le") if (dialect.encoding or "").startswith("utf-16") else text


def _number(values: Any, separator: str, decimal: str | None) -> Any:
    cells = values.cast(pa.string()).fill_null("")
    return _text(pc.replace_substring(cells, ".", ","), separator) if decimal == "," else cells


def _text(cells: Any, separator: str) -> Any:
    """Cells made safe and quoted. Most columns need neither, which their bytes show at a glance."""
    data = cells.buffers()[2].to_pybytes() if cells.buffers()[2] else b""
    if any(mark in data for mark in _RISKY) and not _all_numbers(cells):
        runs = pc.and_not(pc.match_substring_regex(cells, FORMULA_START), pc.match_substring_regex(cells, HARMLESS))
        cells = pc.if_else(runs, pc.binary_join_element_wise("'", cells, ""), cells)
    special = ('"', separator, "\n", "\r")
    if any(mark.encode() in data for mark in special):
        enclosed = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        cells = pc.if_else(reduce(pc.or_, (pc.match_substring(cells, mark) for mark in special)), enclosed, cells)
    return cells


def _all_numbers(cells: Any) -> bool:
    try:
        pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True

"""What calamine does not do for a sheet, taken from its XML: closing up gaps, percent cells, and an .ods file's merges.

calamine holds a sheet as a full rectangle, so one stray cell in a far corner would cost gigabytes.
"""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise, product
from pathlib import PurePosixPath
from string import ascii_uppercase
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

# Gaps up to this length stay, so a column near the table keeps its number.
_LONGEST_GAP = 16
_SMALL_AREA = 100_000
_LETTERS = ["".join(letters).encode() for n in range(4) for letters in product(ascii_uppercase, repeat=n)]
_NUMBERS = {letters: number for number, letters in enumerate(_LETTERS)}
_DIMENSION = re.compile(rb"""dimension ref=["'](?:\w+:)?([A-Z]{1,3})(\d{1,7})["']""")
_PLACED = re.compile(rb"""(<(?:\w+:)?(?:c|row|mergeCell)\s(?:[^<>]*?\s)?r(?:ef)?=["'])([A-Z\d:]+)""")
_CELL = re.compile(rb"([A-Z]{0,3})(\d{1,7})")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def closed_up(archive: ZipFile) -> tuple[io.BytesIO | None, dict[str, dict[int, int]]]:
    """A copy of a workbook that has sparse sheets, and for each of those how many rows were cut above each row."""
    sheets = (member for member in archive.infolist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename))
    corners = ((member, _DIMENSION.search(archive.open(member).read(4096))) for member in sheets)
    # A sheet is sparse if it spans more cells than its XML has bytes.
    sparse = {m.filename for m, c in corners if c and _NUMBERS[c[1]] * int(c[2]) > max(m.file_size, _SMALL_AREA)}
    if not sparse:
        return None, {}
    cuts = {}
    with ZipFile(copy := io.BytesIO(), "w") as written:
        for member in dict.fromkeys(archive.namelist()):
            content = archive.read(member)
            if member in sparse:
                content, cuts[member] = _renumbered(content)
            written.writestr(member, content)
    copy.seek(0)
    return copy, {name: cuts.get(member, {}) for name, member in _sheet_members(archive).items()}


def _sheet_members(archive: ZipFile) -> dict[str, str]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    files = {link.get("Id"): f"xl/worksheets/{PurePosixPath(link.get('Target', '')).name}" for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return {s.get("name", ""): files[link] for s in sheets for key, link in s.items() if key.endswith("}id")}


def _renumbered(sheet: bytes) -> tuple[bytes, dict[int, int]]:
    cells = _CELL.findall(b" ".join(place for _, place in _PLACED.findall(sheet)))
    rows, columns = _closer(int(row) for _, row in cells), _closer(_NUMBERS[column] for column, _ in cells)
    letters = {_LETTERS[old]: _LETTERS[new] for old, new in columns.items()}

    def moved(place: re.Match[bytes]) -> bytes:
        return place[1] + _CELL.sub(lambda cell: b"%b%d" % (letters[cell[1]], rows[int(cell[2])]), place[2])

    return _PLACED.sub(moved, sheet), {rows[b]: b - a - (rows[b] - rows[a]) for a, b in pairwise(rows)}


def _closer(used: Iterable[int]) -> dict[int, int]:
    """New numbers for the rows or columns in use, in order."""
    old = sorted({0, *used})
    return dict(zip(old, accumulate((min(b - a, _LONGEST_GAP + 1) for a, b in pairwise(old)), initial=0), strict=True))


def percent_cells(archive: ZipFile, sheet: str) -> list[tuple[int, int]]:
    """The row and the column, from 0, of each cell of an .xlsx sheet that is shown as a percent."""
    styles = ElementTree.fromstring(archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else "<a/>")
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    # 9 and 10 are the built-in percents. A sign in quotes, or after _ or *, is only text or padding.
    formats = {"9", "10", *(key for key, code in codes.items() if "%" in re.sub(r'"[^"]*"|[\\_*].', "", code))}
    used = [b"%d" % i for i, xf in enumerate(styles.iterfind("{*}cellXfs/{*}xf")) if xf.get("numFmtId") in formats]
    cell = rb'<(?:\w+:)?c(?=[^>]*\ss="(?:%b)")[^>]*?\sr="([A-Z]{1,3})(\d+)[^>]*(?<!/)>' % b"|".join(used)
    found = re.findall(cell, archive.read(_sheet_members(archive)[sheet])) if used else []
    return [(int(row) - 1, _NUMBERS[letters] - 1) for letters, row in found]


def open_document_cells(archive: ZipFile, sheet: str) -> Iterator[tuple[int, int, int, bool]]:
    """For each merged or percent cell: its row and column from 0, how many rows it spans, and whether a percent."""
    content, top = archive.read("content.xml"), 0
    special = b"number-rows-spanned" in content or b'value-type="percentage"' in content
    tables = ElementTree.fromstring(content).iter(_TABLE + "table") if special else ()
    for row in (row for t in tables if t.get(_TABLE + "name") == sheet for row in t.iter(_TABLE + "table-row")):
        left, rows = 0, range(top, top := top + _count(row, "rows-repeated"))
        for cell in row:
            columns = range(left, left := left + _count(cell, "columns-repeated"))
            percent, spanned = "percentage" in cell.attrib.values(), _count(cell, "rows-spanned")
            yield from ((*at, spanned, percent) for at in (product(rows, columns) if percent or spanned > 1 else ()))


def _count(element: Any, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))

"""What an .xlsx file needs beside calamine: finding its percent cells, and closing up a sheet of nearly all gaps.

calamine holds a sheet as a full rectangle, so one stray cell in a far corner would cost gigabytes.
"""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath
from xml.etree import ElementTree

# Gaps up to this length stay, so a column near the table keeps its number.
_LONGEST_GAP = 16
_SMALL_AREA = 100_000
_DIMENSION = re.compile(rb"""dimension ref=["'](?:\w+:)?([A-Z]{1,3})(\d{1,7})["']""")
_REFERENCE = re.compile(rb"""(<(?:\w+:)?(?:c|row)\s(?:[^<>]*?\s)?r=["'])([A-Z]{0,3})(\d{1,7})(?=["'])""")
_MERGED = re.compile(rb"""(mergeCell ref=["'])([A-Z]{1,3})(\d{1,7})(:)([A-Z]{1,3})(\d{1,7})""")

# For each row of a closed-up sheet that follows a gap, how many rows were taken from that gap.
Cuts = dict[int, int]


def closed_up(archive: zipfile.ZipFile) -> tuple[io.BytesIO, dict[str, Cuts]] | None:
    """A copy of the workbook with its sparse sheets closed up, and their cuts by sheet name. None if it has none."""
    sparse = {member.filename for member in archive.infolist() if _is_sparse(archive, member)}
    if not sparse:
        return None
    cuts = {}
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as written:
        for member in dict.fromkeys(archive.namelist()):
            content = archive.read(member)
            if member in sparse:
                content, cuts[PurePosixPath(member).name] = _renumbered(content)
            written.writestr(member, content)
    copy.seek(0)
    return copy, {name: cuts.get(file, {}) for name, file in _sheet_files(archive).items()}


def _is_sparse(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    """Whether it is a sheet that spans more cells than its XML has bytes."""
    if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
        return False
    with archive.open(member) as file:
        corner = _DIMENSION.search(file.read(4096))
    return corner is not None and _column_number(corner[1]) * int(corner[2]) > max(member.file_size, _SMALL_AREA)


def _sheet_files(archive: zipfile.ZipFile) -> dict[str, str]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    files = {link.get("Id"): PurePosixPath(link.get("Target", "")).name for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return {s.get("name", ""): files[link] for s in sheets for key, link in s.items() if key.endswith("}id")}


def _renumbered(sheet: bytes) -> tuple[bytes, Cuts]:
    corners = [corner[1:] for found in _MERGED.findall(sheet) for corner in (found[:3], found[3:])]
    cells = [*corners, *(found[1:] for found in _REFERENCE.findall(sheet))]
    rows, letters = _closer(int(row) for _, row in cells), {column for column, _ in cells}
    columns = _closer(map(_column_number, letters))
    renamed = {old: _column_letters(columns[_column_number(old)]) for old in letters}
    cuts, taken = {}, 0
    for old, new in rows.items():
        if old - new > taken:
            cuts[new], taken = old - new - taken, old - new

    def moved(found: re.Match[bytes]) -> bytes:
        parts = zip(*[iter(found.groups())] * 3, strict=True)
        return b"".join(b"%b%b%d" % (before, renamed[column], rows[int(row)]) for before, column, row in parts)

    return _MERGED.sub(moved, _REFERENCE.sub(moved, sheet)), cuts


def percent_cells(archive: zipfile.ZipFile, sheet: str) -> Counter[int]:
    """How many cells of each column are shown as percents, which calamine does not tell."""
    if "xl/styles.xml" not in archive.namelist():
        return Counter()
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    # 9 and 10 are the built-in percents. A sign in quotes is only text.
    formats = {"9", "10", *(key for key, code in codes.items() if "%" in re.sub(r'"[^"]*"|\\.', "", code))}
    used = [b"%d" % i for i, xf in enumerate(styles.iterfind("{*}cellXfs/{*}xf")) if xf.get("numFmtId") in formats]
    if not used:
        return Counter()
    cell = rb'<(?:\w+:)?c(?=[^>]*\ss="(?:%b)")[^>]*?\sr="([A-Z]+)[^>]*(?<!/)>' % b"|".join(used)
    found = re.findall(cell, archive.read(f"xl/worksheets/{_sheet_files(archive)[sheet]}"))
    return Counter({_column_number(letters) - 1: n for letters, n in Counter(found).items()})


def _closer(used: Iterable[int]) -> dict[int, int]:
    """New numbers for the rows or columns in use, in order."""
    numbers, last = {0: 0}, 0
    for number in sorted(set(used)):
        numbers[number], last = numbers[last] + min(number - last, _LONGEST_GAP + 1), number
    return numbers


def _column_number(letters: bytes) -> int:
    return 26 * _column_number(letters[:-1]) + letters[-1] - ord("@") if letters else 0


def _column_letters(number: int) -> bytes:
    return _column_letters((number - 1) // 26) + bytes([ord("A") + (number - 1) % 26]) if number else b""

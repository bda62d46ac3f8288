"""What an .ods file needs beside calamine, which does not tell its merged cells."""

import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# The row and the column of a range's first and of its last cell, from 0.
Range = tuple[tuple[int, int], tuple[int, int]]


def merged_ranges(archive: zipfile.ZipFile, sheet: str) -> Iterator[Range]:
    content = archive.read("content.xml")
    if b"number-rows-spanned" not in content:
        return
    tables = ElementTree.fromstring(content).iter(_TABLE + "table")
    top = 0
    for row in (
        row for table in tables if table.get(_TABLE + "name") == sheet for row in table.iter(_TABLE + "table-row")
    ):
        left = 0
        for cell in row:
            if (spanned := _count(cell, "rows-spanned")) > 1:
                yield (top, left), (top + spanned - 1, left)
            left += _count(cell, "columns-repeated")
        top += _count(row, "rows-repeated")


def _count(element: ElementTree.Element, what: str) -> int:
    text = element.get(f"{_TABLE}number-{what}", "")
    return int(text) if text.isdecimal() else 1

"""A document as a Word file, with real tables and styles, ready to edit."""

import io
import zipfile
from datetime import datetime
from typing import Any

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Pt, RGBColor

from regreport.render.document import Bullets, Command, Document, Paragraph, Table
from regreport.render.drawing import drawing
from regreport.render.flat import Heading, flattened, text_of
from regreport.render.images import png
from regreport.results.plots import Plot
from regreport.wording import printable, visible

_MARGIN_CM, _WIDTH_CM = 2.2, 16.6


def to_word(document: Document) -> bytes:
    word = docx.Document()
    page = word.sections[0]
    page.page_width, page.page_height, page.left_margin, page.right_margin = (
        Cm(21),
        Cm(29.7),
        Cm(_MARGIN_CM),
        Cm(_MARGIN_CM),
    )
    styles: Any = word.styles
    for name in ("Heading 1", "Heading 2", "Caption"):
        styles[name].font.color.rgb = RGBColor(0, 0, 0)
    cells = styles.add_style("Table Text", 1)
    cells.font.size, cells.paragraph_format.space_before, cells.paragraph_format.space_after = Pt(9), Pt(1), Pt(1)
    word.add_heading(visible(document.title), 0 if document.verdict else 2)
    for item in (*[Paragraph(document.subtitle)] * bool(document.subtitle), *flattened(document)):
        match item:
            case Heading():
                word.add_heading(visible(item.text), item.depth)
            case Paragraph() if item.text:
                word.add_paragraph(visible(item.text), None if document.verdict else cells)
            case Bullets():
                for line in item.lines:
                    word.add_paragraph(visible(line), "List Bullet")
            case Command():
                word.add_paragraph(style=cells).add_run(printable(item.text)).font.name = "Consolas"
            case Table():
                _add_table(word, item, cells)
            case Plot():
                word.add_paragraph(visible(item.title), "Caption").paragraph_format.keep_with_next = True
                word.add_picture(io.BytesIO(png(drawing(item))), Cm(11))
                word.add_paragraph(visible(item.reading), cells)
    about = word.core_properties
    about.title, about.author, about.comments = visible(document.title)[:255], "", ""
    about.created = about.modified = datetime(1980, 1, 1)
    word.save(saved := io.BytesIO())
    return _undated(saved)


def _add_table(word: Any, table: Table, style: Any) -> None:
    if table.title:
        word.add_paragraph(visible(table.title), "Caption").paragraph_format.keep_with_next = True
    rows = [[text_of(cell) for cell in row] for row in (table.headers, *table.rows)]
    added = word.add_table(0, len(table.align))
    added.autofit = False
    for column, width in zip(added.columns, _widths(list(zip(*rows, strict=True))), strict=True):
        column.width = Cm(width)
    for position, texts in enumerate(rows, -1):
        row = added.add_row()
        sides = ["top"] * (position <= 0 or position in table.rules) + ["bottom"] * (position == len(table.rows) - 1)
        for j, (cell, text) in enumerate(zip(row.cells, texts, strict=True)):
            paragraph = cell.paragraphs[0]
            paragraph.style, paragraph.alignment = style, WD_ALIGN_PARAGRAPH.RIGHT if table.align[j] == "r" else None
            paragraph.add_run(text).bold = position < 0 or (position in table.strong and not j) or None
            _rule(cell, sides)
        if position < 0:
            # The header repeats on each page. python-docx has no property for that, or for a cell's borders.
            row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    word.add_paragraph(style=style)


def _widths(columns: list[tuple[str, ...]]) -> list[float]:
    """In a table that is too wide, cells wrap between their words before any word is broken."""
    whole, least = (
        [0.2 * min(max(len(piece) for cell in column for piece in cut(cell)), 40) + 0.55 for column in columns]
        for cut in (lambda cell: [cell], lambda cell: cell.split(" "))
    )
    share = min(max(_WIDTH_CM - sum(least), 0) / (sum(whole) - sum(least) or 1), 1)
    return [min(_WIDTH_CM / sum(least), 1) * a + share * (b - a) for a, b in zip(least, whole, strict=True)]


def _rule(cell: Any, sides: list[str]) -> None:
    if sides:
        borders = OxmlElement("w:tcBorders")
        borders.extend(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "6"}) for side in sides)
        cell._tc.get_or_add_tcPr().append(borders)


def _undated(saved: io.BytesIO) -> bytes:
    """python-docx stamps each part of the archive with the time."""
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(copy := io.BytesIO(), "w") as archive:
        for name in source.namelist():
            archive.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED)
    return copy.getvalue()

"""A document in the terminal. Everything goes through rich's Text, so no name is ever read as markup."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from regreport.render.document import (
    STATUS_MARKS,
    STATUS_WORDS,
    Badge,
    Bullets,
    Card,
    Cell,
    Claims,
    Command,
    Detail,
    Document,
    Figures,
    Findings,
    Item,
    Link,
    Paragraph,
    Table,
)
from regreport.render.layouts import document_of
from regreport.render.report_layout import brief_document
from regreport.results.base import Finding
from regreport.results.others import Result
from regreport.results.report import Report
from regreport.wording import printable, visible

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", "skipped": "dim", "try": "cyan", "handled": "cyan"}
_COLOURS |= {"error": "red", "firm": "green", "fragile": "yellow", "unclear": "dim"}
_GAP = 2
_WIDEST_PROSE, _WIDEST, _NARROWEST = 100, 140, 40
# Words wrap down to this width before a table's numbers are split over several tables.
_WORDS_AT_LEAST, _NAMES_AT_LEAST = 20, 11
_SHELL_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|[^ '"])+""")
# rich asks for a console to wrap text, and uses it only to justify.
_ANY_CONSOLE = Console()


def text_of(result: Result, console: Console, full: bool = False) -> str:
    """The result with the console's width and, if it has any, its colours."""
    width = min(max(console.width, _NARROWEST), _WIDEST)
    document = brief_document(result) if isinstance(result, Report) and not full else document_of(result)
    with console.capture() as captured:
        console.print(Text("\n").join(_document(document, width, full)), soft_wrap=True)
    return captured.get()


def show_items(items: Sequence[Item], console: Console) -> None:
    width = max(console.width, _NARROWEST)
    console.print(Text("\n").join(line for item in items for line in _item(item, width, 0)), soft_wrap=True)


def _document(document: Document, width: int, full: bool) -> Iterator[Text]:
    yield from _prose(document.title, width, style="bold")
    if document.subtitle:
        yield from _prose(document.subtitle, width, style="dim")
    yield from _item(Findings([Finding("fail", alert) for alert in document.alerts]), width, 0)
    if first := document.opening:
        yield from _heading("Answer", width)
        yield from _prose(first.headline, width, style="bold")
        yield from _item(first.claims, width, 0)
        tiles = [f"{tile.label}: {tile.value}{'. ' * bool(tile.value)}{tile.hint}" for tile in first.tiles]
        yield from [Text(), *_item(Bullets(tiles), width, 0)] if tiles else []
    if verdict := document.verdict:
        yield from _heading("Verdict", width)
        yield from _prose(verdict.headline, width, style=f"bold {_COLOURS[verdict.status]}")
        yield from _item(Findings(verdict.findings), width, 0)
    for section in (section for section in document.sections if section.in_terminal or full):
        blocks = [
            lines
            for item in (_unfolded(section.items) if full else section.items)
            if (lines := list(_item(item, width, 0)))
        ]
        for i, lines in enumerate(blocks):
            yield from [Text()] if i or not section.title else _heading(section.title, width)
            yield from lines


def _unfolded(items: Sequence[Item]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Card):
            yield replace(item, items=list(_unfolded(item.items)), after_plots=list(_unfolded(item.after_plots)))
        else:
            yield from item.items if isinstance(item, Detail) else [item]


def _heading(title: str, width: int) -> list[Text]:
    rule = "─" * (min(width, _WIDEST_PROSE) - cell_len(title) - 1)
    return [Text(), Text.assemble((title, "bold"), " ", (rule, "dim"))]


def _wrapped(text: str, width: int) -> list[str]:
    return [line.plain.rstrip() for line in Text(visible(text)).wrap(_ANY_CONSOLE, width)]


def _prose(text: str, width: int, indent: int = 0, mark: Text | None = None, style: str = "") -> Iterator[Text]:
    hang = mark.cell_len + 1 if mark else 0
    for i, line in enumerate(_wrapped(text, min(width, _WIDEST_PROSE) - indent - hang)):
        yield Text.assemble(" " * indent, *((mark, " ") if mark and not i else (" " * hang,)), (line, style))


def _badge(status: str) -> Text:
    return Text(f"{STATUS_MARKS[status]} {STATUS_WORDS[status]}", _COLOURS[status])


def _item(item: Item, width: int, indent: int) -> Iterator[Text]:
    match item:
        case Paragraph():
            yield from _prose(item.text, width, indent)
        case Bullets():
            for line in item.lines:
                yield from _prose(line, width, indent, Text("•", "dim"))
        case Findings():
            for finding in item.findings:
                yield from _finding(finding, width, indent)
        case Claims():
            for claim in item.claims:
                mark = Text(claim.standing.ljust(7), _COLOURS[claim.standing]) if claim.standing else Text("•", "dim")
                yield from _prose(claim.text, width, indent, mark)
        case Command():
            yield from _command(item.text, width, indent)
        case Table():
            yield from _table(item, width)
        case Figures():
            for i, each in enumerate(item.beside):
                yield from (*[Text()] * bool(i), *_item(each, width, indent))
        case Card():
            yield from _prose(item.title, width, indent, _badge(item.status), "bold")
            yield from (line for each in (*item.items, *item.after_plots) for line in _item(each, width, indent + 2))


def _finding(finding: Finding, width: int, indent: int) -> Iterator[Text]:
    yield from _prose(
        finding.text, width, indent, Text(STATUS_MARKS[finding.status], f"bold {_COLOURS[finding.status]}")
    )
    if finding.command:
        yield from _command(finding.command, width, indent + 4)


def _command(command: str, width: int, indent: int) -> Iterator[Text]:
    """Long commands continue with a backslash, so that they can still be pasted."""
    lines = [" " * indent]
    for before, quoted in pairwise(["", *_SHELL_WORD.findall(printable(command))]):
        # shlex cannot read $'...', so such a word is never divided.
        word, pieces = "" if quoted.startswith("$") else shlex.split(quoted)[0], [quoted]
        if word and before == "-f" and not re.search(r'["$`!\\]', word):
            # A formula ignores the spaces that the next line's indent adds to it.
            pieces = re.split(r" (?=[-+] )", f'"{word}"')
        for piece in pieces:
            if lines[-1].strip() and cell_len(lines[-1] + piece) + 2 > width:
                lines[-1:] = [lines[-1] + "\\", " " * max(min(indent + 2, width - cell_len(piece) - 2), 0)]
            if word and cell_len(piece) + 2 > width and len(pieces) == 1:
                *starts, piece = map(shlex.quote, _chopped(word, width - 10))
                lines[-1:] = [*(start + "\\" for start in starts), ""]
            lines[-1] += piece + " "
    return (Text(line.rstrip(), "cyan") for line in lines)


def _chopped(word: str, width: int) -> list[str]:
    """After commas and spaces, so that a name stays whole if any line can hold it."""
    pieces = [""]
    for part in (piece for name in re.split(r"(?<=,)|(?<= [-+~] )", word) for piece in chop_cells(name, width)):
        pieces += [""] * (cell_len(pieces[-1] + part) > width)
        pieces[-1] += part
    return pieces


def _cell(cell: Cell) -> str:
    return (
        _badge(cell.status).plain if isinstance(cell, Badge) else visible(cell.text if isinstance(cell, Link) else cell)
    )


def _table(table: Table, width: int) -> Iterator[Text]:
    """Words wrap, numbers never do. Columns that do not fit go on in a further table."""
    cells = [[_cell(cell) for cell in row] for row in (table.headers, *table.rows)]
    natural = [max(cell_len(row[j]) for row in cells) for j in range(len(table.align))]
    longest = [
        max((cell_len(word) for row in cells for word in row[j].split()), default=0) for j in range(len(natural))
    ]
    least = [
        min(n, max(_WORDS_AT_LEAST, word) if side == "l" else n, width // 2)
        for n, word, side in zip(natural, longest, table.align, strict=True)
    ]
    # A name too long for its column takes a line of its own, so the column can be narrow.
    named = table.align[0] == "l" and "l" not in table.align[1:]
    least[0] = min(least[0], _NAMES_AT_LEAST) if named else least[0]
    groups = [[0]]
    for j in range(1, len(natural)):
        if len(groups[-1]) > 1 and sum(least[k] + _GAP for k in groups[-1]) + least[j] > width:
            groups.append([0] if table.align[0] == "l" else [])
        groups[-1].append(j)
    if table.title:
        yield from _prose(table.title, width, style="italic")
    for i, columns in enumerate(groups):
        widths = {j: least[j] for j in columns}
        for j in columns:
            spare = width - sum(widths.values()) - _GAP * (len(columns) - 1)
            widths[j] = max(min(natural[j], widths[j] + spare), 8 if natural[j] > 8 else natural[j])
        yield from [Text()] * bool(i)
        for position, row in enumerate(cells):
            if named and cell_len(row[0]) > widths[0]:
                yield from _prose(row[0], width, style="bold" if position - 1 in table.strong else "")
                row = ["", *row[1:]]
            yield from _row(table, position - 1, row, widths)


def _row(table: Table, position: int, row: Sequence[str], widths: dict[int, int]) -> Iterator[Text]:
    wrapped = {j: _wrapped(row[j], width) if cell_len(row[j]) > width else [row[j]] for j, width in widths.items()}
    for line in range(max(map(len, wrapped.values()))):
        text = Text()
        for j, width in widths.items():
            piece = wrapped[j][line] if line < len(wrapped[j]) else ""
            padding, cell = " " * (width - cell_len(piece)), table.rows[position][j] if position >= 0 else ""
            style = "dim underline" if position < 0 else "bold" if position in table.strong and not j else ""
            text.append(padding * (table.align[j] == "r"))
            text.append(piece, _COLOURS[cell.status] if isinstance(cell, Badge) else style)
            text.append(padding * (table.align[j] == "l") + " " * _GAP)
        text.rstrip()
        yield text

"""A document as a plain run of headings, text, tables and plots, for the formats that have no layout of their own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from regreport.render.document import (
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
from regreport.results.plots import Plot
from regreport.wording import visible


@dataclass(frozen=True)
class Heading:
    text: str
    depth: int


Flat = Heading | Paragraph | Bullets | Command | Table | Plot


def flattened(document: Document) -> Iterator[Flat]:
    yield from [Bullets([f"Broken rule: {alert}" for alert in document.alerts])] * bool(document.alerts)
    if first := document.opening:
        yield from (
            Heading("Answer", 1),
            Paragraph(first.headline),
            *_items([first.claims]),
            Paragraph(first.remark),
            *first.plots,
        )
        yield Bullets([f"{tile.label}: {tile.value}{'. ' * bool(tile.value)}{tile.hint}" for tile in first.tiles])
    if verdict := document.verdict:
        yield from (Heading("Verdict", 1), Paragraph(verdict.headline), *_items([Findings(verdict.findings)]))
    for section in document.sections:
        if items := list(_items(section.items)):
            yield from [Heading(section.title, 1)] * bool(section.title) + items


def _items(items: Sequence[Item]) -> Iterator[Flat]:
    for item in items:
        match item:
            case Paragraph() | Bullets() | Command() | Table():
                yield item
            case Claims():
                yield Bullets(
                    [claim.text + (f" ({claim.standing})" if claim.standing else "") for claim in item.claims]
                )
            case Findings():
                for finding in item.findings:
                    yield Bullets([f"{STATUS_WORDS[finding.status].capitalize()}: {finding.text}"])
                    yield from [Command(finding.command)] if finding.command else []
            case Figures():
                yield from (*_items(item.beside), *item.plots)
            case Card():
                yield from (
                    Heading(f"{item.title}: {item.status}", 2),
                    *_items(item.items),
                    *item.plots,
                    *_items(item.after_plots),
                )
            case Detail():
                yield from _items(item.items)


def text_of(cell: Cell) -> str:
    return (
        STATUS_WORDS[cell.status] if isinstance(cell, Badge) else visible(cell.text if isinstance(cell, Link) else cell)
    )

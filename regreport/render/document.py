"""A result laid out as sections, tables and plots. The terminal, Markdown and HTML each show this one layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from regreport.results.base import Finding, Status, Verdict
from regreport.results.plots import Plot

STATUS_WORDS = {"pass": "pass", "warn": "warn", "fail": "fail", "skipped": "skip", "try": "try", "handled": "handled"}
STATUS_MARKS = {"pass": "✓", "warn": "!", "fail": "✗", "skipped": "–", "try": "→", "handled": "✓"}


@dataclass(frozen=True)
class Badge:
    status: Status


@dataclass(frozen=True)
class Link:
    text: str
    file: str


Cell = str | Badge | Link


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    # One letter for each column: l for words, which may wrap, and r for numbers, which never do.
    align: str
    title: str = ""
    # Positions of the rows to stress.
    strong: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]


@dataclass(frozen=True)
class Findings:
    findings: Sequence[Finding]


@dataclass(frozen=True)
class Command:
    text: str


@dataclass(frozen=True)
class Figures:
    """Plots, with something to stand beside them."""

    plots: Sequence[Plot]
    beside: Sequence["Item"] = ()


@dataclass(frozen=True)
class Card:
    id: str
    title: str
    status: Status | Literal["handled"]
    items: Sequence["Item"]
    plots: Sequence[Plot] = ()
    after_plots: Sequence["Item"] = ()


@dataclass(frozen=True)
class Detail:
    """Folded away on a page, and left out of a terminal."""

    title: str
    items: Sequence["Item"]
    unfolded: bool = False


Item = Paragraph | Table | Bullets | Findings | Command | Figures | Card | Detail


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    items: Sequence[Item]
    in_terminal: bool = True
    only_terminal: bool = False


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    hint: str


@dataclass(frozen=True)
class Document:
    kind: str
    title: str
    subtitle: str
    verdict: Verdict | None
    sections: Sequence[Section]
    tiles: Sequence[Tile] = ()
    plots: Sequence[Plot] = ()


def present(*sections: Section) -> list[Section]:
    return [section for section in sections if section.items]

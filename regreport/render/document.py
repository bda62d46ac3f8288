"""A result laid out as sections, tables and plots. The terminal, Markdown and HTML each show this one layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from regreport.results.answers import Standing
from regreport.results.base import Finding, Status, Verdict
from regreport.results.plots import Plot

STATUS_MARKS = {"pass": "✓", "warn": "!", "fail": "✗", "skipped": "–", "try": "→", "handled": "✓", "error": "✗"}
STATUS_WORDS = {status: status.removesuffix("ped") for status in STATUS_MARKS}


@dataclass(frozen=True)
class Badge:
    status: Status | Literal["handled", "error"]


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
    # The same at full precision, for a page to offer.
    csv: str = ""
    # Positions of the rows that have a line above them.
    rules: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]


@dataclass(frozen=True)
class Findings:
    findings: Sequence[Finding]


@dataclass(frozen=True)
class Claim:
    text: str
    standing: Standing | None


@dataclass(frozen=True)
class Claims:
    claims: Sequence[Claim]


@dataclass(frozen=True)
class Field:
    # Its place among the model's inputs.
    position: int
    label: str
    kind: Literal["number", "date", "select"]
    value: str
    hint: str = ""
    choices: Sequence[str] = ()


@dataclass(frozen=True)
class WhatIf:
    """Only a page shows it. `model` is JSON."""

    fields: Sequence[Field]
    target: str
    about: str
    model: str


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
    """Folded away on a page, and left out of a terminal unless all is asked for."""

    title: str
    items: Sequence["Item"]
    unfolded: bool = False


Item = Paragraph | Table | Bullets | Findings | Claims | WhatIf | Command | Figures | Card | Detail


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    items: Sequence[Item]
    in_terminal: bool = True


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    hint: str
    status: Status | None = None
    # The id of the part of the page that says more.
    anchor: str = ""


@dataclass(frozen=True)
class Opening:
    """What comes first, and stands alone."""

    headline: str
    claims: Claims
    remark: str
    plots: Sequence[Plot]
    tiles: Sequence[Tile]


@dataclass(frozen=True)
class Document:
    kind: str
    title: str
    subtitle: str
    verdict: Verdict | None
    sections: Sequence[Section]
    tiles: Sequence[Tile] = ()
    plots: Sequence[Plot] = ()
    opening: Opening | None = None
    # Broken rules, which come before all else.
    alerts: Sequence[str] = ()


def present(*sections: Section) -> list[Section]:
    return [section for section in sections if section.items]

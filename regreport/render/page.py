"""A document as one HTML file that needs no network, and is whole without its one script."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import accumulate
from urllib.parse import quote

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template
from markupsafe import Markup

from regreport import __version__
from regreport.render.document import STATUS_MARKS, STATUS_WORDS, Card, Claims, Document, Link, Table
from regreport.render.images import page_svg
from regreport.wording import clipped, printable, visible

# Tables are cut to this much text and markup, so that a page stays under 1 MB. The JSON holds every row.
_TABLE_BYTES, _FOLDED_TABLE_BYTES, _LONGEST_CELL = 100_000, 30_000, 400
_CSV_BYTES = 120_000


def _source(name: str) -> str:
    return files("regreport.templates").joinpath(name).read_text("utf-8")


def _clean(value: object) -> object:
    return clipped(visible(value), _LONGEST_CELL) if type(value) is str else value


def _prose(text: str) -> Markup:
    return _unbroken(clipped(visible(text), 30_000))


def _command(text: str) -> Markup:
    return _unbroken(clipped(printable(text), 30_000))


def _unbroken(text: str) -> Markup:
    """A browser would break 1.9e-14 at its hyphen."""
    pieces = re.split(r"((?:p [=<] )?-?[0-9.]+e-[0-9]+|(?<!\S)--[a-z-]+)", text)
    return Markup().join(Markup("<span class=whole>{}</span>").format(p) if i % 2 else p for i, p in enumerate(pieces))


def _json(text: str) -> Markup:
    """Inside a script element, no name may close it or open a comment."""
    return Markup(text.replace("<", r"\u003c"))


def _csv_url(text: str) -> Markup:
    """With a byte-order mark, for Excel. Empty where it would make the page too large."""
    url = "data:text/csv;charset=utf-8," + quote("\ufeff" + text, safe=",[]():")
    return Markup(url if len(url) < _CSV_BYTES else "")


def _claims_that_fit(claims: Claims) -> int:
    sizes = accumulate(100 + len(claim.text.encode()) for claim in claims.claims)
    return max(1, sum(size <= _FOLDED_TABLE_BYTES for size in sizes))


def _rows_that_fit(table: Table, folded: bool) -> int:
    sizes = accumulate(sum(15 + len(str(cell)[:_LONGEST_CELL].encode()) for cell in row) for row in table.rows)
    return max(1, sum(size <= (_FOLDED_TABLE_BYTES if folded else _TABLE_BYTES) for size in sizes))


@cache
def template() -> Template:
    environment = Environment(
        loader=FunctionLoader(_source),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_clean,
        # Folding constants takes longer than the page does.
        optimized=False,
    )
    environment.filters["kind"] = lambda value: type(value).__name__
    environment.filters.update(file_url=quote, prose=_prose, command=_command, json=_json, csv_url=_csv_url)
    environment.globals.update(
        marks=STATUS_MARKS,
        words=STATUS_WORDS,
        rows_that_fit=_rows_that_fit,
        claims_that_fit=_claims_that_fit,
        version=__version__,
    )
    return environment.get_template("page.html.j2")


def to_html(document: Document, links: Sequence[Link] = ()) -> str:
    anchors = {section.id: f"section-{section.id}" for section in document.sections}
    anchors |= {item.id: item.id for section in document.sections for item in section.items if isinstance(item, Card)}
    script = _source("page.js")
    return template().render(
        document=document,
        links=links,
        anchors=anchors,
        svgs={plot.id: page_svg(plot) for plot in document.plots},
        style=Markup(_source("page.css")),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )

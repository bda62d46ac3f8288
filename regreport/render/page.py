"""A document as one HTML file that needs no network and no script."""

import re
from functools import cache
from importlib.resources import files
from itertools import accumulate
from urllib.parse import quote

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template
from markupsafe import Markup

from regreport import __version__
from regreport.render.document import STATUS_MARKS, STATUS_WORDS, Document, Table
from regreport.wording import clipped, printable, visible

# Tables are cut to this much text and markup, so that a page stays under 1 MB. The JSON holds every row.
_TABLE_BYTES, _FOLDED_TABLE_BYTES, _LONGEST_CELL = 120_000, 30_000, 400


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


def _rows_that_fit(table: Table, folded: bool) -> int:
    sizes = accumulate(sum(15 + len(str(cell)[:_LONGEST_CELL].encode()) for cell in row) for row in table.rows)
    return max(1, sum(size <= (_FOLDED_TABLE_BYTES if folded else _TABLE_BYTES) for size in sizes))


@cache
def _template() -> Template:
    environment = Environment(
        loader=FunctionLoader(_source),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_clean,
    )
    environment.filters["kind"] = lambda value: type(value).__name__
    environment.filters["file_url"] = quote
    environment.filters["prose"] = _prose
    environment.filters["command"] = _command
    environment.globals.update(
        marks=STATUS_MARKS, words=STATUS_WORDS, rows_that_fit=_rows_that_fit, version=__version__
    )
    return environment.get_template("page.html.j2")


def to_html(document: Document) -> str:
    drawings = {}
    if document.plots:
        from regreport.render.drawing import svgs

        drawings = {name: Markup(svg) for name, svg in svgs(document.plots).items()}
    return _template().render(document=document, svgs=drawings, style=Markup(_source("page.css")))

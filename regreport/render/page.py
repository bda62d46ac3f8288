"""A document as one HTML file that needs no network and no script."""

import re
from functools import cache
from importlib.resources import files
from urllib.parse import quote

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template
from markupsafe import Markup

from regreport import __version__
from regreport.render.document import STATUS_MARKS, STATUS_WORDS, Document
from regreport.wording import visible

# Longer tables are cut, so that the page stays under 1 MB for any model. The JSON and CSV hold every row.
MOST_TABLE_ROWS = 600


def _source(name: str) -> str:
    return files("regreport.templates").joinpath(name).read_text("utf-8")


def _clean(value: object) -> object:
    return visible(value) if type(value) is str else value


def _prose(text: str) -> Markup:
    """A browser would break 1.9e-14 at its hyphen."""
    pieces = re.split(r"((?:p [=<] )?-?[0-9.]+e-[0-9]+|(?<!\S)--[a-z-]+)", visible(text))
    return Markup().join(Markup("<span class=whole>{}</span>").format(p) if i % 2 else p for i, p in enumerate(pieces))


@cache
def template() -> Template:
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
    environment.globals.update(marks=STATUS_MARKS, words=STATUS_WORDS, most_rows=MOST_TABLE_ROWS, version=__version__)
    return environment.get_template("page.html.j2")


def to_html(document: Document) -> str:
    drawings = {}
    if document.plots:
        from regreport.render.drawing import svgs

        drawings = {name: Markup(svg) for name, svg in svgs(document.plots).items()}
    return template().render(document=document, svgs=drawings, style=Markup(_source("page.css")))

"""The file formats, by extension. Each loads its libraries only when it is used."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regreport.render.document import Link
from regreport.render.layouts import document_of
from regreport.results.codec import to_json
from regreport.results.others import Result


def html(result: Result, links: Sequence[Link] = ()) -> str:
    """`links` lead to the other pages of a batch."""
    from regreport.render.page import to_html

    return to_html(document_of(result), links)


def prepare(files: Sequence[Path]) -> None:
    """Do ahead of time what needs no result."""
    if any(path.suffix.lower() == ".html" for path in files):
        from regreport.render.page import template

        template()


def markdown(result: Result) -> str:
    from regreport.render.markdown import to_markdown

    return to_markdown(document_of(result))


def _junit(result: Any) -> str:
    from regreport.render.junit import to_junit

    return to_junit(result)


def _csv(result: Any) -> str:
    from regreport.render.spreadsheet import coefficients_csv

    return coefficients_csv(result)


def _word(result: Result) -> bytes:
    from regreport.render.word import to_word

    return to_word(document_of(result))


def _latex(result: Result) -> str:
    from regreport.render.latex import to_latex

    return to_latex(document_of(result))


def _excel(result: Result) -> bytes:
    from regreport.render.excel import to_excel

    return to_excel(document_of(result))


@dataclass(frozen=True)
class Format:
    render: Callable[[Result], str | bytes]
    # The commands whose results it can show; empty for all.
    commands: tuple[str, ...] = ()


FORMATS = {
    ".html": Format(html),
    ".json": Format(to_json),
    ".md": Format(markdown),
    ".xml": Format(_junit, ("fit", "diff", "predict")),
    ".csv": Format(_csv, ("fit",)),
    ".docx": Format(_word, ("fit", "table", "describe")),
    ".tex": Format(_latex, ("fit", "table", "describe")),
    ".xlsx": Format(_excel, ("fit", "table", "describe")),
}


def extensions(command: str) -> list[str]:
    return [extension for extension, each in FORMATS.items() if command in (each.commands or (command,))]

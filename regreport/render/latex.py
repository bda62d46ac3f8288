"""A document's main table as a booktabs fragment. Every piece of text is escaped."""

import re

from pylatexenc.latexencode import UnicodeToLatexEncoder

from regreport.render.document import Cell, Document, Paragraph, Table
from regreport.render.flat import text_of
from regreport.wording import Numerals

# It leaves CJK as it is, for XeLaTeX.
_ENCODER = UnicodeToLatexEncoder(unknown_char_warning=False, replacement_latex_protection="braces-all")


def _escaped(cell: Cell) -> str:
    text: str = _ENCODER.unicode_to_latex(text_of(cell))
    # In LaTeX's default encoding a bar would print as a dash.
    text = re.sub("-(?=-)|[!?](?=`)", r"\g<0>{}", text.replace("|", r"{\textbar}"))
    return re.sub(r"(?<![e\d])-", "$-$", text) if isinstance(cell, Numerals) else text


def to_latex(document: Document) -> str:
    items = next(section.items for section in document.sections if section.id in ("table", "coefficients"))
    table = next(item for item in items if isinstance(item, Table))
    # The braces keep a row's first bracket or star from being taken for part of the line break before it.
    lines = ["{}" + " & ".join(map(_escaped, row)) + r" \\" for row in (table.headers, *table.rows)]
    body = [line for i, row in enumerate(lines[1:]) for line in [r"\midrule"] * (not i or i in table.rules) + [row]]
    notes = [
        r"\par{}" + _escaped(item.text) for item in items[: items.index(table) + 20] if isinstance(item, Paragraph)
    ]
    parts = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}[htbp]",
        r"\centering\small",
        rf"\caption{{{_escaped(document.title)}}}",
        rf"\begin{{tabular}}{{{table.align}}}",
        *(r"\toprule", lines[0], *body, r"\bottomrule"),
        r"\end{tabular}",
        *(r"\par\smallskip\begin{minipage}{0.9\linewidth}\footnotesize", *notes, r"\end{minipage}"),
        r"\end{table}",
    ]
    return "\n".join(parts) + "\n"

"""CSV output. Text that a spreadsheet would run as a formula gets an apostrophe in front."""

import csv
import io
import re

from regreport.results.others import Groups
from regreport.results.report import Coefficient, Report

# The patterns suit both Python's engine and Arrow's. A signed number is no formula, however it is written.
FORMULA_START = r"^\s*[=+\-@\t\r]|^\s*[＝＋－＠]"
HARMLESS = r"^\s*(?:[-+]?[$€£]?[0-9.,' ]*[0-9](?:[eE][-+]?[0-9]+)? ?[%€]?|-+)?\s*$"


def as_text(cell: str) -> str:
    return f"'{cell}" if re.search(FORMULA_START, cell) and not re.search(HARMLESS, cell) else cell


def coefficients_csv(result: Report | Groups, filled_only: bool = False) -> str:
    fields = [field for field in Coefficient.__struct_fields__ if field != "sentence"]
    if isinstance(result, Report):
        fields = [f for f in fields if not filled_only or any(getattr(c, f) is not None for c in result.coefficients)]
        rows = [fields, *([getattr(c, field) for field in fields] for c in result.coefficients)]
    else:
        fitted = ((group.name, c) for group in result.groups if group.report for c in group.report.coefficients)
        rows = [["group", *fields], *([name, *(getattr(c, field) for field in fields)] for name, c in fitted)]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [as_text(c) if isinstance(c, str) else c for c in row] for row in rows
    )
    return text.getvalue()

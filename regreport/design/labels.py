"""Each column's label and unit: from --label, or else from the file."""

import re

from regreport.design.specification import by_column
from regreport.engine.table import Table
from regreport.options import Options
from regreport.wording import visible

# A unit is short, and stands in brackets at the end.
_WITH_UNIT = re.compile(r"(?P<text>.*?) *[(\[](?P<unit>[^()\[\]=]{1,16})[)\]]")


def label_parts(name: str, given: str) -> tuple[str, str | None]:
    parts = _WITH_UNIT.fullmatch(text := visible(given))
    return (parts["text"] or name, parts["unit"]) if parts else (text or name, None)


def labels_of(table: Table, options: Options) -> dict[str, tuple[str, str | None]]:
    found: dict[str, tuple[str, str | None]] = {}
    found |= {name: (visible(info.label), None) for name, info in table.columns.items() if info.label}
    found |= {name: label_parts(name, given) for name, given in by_column(options.label, table.header).items()}
    return found

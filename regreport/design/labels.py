"""Each column's label and unit: from --label, or else from the file."""

import re

from regreport.design.specification import Specification, by_column
from regreport.wording import visible

# A unit is short, and stands in brackets at the end.
_WITH_UNIT = re.compile(r"(?P<text>.*?) *[(\[](?P<unit>[^()\[\]=]{1,16})[)\]]")


def labels_of(spec: Specification) -> dict[str, tuple[str, str | None]]:
    found: dict[str, tuple[str, str | None]] = {}
    found |= {name: (visible(info.label), None) for name, info in spec.table.columns.items() if info.label}
    for name, given in by_column(spec.options.label, spec.table.header).items():
        parts = _WITH_UNIT.fullmatch(text := visible(given))
        found[name] = (parts["text"] or name, parts["unit"]) if parts else (text or name, None)
    return found

"""The words and units that stand for columns in sentences, tables and plots."""

import re
from collections.abc import Iterable
from functools import cached_property

from regreport.results.report import Column


class Labels:
    def __init__(self, columns: Iterable[Column]) -> None:
        self._labelled = {column.name: column for column in columns if column.label}

    def name(self, column: str) -> str:
        """A column's label. In the name of a term or a coefficient, each column gets its own."""
        if column in self._labelled:
            return str(self._labelled[column].label)
        return self._names.sub(lambda found: self.name(found[1]) if found[1] else found[0], column)

    def unit(self, column: str) -> str:
        return (self._labelled[column].unit or "") if column in self._labelled else ""

    def full(self, column: str) -> str:
        """For an axis or a row of a table."""
        return f"{self.name(column)} ({unit})" if (unit := self.unit(column)) else self.name(column)

    def amount(self, column: str, figure: str, difference: bool = False) -> str:
        unit = self.unit(column)
        if re.fullmatch("[$¢-¥₠-₿]", unit):
            return re.sub("^[-+]?", rf"\g<0>{unit}", figure)
        if unit == "%":
            return f"{figure} point{'s' * (figure != '1')}" if difference else f"{figure}%"
        return f"{figure} {unit}".strip()

    @cached_property
    def _names(self) -> re.Pattern[str]:
        """A level, in brackets, is passed over."""
        names = "|".join(map(re.escape, sorted(self._labelled, key=len, reverse=True))) or "(?!)"
        return re.compile(rf"(?<![^:(`])(?<!^\()({names})(?=$|[:)\[^,`])|\[.*?\](?=:|$)")

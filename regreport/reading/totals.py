"""Finding rows at either end of a table that sum or average the others."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from regreport.data.summaries import Array
from regreport.reading.convert import Profile
from regreport.reading.raw import RawBlock

EDGE_ROWS = 3
_LABEL = re.compile(
    r"\W*(?:(?:grand|overall|sub)\W?)?(?:totals?|totale|totaal|sum|summe|gesamt\w*|suma|somme|итого|всего|all|overall"
    r"|average|avg|mean|합\s*계|총\s*계|총합|전체|계|평균|合計|総計|合计|总计|平均)(?:\W.{0,30})?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class EdgeRow:
    key: tuple[int, int]
    position: int
    labelled: bool
    has_text: bool
    values: Mapping[str, float]


def edge_rows(raw: RawBlock, numbers: Mapping[str, Array], edges: Sequence[int]) -> list[EdgeRow]:
    texts = [(name, column) for name, column in raw.columns.items() if pa.types.is_dictionary(column.type)]
    rows = []
    for at in edges:
        cells = {name: column[at].as_py().strip() for name, column in texts}
        values = {name: value for name, column in numbers.items() if not math.isnan(value := float(column[at]))}
        labelled = any(_LABEL.fullmatch(cell) for cell in cells.values())
        has_text = any(cells[name] for name in cells.keys() - values)
        rows.append(EdgeRow(raw.key, int(raw.positions[at]), labelled, has_text, values))
    return rows


def total_rows(edges: Sequence[EdgeRow], profiles: Mapping[str, Profile]) -> list[EdgeRow]:
    """The edge rows that summarise the rest. A label alone is not enough, since Total can be a name."""
    labelled = [edge for edge in edges if edge.labelled]
    return [
        edge
        for edge in edges
        if (edge.labelled or edge in (edges[0], edges[-1]))
        and (_summarises(edge, [edge], profiles) or (edge.labelled and _summarises(edge, labelled, profiles)))
    ]


def _summarises(edge: EdgeRow, left_out: Sequence[EdgeRow], profiles: Mapping[str, Profile]) -> bool:
    sums = means = tops = 0
    for name, value in edge.values.items():
        profile = profiles[name]
        apart = [row.values[name] for row in left_out if name in row.values]
        others, rest = profile.present - len(apart), profile.sum - sum(apart)
        if others < 3 or (profile.few and profile.few.values):
            continue
        spread = profile.extent.high - profile.extent.low
        sums += value != 0 and abs(value - rest) <= abs(rest) * (2e-3 if edge.labelled else 1e-5)
        means += abs(value - rest / others) <= min(0.002 * spread, 0.005 * abs(value))
        tops += value == profile.extent.high and value > rest / 2 > 0 and others >= 10
    if edge.labelled:
        return sums > 0 or tops > 0 or (means > 1 and means >= 0.75 * len(edge.values))
    return sums >= max(2, len(edge.values) / 2) or (sums == len(edge.values) == 1 and not edge.has_text)

"""Finding rows that summarise the others: totals and statistics at either end, and subtotals between."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regreport.engine.summaries import Array, total
from regreport.reading.convert import Profile
from regreport.reading.raw import RawBlock

EDGE_ROWS = 8
_MOST_SUBTOTALS = 2000
_TOTAL = r"(?:(?:grand|overall|sub)\W?)?(?:total[se]?|totaal|sum(?:me|a)?|gesamt\w*|somme|итого|всего|all|overall)"
_TOTAL += r"|합\s*계|총\s*계|소\s*계|총합|전체|계|合計|総計|合计|总计"
_STATISTIC = re.compile(
    rf"\W*(?:{_TOTAL}|average|avg|mean|median|sd|std\.? ?(?:dev)?|stdev|standard deviation|variance|min(?:imum)?"
    r"|max(?:imum)?|count|평균|표준편차|최소|최대|平均)\W*",
    re.IGNORECASE,
)
_LABEL = re.compile(rf"{_STATISTIC.pattern}|\W*(?:{_TOTAL}|average|mean)\W.{{0,30}}|.{{1,40}}\Wtotal", re.IGNORECASE)
_SUBTOTAL = "otal|OTAL|소계|합계|Summe"


@dataclass(frozen=True)
class Suspect:
    """A row that may be a summary."""

    key: tuple[int, int]
    position: int
    at_edge: bool
    label: str | None
    has_text: bool
    values: Mapping[str, float]
    # Each column's sum over the block's earlier rows.
    before: Mapping[str, float]


def suspects(raw: RawBlock, numbers: Mapping[str, Array], edges: Sequence[int]) -> list[Suspect]:
    texts = {name: column for name, column in raw.columns.items() if pa.types.is_dictionary(column.type)}
    inner: list[int] = []
    for column in texts.values():
        if pc.any(named := pc.match_substring_regex(column.dictionary, _SUBTOTAL)).as_py():
            rows = np.flatnonzero(named.to_numpy(zero_copy_only=False)[column.indices.to_numpy()])
            inner += rows.tolist() if len(rows) <= _MOST_SUBTOTALS else []
    running = {name: np.nancumsum(column) - np.nan_to_num(column) for name, column in numbers.items()} if inner else {}
    found = []
    for at in sorted({*edges, *inner}):
        cells = {name: column[at].as_py().strip() for name, column in texts.items()}
        label = next((cell for cell in cells.values() if _LABEL.fullmatch(cell)), None)
        if label or at in edges:
            values = {name: value for name, column in numbers.items() if not math.isnan(value := float(column[at]))}
            has_text = any(cells[name] for name in cells.keys() - values)
            before = {name: float(sums[at]) for name, sums in running.items()}
            found.append(Suspect(raw.key, int(raw.positions[at]), at in edges, label, has_text, values, before))
    return found


def summary_rows(blocks: Sequence[tuple[dict[str, Profile], list[Suspect]]]) -> list[Suspect]:
    """Of one file's suspects, those that are summaries. One label alone is not enough, since Total can be a name."""
    profiles: dict[str, Profile] = total(profile for profile, _ in blocks)
    subtotals = list(_subtotals(blocks, profiles))
    edges = [row for _, rows in blocks for row in rows if row.at_edge]
    labels = Counter(row.label for row in edges)
    labelled = [row for row in edges if row.label and labels[row.label] == 1]
    aside = [*subtotals, *(row for row in labelled if row not in subtotals)]
    found = [
        row
        for row in edges
        if (row in labelled and (_agrees(row, [row], profiles) or _agrees(row, aside, profiles)))
        or (not row.label and row in (edges[0], edges[-1]) and _agrees(row, [row], profiles))
    ]
    # Several different statistics, of which one checks out, are a block of statistics.
    statistics = [row for row in labelled if _STATISTIC.fullmatch(row.label or "")]
    return [*subtotals, *found, *(statistics if any(row in found for row in statistics) else [])]


def _subtotals(
    blocks: Sequence[tuple[dict[str, Profile], list[Suspect]]], profiles: Mapping[str, Profile]
) -> Iterator[Suspect]:
    """Labelled rows that sum the rows since the one before."""
    since = dict.fromkeys(profiles, 0.0)
    for block_profiles, rows in blocks:
        for row in (row for row in rows if row.label and row.before):
            sums = [
                math.isclose(value, since[name] + row.before[name], rel_tol=2e-3) and value != 0
                for name, value in row.values.items()
                if not _two_valued(profiles[name])
            ]
            if sums and 2 * sum(sums) >= len(sums):
                yield row
            since |= {name: -before - row.values.get(name, 0) for name, before in row.before.items()}
        since = {name: since[name] + block_profiles[name].sum for name in since}


def _two_valued(profile: Profile) -> bool:
    return bool(profile.few and profile.few.values)


def _agrees(row: Suspect, left_out: Sequence[Suspect], profiles: Mapping[str, Profile]) -> bool:
    sums = means = tops = 0
    for name, value in row.values.items():
        profile = profiles[name]
        apart = [other.values[name] for other in left_out if name in other.values]
        others, rest = profile.present - len(apart), profile.sum - sum(apart)
        # In a few rows, sums happen by chance.
        if others < (3 if row.label else 6) or _two_valued(profile):
            continue
        sums += value != 0 and abs(value - rest) <= abs(rest) * (2e-3 if row.label else 1e-5)
        means += abs(value - rest / others) <= _rounding(value) + 1e-4 * abs(value)
        tops += value == profile.extent.high and value > rest / 2 > 0 and others >= 10
    if not row.label:
        return sums >= max(2, len(row.values) / 2) or (sums == len(row.values) == 1 and not row.has_text)
    plain = bool(_STATISTIC.fullmatch(row.label))
    return sums > 0 or (plain and max(tops, means) >= max(1, 0.75 * len(row.values)))


def _rounding(value: float) -> float:
    """One unit of the last digit that the value shows."""
    return next((10.0**-digits for digits in range(10) if round(value, digits) == value), 0.0)

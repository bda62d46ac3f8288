"""Finding rows that summarise the others: totals and subtotals anywhere, and statistics at either end."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regreport.engine.summaries import Array, total
from regreport.engine.table import FILE_SHIFT
from regreport.reading.convert import Profile
from regreport.reading.raw import Chunk, Key

EDGE_ROWS = 8
_TOTAL = r"(?:(?:grand|overall|sub|zwischen|sous)\W?)?(?:total[se]?|totaal|sum(?:me|a)?|(?:ins)?gesamt\w*|somme|итого"
_TOTAL += r"|всего|all|overall)|합\s*계|총\s*계|소\s*계|총합|전체|전국|계|合計|総計|小計|合计|总计|小计"
_STATISTIC = re.compile(
    rf"\W*(?:{_TOTAL}|average|avg|mean|median|std|(?:std?\.?|standard) ?(?:dev(?:iation)?|err(?:or)?)|variance"
    r"|min(?:imum)?|max(?:imum)?|count|평균|표준편차|최소|최대|平均)\W*",
    re.IGNORECASE,
)
# These are also states, quarters and answers, so they are statistics only beside a mean or a median.
_MINOR = re.compile(r"\W*(?:n|s\.?[de]|sem|cv|iqr|q[13]|range|mode)\W*", re.IGNORECASE)
_SUM = re.compile(rf"\W*({_TOTAL})(?:\W.{{0,30}})?|.{{1,40}}\W((?:sub-?)?total|소계|합계)\W*", re.IGNORECASE)
_LABEL = re.compile(rf"{_STATISTIC.pattern}|{_SUM.pattern}|\W*(?:average|mean)\W.{{0,30}}", re.IGNORECASE)
# Rounded figures add up only roughly.
_ROUGH, _EXACT = 2e-3, 1e-5
_BLANK, _SMALL_TABLE = "\n", 5000


class Suspect(NamedTuple):
    """A row that may be a summary."""

    position: int
    # Where and how it is called a total, which rows of one rank share. It is empty for other rows.
    rank: str
    # For a row at an end, the label of a statistic, and whether it has no text at all.
    label: str
    bare: bool
    is_median: bool
    values: Array
    # Each column's sum over its chunk, up to and with this row.
    running: Array


# The profiles of a chunk's number columns, and its suspects.
Suspects = tuple[tuple[Profile, ...], list[Suspect]]


def suspects(raw: Chunk, numbers: dict[str, Array], profiles: dict[str, Profile], edges: list[int]) -> Suspects | None:
    """None if the chunk joins several files, of which one may have a summary or a footnote of its own."""
    texts = {name: column for name, column in raw.columns.items() if pa.types.is_dictionary(column.type)}
    if raw.positions[-1:].sum() >> FILE_SHIFT and _stands_out(raw.positions >> FILE_SHIFT, texts.values(), numbers):
        return None
    ranks: dict[int, str] = {}
    for name, column in texts.items():
        codes = np.arange(len(column.dictionary))
        if len(codes) > 200:
            codes = codes[pc.match_substring_regex(column.dictionary, rf"(?i)^\s*(?:{_SUM.pattern})$").to_numpy(False)]
        found = {code: word for code in codes if (word := _SUM.fullmatch(column.dictionary[code].as_py().strip()))}
        for row in np.flatnonzero(np.isin(indices := column.indices.to_numpy(), list(found))).tolist() if found else ():
            word = found[indices[row]]
            ranks[row] = f"{ranks.get(row, '')}{name}={(word[1] or word[2]).casefold()};"
    # A total that is not called one, such as World, is the largest of its columns.
    towering = (name for name in numbers if profiles[name].extent.high > profiles[name].sum / 4 > 0)
    largest = {int(np.nanargmax(numbers[name])) for name in towering if profiles[name].extent.low >= 0}
    # In a small table, a subtotal may only leave a label empty.
    labels_of = (c for name, c in texts.items() if name not in numbers and len(c) <= _SMALL_TABLE)
    blanks = {at: f"{_BLANK}{j}" for j, c in enumerate(labels_of) for at in np.flatnonzero(_is_blank(c)).tolist()}
    if texts.keys() - numbers.keys() and 5 < len(raw.positions) <= _SMALL_TABLE and len(numbers) > 1:
        table = np.column_stack(list(numbers.values()))
        unlabelled = [*_group_sums(table), *(len(table) - 1 - at for at in _group_sums(table[::-1]))]
        blanks = dict.fromkeys(unlabelled, _BLANK) | blanks
    rows = np.array(sorted({*edges, *ranks, *largest, *blanks}), int)
    values, running = np.zeros((2, len(rows), len(numbers)))
    for j, column in enumerate(numbers.values()):
        values[:, j], running[:, j] = column[rows], np.nancumsum(column)[rows] if ranks else 0

    each = []
    for i, row in enumerate(rows.tolist()):
        cells = {name: column[row].as_py().strip() for name, column in texts.items() if row in edges}
        minor = (c for n, c in cells.items() if _MINOR.fullmatch(c) and pc.sum(pc.equal(texts[n], c)).as_py() == 1)
        label = next(chain(filter(_LABEL.fullmatch, cells.values()), minor), "")
        bare = row in edges and not any(cell for name, cell in cells.items() if name not in numbers)
        middle = [np.nanmedian(column) for column in numbers.values()] if "median" in label.lower() else np.nan
        is_median = bool(2 * _near(values[i], np.array(middle), 10 * _ROUGH).sum() > np.isfinite(values[i]).sum())
        rank = ranks.get(row, blanks.get(row, ""))
        each.append(Suspect(int(raw.positions[row]), rank, label, bare, is_median, values[i], running[i]))
    return tuple(profiles[name] for name in numbers), each


def _group_sums(table: Array) -> list[int]:
    """If the first row sums some that follow, all rows that sum a group below them, nested as in a pivot table."""
    sums = np.nancumsum(table[1:], axis=0)
    agreeing = np.vstack([_near(times * table[0], sums, _EXACT) for times in (1, 2, 3)])
    best = agreeing[agreeing.sum(axis=1).argmax()]
    # Columns of a few small numbers add up by chance.
    columns = [j for j in np.flatnonzero(best) if len(np.unique(table[:, j])) > max(len(table) ** 0.5, 6)]
    # The stack has the running sums of the rows and groups that are in no group yet, from the end.
    values, stack, size, found = np.nan_to_num(table[:, columns]), np.zeros((len(table) + 1, len(columns))), 1, []
    for at in range(len(table))[::-1] if len(columns) > 1 else ():
        if len(starts := np.flatnonzero(_near(stack[size - 1] - stack[: size - 1], values[at], _EXACT).all(axis=1))):
            found.append(at)
            size = starts[-1] + 1
        stack[size], size = stack[size - 1] + values[at], size + 1
    return found


def _is_blank(column: Any) -> Array:
    return np.asarray(pc.binary_length(column.dictionary).to_numpy()[column.indices.to_numpy()] == 0)


def _stands_out(files: Array, texts: Collection[Any], numbers: dict[str, Array]) -> bool:
    """Whether there is a label, a row with no number, or rows that sum the rest of their file."""
    labelled = any(_LABEL.fullmatch(cell.strip()) for column in texts for cell in column.dictionary.to_pylist())
    if labelled or not numbers:
        return labelled
    _, starts, files = np.unique(files, return_index=True, return_inverse=True)
    filled = np.isfinite(values := np.column_stack(list(numbers.values()))).sum(axis=1)
    sums = np.add.reduceat(values := np.nan_to_num(values), starts)
    agree = _near(values, sums[files] - values, _EXACT).sum(axis=1)
    subtotals = (np.add.reduceat(values * blank[:, None], starts) for blank in map(_is_blank, texts) if blank.any())
    summed = (agree >= np.where(filled < 2, filled, np.maximum(2, filled / 2))).any()
    return bool(summed) or any((_near(each, sums - each, _ROUGH).sum(axis=1) >= 2).any() for each in subtotals)


def summary_rows(chunks: dict[Key, Suspects]) -> dict[Key, list[int]]:
    """The positions of each chunk's summaries."""
    files = ([chunks[key] for key in keys] for _, keys in groupby(chunks, lambda key: key[0]))
    flags = (flag for file in files if any(rows for _, rows in file) for flag in _are_summaries(file))
    found = {key: [row.position for row in rows if next(flags)] for key, (_, rows) in chunks.items()}
    return {key: positions for key, positions in found.items() if positions}


def _are_summaries(chunks: list[Suspects]) -> Array:
    """For each of one file's suspects. A label is not enough, since Total can be a name."""
    each = [row for _, rows in chunks for row in rows]
    _, ranks, labels, bare, medians, values, running = map(np.array, zip(*each, strict=True))
    profiles: tuple[Profile, ...] = total(own for own, _ in chunks)
    # The sums of the chunks above each, and last of them all.
    above = np.cumsum([[0.0] * len(profiles), *([p.sum for p in own] for own, _ in chunks)], axis=0)
    running += np.repeat(above[:-1], [len(rows) for _, rows in chunks], axis=0)
    values[:, [bool(p.few and p.few.values) for p in profiles]] = np.nan
    called, found = np.array([rank[:1] not in ("", _BLANK) for rank in ranks]), np.zeros(len(ranks), bool)
    present, highs = np.array([p.present for p in profiles]), np.array([p.extent.high for p in profiles])

    def others(aside: Array) -> tuple[Array, Array]:
        return above[-1] - np.nansum(values[aside], axis=0), present - np.isfinite(values[aside]).sum(axis=0)

    # A column such as the year, whose values are all alike in size, holds no sums.
    summable = np.where(highs < [2 * p.extent.low for p in profiles], np.nan, values)
    sizes, adjacent = Counter(ranks.tolist()), _sums_neighbours(summable[called], running[called], above[-1])
    for rank in sizes.keys() - {""}:
        own, fewest = ranks == rank, 1 + rank.startswith(_BLANK)
        for aside in (own, own | called) if sizes[rank] > 1 else ():
            found |= own & _adds_up(np.nansum(summable[own], axis=0), sizes[rank], *others(aside), fewest)
        if 2 * (agreeing := adjacent & own[called]).sum() > sizes[rank]:
            found[called] |= agreeing
    alike = Counter(labels.tolist())
    once = np.array([bool(label) and alike[label] == 1 for label in labels], bool)
    statistics, minor = (once & [bool(each.fullmatch(label)) for label in labels] for each in (_STATISTIC, _MINOR))
    # Neighbouring statistics are a block, which goes as a whole if one of them checks out.
    block = np.cumsum(~(statistics | minor))
    statistics |= minor & np.isin(block, block[statistics & ~called])
    once &= statistics | ~minor
    named = (once & ~minor) | (called & [sizes[rank] == 1 for rank in ranks])
    for aside in (np.zeros_like(called), called | once | found):
        rest, rows = others(aside)
        rest, rows = rest - values * ~aside[:, None], rows - ~aside[:, None]
        # In a few rows, sums happen by chance.
        agree, filled = (_near(values, rest, _EXACT) & (rows > 5)).sum(axis=1), np.isfinite(values).sum(axis=1)
        found |= (agree >= np.maximum(2, filled / 2)) | ((agree == 1) & (filled == 1) & bare)
        for i in np.flatnonzero(named).tolist():
            found[i] |= _summarises(values[i], rest[i], rows[i], highs if statistics[i] else None)
    found |= statistics & medians
    return np.asarray(found | (statistics & np.isin(block, block[found & statistics])))


def _near(values: Array, sums: Array, tolerance: float) -> Array:
    return np.asarray((np.abs(values - sums) <= tolerance * np.abs(sums)) & (values != 0))


def _adds_up(summed: Array, size: int, rest: Array, rows: Array, fewest: int) -> bool:
    """Whether the rows of one rank add up to the plain rows, in any order. Nested ranks may share their label."""
    for times in (1, 2, 3):
        rough, exact = (_near(summed, times * rest, t) & (3 * size <= 2 * rows) for t in (_ROUGH, _EXACT))
        if exact.sum() >= fewest or rough.sum() > max(fewest - 1, np.count_nonzero(summed) / 2):
            return True
    return False


def _sums_neighbours(values: Array, running: Array, sums: Array) -> Array:
    """For each row that is called a total, whether it sums the rows up to the next such row, above or below."""
    between = np.vstack([running - np.nan_to_num(values), sums]) - np.vstack([0 * sums, running])
    agree = np.maximum(*(_near(values, part, _ROUGH).sum(axis=1) for part in (between[:-1], between[1:])))
    return np.asarray((agree > 0) & (2 * agree >= np.isfinite(values).sum(axis=1)))


def _summarises(values: Array, rest: Array, rows: Array, highs: Array | None) -> bool:
    """Whether a labelled row sums the rest or, given the columns' `highs`, is another statistic of them."""
    if (sums := bool((_near(values, rest, _ROUGH) & (rows > 2)).any())) or highs is None:
        return sums
    # One unit of the last digit that each value shows.
    rounding = [next((10.0**-d for d in range(10) if round(value, d) == value), 0.0) for value in values.tolist()]
    means = (np.abs(values - rest / rows) <= rounding + 1e-4 * np.abs(values)) & (rows > 2)
    tops = (values == highs) & (values > rest / 2) & (rest > 0) & (rows >= 10)
    return bool(max(means.sum(), tops.sum()) >= max(1, 0.75 * np.isfinite(values).sum()))

"""From raw columns to typed ones, with a profile of each."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regreport import limits
from regreport.engine.summaries import Additive, Array, Examples, Extent, FewValues, Trend
from regreport.engine.table import ColumnInfo, Origin
from regreport.reading import dates, numbers
from regreport.reading.gaps import CODES, likely_codes
from regreport.reading.plans import Plan
from regreport.reading.raw import Request
from regreport.reading.survey import TextCells
from regreport.results.base import Note
from regreport.wording import count, exact, listed, quoted, shell_word


@dataclass(frozen=True)
class Profile(Additive):
    missing: int = 0
    present: int = 0
    sum: float = 0.0
    fractional: int = 0
    extent: Extent = field(default_factory=Extent)
    # Extreme values that are common codes for missing, and the extent of all other values.
    codes: Counter[float] = field(default_factory=Counter)
    uncoded: Extent = field(default_factory=Extent)
    # Among each block's first other values, how many more end in a 9 than do not, as prices do.
    nines: int = 0
    few: FewValues | None = None
    trend: Trend | None = None
    infinite: Examples[int] = field(default_factory=Examples)
    odd_rows: Examples[int] = field(default_factory=Examples)
    odd_cells: Examples[str] = field(default_factory=Examples)

    @property
    def is_exact(self) -> bool:
        """Whether its values are whole, and small enough for a float to tell apart."""
        return not self.fractional and max(-self.extent.low, self.extent.high) < 2**53

    @property
    def likely_codes(self) -> list[float]:
        return likely_codes(self.codes, self.uncoded) if self.nines <= 0 else []


def convert_column(column: Any, plan: Plan, rows: Array, na: tuple[str, ...]) -> tuple[Array, Profile]:
    info = plan.info
    if info.kind == "text":
        from pandas.util import hash_array

        # A number for each text, the same in every block, and a gap for an empty one.
        texts = column.dictionary.to_numpy(zero_copy_only=False)
        hashes = np.where(texts == "", np.nan, hash_array(texts, categorize=False) >> np.uint64(11))
        return hashes[column.indices.to_numpy()], Profile()
    if info.kind == "categorical":
        spellings, own = plan.lookup
        lookup = np.full(len(column.dictionary) + 1, -1, np.int16 if len(info.levels) < 2**15 else np.int32)
        # Arrow hashes the second array, which is the smaller.
        lookup[pc.index_in(spellings, column.dictionary).fill_null(-1).to_numpy()] = own
        codes = lookup.take(column.indices.to_numpy())
        return codes, Profile(missing=int(np.count_nonzero(codes < 0)))
    profile = Profile()
    if pa.types.is_timestamp(column.type):
        values = column.cast(pa.int64()).to_numpy(zero_copy_only=False) / 86400e6
    elif pa.types.is_floating(column.type):
        values = column.to_numpy(zero_copy_only=False)
    else:
        values, profile = _parsed(TextCells(column, na), plan, rows)
    declared = [float(text.replace(",", ".")) for text in na if numbers.PLAIN.fullmatch(text)]
    if declared and info.kind == "numeric":
        values = np.where(np.isin(values, declared), np.nan, values)
    present = values
    if not np.isfinite(summed := values.sum()):
        if (infinite := np.isinf(values)).any():
            values = np.where(infinite, np.nan, values)
            profile = replace(profile, infinite=Examples.of(rows[infinite]))
        summed = (present := values[~np.isnan(values)]).sum()
    return values, _profiled(present, replace(profile, missing=len(values) - len(present), sum=float(summed)))


def _parsed(cells: TextCells, plan: Plan, rows: Array) -> tuple[Array, Profile]:
    if (info := plan.info).kind == "date":
        distinct = dates.parse_dates(cells.shapes, bool(info.day_first))
    else:
        distinct = numbers.parse_numbers(cells.shapes, info.decimal or ".", plan.factors)
    distinct[cells.declared] = np.nan
    odd = np.flatnonzero((np.isnan(distinct) & ~cells.gap)[cells.index])
    texts = tuple(cells.values.take(cells.index[odd[:6]]).to_pylist())
    return distinct[cells.index], Profile(odd_rows=Examples.of(rows[odd]), odd_cells=Examples(len(odd), texts))


def _profiled(values: Array, profile: Profile) -> Profile:
    if not len(values):
        return profile
    extent = Extent(float(values.min()), float(values.max()))
    ends = {extent.low, extent.high}
    codes: Counter[float] = Counter()
    uncoded, rest = extent, values
    while coded := {uncoded.low, uncoded.high} & CODES:
        codes.update({code: int(np.count_nonzero(rest == code)) for code in coded})
        rest = rest[~np.isin(rest, list(coded))]
        uncoded = Extent.of(rest)

    def always(test: Any) -> bool:
        # The first few values nearly always settle it.
        return bool(test(values[:32]).all() and test(values).all())

    return replace(
        profile,
        present=len(values),
        fractional=not always(lambda v: v == np.floor(v)),
        extent=extent,
        codes=codes,
        uncoded=uncoded,
        nines=sum(1 if v // 1 % 10 == 9 or round(v % 1, 2) == 0.99 else -1 for v in rest[:30].tolist()),
        few=FewValues(frozenset(ends) if always(lambda v: (v == extent.low) | (v == extent.high)) else None),
        trend=Trend(values[0], values[-1], always(lambda v: v[1:] > v[:-1])),
    )


def described(info: ColumnInfo, profile: Profile, rows: int, origin: Origin, request: Request) -> ColumnInfo:
    """The column's entry, completed from its profile."""
    notes, warnings, quote_cells = list(info.notes), [], not request.options.no_row_data
    gaps = {gap: n for gap, n in request.gaps.get(info.name, {}).items() if quote_cells or n > 1}
    if gaps:
        cells = listed(f"{g if numbers.PLAIN.fullmatch(g) else quoted(g)} ({count(n, 'row')})" for g, n in gaps.items())
        text = f"In {info.name}, {cells} {'is' if len(gaps) == 1 else 'are'} read as missing."
        notes.append(Note("info", f"{text} {shell_word('--not-na=' + ','.join(gaps))} overrides that."))
    if odd := profile.odd_rows.count:
        cells = f" ({listed(map(quoted, dict.fromkeys(profile.odd_cells.first)), 4)})" if quote_cells else ""
        what = f"{count(odd, 'cell')} that {'is' if odd == 1 else 'are'} no {info.kind.replace('numeric', 'number')}"
        warnings.append(f"{info.name} has {what}{cells}, in {origin.rows_text(profile.odd_rows)}: read as missing.")
    if profile.infinite.count:
        warnings.append(f"{info.name} is infinite in {origin.rows_text(profile.infinite)}: read as missing.")
    two_valued = bool(profile.few and len(profile.few.values or ()) == 2)
    codes = [code for code in profile.likely_codes if info.kind == "numeric" and not request.keeps(exact(code))]
    if not quote_cells and any(profile.codes[code] == 1 for code in codes):
        warnings.append(f"One value of {info.name} looks like a code for missing. If so, name it in --na.")
    problem, size = info.problem, max(abs(profile.extent.low), abs(profile.extent.high))
    if profile.present and size and not limits.SMALLEST <= size <= limits.LARGEST:
        where = f"values beyond {limits.LARGEST:g}" if size > 1 else f"no value larger than {limits.SMALLEST:g}"
        problem = f"{info.name} has {where}, and the squares of such numbers cannot be summed. Rescale the column."
    return replace(
        info,
        present=rows - profile.missing if info.kind != "empty" else 0,
        missing=profile.missing if info.kind != "empty" else rows,
        low=profile.extent.low,
        high=profile.extent.high,
        two_valued=two_valued or len(info.levels) == 2,
        whole=not profile.fractional,
        rising=bool(profile.trend and profile.trend.rising),
        likely_codes={code: profile.codes[code] for code in codes if quote_cells or profile.codes[code] > 1},
        gaps=tuple(gaps),
        problem=problem,
        notes=(*notes, *(Note("warning", text) for text in warnings)),
    )

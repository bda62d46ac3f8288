"""lag() and diff(): a unit's value some periods earlier. Where that period has no row, there is no value."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from regreport.design.expressions import evaluate, indicator_key, lag_key
from regreport.design.meanings import names_units
from regreport.design.periods import time_columns
from regreport.engine.summaries import Array
from regreport.engine.table import Block, Table, distinct_values, is_missing
from regreport.errors import InputError
from regreport.results.model import Calendar, Expression, Series


def with_lags(table: Table, lags: Sequence[Expression], series: Series, sources: Mapping[str, str]) -> Table:
    """The table with a column for each lag. `sources` gives the table's name for a column, where that differs."""
    rows = _timed_rows(table, series, sources, [key for lag in lags for key in _keys(lag)])
    keys, longest = _slots(rows, series, reach=max(lag.value for lag in lags))
    order = np.argsort(keys)
    if len(twice := np.flatnonzero(np.diff(keys[order]) == 0)):
        where = table.origin.rows_text(sorted(rows.rows[order[twice[0] : twice[0] + 2]].tolist()))
        raise InputError(
            f"lag() and diff() need one row for each {series.time}{f' and {series.unit}' if series.unit else ''}, but "
            f"{where} share one. --cluster names the column of units."
        )
    columns, found = dict(rows.columns), dict[str, Array]()
    # The innermost first, so that a lag of a difference finds its own.
    for lag in sorted(lags, key=lambda lag: len(lag.nodes)):
        wanted = keys - min(lag.value, longest)
        earlier = order[np.searchsorted(keys[order], wanted)]
        values = np.where(keys[earlier] == wanted, evaluate(lag.args[0], columns)[earlier], np.nan)
        columns[lag_key(lag)], found[lag_key(lag)] = values, np.append(values, np.nan)
    ids = np.append(rows.rows, np.iinfo(np.int64).max)

    def lagged(block: Block) -> Block:
        places = np.searchsorted(ids, block.rows)
        places[ids[places] != block.rows] = -1
        return replace(block, columns={**block.columns, **{key: values[places] for key, values in found.items()}})

    return replace(table, blocks=table.blocks.view(lagged))


def _keys(lag: Expression) -> list[str]:
    return [*lag.numbers, *map(indicator_key, lag.level_tests)]


def _timed_rows(table: Table, series: Series, sources: Mapping[str, str], keys: Sequence[str]) -> Block:
    placing = [name for name in (series.time, series.unit) if name]

    def timed(block: Block) -> Block:
        block = replace(block, columns={key: block.columns[sources.get(key, key)] for key in (*keys, *placing)})
        return block.where(~np.logical_or.reduce([is_missing(block.columns[name]) for name in placing]))

    return Block.joined(list(table.blocks.map(timed)))


def _slots(rows: Block, series: Series, reach: float) -> tuple[Array, float]:
    """A number for each unit and period, with the units too far apart for a lag to reach from one to another."""
    ticks = _ticks(rows.columns[series.time], series.calendar)
    periods = np.round((ticks - ticks.min(initial=np.inf)) / series.step)
    units = np.unique(rows.columns[series.unit], return_inverse=True)[1] if series.unit else 0
    longest = min(reach, periods.max(initial=0) + 1)
    return units * (periods.max(initial=0) + longest + 1) + periods, longest


def _ticks(times: Array, calendar: Calendar) -> Array:
    if calendar == "even":
        return times
    if calendar == "yyyymm":
        result: Array = times // 100 * 12 + times % 100
        return result
    days = np.floor(times).astype(np.int64).astype("datetime64[D]")
    return 1.0 * (days.astype("datetime64[M]").astype(int) if calendar == "months" else np.busday_count("1970", days))


def series_of(table: Table, steering: Mapping[str, str]) -> Series:
    """The time and the units, as options name them or as the columns show, and the length of a period."""
    everything = {**table.bystanders, **table.columns}
    times = [steering["time"]] if "time" in steering else [info.name for info in time_columns(everything)]
    times = [name for name, info in everything.items() if times and times[0] in info.parts] or times
    if len(times) != 1:
        raise InputError("lag() and diff() need --time to name the column that puts the rows in order.")
    (time,), unit = times, steering.get("cluster")
    values, counts = distinct_values(table.blocks, time)
    if counts.max(initial=0) == 1:
        unit = None
    elif not (unit and _tells_apart(table, time, unit)):
        held = (
            n
            for n, i in everything.items()
            if n not in (time, *everything[time].parts) and (i.kind != "text" or n in table.bystanders)
        )
        named = (n for n in held if names_units(n) or everything[n].kind == "categorical")
        unit = next((n for n in sorted(named, key=names_units, reverse=True) if _tells_apart(table, time, n)), unit)
    calendar = _calendar(values) if everything[time].kind == "date" else "even"
    if calendar == "even" and ((values > 100_000) & (values < 300_000) & np.isin(values % 100, np.arange(1, 13))).all():
        calendar = "yyyymm"
    gaps = np.diff(_ticks(values, calendar))
    # The usual gap allows for times that are a little off; where periods are often skipped, the least is the step.
    usual = float(np.median(gaps)) if len(gaps) else 1.0
    step = min(gaps) if (gaps < 0.7 * usual).any() else usual
    return Series(time, None if unit == time else unit, calendar, step, everything[time].parts)


def _tells_apart(table: Table, time: str, unit: str) -> bool:
    pairs = np.concatenate(list(table.blocks.map(lambda block: block.columns[time] + 1j * block.columns[unit])))
    return len(np.unique(pairs, equal_nan=False)) == len(pairs) > len(np.unique(pairs.imag))


def _calendar(days: Array) -> Calendar:
    gaps, weekend = np.diff(days), (days + 3) % 7 >= 5
    if len(gaps) and gaps.min() >= 26 and np.median(gaps) > 28 and np.diff(_ticks(days, "months")).all():
        return "months"
    return "weekdays" if len(gaps) > 5 and gaps.min() == 1 and not weekend.any() else "even"

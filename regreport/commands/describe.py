"""Table 1: each column's distribution, overall and by group, with standardized differences."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from regreport.commands.tables import opened_table
from regreport.design.labels import labels_of
from regreport.design.roles import why_unusable
from regreport.design.rows import excluded_rows
from regreport.engine.summaries import Array
from regreport.engine.table import Table, column_notes, is_missing
from regreport.errors import InputError
from regreport.options import Options
from regreport.reading.raw import Request
from regreport.reading.sources import Source
from regreport.results.base import FORMAT_VERSION, Note
from regreport.results.codec import as_read_back
from regreport.results.tables import Described, Description, GroupSummary
from regreport.wording import listed, visible

_MOST_GROUPS, _MOST_LEVELS = 20, 100


def describe(sources: Sequence[Source], options: Options) -> Description:
    with opened_table(sources, Request(options, options.by, tuple(filter(None, [options.by]))), None) as table:
        read, excluded = (
            table.rows + table.unselected,
            excluded_rows(list(map(str, options.exclude_rows)), table.origin),
        )
        table = table.where(lambda block: ~np.isin(block.rows, excluded)) if len(excluded) else table
        header, notes = table.header, list(table.notes)
        by, groups, sizes = header.resolve(options.by) if options.by else None, np.zeros(table.rows, int), {}
        unknown = False
        if by:
            table, key = table.levels_of(by)
            codes, groups = np.unique(_values(table, key), return_inverse=True)
            levels, unknown = table.columns[key].levels, bool(codes[0] < 0)
            gap = "(empty)" if "(missing)" in levels else "(missing)"
            names = [levels[code] if code >= 0 else gap for code in codes.tolist()]
            if len(sizes := dict(zip(names, np.bincount(groups).tolist(), strict=True))) > _MOST_GROUPS:
                raise InputError(f"--by {by} makes {len(sizes):,} groups, and a table can have {_MOST_GROUPS}.")
        asked, dropped = header.resolve_all(options.predictors), {by, *header.resolve_all(options.drop)}
        given, columns = labels_of(table, options), []
        for name in (name for name in asked or header.names if name not in dropped):
            info = table.columns[name]
            unusable = why_unusable(info, name == header.names[0] and len(header.names) > 2)
            if info.problem:
                raise InputError(info.problem)
            if (
                info.kind not in ("numeric", "categorical")
                or len(info.levels) > _MOST_LEVELS
                or (not asked and unusable and unusable.identifier)
            ):
                why = "it holds dates" if info.kind == "date" else unusable.text if unusable else "it has many levels"
                notes.append(Note("info", f"Left out {name}: {why}."))
                continue
            columns.append(_described(table, name, groups, len(sizes), unknown, *given.get(name, (None, None))))
            notes += column_notes([info])
        result = Description(
            format_version=FORMAT_VERSION,
            kind="description",
            title=visible(options.title or f"Characteristics{f' by {given.get(by, (by,))[0]}' if by else ''}"),
            file=listed(table.origin.files, 3),
            rows_read=read,
            rows=table.rows,
            by=by,
            groups=sizes,
            columns=tuple(columns),
            notes=tuple(notes),
        )
        return as_read_back(result)


def _values(table: Table, name: str) -> Array:
    return np.concatenate(list(table.blocks.map(lambda block: block.columns[name])))


def _described(
    table: Table, name: str, groups: Array, count: int, unknown_first: bool, label: str | None, unit: str | None
) -> Described:
    info, values = table.columns[name], _values(table, name)
    levels = info.levels
    if info.two_valued and not levels:
        levels, values = (
            (info.shown(info.low), info.shown(info.high)),
            np.where(np.isnan(values), -1, values == info.high),
        )
    occurring = np.unique(values[values >= 0]).tolist() if levels else []
    summaries = [
        _summary(each, occurring, bool(levels)) for each in (values, *(values[groups == i] for i in range(count)))
    ]
    compared = [each for each in summaries[1 + unknown_first :] if each.n]
    differences = [_difference(a, b) for a, b in combinations(compared, 2)]
    difference = float(np.mean(differences)) if differences else None
    return Described(
        name, label, unit, tuple(levels[code] for code in occurring), summaries[0], tuple(summaries[1:]), difference
    )


def _summary(values: Array, codes: Sequence[int], is_category: bool) -> GroupSummary:
    known = values[~is_missing(values)]
    n, missing = len(known), len(values) - len(known)
    if is_category:
        counts = np.bincount(known, minlength=max(codes, default=0) + 1)[list(codes)]
        return GroupSummary(n, missing, counts=tuple(counts.tolist()), shares=tuple((counts / np.float64(n)).tolist()))
    if not n:
        return GroupSummary(n, missing)
    q1, median, q3 = np.quantile(known, [0.25, 0.5, 0.75]).tolist()
    return GroupSummary(n, missing, float(known.mean()), float(known.std(ddof=1)) if n > 1 else None, median, q1, q3)


def _difference(a: GroupSummary, b: GroupSummary) -> float:
    """For a category, the Mahalanobis distance between the shares (Yang and Dalton 2012)."""
    if a.shares:
        p, q = np.array(a.shares[1:], float), np.array(b.shares[1:], float)
        gap, spread = p - q, (np.diag(p + q) - np.outer(p, p) - np.outer(q, q)) / 2
    else:
        gap, spread = (
            np.array([a.mean], float) - np.array([b.mean], float),
            (np.array([[a.sd], [b.sd]], float) ** 2).mean(keepdims=True),
        )
    if not np.isfinite(spread).all():
        return np.nan
    solved = np.linalg.pinv(spread) @ gap
    # Groups that share no level are infinitely far apart.
    return float(np.sqrt(gap @ solved)) if np.allclose(spread @ solved, gap, rtol=1e-6, atol=1e-12) else np.inf

"""Reading a table: parse and survey every chunk, decide each column, then type every chunk."""

import hashlib
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from regreport import limits
from regreport.engine.blocks import Blocks, Engine
from regreport.engine.names import matches
from regreport.engine.summaries import total
from regreport.engine.table import Block, Origin, Table, distinct_values, levels_key
from regreport.errors import InputError
from regreport.reading.columns import Column, known_columns
from regreport.reading.convert import Profile, convert_column, described
from regreport.reading.dates import with_numbered_dates
from regreport.reading.gaps import ANSWER, NO_ANSWER
from regreport.reading.joined import runs
from regreport.reading.parsed import Place, Wanted, column_surveys, header_of, joint_heading, parse_tasks, placed
from regreport.reading.plans import Plan, plan_column, worded_gaps
from regreport.reading.raw import Chunk, Heading, Key, Request
from regreport.reading.sources import Source
from regreport.reading.totals import Suspects, summary_rows, suspects
from regreport.results.base import Note
from regreport.wording import exact, listed, quoted


def read_table(sources: Sequence[Source], request: Request, engine: Engine, wanted: Wanted | None = None) -> Table:
    """The sources as one table. `wanted` picks, from the header, the columns that are needed."""
    digests = [engine.start(partial(_digests, sources[run])) for run in runs(sources, request)]
    origin = Origin(tuple(source.name for source in sources), partial(_combined_digest, digests), sources[0].format)
    while isinstance(outcome := _attempt(sources, request, engine, wanted, origin), Request):
        request = outcome
    return outcome


def _digests(sources: Sequence[Source]) -> list[str]:
    return [source.sha256() for source in sources]


def _combined_digest(digests: Sequence[Callable[[], list[str]]]) -> str:
    each = [digest for some in digests for digest in some()]
    return each[0] if len(each) == 1 else hashlib.sha256("".join(each).encode()).hexdigest()


def _attempt(
    sources: Sequence[Source], request: Request, engine: Engine, wanted: Wanted | None, origin: Origin
) -> Table | Request:
    """The table, or a better request where the whole file showed that part of it was misjudged."""
    parts = [partial(parse_tasks, sources[run], run.start, request, wanted) for run in runs(sources, request)]
    raw, parsed = engine.load(parts)
    chunks = [item.chunk for item in parsed]
    ends = {chunk.key[0]: chunk.key[1] + 1 for chunk in reversed(chunks) if "second" in chunk.oddities}
    if any(chunk.key[1] >= ends.get(chunk.key[0], np.inf) for chunk in chunks):
        return replace(request, ends=ends)
    places, notes = placed(parsed, origin)
    if not (rows := sum(item.rows for item in parsed)):
        raise InputError(f"{quoted(sources[0].name)} has a header but no rows of data.")
    heading = joint_heading(chunks)
    others = {name for chunk in chunks if not chunk.key[1] for name in chunk.heading.columns} - set(heading.columns)
    spellings = {name: found[0] for name in others if len(found := matches(name, heading.columns)) == 1}
    if spellings and not request.spellings:
        return replace(request, spellings=spellings)
    header = header_of(chunks[0], surveys := column_surveys(parsed, origin))
    needed = set(wanted(header) if wanted else header.names)
    columns = known_columns(header, heading, surveys, request, origin.format)
    plans = {name: plan_column(column) for name, column in columns.items()}
    ids = [name for name in (request.ids(header) if request.ids else ()) if not columns[name].kind]
    for name in (name for name in ids if plans[name].info.kind == "numeric" and surveys[name].words):
        columns[name] = replace(columns[name], kind="categorical")
        plans[name] = plan_column(columns[name])
    if better := _with_gaps(request, {n: worded_gaps(columns[n], plans[n]) for n in columns if n in needed}):
        return better
    for name in (name for word in request.levelled for name in matches(word, needed)):
        if plans[name].info.kind == "numeric":
            columns[key := levels_key(name)] = replace(columns[name], kind="categorical")
            plans[key] = plan_column(columns[key])
            needed.add(key)
    if misjudged := {plans[name].info.name for name in needed if plans[name].needs_text} - request.as_text:
        return replace(request, as_text=request.as_text | misjudged)

    telling = {name: request.telling(name) for name in surveys} if request.telling else {}
    watched = [name for name in telling if _is_bystander(columns[name], plans[name], name in needed, telling[name])]
    watched = sorted(watched, key=lambda n: not (telling[n] or plans[n].info.kind == "date"))[: limits.BYSTANDERS]
    held = {*watched, *(name for name in needed if plans[name].info.kind not in ("text", "empty"))}
    blocks, typed = raw.keep(partial(_typed, plans, held, places, request), release=True)
    doubtful = {chunk.key: each for chunk, (_, each) in zip(chunks, typed, strict=True) if each}
    if len(doubtful) < len(chunks):
        return replace(request, apart=True, gaps={})
    if not (request.totals or request.for_first_release) and (totals := summary_rows(doubtful)):
        return replace(request, totals=totals, gaps={})
    profiles: dict[str, Profile] = total(profile for profile, _ in typed)
    inexact = {name for name in ids if plans[name].info.kind == "numeric" and not profiles[name].is_exact}
    if heading.separator and inexact - request.as_text:
        return replace(request, as_text=request.as_text | inexact)
    coded = _coded_gaps({n: profiles[n] for n in surveys if n in profiles}, heading, blocks, needed, request)
    quantities = (name for name in coded if not columns[name].saved and columns[name].kind != "categorical")
    if better := _with_gaps(request, {name: coded[name] for name in quantities if name in needed and name not in ids}):
        return better

    origin = _described_origin(origin, chunks, plans)
    kept = (name for name in plans if name in needed or name in held)
    infos = {name: described(plans[name].info, profiles.get(name, Profile()), rows, origin, request) for name in kept}
    for name, given in header.repeated.items():
        notes.append(Note("warning", f"The header has {quoted(name)} more than once: here they are {listed(given)}."))
    for name in request.groups(header.names):
        if any(re.search(r"[.,]\d+[eE]\+\d\d", shape) for shape in surveys[name].number_shapes):
            notes.append(Note("warning", f"{name} has ids like 1.2E+17, which have lost digits. Export them as text."))
    if len(legacy := {chunk.encoding for chunk in chunks if chunk.encoding and "utf" not in chunk.encoding}) > 1:
        text = f"The files were read as {listed(sorted(legacy))}, which can split a level. See --encoding."
        notes.append(Note("warning", text))
    used, bystanders = {n: info for n, info in infos.items() if n in needed}, {n: infos[n] for n in watched}
    table = Table(blocks, used, rows, origin, header, (*heading.notes, *notes), bystanders)
    for name in used:
        table = _with_meaning(table, name, columns[name])
    return table


def _with_meaning(table: Table, name: str, column: Column) -> Table:
    """The table with a column's numbers as the labels, levels or dates that they stand for."""
    info, labels = table.columns[name], column.heading.value_labels.get(column.name)
    if labels and column.kind != "numeric" and info.present and info.kind in ("numeric", "categorical"):
        # A scale that is labelled only at its ends stays a number.
        whole = column.kind or info.levels or set(distinct_values(table.blocks, name)[0].tolist()) <= set(labels)
        table = table.with_value_labels(name, labels, column.heading.columns[column.name].ordered) if whole else table
    if column.kind == "categorical":
        return table.as_categorical(name, most=np.inf if column.is_key else limits.LEVELS)
    if column.kind != "numeric" and not column.is_target and table.columns[name].kind == "numeric":
        return with_numbered_dates(table, info, name in matches(column.options.time or "", table.header.names))
    return table


def _with_gaps(request: Request, found: Mapping[str, Mapping[str, int]]) -> Request | None:
    """The request with these values as gaps too, if any of them is new."""
    gaps = dict(request.gaps)
    for name, values in found.items():
        if new := {gap: n for gap, n in values.items() if gap not in request.na(name) and not request.keeps(gap)}:
            gaps[name] = {**gaps.get(name, {}), **new}
    return replace(request, gaps=gaps) if gaps != request.gaps else None


def _coded_gaps(
    profiles: Mapping[str, Profile], heading: Heading, blocks: Blocks[Block], needed: Collection[str], request: Request
) -> dict[str, dict[str, int]]:
    """The likely codes that repeat in some column. -1 is too often a real value, and a few rows prove nothing."""
    likely = {name: p.likely_codes if p.present - p.codes.total() >= 8 else [] for name, p in profiles.items()}
    usual = {code for name, codes in likely.items() for code in codes if profiles[name].codes[code] > 1} - {-1}
    found = {name: {c: profiles[name].codes[c] for c in codes if c in usual} for name, codes in likely.items()}
    for name, labels in heading.value_labels.items():
        if name in needed and name in profiles and profiles[name].present:
            rows = dict(zip(*(each.tolist() for each in distinct_values(blocks, name)), strict=True))
            found[name] = {code: n for code, n in found[name].items() if not ANSWER.search(labels.get(code, ""))}
            partly = rows.keys() - labels.keys()
            gaps = (c for c, text in labels.items() if text in request.na() or (partly and NO_ANSWER.search(text)))
            found[name] |= {code: rows[code] for code in gaps if code in rows}
    return {name: {exact(code): n for code, n in codes.items()} for name, codes in found.items()}


def _is_bystander(column: Column, plan: Plan, needed: bool, telling: bool) -> bool:
    if plan.needs_text or plan.info.problem or plan.info.kind == "empty":
        return False
    return telling if plan.info.kind == "text" else not needed and (telling or not column.survey.fractions)


def _typed(
    plans: Mapping[str, Plan], held: Collection[str], places: Mapping[Key, Place], request: Request, raw: Chunk
) -> tuple[Block, tuple[dict[str, Profile], Suspects | None]]:
    (index, first_row, first_order, edges), columns, profiles = places[raw.key], {}, {}
    rows = raw.positions.astype(np.int64) + first_row
    # Every number column helps to recognise a total row, needed or not.
    quantities = [name for name, plan in plans.items() if plan.info.kind == "numeric"]
    for name, plan in plans.items():
        if name in held or plan.info.kind == "numeric":
            cells, na = raw.columns[plan.info.name], request.na(plan.info.name)
            columns[name], profiles[name] = convert_column(cells, plan, rows, na)
    found = suspects(raw, {name: columns[name] for name in quantities}, profiles, edges)
    columns = {name: values for name, values in columns.items() if name in held}
    return Block(index, rows, np.arange(len(rows)) + first_order, columns, raw.text), (profiles, found)


def _described_origin(origin: Origin, chunks: Sequence[Chunk], plans: Mapping[str, Plan]) -> Origin:
    encoding = ", ".join(dict.fromkeys({chunk.key[0]: chunk.encoding or "" for chunk in chunks}.values()))
    decimal = "," if any(plan.info.decimal == "," for plan in plans.values()) else "."
    if origin.format == "text":
        origin = replace(origin, encoding=encoding, separator=chunks[0].heading.separator, decimal=decimal)
    return replace(origin, header_row=chunks[0].heading.header_row)

"""Reading a table: parse and survey every block, decide each column, then type every block."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from regreport import limits
from regreport.engine.blocks import Engine
from regreport.engine.names import Header, matches
from regreport.engine.summaries import total
from regreport.engine.table import Block, Kind, Origin, Table, levels_key
from regreport.errors import InputError
from regreport.reading import numbers
from regreport.reading.convert import Profile, convert_column, described, hashed
from regreport.reading.dates import with_numbered_dates
from regreport.reading.delimited import na_values
from regreport.reading.numbers import Mark
from regreport.reading.parsed import (
    Parsed,
    Place,
    Wanted,
    column_surveys,
    header_of,
    parse_tasks,
    placed,
    respellings,
    unnamed,
)
from regreport.reading.plans import Context, Plan, plan_column
from regreport.reading.raw import Heading, RawBlock, Request
from regreport.reading.sources import Source
from regreport.reading.survey import Survey
from regreport.reading.totals import Suspect, summary_rows, suspects
from regreport.results.base import Note
from regreport.results.model import Input
from regreport.wording import listed, quoted

_Typed = tuple[dict[str, Profile], list[Suspect]]


def read_table(sources: Sequence[Source], request: Request, engine: Engine, wanted: Wanted | None = None) -> Table:
    """The sources as one table. `wanted` picks, from the header, the columns that are needed."""
    digest = partial(_combined_digest, [engine.start(source.sha256) for source in sources])
    origin = Origin(tuple(source.name for source in sources), digest, sources[0].format)
    outcome: Table | Request = request
    while isinstance(outcome, Request):
        outcome = _attempt(sources, outcome, engine, wanted, origin)
    return outcome


def _combined_digest(digests: Sequence[Callable[[], str]]) -> str:
    each = [digest() for digest in digests]
    return each[0] if len(each) == 1 else hashlib.sha256("".join(each).encode()).hexdigest()


def _attempt(
    sources: Sequence[Source], request: Request, engine: Engine, wanted: Wanted | None, origin: Origin
) -> Table | Request:
    """The table, or a better request where the whole file showed that part of it was misjudged."""
    raw, parsed = engine.load(
        [partial(parse_tasks, source, part, request, wanted) for part, source in enumerate(sources)]
    )
    places, notes = placed(parsed, origin)
    if not (rows := sum(item.rows for item in parsed)):
        raise InputError(f"{quoted(sources[0].name)} has a header but no rows of data.")
    if not request.spellings and (spellings := respellings(parsed)):
        return replace(request, spellings=spellings)
    heading, surveys = parsed[0].chunk.heading, column_surveys(parsed, origin)
    header = header_of(heading, list(surveys))
    needed = set(wanted(header) if wanted else header.names)
    contexts = _contexts(header, heading, surveys, request, origin.format)
    plans = {name: plan_column(name, survey, contexts[name]) for name, survey in surveys.items()}
    for name in (name for word in request.levelled for name in matches(word, needed)):
        if plans[name].info.kind == "numeric":
            key = levels_key(name)
            contexts[key] = replace(contexts[name], kind="categorical")
            plans[key] = plan_column(name, surveys[name], contexts[key])
            needed.add(key)
    if misjudged := {plans[name].info.name for name in needed if plans[name].needs_text} - request.as_text:
        return replace(request, as_text=request.as_text | misjudged)

    # Every number column helps to recognise a total row, needed or not.
    watched = _bystanders(plans, surveys, needed, request.telling) if request.telling else []
    kept = needed | set(watched)
    typed = {name: plan for name, plan in plans.items() if name in kept or plan.info.kind == "numeric"}
    blocks, summaries = raw.keep(partial(_typed, typed, kept, watched, places, na_values(request)), release=True)
    if not (request.totals or request.verbatim) and (totals := _totals(parsed, summaries)):
        return replace(request, totals=totals)

    origin = _described_origin(origin, parsed, plans)
    profiles: dict[str, Profile] = total(profile for profile, _ in summaries)
    nameless, quote = unnamed(heading), not request.options.no_row_data
    columns = {
        name: described(
            replace(plan.info, unnamed=name in nameless, order=heading.orders.get(name, ())),
            profiles.get(name, Profile()),
            rows,
            origin,
            quote,
        )
        for name, plan in plans.items()
        if name in kept
    }
    bystanders = {name: columns[name] for name in watched}
    columns = {name: info for name, info in columns.items() if name in needed}
    for name, given in header.repeated.items():
        notes.append(Note("warning", f"The header has {quoted(name)} more than once: here they are {listed(given)}."))
    table = Table(blocks, columns, rows, origin, header, (*heading.notes, *notes), bystanders)
    times = matches(request.options.time or "", header.names)
    for name, info in columns.items():
        if contexts[name].kind == "categorical":
            table = table.as_categorical(name, most=np.inf if contexts[name].any_number_of_levels else limits.LEVELS)
        elif contexts[name].kind != "numeric" and not contexts[name].is_target and info.kind == "numeric":
            table = with_numbered_dates(table, info, name in times)
    return table


def _bystanders(
    plans: Mapping[str, Plan], surveys: Mapping[str, Survey], needed: Collection[str], telling: Callable[[str], bool]
) -> list[str]:
    def suits(name: str, plan: Plan) -> bool:
        if plan.needs_text or plan.info.problem or plan.info.kind == "empty":
            return False
        if plan.info.kind == "text":
            return telling(name)
        return name not in needed and (telling(name) or not surveys[name].fractions)

    found = [name for name in surveys if suits(name, plans[name])]
    return sorted(found, key=lambda name: not (telling(name) or plans[name].info.kind == "date"))[: limits.BYSTANDERS]


def _contexts(
    header: Header, heading: Heading, surveys: Mapping[str, Survey], request: Request, format: str
) -> dict[str, Context]:
    options = request.options
    saved = {name: known for known in request.inputs for name in matches(known.name, header.names)}
    kinds: dict[str, Kind] = dict.fromkeys(heading.categories, "categorical")
    kinds |= {name: known.kind for name, known in saved.items()}
    clusters = header.resolve_all([options.cluster] if options.cluster else [])
    kinds |= dict.fromkeys([*header.resolve_all(options.categorical), *clusters], "categorical")
    kinds |= dict.fromkeys(header.resolve_all(options.numeric), "numeric")
    if options.time and not options.categorical:
        # Clusters of time are still times.
        kinds = {
            name: kind for name, kind in kinds.items() if name not in clusters or name != header.resolve(options.time)
        }
    marks = set(heading.marks)
    orders = set()
    for survey in surveys.values():
        if 2 * survey.number_shapes.total() > survey.words and (proofs := numbers.evidence(survey.number_shapes)):
            marks.add(proofs.most_common(1)[0][0])
        if survey.day_first_dates != survey.month_first_dates:
            orders.add(survey.day_first_dates > survey.month_first_dates)
    predictors = header.resolve_all(options.predictors)
    targets = matches(request.hint or "", header.names) if not request.inputs else []
    return {
        name: Context(
            kind=kinds.get(name),
            is_target=name in targets,
            is_named=name in predictors,
            any_number_of_levels=name in clusters or name in saved,
            keep_case=name in saved or name in clusters,
            as_written=name in saved,
            format=format,
            fewest_quoted=1 + options.no_row_data,
            decimal=options.decimal if heading.separator else None,
            usual_marks=frozenset(marks or _trained_marks(saved.get(name), heading)),
            plain_mark=heading.plain_mark,
            separator=heading.separator,
            day_first=options.day_first,
            usual_day_first=next(iter(orders))
            if len(orders) == 1
            else saved[name].day_first
            if name in saved
            else None,
        )
        for name in surveys
    }


def _trained_marks(trained: Input | None, heading: Heading) -> list[Mark]:
    """A few new rows may not show their decimal mark. One from training counts only where it suits the separator."""
    return [","] if trained and trained.decimal == "," and heading.separator != "," else []


def _typed(
    plans: Mapping[str, Plan],
    needed: Collection[str],
    watched: Collection[str],
    places: Mapping[tuple[int, int], Place],
    na: tuple[str, ...],
    raw: RawBlock,
) -> tuple[Block, _Typed]:
    place = places[raw.key]
    rows = raw.positions.astype(np.int64) + place.first_row
    columns, profiles = {}, {}
    for name, plan in plans.items():
        if plan.info.kind not in ("text", "empty"):
            columns[name], profiles[name] = convert_column(raw.columns[plan.info.name], plan, rows, na)
        elif name in watched:
            columns[name] = hashed(raw.columns[name])
    numeric = {plans[key].info.name: values for key, values in columns.items() if plans[key].info.kind == "numeric"}
    kept = {name: values for name, values in columns.items() if name in needed}
    block = Block(place.index, rows, np.arange(len(rows)) + place.first_order, kept, raw.text)
    return block, (profiles, suspects(raw, numeric, place.edges))


def _totals(parsed: Sequence[Parsed], summaries: Sequence[_Typed]) -> dict[tuple[int, int], list[int]]:
    by_file: dict[int, list[_Typed]] = total(
        {i.key[0]: [summary]} for i, summary in zip(parsed, summaries, strict=True)
    )
    found: dict[tuple[int, int], set[int]] = {}
    for row in (row for blocks in by_file.values() for row in summary_rows(blocks)):
        found.setdefault(row.key, set()).add(row.position)
    return {key: sorted(positions) for key, positions in found.items()}


def _described_origin(origin: Origin, parsed: Sequence[Parsed], plans: Mapping[str, Plan]) -> Origin:
    heading = parsed[0].chunk.heading
    if origin.format != "text":
        return replace(origin, header_row=heading.header_row)
    encodings = {item.key[0]: item.chunk.encoding or "" for item in parsed}.values()
    decimal = "," if any(plan.info.decimal == "," for plan in plans.values()) else "."
    encoding = ", ".join(dict.fromkeys(encodings))
    return replace(
        origin, encoding=encoding, separator=heading.separator, decimal=decimal, header_row=heading.header_row
    )

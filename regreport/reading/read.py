"""Reading a table: parse and survey every block, decide each column, then type every block."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np

from regreport import limits
from regreport.engine.blocks import Blocks, Engine
from regreport.engine.names import Header, matches, tidy
from regreport.engine.summaries import total
from regreport.engine.table import Block, Kind, Origin, Table, distinct_values, levels_key
from regreport.errors import InputError
from regreport.reading import numbers
from regreport.reading.convert import Profile, convert_column, described, hashed
from regreport.reading.dates import with_numbered_dates
from regreport.reading.gaps import ANSWER, NO_ANSWER
from regreport.reading.joined import runs
from regreport.reading.parsed import Parsed, Place, Wanted, column_surveys, header_of, parse_tasks, placed, respellings
from regreport.reading.plans import Context, Plan, plan_column, worded_gaps
from regreport.reading.raw import Heading, RawBlock, Request
from regreport.reading.sources import Source
from regreport.reading.survey import Survey
from regreport.reading.totals import Suspects, summary_rows, suspects
from regreport.results.base import Note
from regreport.wording import exact, listed, quoted

_Typed = tuple[dict[str, Profile], Suspects]


def read_table(sources: Sequence[Source], request: Request, engine: Engine, wanted: Wanted | None = None) -> Table:
    """The sources as one table. `wanted` picks, from the header, the columns that are needed."""
    digest = partial(
        _combined_digest, [engine.start(partial(_digests, sources[run])) for run in runs(sources, request)]
    )
    origin = Origin(tuple(source.name for source in sources), digest, sources[0].format)
    outcome: Table | Request = request
    while isinstance(outcome, Request):
        outcome = _attempt(sources, outcome, engine, wanted, origin)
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
    raw, parsed = engine.load(
        [partial(parse_tasks, sources[run], run.start, request, wanted) for run in runs(sources, request)]
    )
    ends = {item.key[0]: item.key[1] + 1 for item in reversed(parsed) if item.chunk.ends}
    if any(item.key[1] >= ends.get(item.key[0], np.inf) for item in parsed):
        return replace(request, ends=ends)
    places, notes = placed(parsed, origin)
    if not (rows := sum(item.rows for item in parsed)):
        raise InputError(f"{quoted(sources[0].name)} has a header but no rows of data.")
    if not request.spellings and (spellings := respellings(parsed)):
        return replace(request, spellings=spellings)
    heading, surveys = parsed[0].chunk.heading, column_surveys(parsed, origin)
    header = header_of(parsed[0].chunk, list(surveys))
    needed = set(wanted(header) if wanted else header.names)
    contexts = _contexts(header, heading, surveys, request, origin.format)
    plans = {name: plan_column(name, survey, contexts[name]) for name, survey in surveys.items()}
    worded = {name: worded_gaps(surveys[name], contexts[name], plans[name]) for name in surveys if name in needed}
    if better := _with_gaps(request, worded):
        return better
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
    blocks, summaries = raw.keep(partial(_typed, typed, kept, watched, places, request), release=True)
    if any(found.in_joined_files for _, found in summaries):
        return replace(request, apart=True, gaps={})
    if not (request.totals or request.verbatim) and (totals := _totals(parsed, summaries)):
        return replace(request, totals=totals, gaps={})

    profiles: dict[str, Profile] = total(profile for profile, _ in summaries)
    coded = _coded_gaps({n: profiles[n] for n in surveys if n in profiles}, heading, blocks, needed, request)
    quantities = (name for name in coded if not contexts[name].saved and contexts[name].kind != "categorical")
    if better := _with_gaps(request, {name: coded[name] for name in quantities if name in needed}):
        return better

    origin, unnamed = _described_origin(origin, parsed, plans), heading.unnamed
    columns = {}
    for name in (name for name in plans if name in kept):
        label, own_order = tidy(heading.labels.get(name, "")), name in heading.orders
        info = replace(plans[name].info, unnamed=name in unnamed, label=label if label not in ("", name) else None)
        info = replace(info, own_order=own_order, ordered=own_order and name in heading.ordered)
        info = replace(info, is_index=name in heading.index)
        columns[name] = described(info, profiles.get(name, Profile()), rows, origin, request)
    bystanders = {name: columns[name] for name in watched}
    columns = {name: info for name, info in columns.items() if name in needed}
    for name, given in header.repeated.items():
        notes.append(Note("warning", f"The header has {quoted(name)} more than once: here they are {listed(given)}."))
    if len(legacy := {c for item in parsed if (c := item.chunk.encoding) and not c.startswith("utf")}) > 1:
        text = f"The files were read as {listed(sorted(legacy))}, which can split a level. See --encoding."
        notes.append(Note("warning", text))
    table = Table(blocks, columns, rows, origin, header, (*heading.notes, *notes), bystanders)
    times = matches(request.options.time or "", header.names)
    for name, info in columns.items():
        context, labels = contexts[name], heading.value_labels.get(info.name)
        if labels and context.kind != "numeric" and info.present and info.kind in ("numeric", "categorical"):
            # A scale that is labelled only at its ends stays a number.
            whole = context.kind or info.levels or set(distinct_values(table.blocks, name)[0].tolist()) <= set(labels)
            table = table.with_value_labels(name, labels, info.name in heading.ordered) if whole else table
        if context.kind == "categorical":
            table = table.as_categorical(name, most=np.inf if context.any_number_of_levels else limits.LEVELS)
        elif context.kind != "numeric" and not context.is_target and table.columns[name].kind == "numeric":
            table = with_numbered_dates(table, info, name in times)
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
    if options.time and not options.categorical and (time := header.resolve(options.time)) in clusters:
        # Clusters of time are still times.
        del kinds[time]
    marks = set(heading.marks)
    if not heading.separator and any(survey.fractions for survey in surveys.values()):
        marks.add(".")
    orders = set()
    for survey in surveys.values():
        if 2 * survey.number_shapes.total() > survey.words and (proofs := numbers.evidence(survey.number_shapes)):
            marks.add(proofs.most_common(1)[0][0])
        dated = survey.day_first_dates, survey.month_first_dates
        if min(dated) < max(dated) > survey.year_first_dates:
            orders.add(survey.day_first_dates > survey.month_first_dates)
    usual_order = next(iter(orders)) if len(orders) == 1 else None
    # A few new rows may not show their decimal mark. One from training counts only where it suits the separator.
    commas = {name for name, known in saved.items() if known.decimal == "," and heading.separator != ","}
    predictors = header.resolve_all(options.predictors)
    targets = matches(request.hint or "", header.names) if not request.inputs else []
    groups = request.groups(header.names)
    return {
        name: Context(
            kind=kinds.get(name),
            is_target=name in targets,
            is_named=name in predictors,
            any_number_of_levels=name in groups or name in saved,
            keep_case=name in saved or name in groups,
            saved=saved.get(name),
            heading=heading,
            format=format,
            fewest_quoted=1 + options.no_row_data,
            decimal=options.decimal if heading.separator or not surveys[name].floats else None,
            usual_marks=frozenset(marks or ({","} if name in commas else ())),
            day_first=options.day_first,
            usual_day_first=usual_order if len(orders) == 1 or name not in saved else saved[name].day_first,
        )
        for name in surveys
    }


def _typed(
    plans: Mapping[str, Plan],
    needed: Collection[str],
    watched: Collection[str],
    places: Mapping[tuple[int, int], Place],
    request: Request,
    raw: RawBlock,
) -> tuple[Block, _Typed]:
    place = places[raw.key]
    rows = raw.positions.astype(np.int64) + place.first_row
    columns, profiles = {}, {}
    for name, plan in plans.items():
        if plan.info.kind not in ("text", "empty"):
            column = plan.info.name
            columns[name], profiles[name] = convert_column(raw.columns[column], plan, rows, request.na(column))
        elif name in watched:
            columns[name] = hashed(raw.columns[name])
    numeric = {name: columns[name] for name in raw.columns if name in plans and plans[name].info.kind == "numeric"}
    kept = {name: values for name, values in columns.items() if name in needed}
    block = Block(place.index, rows, np.arange(len(rows)) + place.first_order, kept, raw.text)
    return block, (profiles, suspects(raw, dict(sorted(numeric.items())), profiles, place.edges))


def _totals(parsed: Sequence[Parsed], summaries: Sequence[_Typed]) -> dict[tuple[int, int], list[int]]:
    found: dict[tuple[int, int], list[int]] = {}
    for _, file in groupby(zip(parsed, summaries, strict=True), lambda pair: pair[0].key[0]):
        items, blocks = zip(*file, strict=True)
        found |= {item.key: rows.tolist() for item, rows in zip(items, summary_rows(blocks), strict=True) if len(rows)}
    return found


def _described_origin(origin: Origin, parsed: Sequence[Parsed], plans: Mapping[str, Plan]) -> Origin:
    heading = parsed[0].chunk.heading
    origin = replace(origin, header_row=heading.header_row)
    if origin.format != "text":
        return origin
    encodings = {item.key[0]: item.chunk.encoding or "" for item in parsed}.values()
    decimal = "," if any(plan.info.decimal == "," for plan in plans.values()) else "."
    return replace(origin, encoding=", ".join(dict.fromkeys(encodings)), separator=heading.separator, decimal=decimal)

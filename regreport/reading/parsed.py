"""The first pass over a file: each chunk parsed and surveyed, and what the chunks say together."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regreport import limits
from regreport.engine import names
from regreport.engine.names import Header
from regreport.engine.summaries import Examples, total
from regreport.engine.table import FILE_SHIFT, Origin
from regreport.errors import InputError
from regreport.reading.containers import chunks_of
from regreport.reading.joined import joined_chunk
from regreport.reading.raw import Chunk, Oddity, RawBlock, Request
from regreport.reading.sources import Source
from regreport.reading.survey import Survey, survey_column
from regreport.reading.totals import EDGE_ROWS
from regreport.results.base import Note
from regreport.wording import listed, quoted

# From the header, the columns that are needed.
Wanted = Callable[[Header], Collection[str]]

_ODDITIES: dict[Oddity, Note] = {
    "empty": Note("info", "Skipped as empty: {rows}."),
    "text": Note("info", "Skipped as comments or footnotes: {rows}."),
    "header": Note("info", "Skipped as repeats of the header: {rows}."),
    "total": Note("info", "Left out as totals or statistics of the other rows: {rows}."),
    "short": Note("warning", "Fewer cells than the header has, so the last ones are read as missing: {rows}."),
    "cut": Note("warning", "The file stops in the middle of {rows}, which was skipped. Is the file whole?"),
    "second": Note(
        "warning",
        "Only the first table is read, to {rows}. --skip-rows reads the next; to pool them, remove what parts them.",
    ),
}


@dataclass(frozen=True)
class Parsed:
    """A chunk without its cells."""

    key: tuple[int, int]
    rows: int
    chunk: Chunk
    surveys: dict[str, Survey]


@dataclass(frozen=True)
class Place:
    """Where a block stands in the table, and which of its rows are at an end of their file."""

    index: int
    first_row: int
    first_order: int
    edges: tuple[int, ...]


def parse_tasks(
    sources: Sequence[Source], first: int, request: Request, wanted: Wanted | None
) -> Iterator[Callable[[], tuple[RawBlock, Parsed]]]:
    if len(sources) > 1 and (chunk := joined_chunk(sources, first, request)):
        yield partial(_surveyed, lambda: chunk, request, wanted)
        return
    for part, source in enumerate(sources, first):
        for parse in chunks_of(source, part, request):
            yield partial(_surveyed, parse, request, wanted)


def _surveyed(parse: Callable[[], Chunk], request: Request, wanted: Wanted | None) -> tuple[RawBlock, Parsed]:
    chunk = parse()
    block = chunk.block
    if wanted and block.key == (0, 0) and len(block.positions):
        # A misspelt name is refused now, not once the whole file has been read.
        wanted(header_of(chunk, chunk.heading.names))
    if totals := request.totals.get(block.key):
        kept = np.flatnonzero(~np.isin(block.positions, totals))
        block = RawBlock(block.key, block.positions[kept], {name: c.take(kept) for name, c in block.columns.items()})
        chunk = replace(chunk, oddities={**chunk.oddities, "total": np.array(totals)})
    groups = request.groups(chunk.heading.names)
    surveys = {name: survey_column(c, request.na(name), name in groups) for name, c in block.columns.items()}
    bare = replace(chunk, block=RawBlock(block.key, np.zeros(0), {}))
    return block, Parsed(block.key, len(block.positions), bare, surveys)


def placed(parsed: Sequence[Parsed], origin: Origin) -> tuple[dict[tuple[int, int], Place], list[Note]]:
    """Number the rows, now that every chunk is counted, and report the rows that were faulty or skipped."""
    places = {}
    odd: defaultdict[Oddity, Examples[int]] = defaultdict(Examples)
    first = {item.key[0]: item.key for item in reversed(parsed) if item.rows}
    last = {item.key[0]: item.key for item in parsed if item.rows}
    row = order = 0
    for index, item in enumerate(parsed):
        part, number = item.key
        if number == 0:
            row = (part << FILE_SHIFT) + item.chunk.heading.rows_above + 1
        if item.chunk.fault:
            position, what = item.chunk.fault
            raise InputError(f"Row {origin.row_number(row + position)} of {quoted(origin.files[part])} {what}")
        for oddity, positions in item.chunk.oddities.items():
            odd[oddity] += Examples.of(positions.astype(np.int64) + row)
        rows = range(item.rows)
        edges = {
            *rows[: EDGE_ROWS * (first.get(part) == item.key)],
            *rows[::-1][: EDGE_ROWS * (last.get(part) == item.key)],
        }
        places[item.key] = Place(index, row, order, tuple(sorted(edges)))
        row, order = row + item.chunk.records, order + item.rows
        odd["second"] += Examples(1, (row - 1,)) if item.chunk.ends else Examples()
    for part in first:
        chunks = [item for item in parsed if item.key[0] == part]
        if sum(len(item.chunk.oddities.get("short", ())) for item in chunks) == sum(item.rows for item in chunks):
            raise InputError(
                f"The header of {quoted(origin.files[part])} has {len(chunks[0].chunk.heading.names)} cells, more than "
                "any row, so the names may stand above the wrong columns. A name that holds the separator needs quotes."
            )
    # Long runs of empty rows have no positions, so the empty rows are counted as those that are nothing else.
    skipped = sum(found.count for oddity, found in odd.items() if oddity not in ("empty", "short", "second"))
    odd["empty"] = Examples(sum(item.chunk.records for item in parsed) - order - skipped, odd["empty"].first)
    notes = [
        Note(note.level, note.text.format(rows=origin.rows_text(odd[oddity])))
        for oddity, note in _ODDITIES.items()
        if odd[oddity].count
    ]
    return places, notes


def column_surveys(parsed: Sequence[Parsed], origin: Origin) -> dict[str, Survey]:
    """Each column's survey over all files, less the columns that have neither a name nor a value."""
    surveys: dict[str, Survey] = total(item.surveys for item in parsed)
    headings = {item.key[0]: item.chunk.heading for item in parsed}
    blank = {name for heading in headings.values() for name in heading.unnamed}
    blank = {name for name in blank if not (surveys[name].floats or surveys[name].words or surveys[name].times)}
    reference, *others = headings
    for part in others:
        if differing := sorted((set(headings[reference].names) ^ set(headings[part].names)) - blank):
            files = f"{quoted(origin.files[reference])} and {quoted(origin.files[part])}"
            raise InputError(f"{files} do not have the same columns: only one has {listed(map(quoted, differing))}.")
    for name, survey in surveys.items():
        if survey.overlong:
            raise InputError(f"A cell of {quoted(name)} is longer than the limit of {limits.CELL_BYTES:,} bytes.")
    return {name: survey for name, survey in surveys.items() if name not in blank}


def respellings(parsed: Sequence[Parsed]) -> dict[str, str]:
    first = parsed[0].chunk.heading.names
    others = {name for item in parsed if not item.key[1] for name in item.chunk.heading.names} - set(first)
    return {name: found[0] for name in others if len(found := names.matches(name, first)) == 1}


def header_of(chunk: Chunk, kept: Sequence[str]) -> Header:
    heading, renamed, advice = chunk.heading, defaultdict(list), ""
    if chunk.encoding and not chunk.encoding.startswith("utf"):
        advice += f" The file was read as {chunk.encoding}; if its names look wrong, give --encoding."
    if heading.separator and (heading.header_row, heading.rows_above) != (1, 1):
        advice += " If the names are on another row, give --skip-rows."
    for name, cell in zip(heading.names, map(names.tidy, heading.cells), strict=True):
        if cell and cell != name:
            renamed[cell].append(name)
    return Header(tuple(kept), heading.cells, {cell: tuple(given) for cell, given in renamed.items()}, advice)

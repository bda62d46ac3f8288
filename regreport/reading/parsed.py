"""The first pass over a file: each chunk parsed and surveyed, and what the chunks say together."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import groupby

import numpy as np

from regreport import limits
from regreport.engine.names import Header, tidy
from regreport.engine.summaries import Array, Examples, total
from regreport.engine.table import FILE_SHIFT, Origin
from regreport.errors import InputError
from regreport.reading.delimited import delimited_chunks
from regreport.reading.joined import joined_chunk
from regreport.reading.raw import Chunk, Heading, Key, Oddity, Request, with_gaps
from regreport.reading.sources import Source
from regreport.reading.survey import Survey, survey_column
from regreport.reading.totals import EDGE_ROWS
from regreport.reading.typed import typed_chunks
from regreport.results.base import Note
from regreport.wording import listed, quoted

# From the header, the columns that are needed.
Wanted = Callable[[Header], Collection[str]]
# A chunk's index, the number and the order of its first row, and which of its rows are at an end of their file.
Place = tuple[int, int, int, list[int]]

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
    # The chunk is without its cells.
    chunk: Chunk
    rows: int
    surveys: dict[str, Survey]


def parse_tasks(
    sources: Sequence[Source], first: int, request: Request, wanted: Wanted | None
) -> Iterator[Callable[[], tuple[Chunk, Parsed]]]:
    surveyed = partial(_surveyed, request, wanted)
    if len(sources) > 1 and (chunk := joined_chunk(sources, first, request)):
        yield partial(surveyed, lambda: chunk)
        return
    for part, source in enumerate(sources, first):
        if source.format == "workbook":
            from regreport.reading.workbooks import workbook_chunks

            yield from (partial(surveyed, parse) for parse in workbook_chunks(source, part, request))
        elif request.options.sheet:
            raise InputError(f"--sheet needs a workbook, and {quoted(source.name)} is not one.")
        elif source.format == "text":
            with source.open() as stream:
                yield from (partial(surveyed, parse) for parse in delimited_chunks(stream, source, part, request))
        else:
            yield from (partial(surveyed, parse) for parse in typed_chunks(source, part, request))


def _surveyed(request: Request, wanted: Wanted | None, parse: Callable[[], Chunk]) -> tuple[Chunk, Parsed]:
    chunk = parse()
    if wanted and chunk.key == (0, 0) and len(chunk.positions):
        # A misspelt name is refused now, not once the whole file has been read.
        wanted(header_of(chunk, chunk.heading.columns))
    if totals := request.totals.get(chunk.key):
        chunk = _without(chunk, np.array(totals), request.verbatim)
    groups = request.groups(chunk.columns)
    surveys = {name: survey_column(c, request.na(name), name in groups) for name, c in chunk.columns.items()}
    return chunk, Parsed(replace(chunk, positions=np.zeros(0), columns={}, text=()), len(chunk.positions), surveys)


def _without(chunk: Chunk, totals: Array, verbatim: bool) -> Chunk:
    """In a copy of the file a total keeps its line, but has no values."""
    if verbatim:
        gaps = np.isin(chunk.positions, totals)
        return replace(chunk, columns={name: with_gaps(column, gaps) for name, column in chunk.columns.items()})
    kept = np.flatnonzero(~np.isin(chunk.positions, totals))
    chunk = replace(chunk, positions=chunk.positions[kept], oddities={**chunk.oddities, "total": totals})
    return replace(chunk, columns={name: column.take(kept) for name, column in chunk.columns.items()})


def placed(parsed: Sequence[Parsed], origin: Origin) -> tuple[dict[Key, Place], list[Note]]:
    """Number the rows, now that every chunk is counted, and report the rows that were faulty or skipped."""
    places, odd, order = dict[Key, Place](), defaultdict[Oddity, Examples[int]](Examples), 0
    for part, items in groupby(parsed, lambda item: item.chunk.key[0]):
        file, name = list(items), quoted(origin.files[part])
        heading, rows, first = file[0].chunk.heading, sum(item.rows for item in file), order
        row = (part << FILE_SHIFT) + heading.rows_above + 1
        edges = {*range(rows)[:EDGE_ROWS], *range(rows)[-EDGE_ROWS:]}
        for item in file:
            if fault := item.chunk.fault:
                raise InputError(f"Row {origin.row_number(row + fault[0])} of {name} {fault[1]}")
            for oddity, positions in item.chunk.oddities.items():
                odd[oddity] += Examples.of(positions.astype(np.int64) + row)
            own = [first + edge - order for edge in edges if 0 <= first + edge - order < item.rows]
            places[item.chunk.key] = len(places), row, order, own
            row, order = row + item.chunk.records, order + item.rows
        if 0 < rows == sum(len(item.chunk.oddities.get("short", ())) for item in file):
            raise InputError(
                f"The header of {name} has {len(heading.cells)} cells, more than any row, so the names may stand above "
                "the wrong columns. A name that holds the separator needs quotes."
            )
    # Long runs of empty rows have no positions, so the empty rows are counted as those that are nothing else.
    skipped = sum(found.count for oddity, found in odd.items() if oddity not in ("empty", "short", "second"))
    odd["empty"] = Examples(sum(item.chunk.records for item in parsed) - order - skipped, odd["empty"].first)
    found = ((note, odd[oddity]) for oddity, note in _ODDITIES.items() if odd[oddity].count)
    return places, [Note(note.level, note.text.format(rows=origin.rows_text(rows))) for note, rows in found]


def column_surveys(parsed: Sequence[Parsed], origin: Origin) -> dict[str, Survey]:
    """Each column's survey over all files, less the columns that have neither a name nor a value."""
    surveys: dict[str, Survey] = total(item.surveys for item in parsed)
    files = {origin.files[item.chunk.key[0]]: item.chunk.heading.columns for item in parsed}
    blank = {name for each in files.values() for name in each if each[name].unnamed and not surveys[name].filled}
    first, *others = files
    for other in others:
        if differing := listed(map(quoted, sorted((files[first].keys() ^ files[other].keys()) - blank))):
            both = f"{quoted(first)} and {quoted(other)}"
            raise InputError(f"{both} do not have the same columns: only one has {differing}.")
    for name in (name for name, survey in surveys.items() if survey.overlong):
        raise InputError(f"A cell of {quoted(name)} is longer than the limit of {limits.CELL_BYTES:,} bytes.")
    return {name: survey for name, survey in surveys.items() if name not in blank}


def joint_heading(chunks: Sequence[Chunk]) -> Heading:
    """The first file's, with each ordered category's levels from all files, since a file may list only its own."""
    columns = dict(chunks[0].heading.columns)
    for name in (name for name, info in columns.items() if info.ordered):
        order = TopologicalSorter[str]()
        for levels in (chunk.heading.columns.get(name, columns[name]).levels for chunk in chunks):
            for i, level in enumerate(levels):
                order.add(level, *levels[:i][-1:])
        try:
            columns[name] = replace(columns[name], levels=tuple(order.static_order()))
        except CycleError:
            raise InputError(f"The files put the levels of {quoted(name)} in different orders.") from None
    return replace(chunks[0].heading, columns=columns)


def header_of(chunk: Chunk, kept: Collection[str]) -> Header:
    heading, renamed, advice = chunk.heading, dict[str, tuple[str, ...]](), ""
    if chunk.encoding and not chunk.encoding.startswith("utf"):
        advice += f" The file was read as {chunk.encoding}; if its names look wrong, give --encoding."
    if heading.separator and (heading.header_row, heading.rows_above) != (1, 1):
        advice += " If the names are on another row, give --skip-rows."
    for name, cell in zip(heading.columns, map(tidy, heading.cells), strict=True):
        if cell and cell != name:
            renamed[cell] = (*renamed.get(cell, ()), name)
    return Header(tuple(kept), heading.cells, renamed, advice)

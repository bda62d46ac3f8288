"""Many small files of bare rows under one header, read as one chunk. Any others are read one by one."""

import io
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, groupby

import numpy as np

from regreport.engine.table import FILE_SHIFT
from regreport.errors import InputError
from regreport.reading.delimited import delimited_chunks
from regreport.reading.raw import Chunk, Request
from regreport.reading.sources import Source

_FEWEST_FILES, _SMALL_BYTES, _RUN_BYTES = 16, 2**18, 2**21


def runs(sources: Sequence[Source], request: Request) -> list[slice]:
    """Neighbouring sources that are worth trying together. Every source is in one."""
    if len(sources) < _FEWEST_FILES or request.verbatim or request.apart or request.options.sheet:
        return [slice(i, i + 1) for i in range(len(sources))]
    sizes = [_small_size(source) for source in sources]
    keys = [end // _RUN_BYTES if sizes[i] else -1 - i for i, end in enumerate(accumulate(sizes))]
    groups = (list(group) for _, group in groupby(range(len(sources)), keys.__getitem__))
    return [slice(group[0], group[-1] + 1) for group in groups]


def _small_size(source: Source) -> int:
    plain = source.path and source.format == "text" and source.path.suffix.lower() != ".gz"
    return size if plain and source.path and (size := source.path.stat().st_size) <= _SMALL_BYTES else 0


def _is_utf8(text: bytes) -> bool:
    return text.decode(errors="ignore").encode() == text


def joined_chunk(sources: Sequence[Source], part: int, request: Request) -> Chunk | None:
    """Its positions count from the first file's first row, so that each row keeps its own file and number."""
    headers, bodies = set(), []
    for source in sources:
        with source.open() as stream:
            headers.add(stream.readline())
            bodies.append(stream.read().removesuffix(b"\n") + b"\n")
    text = b"".join((*headers, *bodies))
    # Together, files in one legacy encoding show it better than any does alone.
    if len(headers) > 1 or b"\0" in text or len({_is_utf8(body) for body in bodies if not body.isascii()}) > 1:
        return None
    try:
        chunk, *more = (parse() for parse in delimited_chunks(io.BytesIO(text), sources[0].name, part, request))
    except (InputError, ValueError):
        return None
    lines, heading = [body.count(b"\n") for body in bodies], chunk.heading
    if more or chunk.fault or chunk.ends or (heading.header_row, heading.rows_above) != (1, 1):
        return None
    if any(map(len, chunk.oddities.values())) or not chunk.records == len(chunk.block.positions) == sum(lines):
        return None
    positions = np.concatenate([np.arange(rows, dtype=np.int64) + (i << FILE_SHIFT) for i, rows in enumerate(lines)])
    return replace(chunk, block=replace(chunk.block, positions=positions))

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
    apart = len(sources) < _FEWEST_FILES or request.verbatim or request.apart or request.options.sheet
    paths = (None if apart or source.format != "text" else source.path for source in sources)
    sizes = [path.stat().st_size if path and path.suffix.lower() != ".gz" else 0 for path in paths]
    keys = [end // _RUN_BYTES if 0 < sizes[i] <= _SMALL_BYTES else -1 - i for i, end in enumerate(accumulate(sizes))]
    groups = (list(group) for _, group in groupby(range(len(sources)), keys.__getitem__))
    return [slice(group[0], group[-1] + 1) for group in groups]


def joined_chunk(sources: Sequence[Source], part: int, request: Request) -> Chunk | None:
    """Its positions count from the first file's first row, so that each row keeps its own file and number."""
    headers, bodies = set(), []
    for source in sources:
        with source.open() as stream:
            headers.add(stream.readline())
            bodies.append(stream.read().removesuffix(b"\n") + b"\n")
    text, lines = b"".join((*headers, *bodies)), [body.count(b"\n") for body in bodies]
    # Together, files in one legacy encoding show it better than any does alone.
    in_utf8 = {body.decode(errors="ignore").encode() == body for body in bodies if not body.isascii()}
    if len(headers) > 1 or b"\0" in text or len(in_utf8) > 1:
        return None
    try:
        (chunk,) = (parse() for parse in delimited_chunks(io.BytesIO(text), sources[0], part, request))
    except (InputError, ValueError):
        return None
    if chunk.oddities or (chunk.heading.header_row, chunk.heading.rows_above, chunk.records) != (1, 1, sum(lines)):
        return None
    return replace(chunk, positions=np.concatenate([np.arange(n) + (i << FILE_SHIFT) for i, n in enumerate(lines)]))

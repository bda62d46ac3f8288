"""Opening the data as a table, on this machine or on a Dask cluster."""

import importlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial

import numpy as np

from regreport.design.conditions import selected
from regreport.design.meanings import is_telling
from regreport.design.rows import check_excluded
from regreport.design.specification import id_columns, levelled_words, target_word, wanted_columns
from regreport.engine.blocks import Engine, LocalEngine, shared_threads
from regreport.engine.table import Table
from regreport.errors import InputError
from regreport.families import family_named
from regreport.options import Options
from regreport.progress import announce
from regreport.reading.parsed import Wanted
from regreport.reading.raw import Request
from regreport.reading.read import read_table
from regreport.reading.sources import Source

_LARGE_BYTES = 4 * 2**20


@contextmanager
def _imported_meanwhile(sources: Sequence[Source], libraries: Sequence[str]) -> Iterator[None]:
    """Parsing a large file leaves the interpreter free to import what comes next.

    It is waited for, because two threads that import parts of one library can each see the other's half done.
    """
    large = sum(source.path.stat().st_size for source in sources if source.path) > _LARGE_BYTES
    with ThreadPoolExecutor(1) as pool:
        for library in libraries if large else ():
            pool.submit(importlib.import_module, library)
        yield


@contextmanager
def opened_table(
    sources: Sequence[Source], request: Request, wanted: Wanted | None, libraries: Sequence[str] = ()
) -> Iterator[Table]:
    # Undefined values are expected, and are reported in words where they matter.
    with ExitStack() as stack, np.errstate(all="ignore"), shared_threads():
        engine: Engine = LocalEngine()
        if address := request.options.scheduler:
            from regreport.engine.dask import dask_engine

            if any(source.temporary or source.path is None for source in sources):
                raise InputError("--scheduler needs files that the workers can open, not a pipe or a data frame.")
            engine = stack.enter_context(dask_engine(address))
        announce("Reading")
        with _imported_meanwhile(sources, libraries):
            table = read_table(sources, request, engine, wanted)
        check_excluded(table, request.options)
        yield selected(table, request.options.where) if request.options.where else table


def model_table(sources: Sequence[Source], options: Options, *libraries: str) -> AbstractContextManager[Table]:
    target, classes = target_word(options), options.family and family_named(options.family).predicts == "class"
    levelled = (*levelled_words(options), *([target] if target and classes else []))
    return opened_table(
        sources,
        Request(options, target, levelled, is_telling, ids=partial(id_columns, options)),
        partial(wanted_columns, options),
        libraries,
    )

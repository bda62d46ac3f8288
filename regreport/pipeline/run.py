"""The commands that read data, as functions. The command line and the Python API both call these."""

import importlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar

import numpy as np
import pyarrow.compute as pc

from regreport import gates
from regreport.data.blocks import Engine, LocalEngine
from regreport.data.names import matches
from regreport.data.summaries import merge
from regreport.data.table import Block, Table, column_notes
from regreport.errors import InputError
from regreport.models.metrics import Errors
from regreport.options import Analysis
from regreport.pipeline import comparing, predicting
from regreport.pipeline.groups import fit_groups
from regreport.pipeline.ledger import data_of, inspected_columns
from regreport.pipeline.reporting import make_report
from regreport.pipeline.rows import check_excluded
from regreport.pipeline.specification import levelled_words, target_word, wanted_columns
from regreport.progress import announce
from regreport.reading.parsed import Wanted
from regreport.reading.raw import Request
from regreport.reading.read import read_table
from regreport.reading.sources import Source
from regreport.results.base import FORMAT_VERSION, Note
from regreport.results.codec import settled
from regreport.results.others import Comparison, Groups, Inspection
from regreport.results.report import Metrics, Report
from regreport.wording import listed, quoted

T = TypeVar("T")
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
def _table(
    sources: Sequence[Source], request: Request, wanted: Wanted | None, libraries: Sequence[str] = ()
) -> Iterator[Table]:
    # Undefined values are expected, and are reported in words where they matter.
    with ExitStack() as stack, np.errstate(all="ignore"):
        engine: Engine = LocalEngine()
        if address := request.options.scheduler:
            from regreport.data.cluster import cluster_engine

            if any(source.temporary or source.path is None for source in sources):
                raise InputError("--scheduler needs files that the workers can open, not a pipe or a data frame.")
            engine = stack.enter_context(cluster_engine(address))
        announce("Reading")
        with _imported_meanwhile(sources, libraries):
            table = read_table(sources, request, engine, wanted)
        check_excluded(table, request.options)
        yield table


def _model_table(sources: Sequence[Source], options: Analysis, *libraries: str) -> AbstractContextManager[Table]:
    return _table(
        sources,
        Request(options, target_word(options), levelled_words(options)),
        partial(wanted_columns, options),
        libraries,
    )


def fit(sources: Sequence[Source], options: Analysis) -> Report | Groups:
    rules = gates.parse_rules(options.require)
    with _model_table(sources, options, "pandas", "statsmodels.regression.linear_model") as table:
        return gates.applied(fit_groups(table, options) if options.by else make_report(table, options), rules)


def compare(sources: Sequence[Source], options: Analysis, methods: Sequence[str], metric: str | None) -> Comparison:
    with _model_table(sources, options) as table:
        return comparing.compare(table, options, methods, metric)


def inspect(sources: Sequence[Source], options: Analysis) -> Inspection:
    with _table(sources, Request(options), None) as table:
        problems = [Note("warning", info.problem) for info in table.columns.values() if info.problem]
        problems += [
            Note("warning", f"{info.name} is mostly numbers, but also has {listed(map(quoted, info.odd_cells))}.")
            for info in table.columns.values()
            if info.odd_cells
        ]
        notes = [*table.notes, *problems, *column_notes(list(table.columns.values()))]
        data = data_of(table, table.rows, inspected_columns(table))
        return settled(Inspection(FORMAT_VERSION, "inspection", data, tuple(notes)))


@dataclass(frozen=True)
class Predicted:
    """What is left to say once every row has been scored."""

    rows: int
    flagged: int
    metrics: Metrics | None
    notes: tuple[Note, ...]


def predict(
    report: Report,
    sources: Sequence[Source],
    options: Analysis,
    interval: Literal["prediction", "mean"],
    shape: Callable[[Sequence[str], bool, Sequence[Any], predicting.Columns], T],
    emit: Callable[[T], object],
) -> Predicted:
    """Score each block, `shape` it on the thread that scored it, and `emit` the results in order."""
    predictor = report.model.predictor
    predicting.check_whole(predictor)
    inputs = predicting.inputs_of(report.model)
    request = Request(options.but(na=(*predictor.na, *options.na)), inputs[-1].name, inputs=inputs, verbatim=True)
    with _table(sources, request, lambda h: [n for each in inputs for n in matches(each.name, h.names)]) as table:
        table, scorer = predicting.prepare(report, table, interval == "mean")
        header = table.header.cells

        def score(block: Block) -> tuple[T, int, Errors | None]:
            columns, errors = scorer(block)
            flagged = pc.sum(pc.not_equal(columns["note"], ""), min_count=0).as_py()
            return shape(header, block.index == 0, block.text, columns), flagged, errors

        flagged, errors = 0, None
        for shaped, block_flagged, block_errors in table.blocks.map(score):
            emit(shaped)
            flagged, errors = flagged + block_flagged, merge(errors, block_errors)
        notes = [*table.notes, *column_notes(list(table.columns.values()))]
        metrics = settled(errors.metrics()) if errors else None
        return Predicted(table.rows, flagged, metrics, tuple(note for note in notes if note.level == "warning"))

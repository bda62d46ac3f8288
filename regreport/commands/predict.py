"""Predictions for new rows, block by block."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import pyarrow.compute as pc

from regreport.commands.loading import check_whole, inputs_of, prepare
from regreport.commands.scorer import Columns
from regreport.commands.tables import opened_table
from regreport.engine.names import matches
from regreport.engine.summaries import merge
from regreport.engine.table import Block, column_notes
from regreport.options import Options
from regreport.reading.raw import Request
from regreport.reading.sources import Source
from regreport.results.base import Note
from regreport.results.codec import as_read_back
from regreport.results.report import Metrics, Report
from regreport.validation.metrics import Errors

T = TypeVar("T")


@dataclass(frozen=True)
class Predicted:
    """What is left to say once every row has been scored."""

    rows: int
    flagged: int
    # What the predictions are of, and their errors on the rows that have it.
    predicted: str
    metrics: Metrics | None
    notes: tuple[Note, ...]


def predict(
    report: Report,
    sources: Sequence[Source],
    options: Options,
    interval: Literal["prediction", "mean"],
    shape: Callable[[Sequence[str], bool, Sequence[Any], Columns], T],
    emit: Callable[[T], object],
) -> Predicted:
    """Score each block, `shape` it on the thread that scored it, and `emit` the results in order."""
    predictor = report.model.predictor
    check_whole(report.model)
    inputs = inputs_of(report.model)
    request = Request(options.but(na=(*predictor.na, *options.na)), inputs[-1].name, inputs=inputs, verbatim=True)
    with opened_table(sources, request, lambda h: [n for each in inputs for n in matches(each.name, h.names)]) as table:
        table, scorer = prepare(report, table, interval == "mean")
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
        if (response := scorer.family.response).predicted.op != "column" and not response.classes:
            notes.append(
                Note("warning", f"The predictions are of {response.predicted_name}, not of {response.target}.")
            )
        metrics = as_read_back(errors.metrics()) if errors else None
        return Predicted(
            table.rows,
            flagged,
            response.predicted_name,
            metrics,
            tuple(note for note in notes if note.level == "warning"),
        )

"""Predictions for new rows, block by block, and how the model did on them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np

from regreport.commands.gates import MONITORED, parse_rules, with_requirements
from regreport.commands.loading import check_whole, inputs_of, prepare
from regreport.commands.scorer import INSIDE, Columns, Scorer, Watched
from regreport.commands.tables import opened_table
from regreport.engine.names import matches
from regreport.engine.summaries import merge
from regreport.engine.table import Block, Table, column_notes
from regreport.explain.monitoring import monitoring_verdict
from regreport.inference.shift import distributions, shifts
from regreport.options import Options
from regreport.reading.raw import Request
from regreport.reading.sources import Source
from regreport.results.base import FORMAT_VERSION, Note
from regreport.results.codec import as_read_back
from regreport.results.others import Dialect, Fitted, Monitoring
from regreport.results.report import Coverage, Report
from regreport.validation.held_out import PREDICTED
from regreport.validation.intervals import coverage
from regreport.wording import listed, quoted, visible

T = TypeVar("T")


def predict(
    report: Report,
    sources: Sequence[Source],
    options: Options,
    interval: Literal["prediction", "mean"] = "prediction",
    shape: Callable[[Dialect, bool, Sequence[Any], Columns], T] | None = None,
    emit: Callable[[T], object] = lambda _: None,
) -> Monitoring:
    """Score each block, `shape` it on the thread that scored it, and `emit` the results in order."""
    predictor, rules = report.model.predictor, parse_rules(options.require, MONITORED)
    check_whole(report.model)
    inputs = inputs_of(report.model)
    request = Request(options.but(na=(*predictor.na, *options.na)), inputs[-1].name, inputs=inputs, verbatim=True)
    with opened_table(sources, request, lambda h: [n for each in inputs for n in matches(each.name, h.names)]) as table:
        table, scorer = prepare(report, table, interval == "mean")
        origin = table.origin
        dialect = Dialect(table.header.cells, origin.format, origin.encoding, origin.separator, origin.decimal)

        def score(block: Block) -> tuple[list[T], Watched]:
            columns, watched = scorer(block)
            return [shape(dialect, block.index == 0, block.text, columns)] if shape else [], watched

        watched: Any = None
        for shaped, more in table.blocks.map(score):
            watched = merge(watched, more)
            for each in shaped:
                emit(each)
        result = with_requirements(as_read_back(_monitoring(report, table, scorer, watched, options)), rules)
        return msgspec.structs.replace(result, verdict=monitoring_verdict(result, report))


def _monitoring(report: Report, table: Table, scorer: Scorer, watched: Watched, options: Options) -> Monitoring:
    model, sample = report.model, Block.joined(watched.sample)
    infos = {name: table.columns[key] for name, key in scorer.sources.items() if key in table.columns}
    counts = sample.columns.get(model.weights or "") if model.weight_kind == "frequency" else None
    now = distributions(scorer.encoding, scorer.family.response if scorer.has_target else None, sample, infos, counts)
    covered = None
    if len(bounded := sample.where(np.isfinite(sample.columns[INSIDE]))):
        ends = coverage(bounded.columns[PREDICTED], bounded.columns[INSIDE], np.ones(len(bounded)))
        covered = Coverage(watched.bounded, watched.inside / watched.bounded, ends.lowest, ends.highest)
    return Monitoring(
        format_version=FORMAT_VERSION,
        kind="monitoring",
        title=visible(options.title or f"The model of {model.target} on new rows"),
        verdict=report.verdict,
        model=Fitted.of(report),
        file=listed(table.origin.files, 3),
        rows=table.rows,
        scored=watched.scored,
        flagged=watched.flagged / table.rows if table.rows else None,
        flags={text: rows for text, rows in watched.flags.items() if rows},
        test=watched.errors.metrics() if watched.errors else None,
        expected=report.validation.held_out,
        coverage=covered,
        inputs=shifts(report.distributions, now, model.alpha),
        requirements=(),
        notes=tuple(_notes(report, table, scorer)),
    )


def _notes(report: Report, table: Table, scorer: Scorer) -> Iterator[Note]:
    yield from (note for note in (*table.notes, *column_notes(list(table.columns.values()))) if note.level == "warning")
    if (response := scorer.family.response).predicted.op != "column" and not response.classes:
        yield Note("warning", f"The predictions are of {response.predicted_name}, not of {response.target}.")
    if scorer.has_target and response.codes is not None:
        levels = table.columns[scorer.sources[response.target]].levels
        if unknown := [level for level, code in zip(levels, response.codes, strict=False) if np.isnan(code)]:
            text = (
                f"{response.target} has {listed(map(quoted, unknown), 4)}, and the model knows "
                f"{listed(map(quoted, response.classes), 4)}."
            )
            yield Note("warning", f"{text} Such rows are predicted, but not judged.")
    if not report.distributions:
        yield Note("info", "The saved report does not say how its inputs were spread. Fit it again to watch them.")

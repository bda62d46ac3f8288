"""What each command does: check the paths, work out the result, deliver the result."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from importlib.resources import as_file, files
from pathlib import Path
from typing import Literal

from regreport.cli.output import Delivery, deliver, progress_shown, tell
from regreport.cli.streams import ReaderLeft
from regreport.files import check_outputs, load_report, made_folder, whole_file
from regreport.options import Options
from regreport.reading.sources import Source, find_files, opened_sources
from regreport.render import formats
from regreport.render.document import Paragraph
from regreport.render.watch_layouts import monitoring_items
from regreport.results.tables import TableStyle
from regreport.wording import spelt_out

__all__ = ["Delivery", "batch", "compare", "demo", "describe", "diff", "fit", "inspect", "predict", "table"]

DEMO_PREDICTORS = "Age_08_04,KM,Fuel_Type,HP,Met_Color,Automatic,CC,Doors,Quarterly_Tax,Weight"
DEMO_LABELS = (
    "Price=Price (€)",
    "Age_08_04=Age (months)",
    "KM=Mileage (km)",
    "Fuel_Type=Fuel",
    "Weight=Weight (kg)",
    "Quarterly_Tax=Road tax (€)",
)


@contextmanager
def _checked(data: Sequence[str], command: str, delivery: Delivery) -> Iterator[list[Path]]:
    paths = find_files(data)
    with made_folder(delivery.plots) if delivery.plots else nullcontext():
        check_outputs(delivery.files, _inputs(paths), formats.extensions(command))
        yield paths


def _inputs(paths: Sequence[Path]) -> list[Path]:
    """Standard input may be a file too."""
    return [Path("/dev/stdin") if str(path) == "-" else path for path in paths]


@contextmanager
def _working_on(paths: Sequence[Path], quiet: bool) -> Iterator[list[Source]]:
    with opened_sources(paths) as sources, progress_shown(quiet):
        yield sources


def fit(data: Sequence[str], options: Options, delivery: Delivery) -> int:
    from regreport.commands.gates import parse_rules

    parse_rules(options.require)
    with _checked(data, "fit", delivery) as paths:
        from regreport.commands import fit as command
        from regreport.engine.blocks import in_background

        in_background(lambda: formats.prepare(delivery.files))
        with _working_on(paths, delivery.quiet) as sources:
            result = command.fit(sources, options)
        deliver(result, delivery)
    return int(not all(requirement.passed for requirement in result.requirements))


def inspect(data: Sequence[str], options: Options, delivery: Delivery) -> None:
    with _checked(data, "inspect", delivery) as paths:
        from regreport.commands import inspect as command

        with _working_on(paths, delivery.quiet) as sources:
            result = command.inspect(sources, options)
        deliver(result, delivery)


def describe(data: Sequence[str], options: Options, delivery: Delivery) -> None:
    with _checked(data, "describe", delivery) as paths:
        from regreport.commands import describe as command

        with _working_on(paths, delivery.quiet) as sources:
            result = command.describe(sources, options)
        deliver(result, delivery)


def table(saved: Sequence[Path], style: TableStyle, names: Sequence[str], options: Options, delivery: Delivery) -> None:
    reports = list(map(load_report, saved))
    check_outputs(delivery.files, saved, formats.extensions("table"))
    from regreport.commands import table as command

    deliver(command.table(reports, style, names, options), delivery)


def compare(
    data: Sequence[str], options: Options, methods: Sequence[str], metric: str | None, delivery: Delivery
) -> None:
    with _checked(data, "compare", delivery) as paths:
        from regreport.commands import compare as command

        with _working_on(paths, delivery.quiet) as sources:
            result = command.compare(sources, options, methods, metric)
        deliver(result, delivery)


def predict(
    saved: Path,
    data: Sequence[str],
    options: Options,
    interval: Literal["prediction", "mean"],
    delivery: Delivery,
) -> int:
    from regreport.commands.gates import MONITORED, parse_rules

    parse_rules(options.require, MONITORED)
    report, paths = load_report(saved), find_files(data)
    check_outputs(delivery.files, [saved, *_inputs(paths)], [".csv", *formats.extensions("predict")])
    tables = [path for path in delivery.files if path.suffix.lower() == ".csv"]
    from regreport.commands import predict as command
    from regreport.render.predictions import csv_block

    with ExitStack() as stack:
        streams = [stack.enter_context(whole_file(path)) for path in tables] if delivery.files else [sys.stdout.buffer]

        def emit(rows: bytes) -> None:
            # Rules are judged on every row, whether or not anyone reads on.
            with suppress(*[ReaderLeft] * bool(options.require)):
                for stream in streams:
                    stream.write(rows)

        with _working_on(paths, delivery.quiet or not delivery.files) as sources:
            shape = csv_block if streams else None
            result = command.predict(report, sources, options, interval, shape, emit)
        # Standard output may hold the rows, so the account of them goes beside the errors.
        if not delivery.quiet:
            tell(monitoring_items(result), sys.stderr)
        deliver(result, Delivery([path for path in delivery.files if path not in tables], "text", quiet=True))
    return int(not all(requirement.passed for requirement in result.requirements))


def batch(jobs_file: Path, folder: Path, delivery: Delivery) -> int:
    from regreport.commands.jobs import read_jobs

    jobs = read_jobs(jobs_file)
    from regreport.cli.batch import run_batch

    with made_folder(folder), progress_shown(delivery.quiet):
        result = run_batch(jobs, folder, spelt_out(jobs_file.name))
    deliver(result, delivery)
    if not delivery.quiet:
        tell([Paragraph(f"Wrote {folder / 'index.html'}")], sys.stderr)
    return max(job.exit_code for job in result.jobs)


def diff(old: Path, new: Path, alpha: float, fail_on_drift: bool, delivery: Delivery) -> int:
    reports = load_report(old), load_report(new)
    check_outputs(delivery.files, [old, new], formats.extensions("diff"))
    from regreport.commands import diff as command

    result = command.diff(*reports, alpha, gate=fail_on_drift)
    deliver(result, delivery)
    return int(fail_on_drift and result.drifted)


def demo(delivery: Delivery) -> None:
    title = "What goes with a used Corolla's price"
    options = Options(target="Price", predictors=(DEMO_PREDICTORS,), title=title, label=DEMO_LABELS)
    with as_file(files("regreport.sample_data") / "toyota_corolla.csv") as path:
        fit([str(path)], options, delivery)

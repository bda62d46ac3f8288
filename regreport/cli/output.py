"""Getting a result to its files and to standard output, and progress to standard error."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

from regreport import progress
from regreport.cli.streams import ReaderLeft
from regreport.files import write_files
from regreport.render import formats
from regreport.render.common import broken_rules
from regreport.render.document import Findings, Item, Paragraph
from regreport.render.layouts import document_of
from regreport.results.base import Finding
from regreport.results.codec import to_json
from regreport.results.others import Batch, Diff, Groups, Monitoring, Result
from regreport.results.report import Report

_SECONDS_BEFORE_PROGRESS = 1.5


@dataclass(frozen=True)
class Delivery:
    files: Sequence[Path]
    shown: Literal["text", "json", "markdown"]
    quiet: bool
    plots: Path | None = None
    full: bool = False


def deliver(result: Result, delivery: Delivery) -> None:
    contents: dict[Path, str | bytes] = {
        path: formats.FORMATS[path.suffix.lower()].render(result) for path in delivery.files
    }
    if delivery.plots:
        from regreport.render.images import image_files

        contents |= {delivery.plots / name: image for name, image in image_files(document_of(result).plots).items()}
    write_files(contents, then=lambda: _show(result, delivery))
    if broken := _failures(result):
        tell([Findings([Finding("fail", text) for text in broken])], sys.stderr)
    if not delivery.quiet and (written := [*delivery.files, *filter(None, [delivery.plots])]):
        tell([Paragraph(f"Wrote {', '.join(map(str, written))}")], sys.stderr)


def _show(result: Result, delivery: Delivery) -> None:
    # The files are still wanted, and the exit code must still tell of any broken rule.
    with suppress(ReaderLeft):
        sys.stdout.buffer.write(_shown(result, delivery).encode(errors="replace"))


def _shown(result: Result, delivery: Delivery) -> str:
    if delivery.shown != "text":
        return to_json(result) if delivery.shown == "json" else formats.markdown(result)
    if delivery.quiet:
        return ""
    from regreport.render.terminal import text_of

    return text_of(result, _console(sys.stdout), delivery.full)


def _failures(result: Result) -> list[str]:
    if isinstance(result, Batch):
        return [
            f"{job.name}: {text}"
            for job in result.jobs
            for text in ([job.headline] if job.exit_code > 1 else broken_rules(job.requirements))
        ]
    if isinstance(result, Diff):
        return [result.verdict.headline] * result.drifted
    return broken_rules(result.requirements) if isinstance(result, Report | Groups | Monitoring) else []


def _console(stream: IO[str]) -> Any:
    from rich.console import Console

    # In a pipe, rich would still use the width of the terminal that the command was typed in.
    return Console(file=stream, width=None if stream.isatty() or "COLUMNS" in os.environ else 80, highlight=False)


def tell(items: Sequence[Item], stream: IO[str]) -> None:
    from regreport.render.terminal import show_items

    show_items(items, _console(stream))


@contextmanager
def progress_shown(quiet: bool) -> Iterator[None]:
    """A bar on standard error, if that is a terminal and the work takes long enough to need one."""
    if quiet or not sys.stderr.isatty():
        yield
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    started = time.monotonic()

    class Patient(Progress):
        def get_renderables(self) -> Any:
            return super().get_renderables() if time.monotonic() - started > _SECONDS_BEFORE_PROGRESS else [""]

    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    with Patient(
        *columns, console=_console(sys.stderr), transient=True, refresh_per_second=5, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Working", total=None)

        def update(label: str, done: int, total: int) -> None:
            bar.tasks[0].total = total if total > 1 else None
            bar.update(task, description=label, completed=done)

        token = progress.listener.set(update)
        try:
            yield
        finally:
            progress.listener.reset(token)

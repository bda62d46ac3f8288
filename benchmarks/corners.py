"""Time the jobs whose cost could outgrow them, each against a plain job in the same run.

Usage: python benchmarks/corners.py [--runs N] [--folder DIR] [WORD ...]    only the rows whose name holds a WORD
"""

import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from run import REGREPORT, arguments, generated, timed

Command = tuple[str, ...]


@contextmanager
def two_workers(folder: Path) -> Iterator[str]:
    """A Dask scheduler's address, on the loopback interface."""
    from distributed import Client

    (found := folder / "scheduler.json").unlink(missing_ok=True)
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", found]
    roles = [("scheduler", "--port", "0"), *[("worker", "--nthreads", "1")] * 2]
    with ExitStack() as stack:
        for role, *options in roles:
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *common, *options]
            stack.callback(stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)).terminate)
        with Client(scheduler_file=str(found), timeout=60) as client:
            client.wait_for_workers(2)
            yield client.scheduler.address


def corners(folder: Path, stack: ExitStack) -> dict[str, Callable[[], tuple[Command, Command]]]:
    """Each job, and the one that it is measured by."""

    def job(kind: str, shape: tuple[int, ...], *options: str, command: str = "fit") -> Command:
        outputs = "-o", str(folder / "report.html"), "-o", str(folder / "report.json")
        return command, generated(folder, *shape, kind=kind), "-y", "y", *options, *outputs

    def in_units(*given: object, **more: str) -> Callable[[], tuple[Command, Command]]:
        return lambda: (job(*given, **more), job("generate", (1_000_000,)))

    def on_dask() -> tuple[Command, Command]:
        local = job("parts", (400_000, 1, 8), "--method", "backward")
        return (*local, "--scheduler", stack.enter_context(two_workers(folder))), local

    return {
        "A 4,000-level category, 100,000 rows": in_units("generate", (100_000, 0, 4000)),
        "Linear stepwise, 1,000 columns, 5,000 rows": in_units("wide", (1000, 0), "--method", "stepwise"),
        "Logistic forward, 300 columns, 5,000 rows": in_units("wide", (300, 1), "--method", "forward"),
        "Logistic `compare`, 100,000 rows": in_units("generate", (100_000, 1), command="compare"),
        "A logistic fit separated by one level, 100,000 rows": in_units("separated", (100_000, 0)),
        "A logistic fit separated completely, 100,000 rows": in_units("separated", (100_000, 1)),
        "`mae`, 1,000,000 rows": in_units("generate", (1_000_000,), "--method", "mae"),
        "2,000 files of 50 rows, against one file": lambda: (
            job("parts", (100_000, 0, 2000)),
            job("generate", (100_000,)),
        ),
        "Logistic backward on two Dask workers, 400,000 rows, against the local run": on_dask,
    }


def main() -> None:
    options = arguments(__doc__)

    @cache
    def measured(command: Command) -> tuple[float, float]:
        runs = [timed([*REGREPORT, *command]) for _ in range(options.runs)]
        return statistics.median(run[0] for run in runs), max(run[1] for run in runs)

    print("| Work | Time | Ratio |\n|---|---|---|")
    with ExitStack() as stack:
        for name, make in corners(options.folder, stack).items():
            if not options.words or any(word.lower() in name.lower() for word in options.words):
                (seconds, megabytes), (unit, _) = map(measured, make())
                print(f"| {name} | {seconds:.1f} s, {megabytes:,.0f} MB | {seconds / unit:.1f} |", flush=True)


if __name__ == "__main__":
    main()

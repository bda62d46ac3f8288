"""The commands and their options. Nothing heavy is imported until a command has been understood."""

import gc
import logging
import os
import signal
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn

import typer

from regreport import __version__
from regreport.cli.parameters import GroupedHelp, with_options
from regreport.cli.streams import ReaderLeft, guard_streams
from regreport.errors import InputError
from regreport.options import (
    NOT_COMPARED,
    NOT_DESCRIBED,
    NOT_INSPECTED,
    NOT_PREDICTED,
    check_fit,
    check_target,
    parse_methods,
    parse_options,
)
from regreport.wording import visible

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Exit codes: 0 done, 1 a rule or the drift gate failed, 2 bad input or usage, 3 a bug in regreport.",
)

Data = Annotated[
    list[str],
    typer.Argument(metavar="DATA", help="CSV, Excel, Parquet, Stata, SPSS or SAS files, or - for standard input."),
]
Outputs = Annotated[
    list[Path] | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write .html, .json or .md. Repeatable."),
]
PaperOutputs = Annotated[
    list[Path] | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write .html, .json, .md, .docx, .xlsx or .tex. Repeatable."),
]
FitOutputs = Annotated[
    list[Path] | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help="Write .html, .json, .md, .docx, .xlsx, .tex, .xml or .csv. Repeatable."
    ),
]
Shown = Annotated[Literal["text", "json", "markdown"], typer.Option("--format", help="What goes to standard output.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only errors, broken rules and any --format.")]
Full = Annotated[bool, typer.Option("--full", help="Print every table and check, and not the short report.")]
Plots = Annotated[Path | None, typer.Option("--plots", metavar="DIR", help="Save each figure there, as SVG and PNG.")]
_ANALYSIS = ("Model", "Method", "Inference", "Validation", "Reading", "Output", "Scale")


def _version(asked: bool) -> None:
    if asked:
        typer.echo(f"regreport {__version__}")
        raise typer.Exit


@app.callback()
def regreport(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Turn a raw CSV into a regression report that a statistician would sign. To see one, run: regreport demo"""


@app.command(cls=GroupedHelp, epilog="Example: regreport fit cars.csv -y Price -o report.html")
@with_options(*_ANALYSIS, "CI")
def fit(
    data: Data,
    output: FitOutputs = None,
    format: Shown = "text",
    plots: Plots = None,
    full: Full = False,
    quiet: Quiet = False,
    **given: Any,
) -> None:
    """Fit a regression, check it and report."""
    check_fit(options := parse_options(given))
    from regreport.cli import commands

    raise typer.Exit(commands.fit(data, options, commands.Delivery(output or [], format, quiet, plots, full)))


@app.command(cls=GroupedHelp, epilog="Example: regreport inspect cars.csv")
@with_options("Reading", "Scale", but=NOT_INSPECTED)
def inspect(data: Data, output: Outputs = None, format: Shown = "text", quiet: Quiet = False, **given: Any) -> None:
    """Show how a file is read, and each column's role."""
    options = parse_options(given)
    from regreport.cli import commands

    commands.inspect(data, options, commands.Delivery(output or [], format, quiet))


@app.command(cls=GroupedHelp, epilog="Example: regreport compare cars.csv -y Price --methods plain,stepwise,lasso")
@with_options(*_ANALYSIS, but=NOT_COMPARED)
def compare(
    data: Data,
    methods: Annotated[
        list[str] | None,
        typer.Option("--methods", metavar="A,B", help="The methods to run. Default: all.", rich_help_panel="Method"),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            "--metric", metavar="NAME", help="What to rank by. Default: the family's own.", rich_help_panel="Method"
        ),
    ] = None,
    output: Outputs = None,
    format: Shown = "text",
    plots: Plots = None,
    quiet: Quiet = False,
    **given: Any,
) -> None:
    """Rank several methods on the same splits."""
    check_target(options := parse_options(given))
    asked = parse_methods(methods or [])
    from regreport.cli import commands

    commands.compare(data, options, asked, metric, commands.Delivery(output or [], format, quiet, plots))


@app.command(cls=GroupedHelp, epilog="Example: regreport predict report.json new_cars.csv -o priced.csv")
@with_options("Reading", "Output", "CI", but=NOT_PREDICTED)
def predict(
    report: Annotated[Path, typer.Argument(metavar="REPORT.json", help="A report saved by fit.")],
    data: Data,
    interval: Annotated[
        Literal["prediction", "mean"], typer.Option(help="For a new row's value, or for its mean.")
    ] = "prediction",
    output: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The rows as .csv, or how the model did as .html, .json, .md or .xml. Repeatable.",
        ),
    ] = None,
    quiet: Quiet = False,
    **given: Any,
) -> None:
    """Score new rows with a saved report's model, and say how it did."""
    options = parse_options(given)
    from regreport.cli import commands

    raise typer.Exit(commands.predict(report, data, options, interval, commands.Delivery(output or [], "text", quiet)))


@app.command(cls=GroupedHelp, epilog="Example: regreport describe trial.csv --by arm -o table1.docx")
@with_options(*_ANALYSIS, "CI", but=NOT_DESCRIBED)
def describe(
    data: Data, output: PaperOutputs = None, format: Shown = "text", quiet: Quiet = False, **given: Any
) -> None:
    """Make Table 1: each column's distribution, overall and by group."""
    options = parse_options(given)
    from regreport.cli import commands

    commands.describe(data, options, commands.Delivery(output or [], format, quiet))


@app.command(cls=GroupedHelp, epilog="Example: regreport table short.json long.json --stars -o table2.docx")
@with_options("Output", but=["no_row_data"])
def table(
    reports: Annotated[list[Path], typer.Argument(metavar="REPORT.json", help="Reports saved by fit.")],
    intervals: Annotated[bool, typer.Option("--intervals", help="Show intervals in place of standard errors.")] = False,
    no_ratios: Annotated[bool, typer.Option("--no-ratios", help="Show coefficients in place of ratios.")] = False,
    stars: Annotated[bool, typer.Option("--stars", help="Mark p below 0.05, 0.01 and 0.001.")] = False,
    names: Annotated[list[str] | None, typer.Option(metavar="A,B", help="The columns' headings.")] = None,
    digits: Annotated[int, typer.Option(metavar="N", help="Significant digits.")] = 3,
    output: PaperOutputs = None,
    format: Shown = "text",
    quiet: Quiet = False,
    **given: Any,
) -> None:
    """Set saved reports side by side, for a paper."""
    options = parse_options(given)
    from regreport.cli import commands
    from regreport.results.tables import TableStyle

    style = TableStyle(intervals, not no_ratios, stars, digits)
    commands.table(reports, style, names or [], options, commands.Delivery(output or [], format, quiet))


@app.command(epilog="Example: regreport batch jobs.toml --out-dir reports")
def batch(
    jobs: Annotated[Path, typer.Argument(metavar="JOBS.toml", help="A [[job]] table for each report.")],
    out_dir: Annotated[Path, typer.Option(metavar="DIR", help="Where the reports go.")] = Path("reports"),
    format: Shown = "text",
    quiet: Quiet = False,
) -> None:
    """Make many reports, with an index page and one exit code."""
    from regreport.cli import commands

    raise typer.Exit(commands.batch(jobs, out_dir, commands.Delivery([], format, quiet)))


@app.command(epilog="Example: regreport diff old.json new.json --fail-on-drift")
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD.json", help="The earlier report.")],
    new: Annotated[Path, typer.Argument(metavar="NEW.json", help="The later report.")],
    fail_on_drift: Annotated[
        bool, typer.Option("--fail-on-drift", help="Exit 1 for change beyond sampling noise.")
    ] = False,
    alpha: Annotated[float, typer.Option(metavar="P", help="The chance of a false alarm.")] = 0.05,
    output: Annotated[
        list[Path] | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write .html, .json, .md or .xml. Repeatable."),
    ] = None,
    format: Shown = "text",
    quiet: Quiet = False,
) -> None:
    """Show what changed between two reports, beyond sampling noise."""
    parse_options({"alpha": alpha})
    from regreport.cli import commands

    raise typer.Exit(commands.diff(old, new, alpha, fail_on_drift, commands.Delivery(output or [], format, quiet)))


@app.command(epilog="Example: regreport demo -o corolla.html")
def demo(output: FitOutputs = None, format: Shown = "text", full: Full = False, quiet: Quiet = False) -> None:
    """Report on used Toyota Corollas, and write corolla-report.html."""
    from regreport.cli import commands

    commands.demo(commands.Delivery(output or [Path("corolla-report.html")], format, quiet, full=full))


def run(arguments: list[str] | None = None) -> int:
    """The exit code of a command line. Errors are printed here and nowhere else."""
    try:
        app(arguments, prog_name="regreport")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else 0
    except InputError as error:
        typer.echo(f"Error: {visible(str(error))}", err=True)
        return 2
    except MemoryError:
        typer.echo("Error: Out of memory. Use fewer predictors or levels.", err=True)
        return 2
    except ReaderLeft:
        return 0
    except Exception:
        import traceback

        typer.echo(
            f"{traceback.format_exc()}\nThis is a bug in regreport. Please report it with the text above.", err=True
        )
        return 3
    return 0


def main() -> NoReturn:
    # Blocks already run on every core, so threads inside BLAS would only compete with them.
    for library in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(library, "1")
    # One allocator for Arrow and numpy lets each reuse what the other frees.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Once it has freed a block this large, glibc reuses memory where it would map and clear fresh pages (mallopt(3)).
    bytes(30 * 2**20)
    # Importing makes a great many objects and no garbage.
    gc.set_threshold(500_000, 20, 100)
    # Threads that work on blocks need the interpreter often, though only for a moment.
    sys.setswitchinterval(2e-4)
    guard_streams()
    # Libraries' warnings and logs mean nothing to a user. Some libraries add filters that would show theirs.
    warnings.simplefilter("ignore")
    logging.captureWarnings(True)
    logging.disable()
    # Unwinding removes temporary and half-written files. A signal that is ignored, as under nohup, stays so.
    for stop in (each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")):
        if signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    code = run()
    # Collecting the libraries' objects at exit would take a tenth of a small run.
    gc.freeze()
    sys.exit(code)

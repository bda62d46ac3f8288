"""The Python interface: the command line's own code, with pandas at both ends."""

import html
import os
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from inspect import Parameter, signature
from pathlib import Path
from typing import Any, ClassVar, Concatenate, Literal, ParamSpec, Protocol, Self, TypeAlias, TypeVar, cast, get_args

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from regreport.commands.compare import compare as compared
from regreport.commands.describe import describe as described
from regreport.commands.diff import diff as differences
from regreport.commands.fit import fit as fitted
from regreport.commands.inspect import inspect as inspected
from regreport.commands.loading import saved_covariance
from regreport.commands.predict import predict
from regreport.commands.table import table as tabled
from regreport.errors import InputError
from regreport.files import check_outputs, load_report, write_files
from regreport.options import (
    NOT_COMPARED,
    NOT_DESCRIBED,
    NOT_INSPECTED,
    NOT_PREDICTED,
    Options,
    all_options,
    check_fit,
    check_target,
    given_options,
    parse_methods,
    parse_options,
)
from regreport.reading.sources import Source, find_files, frame_source, opened_sources
from regreport.render import formats
from regreport.results import others, tables
from regreport.results import report as plain
from regreport.results.base import Value
from regreport.wording import listed

P = ParamSpec("P")


class ArrowTable(Protocol):
    """An Arrow table, or what can pass for one, such as a polars frame."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


R = TypeVar("R")
FilePath = str | os.PathLike[str]
Data: TypeAlias = "FilePath | Sequence[FilePath] | pd.DataFrame | ArrowTable"
TableName = Literal[
    "coefficients", "effects", "importance", "means", "contrasts", "terms", "checks", "influence", "columns", "metrics",
    "notes", "requirements",
]  # fmt: skip
DiffTable = Literal["coefficients", "fit", "inputs", "checks"]
MonitoringTable = Literal["inputs", "requirements"]

_FRAME = "width:100%;height:720px;border:0"
S = TypeVar("S", bound="_Shown")

# BLAS's threads belong to the whole process, and so do the warning filters that our libraries
# swap. Calls take turns, so that each puts back what it found. One call already uses every core.
_TURN = threading.RLock()


class _Shown:
    """What all results have in common."""

    __slots__ = ()
    _command: ClassVar[str] = "fit"

    @property
    def _inputs(self) -> set[Path]:
        """The files that were read for this result, which `save` must not overwrite."""
        return cast(set[Path], vars(self).setdefault("_files", set()))

    # msgspec would copy and pickle the fields alone.
    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (type(self), msgspec.structs.asdict(cast(Value, self)), vars(self))

    def __replace__(self, **changes: Any) -> Self:
        return _restored(type(self), msgspec.structs.asdict(cast(Value, self)) | changes, vars(self))

    def __copy__(self) -> Self:
        return self.__replace__()

    def save(self, *paths: FilePath) -> None:
        """Write files, each in the format of its extension: .html, .json, .md, .docx, .xlsx, .tex, .xml or .csv."""
        result, outputs = cast(others.Result, self), [Path(path) for path in paths]
        with _TURN:
            check_outputs(outputs, list(self._inputs), formats.extensions(self._command))
            write_files({path: formats.FORMATS[path.suffix.lower()].render(result) for path in outputs})

    @property
    def passed(self) -> bool:
        """Whether every `require` rule holds."""
        return all(each.passed for each in getattr(self, "requirements", ()))

    def __str__(self) -> str:
        from rich.console import Console

        from regreport.render.terminal import text_of

        return text_of(cast(others.Result, self), Console(width=80, force_jupyter=False, color_system=None))

    def __repr__(self) -> str:
        verdict = getattr(self, "verdict", None)
        return f"<{type(self).__name__}{f': {verdict.headline}' if verdict else ''}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook.
        with _TURN:
            page = html.escape(formats.html(cast(others.Result, self)))
        return f'<iframe sandbox="allow-scripts allow-downloads" srcdoc="{page}" style="{_FRAME}"></iframe>'


class Report(_Shown, plain.Report, frozen=True, dict=True):
    """One fit. Its attributes are the keys of the JSON report."""

    def __repr__(self) -> str:
        return f"<Report {self.model.formula!r}: {self.verdict.headline}>"

    def table(self, name: TableName = "coefficients") -> pd.DataFrame:
        """Part of the report as a data frame, indexed by its first field."""
        if _one_of(name, TableName) == "metrics":
            parts = {part: getattr(self.validation, part) for part in ("train", "validation", "test", "baseline")}
            fields = ("n", *self.validation.train.names)
            return pd.DataFrame(
                {part: {f: getattr(m, f) for f in fields} for part, m in parts.items() if m}, dtype=float
            ).T
        rows: Sequence[Value] = self.data.columns if name == "columns" else getattr(self, name)
        return _frame(rows)

    @property
    def covariance(self) -> pd.DataFrame:
        """Of the coefficients, under the errors in force. One that has no standard error has none."""
        names, values = saved_covariance(self.model)
        known = [c.name for c in self.coefficients if c.std_error is not None]
        order = [c.name for c in self.coefficients]
        return pd.DataFrame(values, names, names).reindex(known, columns=known).reindex(order, columns=order)

    @property
    def suspect_rows(self) -> pd.Index:
        """For `frame.loc`: the labels in the index of the frame that was fitted. For a file, the rows' numbers."""
        rows = self.sensitivity[-1].rows if self.sensitivity else ()
        return vars(self).get("_suspects", pd.Index([int(row) if row.isdecimal() else row for row in rows]))

    def monitor(self, data: Data, **options: Any) -> "Monitoring":
        """How the model does on new rows, as `regreport predict` says. It takes `require` and the reading options."""
        with _sources(data, self._inputs) as sources:
            return _shown(Monitoring, predict(self, sources, _predict_options(options)), self._inputs)

    def predict(
        self, data: Data, interval: Literal["prediction", "mean"] = "prediction", **reading: Any
    ) -> pd.DataFrame:
        """One row for each input row: the columns that `regreport predict` adds."""
        if interval not in ("prediction", "mean"):
            raise InputError(f'The interval is "prediction" or "mean", not {interval!r}.')
        parts: list[Any] = []
        with _sources(data, self._inputs) as sources:
            predict(
                self, sources, _predict_options(reading), interval, lambda *shown: pa.table(shown[-1]), parts.append
            )
            frame = pa.concat_tables(parts).to_pandas()
        return frame.set_axis(data.index) if isinstance(data, pd.DataFrame) else frame


class Groups(_Shown, others.Groups, frozen=True, dict=True):
    """One fit for each group. `groups["Diesel"]` is that group's Report."""

    def __repr__(self) -> str:
        return f"<Groups by {self.by!r}: {self.verdict.headline}>"

    def __getitem__(self, name: str) -> Report:
        group = {each.name: each for each in self.groups}[name]
        if group.report is None:
            raise InputError(f"{name} was not fitted. {group.error}")
        return _with_suspects(_shown(Report, group.report, self._inputs), vars(self).get("_index"))

    def table(self) -> pd.DataFrame:
        """The estimates side by side, one column for each group."""
        return pd.DataFrame({each.name: self[each.name].table()["estimate"] for each in self.groups if each.report})


class Comparison(_Shown, others.Comparison, frozen=True, dict=True):
    """Several methods on the same splits."""

    _command = "compare"

    def table(self) -> pd.DataFrame:
        """Each method's held-out metrics, its gap to the best, and its size."""
        metrics = _frame([each.metrics for each in self.methods], index=False)[list(self.methods[0].metrics.names)]
        rest = _frame(self.methods).drop(columns=["metrics", "kept"])
        return metrics.set_axis(rest.index).join(rest)


class Inspection(_Shown, others.Inspection, frozen=True, dict=True):
    """How a file is read."""

    _command = "inspect"

    def table(self) -> pd.DataFrame:
        return _frame(self.data.columns)


class Diff(_Shown, others.Diff, frozen=True, dict=True):
    """What changed between two reports."""

    _command = "diff"

    def table(self, name: DiffTable = "coefficients") -> pd.DataFrame:
        return _frame(getattr(self, _one_of(name, DiffTable)))

    @property
    def passed(self) -> bool:
        return not self.drifted


class Monitoring(_Shown, others.Monitoring, frozen=True, dict=True):
    """A saved model on new rows."""

    _command = "predict"

    def table(self, name: MonitoringTable = "inputs") -> pd.DataFrame:
        return _frame(getattr(self, _one_of(name, MonitoringTable)))


class ModelTable(_Shown, tables.ModelTable, frozen=True, dict=True):
    """Reports side by side."""

    _command = "table"


class Description(_Shown, tables.Description, frozen=True, dict=True):
    """Table 1."""

    _command = "describe"


def _frame(rows: Sequence[Value], index: bool = True) -> pd.DataFrame:
    frame = pd.DataFrame([msgspec.structs.asdict(row) for row in rows])
    return frame.set_index(frame.columns[0]) if len(frame) and index else frame


def _restored(kind: type[S], fields: dict[str, Any], state: dict[str, Any]) -> S:
    shown = kind(**fields)
    vars(shown).update(state)
    return shown


def _shown(kind: type[S], result: Value, inputs: set[Path]) -> S:
    return _restored(kind, msgspec.structs.asdict(result), {"_files": inputs})


def _with_suspects(report: Report, index: pd.Index | None) -> Report:
    if index is not None:
        # A frame's first row is row 2.
        vars(report)["_suspects"] = index[[row - 2 for row in report.suspect_rows]]
    return report


def _one_of(name: str, names: Any) -> str:
    if name not in get_args(names):
        raise InputError(f"There is no table {name!r}. There are {listed(get_args(names), 20)}.")
    return name


def _predict_options(given: dict[str, Any]) -> Options:
    return _parsed(given, "predict", NOT_PREDICTED)


def _parsed(given: dict[str, Any], command: str, unused: Collection[str]) -> Options:
    options = parse_options(given)
    for name in given_options(options).keys() & unused:
        raise InputError(f'{command} has no use for the option "{name}".')
    return options


@contextmanager
def _sources(data: Data, inputs: set[Path]) -> Iterator[list[Source]]:
    """The data, whose files are added to `inputs`."""
    # Blocks already run on every core, so threads inside BLAS would only compete with them.
    with _TURN, threadpool_limits(1, "blas"):
        if not isinstance(data, str | os.PathLike | list | tuple):
            yield [frame_source(data)]
        else:
            paths = find_files([data] if isinstance(data, str | os.PathLike) else data)
            inputs.update(path.resolve() for path in paths)
            with opened_sources(paths) as sources:
                yield sources


def _takes_options_of(
    _: Callable[P, Options], unused: Collection[str] = ()
) -> Callable[[Callable[..., R]], Callable[Concatenate[Data, P], R]]:
    """Lets type checkers, editors and help() see the options, which are defined in one place."""

    def with_signature(function: Callable[..., R]) -> Callable[..., R]:
        own = signature(function)
        options = (
            Parameter(name, Parameter.KEYWORD_ONLY, default=option.default, annotation=option.type)
            for name, option in all_options().items()
            if name not in unused
        )
        vars(function)["__signature__"] = own.replace(parameters=[*list(own.parameters.values())[:-1], *options])
        return function

    return with_signature


@_takes_options_of(Options)
def fit(data: Data, **options: Any) -> Report | Groups:
    """Fit, check and validate a regression, as `regreport fit` does.

    `data` is a data frame, a path, a glob or a list of paths. The options are the command's long options with
    underscores. A frame's first row is row 2, as if it stood under a header. With `by` the result is a `Groups`.
    Bad input raises `InputError`.
    """
    check_fit(parsed := parse_options(options))
    inputs, index = set[Path](), data.index if isinstance(data, pd.DataFrame) else None
    with _sources(data, inputs) as sources:
        result = fitted(sources, parsed)
    if isinstance(result, plain.Report):
        return _with_suspects(_shown(Report, result, inputs), index)
    groups = _shown(Groups, result, inputs)
    vars(groups)["_index"] = index
    return groups


class _CompareOptions(Options, frozen=True, kw_only=True):
    methods: Sequence[str] = ()
    metric: str | None = None


@_takes_options_of(_CompareOptions, NOT_COMPARED)
def compare(data: Data, *, methods: Sequence[str] = (), metric: str | None = None, **options: Any) -> Comparison:
    """Rank several methods on the same splits, as `regreport compare` does."""
    check_target(parsed := _parsed(options, "compare", NOT_COMPARED))
    inputs, asked = set[Path](), parse_methods([methods] if isinstance(methods, str) else methods)
    with _sources(data, inputs) as sources:
        return _shown(Comparison, compared(sources, parsed, asked, metric), inputs)


@_takes_options_of(Options, NOT_INSPECTED)
def inspect(data: Data, **options: Any) -> Inspection:
    """How the data are read, and each column's role, as `regreport inspect` says."""
    inputs, parsed = set[Path](), _parsed(options, "inspect", NOT_INSPECTED)
    with _sources(data, inputs) as sources:
        return _shown(Inspection, inspected(sources, parsed), inputs)


@_takes_options_of(Options, NOT_DESCRIBED)
def describe(data: Data, **options: Any) -> Description:
    """Each column's distribution, overall and for each group of `by`, as `regreport describe` gives it."""
    inputs, parsed = set[Path](), _parsed(options, "describe", NOT_DESCRIBED)
    with _sources(data, inputs) as sources:
        return _shown(Description, described(sources, parsed), inputs)


def table(
    *reports: Report | FilePath,
    names: Sequence[str] = (),
    intervals: bool = False,
    no_ratios: bool = False,
    stars: bool = False,
    digits: int = 3,
    label: Mapping[str, str] | Sequence[str] = (),
    title: str | None = None,
) -> ModelTable:
    """Reports or their JSON files side by side, as `regreport table` sets them."""
    if not all(isinstance(each, Report | str | os.PathLike) for each in reports):
        raise InputError("table takes reports of one fit each, or the paths of their JSON files.")
    loaded = [each if isinstance(each, Report) else load(each) for each in reports]
    style, options = (
        tables.TableStyle(intervals, not no_ratios, stars, digits),
        parse_options({"label": label, "title": title}),
    )
    result = tabled(loaded, style, [names] if isinstance(names, str) else names, options)
    return _shown(ModelTable, result, {path for each in loaded for path in each._inputs})


def diff(old: Report | FilePath, new: Report | FilePath, *, alpha: float = 0.05) -> Diff:
    """What changed between two reports or their JSON files, as `regreport diff` says."""
    if not all(isinstance(each, Report | str | os.PathLike) for each in (old, new)):
        raise InputError("diff takes two reports of one fit each, or the paths of their JSON files.")
    first, second = (each if isinstance(each, Report) else load(each) for each in (old, new))
    with np.errstate(all="ignore"):
        return _shown(
            Diff, differences(first, second, parse_options({"alpha": alpha}).alpha), first._inputs | second._inputs
        )


def load(path: FilePath) -> Report:
    """A report that was saved as JSON."""
    return _shown(Report, load_report(Path(path)), {Path(path).resolve()})

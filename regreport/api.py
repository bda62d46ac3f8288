"""The Python interface: the command line's own code, with pandas at both ends."""

import html
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Concatenate, Literal, ParamSpec, Self, TypeAlias, TypeVar, cast

import msgspec
import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from regreport.commands.fit import fit as fitted
from regreport.commands.predict import predict
from regreport.errors import InputError
from regreport.files import check_outputs, load_report, write_files
from regreport.options import Options, check_fit, parse_options
from regreport.reading.frames import frame_source
from regreport.reading.sources import Source, find_files, opened_sources
from regreport.render import formats
from regreport.results import others
from regreport.results import report as plain
from regreport.results.base import Value

P = ParamSpec("P")
R = TypeVar("R")
FilePath = str | os.PathLike[str]
Data: TypeAlias = FilePath | Sequence[FilePath] | pd.DataFrame
TableName = Literal[
    "coefficients", "effects", "terms", "checks", "influence", "columns", "metrics", "notes", "requirements"
]

S = TypeVar("S", bound="_Shown")

# BLAS's threads and matplotlib's settings belong to the whole process, and so do the warning filters that our
# libraries swap. Calls take turns, so that each puts back what it found. One call already uses every core.
_TURN = threading.RLock()


class _Shown:
    """What a report and a set of groups have in common."""

    __slots__ = ()

    @property
    def _inputs(self) -> set[Path]:
        """The files that were read for this result, which `save` must not overwrite."""
        return cast(set[Path], vars(self).setdefault("inputs", set()))

    # msgspec would copy and pickle the fields alone.
    def __reduce__(self) -> tuple[Any, ...]:
        return _shown, (type(self), msgspec.structs.asdict(cast(Value, self)), self._inputs)

    def __replace__(self, **changes: Any) -> Self:
        return _shown(type(self), msgspec.structs.asdict(cast(Value, self)) | changes, self._inputs)

    def __copy__(self) -> Self:
        return self.__replace__()

    def save(self, *paths: FilePath) -> None:
        """Write files, each in the format of its extension: .html, .json, .md, .xml (JUnit) or .csv."""
        result, outputs = cast(others.Result, self), [Path(path) for path in paths]
        with _TURN:
            check_outputs(outputs, list(self._inputs), formats.extensions("fit"))
            write_files({path: formats.FORMATS[path.suffix.lower()].render(result) for path in outputs})

    @property
    def passed(self) -> bool:
        """Whether every `require` rule holds."""
        return all(each.passed for each in cast(plain.Report, self).requirements)

    def __str__(self) -> str:
        from rich.console import Console

        from regreport.render.layouts import document_of
        from regreport.render.terminal import text_of

        return text_of(
            document_of(cast(others.Result, self)), Console(width=80, force_jupyter=False, color_system=None)
        )

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook.
        with _TURN:
            page = html.escape(formats.html(cast(others.Result, self)))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:720px;border:0;background:#fff"></iframe>'


class Report(_Shown, plain.Report, frozen=True, dict=True):
    """One fit. Its attributes are the keys of the JSON report."""

    def __repr__(self) -> str:
        return f"<Report {self.model.formula!r}: {self.verdict.headline}>"

    def table(self, name: TableName = "coefficients") -> pd.DataFrame:
        """Part of the report as a data frame, indexed by its first field."""
        if name == "metrics":
            parts = {part: getattr(self.validation, part) for part in ("train", "validation", "test", "baseline")}
            fields = ("n", *self.validation.train.names)
            return pd.DataFrame(
                {part: {f: getattr(m, f) for f in fields} for part, m in parts.items() if m}, dtype=float
            ).T
        rows: Sequence[Value] = self.data.columns if name == "columns" else getattr(self, name)
        frame = pd.DataFrame([msgspec.structs.asdict(row) for row in rows])
        return frame.set_index(frame.columns[0]) if len(frame) else frame

    def predict(
        self, data: Data, interval: Literal["prediction", "mean"] = "prediction", **reading: Any
    ) -> pd.DataFrame:
        """One row for each input row: prediction, lower, upper and note, or probability, class and note."""
        if interval not in ("prediction", "mean"):
            raise InputError(f'The interval is "prediction" or "mean", not {interval!r}.')
        parts: list[Any] = []
        with _sources(data, self._inputs) as sources:
            predict(self, sources, parse_options(reading), interval, lambda *shown: pa.table(shown[-1]), parts.append)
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
        return _shown(Report, msgspec.structs.asdict(group.report), self._inputs)

    def table(self) -> pd.DataFrame:
        """The estimates side by side, one column for each group."""
        return pd.DataFrame({each.name: self[each.name].table()["estimate"] for each in self.groups if each.report})


def _shown(kind: type[S], fields: dict[str, Any], inputs: set[Path]) -> S:
    shown = kind(**fields)
    vars(shown)["inputs"] = inputs
    return shown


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


def _takes_options_of(_: Callable[P, Options]) -> Callable[[Callable[..., R]], Callable[Concatenate[Data, P], R]]:
    """Lets type checkers and editors see the options, which are defined in one place."""
    return lambda function: function


@_takes_options_of(Options)
def fit(data: Data, **options: Any) -> Report | Groups:
    """Fit, check and validate a regression, as `regreport fit` does.

    `data` is a data frame, a path, a glob or a list of paths. The options are the command's long options with
    underscores (`target`, `predictors`, `method`, `lambda_`, `exclude_rows`, ...). A frame's first row is row 2,
    as if it stood under a header. With `by` the result is a `Groups`. Bad input raises `InputError`.
    """
    parsed = parse_options(options)
    check_fit(parsed)
    inputs: set[Path] = set()
    with _sources(data, inputs) as sources:
        result = fitted(sources, parsed)
    fields = msgspec.structs.asdict(result)
    return _shown(Report, fields, inputs) if isinstance(result, plain.Report) else _shown(Groups, fields, inputs)


def load(path: FilePath) -> Report:
    """A report that was saved as JSON."""
    return _shown(Report, msgspec.structs.asdict(load_report(Path(path))), {Path(path).resolve()})

"""From what the user named to things that can be read more than once."""

import glob
import gzip
import hashlib
import io
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regreport.errors import InputError, did_you_mean
from regreport.files import home_expanded
from regreport.wording import quoted, spelt_out

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
# Each extension's maker, and pyreadstat's reader for it.
PACKAGES = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}


@dataclass(frozen=True)
class Source:
    """A file, or an Arrow table that a Python caller handed over."""

    name: str
    path: Path | None = None
    frame: Any = None
    temporary: bool = False

    @property
    def format(self) -> str:
        if self.path is None:
            return "data frame"
        suffix = self.path.suffix.lower()
        if suffix in PACKAGES:
            return PACKAGES[suffix][0]
        return "workbook" if suffix in WORKBOOKS else "Parquet" if suffix in (".parquet", ".pq") else "text"

    @contextmanager
    def open(self) -> Iterator[io.BufferedIOBase]:
        assert self.path
        try:
            with gzip.open(self.path) if self.path.suffix.lower() == ".gz" else self.path.open("rb") as stream:
                yield stream
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"Cannot read {quoted(self.name)}: {getattr(error, 'strerror', None) or error}.") from None

    def sha256(self) -> str:
        if self.path is None:
            return hashlib.sha256(b"".join(batch.serialize() for batch in self.frame.to_batches())).hexdigest()
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def frame_source(frame: Any) -> Source:
    import pandas as pd
    import pyarrow as pa

    def column(series: pd.Series) -> Any:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(series, from_pandas=True)
        # A column of mixed objects is read as a file's text would be.
        return pa.array(series.map(str, na_action="ignore"), pa.string(), from_pandas=True)

    if isinstance(frame, pd.DataFrame):
        columns, names = [column(series) for _, series in frame.items()], list(map(str, frame.columns))
        frame = pa.table(columns, names=names, metadata={"pandas": "{}"})
    # A single column is a stream too.
    with suppress(pa.ArrowException):
        if hasattr(frame, "__arrow_c_stream__"):
            return Source("data.csv", frame=pa.table(frame))
    kinds = "a path, a pandas or polars data frame or an Arrow table"
    raise InputError(f"The data must be {kinds}, not a {type(frame).__name__}.")


def find_files(patterns: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """The files that names and globs stand for, each one once. `-` stays as it is."""
    found: dict[str, Path] = {}
    if not all(isinstance(each, str | os.PathLike) for each in patterns):
        raise InputError("A list of data must hold only paths. Make a data frame of anything else.")
    for pattern in (os.fspath(each) for each in patterns):
        path = home_expanded(pattern)
        if pattern == "-" or os.path.exists(path):  # noqa: PTH110  Path.exists raises on an overlong name.
            # A folder of Parquet files is one table.
            paths = sorted(path.rglob("[!._]*.parquet") if path.is_dir() else (), key=lambda p: _natural(str(p)))
            paths = paths or [path]
        else:
            paths = [Path(match) for match in sorted(glob.glob(str(path), recursive=True), key=_natural)]  # noqa: PTH207
        if not paths:
            siblings = glob.glob(glob.escape(str(path.parent)) + "/*")  # noqa: PTH207
            hint = did_you_mean(path.name, (spelt_out(Path(other).name) for other in siblings))
            raise InputError(f'There is no file "{spelt_out(pattern)}".{hint}')
        for path in paths:
            if path.is_dir():
                raise InputError(spelt_out(f'"{path}" is a folder. Name its files, as in "{path.name}/*.csv".'))
            found.setdefault(os.path.realpath(path), path)
    if not found:
        raise InputError("Name at least one data file.")
    return list(found.values())


def _natural(text: str) -> list[int | str]:
    return [int(piece) if i % 2 else piece for i, piece in enumerate(re.split("([0-9]+)", text))]


@contextmanager
def opened_sources(paths: Sequence[Path]) -> Iterator[list[Source]]:
    """Sources for the paths. A pipe can be read only once, so it is copied to a private folder meanwhile."""
    with ExitStack() as stack:
        sources = []
        for path, name in zip(paths, _short_names(paths), strict=True):
            if piped := str(path) == "-" or not path.is_file():
                copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="regreport-"))) / path.name
                try:
                    stream = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
                    with copy.open("wb") as file:
                        shutil.copyfileobj(stream, file)
                except OSError as error:
                    raise InputError(f"Cannot read {quoted(name)}: {error.strerror}.") from None
                path = copy
            sources.append(Source(name, path.absolute(), temporary=piped))
        yield sources


def _short_names(paths: Sequence[Path]) -> list[str]:
    """File names, with only as many folders as it takes to tell them apart."""
    names = [path.name for path in paths]
    if len(set(names)) < len(names):
        root = os.path.commonpath([path.resolve() for path in paths])
        names = [path.resolve().relative_to(root).as_posix() for path in paths]
    return [spelt_out(name) for name in names]

"""From the typed columns of frames, Parquet files and statistical packages to raw ones."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regreport.errors import InputError
from regreport.reading.raw import Chunk, Chunks, Heading, Key, Request, check_width, named_columns
from regreport.reading.sources import PACKAGES, Source
from regreport.wording import quoted

BATCH_CELLS = 1_000_000


def typed_chunks(source: Source, part: int, request: Request) -> Chunks:
    if source.path:
        batches = (_parquet_batches if source.format == "Parquet" else _package_batches)(source.path, request)
    else:
        batches = ((batch, None) for batch in source.frame.to_batches(_batch_rows(source.frame.num_columns)))
    try:
        for index, (batch, heading) in enumerate(batches):
            yield partial(_chunk, batch, heading or _heading(batch, request), (part, index), request)
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"Cannot read {quoted(source.name)} as {source.format}: {error}") from None


def _batch_rows(columns: int) -> int:
    check_width(columns)
    return max(1, BATCH_CELLS // max(columns, 4))


def _parquet_batches(path: Path, request: Request) -> Iterator[tuple[Any, Heading | None]]:
    import pandas as pd
    import pyarrow.parquet as parquet

    # pandas tells Arrow of its periods and intervals only when it first converts one.
    pa.array(pd.arrays.IntervalArray.from_breaks([0, 1]))
    # Hive keeps a partition's columns in the names of its folders, as in year=2024/region=east.
    folders = list(itertools.takewhile(lambda folder: "=" in folder[1:], reversed(path.parent.parts)))
    parts = dict(unquote(each).replace("__HIVE_DEFAULT_PARTITION__", "").split("=", 1) for each in folders[::-1])
    # As bytes, since pyarrow takes a name for UTF-8.
    with pa.OSFile(os.fsencode(path)) as stream:
        file = parquet.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
        for batch in file.iter_batches(_batch_rows(len(file.schema_arrow))):
            for name in (name for name in parts if name not in batch.schema.names):
                batch = batch.append_column(name, pa.repeat(parts[name], len(batch)))
            yield batch, None


def _package_batches(path: Path, request: Request) -> Iterator[tuple[Any, Heading | None]]:
    """A Stata, SPSS or SAS file. Values that it declares missing come as gaps."""
    import pyreadstat

    def read(path: Path, reader: str = PACKAGES[path.suffix.lower()][1], **how: Any) -> Any:
        try:
            with path.open("rb") as file:
                return getattr(pyreadstat, reader)(file, encoding=request.options.encoding, output_format="dict", **how)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise ValueError(error) from None

    if path.suffix.lower() == ".xpt" and path.stat().st_size % 80:
        raise ValueError("it stops in the middle of a record.")
    about = read(path, metadataonly=True)[1]
    cells, formats = tuple(about.column_names), about.value_labels
    # SAS keeps its value labels in a catalogue beside the file.
    catalogues = (path.with_name("formats.sas7bcat"), path.with_suffix(".sas7bcat"))
    for catalogue in filter(Path.exists, catalogues if path.suffix.lower() == ".sas7bdat" else ()):
        formats |= read(catalogue, "read_sas7bcat")[1].value_labels
    columns, labels = named_columns(cells, [label or "" for label in about.column_labels], request), {}
    for cell, name in zip(cells, columns, strict=True):
        columns[name] = replace(columns[name], ordered=about.variable_measure.get(cell, "").startswith("ord"))
        labels[name] = formats.get(about.variable_to_label.get(cell), {})
    heading = Heading(cells, columns, value_labels={name: each for name, each in labels.items() if each})
    for offset in itertools.count(0, size := _batch_rows(len(cells))):
        values = read(path, row_offset=offset, row_limit=size)[0]
        yield (batch := pa.record_batch({c: pa.array(values[c], from_pandas=True) for c in cells})), heading
        if len(batch) < size or offset + size == about.number_rows:
            return


def _heading(batch: Any, request: Request) -> Heading:
    kept = [j for j, name in enumerate(batch.schema.names) if not name.startswith("__index_level_")]
    cells, pandas = tuple(batch.field(j).name for j in kept), batch.schema.pandas_metadata or {}
    # Parquet gives a category of numbers back as plain numbers.
    listed = {each.get("name") for each in pandas.get("columns", ()) if each.get("pandas_type") == "categorical"}
    columns = named_columns(cells, (), request)
    for name, column in zip(columns, batch.select(kept), strict=True):
        info = replace(columns[name], is_index=name in pandas.get("index_columns", ()))
        if pa.types.is_dictionary(kind := column.type):
            levels = _as_text(column.dictionary).to_pylist()
            # By default pandas lists a category's levels by the alphabet, and other libraries as they come.
            own = kind.ordered or (batch.schema.pandas_metadata is not None and levels != sorted(levels))
            info = replace(info, kind="categorical", levels=tuple(levels) * own, own_order=own, ordered=kind.ordered)
        columns[name] = replace(info, kind="categorical") if name in listed and kind != pa.string() else info
    return Heading(cells, columns)


def _chunk(batch: Any, heading: Heading, key: Key, request: Request) -> Chunk:
    kept = [column for name, column in zip(batch.schema.names, batch, strict=True) if name in heading.cells]
    columns = {n: _raw_column(c, n in request.as_text, request) for n, c in zip(heading.columns, kept, strict=True)}
    text = list(map(_as_text, kept)) if request.verbatim else ()
    return Chunk(key, heading, len(batch), np.arange(len(batch), dtype=np.int32), columns, text)


def _raw_column(column: Any, as_text: bool, request: Request) -> Any:
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        if getattr(kind, "tz", None) and request.for_first_release:
            column = pc.local_timestamp(column)
        return column.cast(pa.timestamp("us"), safe=False)
    if pa.types.is_decimal(kind):
        column = column.cast(pa.string())
    if not as_text and (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        try:
            return column.cast(pa.float64())
        except pa.ArrowInvalid:
            pass  # Whole numbers that a float would round are kept as text.
    if request.for_first_release and (pa.types.is_duration(kind) or "period" in str(kind)):
        return _raw_column(column.cast(pa.int64()), as_text, request)
    return _as_text(column).dictionary_encode()


def _as_text(column: Any) -> Any:
    """The cells as the table's CSV export has them."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _as_text(column.dictionary).take(column.indices).fill_null("")
    if pa.types.is_boolean(kind):
        return pc.if_else(column, "True", "False").fill_null("")
    if pa.types.is_duration(kind) or getattr(kind, "extension_name", "").startswith("pandas."):
        codes, distinct = pa.chunked_array([column]).to_pandas().factorize()
        texts = [str(value).removesuffix(" 00:00:00") for value in distinct]
        return pa.array([*texts, ""], pa.string()).take(codes % (len(texts) + 1))
    try:
        return column.cast(pa.string()).fill_null("")
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        # Lists, structures and binary data can be no predictor.
        return pa.repeat("", len(column))

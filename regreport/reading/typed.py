"""From the typed columns of frames, Parquet files and statistical packages to raw ones."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regreport.errors import InputError
from regreport.reading.raw import Chunk, Heading, RawBlock, Request, unique_names
from regreport.reading.sources import PACKAGES, Source
from regreport.wording import quoted


def arrow_heading(schema: Any, request: Request) -> Heading:
    pandas = schema.pandas_metadata
    cells = tuple(name for name in schema.names if not name.startswith("__index_level_"))
    names = unique_names(cells, request.spellings)
    # Parquet gives a category of numbers back as plain numbers.
    listed = {c.get("name") for c in (pandas or {}).get("columns", ()) if c.get("pandas_type") == "categorical"}
    kinds = (field.type for field in schema if field.name in cells)
    types = {name: kind for name, kind in zip(names, kinds, strict=True) if pa.types.is_dictionary(kind)}
    return Heading(
        cells,
        names,
        categories=frozenset({*types, *(listed & set(names))}),
        ordered=frozenset(name for name, kind in types.items() if kind.ordered),
        # Other libraries list an unordered category's levels as they come.
        orders={name: () for name, kind in types.items() if kind.ordered or pandas is not None},
        index=frozenset(name for name in (pandas or {}).get("index_columns", ()) if name in names),
    )


def arrow_chunk(batch: Any, heading: Heading, key: tuple[int, int], request: Request) -> Chunk:
    kept = [column for name, column in zip(batch.schema.names, batch, strict=True) if name in heading.cells]
    typed = dict(zip(heading.names, kept, strict=True))
    columns = {name: _raw_column(column, name in request.as_text, request) for name, column in typed.items()}
    orders = {name: tuple(_as_text(typed[name].dictionary).to_pylist()) for name in heading.orders}
    # An unordered category lists its levels by the alphabet unless it is told otherwise.
    orders = {name: order for name, order in orders.items() if name in heading.ordered or list(order) != sorted(order)}
    text = list(map(_as_text, kept)) if request.verbatim else ()
    block = RawBlock(key, np.arange(len(batch), dtype=np.int32), columns, text)
    return Chunk(block, replace(heading, orders=orders), len(batch))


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


def package_batches(source: Source, request: Request, cells: int) -> Iterator[tuple[Any, Heading]]:
    """A Stata, SPSS or SAS file, about this many cells at a time. Values that it declares missing come as gaps."""
    import pyreadstat

    assert source.path
    suffix = source.path.suffix.lower()
    reader = getattr(pyreadstat, PACKAGES[suffix][1])

    def read(path: Path, reader: Any, **how: Any) -> Any:
        try:
            with path.open("rb") as file:
                return reader(file, encoding=request.options.encoding, output_format="dict", **how)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OSError, ValueError, OverflowError) as error:
            raise InputError(f"Cannot read {quoted(source.name)} as a file of {source.format}: {error}.") from None

    about = read(source.path, reader, metadataonly=True)[1]
    formats = about.value_labels
    # SAS keeps its value labels in a catalogue beside the file.
    catalogues = (source.path.with_name("formats.sas7bcat"), source.path.with_suffix(".sas7bcat"))
    for path in filter(Path.exists, catalogues if suffix == ".sas7bdat" else ()):
        formats |= read(path, pyreadstat.read_sas7bcat)[1].value_labels
    names = unique_names(about.column_names, request.spellings)
    named = dict(zip(about.column_names, names, strict=True))
    heading = Heading(
        tuple(named),
        names,
        labels={named[cell]: label for cell, label in about.column_names_to_labels.items() if label},
        value_labels={named[cell]: formats[key] for cell, key in about.variable_to_label.items() if key in formats},
        ordered=frozenset(named[cell] for cell, measure in about.variable_measure.items() if measure.startswith("ord")),
    )
    size = max(1, cells // max(len(names), 4))
    for offset in itertools.count(0, size):
        columns = read(source.path, reader, row_offset=offset, row_limit=size)[0]
        yield (batch := pa.record_batch({c: pa.array(columns[c], from_pandas=True) for c in named})), heading
        if len(batch) < size or offset + size == about.number_rows:
            return

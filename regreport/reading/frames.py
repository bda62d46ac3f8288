"""Tables that are already in memory, as sources."""

import json
from typing import Any

import pandas as pd
import pyarrow as pa

from regreport.errors import InputError
from regreport.reading.sources import Source


def frame_source(frame: Any) -> Source:
    try:
        if isinstance(frame, pd.DataFrame):
            return Source("data.csv", frame=_arrow_table(frame))
        if hasattr(frame, "__arrow_c_stream__"):
            return Source("data.csv", frame=pa.table(frame))
    except pa.ArrowException:
        pass  # A single column is a stream too.
    raise InputError(
        f"The data must be a path, a pandas or polars data frame or an Arrow table, not a {type(frame).__name__}."
    )


def _arrow_table(frame: pd.DataFrame) -> Any:
    columns = []
    for _, series in frame.items():
        try:
            columns.append(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError):
            # A column of mixed objects is read as a file's text would be.
            columns.append(pa.array(series.map(str, na_action="ignore"), pa.string(), from_pandas=True))
    return pa.table(columns, names=[str(name) for name in frame.columns], metadata={"pandas": json.dumps({})})

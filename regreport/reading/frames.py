"""Tables that are already in memory, as sources."""

from typing import Any

import pandas as pd
import pyarrow as pa

from regreport.reading.sources import Source


def frame_source(frame: Any) -> Source:
    return Source("data.csv", frame=_arrow_table(frame))


def _arrow_table(frame: pd.DataFrame) -> Any:
    columns = []
    for _, series in frame.items():
        try:
            columns.append(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError):
            # A column of mixed objects is read as a file's text would be.
            columns.append(pa.array(series.map(str, na_action="ignore"), pa.string(), from_pandas=True))
    return pa.table(columns, names=[str(name) for name in frame.columns])

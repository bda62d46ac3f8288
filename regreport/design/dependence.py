"""What the errors were found to depend on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from regreport.design.batches import TIME
from regreport.engine.summaries import Array
from regreport.engine.table import Block, ColumnInfo, is_missing


@dataclass(frozen=True, kw_only=True)
class Dependence:
    cluster: str | None = None
    second_cluster: str | None = None
    time: str | None = None
    # The ids of some or all of the rows in time order, and the correlation and p-value of their neighbours.
    order: Array | None = None
    run: tuple[float, float] = (0.0, 1.0)
    serial: bool = False
    # The errors have no level to return to, so no interval holds.
    wanders: bool = False
    reason: str | None = None
    # What a second grouping adds to each slope's variance, as a multiple of HC3's, and its degrees of freedom.
    second: tuple[Mapping[str, float], int] | None = None
    # A grouping that the user's clusters do not cover.
    missed: str | None = None

    @property
    def steering(self) -> dict[str, str]:
        """The options that it stands in for."""
        if self.cluster:
            return {"cluster": self.cluster} | ({"second_cluster": self.second_cluster} if self.second_cluster else {})
        return {"time": self.time} if self.time and self.serial else {}


def without_gaps(block: Block, info: ColumnInfo, key: str) -> Array:
    """A column that was found costs no row: one with no unit is its own, and one with no time comes first."""
    values = block.columns[info.name]
    return np.where(is_missing(values), -1.5 - block.rows if key != TIME else info.low, values)

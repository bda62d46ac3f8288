"""How a family's parameters meet the columns of the design matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from regreport.design.batches import Batch
from regreport.design.encoding import Encoding
from regreport.engine.matrix import Matrix
from regreport.engine.summaries import Array


@dataclass(frozen=True)
class Parameters:
    """One for each column. Where `params` is a matrix, each of its columns is a model."""

    encoding: Encoding

    @cached_property
    def column_of(self) -> Array:
        return np.arange(self.encoding.width)

    @cached_property
    def equation_of(self) -> Array:
        return np.zeros(self.size, int)

    @property
    def size(self) -> int:
        return len(self.column_of)

    @property
    def names(self) -> tuple[str, ...]:
        return self.encoding.names

    def of(self, columns: Array | range) -> Array:
        """The parameters of these columns, in order."""
        chosen = np.zeros(self.encoding.width, bool)
        chosen[np.asarray(columns, int)] = True
        return np.flatnonzero(chosen[self.column_of])

    def listed(self, columns: Array) -> Array:
        """The same, in the report's order."""
        return self.of(columns)

    def span(self, term: str) -> slice:
        columns = self.encoding.spans[term]
        return slice(*np.searchsorted(self.column_of, [columns.start, columns.stop]))

    def converted(self, params: Array, convert: Callable[[Array], Array]) -> Array:
        """The parameters after a change to the coefficients of the columns."""
        return convert(params)

    def linear(self, x: Matrix, params: Array) -> Array:
        """The linear predictors without any offset, with the models first and the rows last."""
        eta: Array = (x @ params).T
        return eta

    def eta(self, batch: Batch, params: Array) -> Array:
        eta = self.linear(batch.x, params)
        return eta if batch.offset is None else eta + batch.offset

    def rows(self, x: Matrix, scores: Array) -> Array:
        """Each row's share of the gradient."""
        shares: Array = x.full() * scores[:, None]
        return shares

    def gradient(self, x: Matrix, scores: Array) -> Array:
        return x.transposed_times(scores.T)

    def hessian_sums(self, x: Matrix, information: Array) -> Any:
        rows = informative(information)
        scaled = x[rows].scaled(np.sqrt(information[rows]))
        return scaled.cross(scaled)

    def hessian(self, sums: Any) -> Array:
        hessian: Array = sums.full(self.encoding.positions)
        return hessian


def informative(weights: Array) -> Array | slice:
    """The rows that are worth summing. Separated data leave nearly all with no weight."""
    counts = weights > 1e-30 * weights.max(initial=0)
    return np.flatnonzero(counts) if 2 * np.count_nonzero(counts) < len(counts) else slice(None)

"""How a family's parameters meet the columns of the design matrix."""

from dataclasses import dataclass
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

    def eta(self, batch: Batch, params: Array) -> Array:
        """The linear predictors, with the models first and the rows last."""
        eta: Array = (batch.x @ params).T
        return eta

    def gradient(self, x: Matrix, scores: Array) -> Array:
        return x.transposed_times(scores.T)

    def hessian_sums(self, x: Matrix, information: Array) -> Any:
        scaled = x.scaled(np.sqrt(information))
        return scaled.cross(scaled)

    def hessian(self, sums: Any) -> Array:
        hessian: Array = sums.full(self.encoding.positions)
        return hessian

"""A seeded sample of held-out rows with their predictions, for the figures that sums cannot give."""

import numpy as np

from regreport.design.batches import OBSERVED, RESPONSE, WEIGHT
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.families.base import Family

# The linear predictor, and the model's and the baseline's predictions in the target's units.
ETA, PREDICTED, GUESSED = "\5e", "\5p", "\5g"


def with_predictions(block: Block, family: Family, eta: Array, bias: Array) -> Block:
    """`eta` and `bias` are the model's and then the baseline's."""
    predicted = family.mean(eta, bias[:, None])
    return block.with_column(ETA, eta[0]).with_column(PREDICTED, predicted[0]).with_column(GUESSED, predicted[-1])


def observed(block: Block) -> Array:
    return block.columns.get(OBSERVED, block.columns[RESPONSE])


def weights_of(block: Block) -> Array:
    return block.columns.get(WEIGHT, np.ones(len(block)))


def median_error(block: Block, key: str) -> float:
    sizes = np.abs(observed(block) - block.columns[key])
    if WEIGHT not in block.columns:
        return float(np.median(sizes))
    return float(np.quantile(sizes, 0.5, weights=block.columns[WEIGHT], method="inverted_cdf"))


def loss_error(block: Block, family: Family) -> float:
    """The standard error of the mean loss, were the rows independent."""
    return float(family.losses(block.columns[RESPONSE], block.columns[ETA]).std() / np.sqrt(len(block)))

"""Coefficients on scales that can be compared: standardized, and as changes in probability."""

from collections import Counter

import numpy as np

from regreport.design.batches import WEIGHT
from regreport.design.encoding import Encoding
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.estimators.training import Trainer
from regreport.families.base import Family


def effect_scales(trainer: Trainer) -> Array:
    """What standardizes each coefficient: to SDs of the target, or to the link's scale, for one SD of its column."""
    triangle, spreads = trainer.triangle, trainer.triangle.spreads[:-1]
    if (to_raw := trainer.design.encoding.to_raw) is not None:
        spreads = np.linalg.norm(triangle.r[1:, :-1] @ to_raw, axis=0) / np.sqrt(triangle.weight)
    sample_size = np.sqrt(triangle.n / (triangle.n - 1))
    scales = spreads * (1 / triangle.spreads[-1] if trainer.family.least_squares else sample_size)
    return np.concatenate([[np.nan], scales[1:]])[trainer.parameters.column_of]


def marginal_effects(family: Family, encoding: Encoding, params: Array, sample: Block) -> Array:
    """The average change in probability: a slope for a number, and a step from the reference for a level."""
    effects, eta, weights = np.full(len(params), np.nan), encoding.matrix(sample) @ params, sample.columns.get(WEIGHT)
    # The score of an event is the slope of its log-probability.
    slope = np.average(family.mean(eta) * family.working(np.ones(len(eta)), eta)[1], weights=weights)
    uses = Counter(
        n for term in encoding.terms for v in term.variables for n in encoding.variables[v].expression.columns
    )
    for term in encoding.terms:
        variable, span = encoding.sole_variable(term), encoding.spans[term.name]
        if not variable or term.full or any(uses[name] > 1 for name in variable.expression.columns):
            continue
        if encoding.sole_number(term):
            effects[span] = slope * params[span]
        elif variable.levels:
            steps = np.concatenate([[0.0], params[span]])
            at_reference = eta - steps[encoding.level_positions(variable.name, sample)]
            chances = np.array([np.average(family.mean(at_reference + step), weights=weights) for step in steps])
            effects[span] = chances[1:] - chances[0]
    return effects

"""Estimating a family's theta: by turns with the coefficients, which barely depend on it (Lawless 1987)."""

import math
from dataclasses import replace
from functools import partial

from regreport.design.batches import Batch
from regreport.engine.summaries import Array
from regreport.estimators.descent import Likelihood
from regreport.estimators.irls import Irls

_MOST_TURNS = 60


def with_theta(trainer: Irls) -> Irls:
    """The same rows and terms, with the theta that maximises the likelihood of them all."""
    columns, rows = trainer.triangle.solve(trainer.all_columns).columns, trainer.rows
    for _ in range(_MOST_TURNS):
        family, point = trainer.family, trainer.maximum(columns)
        theta = family.next_theta(rows.summarise(partial(_sums, trainer.likelihood, point.params)))
        if math.isclose(theta, family.theta, rel_tol=1e-8 * max(min(theta, 1e6) / 10, 1)):
            return trainer
        trainer = trainer.with_family(replace(family, theta=theta))
    trainer.stall()
    return trainer


def _sums(likelihood: Likelihood, params: Array, batch: Batch) -> Array:
    return likelihood.family.theta_sums(batch.y, likelihood.parameters.eta(batch, params), batch.weights_or_ones)

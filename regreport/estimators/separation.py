"""Whether some columns give the outcome away, in which case the likelihood has no maximum."""

import numpy as np

from regreport.design.batches import Batch
from regreport.engine.sampling import scrambled
from regreport.engine.summaries import Array
from regreport.estimators.training import Trainer

_SLACK = 1e-7
_FIRST_ROWS, _MOST_ROUNDS = 1000, 200


def is_separated(trainer: Trainer, columns: Array) -> bool:
    """Look for a direction b that no row contradicts and some support: maximise sum(s x b) with every s x b >= 0.

    The programme (Konis 2007) starts on a few rows and takes in those that contradict its answer, so it never
    holds them all.
    """
    from scipy.optimize import linprog

    if not len(columns):
        return False
    design, triangle, family, parameters = trainer.design, trainer.triangle, trainer.family, trainer.parameters
    free = parameters.of(columns)
    scales = np.linalg.norm(triangle.r[:, parameters.column_of[free]], axis=0) / np.sqrt(triangle.weight)
    share = np.uint64(min(int(_FIRST_ROWS / triangle.n * 2**64), 2**64 - 1))

    def constraints(batch: Batch, which: Array, rows: Array) -> Array:
        signs = np.moveaxis(family.agreements(batch.y[rows])[which, ..., np.arange(len(rows))], 0, -1)
        values: Array = parameters.rows(batch.x[rows], signs)[:, free] / scales
        return values

    def first(batch: Batch) -> tuple[Array, list[Array]]:
        signs, rows = family.agreements(batch.y), np.flatnonzero(scrambled(batch.block.order, 0) <= share)
        support = parameters.gradient(batch.x, signs.sum(axis=0)[None])[free, 0] / scales
        return support, [constraints(batch, np.full(len(rows), i), rows) for i in range(len(signs))]

    support, held = design.summarise(first)
    direction = np.zeros(parameters.size)

    def contradicting(batch: Batch) -> tuple[int, list[Array]]:
        signs = family.agreements(batch.y)
        agreement = (
            (signs * parameters.linear(batch.x, direction)).reshape(len(signs), -1, len(batch)).sum(axis=1).ravel()
        )
        worst = np.argsort(agreement)[:50]
        against = constraints(batch, *np.divmod(worst[agreement[worst] < -10 * _SLACK], len(batch)))
        return int((agreement > 100 * _SLACK).sum()), [against]

    for _ in range(_MOST_ROUNDS):
        rows = np.concatenate(held)
        answer = linprog(-support, A_ub=-rows, b_ub=np.zeros(len(rows)), bounds=(-1, 1))
        if answer.x is None or -answer.fun < 100 * _SLACK:
            return False
        direction[free] = answer.x / scales
        supporting, against = design.summarise(contradicting)
        if not sum(map(len, against)):
            return supporting > 0
        held += against
    trainer.stall()
    return False

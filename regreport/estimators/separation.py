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
    design, triangle = trainer.design, trainer.triangle
    scales = np.linalg.norm(triangle.r[:, columns], axis=0) / np.sqrt(triangle.weight)
    share = np.uint64(min(int(_FIRST_ROWS / triangle.n * 2**64), 2**64 - 1))

    def signed(batch: Batch, rows: Array) -> Array:
        values: Array = batch.x[rows].full()[:, columns] / scales * (2 * batch.y[rows, None] - 1)
        return values

    def first(batch: Batch) -> tuple[Array, list[Array]]:
        rows = np.flatnonzero(scrambled(batch.block.order, 0) <= share)
        return batch.x.transposed_times(2 * batch.y - 1)[columns] / scales, [signed(batch, rows)]

    support, held = design.summarise(first)
    direction = np.zeros(len(triangle.centre))

    def contradicting(batch: Batch) -> tuple[int, list[Array]]:
        agreement = (batch.x @ direction) * (2 * batch.y - 1)
        worst = np.argsort(agreement)[:50]
        return int((agreement > 100 * _SLACK).sum()), [signed(batch, worst[agreement[worst] < -10 * _SLACK])]

    for _ in range(_MOST_ROUNDS):
        rows = np.concatenate(held)
        answer = linprog(-support, A_ub=-rows, b_ub=np.zeros(len(rows)), bounds=(-1, 1))
        if answer.x is None or -answer.fun < 100 * _SLACK:
            return False
        direction[columns] = answer.x / scales
        supporting, against = design.summarise(contradicting)
        if not sum(map(len, against)):
            return supporting > 0
        held += against
    trainer.stall()
    return False

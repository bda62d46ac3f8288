"""Whether some columns predict a binary outcome perfectly, in which case its likelihood has no maximum."""

import numpy as np

from regreport.data.census import scrambled
from regreport.data.design import Batch, Design
from regreport.data.summaries import Array
from regreport.models.factor import Factor

_SLACK = 1e-7
_FIRST_ROWS = 1000


def is_separated(design: Design, factor: Factor, columns: Array) -> bool:
    """Look for a direction b that no row contradicts and some support: maximise sum(s x b) with every s x b >= 0.

    The programme starts on a few rows and takes in those that contradict its answer, so it never holds them all.
    """
    from scipy.optimize import linprog

    if not len(columns):
        return False
    scales = np.linalg.norm(factor.r[:, columns], axis=0) / np.sqrt(factor.weight)
    share = np.uint64(min(int(_FIRST_ROWS / factor.n * 2**64), 2**64 - 1))

    def signed(batch: Batch, rows: Array) -> Array:
        values: Array = batch.x[rows].full()[:, columns] / scales * (2 * batch.y[rows, None] - 1)
        return values

    def first(batch: Batch) -> tuple[Array, list[Array]]:
        rows = np.flatnonzero(scrambled(batch.block.order, 0) <= share)
        return batch.x.transposed_times(2 * batch.y - 1)[columns] / scales, [signed(batch, rows)]

    support, held = design.summarise(first)
    direction = np.zeros(len(factor.centre))

    def contradicting(batch: Batch) -> tuple[int, list[Array]]:
        margins = (batch.x @ direction) * (2 * batch.y - 1)
        worst = np.argsort(margins)[:50]
        return int((margins > 100 * _SLACK).sum()), [signed(batch, worst[margins[worst] < -10 * _SLACK])]

    for _ in range(50):
        rows = np.concatenate(held)
        answer = linprog(-support, A_ub=-rows, b_ub=np.zeros(len(rows)), bounds=(-1, 1))
        if answer.x is None or -answer.fun < 100 * _SLACK:
            return False
        direction[columns] = answer.x / scales
        supporting, against = design.summarise(contradicting)
        if not sum(map(len, against)):
            return supporting > 0
        held += against
    return False

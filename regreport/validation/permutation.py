"""A seeded shuffle of 0..n-1 that can be evaluated anywhere without being stored."""

import numpy as np

from regreport.engine.sampling import scrambled
from regreport.engine.summaries import Array

_STORED_UP_TO = 100_000


def shuffled(positions: Array, n: int, seed: int) -> Array:
    """Where each position goes. For large n it is a Feistel network, applied again until it lands below n.

    That is cycle walking (Black and Rogaway 2002).
    """
    if n <= _STORED_UP_TO:
        return np.argsort(scrambled(np.arange(n), seed))[positions]
    side = int(np.sqrt(n)) + 1
    rounds = [(scrambled(np.arange(side), 4 * seed + i) % np.uint64(side)).astype(np.int64) for i in range(4)]
    result = positions.astype(np.int64)
    walking = np.arange(len(result))
    while len(walking):
        left, right = np.divmod(result[walking], side)
        for table in rounds:
            left += table[right]
            left, right = right, np.where(left >= side, left - side, left)
        result[walking] = left * side + right
        walking = walking[result[walking] >= n]
    return result

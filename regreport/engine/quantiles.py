"""Exact quantiles in flat memory, by finding each one's bits sixteen at a time."""

from functools import partial

import numpy as np

from regreport.engine.blocks import Blocks
from regreport.engine.summaries import Array

_BITS = 16
_SIGN = np.uint64(1 << 63)


def quantiles(values: Blocks[Array], shares: Array) -> Array:
    """R's default kind, type 7 of Hyndman and Fan (1996). NaN if there are no values."""
    if not (n := values.summarise(len)):
        return np.full(len(shares), np.nan)
    places = shares * (n - 1)
    below, above = np.split(_order_statistics(values, np.concatenate([np.floor(places), np.ceil(places)])), 2)
    found: Array = below + (places - np.floor(places)) * (above - below)
    return found


def _order_statistics(values: Blocks[Array], ranks: Array) -> Array:
    ranks, found = ranks.astype(np.int64), np.zeros(len(ranks), np.uint64)
    for shift in range(64 - _BITS, -1, -_BITS):
        counts = values.summarise(partial(_counts, set(found.tolist()), shift))
        for i, start in enumerate(found.tolist()):
            digit = np.searchsorted(passed := np.cumsum(counts[start]), ranks[i], side="right")
            ranks[i] -= passed[digit] - counts[start][digit]
            found[i] = start << _BITS | int(digit)
    return np.where(found & _SIGN, found ^ _SIGN, ~found).view(np.float64)


def _counts(starts: set[int], shift: int, values: Array) -> dict[int, Array]:
    """Among the values whose leading bits are each of `starts`, how many have each next digit."""
    bits = np.ascontiguousarray(values, np.float64).view(np.uint64)
    # Whole numbers in the same order as the floats.
    keys = np.where(bits & _SIGN, ~bits, bits | _SIGN) >> np.uint64(shift)
    leading, digits = keys >> np.uint64(_BITS), keys.astype(np.uint16)
    return {start: np.bincount(digits[leading == start], minlength=1 << _BITS) for start in starts}

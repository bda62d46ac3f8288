"""Summaries of blocks, and how they merge. Every statistic is built from these."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
S = TypeVar("S")


def merge(first: Any, second: Any) -> Any:
    """Add two summaries of adjacent rows. Containers merge item by item, and a Counter is updated in place."""
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, Counter):
        first.update(second)
        return first
    if isinstance(first, dict):
        return {**first, **{key: merge(first.get(key), value) for key, value in second.items()}}
    if isinstance(first, tuple):
        return tuple(merge(a, b) for a, b in zip(first, second, strict=True))
    return first + second


def total(summaries: Iterable[S | None]) -> S:
    result = None
    for summary in summaries:
        result = merge(result, summary)
    return cast(S, result)


@dataclass(frozen=True)
class Additive:
    """A record of summaries that merges field by field."""

    def __add__(self, other: Self) -> Self:
        return type(self)(**{f.name: merge(getattr(self, f.name), getattr(other, f.name)) for f in fields(self)})


@dataclass(frozen=True)
class Extent:
    low: float = np.inf
    high: float = -np.inf

    @staticmethod
    def of(values: Array) -> "Extent":
        return Extent(float(np.fmin.reduce(values)), float(np.fmax.reduce(values))) if len(values) else Extent()

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(min(self.low, other.low), max(self.high, other.high))


@dataclass(frozen=True)
class Examples(Generic[S]):
    """How many there were, and the first few."""

    count: int = 0
    first: tuple[S, ...] = ()

    @staticmethod
    def of(items: Array) -> "Examples[Any]":
        return Examples(len(items), tuple(items[:6].tolist()))

    def __add__(self, other: "Examples[S]") -> "Examples[S]":
        return Examples(self.count + other.count, (self.first + other.first)[:6])


class Tally:
    """Sums by key, for keys that are not known in advance."""

    def __init__(self, keys: Array, values: Array) -> None:
        # Scattered codes seldom repeat among a few rows, and need no sorting once more rows have joined them.
        self._raw = keys.dtype.kind == "i" and len(keys) > 1000 and 2 <= np.ptp(keys) / len(keys) < 32
        self._parts = [(keys, values) if self._raw else _summed(keys, values)]

    def __add__(self, other: "Tally") -> "Tally":
        merged = object.__new__(Tally)
        merged._parts, merged._raw = self._parts + other._parts, True
        # Compacting only once the backlog outgrows the total keeps many merges linear in time.
        if sum(len(keys) for keys, _ in merged._parts[1:]) > 4 * len(merged._parts[0][0]):
            merged.items()
        return merged

    def items(self) -> tuple[Array, Array]:
        """The keys in order, and each one's sums."""
        if self._raw:
            keys, values = zip(*self._parts, strict=True)
            self._parts, self._raw = [_summed(np.concatenate(keys), np.concatenate(values))], False
        return self._parts[0]


def _summed(keys: Array, values: Array) -> tuple[Array, Array]:
    if not len(keys):
        return keys, values
    if (keys[1:] >= keys[:-1]).all():
        return _runs_summed(keys, values)
    if keys.dtype.kind == "i" and values.dtype == float and np.ptp(keys) < 2 * len(keys) and values[0].size < 16:
        # Codes that lie close together need no sorting.
        codes = keys - np.intp(low := keys.min())
        present = np.flatnonzero(np.bincount(codes))
        sums = np.array([np.bincount(codes, each)[present] for each in values.reshape(len(keys), -1).T])
        return (present + low).astype(keys.dtype), sums.T.reshape(len(present), *values.shape[1:])
    # A unit's rows often stand together, which leaves few keys to sort.
    if 2 * np.count_nonzero(keys[1:] == keys[:-1]) > len(keys):
        keys, values = _runs_summed(keys, values)
    order = np.argsort(keys)
    return _runs_summed(keys[order], values.take(order, axis=0))


def _runs_summed(keys: Array, values: Array) -> tuple[Array, Array]:
    starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    return keys[starts], np.add.reduceat(values, starts)


@dataclass(frozen=True)
class Trend:
    """Whether the values rise all the way."""

    first: float
    last: float
    rising: bool

    def __add__(self, other: "Trend") -> "Trend":
        return Trend(self.first, other.last, self.rising and other.rising and self.last < other.first)


@dataclass(frozen=True)
class FewValues:
    """The distinct values, while there are at most two."""

    values: frozenset[float] | None

    def __add__(self, other: "FewValues") -> "FewValues":
        if self.values is None or other.values is None:
            return FewValues(None)
        return FewValues(both if len(both := self.values | other.values) <= 2 else None)

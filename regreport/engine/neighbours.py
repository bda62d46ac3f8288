"""Sums over neighbouring rows. Merging adds the pairs that straddle two blocks, so block size changes nothing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from regreport.engine.matrix import Matrix
from regreport.engine.summaries import Array, total

S = TypeVar("S")


@dataclass(frozen=True)
class Stretch:
    """Consecutive rows of a matrix, and their residuals."""

    q: Matrix
    errors: Array

    def __len__(self) -> int:
        return len(self.errors)

    def __getitem__(self, rows: slice) -> "Stretch":
        return Stretch(self.q[rows], self.errors[rows])

    def __add__(self, other: "Stretch") -> "Stretch":
        return Stretch(self.q.above(other.q), np.concatenate([self.errors, other.errors]))

    def copy(self) -> "Stretch":
        return Stretch(self.q.copy(), self.errors.copy())

    def apart(self, lag: int, seam: int | None) -> "tuple[Stretch, Stretch]":
        """The later and the earlier row of each pair: of all pairs, or only of those that cross the seam."""
        first, end = (lag, len(self)) if seam is None else (max(seam, lag), min(seam + lag, len(self)))
        first = min(first, end)
        return self[first:end], self[first - lag : end - lag] if first < end else self[:0]


@dataclass(frozen=True)
class Neighbours(Generic[S]):
    sums: S
    head: Stretch
    tail: Stretch
    # The most rows apart that a pair can be, and the sums over all pairs or over those that cross a seam.
    reach: int
    pairs: Callable[[Stretch, int | None], S]

    @staticmethod
    def of(rows: Stretch, reach: int, pairs: Callable[[Stretch, int | None], S]) -> "Neighbours[S]":
        return Neighbours(pairs(rows, None), rows[:reach].copy(), rows[-reach:].copy(), reach, pairs)

    def __add__(self, other: "Neighbours[S]") -> "Neighbours[S]":
        seam = self.pairs(self.tail + other.head, len(self.tail))
        head = self.head if len(self.head) == self.reach else (self.head + other.head)[: self.reach]
        tail = other.tail if len(other.tail) == self.reach else (self.tail + other.tail)[-self.reach :]
        return replace(self, sums=total([self.sums, other.sums, seam]), head=head, tail=tail)

"""Sums over neighbouring rows. Merging adds the pairs that straddle two blocks, so block size changes nothing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regreport.data.matrix import Cross, Matrix
from regreport.data.summaries import Additive, Array
from regreport.models.basis import Basis


@dataclass(frozen=True)
class Stretch:
    """Consecutive rows of Q, and their residuals."""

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


@dataclass(frozen=True)
class Pairs(Additive):
    """Sums of products of a row with the one before it, and with the one before that."""

    errors: float
    q_errors: Array
    # Of the differences between neighbouring rows of Q.
    steps: Cross
    q_two_apart: float
    # Products of scores at every lag up to the limit, with Bartlett's weights.
    bartlett: Cross | None

    @staticmethod
    def of(rows: Stretch, basis: Basis, lags: int, seam: int | None = None) -> "Pairs":
        """All pairs within the rows, or only those whose earlier row is before the seam and whose later row is not."""

        def apart(lag: int) -> tuple[Stretch, Stretch]:
            first, end = (lag, len(rows)) if seam is None else (max(seam, lag), min(seam + lag, len(rows)))
            first = min(first, end)
            return rows[first:end], rows[first - lag : end - lag] if first < end else rows[:0]

        (later, earlier), (latest, earliest) = apart(1), apart(2)
        steps = later.q - earlier.q
        scores = rows.q.scaled(rows.errors) if lags else None
        return Pairs(
            float(later.errors @ earlier.errors),
            later.q.transposed_times(earlier.errors),
            steps.cross(steps),
            float(basis.inner(latest.q, earliest.q).sum()),
            None if scores is None else scores.cross(scores.mixed(_bartlett(len(rows), lags, seam))),
        )


def _bartlett(n: int, lags: int, seam: int | None) -> Any:
    from scipy.sparse import csr_array

    later = np.repeat(np.arange(n), lags)
    earlier = later - np.tile(np.arange(lags, 0, -1), n)
    pairs = (earlier >= 0) if seam is None else (earlier >= 0) & (earlier < seam) & (later >= seam)
    later, earlier = later[pairs], earlier[pairs]
    return csr_array((1 - (later - earlier) / (lags + 1), (later, earlier)), (n, n))


@dataclass(frozen=True)
class Serial:
    pairs: Pairs
    head: Stretch
    tail: Stretch
    basis: Basis
    lags: int

    @staticmethod
    def of(q: Matrix, errors: Array, basis: Basis, lags: int) -> "Serial":
        rows, reach = Stretch(q, errors), max(lags, 2)
        return Serial(Pairs.of(rows, basis, lags), rows[:reach].copy(), rows[-reach:].copy(), basis, lags)

    def __add__(self, other: "Serial") -> "Serial":
        reach = max(self.lags, 2)
        seam = Pairs.of(self.tail + other.head, self.basis, self.lags, len(self.tail))
        head = self.head if len(self.head) == reach else (self.head + other.head)[:reach]
        tail = other.tail if len(other.tail) == reach else (self.tail + other.tail)[-reach:]
        return Serial(self.pairs + other.pairs + seam, head, tail, self.basis, self.lags)

"""What adding or dropping each of many spans of columns would do to a least-squares fit."""

from collections.abc import Sequence

import numpy as np

from regreport.engine.summaries import Array
from regreport.engine.triangle import Solution, Triangle, quadratic_form, upper_factor

# A difference of two sums of squares that leaves less than this share has lost too many digits.
_CANCELLED = 1e-4


def changed(current: Array, span: range) -> Array:
    return np.setxor1d(current, span)


def after_changes(triangle: Triangle, current: Array, spans: Sequence[range]) -> tuple[Solution, Array, Array]:
    """The fit as it stands, and its sum of squared errors and its rank after each change."""
    solution = triangle.solve(current)
    starts, widths = np.array([(span.start, len(span)) for span in spans], int).reshape(-1, 2).T
    adds = ~np.isin(starts, current)
    sse, ranks = np.full(len(spans), np.nan), solution.rank + np.where(adds, widths, -widths)
    if adds.any():
        sse[adds] = _after_adding(solution, [spans[i] for i in np.flatnonzero(adds).tolist()])
    # An aliased column may take a dropped one's place.
    for i in np.flatnonzero(~adds).tolist() if solution.rank == len(current) else ():
        own = slice(spans[i].start, spans[i].stop)
        sse[i] = solution.sse + quadratic_form(solution.root[own], solution.params[own])
    for i in np.flatnonzero(np.isnan(sse)).tolist():
        other = triangle.solve(changed(current, spans[i]))
        sse[i], ranks[i] = other.sse, other.rank
    return solution, np.maximum(sse, triangle.noise), ranks


def _after_adding(solution: Solution, spans: Sequence[range]) -> Array:
    """NaN for a span with an aliased column."""
    triangle, starts = solution.triangle, np.array([span.start for span in spans])
    r, q = triangle.r, np.linalg.qr(triangle.r[:, solution.columns])[0]
    explained = q.T @ r
    left = (triangle.lengths**2 - (explained**2).sum(axis=0))[starts]
    sse: Array = solution.sse - ((r[:, -1] - q @ explained[:, -1]) @ r)[starts] ** 2 / left
    plain = (left > _CANCELLED * triangle.lengths[starts] ** 2) & (sse > _CANCELLED * solution.sse)
    plain &= left > triangle.negligible[starts] ** 2
    for i in (i for i, span in enumerate(spans) if len(span) > 1 or not plain[i]):
        own = upper_factor(r[:, [*spans[i], -1]] - q @ explained[:, [*spans[i], -1]])
        whole = len(own) > len(spans[i]) and (abs(np.diag(own))[:-1] > triangle.negligible[spans[i]]).all()
        sse[i] = own[-1, -1] ** 2 if whole else np.nan
    return sse


def least_of_its_rank(values: Array, ranks: Array) -> Array:
    """For each change, the least value among those that lead to as many parameters."""
    least = np.full(ranks.max(initial=0) + 1, np.inf)
    np.minimum.at(least, ranks, values)
    found: Array = least[ranks]
    return found

"""Each predictor's share of what a model explains: what it adds, averaged over the orders in which it could enter.

That is the Shapley value (Lindeman, Merenda and Gold 1980). An interaction enters with the last of its predictors.
"""

from collections.abc import Mapping

import numpy as np
from scipy import special

from regreport.engine.summaries import Array
from regreport.families.parameters import Parameters

_MOST_EXACT, _MOST_PARAMETERS = 14, 1500
_ORDERS, _OPERATIONS = 2000, 1e8
# A trace of ridge lets a column that adds nothing be eliminated like any other.
_RIDGE = 1e-11


def shares(r: Array, params: Array, parameters: Parameters, sources: Mapping[str, set[str]]) -> dict[str, float]:
    """They add up to 1. `r` is a root of the parameters' information, and `sources` holds each term's predictors."""
    used = np.flatnonzero(r.any(axis=0))
    fixed = np.count_nonzero(parameters.column_of[used] == 0)
    terms = [parameters.encoding.term_of[j] for j in parameters.column_of[used[fixed:]]]
    if not terms or len(used) > _MOST_PARAMETERS:
        return {}
    # The intercepts come first in a triangular root, so leaving out their rows takes them out of the other columns.
    x = r[fixed:, used[fixed:]]
    x = np.column_stack([x, x @ params[used[fixed:]]])
    x = x / np.maximum(np.linalg.norm(x, axis=0), 1e-300)
    names = list(dict.fromkeys(name for term in dict.fromkeys(terms) for name in sorted(sources[term])))
    needs = np.array([[name in sources[term] for name in names] for term in terms])
    found = (_exact if len(names) <= _MOST_EXACT else _sampled)(x.T @ x, needs)
    return dict(zip(names, (found / found.sum()).tolist(), strict=True)) if found.sum() > 0 else {}


def _exact(products: Array, needs: Array) -> Array:
    """Each predictor doubles the subsets, and the columns that it completes are swept out of those that have them."""
    # The widest go first, while the subsets are still few.
    order = np.argsort(-needs.sum(axis=0), kind="stable")
    masks, left, count = needs[:, order] @ (1 << np.arange(len(order))), products[None], len(order)
    for i in range(count):
        left = np.concatenate([left, left])
        for mask in np.unique(masks[masks >> i == 1]).tolist():
            own, has = np.append(masks == mask, False), np.arange(len(left)) & mask == mask
            rows = left[has][:, own]
            solved = np.linalg.solve(rows[:, :, own] + _RIDGE * np.eye(own.sum()), rows[:, :, ~own])
            left, masks = left[:, ~own][:, :, ~own], masks[~own[:-1]]
            left[has] -= rows[:, :, ~own].swapaxes(1, 2) @ solved
    unexplained, subsets, found = left[:, 0, 0], np.arange(1 << count), np.zeros(count)
    for i, position in enumerate(order):
        others = subsets[subsets >> i & 1 == 0]
        weights = 1 / (count * special.comb(count - 1, np.bitwise_count(others)))
        found[position] = weights @ (unexplained[others] - unexplained[others | 1 << i])
    return np.maximum(found, 0)


def _sampled(products: Array, needs: Array) -> Array:
    """Seeded orders, each with its reverse. One Cholesky factor gives every gain along an order."""
    size, count = len(products), needs.shape[1]
    columns, predictors = np.nonzero(needs)
    orders = int(np.clip(_OPERATIONS / size**2 / max(size, 100), 6, _ORDERS)) // 2
    places = np.random.default_rng(0).permuted(np.tile(np.arange(count), (orders, 1)), axis=1)
    ranks, found = np.vstack([places, count - 1 - places]), np.zeros(count)
    starts, products = np.searchsorted(columns, np.arange(len(needs))), products + _RIDGE * np.eye(size)
    for group in np.array_split(ranks, min(len(ranks), 1 + len(ranks) * size**2 // 200_000)):
        entry = np.maximum.reduceat(group[:, predictors], starts, axis=1)
        order = np.pad(np.argsort(entry, kind="stable"), ((0, 0), (0, 1)), constant_values=size - 1)
        gains = np.linalg.cholesky(products[order[:, :, None], order[:, None, :]])[:, -1, :-1] ** 2
        # Each gain goes to the predictor with which its column entered.
        owners = np.take_along_axis(np.argsort(group), np.sort(entry), axis=1)
        found += np.bincount(owners.ravel(), gains.ravel(), count)
    return found

"""Multiple imputation by chained equations (van Buuren 2018, chapters 3 and 4).

Every gap is filled from a donor, a row that has the column, so an imputed value is always one that can occur.
statsmodels' and scikit-learn's imputers would take a category's codes for numbers.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import block_diag

from regreport.engine.summaries import Array

_ROUNDS, _DONORS = 8, 5
# A weak prior on standardized columns, which keeps a rare level's logit finite.
_RIDGE = 0.05


@dataclass(frozen=True)
class Gappy:
    """A column as the imputation models see it: one standardized number, or dummies for all codes but the first."""

    gaps: Array
    columns: Array
    codes: Array | None

    @staticmethod
    def of(values: Array, gaps: Array, is_category: bool) -> "Gappy":
        known = values[~gaps]
        if not is_category:
            return Gappy(gaps, np.where(gaps, 0, (values - known.mean()) / (known.std() or 1))[None], None)
        levels = np.unique(known)
        codes = np.minimum(np.searchsorted(levels, values), len(levels) - 1)
        return Gappy(gaps, 1.0 * (codes == np.arange(1, len(levels))[:, None]), codes)


def donors(columns: Mapping[str, Gappy], others: Sequence[Array], rng: np.random.Generator | None) -> dict[str, Array]:
    """For each column, a donor for each of its gaps. With no `rng` they are the best guesses, and not draws.

    `others` are further columns for the models, with no gaps.
    """
    x = np.vstack(
        [np.ones(len(next(iter(columns.values())).gaps)), *(each.columns for each in columns.values()), *others]
    )
    ends = 1 + np.cumsum([len(each.columns) for each in columns.values()])
    places = {
        name: np.arange(end - len(each.columns), end) for (name, each), end in zip(columns.items(), ends, strict=True)
    }
    gappy = {name: (np.flatnonzero(c.gaps), np.flatnonzero(~c.gaps)) for name, c in columns.items() if c.gaps.any()}
    found = {name: (rng or np.random.default_rng(0)).choice(known, len(gaps)) for name, (gaps, known) in gappy.items()}
    for name, (gaps, _) in gappy.items():
        x[np.ix_(places[name], gaps)] = columns[name].columns[:, found[name]]
    products, logits = x @ x.T, dict[str, Array]()
    for _ in range(_ROUNDS if len(gappy) > 1 else 1):
        for name, (gaps, known) in gappy.items():
            own, rest, codes = places[name], np.setdiff1d(np.arange(len(x)), places[name]), columns[name].codes
            if not len(own):
                continue
            # The known rows' products are all the rows' less the gaps', which are far fewer.
            products -= (at_gaps := x[:, gaps]) @ at_gaps.T
            if codes is None:
                found[name] = known[_matched(x, products, own[0], rest, gaps, known, rng)]
            else:
                logits[name], drawn = _drawn(x[np.ix_(rest, known)], codes[known], at_gaps[rest], logits.get(name), rng)
                found[name] = known[np.unique(codes[known], return_index=True)[1]][drawn]
            at_gaps[own] = x[np.ix_(own, gaps)] = columns[name].columns[:, found[name]]
            products += at_gaps @ at_gaps.T
    return found


def _matched(
    x: Array, products: Array, own: int, rest: Array, gaps: Array, known: Array, rng: np.random.Generator | None
) -> Array:
    """Predictive mean matching: the gaps' predictions use drawn coefficients, and the donors' the fitted ones."""
    inverse = np.linalg.inv(products[np.ix_(rest, rest)] + 1e-6 * len(known) * np.eye(len(rest)))
    params, drawn = np.zeros(len(x)), np.zeros(len(x))
    params[rest] = drawn[rest] = inverse @ products[rest, own]
    if rng:
        variance = max(products[own, own] - params @ products[own], 0) / rng.chisquare(max(len(known) - len(rest), 1))
        drawn[rest] += np.sqrt(variance) * np.linalg.cholesky((inverse + inverse.T) / 2) @ rng.normal(size=len(rest))
    scores, wanted = (params @ x)[known] if rng else x[own, known], drawn @ x[:, gaps]
    order = np.argsort(scores)
    ordered, pool = scores[order], min(_DONORS if rng else 1, len(known))
    starts = np.clip(np.searchsorted(ordered, wanted) - pool, 0, max(len(known) - 2 * pool, 0))
    near = starts[:, None] + np.arange(min(2 * pool, len(known)))
    near = np.take_along_axis(near, np.argsort(np.abs(ordered[near] - wanted[:, None]), axis=1), axis=1)
    if not rng:
        return np.asarray(order[near[:, 0]])
    # Where many donors tie, as with only categories to go by, any of them may serve.
    chosen = ordered[near[np.arange(len(gaps)), rng.integers(pool, size=len(gaps))]]
    return np.asarray(
        order[rng.integers(np.searchsorted(ordered, chosen), np.searchsorted(ordered, chosen, side="right"))]
    )


def _drawn(
    x: Array, codes: Array, at_gaps: Array, start: Array | None, rng: np.random.Generator | None
) -> tuple[Array, Array]:
    """A multinomial logit's coefficients, and a level for each gap from a draw of them."""
    dummies = codes == np.arange(1, codes.max() + 1)[:, None]
    params = np.zeros((len(dummies), len(x))) if start is None else start
    for _ in range(25):
        chances = special.softmax(np.vstack([np.zeros(len(codes)), params @ x]), axis=0)[1:]
        spread = (chances[:, None] * x).reshape(-1, len(codes))
        hessian = (
            block_diag(*(spread @ x.T).reshape(len(dummies), len(x), -1))
            - spread @ spread.T
            + _RIDGE * np.eye(params.size)
        )
        gradient = ((dummies - chances) @ x.T - _RIDGE * params).ravel()
        step = np.linalg.solve(hessian, gradient)
        params = params + step.reshape(params.shape) / max(np.abs(step).max() / 3, 1)
        # Newton's next step would be far smaller than the draw's own noise.
        if step @ gradient < 0.01 * len(codes) ** 0.5 * params.size**0.5:
            break
    noise = (
        np.linalg.solve(np.linalg.cholesky(hessian).T, rng.normal(size=params.size)).reshape(params.shape) if rng else 0
    )
    logits = np.vstack([np.zeros(at_gaps.shape[1]), (params + noise) @ at_gaps])
    return params, np.argmax(logits + (rng.gumbel(size=logits.shape) if rng else 0), axis=0)

"""Proportional odds (McCullagh 1980): logit P(target <= class) = cut - x b, with the same slopes at every cut.

As in ordinal::clm, the information is the observed one.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import special

from regreport.design.encoding import Encoding
from regreport.design.specification import Specification
from regreport.engine.summaries import Array
from regreport.errors import InputError
from regreport.families.classes import Classes, Equations
from regreport.families.labels import as_classes, order_of, with_labels
from regreport.families.phrases import ratio_phrase
from regreport.wording import listed, quoted


class Cumulative(Equations):
    @cached_property
    def directions(self) -> Array:
        return -np.ones((self.equations, 1))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*(f"{below}|{above}" for below, above in pairwise(self.classes)), *self.encoding.names[1:])


class Ordinal(Classes):
    name = "ordinal"
    checks = (
        "leakage",
        "separation",
        "proportional_odds",
        "linearity",
        "events",
        "independence",
        "collinearity",
        "influence",
        "missing_data",
    )
    extreme = 12.0
    ordered = True

    @classmethod
    def code_response(cls, spec: Specification) -> Specification:
        if not spec.formula.intercept:
            raise InputError("An ordinal model's cut points are its intercepts, so it cannot go without them.")
        spec, labels = with_labels(spec, cls.name, rare_allowed=True)
        if (order := order_of(spec, labels)) is None:
            raise InputError(
                f"An ordinal model needs the order of {quoted(spec.target)}, whose values are {listed(labels, 8)}. "
                f'Give it, lowest first: --order "{spec.target}=A,B,C".'
            )
        return as_classes(spec, order)

    def parameters(self, encoding: Encoding) -> Equations:
        return Cumulative(encoding, self.response.classes)

    def link(self, mean: Array) -> Array:
        result: Array = special.logit(np.cumsum(mean)[:-1])
        return result

    def mean(self, eta: Array, bias: Array | float = 0.0) -> Array:
        result: Array = np.maximum(np.diff(special.expit(eta), axis=-2, prepend=0, append=1), 0)
        return result

    def _bounds(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """The linear predictors just below and just above each row's class."""
        classes, rows, last = y.astype(np.intp), np.arange(len(y)), eta.shape[-2]
        below, above = eta[..., classes - 1, rows], eta[..., np.minimum(classes, last - 1), rows]
        return np.where(classes > 0, below, -np.inf), np.where(classes < last, above, np.inf)

    def deviances(self, y: Array, eta: Array) -> Array:
        # A difference of two probabilities as a product, which keeps its digits in the tails.
        below, above = self._bounds(y, eta)
        gap = np.log(np.maximum(-np.expm1(below - above), 1e-300))
        result: Array = -2 * (special.log_expit(above) + special.log_expit(-below) + gap)
        return result

    def _sides(self, y: Array) -> tuple[Array, Array]:
        cuts = np.arange(len(self.response.classes) - 1)[:, None]
        return cuts == y - 1, cuts == y

    def _scores(self, y: Array, eta: Array) -> Array:
        (below, above), (is_below, is_above) = self._bounds(y, eta), self._sides(y)
        squeeze = 1 / np.expm1(above - below)
        up, down = special.expit(-above) + squeeze, special.expit(below) + squeeze
        result: Array = is_above * up[..., None, :] - is_below * down[..., None, :]
        return result

    def deviances_and_scores(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return self.deviances(y, eta), self._scores(y, eta)

    def working(self, y: Array, eta: Array) -> tuple[Array, Array]:
        (below, above), (is_below, is_above) = self._bounds(y, eta), self._sides(y)
        squeeze, across = 1 / np.expm1(above - below), is_above * 1.0 - is_below
        information = across[:, None] * across * (squeeze * (1 + squeeze))
        cuts = np.arange(len(eta))
        information[cuts, cuts] += (is_below | is_above) * special.expit(eta) * special.expit(-eta)
        return information, self._scores(y, eta)

    def residuals(self, y: Array, eta: Array) -> Array:
        # The chance of a lower class less that of a higher one (Li and Shepherd 2012).
        below, above = self._bounds(y, eta)
        result: Array = (special.expit(below) - special.expit(-above))[None]
        return result

    def barrier(self, params: Array, empty: Array) -> tuple[float, Array, Array] | None:
        # The cuts around a class with no rows would cross. It gets the push that half a row would give them.
        if not empty[1:-1].any():
            return None
        across = np.diff(np.eye(len(empty) - 1, len(params)), axis=0)[empty[1:-1]]
        gaps = across @ params
        squeeze = 1 / np.expm1(gaps)
        return -np.log(-np.expm1(-gaps)).sum(), squeeze @ across / 2, (across.T * squeeze * (1 + squeeze)) @ across / 2

    def agreements(self, y: Array) -> Array:
        is_below, is_above = self._sides(y)
        return np.array([is_above, -1.0 * is_below])

    def one_sided(self, rows: Array) -> str | None:
        return next((f"always {self.response.classes[end]}" for end in (0, -1) if rows[end] == rows.sum()), None)

    def modelled(self, equation: int = 0) -> str:
        return f"the log-odds of {self.response.name} being {self.response.classes[equation]} or lower"

    def outcome(self, change: float, equation: int = 0) -> str:
        return ratio_phrase(change, f"odds of a higher {self.response.name}")

    def notes(self) -> Iterator[str]:
        yield f"The order of {self.response.name} is {' < '.join(self.response.classes)}. --order changes that."


FAMILY = Ordinal

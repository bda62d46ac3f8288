"""The families that a target's values would also suit."""

import re

import numpy as np

from regreport.engine.summaries import Array
from regreport.families.base import Family
from regreport.families.gamma import Gamma
from regreport.families.negative_binomial import NegativeBinomial
from regreport.families.poisson import Poisson

_COUNT_NAME = re.compile(r"(?i)count|number|(^|[\W_])(n|num)([\W_]|$)|visits|claims|cases|events|deaths|건수|횟수")


def rivals(family: Family, y: Array) -> list[Family]:
    response, whole = family.response, not (y % 1).any()
    if family.may_be_overdispersed and whole:
        return [NegativeBinomial(response, exposure=family.exposure)]
    if not family.least_squares or response.variable.expression.op != "column" or response.classes:
        return []
    # Prices are whole numbers too, and ratings have a top that counts do not.
    counts = (
        whole
        and 0 <= y.min() <= (100 if _COUNT_NAME.search(response.name) else 2 * (y.mean() < 15))
        and np.mean(y == y.max()) < 0.05
    )
    if counts and len(np.unique(y)) > 3:
        return [Poisson(response), NegativeBinomial(response)]
    return [Gamma(response)] if y.min() > 0 else []

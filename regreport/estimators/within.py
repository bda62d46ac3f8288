"""Absorbed effects, as a change to the rows: each column less its levels' effects, and the rest as an offset.

Any estimator then gives the slopes and their errors as if the dummies were there (Frisch and Waugh 1933; Lovell 1963).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from regreport.design.batches import LEVEL_SHARES, OFFSET, RESPONSE, SHIFT, WEIGHT, Design, base_offset
from regreport.design.encoding import ADJUSTMENT, Encoding
from regreport.design.factors import Factor
from regreport.engine.absorption import Absorption, BlockSums, absorb
from regreport.engine.blocks import Blocks
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.errors import InputError
from regreport.families.base import Family

_MOST_STEPS = 60
# A column is explained if the effects leave no more than this share of its sum of squares.
_EXPLAINED = 1e-11


@dataclass(frozen=True)
class Within:
    encoding: Encoding
    keys: Sequence[str]
    # For each factor and level: its effects on the columns after the constant, its part of the offset, and one over
    # its weight, which is 0 for a level with no rows.
    tables: Sequence[Array]
    explained: Array
    # That of the effects alone.
    null_deviance: float
    parts: Sequence[Array]
    # The R of the constant, the columns and the response as the effects leave them, if the sums gave it accurately.
    r: Array | None

    @property
    def levels(self) -> list[int]:
        return [int(np.count_nonzero(table[:, -1])) for table in self.tables]

    def effects(self, slopes: Array) -> list[Array]:
        """What each level adds to the linear predictor of the columns as they stand."""
        return [table[:, -2] - table[:, : len(slopes)] @ slopes for table in self.tables]

    def __call__(self, block: Block) -> Block:
        parts = (table.take(block.columns[key], axis=0) for key, table in zip(self.keys, self.tables, strict=True))
        total, shares = next(parts), np.empty((len(self.keys), len(block)))
        shares[0] = total[:, -1]
        for i, part in enumerate(parts, 1):
            total += part
            shares[i] = part[:, -1]
        if len(self.explained):
            total[:, self.explained] = self.encoding.matrix(block).dense[:, self.explained + 1]
        added = {ADJUSTMENT: total[:, :-2], SHIFT: total[:, -2], OFFSET: base_offset(block) + total[:, -2]}
        return replace(block, columns={**block.columns, **added, LEVEL_SHARES: shares.T})


@dataclass(frozen=True)
class _Point:
    centre: float
    slopes: Array
    effects: Sequence[Array]

    def toward(self, other: "_Point") -> "_Point":
        halves = [(a + b) / 2 for a, b in zip(self.effects, other.effects, strict=True)]
        return _Point(self.centre, (self.slopes + other.slopes) / 2, halves)


def within(design: Design, family: Family, factors: Sequence[Factor], mean: float) -> Within:
    """`design` has the columns as they stand, and `mean` is the response's."""
    encoding, keys = design.encoding, [factor.key for factor in factors]
    centre = float(family.link(np.array(mean)))
    absorption, point, _ = _fitted(design.blocks, encoding, family, factors, centre)
    tables = [
        np.column_stack([own[:, :-1], effect + own[:, :-1] @ point.slopes, np.divide(1, w, out=0 * w, where=w > 0)])
        for own, effect, w in zip(absorption.effects, point.effects, absorption.weights, strict=True)
    ]
    alone = (
        absorption.within[-1, -1]
        if family.least_squares
        else _fitted(design.blocks, encoding.only(()), family, factors, centre)[2]
    )
    explained, r = np.flatnonzero(_is_explained(absorption)), _factored(absorption) if family.least_squares else None
    return Within(encoding, keys, tables, explained, float(alone), absorption.parts, r)


def _factored(absorption: Absorption) -> Array | None:
    """It saves a pass. The subtraction and Cholesky lose digits only as the columns near the effects or each other."""
    lengths = np.sqrt(absorption.products.diagonal())
    if not lengths.all() or np.linalg.eigvalsh(absorption.within / lengths / lengths[:, None])[0] < 1e-3:
        return None
    return np.asarray(block_diag(np.sqrt(absorption.weights[0].sum()), np.linalg.cholesky(absorption.within).T))


def _is_explained(absorption: Absorption) -> Array:
    explained: Array = (absorption.within.diagonal() <= _EXPLAINED * absorption.products.diagonal())[:-1]
    return explained


def _fitted(
    blocks: Blocks[Block], encoding: Encoding, family: Family, factors: Sequence[Factor], centre: float
) -> tuple[Absorption, _Point, float]:
    """Newton's method, with the effects absorbed afresh at each step's weights. Least squares needs one step."""
    keys, sizes = [factor.key for factor in factors], [factor.size for factor in factors]
    point = best = _Point(centre, np.zeros(encoding.width - 1), [np.zeros(size) for size in sizes])
    least, deviances = np.inf, list[float]()

    def noted(parts: Iterator[tuple[BlockSums | None, float]]) -> Iterator[BlockSums | None]:
        for sums, deviance in parts:
            deviances.append(deviance)
            yield sums

    for steps in range(_MOST_STEPS):
        deviances.clear()
        absorption = absorb(noted(blocks.map(partial(_sums, encoding, family, keys, sizes, point, not steps))), sizes)
        if steps and not sum(deviances) <= least * (1 + 1e-9):
            point = point.toward(best)
            continue
        best, least = point, sum(deviances) if steps else np.inf
        lengths = np.where(_is_explained(absorption), np.inf, np.sqrt(np.abs(absorption.within.diagonal()[:-1])))
        scaled = absorption.within[:-1] / lengths[:, None]
        step = np.linalg.lstsq(scaled[:, :-1] / lengths, scaled[:, -1], rcond=1e-11)[0] / lengths
        moves = [own[:, -1] - own[:, :-1] @ step for own in absorption.effects]
        point = _Point(centre, point.slopes + step, [a + b for a, b in zip(point.effects, moves, strict=True)])
        gains = step @ absorption.within[:-1, -1], absorption.products[-1, -1] - absorption.within[-1, -1]
        # The effects get only glm()'s 1e-8, since some run off where only rows of zeros link their levels.
        settled = max(gains[0], gains[1] / 1e5) < 1e-13 * (absorption.products[-1, -1] + 1)
        if family.least_squares or (steps and settled):
            return absorption, point, least
    raise InputError(
        "The fit with absorbed effects did not converge. A predictor may pick out rows whose counts are all zero: "
        "leave it or those rows out."
    )


def _sums(
    encoding: Encoding,
    family: Family,
    keys: Sequence[str],
    sizes: Sequence[int],
    point: _Point,
    first: bool,
    block: Block,
) -> tuple[BlockSums | None, float]:
    if not len(block):
        return None, 0.0
    y, prior, codes = block.columns[RESPONSE], block.columns.get(WEIGHT), [block.columns[key] for key in keys]
    x = encoding.matrix(block).dense.T[1:]
    if family.least_squares:
        return BlockSums.of(codes, sizes, np.vstack([x, y - point.centre]), prior), 0.0
    eta = (
        point.centre
        + base_offset(block)
        + point.slopes @ x
        + sum(e[c] for e, c in zip(point.effects, codes, strict=True))
    )
    # As in glm(), the first step starts from the counts themselves.
    at = family.link(0.9 * y + 0.1 * np.exp(point.centre + base_offset(block))) if first else eta
    (information, scores), prior = family.working(y, at), np.ones(len(y)) if prior is None else prior
    sums = BlockSums.of(codes, sizes, np.vstack([x, at - eta + scores / information]), information * prior)
    return sums, float(prior @ family.deviances(y, eta))

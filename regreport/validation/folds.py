"""One partition's rows, reduced cell by cell, from which any of its training sets is put together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from regreport.design.batches import CELL, Batch, Design, batches
from regreport.design.encoding import codes_key
from regreport.engine.reduction import Reduction
from regreport.engine.summaries import Additive, Array, total
from regreport.engine.table import Block
from regreport.engine.triangle import Triangle
from regreport.estimators.frame import ModelFrame
from regreport.estimators.training import Trainer
from regreport.families.base import Family
from regreport.validation.metrics import Scoring
from regreport.validation.splits import PIECES, TRAIN, UNUSED, VALIDATION, Partition, Split

_CACHED_CELLS = 4_000_000


def _remember(cache: dict[Any, Any], key: object, value: object, most: int) -> None:
    while cache and len(cache) >= most:
        del cache[next(iter(cache))]
    cache[key] = value


@dataclass(frozen=True)
class Reach:
    """Which rows a split can score. A row with a level that its training rows lack is counted, never guessed at."""

    roles: Array
    # By block column, whether each level was seen in training. Only columns with an unseen level are here.
    seen: Mapping[str, Array]

    def rows(self, block: Block) -> Array:
        """Each row's role, or UNUSED if it cannot be scored."""
        roles: Array = self.roles[block.columns[CELL]]
        for key, seen in self.seen.items():
            roles[~seen[block.columns[key]]] = UNUSED
        return roles


class Folds:
    def __init__(self, frame: ModelFrame, partition: Partition) -> None:
        self.frame, self.partition = frame, partition
        encoding, y_centre, least_squares = frame.encoding, frame.y_centre, frame.family.least_squares
        self._triangles: dict[bytes, Triangle] = {}
        self._families: dict[bytes, Family] = {}
        self._groups: dict[tuple[int, ...], Reduction] = {}
        cells = len(partition.splits[0].roles)
        sizes = {codes_key(encoding.variables[name]): len(lookup) for name, lookup in encoding.lookups.items()}

        def by_cell(batch: Batch) -> dict[int, tuple[Reduction, dict[str, Array]]]:
            present, starts = np.unique(batch.block.columns[CELL], return_index=True)
            y, weights = (batch.less_offset if least_squares else batch.y) - y_centre, batch.weights
            return {
                cell: (
                    Reduction.of(batch.x[rows], y[rows], None if weights is None else weights[rows]),
                    {key: np.bincount(batch.block.columns[key][rows], minlength=n) for key, n in sizes.items()},
                )
                for cell, rows in zip(present.tolist(), map(slice, starts, [*starts[1:], None]), strict=True)
            }

        def reduce(block: Block) -> dict[int, tuple[Reduction, dict[str, Array]]] | None:
            block = block[np.argsort(block.columns[CELL].astype(np.min_scalar_type(cells)), kind="stable")]
            return total(map(by_cell, batches(encoding, block)))

        self._cells = partition.blocks.summarise(reduce)
        self.sizes = np.array([self._cells[cell][0].n if cell in self._cells else 0 for cell in range(cells)])
        self.design = Design(partition.blocks, encoding).for_many_passes(int(self.sizes.sum()))

    def _filled(self, cells: Array) -> list[int]:
        return [int(cell) for cell in np.flatnonzero(cells & (self.sizes > 0))]

    def triangle(self, cells: Array) -> Triangle:
        if (key := cells.tobytes()) not in self._triangles:
            # The training sets of one inner cross-validation are all made of the same few pieces.
            by_piece = defaultdict(list)
            for cell in self._filled(cells):
                by_piece[cell % self.partition.pieces].append(cell)
            reduction: Reduction = total(self._merged(tuple(group)) for group in by_piece.values())
            triangle = reduction.triangle(self.design.encoding.centre, self.frame.y_centre)
            _remember(self._triangles, key, triangle, _CACHED_CELLS // triangle.r.size)
        return self._triangles[key]

    def _merged(self, cells: tuple[int, ...]) -> Reduction:
        if cells not in self._groups:
            reduction: Reduction = total(self._cells[cell][0] for cell in cells)
            _remember(self._groups, cells, reduction.compacted(), PIECES)
        return self._groups[cells]

    def trainer(self, cells: Array, family: Family | None = None) -> Trainer:
        """`family` lends its theta. Otherwise these rows give their own."""
        design, key = self.design.where(lambda block: cells[block.columns[CELL]]), cells.tobytes()
        trainer = self.frame.trainer(design, self.triangle(cells), family or self._families.get(key))
        if not family and trainer.converged:
            self._families[key] = trainer.family
        return trainer

    def reach(self, split: Split) -> Reach:
        trained, used = (
            total(self._cells[cell][1] for cell in self._filled(cells))
            for cells in (split.roles == TRAIN, split.roles != UNUSED)
        )
        return Reach(split.roles, {key: rows > 0 for key, rows in trained.items() if (used[key] * (rows == 0)).any()})

    def has_rows(self, split: Split, role: int) -> bool:
        return bool(self.sizes[split.roles == role].any())

    def inner_splits(self, cells: Array, folds: int = PIECES, role: int = VALIDATION) -> list[Split]:
        """Cross-validation inside these cells. In time order, the later half is tested, each on all before it."""
        filled = np.array(self._filled(cells))
        if self.partition.in_time_order:
            groups = [group for group in np.array_split(filled, PIECES) if len(group)]
            pairs = [(np.concatenate(groups[:i]), groups[i]) for i in range(max(1, len(groups) // 2), len(groups))]
        else:
            fold_of = filled % self.partition.pieces % folds
            pairs = [(filled[fold_of != fold], filled[fold_of == fold]) for fold in np.unique(fold_of)]
        splits: list[Split] = []
        for training, held in pairs if len(filled) > 1 else ():
            roles = np.full(len(cells), UNUSED)
            roles[training], roles[held] = TRAIN, role
            splits += [Split(f"fold {len(splits) + 1}", roles)] if len(training) else []
        return splits

    def mean_losses(
        self, splits: Sequence[Split], role: int, params: Sequence[Array], paired: bool
    ) -> list["Losses | None"]:
        """For each split, its candidates' losses on the rows of one role. `paired` asks for their covariance too."""
        reaches = [self.reach(split) for split in splits]
        found: dict[int, Losses] = {}
        if self.frame.family.least_squares and not paired:
            for i, reach in enumerate(reaches):
                if not reach.seen and self.has_rows(splits[i], role):
                    triangle = self.triangle(reach.roles == role)
                    found[i] = Losses(triangle.n, triangle.weight, triangle.squared_errors(params[i]))
        if rest := {i: (reach, params[i]) for i, reach in enumerate(reaches) if i not in found}:
            scoring = Scoring.of(self.frame)
            found |= self.design.summarise(lambda batch: _row_losses(batch, scoring, rest, role, paired))
        return [found.get(i) for i in range(len(splits))]


@dataclass(frozen=True)
class Losses(Additive):
    n: int
    weight: float
    sums: Array
    # Cross-products of the rows' weighted losses.
    products: Array | None = None

    @property
    def means(self) -> Array:
        return self.sums / self.weight


def _row_losses(
    batch: Batch, scoring: Scoring, jobs: Mapping[int, tuple[Reach, Array]], role: int, paired: bool
) -> dict[int, Losses]:
    found = {}
    for i, (reach, params) in jobs.items():
        if len(rows := batch.where(reach.rows(batch.block) == role)):
            weights = rows.weights_or_ones
            losses = scoring.family.losses(rows.y, scoring.parameters.eta(rows, params)) * weights
            found[i] = Losses(len(rows), weights.sum(), losses.sum(axis=1), losses @ losses.T if paired else None)
    return found

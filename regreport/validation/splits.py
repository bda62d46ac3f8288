"""From the validation options to splits.

Rows are dealt into cells, and a split gives each cell a role. One reduction for each cell then serves every split.
Each part is cut into pieces, from which cross-validation inside the training rows is made.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from regreport import limits
from regreport.design.batches import CELL, CLUSTER, PART, TIME
from regreport.engine.blocks import Blocks
from regreport.engine.names import folded
from regreport.engine.summaries import Array, Extent, Tally
from regreport.engine.table import Block, ColumnInfo, distinct_values
from regreport.errors import InputError
from regreport.options import Options, shares
from regreport.validation.units import Units, row_placer
from regreport.wording import count, quoted

UNUSED, TRAIN, VALIDATION, TEST = -1, 0, 1, 2
PIECES = 10
DEFAULT_FOLDS = 5
_ROLE_WORDS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "validate", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing", "holdout"), TEST),
}


@dataclass(frozen=True)
class Split:
    name: str
    # One for each cell.
    roles: Array

    def has(self, role: int) -> bool:
        return bool((self.roles == role).any())


@dataclass(frozen=True)
class Partition:
    blocks: Blocks[Block]
    splits: tuple[Split, ...]
    pieces: int
    in_time_order: bool
    repeat: int

    def rows(self, cells: Array) -> Blocks[Block]:
        return self.blocks.view(lambda block: block.where(cells[block.columns[CELL]]))


@dataclass(frozen=True)
class Scheme:
    name: str
    description: str
    partitions: tuple[Partition, ...]
    # How a split that the user supplied lets held-out rows show through.
    leaks: tuple[str, ...]

    @property
    def single(self) -> bool:
        """Whether there is one split, whose training rows then give the report's coefficients."""
        return len(self.partitions) == len(self.partitions[0].splits) == 1 and self.name != "expanding"


@dataclass(frozen=True)
class _Layout:
    """The splits by part, and how a row's part is found: by share, from a column, or from its time."""

    name: str
    description: str
    splits: Sequence[Split]
    shares: Array | None = None
    given: Callable[[Block], Array] | None = None
    by_time: Array | None = None


def plan_splits(
    blocks: Blocks[Block],
    n: int,
    options: Options,
    columns: dict[str, ColumnInfo],
    classes: int,
    pieces: int,
    forward: bool,
) -> Scheme:
    """`columns` holds the columns that options name, under each option's name. The default is cross-validation."""
    units = Units.of(blocks, TIME if options.time else CLUSTER) if options.time or options.cluster else None
    available, noun = (len(units.values), "distinct time" if options.time else "cluster") if units else (n, "row")
    if info := columns.get("split_column") or columns.get("fold_column"):
        layout = _column_layout(blocks, info, folds=bool(options.fold_column))
    elif options.window and units:
        layout = _window_layout(units, options, columns["time"])
    elif forward:
        layout = _forward_layout(min(DEFAULT_FOLDS, available // 2))
    else:
        layout = _share_layout(options, available)
    parts = len(layout.splits[0].roles)
    if layout.shares is not None and parts > available:
        raise InputError(f"The split needs at least {count(parts, noun)}, and the data have {available:,}.")
    if len(layout.splits) * options.repeats > limits.SPLITS:
        raise InputError(f"That makes {len(layout.splits) * options.repeats:,} splits; the limit is {limits.SPLITS:,}.")
    deal = _unit_dealer(units, layout, pieces) if units else _row_dealer(blocks, layout, pieces, classes)
    partitions = []
    for repeat in range(options.repeats):
        prefix = f"repeat {repeat + 1}, " if options.repeats > 1 else ""
        splits = tuple(Split(prefix + split.name, np.repeat(split.roles, pieces)) for split in layout.splits)
        dealt = blocks.view(deal(options.seed * limits.SPLITS + repeat))
        partitions.append(Partition(dealt, splits, pieces, bool(options.time), repeat))
    description = layout.description + (f", repeated {options.repeats:,} times" if options.repeats > 1 else "")
    if layout.shares is not None:
        whole = ", keeping each cluster on one side" if units else ", stratified" if classes else ""
        description += ", in time order" if options.time else whole
    return Scheme(layout.name, description, tuple(partitions), tuple(_leaks(blocks, layout, options)))


def _leaks(blocks: Blocks[Block], layout: _Layout, options: Options) -> Iterator[str]:
    if not (given := layout.given):
        return
    harm = "so the held-out figures may be too good"
    if options.cluster:
        sums = blocks.summarise(lambda b: Tally(b.columns[CLUSTER], given(b)[:, None] ** np.arange(3))).items()[1]
        if cut := int((sums[:, 1] ** 2 != sums[:, 0] * sums[:, 2]).sum()):
            yield f"With {layout.description}, {count(cut, 'cluster')} have rows on both sides, {harm}."
    if options.time:
        spans: dict[int, Extent] = blocks.summarise(
            lambda b: {part: Extent.of(b.columns[TIME][given(b) == part]) for part in np.unique(given(b)).tolist()}
        )
        for split in layout.splits:
            trained, held = (
                sum((spans[p] for p in spans if (split.roles[p] > TRAIN) == h), Extent()) for h in (False, True)
            )
            if trained.high > held.low:
                yield f"With {layout.description}, some training rows are later than held-out ones, {harm}."
                return


Dealer = Callable[[int], Callable[[Block], Block]]


def _row_dealer(blocks: Blocks[Block], layout: _Layout, pieces: int, classes: int) -> Dealer:
    given, cuts = layout.given, np.cumsum([] if layout.shares is None else layout.shares[:-1])
    place = row_placer(blocks, given, len(layout.splits[0].roles) if given else 1, classes)

    def dealer(seed: int) -> Callable[[Block], Block]:
        def deal(block: Block) -> Block:
            position, rank = place(block, seed)
            part = given(block) if given else np.searchsorted(cuts, position)
            return block.with_column(CELL, part * pieces + rank % pieces)

        return deal

    return dealer


def _unit_dealer(units: Units, layout: _Layout, pieces: int) -> Dealer:
    given = layout.given

    def dealer(seed: int) -> Callable[[Block], Block]:
        ranks = units.ranks(seed)
        parts = layout.by_time if layout.shares is None else units.parts(ranks, layout.shares)
        cells = units.pieces(ranks, parts, pieces) + (0 if parts is None else parts * pieces)
        return lambda block: block.with_column(
            CELL, cells[units.index(block)] + (given(block) * pieces if given else 0)
        )

    return dealer


def _roles(parts: int) -> list[int]:
    return [TRAIN, TEST] if parts == 2 else [TRAIN, VALIDATION, TEST]


def _folds(names: Sequence[str]) -> list[Split]:
    if len(names) > limits.SPLITS:
        raise InputError(f"That makes {len(names):,} folds, and the limit is {limits.SPLITS:,}.")
    return [Split(f"fold {name}", np.where(np.arange(len(names)) == i, TEST, TRAIN)) for i, name in enumerate(names)]


def _share_layout(options: Options, available: int) -> _Layout:
    if sizes := shares(options.split):
        split = Split("split", np.array(_roles(len(sizes))))
        what = f"a {'' if options.time else 'random '}{options.split} split"
        return _Layout(
            "repeated-split" if options.repeats > 1 else "split", what, [split], np.array(sizes) / sum(sizes)
        )
    folds = options.cv or max(2, min(DEFAULT_FOLDS, available - bool(options.time)))
    splits = _folds([str(i + 1) for i in range(min(folds, limits.SPLITS + 1))])
    if options.time:
        # Each fold trains on all that comes before it, so the first stretch is never tested.
        splits = _expanding(len(splits))
    parts_count = len(splits[0].roles)
    return _Layout("cv", f"{folds}-fold cross-validation", splits, np.full(parts_count, 1 / parts_count))


def _expanding(folds: int) -> list[Split]:
    parts = np.arange(folds + 1)
    return [
        Split(f"fold {i + 1}", np.select([parts <= i, parts == i + 1], [TRAIN, TEST], UNUSED)) for i in range(folds)
    ]


def _forward_layout(folds: int) -> _Layout:
    """The later half is tested, so that no model is fitted on far fewer rows than the reported one."""
    description = f"predicting the later half from the rows before it, in {count(folds, 'step')}"
    return _Layout("expanding", description, _expanding(folds), np.array([folds, *[1] * folds]) / (2 * folds))


def _column_layout(blocks: Blocks[Block], info: ColumnInfo, folds: bool) -> _Layout:
    name = info.name
    values = distinct_values(blocks, PART)[0]
    labels = [info.shown(value) for value in values[: limits.SPLITS + 1].tolist()]

    def given(block: Block) -> Array:
        return np.searchsorted(values, block.columns[PART])

    if folds:
        if len(labels) < 2:
            raise InputError(f"--fold-column needs at least 2 folds, but {quoted(name)} has one value.")
        return _Layout("fold-column", f"the {len(labels):,} folds in {name}", _folds(labels), given=given)
    if unknown := [label for label in labels if folded(label) not in _ROLE_WORDS]:
        raise InputError(
            f"--split-column takes train, validation and test, but {quoted(name)} has {quoted(unknown[0])}."
        )
    roles = np.array([_ROLE_WORDS[folded(label)] for label in labels])
    if TRAIN not in roles or (roles == TRAIN).all():
        raise InputError(f"--split-column needs train rows and also validation or test rows in {quoted(name)}.")
    return _Layout("split-column", f"the split in {name}", [Split("split", roles)], given=given)


def _window_layout(times: Units, options: Options, info: ColumnInfo) -> _Layout:
    if options.period and info.kind != "date":
        raise InputError(f"--period needs dates, and {quoted(info.name)} holds none. Leave it out to use its values.")
    ordinals = _periods(times.values, options.period) if options.period else np.arange(len(times.values))
    periods, first, by_time = np.unique(ordinals, return_index=True, return_inverse=True)
    sizes = [int(size) for size in shares(options.window)]
    unit = options.period or "time"
    if len(periods) - sum(sizes) + 1 > limits.SPLITS:
        raise InputError(
            f"{count(len(periods), unit)} make more than {limits.SPLITS:,} windows. Give a longer --period."
        )
    role_at = np.array([UNUSED, *_roles(len(sizes)), UNUSED])
    starts = np.unique(np.concatenate([periods - back for back in range(min(sizes[0], int(np.ptp(periods)) + 1))]))
    splits = []
    for start in starts[(starts >= periods[0]) & (starts <= periods[-1] + 1 - float(sum(sizes)))].tolist():
        roles = role_at[np.searchsorted(start + np.cumsum([0, *sizes]), periods, side="right")]
        if set(_roles(len(sizes))) <= set(roles.tolist()):
            tested = times.values[first[np.argmax(roles == TEST)]]
            splits.append(Split(f"test from {info.shown(np.floor(tested) if options.period else tested)}", roles))
    if not splits:
        raise InputError(
            f"--window {options.window} needs {count(sum(sizes), unit)} in a row; the data have {len(periods):,}."
        )
    description = f"{count(len(splits), 'sliding window')} of {options.window} {unit}s"
    return _Layout("window", description, splits, by_time=by_time)


def _periods(days: Array, period: str) -> Array:
    whole = np.floor(days).astype(np.int64)
    if period in ("day", "week"):
        # 1970 began on a Thursday, and weeks begin on Monday.
        return whole if period == "day" else (whole + 3) // 7
    months = whole.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    return months // {"month": 1, "quarter": 3, "year": 12}[period]

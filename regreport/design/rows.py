"""Which rows a model can use, and an account of the others."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regreport import limits
from regreport.design.batches import CLUSTER, OBSERVED, OFFSET, PART, RESPONSE, SAMPLING, SECOND_CLUSTER, TIME, WEIGHT
from regreport.design.dependence import without_gaps
from regreport.design.encoding import codes_key
from regreport.design.expressions import evaluate, indicator_key, lag_key
from regreport.design.factors import Pruned, pruned
from regreport.design.ordering import in_time_order, sorted_by_time
from regreport.design.specification import Specification
from regreport.design.weights import repeated, weight_kind
from regreport.engine.blocks import Blocks
from regreport.engine.names import resolve
from regreport.engine.summaries import Array, Examples
from regreport.engine.table import FILE_SHIFT, Block, Origin, Table, is_missing
from regreport.errors import InputError
from regreport.families import family_named
from regreport.options import Options
from regreport.results.base import Note
from regreport.results.model import Variable
from regreport.wording import count, listed, percent, quoted

_EXCLUDED, _REVEALING, _ZERO_WEIGHT, _NEGATIVE_WEIGHT, _ANY = (
    ("", why) for why in ("excluded", "revealing", "zero", "negative", "any")
)
_UNEXPOSED, _BAD_EXPOSURE = ("", "unexposed"), ("", "bad exposure")


@dataclass(frozen=True)
class ModelRows:
    blocks: Blocks[Block]
    n: int
    # The rows of the file, which frequencies make more of.
    used: int
    notes: tuple[Note, ...]
    table: Table
    prepare: Callable[[Block, Sequence[str]], Block]

    def picked(self, more: Sequence[str], pickers: Mapping[str, Callable[[Block], Array]]) -> dict[str, Block]:
        """The few rows that each picker chooses, with some more of the table's columns."""
        prepare = self.prepare
        parts = self.table.blocks.summarise(
            lambda b: {key: [prepare(b.where(pick(b)), more)] for key, pick in pickers.items()}
        )
        return {key: Block.joined(blocks) for key, blocks in parts.items()}


@dataclass(frozen=True)
class _Filter:
    excluded: Array
    revealing: Array
    gappy: tuple[str, ...]
    computed: tuple[Variable, ...]
    weights: str | None
    # The column of exposures, and that of the counts.
    exposure: tuple[str, str] | None
    pruned: Pruned | None = None

    def reasons(self, block: Block) -> Iterator[tuple[tuple[str, str], Array]]:
        gone = np.isin(block.rows, self.excluded) if len(self.excluded) else np.zeros(len(block), bool)
        yield _EXCLUDED, gone
        if len(self.revealing):
            yield _REVEALING, np.isin(block.rows, self.revealing)
        for name in self.gappy:
            yield (name, "missing"), (gaps := is_missing(block.columns[name]))
            gone = gone | gaps
        for variable in self.computed:
            values = np.abs(evaluate(variable.expression, block.columns)) ** variable.degree
            yield (variable.name, "undefined"), ~(values < limits.LARGEST) & ~gone
        if self.weights:
            yield _ZERO_WEIGHT, block.columns[self.weights] == 0
            yield _NEGATIVE_WEIGHT, (block.columns[self.weights] < 0) & ~gone
        if self.exposure:
            exposure, counts = (block.columns[name] for name in self.exposure)
            yield _UNEXPOSED, (unexposed := (exposure == 0) & (counts == 0))
            yield _BAD_EXPOSURE, (exposure <= 0) & ~unexposed & ~gone

    def lost(self, block: Block) -> Array:
        lost: Array = np.logical_or.reduce([mask for _, mask in self.reasons(block)])
        return lost | ~self.pruned.keeps(block) if self.pruned and self.pruned.alive else lost

    def losses(self, block: Block) -> dict[tuple[str, str], Examples[int]]:
        masks = dict(self.reasons(block))
        masks[_ANY] = np.logical_or.reduce(list(masks.values()))
        return {reason: Examples.of(block.rows[mask]) for reason, mask in masks.items()}


def excluded_rows(words: list[str], origin: Origin) -> Array:
    """Row ids from "82", "10-20" or, among several files, "b.csv:82"."""
    rows: list[int] = []
    for word in filter(None, (piece.strip() for each in words for piece in each.split(","))):
        match = re.fullmatch(r"(?:(.+):)?([0-9]{1,11})(?:-([0-9]{1,11}))?", word)
        if not match or not 0 <= int(match[3] or match[2]) - int(match[2]) < 10**7:
            raise InputError(f"--exclude-rows takes row numbers such as 82,223 or 10-20, not {quoted(word)}.")
        if not match[1] and len(origin.files) > 1:
            raise InputError(
                f"With several files, say which one row {word} is in: --exclude-rows {origin.files[0]}:{word}."
            )
        first = origin.files.index(resolve(match[1], origin.files, "file")) << FILE_SHIFT if match[1] else 0
        rows += range(first + int(match[2]), first + int(match[3] or match[2]) + 1)
    return np.unique(np.array(rows, np.int64))


def also_excluding(options: Options, origin: Origin, keys: Sequence[str]) -> tuple[str, ...]:
    """One list for --exclude-rows, in order, with each long run of rows as a range."""
    rows, words = excluded_rows([*map(str, options.exclude_rows), *keys], origin), list[str]()
    for run in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1):
        words += (
            [f"{origin.row_key(run[0])}-{origin.row_number(run[-1])}"] if len(run) > 3 else map(origin.row_key, run)
        )
    return tuple(words)


def check_excluded(table: Table, options: Options) -> None:
    """Refuse a row number that is no row of data, since the row that was meant would stay in."""
    if len(excluded := excluded_rows(list(map(str, options.exclude_rows)), table.origin)):
        found = np.concatenate(list(table.blocks.map(lambda block: np.intersect1d(block.rows, excluded))))
        unknown = np.setdiff1d(excluded, found)
        if len(unknown) and not (
            len(found) and any("-" in str(word).rpartition(":")[2] for word in options.exclude_rows)
        ):
            raise InputError(
                f"--exclude-rows names {table.origin.rows_text(Examples.of(unknown))}, but no data stands there. "
                "Rows are numbered as in a spreadsheet, so the first one under a header is 2."
            )


def without_excluded(spec: Specification) -> Blocks[Block]:
    excluded = excluded_rows(list(map(str, spec.options.exclude_rows)), spec.table.origin)
    return spec.table.blocks.view(lambda block: block.where(~np.isin(block.rows, excluded)))


def model_rows(spec: Specification, revealing: Array | None = None) -> ModelRows:
    """`revealing` holds the rows that --no-row-data leaves out."""
    table, options = spec.table, spec.options
    computed = [v for v in (spec.formula.response, *spec.variables) if v.expression.op != "column" or v.degree > 1]
    keep = _Filter(
        excluded_rows(list(map(str, options.exclude_rows)), table.origin),
        np.zeros(0) if revealing is None else revealing,
        tuple(name for name in spec.complete_columns if table.columns[name].missing),
        tuple(computed),
        spec.steering.get("weights"),
        (spec.steering["exposure"], spec.target) if "exposure" in spec.steering else None,
    )
    checks = len(keep.excluded) or len(keep.revealing) or keep.gappy or keep.computed or keep.weights or keep.exposure
    losses = {why: rows for why, rows in (table.blocks.summarise(keep.losses) if checks else {}).items() if rows.count}
    if negative := losses.get(_NEGATIVE_WEIGHT):
        raise InputError(
            f"The weights in {quoted(str(keep.weights))} are negative in {table.origin.rows_text(negative)}."
        )
    if unfit := losses.get(_BAD_EXPOSURE):
        raise InputError(
            f"The exposure {quoted(spec.steering['exposure'])} is negative, or zero where there are events, in "
            f"{table.origin.rows_text(unfit)}."
        )
    lost = losses.pop(_ANY, Examples()).count
    notes = _loss_notes(losses, lost, table, {v.name for v in computed if v.expression.lags})
    if spec.factors and lost < table.rows:
        keep = replace(keep, pruned=(found := _pruned(spec, keep, lost)))
        lost, notes = lost + found.singletons + found.zeros, [*notes, *_pruning_notes(spec, found)]
    if lost == table.rows:
        raise InputError("No rows are left to fit. " + " ".join(note.text for note in notes))
    n, prepare = table.rows - lost, _preparer(spec, keep if lost else None, 1.0)
    if (kind := weight_kind(spec)) == "sampling":
        # With a mean of 1, no figure depends on their scale.
        mean = table.blocks.summarise(lambda block: prepare(block, ()).columns[WEIGHT].sum()) / n
        prepare = _preparer(spec, keep if lost else None, mean)
    blocks = table.blocks.view(partial(prepare, more=()))
    if kind == "frequency":
        blocks, n = repeated(blocks, spec.steering["weights"])
    if options.time and not in_time_order(blocks):
        if options.scheduler:
            raise InputError("On a cluster, --time needs the parts and their rows to be in time order already.")
        blocks = sorted_by_time(blocks)
    return ModelRows(blocks, n, table.rows - lost, tuple(notes), table, prepare)


def _pruned(spec: Specification, keep: _Filter, lost: int) -> Pruned:
    blocks, response = (
        spec.table.blocks.view(partial(_preparer(spec, keep if lost else None, 1.0), more=())),
        spec.response,
    )
    # A family with a log link can put a level's rate at zero.
    counts = spec.options.exposure or (spec.options.family and family_named(spec.options.family).takes_exposure)
    frequencies = WEIGHT if weight_kind(spec) == "frequency" else None
    return pruned(
        blocks, spec.factors, (lambda block: np.abs(response.values(block.columns))) if counts else None, frequencies
    )


def _pruning_notes(spec: Specification, found: Pruned) -> Iterator[Note]:
    names = listed((factor.name for factor in spec.factors), last="or")
    for rows, what in (
        (found.singletons, f"alone in {'its' if found.singletons == 1 else 'their'} level of {names} (singletons)"),
        (found.zeros, f"in a level of {names} where {spec.target} is always zero"),
    ):
        if rows:
            yield Note("info", f"Left out {count(rows, 'row')} {what}, which the effects would fit exactly.")


def _preparer(spec: Specification, keep: _Filter | None, mean_weight: float) -> Callable[..., Block]:
    aliases = {codes_key(v): spec.levels_key(v.expression.column) for v in spec.variables if spec.is_category(v)}
    if parts := spec.steering.get("fold_column") or spec.steering.get("split_column"):
        aliases[PART] = spec.levels_key(parts)
    steering = {"weights": WEIGHT, "cluster": CLUSTER, "second_cluster": SECOND_CLUSTER, "time": TIME}
    aliases |= {key: spec.steering[option] for option, key in steering.items() if option in spec.steering}
    needed, response = [*spec.used_columns, *aliases.values(), *map(indicator_key, spec.level_tests)], spec.response
    needed += [*map(lag_key, spec.lags), *(factor.key for factor in spec.factors)]
    exposure, sampled = spec.steering.get("exposure"), weight_kind(spec) == "sampling"
    found = {steering[option]: spec.table.columns[name] for option, name in spec.found.items()}

    def prepare(block: Block, more: Sequence[str]) -> Block:
        block = block.only([*needed, *more])
        block = block.where(~keep.lost(block)) if keep else block
        columns = block.columns
        added = {key: columns[name] for key, name in aliases.items()}
        added |= {key: without_gaps(block, info, key) for key, info in found.items()}
        added |= dict.fromkeys((WEIGHT, SAMPLING), added[WEIGHT] / mean_weight) if sampled else {}
        added[RESPONSE] = response.values(columns)
        added |= {OBSERVED: response.observed(columns)} if response.transform else {}
        added |= {OFFSET: np.log(columns[exposure])} if exposure else {}
        return Block(block.index, block.rows, block.order, {**columns, **added})

    return prepare


def _loss_notes(losses: dict[tuple[str, str], Examples[int]], lost: int, table: Table, lagged: set[str]) -> list[Note]:
    notes, rows, origin = [], table.rows, table.origin
    gaps = sorted(((name, each) for (name, why), each in losses.items() if why == "missing"), key=lambda g: -g[1].count)
    if gaps:
        by_column = listed(
            (
                f"{name} in {count(each.count, 'row')} ({origin.rows_text(each)})"
                if each.count <= 6
                else f"{name} in {count(each.count, 'row')}"
                for name, each in gaps
            ),
            12,
        )
        text = (
            f"{count(lost, 'row')} of {rows:,} ({percent(lost / rows, 2)}) went "
            f"unused. Values are missing for {by_column}."
        )
        many = lost > rows / 10
        notes.append(
            Note("warning" if many else "info", text + " If they differ from the rest, so may the results." * many)
        )
    for (name, why), each in losses.items():
        if why == "undefined":
            text = f"{name} is not defined for {count(each.count, 'row')}, which went unused: {origin.rows_text(each)}."
            notes.append(Note("info" if name in lagged else "warning", text))
    for reason, text in (
        (_EXCLUDED, "Left out by --exclude-rows"),
        (_REVEALING, "Left out by --no-row-data, since a level or a coefficient of its own would give such a row away"),
        (_ZERO_WEIGHT, "Left out for a weight of 0"),
        (_UNEXPOSED, "Left out for an exposure of 0"),
    ):
        if reason in losses:
            notes.append(Note("info", f"{text}: {origin.rows_text(losses[reason])}."))
    return notes

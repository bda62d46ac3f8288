"""A target's labels as classes: which of them the rows have, and their order."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from regreport import limits
from regreport.design.batches import RESPONSE
from regreport.design.response import Response
from regreport.design.rows import model_rows
from regreport.design.specification import Specification, orders
from regreport.engine.summaries import Examples
from regreport.engine.table import ColumnInfo
from regreport.errors import InputError
from regreport.families.scales import scale_order
from regreport.wording import listed, quoted

# A label with no more rows than this is more likely a slip than a class.
_STRAY_ROWS = 2


def counted(spec: Specification) -> Specification:
    """The model with its target's labels counted among the usable rows alone."""
    info = spec.table.columns[spec.target]
    size = len(info.levels)
    blocks = model_rows(replace(spec, response=Response(spec.response.variable, np.arange(size)))).blocks
    counts = blocks.summarise(lambda block: np.bincount(block.columns[RESPONSE], minlength=size))
    info = replace(info, counts=tuple(counts.tolist()), two_valued=np.count_nonzero(counts) == 2)
    return replace(spec, table=replace(spec.table, columns={**spec.table.columns, spec.target: info}))


def present(info: ColumnInfo) -> list[str]:
    return [level for level, rows in zip(info.levels, info.counts, strict=True) if rows]


def with_labels(spec: Specification, family: str, rare_allowed: bool = False) -> tuple[Specification, list[str]]:
    info, name = spec.table.columns[spec.target], quoted(spec.target)
    if spec.options.event is not None:
        raise InputError(f"--event sets one value against the rest, which the {family} family does not do.")
    if spec.response.variable.expression.op != "column" or info.kind == "date":
        raise InputError(
            f"The {family} family needs a column of labels or ratings, and {spec.response.name} is not one."
        )
    if info.kind == "numeric":
        spec = counted(replace(spec, table=spec.table.as_categorical(spec.target, most=np.inf)))
    labels = present(info := spec.table.columns[spec.target])
    if info.kind == "text" or len(labels) > limits.CLASSES:
        size = f"over {limits.LEVELS:,}" if info.kind == "text" else f"{len(labels):,}"
        rarest = sorted(labels, key=dict(zip(info.levels, info.counts, strict=True)).__getitem__)[:3]
        raise InputError(
            f"The target {name} has {size} values, and a model of classes takes at most {limits.CLASSES}. "
            f"{f'The rarest are {_located(spec, rarest)}. ' if rarest else ''}Group them, or set one against the rest "
            "with --event VALUE."
        )
    stray = [label for label, rows in zip(info.levels, info.counts, strict=True) if 0 < rows <= _STRAY_ROWS]
    if stray and not rare_allowed:
        raise InputError(
            f"The target {name} has too few rows to make a class of {_located(spec, stray)}. Correct any slip, or "
            "leave such rows out with --exclude-rows or --na."
        )
    return spec, labels


def _located(spec: Specification, labels: Sequence[str]) -> str:
    """Such as '"Mabye" (row 17)'."""
    target, levels = spec.target, spec.table.columns[spec.target].levels
    codes = [levels.index(label) for label in labels[:4]]
    found = spec.table.blocks.summarise(lambda b: tuple(Examples.of(b.rows[b.columns[target] == c]) for c in codes))
    places = (
        f"{quoted(label)} ({spec.table.origin.rows_text(rows)})" for label, rows in zip(labels, found, strict=False)
    )
    return listed(places, 4, len(labels))


def order_of(spec: Specification, labels: Sequence[str]) -> list[str] | None:
    """From --order, from an ordered column, from their values if they are numbers, or from a usual scale."""
    info = spec.table.columns[spec.target]
    if given := orders(spec.options, spec.table).get(spec.target):
        if unplaced := [label for label in labels if label not in given]:
            raise InputError(
                f"--order gives no place to {_located(spec, unplaced)} in {quoted(spec.target)}. Add it, correct it, "
                "or read it as missing with --na."
            )
        return [label for label in given if label in labels]
    own = [level for level in info.levels if level in labels]
    if info.ordered or info.decimal:
        return own
    # The order of an unordered category says which comes first, but not that the classes are ranked.
    return scale_order(labels) or (own if info.own_order and spec.options.family else None)


def as_classes(spec: Specification, classes: Sequence[str]) -> Specification:
    if len(classes) < 2:
        raise InputError(f"The target {quoted(spec.target)} is constant in the rows used, so more rows are needed.")
    places = {label: place for place, label in enumerate(classes)}
    codes = np.array([places.get(level, np.nan) for level in spec.table.columns[spec.target].levels], float)
    return replace(
        spec, response=Response(msgspec.structs.replace(spec.response.variable, levels=tuple(classes)), codes)
    )

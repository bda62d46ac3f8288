"""Which family a target gets, and the ways in which families code their targets."""

import re
from dataclasses import replace
from typing import get_args

import msgspec
import numpy as np

from regreport.design.expressions import CONDITIONS
from regreport.design.learning import with_learnt_bases
from regreport.design.response import Response
from regreport.design.rows import without_excluded
from regreport.design.specification import Specification, odd_cells_advice, ordered_columns
from regreport.engine.names import folded, resolve_level
from regreport.engine.table import ColumnInfo
from regreport.errors import InputError
from regreport.families import FamilyName, family_named
from regreport.families.base import Family
from regreport.families.labels import as_classes, counted, order_of, present
from regreport.wording import listed, quoted, sentence

_POSITIVE = re.compile(
    r"\+|yes|y|true|t|positive|pos|success|pass(ed)?|present|on|win|won|cases?|ja|oui|s[iíì]|sim|да|так|tak|ano|igen|evet"
    r"|kyllä|ναι|da|ya|có|wahr|vrai|verdadero|はい|有|あり|是|نعم|כן|हाँ|ใช่|예|네|유|있음"
)
_NEGATIVE = re.compile(
    r"(no|not|non|none|false|negative|neg|controls?|nein|nee|nej|nei|não|nie|ne|нет|아니오|아니요|없음)([- ].*)?|무"
)


def with_family(spec: Specification, like: Family | None = None) -> tuple[Specification, Family]:
    """`like` is the family of a larger table that these rows are from."""
    # As in R, knots and scales come from every row that has their column, whatever other gaps it has.
    spec = with_learnt_bases(spec, without_excluded(spec), response_too=True)
    info, name = spec.table.columns[spec.target], quoted(spec.target)
    if not info.present:
        raise InputError(f"The target {name} has no values.")
    if len(info.levels) == 1 or info.low == info.high:
        raise InputError(f"The target {name} is constant, so there is nothing to explain.")
    if len(info.levels) > 2 and spec.response.variable.expression.op == "column":
        spec = counted(spec)
    if like and like.predicts == "class":
        spec = spec if info.levels else counted(replace(spec, table=spec.table.as_categorical(spec.target)))
        labels = present(spec.table.columns[spec.target])
        spec = as_classes(spec, [label for label in like.response.classes if label in labels])
        return spec, replace(like, response=spec.response)
    family = family_named(like.name if like else spec.options.family or _usual_family(spec))
    if (exposure := spec.steering.get("exposure")) and not family.takes_exposure:
        names = (name for name in get_args(FamilyName) if family_named(name).takes_exposure)
        raise InputError(f"--exposure is for counts, so it needs --family {listed(names, last='or')}.")
    spec = family.code_response(spec)
    return spec, family(spec.response, spec.options.threshold, exposure)


def _usual_family(spec: Specification) -> FamilyName:
    info, options, function = spec.table.columns[spec.target], spec.options, spec.response.variable.expression.op
    if options.exposure:
        return "poisson"
    if function != "column":
        return "logistic" if function in CONDITIONS else "linear"
    # Among a handful of rows, a quantity can have only two values by chance.
    by_chance = info.kind == "numeric" and info.present < 5 and (info.low, info.high) != (0, 1)
    if (info.two_valued and not by_chance) or options.event is not None:
        return "logistic"
    if spec.target in ordered_columns(options, spec.table.header):
        return "ordinal"
    if info.kind in ("numeric", "date"):
        return "linear"
    # Numbers with a few words among them are a quantity to mend, not classes.
    if (
        info.kind == "categorical"
        and order_of(spec, present(info))
        and not (info.not_numeric and len(info.levels) > 10)
    ):
        return "ordinal"
    return "linear" if info.not_numeric else "multinomial"


def as_numbers(spec: Specification, family: str) -> Specification:
    if spec.options.event is not None:
        raise InputError(f"--event names an outcome of a logistic or probit model, and this one is {family}.")
    for info in (spec.table.columns[name] for name in spec.response.variable.expression.numbers):
        if info.kind != "numeric":
            odd = f" In it, {info.not_numeric}. {odd_cells_advice(info)}" if info.not_numeric else ""
            raise InputError(
                f"A {family} model of {spec.response.name} needs numbers, but {quoted(info.name)} holds something "
                f"else.{odd}"
            )
    return spec


def as_event(spec: Specification, family: str) -> Specification:
    info, variable, given = spec.table.columns[spec.target], spec.response.variable, spec.options.event
    if variable.expression.op in CONDITIONS and given is None:
        return replace(spec, response=Response(msgspec.structs.replace(variable, levels=("false", "true"))))
    if variable.expression.op != "column" or info.kind == "text" or not (info.two_valued or given is not None):
        raise InputError(_why_no_event(spec, info, family))
    spec = replace(spec, table=spec.table.as_categorical(spec.target))
    info = spec.table.columns[spec.target]
    levels = tuple(present(info)) if len(present(info)) == 2 and given is None else info.levels
    if given is None and (info.ordered or spec.target in ordered_columns(spec.options, spec.table.header)):
        given = (order_of(spec, levels) or levels)[-1]
    event = _event(levels, given)
    rest = next(level for level in levels if level != event) if len(levels) == 2 else f"not {event}"
    codes = np.array([level == event for level in info.levels], float)
    return replace(spec, response=Response(msgspec.structs.replace(variable, levels=(rest, event)), codes))


def _why_no_event(spec: Specification, info: ColumnInfo, family: str) -> str:
    name = quoted(info.name)
    if spec.formula.response.expression.op != "column":
        return f"{spec.formula.response.name} needs numbers and a linear model."
    if info.not_numeric:
        return f"In the target {name}, {info.not_numeric}. {odd_cells_advice(info)}"
    if info.kind == "numeric":
        return (
            f"{sentence(family)} regression needs a target with 2 values, but {name} has "
            "more. Leave out --family if it is a quantity."
        )
    if info.kind == "categorical":
        return (
            f"A {family} model needs a target with 2 values, but {name} has {len(info.levels):,} "
            f"({listed(map(quoted, info.levels), 4)}). --event VALUE sets one against the rest, and with no --family "
            "each is a class."
        )
    return f"The target must be numbers or labels, but {name} holds {'dates' if info.kind == 'date' else 'free text'}."


def _event(levels: tuple[str, ...], given: str | None) -> str:
    if given is not None:
        return resolve_level(given, levels, "target value")
    positive = [level for level in levels if _POSITIVE.fullmatch(folded(level))]
    # The opposite of "No" or "Not churned" is the event, whatever it is called. M and F are neither.
    negative = [level for level in levels if _NEGATIVE.fullmatch(folded(level))]
    if not positive and len(negative) == 1:
        positive = [level for level in levels if level not in negative]
    return positive[0] if len(positive) == 1 else levels[-1]

"""Deciding, once for a whole column, what it is and how its cells are to be read."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import filterfalse, islice
from typing import Any

import numpy as np
import pyarrow as pa

from regreport import limits
from regreport.engine.summaries import Array
from regreport.engine.table import ColumnInfo, Kind
from regreport.reading import numbers
from regreport.reading.dates import are_seasons, is_date
from regreport.reading.gaps import gap_levels, gap_words
from regreport.reading.levels import find_levels
from regreport.reading.numbers import Mark
from regreport.reading.raw import Heading
from regreport.reading.survey import Labels, Survey
from regreport.reading.units import Units, find_units, unit_key
from regreport.results.base import Note
from regreport.results.model import Input
from regreport.wording import count, listed

# Up to this share of odd cells, or two of them, are gaps in a number column. More make it a category.
FEW_ODD_CELLS = 0.05
_MARK_NAMES = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class Plan:
    info: ColumnInfo
    codes: Mapping[str, int] = field(default_factory=dict)
    # Some blocks were parsed as plain numbers before others showed that to be wrong.
    needs_text: bool = False
    # What the numbers of each shape are multiplied by.
    factors: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def lookup(self) -> tuple[Any, Array]:
        """`codes` as two arrays. The extra last code is for any other spelling."""
        return pa.array(list(self.codes), pa.string()), np.array([*self.codes.values(), -1])


@dataclass(frozen=True)
class Context:
    """What the options and the rest of the file say about one column."""

    kind: Kind | None
    is_target: bool
    is_named: bool
    any_number_of_levels: bool
    keep_case: bool
    # How a saved model read the column. Levels that it must match keep their spelling.
    saved: Input | None
    heading: Heading
    format: str
    # A cell is quoted only if this many rows have it.
    fewest_quoted: int
    decimal: Mark | None
    usual_marks: frozenset[Mark]
    day_first: bool | None
    usual_day_first: bool | None


def plan_column(name: str, survey: Survey, context: Context) -> Plan:
    filled, units = survey.floats + survey.times + survey.words, _units(survey, context)
    dated = survey.times + max(survey.day_first_dates, survey.month_first_dates, survey.year_first_dates)
    numeric = survey.floats + sum(survey.number_shapes[shape] for shape in units.factors)
    if not filled and context.kind != "categorical":
        return Plan(ColumnInfo(name, context.kind or "empty"))
    holds_dates = numeric < filled if context.kind == "date" else not context.kind and _nearly_all(dated, filled)
    if survey.times or (holds_dates and (context.kind or not are_seasons(_spellings(survey)))):
        return _date_plan(name, survey, context)
    plain = all((form := numbers.number_form(shape)) and form.is_plain for shape in units.factors)
    if context.kind == "categorical" and numeric == filled > 0 and plain:
        return _numbered_levels_plan(name, survey, context)
    why = None if context.kind or 2 * numeric <= filled else _why_labels(survey, units, context)
    if context.kind == "numeric" or (not context.kind and why is None and _nearly_all(numeric, filled)):
        return _number_plan(name, survey, context)
    plan = _category_plan(name, survey, context)
    if why:
        text = f"{name} has {why}, so it is read as codes, not as quantities. --numeric overrides that."
        plan = replace(plan, info=replace(plan.info, notes=(Note("info", text), *plan.info.notes)))
    elif context.kind is None and why is None and 2 * numeric > filled:
        why = f"{count(filled - numeric, 'cell')} are not numbers"
        odd = [t for t in _quotable(survey, context) if not ((form := numbers.number_form(t)) and form.is_plain)]
        odd_cells = tuple(text for text in odd if text.strip())[:3]
        plan = replace(plan, info=replace(plan.info, not_numeric=why, odd_cells=odd_cells))
    return plan


def worded_gaps(survey: Survey, context: Context, plan: Plan) -> dict[str, int]:
    """The spellings that stand for gaps, though the plan has them as levels."""
    if context.saved or plan.info.kind not in ("categorical", "text"):
        return {}
    numeric = survey.floats + sum(survey.number_shapes[shape] for shape in _units(survey, context).factors)
    others = (survey.others and survey.others.counts) or Counter[str]()
    # Two numbers and a word may well be three classes.
    varied = survey.floats or len(_spellings(survey)) - len(others) > 2 or not _spellings(survey)
    words = gap_words(others, numeric) if numeric and varied and not context.kind else {}
    if words and _nearly_all(numeric, survey.floats + survey.words - sum(words.values())):
        return words
    return gap_levels(_spellings(survey), context.is_target, context.heading.bare_na)


def _spellings(survey: Survey) -> Counter[str]:
    return (survey.labels and survey.labels.counts) or Counter[str]()


def _quotable(survey: Survey, context: Context) -> list[str]:
    return [text for text, rows in _spellings(survey).items() if rows >= context.fewest_quoted]


def _units(survey: Survey, context: Context) -> Units:
    worded = (
        text
        for text in filterfalse(str.isdecimal, _spellings(survey))
        if (form := numbers.number_form(text)) and not form.is_plain
    )
    varied = bool(survey.number_shapes) and (not _spellings(survey) or len(list(islice(worded, 4))) == 4)
    return find_units(
        survey.number_shapes, varied, context.saved.unit if context.saved else None, context.fewest_quoted
    )


def _why_labels(survey: Survey, units: Units, context: Context) -> str | None:
    """What makes labels of cells that could be numbers. It is empty where that needs no saying."""
    shapes, cells = [shape.strip() for shape in survey.number_shapes], [c.strip() for c in _spellings(survey)]
    cells = [cell for cell in cells if numbers.number_form(cell)]
    few = 0 < len(cells) <= 10
    # A predictor that the user names, with a new value on most rows, is a padded quantity.
    quantity = context.is_target or (context.is_named and not 0 < 2 * len(cells) <= survey.words)
    padded = any(shape.startswith("0") and numbers.is_code(shape) for shape in shapes)
    if padded and not quantity and all(map(str.isdecimal, shapes)) and len(set(map(len, shapes))) == 1:
        return "leading zeros"
    lists = [[int(part) for part in cell.split(",")] for cell in cells if re.fullmatch(r"\d\d?(,\d\d?)+", cell)]
    if lists and all(re.fullmatch(r"\d\d?(,\d\d?)*", cell) for cell in cells) and not context.decimal:
        ticks = all(each == sorted(set(each)) for each in lists) and len({each[-1] for each in lists}) > 1
        separator = context.heading.separator or ","
        if separator != ";" and ("." in context.usual_marks or (ticks and separator == ",")):
            return "lists such as 1,2, where decimals have a point" if ticks or len(cells) < 30 else None
    if 0 < 3 * len(cells) <= survey.words and all(re.fullmatch(r"[012]?\d:[03]0(:00)?", cell) for cell in cells):
        return "times of day" if 12 <= max(int(cell.split(":")[0]) for cell in cells) <= 24 else None
    if few and not context.is_target and all(re.fullmatch(r"\d+([A-Za-z]|[A-Z]{2})", cell) for cell in cells):
        return "a few labels like 3G" if 3 * len(cells) <= survey.words else None
    words = [name for name in units.names if any(map(str.isalpha, name))]
    # Such as 720p and 4K.
    several = len(units.names) > 1 or (few and len(set(units.factors.values())) > 1 and words != ["seconds"])
    mixed = several and words and (few or len(words) > 3 or all(len(word) == 1 for word in words))
    rated = context.is_target and few and [unit_key(word) for word in words] == ["star"]
    return "" if mixed or rated or any(re.search(r":[6-9]\d", cell) for cell in cells) else None


def _nearly_all(valid: int, filled: int) -> bool:
    return filled - valid <= max(FEW_ODD_CELLS * filled, min(2, valid / 4))


def _category_plan(name: str, survey: Survey, context: Context) -> Plan:
    spellings = survey.labels.counts if survey.labels else Counter[str]()
    if spellings is None:
        return Plan(ColumnInfo(name, "text"))
    levels = find_levels(
        name, spellings, context.keep_case, context.fewest_quoted, context.heading.orders.get(name, ())
    )
    if len(levels.names) > limits.LEVELS and not context.any_number_of_levels:
        return Plan(ColumnInfo(name, "text"))
    info = ColumnInfo(name, "categorical", levels=levels.names, counts=levels.counts, notes=levels.notes)
    return Plan(info, levels.codes, needs_text=survey.parsed > 0)


def _numbered_levels_plan(name: str, survey: Survey, context: Context) -> Plan:
    """Numbers as levels. Where the source has their text, they are told apart by it."""
    number, spellings = _number_plan(name, survey, context), survey.labels and survey.labels.counts
    if not survey.words and context.format not in ("text", "workbook"):
        return number
    if survey.parsed or not spellings:
        return Plan(ColumnInfo(name, "text"), needs_text=survey.parsed > 0)
    mark, from_cells = number.info.decimal or ".", context.format == "workbook"

    def level(cell: str) -> str:
        if context.saved or number.info.problem or _is_digits(cell) or re.match(r"\s*0\d", cell):
            return cell
        # A sheet's numbers are given a fourth decimal on their way here.
        return re.sub(r"(?<=\.\d{3})0$", "" if from_cells else "0", numbers.plain_text(cell, mark))

    texts = {cell: level(cell) for cell in spellings if _is_digits(cell) or numbers.number_form(cell)}
    counts: Counter[str] = Counter()
    for cell, text in texts.items():
        counts[text] += spellings[cell]
    plan = _category_plan(
        name,
        Survey(
            labels=Labels.of(pa.array(list(counts), pa.string()), np.array(list(counts.values()), int), len(counts))
        ),
        context,
    )
    info = replace(plan.info, decimal=mark, by_value=from_cells)
    return Plan(info, {cell: plan.codes.get(text, -1) for cell, text in texts.items()})


def _is_digits(cell: str) -> bool:
    return cell.isascii() and cell.isdecimal()


def _number_plan(name: str, survey: Survey, context: Context) -> Plan:
    units = _units(survey, context)
    forms = {shape: form for shape in units.factors if (form := numbers.number_form(shape))}
    proofs = numbers.evidence({shape: survey.number_shapes[shape] for shape in forms})
    # A sheet's points and commas were put there on its way here, and say nothing of its text.
    separator = context.heading.separator if context.format != "workbook" else None
    usual = context.usual_marks if context.format != "workbook" else context.usual_marks - {"."}
    doubtful = next((shape.strip() for shape, form in forms.items() if form.ambiguous), None)
    notes, problem = [], None
    mark = context.decimal
    if mark is None and proofs:
        mark = max(numbers.MARKS, key=lambda candidate: proofs[candidate])
    elif mark is None and len(usual) == 1:
        (mark,) = usual
    elif mark is None:
        mark = "."
        if doubtful and not (separator == "," and not usual):
            cells = _quotable(survey, context)
            examples = (cell.strip() for cell in cells if (form := numbers.number_form(cell)) and form.ambiguous)
            example = next(examples, "1,234" if "," in doubtful else "1.234")
            text = f"In {name}, numbers written like {example} could have a decimal mark or a thousands mark"
            if separator == ";" or usual or "," in doubtful:
                problem = f'{text}. Say which is the decimal mark: --decimal . or --decimal ",".'
            else:
                notes.append(Note("warning", f'{text}. They are read as decimals; --decimal "," reads thousands.'))
    unreadable = sum(survey.number_shapes[shape] for shape, form in forms.items() if mark not in form.marks)
    filled = survey.floats + survey.words
    if not _nearly_all(filled - unreadable, filled):
        problem = f"In {name}, {count(unreadable, 'number')} cannot be read with a decimal {_MARK_NAMES[mark]}. " + (
            "Check --decimal." if context.decimal else "The column mixes decimal points and commas: use one."
        )
    unit, factors, trained = "".join(units.names[:1]), units.factors, context.saved.unit if context.saved else None
    if len(units.names) > 1:
        problem = f"{name} mixes the units {listed(units.names)}. Convert its values to one."
    elif unit == "%" and any(not form.suffix and re.match(r"\W*0[.,]", shape) for shape, form in forms.items()):
        problem = f"{name} mixes percents with plain fractions, such as 0.5, which could be 0.5% or 50%. Use one form."
    elif unit and trained and unit_key(unit) != unit_key(trained):
        problem = f"{name} is in {unit}, but the model was fitted in {trained}. Convert its values."
    elif unit == "%" and context.saved and trained == "" and 0 < abs(context.saved.high or 0) <= 1:
        notes.append(Note("warning", f"The model was fitted on fractions of {name}, so 12.5% is read as 0.125."))
        factors = {shape: 0.01 if forms[shape].suffix else 1.0 for shape in factors}
    elif trained == "%" and not unit and context.format == "text":
        notes.append(Note("warning", f"{name} had % signs in the fit and has none here: 0.25 is read as 0.25%."))
    elif unit:
        remark = ": 12.5% is 12.5, not the 0.125 that a spreadsheet stores" * (unit == "%")
        notes.append(Note("info", f"The values of {name} are in {unit}{remark}."))
    if units.remarks:
        notes.append(Note("info", f"In {name}, {'; '.join(units.remarks)}."))
    if dashes := sum(survey.number_shapes[shape] for shape, form in forms.items() if form.constant == 0):
        notes.append(Note("info", f"In {name}, an accounting dash is read as zero in {count(dashes, 'row')}."))
    info = ColumnInfo(name, "numeric", decimal=mark, unit=unit, problem=problem, notes=tuple(notes))
    contradicted = any(found != context.heading.plain_mark for found in proofs) and context.decimal is None
    return Plan(info, needs_text=survey.floats > 0 and (contradicted or unit == "%"), factors=factors)


def _date_plan(name: str, survey: Survey, context: Context) -> Plan:
    day_first, problem = context.day_first, None
    settled = day_first is not None or (context.saved and context.saved.day_first is not None)
    if not settled and survey.year_first_dates >= max(survey.day_first_dates, survey.month_first_dates, 1):
        problem = (
            f"The dates in {name} could begin or end with a two-digit year, as 24/01/31 can. If the year is last, give "
            "--day-first or --month-first. If it is first, write it in full."
        )
    elif day_first is None and survey.day_first_dates != survey.month_first_dates:
        day_first = survey.day_first_dates > survey.month_first_dates
    elif day_first is None and survey.order_matters:
        day_first = context.usual_day_first
        if day_first is None:
            problem = f"The dates in {name} could have the day or the month first. Give --day-first or --month-first."
    valid = survey.times + (survey.day_first_dates if day_first else survey.month_first_dates)
    if not problem and not context.kind and not _nearly_all(valid, survey.times + survey.words):
        problem = f"Many dates in {name} do not exist with the {'day' if day_first else 'month'} first."
    short = not problem and any(not re.search(r"\d{4}", text) and is_date(text) for text in _spellings(survey))
    text = f"The dates in {name} are taken to end in two-digit years, from 1969 to 2068. Check their range."
    info = ColumnInfo(name, "date", day_first=day_first, problem=problem, notes=(Note("warning", text),) * short)
    return Plan(info, needs_text=survey.floats > 0)

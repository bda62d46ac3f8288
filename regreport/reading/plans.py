"""Deciding, once for a whole column, what it is and how its cells are to be read."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from regreport import limits
from regreport.engine.summaries import Array
from regreport.engine.table import ColumnInfo
from regreport.reading.columns import Column
from regreport.reading.dates import are_seasons, is_date
from regreport.reading.gaps import gap_levels, gap_words
from regreport.reading.levels import find_levels
from regreport.reading.numbers import CODE, MARKS, Mark, evidence, is_ambiguous, is_plain, number_form, plain_text
from regreport.reading.units import unit_key
from regreport.results.base import Note
from regreport.wording import count, listed

# Up to this share of odd cells, or two of them, are gaps in a number column. More make it a category.
FEW_ODD_CELLS = 0.05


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
        """`codes` as two arrays."""
        return pa.array(list(self.codes), pa.string()), np.fromiter(self.codes.values(), int)


def plan_column(column: Column) -> Plan:
    survey, kind, numbers, filled = column.survey, column.kind, column.numbers, column.survey.filled
    if not filled and kind != "categorical":
        return Plan(column.info(kind or "empty"))
    dated = survey.times + max(survey.day_first_dates, survey.month_first_dates, survey.year_first_dates)
    dates = numbers < filled if kind == "date" else not kind and _nearly_all(dated, filled)
    if survey.times or (dates and (kind or not are_seasons(survey.labels.counts))):
        return _date_plan(column)
    if kind == "categorical" and numbers == filled > 0 and all(map(is_plain, column.units.factors)):
        return _numbered_levels_plan(column)
    mostly_numbers = not kind and 2 * numbers > filled
    why = _why_labels(column) if mostly_numbers else None
    if kind == "numeric" or (not kind and why is None and _nearly_all(numbers, filled)):
        return _number_plan(column)
    info = (plan := _category_plan(column, survey.labels.counts)).info
    if why:
        text = f"{info.name} has {why}, so it is read as codes, not as quantities. --numeric overrides that."
        info = replace(info, notes=(Note("info", text), *info.notes))
    elif mostly_numbers and why is None:
        odd = tuple(text for text in column.quotable if text.strip() and not is_plain(text))[:3]
        info = replace(info, not_numeric=f"{count(filled - numbers, 'cell')} are not numbers", odd_cells=odd)
    return replace(plan, info=info)


def worded_gaps(column: Column, plan: Plan) -> dict[str, int]:
    """The spellings that stand for gaps, though the plan has them as levels."""
    if column.saved or plan.info.kind not in ("categorical", "text"):
        return {}
    survey, spellings, others = column.survey, column.survey.labels.counts, column.survey.others.counts
    # Two numbers and a word may well be three classes.
    varied = survey.floats or len(spellings) - len(others) > 2 or not spellings
    words = gap_words(others, column.numbers) if column.numbers and varied and not column.kind else {}
    if words and _nearly_all(column.numbers, survey.filled - sum(words.values())):
        return words
    return gap_levels(spellings, column.is_target, column.heading.bare_na)


def _why_labels(column: Column) -> str | None:
    """What makes labels of cells that could be numbers. It is empty where that needs no saying."""
    survey, units, separator = column.survey, column.units, column.heading.separator or ","
    shapes = [shape.strip() for shape in survey.number_shapes]
    cells = [cell.strip() for cell in survey.labels.counts if number_form(cell.strip())]
    few = 0 < len(cells) <= 10
    # A predictor that the user names, with a new value on most rows, is a padded quantity.
    quantity = column.is_target or (column.is_named and not 0 < 2 * len(cells) <= survey.words)
    padded = any(shape.startswith("0") and CODE.fullmatch(shape) for shape in shapes)
    if padded and not quantity and all(map(str.isdecimal, shapes)) and len(set(map(len, shapes))) == 1:
        return "leading zeros"
    lists = [[int(part) for part in cell.split(",")] for cell in cells if re.fullmatch(r"\d\d?(,\d\d?)+", cell)]
    if lists and all(re.fullmatch(r"\d\d?(,\d\d?)*", cell) for cell in cells) and not column.decimal:
        ticks = all(each == sorted(set(each)) for each in lists) and len({each[-1] for each in lists}) > 1
        if separator != ";" and ("." in column.usual_marks or (ticks and separator == ",")):
            return "lists such as 1,2, where decimals have a point" if ticks or len(cells) < 30 else None
    if 0 < 3 * len(cells) <= survey.words and all(re.fullmatch(r"[012]?\d:[03]0(:00)?", cell) for cell in cells):
        return "times of day" if 12 <= max(int(cell.split(":")[0]) for cell in cells) <= 24 else None
    if few and not column.is_target and all(re.fullmatch(r"\d+([A-Za-z]|[A-Z]{2})", cell) for cell in cells):
        return "a few labels like 3G" if 3 * len(cells) <= survey.words else None
    words = [name for name in units.names if any(map(str.isalpha, name))]
    # Such as 720p and 4K.
    several = len(units.names) > 1 or (few and len(set(units.factors.values())) > 1 and words != ["seconds"])
    mixed = several and words and (few or len(words) > 3 or all(len(word) == 1 for word in words))
    rated = column.is_target and few and [unit_key(word) for word in words] == ["star"]
    return "" if mixed or rated or any(re.search(r":[6-9]\d", cell) for cell in cells) else None


def _nearly_all(valid: int, filled: int) -> bool:
    return filled - valid <= max(FEW_ODD_CELLS * filled, min(2, valid / 4))


def _category_plan(column: Column, spellings: Mapping[str, int]) -> Plan:
    if column.survey.labels.merged.most >= 0:
        declared = replace(column.info("categorical"), levels=column.heading.columns[column.name].levels)
        info, codes = find_levels(declared, spellings, column.is_key, column.fewest)
        if len(info.levels) <= limits.LEVELS or column.is_key:
            return Plan(info, codes, needs_text=column.survey.parsed > 0)
    return Plan(column.info("text"))


def _numbered_levels_plan(column: Column) -> Plan:
    """Numbers as levels. Where the source has their text, they are told apart by it."""
    number, survey, from_cells = _number_plan(column), column.survey, column.format == "workbook"
    if not survey.words and column.format not in ("text", "workbook"):
        return number
    if survey.parsed or not survey.labels.counts:
        return Plan(column.info("text"), needs_text=survey.parsed > 0)
    mark, texts, counts = number.info.decimal or ".", {}, Counter[str]()
    # A sheet's numbers are given a fourth decimal on their way here.
    padding = r"(?<=\.\d{3})0$" if from_cells else ""
    for cell, rows in survey.labels.counts.items():
        if (digits := cell.isascii() and cell.isdecimal()) or number_form(cell):
            as_written = digits or column.saved or number.info.problem or re.match(r"\s*0\d", cell)
            texts[cell] = cell if as_written else re.sub(padding, "", plain_text(cell, mark))
            counts[texts[cell]] += rows
    plan = _category_plan(column, counts)
    codes = {cell: plan.codes.get(text, -1) for cell, text in texts.items()}
    return Plan(replace(plan.info, decimal=mark, by_value=from_cells), codes)


def _decimal_mark(column: Column, proofs: Counter[Mark]) -> tuple[Mark, str, list[Note]]:
    """The mark, and the problem or the warning if nothing settles it."""
    # A sheet's points and commas were put there on its way here, and say nothing of its text.
    separator = column.heading.separator if column.format != "workbook" else None
    usual = column.usual_marks if column.format != "workbook" else column.usual_marks - {"."}
    if column.decimal or proofs or len(usual) == 1:
        return column.decimal or (max(MARKS, key=proofs.__getitem__) if proofs else min(usual)), "", []
    doubtful = next(filter(is_ambiguous, column.units.factors), None)
    if not doubtful or (separator == "," and not usual):
        return ".", "", []
    example = next(filter(is_ambiguous, column.quotable), "1,234" if "," in doubtful else "1.234").strip()
    text = f"In {column.name}, numbers written like {example} could have a decimal mark or a thousands mark"
    if separator == ";" or usual or "," in doubtful:
        return ".", f'{text}. Say which is the decimal mark: --decimal . or --decimal ",".', []
    return ".", "", [Note("warning", f'{text}. They are read as decimals; --decimal "," reads thousands.')]


def _number_plan(column: Column) -> Plan:
    name, survey, units, saved = column.name, column.survey, column.units, column.saved
    forms = {shape: form for shape in units.factors if (form := number_form(shape))}
    proofs = evidence({shape: survey.number_shapes[shape] for shape in forms})
    mark, problem, notes = _decimal_mark(column, proofs)
    unreadable = sum(survey.number_shapes[shape] for shape, form in forms.items() if mark not in form.marks)
    if not _nearly_all(survey.filled - unreadable, survey.filled):
        advice = "Check --decimal." if column.decimal else "The column mixes decimal points and commas: use one."
        decimal = f"a decimal {'point' if mark == '.' else 'comma'}"
        problem = f"In {name}, {count(unreadable, 'number')} cannot be read with {decimal}. {advice}"
    unit, factors, trained = "".join(units.names[:1]), units.factors, saved.unit if saved else None
    bare = survey.floats + sum(survey.number_shapes[s] for s, form in forms.items() if not form.suffix + form.currency)
    if len(units.names) > 1:
        problem = f"{name} mixes the units {listed(units.names)}. Convert its values to one."
    elif unit == "%" and any(not form.suffix and re.match(r"\W*0[.,]", shape) for shape, form in forms.items()):
        problem = f"{name} mixes percents with plain fractions, such as 0.5, which could be 0.5% or 50%. Use one form."
    elif bare and unit_key(unit) in ("cr", "dr"):
        problem = f"Some values of {name} are marked {unit}, which may change their sign. Write them with signs."
    elif unit and trained and unit_key(unit) != unit_key(trained):
        problem = f"{name} is in {unit}, but the model was fitted in {trained}. Convert its values."
    elif unit == "%" and saved and trained == "" and 0 < abs(saved.high or 0) <= 1:
        notes.append(Note("warning", f"The model was fitted on fractions of {name}, so 12.5% is read as 0.125."))
        factors = {shape: 0.01 if forms[shape].suffix else 1.0 for shape in factors}
    elif trained == "%" and not unit and column.format == "text":
        notes.append(Note("warning", f"{name} had % signs in the fit and has none here: 0.25 is read as 0.25%."))
    elif bare and unit.isalpha() and not trained:
        notes.append(Note("warning", f"{name} has no unit in {count(bare, 'row')}, and is taken to be in {unit}."))
    elif unit:
        remark = ": 12.5% is 12.5, not the 0.125 that a spreadsheet stores" * (unit == "%")
        notes.append(Note("info", f"The values of {name} are in {unit}{remark}."))
    if units.remarks:
        notes.append(Note("info", f"In {name}, {'; '.join(units.remarks)}."))
    if dashes := sum(survey.number_shapes[shape] for shape, form in forms.items() if form.constant == 0):
        notes.append(Note("info", f"In {name}, an accounting dash is read as zero in {count(dashes, 'row')}."))
    info = replace(column.info("numeric"), decimal=mark, unit=unit, problem=problem or None, notes=tuple(notes))
    contradicted = any(found != column.heading.plain_mark for found in proofs) and column.decimal is None
    return Plan(info, needs_text=survey.floats > 0 and (contradicted or unit == "%"), factors=factors)


def _date_plan(column: Column) -> Plan:
    name, survey, day_first, problem = column.name, column.survey, column.options.day_first, None
    settled = day_first is not None or (column.saved and column.saved.day_first is not None)
    if not settled and survey.year_first_dates >= max(survey.day_first_dates, survey.month_first_dates, 1):
        problem = (
            f"The dates in {name} could begin or end with a two-digit year, as 24/01/31 can. If the year is last, give "
            "--day-first or --month-first. If it is first, write it in full."
        )
    elif day_first is None and survey.day_first_dates != survey.month_first_dates:
        day_first = survey.day_first_dates > survey.month_first_dates
    elif day_first is None and survey.order_matters:
        day_first = column.usual_day_first
        if day_first is None:
            problem = f"The dates in {name} could have the day or the month first. Give --day-first or --month-first."
    valid = survey.times + (survey.day_first_dates if day_first else survey.month_first_dates)
    if not problem and not column.kind and not _nearly_all(valid, survey.filled - survey.floats):
        problem = f"Many dates in {name} do not exist with the {'day' if day_first else 'month'} first."
    short = not problem and any(not re.search(r"\d{4}", text) and is_date(text) for text in survey.labels.counts)
    text = f"The dates in {name} are taken to end in two-digit years, from 1969 to 2068. Check their range."
    info = replace(column.info("date"), day_first=day_first, problem=problem, notes=(Note("warning", text),) * short)
    return Plan(info, needs_text=survey.floats > 0)

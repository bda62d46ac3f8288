"""Deciding, once for a whole column, what it is and how its cells are to be read."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from regreport import limits
from regreport.engine.names import folded
from regreport.engine.table import ColumnInfo, Kind
from regreport.reading import numbers
from regreport.reading.dates import is_date
from regreport.reading.levels import find_levels
from regreport.reading.numbers import Mark
from regreport.reading.survey import Labels, Survey
from regreport.results.base import Note
from regreport.wording import count, listed, quoted

# Up to this share of odd cells, or two of them, are gaps in a number column. More make it a category.
FEW_ODD_CELLS = 0.05
_MARK_NAMES = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class Plan:
    info: ColumnInfo
    codes: Mapping[str, int] = field(default_factory=dict)
    # Some blocks were parsed as plain numbers before others showed that to be wrong.
    needs_text: bool = False


@dataclass(frozen=True)
class Context:
    """What the options and the rest of the file say about one column."""

    kind: Kind | None
    is_target: bool
    is_named: bool
    any_number_of_levels: bool
    keep_case: bool
    # Levels that a saved model must match keep their spelling.
    as_written: bool
    format: str
    # A cell is quoted only if this many rows have it.
    fewest_quoted: int
    decimal: Mark | None
    usual_marks: frozenset[Mark]
    plain_mark: Mark | None
    separator: str | None
    day_first: bool | None
    usual_day_first: bool | None


def plan_column(name: str, survey: Survey, context: Context) -> Plan:
    filled = survey.floats + survey.times + survey.words
    dated = survey.times + max(survey.day_first_dates, survey.month_first_dates)
    numeric = survey.floats + sum(n for shape, n in survey.number_shapes.items() if numbers.number_form(shape))
    coded = _holds_codes(survey, context)
    if not filled and context.kind != "categorical":
        return Plan(ColumnInfo(name, context.kind or "empty"))
    if (
        survey.times
        or (context.kind == "date" and numeric < filled)
        or (not context.kind and _nearly_all(dated, filled))
    ):
        return _date_plan(name, survey, context)
    if context.kind == "categorical" and numeric == filled > 0:
        return _numbered_levels_plan(name, survey, context)
    if context.kind == "numeric" or (not context.kind and not coded and _nearly_all(numeric, filled)):
        return _number_plan(name, survey, context)
    plan = _category_plan(name, survey, context)
    if context.kind is None and coded:
        text = f"{name} has leading zeros, so it is read as codes, not as quantities. --numeric overrides that."
        plan = replace(plan, info=replace(plan.info, notes=(Note("info", text), *plan.info.notes)))
    elif context.kind is None and 2 * numeric > filled:
        why = f"{count(filled - numeric, 'cell')} are not numbers"
        odd = [text for text in _quotable(survey, context) if not numbers.number_form(text)]
        odd_cells = tuple(text for text in odd if text.strip())[:3]
        plan = replace(plan, info=replace(plan.info, not_numeric=why, odd_cells=odd_cells))
    return plan


def _quotable(survey: Survey, context: Context) -> list[str]:
    spellings = (survey.labels and survey.labels.counts) or Counter[str]()
    return [text for text, rows in spellings.items() if rows >= context.fewest_quoted]


def _nearly_all(valid: int, filled: int) -> bool:
    return filled - valid <= max(FEW_ODD_CELLS * filled, min(2, valid / 4))


def _holds_codes(survey: Survey, context: Context) -> bool:
    shapes = [shape.strip() for shape in survey.number_shapes]
    labels = survey.labels.counts if survey.labels else None
    # A predictor that the user names, with a new value on most rows, is a padded quantity.
    if context.is_target or (context.is_named and (labels is None or 2 * len(labels) > survey.words)):
        return False
    padded = any(shape.startswith("0") and numbers.is_code(shape) for shape in shapes)
    return padded and all(map(str.isdecimal, shapes)) and len(set(map(len, shapes))) == 1


def _category_plan(name: str, survey: Survey, context: Context) -> Plan:
    spellings = survey.labels.counts if survey.labels else Counter[str]()
    if spellings is None:
        return Plan(ColumnInfo(name, "text"))
    notes = []
    # An outcome of NA is no outcome, unless it is one of only two. None often is one.
    gaps = [text for text in spellings if numbers.GAP.fullmatch(text) and folded(text) not in ("", "none", "nil")]
    if context.is_target and gaps:
        real = Counter({text: n for text, n in spellings.items() if text not in gaps})
        if len(find_levels(name, real).names) >= 2:
            spellings = real
            marks = listed(quoted(text) for text in gaps if text in _quotable(survey, context)) or "a mark for a gap"
            notes.append(Note("info", f"In the target {name}, {marks} is read as missing."))
    levels = find_levels(name, spellings, context.keep_case, context.fewest_quoted)
    if len(levels.names) > limits.LEVELS and not context.any_number_of_levels:
        return Plan(ColumnInfo(name, "text"))
    info = ColumnInfo(name, "categorical", levels=levels.names, counts=levels.counts, notes=(*notes, *levels.notes))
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
        if context.as_written or number.info.problem or re.match(r"\s*0\d", cell):
            return cell
        # A sheet's numbers are given a fourth decimal on their way here.
        return re.sub(r"(?<=\.\d{3})0$", "" if from_cells else "0", numbers.plain_text(cell, mark))

    texts = {cell: level(cell) for cell in spellings if numbers.number_form(cell)}
    counts: Counter[str] = Counter()
    for cell, text in texts.items():
        counts[text] += spellings[cell]
    plan = _category_plan(name, Survey(labels=Labels(counts, len(counts))), context)
    info = replace(plan.info, decimal=mark, by_value=from_cells)
    return Plan(info, {cell: plan.codes.get(text, -1) for cell, text in texts.items()})


def _number_plan(name: str, survey: Survey, context: Context) -> Plan:
    forms = {shape: form for shape in survey.number_shapes if (form := numbers.number_form(shape))}
    proofs = numbers.evidence(survey.number_shapes)
    doubtful = next((shape.strip() for shape, form in forms.items() if form.ambiguous), None)
    notes, problem = [], None
    mark = context.decimal
    if mark is None and proofs:
        mark = max(numbers.MARKS, key=lambda candidate: proofs[candidate])
    elif mark is None and len(context.usual_marks) == 1:
        (mark,) = context.usual_marks
    elif mark is None:
        mark = "."
        if doubtful and not (context.separator == "," and not context.usual_marks):
            cells = _quotable(survey, context)
            examples = (cell.strip() for cell in cells if (form := numbers.number_form(cell)) and form.ambiguous)
            example = next(examples, "1,234" if "," in doubtful else "1.234")
            text = f"In {name}, numbers written like {example} could have a decimal mark or a thousands mark"
            if context.separator == ";" or context.usual_marks or "," in doubtful:
                problem = f'{text}. Say which is the decimal mark: --decimal . or --decimal ",".'
            else:
                notes.append(Note("warning", f'{text}. They are read as decimals; --decimal "," reads thousands.'))
    unreadable = sum(survey.number_shapes[shape] for shape, form in forms.items() if mark not in form.marks)
    filled = survey.floats + survey.words
    if not _nearly_all(filled - unreadable, filled):
        problem = f"In {name}, {count(unreadable, 'number')} cannot be read with a decimal {_MARK_NAMES[mark]}. " + (
            "Check --decimal." if context.decimal else "The column mixes decimal points and commas: use one."
        )
    units = sorted({form.unit for form in forms.values() if form.unit}, key=str.casefold)
    if len({_SAME_UNIT.get(unit.upper(), unit.upper()) for unit in units}) > 1:
        problem = f"{name} mixes the units {listed(units)}. Convert its values to one."
    elif units == ["%"] and any(not form.unit and re.match(r"\W*0[.,]", shape) for shape, form in forms.items()):
        problem = f"{name} mixes percents with plain fractions, such as 0.5, which could be 0.5% or 50%. Use one form."
    elif units:
        notes.append(Note("info", f"The values of {name} are in {units[0]}, and are read as they are written."))
    if dashes := sum(survey.number_shapes[shape] for shape, form in forms.items() if form.constant == 0):
        notes.append(Note("info", f"In {name}, an accounting dash is read as zero in {count(dashes, 'row')}."))
    info = ColumnInfo(name, "numeric", decimal=mark, problem=problem, notes=tuple(notes))
    contradicted = any(found != context.plain_mark for found in proofs) and context.decimal is None
    return Plan(info, needs_text=survey.floats > 0 and (contradicted or units == ["%"]))


_SAME_UNIT = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "KRW": "₩", "원": "₩", "LBS": "LB"}


def _date_plan(name: str, survey: Survey, context: Context) -> Plan:
    day_first, problem = context.day_first, None
    if day_first is None and survey.day_first_dates != survey.month_first_dates:
        day_first = survey.day_first_dates > survey.month_first_dates
    elif day_first is None and survey.order_matters:
        day_first = context.usual_day_first
        if day_first is None:
            problem = f"The dates in {name} could have the day or the month first. Give --day-first or --month-first."
    valid = survey.times + (survey.day_first_dates if day_first else survey.month_first_dates)
    if not problem and not context.kind and not _nearly_all(valid, survey.times + survey.words):
        problem = f"Many dates in {name} do not exist with the {'day' if day_first else 'month'} first."
    short = any(
        not re.search(r"\d{4}", text) and is_date(text) for text in (survey.labels and survey.labels.counts) or ()
    )
    text = (
        f"The dates in {name} are taken to end in two-digit years, from 1969 to 2068. Check their range in the ledger."
    )
    info = ColumnInfo(name, "date", day_first=day_first, problem=problem, notes=(Note("warning", text),) * short)
    return Plan(info, needs_text=survey.floats > 0)

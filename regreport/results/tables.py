"""The tables that go into a paper."""

from typing import Literal

from regreport.results.base import Note, Number, Value
from regreport.results.report import Coefficient, Column, FitStatistics


class TableStyle(Value, frozen=True):
    intervals: bool = False
    ratios: bool = True
    stars: bool = False
    digits: int = 3


class ModelColumn(Value, frozen=True):
    name: str
    target: str
    family: str
    estimator: str
    errors: str | None
    alpha: float
    absorbed: tuple[str, ...]
    weights: str | None
    references: dict[str, str]
    coefficients: tuple[Coefficient, ...]
    fit: FitStatistics
    first_stage_f: Number
    footnotes: tuple[str, ...]


class Nested(Value, frozen=True):
    """What `model` adds to `against`."""

    model: str
    against: str
    test: str
    statistic: Number
    df: int
    p_value: Number
    r2_change: Number
    df_resid: Number = None


class ModelTable(Value, frozen=True):
    format_version: int
    kind: Literal["table"]
    title: str
    style: TableStyle
    models: tuple[ModelColumn, ...]
    labels: tuple[Column, ...]
    nested: tuple[Nested, ...]
    notes: tuple[Note, ...]


class GroupSummary(Value, frozen=True):
    """A column in some rows, of which `n` have a value."""

    n: int
    missing: int
    mean: Number = None
    sd: Number = None
    median: Number = None
    q1: Number = None
    q3: Number = None
    counts: tuple[int, ...] = ()
    shares: tuple[Number, ...] = ()


class Described(Value, frozen=True):
    name: str
    label: str | None
    unit: str | None
    levels: tuple[str, ...]
    overall: GroupSummary
    groups: tuple[GroupSummary, ...]
    standardized_difference: Number


class Description(Value, frozen=True):
    format_version: int
    kind: Literal["description"]
    title: str
    file: str
    rows_read: int
    rows: int
    by: str | None
    # How many rows each has.
    groups: dict[str, int]
    columns: tuple[Described, ...]
    notes: tuple[Note, ...]

"""Results of the commands that do not make a single report."""

from typing import Literal

from regreport.results.base import Note, Number, Requirement, Status, Value, Verdict
from regreport.results.plots import Plot
from regreport.results.report import Data, Metrics, Report


class Inspection(Value, frozen=True):
    format_version: int
    kind: Literal["inspection"]
    data: Data
    notes: tuple[Note, ...]


class Contender(Value, frozen=True):
    method: str
    metrics: Metrics
    difference: Number
    std_error: Number
    as_good_as_best: bool
    coefficients: float
    kept: dict[str, float]
    command: str | None


class Comparison(Value, frozen=True):
    format_version: int
    kind: Literal["comparison"]
    version: str
    title: str
    command: str
    verdict: Verdict
    data: Data
    family: str
    metric: str
    description: str
    methods: tuple[Contender, ...]
    recommended: str
    test: Metrics | None
    notes: tuple[Note, ...]
    plots: tuple[Plot, ...]


class Group(Value, frozen=True):
    name: str
    rows: int
    error: str | None
    report: Report | None


class Groups(Value, frozen=True):
    format_version: int
    kind: Literal["groups"]
    title: str
    command: str
    verdict: Verdict
    by: str
    groups: tuple[Group, ...]
    requirements: tuple[Requirement, ...]
    notes: tuple[Note, ...]
    plots: tuple[Plot, ...]


class Shift(Value, frozen=True):
    """One figure in two reports. Those with a p-value are tested, and it is adjusted for their number."""

    name: str
    old: int | Number
    new: int | Number
    statistic: Number = None
    p_value: Number = None
    drifted: bool = False


class StatusChange(Value, frozen=True):
    title: str
    old: Status | None
    new: Status | None


class Diff(Value, frozen=True):
    format_version: int
    kind: Literal["diff"]
    title: str
    verdict: Verdict
    drifted: bool
    coefficients: tuple[Shift, ...]
    fit: tuple[Shift, ...]
    checks: tuple[StatusChange, ...]
    columns: tuple[str, ...]
    notes: tuple[Note, ...]


class Job(Value, frozen=True):
    name: str
    exit_code: int
    headline: str
    files: tuple[str, ...] = ()
    requirements: tuple[Requirement, ...] = ()


class Batch(Value, frozen=True):
    format_version: int
    kind: Literal["batch"]
    title: str
    verdict: Verdict
    jobs: tuple[Job, ...]


Result = Report | Inspection | Comparison | Groups | Diff | Batch

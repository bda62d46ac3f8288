"""Results of the commands that do not make a single report."""

from typing import Literal

from regreport.results.base import Note, Number, Requirement, Status, Value, Verdict
from regreport.results.plots import Plot
from regreport.results.report import Coverage, Data, Metrics, Report
from regreport.results.tables import Description, ModelTable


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


class InputChange(Value, frozen=True):
    """`figure` is mean, spread, gaps or the share of a level. The p-value is adjusted for their number."""

    figure: str
    old: Number
    new: Number
    p_value: Number
    shifted: bool


class InputShift(Value, frozen=True):
    """A column then and now, by its mean or by the share of the level that moved most."""

    name: str
    old: Number
    new: Number
    shifted: bool
    changes: tuple[InputChange, ...]


class Fitted(Value, frozen=True):
    """Which model a saved report holds."""

    title: str
    file: str
    rows: int
    formula: str
    method: str

    @staticmethod
    def of(report: Report) -> "Fitted":
        return Fitted(report.title, report.data.file, report.data.rows_used, report.model.formula, report.model.method)


class Monitoring(Value, frozen=True):
    """How a saved model did on new rows."""

    format_version: int
    kind: Literal["monitoring"]
    title: str
    verdict: Verdict
    model: Fitted
    file: str
    rows: int
    scored: int
    # The share of the rows that have a note, and how many have each.
    flagged: Number
    flags: dict[str, int]
    # On the rows that have the target, and what the model's own held-out rows had led one to expect.
    test: Metrics | None
    expected: Metrics | None
    coverage: Coverage | None
    inputs: tuple[InputShift, ...]
    requirements: tuple[Requirement, ...]
    notes: tuple[Note, ...]

    @property
    def shifted(self) -> int:
        return sum(each.shifted for each in self.inputs)


class Dialect(Value, frozen=True):
    """How a file was written, so that a copy can be written alike."""

    header: tuple[str, ...]
    format: str
    encoding: str | None
    separator: str | None
    decimal: str | None


NO_DRIFT = "no drift from the baseline"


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
    old: Fitted
    new: Fitted
    inputs: tuple[InputShift, ...]

    @property
    def requirement(self) -> Requirement:
        """The drift gate, as a rule."""
        return Requirement(NO_DRIFT, not self.drifted, self.verdict.headline)


class Job(Value, frozen=True):
    name: str
    exit_code: int
    headline: str
    files: tuple[str, ...] = ()
    requirements: tuple[Requirement, ...] = ()
    status: Status | None = None


class Batch(Value, frozen=True):
    format_version: int
    kind: Literal["batch"]
    title: str
    verdict: Verdict
    jobs: tuple[Job, ...]


Result = Report | Inspection | Comparison | Groups | Diff | Batch | Monitoring | ModelTable | Description

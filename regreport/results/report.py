"""The report of one fit. docs/json.md describes each key."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from regreport.results.answers import Answer, Effect, Figure, Importance
from regreport.results.base import Note, Number, Requirement, Status, Value, Verdict
from regreport.results.model import Model
from regreport.results.plots import Plot

Role = Literal["target", "numeric", "categorical", "date", "excluded", "unused"]


class Column(Value, frozen=True):
    name: str
    role: Role
    reason: str | None = None
    missing: int | None = None
    values: str | None = None
    label: str | None = None
    unit: str | None = None


class Data(Value, frozen=True):
    file: str
    sha256: str
    rows_read: int
    rows_used: int
    columns: tuple[Column, ...]
    format: str
    encoding: str | None
    separator: str | None
    decimal: str | None
    header_row: int | None
    rows_unselected: int = 0
    rows_hash: str | None = None


class Coefficient(Value, frozen=True):
    name: str
    term: str
    estimate: Number = None
    std_error: Number = None
    statistic: Number = None
    p_value: Number = None
    ci_low: Number = None
    ci_high: Number = None
    standardized: Number = None
    odds_ratio: Number = None
    odds_ratio_low: Number = None
    odds_ratio_high: Number = None
    marginal_effect: Number = None
    hc3_std_error: Number = None
    hc3_p_value: Number = None
    sentence: str | None = None
    rate_ratio: Number = None
    rate_ratio_low: Number = None
    rate_ratio_high: Number = None
    mean_ratio: Number = None
    mean_ratio_low: Number = None
    mean_ratio_high: Number = None
    classical_std_error: Number = None
    classical_p_value: Number = None
    df: Number = None


class Term(Value, frozen=True):
    name: str
    df: int
    statistic: Number = None
    p_value: Number = None
    vif: Number = None


class FitStatistics(Value, frozen=True):
    n: int
    df_resid: int | None = None
    df_model: int | None = None
    r2: Number = None
    adj_r2: Number = None
    sigma: Number = None
    f: Number = None
    f_p_value: Number = None
    sst: Number = None
    ssr: Number = None
    sse: Number = None
    log_likelihood: Number = None
    aic: Number = None
    bic: Number = None
    deviance: Number = None
    null_deviance: Number = None
    mcfadden_r2: Number = None
    lr: Number = None
    lr_p_value: Number = None
    base_rate: Number = None
    converged: bool | None = None
    deviance_explained: Number = None
    dispersion: Number = None
    theta: Number = None
    wald: Number = None
    wald_p_value: Number = None
    within_r2: Number = None

    @property
    def scale(self) -> Number:
        """The variance of a Pearson residual, in any family that has one."""
        return self.dispersion if self.sigma is None else self.sigma**2

    @property
    def overall_p_value(self) -> float:
        """Against a model with no predictors. NaN, which fails every comparison, where there is no such test."""
        return next((p for p in (self.f_p_value, self.wald_p_value, self.lr_p_value) if p is not None), float("nan"))


class Test(Value, frozen=True):
    statistic: Number
    p_value: Number = None


class Remedy(Value, frozen=True):
    """A cure that was tried, and what it did."""

    description: str
    status: Status
    metric: str
    before: Number
    after: Number
    recommended: bool
    on_sample: bool
    summary: str
    command: str


class CheckResult(Value, frozen=True):
    id: str
    title: str
    status: Status
    summary: str
    advice: str = ""
    tests: dict[str, Test] = msgspec.field(default_factory=dict)
    remedies: tuple[Remedy, ...] = ()
    # The figures already allow for what it found, so the verdict passes over it.
    handled: bool = False
    # What it found says nothing of the model, as with the bare order of a file, so the verdict passes over it too.
    incidental: bool = False


class InfluentialRow(Value, frozen=True):
    row: int
    file: str | None
    leverage: Number
    studentized: Number
    cooks_d: Number
    changes: tuple[str, ...]


class Change(Value, frozen=True):
    name: str
    kind: Literal["sign", "significance", "size"]
    estimate: Number
    p_value: Number
    estimate_without: Number
    p_value_without: Number


class Sensitivity(Value, frozen=True):
    """What changes materially once these rows are left out together."""

    rows: tuple[str, ...]
    changes: tuple[Change, ...]
    summary: str
    command: str


class Confusion(Value, frozen=True):
    true_positive: float
    false_positive: float
    false_negative: float
    true_negative: float


class Metrics(Value, frozen=True):
    n: int
    me: Number = None
    mae: Number = None
    mape: Number = None
    mse: Number = None
    rmse: Number = None
    r2: Number = None
    log_loss: Number = None
    auc: Number = None
    brier: Number = None
    accuracy: Number = None
    confusion: Confusion | None = None
    deviance: Number = None
    # By the actual class, and then by the predicted one.
    confusion_table: tuple[tuple[float, ...], ...] | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """The metrics that this kind of model has, though the rows may leave some undefined."""
        if self.confusion_table:
            return "log_loss", "brier", "accuracy"
        return next((names for names in _METRIC_SETS if getattr(self, names[0]) is not None), _METRIC_SETS[-1])

    @property
    def main(self) -> str:
        """The one that models are ranked by."""
        return "rmse" if self.names[0] == "me" else self.names[0]


_METRIC_SETS = (
    ("log_loss", "auc", "brier", "accuracy"),
    ("deviance", "me", "mae", "mape", "rmse", "r2"),
    ("me", "mae", "mape", "mse", "rmse", "r2"),
)


class SplitResult(Value, frozen=True):
    name: str
    train: Metrics
    validation: Metrics | None
    test: Metrics | None
    baseline: Metrics | None


class Spread(Value, frozen=True):
    """How one metric of one part varies over the splits."""

    part: str
    metric: str
    mean: Number
    sd: Number
    low: Number
    high: Number


class Coverage(Value, frozen=True):
    """The share of rows inside their prediction interval: of all, and of the fifth at each end of the predictions."""

    n: int
    overall: Number
    lowest: Number
    highest: Number


class Cutoff(Value, frozen=True):
    """What comes of predicting the event from a probability, as shares."""

    threshold: float
    # Of all rows, of the events, of the other rows, and of those that are flagged.
    flagged: Number
    caught: Number
    false_alarms: Number
    precision: Number


class Validation(Value, frozen=True):
    scheme: str
    description: str
    train: Metrics
    validation: Metrics | None
    test: Metrics | None
    baseline: Metrics | None
    splits: tuple[SplitResult, ...] = ()
    spread: tuple[Spread, ...] = ()
    rows_not_scored: int = 0
    median_error: Number = None
    baseline_median_error: Number = None
    # The standard error of the held-out mean deviance or log loss.
    loss_std_error: Number = None
    coverage: Coverage | None = None
    cutoffs: tuple[Cutoff, ...] = ()

    @property
    def held_out(self) -> Metrics | None:
        return self.test or self.validation


class Step(Value, frozen=True):
    action: Literal["enter", "remove"]
    term: str
    p_value: Number
    criterion: Number
    coefficients: int
    validation_error: Number = None


class Selection(Value, frozen=True):
    steps: tuple[Step, ...]
    chosen: tuple[str, ...]
    chosen_step: int
    criterion: str
    choose: str
    test_coefficients: tuple[Coefficient, ...] | None


class Penalty(Value, frozen=True):
    reason: str
    kept: tuple[str, ...]
    dropped: tuple[str, ...]


class Instrumentation(Value, frozen=True):
    endogenous: tuple[str, ...]
    instruments: tuple[str, ...]
    assumption: str
    # That of the endogenous coefficients.
    interval: Literal["wald", "anderson-rubin"]
    first_stage: tuple[Figure, ...]
    # The slopes of least squares, with no instruments.
    plain: tuple[Figure, ...]


class Distribution(Value, frozen=True):
    """A column in `n` of the model's rows, and the share of gaps in all the `rows` that were read."""

    name: str
    n: int
    rows: int
    gaps: float
    mean: Number = None
    sd: Number = None
    kurtosis: Number = None
    shares: dict[str, float] | None = None


class Recommendation(Value, frozen=True):
    """The one model to run next. `before` and `after` are held-out errors on the same rows."""

    options: dict[str, str | int | float | bool | list[str]]
    command: str
    changes: tuple[str, ...]
    metric: str
    before: Number
    after: Number
    summary: str


class Hypothesis(Value, frozen=True):
    text: str
    kind: str
    statistic: Number
    df: int
    p_value: Number
    combinations: tuple[Figure, ...]
    df_resid: Number


class GapPattern(Value, frozen=True):
    columns: tuple[str, ...]
    rows: int


class ImputedCoefficient(Value, frozen=True):
    name: str
    missing_information: Number
    complete_estimate: Number
    complete_std_error: Number


class Imputation(Value, frozen=True):
    m: int
    complete_rows: int
    # How many gaps each column had.
    imputed: dict[str, int]
    patterns: tuple[GapPattern, ...]
    coefficients: tuple[ImputedCoefficient, ...]


class Paragraphs(Value, frozen=True):
    methods: str
    results: str


class Report(Value, frozen=True):
    format_version: int
    kind: Literal["report"]
    version: str
    title: str
    command: str
    verdict: Verdict
    data: Data
    coefficients: tuple[Coefficient, ...]
    terms: tuple[Term, ...]
    fit: FitStatistics
    checks: tuple[CheckResult, ...]
    influence: tuple[InfluentialRow, ...]
    sensitivity: tuple[Sensitivity, ...]
    validation: Validation
    selection: Selection | None
    requirements: tuple[Requirement, ...]
    notes: tuple[Note, ...]
    model: Model
    plots: tuple[Plot, ...]
    recommendation: Recommendation | None = None
    answer: Answer | None = None
    effects: tuple[Effect, ...] = ()
    importance: tuple[Importance, ...] = ()
    means: tuple[Figure, ...] = ()
    contrasts: tuple[Figure, ...] = ()
    penalty: Penalty | None = None
    instruments: Instrumentation | None = None
    distributions: tuple[Distribution, ...] = ()
    hypotheses: tuple[Hypothesis, ...] = ()
    crude: tuple[Coefficient, ...] = ()
    imputation: Imputation | None = None
    paragraphs: Paragraphs | None = None


METRIC_LABELS = {
    "me": "ME",
    "mae": "MAE",
    "mape": "MAPE %",
    "mse": "MSE",
    "rmse": "RMSE",
    "r2": "R²",
    "log_loss": "log loss",
    "auc": "AUC",
    "brier": "Brier score",
    "accuracy": "accuracy",
    "deviance": "deviance",
}
# The keys for exp(coefficient), each with its _low and _high.
RATIO_LABELS = {"odds_ratio": "Odds ratio", "rate_ratio": "Rate ratio", "mean_ratio": "Mean ratio"}


def ratio_key(coefficients: Sequence[Coefficient]) -> str | None:
    """Which of those these have. One that overflows may have only the low end of its interval."""
    ends = ((key, getattr(c, key + end)) for key in RATIO_LABELS for c in coefficients for end in ("", "_low"))
    return next((key for key, value in ends if value is not None), None)

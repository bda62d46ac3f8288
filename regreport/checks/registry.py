"""Which checks each family gets."""

from collections.abc import Callable
from dataclasses import replace

from regreport.checks.calibration import calibration
from regreport.checks.collinearity import collinearity
from regreport.checks.constant_variance import constant_variance
from regreport.checks.events import events
from regreport.checks.evidence import Evidence, Outcome
from regreport.checks.independence import independence
from regreport.checks.influence import influence
from regreport.checks.linearity import linearity
from regreport.checks.normality import normality
from regreport.checks.separation import separation
from regreport.results.report import Check

# Each check's id is its function's name.
CHECKS: dict[str, dict[Callable[[Evidence], Outcome], str]] = {
    "linear": {
        linearity: "Linearity",
        normality: "Normal errors",
        constant_variance: "Constant variance",
        independence: "Independent errors",
        collinearity: "Collinearity",
        influence: "Influential rows",
    },
    "logistic": {
        separation: "Separation",
        linearity: "Linearity in the log-odds",
        calibration: "Calibration",
        events: "Enough events",
        independence: "Independent rows",
        collinearity: "Collinearity",
        influence: "Influential rows",
    },
}
_HARM_ONLY_INFERENCE = (normality, constant_variance, independence)
_NEED_NO_RESIDUALS = (collinearity, separation, events)


def run_checks(family: str, evidence: Evidence | None) -> list[Check]:
    return [run_check(family, check.__name__, evidence) for check in CHECKS[family]]


def run_check(family: str, name: str, evidence: Evidence | None) -> Check:
    """`evidence` is None where there are too few rows for an unpenalised fit."""
    check, title = next(item for item in CHECKS[family].items() if item[0].__name__ == name)
    if evidence and (check in _NEED_NO_RESIDUALS or not _why_no_residuals(evidence)):
        found = check(evidence)
    else:
        found = Outcome("skipped", _why_no_residuals(evidence))
    if evidence and not evidence.has_inference and check in _HARM_ONLY_INFERENCE and found.status == "fail":
        found = replace(found, status="warn", summary=f"{found.summary} This fit reports no p-values or intervals.")
    return Check(name, title, found.status, found.summary, found.advice, dict(found.tests))


def _why_no_residuals(evidence: Evidence | None) -> str:
    if evidence and evidence.fit.perfect:
        return "The fit is perfect, so its residuals are only rounding noise."
    return "" if evidence and evidence.fit.df_resid >= 3 else "Too few rows are left over to test."

"""What a check is, and the few tools that the checks share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from scipy import special

from regreport.estimators.fit import Fit
from regreport.families.base import Family
from regreport.inference.residuals import Rows
from regreport.results.base import Status
from regreport.results.plots import Plot
from regreport.results.report import Test

if TYPE_CHECKING:
    from regreport.checks.evidence import Evidence
    from regreport.checks.scatter import Scatter

# Several checks can fail, so each needs strong evidence for the report as a whole to cry wolf under 5% of the time.
FAIL_BELOW, WARN_BELOW = 0.005, 0.025


@dataclass(frozen=True)
class Outcome:
    status: Status
    summary: str
    advice: str = ""
    tests: Mapping[str, Test] = field(default_factory=dict)
    handled: bool = False
    incidental: bool = False


class Check(ABC):
    """It travels to the rows, so it holds none."""

    id: ClassVar[str]
    # What a failure puts at risk.
    harms: ClassVar[Literal["estimates", "precision", "p-values", "prediction intervals", "probabilities"]]
    # What it has found, for a reader with no statistics.
    worry: ClassVar[str]
    needs_residuals: ClassVar[bool] = True
    # It has `robust_errors` of its own.
    chooses_errors: ClassVar[bool] = False

    @abstractmethod
    def title(self, family: Family) -> str: ...

    def prepared(self, fit: Fit) -> Self:
        """The check, with whatever it must know of the fit to summarise rows."""
        return self

    def summarise(self, rows: Rows) -> Any:
        """Its sums over one batch of rows. They must merge."""
        return None

    def robust_errors(self, sums: Any, evidence: "Evidence") -> str | None:
        """Why --se auto must not use classical errors, if its sums show that."""
        return None

    @abstractmethod
    def judge(self, sums: Any, evidence: "Evidence") -> Outcome: ...

    def plots(self, sums: Any, scatter: "Scatter") -> Iterator[Plot]:
        yield from ()


def check_named(id: str) -> Check:
    check: Check = import_module(f"regreport.checks.{id}").CHECK
    return check


def graded(p_value: float, effect: float, warn_from: float, fail_from: float) -> Status:
    """A departure must be both unlikely by chance and large enough to matter."""
    if p_value < FAIL_BELOW and effect >= fail_from:
        return "fail"
    return "warn" if p_value < WARN_BELOW and effect >= warn_from else "pass"


def chi_squared(statistic: float, df: int) -> Test:
    return Test(statistic, special.chdtrc(df, max(statistic, 0))) if df else Test(None)


def smallest_p(*tests: Test) -> float:
    """The smallest p-value, allowing for the number of tests."""
    p_values = [test.p_value for test in tests if test.p_value is not None and not np.isnan(test.p_value)]
    return min(1.0, min(p_values) * len(p_values)) if p_values else 1.0


def all_clear(fit: Fit, p_value: float, fine: str, slight: str) -> str:
    """What a pass says: that nothing was found, or that what was found is too small to matter."""
    if p_value < 0.05:
        return slight
    return fine + (" With so few rows, only a gross departure would show." if fit.n < 30 else "")


def or_penalise(family: Family) -> str:
    """The end of a piece of advice, for the families that can take it."""
    return ", or use --method ridge" if family.takes_penalty else ""

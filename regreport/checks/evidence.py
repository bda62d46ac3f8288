"""What a check may look at, and the few tools that the checks share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import special

from regreport.data.design import Batch
from regreport.data.summaries import Array
from regreport.data.table import Block, ColumnInfo, Origin
from regreport.models.deletion import Deletion, deletions
from regreport.models.fitted import Fitted
from regreport.models.inference import Covariance, covariance
from regreport.models.residuals import Residuals, Rows, Sums
from regreport.options import WITH_INFERENCE
from regreport.results.base import Status
from regreport.results.report import Sensitivity, Test

# Several checks can fail, so each needs strong evidence for the report as a whole to cry wolf under 5% of the time.
FAIL_BELOW, WARN_BELOW = 0.005, 0.025
# A column adds nothing if this little of its squared length is left.
NO_RANK = 1e-9


@dataclass(frozen=True)
class Evidence:
    fit: Fitted
    sums: Sums
    # A seeded sample of the fitted rows, in order. On small data it is all of them.
    sample: Block
    # By category, the rows and the sum of the response at each of the table's levels.
    level_rows: Mapping[str, Array]
    level_sums: Mapping[str, Array]
    columns: Mapping[str, ColumnInfo]
    origin: Origin
    target: str
    event: str | None
    time: str | None
    se: str
    seed: int
    # The report's own method. Where that has no inference, `fit` is its plain counterpart.
    method: str
    sensitivity: tuple[Sensitivity, ...] = ()

    @property
    def has_inference(self) -> bool:
        return self.method in WITH_INFERENCE

    @cached_property
    def rows(self) -> Rows:
        return Residuals.of(self.fit)(Batch(self.fit.encoding.matrix(self.sample), self.sample))

    @cached_property
    def hc3(self) -> Covariance:
        return covariance(self.fit, self.sums, "hc3")

    @cached_property
    def deletions(self) -> list[Deletion]:
        return deletions(self.fit, self.sums.standouts.block())

    @cached_property
    def unexplained(self) -> Array:
        """Cross-products of what the model's columns leave of the auxiliary ones."""
        explained = self.fit.basis.expand(self.sums.q_auxiliary)
        left: Array = self.sums.auxiliary - explained.T @ explained
        return left

    def added(self, response: int, extra: list[int], products: Array) -> tuple[float, int]:
        """How much of one auxiliary column's sum of squares some others explain, and how many of those count."""
        products, gained, rank = products.copy(), 0.0, 0
        for j in extra:
            if products[j, j] > NO_RANK * self.sums.auxiliary[j, j]:
                gained, rank = gained + products[j, response] ** 2 / products[j, j], rank + 1
                products -= np.outer(products[j], products[j]) / products[j, j]
        return gained, rank


@dataclass(frozen=True)
class Outcome:
    status: Status
    summary: str
    advice: str = ""
    tests: Mapping[str, Test] = field(default_factory=dict)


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


def all_clear(evidence: Evidence, p_value: float, fine: str, slight: str) -> str:
    """What a pass says: that nothing was found, or that what was found is too small to matter."""
    if p_value < 0.05:
        return slight
    return fine + (" With so few rows, only a gross departure would show." if evidence.fit.n < 30 else "")

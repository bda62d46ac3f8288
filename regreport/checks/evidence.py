"""The second pass over the rows, which gathers all that needs residuals, and what the checks make of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from regreport.checks.base import Outcome, check_named
from regreport.design.batches import RESPONSE, SAMPLING
from regreport.engine.summaries import Array
from regreport.engine.table import Block, Origin
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame
from regreport.families.base import Family
from regreport.inference.bench import Bench
from regreport.inference.choice import never_below, sandwich_for, two_way, usual_robust
from regreport.inference.covariance import Covariance, ExactRows, Sandwich, classical, covariance
from regreport.inference.deletion import Deletion, Standouts, deletions
from regreport.inference.instruments import Instrumented, RobustSet, instrumented
from regreport.inference.residuals import Residuals, Rows, over_rows
from regreport.progress import announce
from regreport.results.report import CheckResult, Sensitivity
from regreport.validation.left_out import LeftOut, LeftOutSums


@dataclass(frozen=True, kw_only=True)
class Evidence:
    frame: ModelFrame
    # Where the report's own method has no inference, this is its plain counterpart.
    fit: Fit
    # A seeded sample of the fitted rows, in order. On small data it is all of them.
    sample: Block
    # By a check's id, or by a kind of standard errors.
    sums: Mapping[str, Any]
    # The standard errors in force unless they are classical, and why, if they were not asked for.
    sandwich: Sandwich | None
    se_reason: str | None
    # What allows for uneven variance alone: HC3, wherever that applies.
    usual: Sandwich
    exact: ExactRows
    standouts: Block
    errors: LeftOutSums
    sensitivity: tuple[Sensitivity, ...] = ()
    # Over imputations, where `fit` has their mean.
    pooled: Covariance | None = None

    @property
    def robust(self) -> bool:
        return self.sandwich is not None

    @property
    def se(self) -> str:
        return self.sandwich.kind if self.sandwich else "classical"

    @cached_property
    def design_effect(self) -> float:
        """By how much related rows or sampling weights inflate a χ² that ignores them (Rao and Scott 1981)."""
        if self.se not in ("cluster", "hac") and SAMPLING not in self.sample.columns:
            return 1.0
        fit = self.fit
        whitened = fit.solution.r @ self.covariance.root[fit.solution.columns]
        return max(float((whitened**2).sum() / fit.solution.rank / (fit.dispersion or 1)), 1.0)

    @property
    def may_log(self) -> bool:
        frame = self.frame
        bare = frame.spec.response.variable.expression.op == "column" and not frame.traits.absolute_loss
        return frame.family.least_squares and bare and frame.census.extents[RESPONSE].low > 0

    @property
    def origin(self) -> Origin:
        return self.frame.spec.table.origin

    @cached_property
    def rows(self) -> Rows:
        return Residuals.of(self.fit).on(self.sample)

    @cached_property
    def hc3(self) -> Covariance:
        return covariance(self.fit, self.usual, self.sums[self.usual.kind], self.exact)

    @cached_property
    def covariance(self) -> Covariance:
        """The one that tests and intervals use."""
        if self.pooled:
            return self.pooled
        spec, fit = self.frame.spec, self.fit
        found = self.hc3 if self.se == "hc3" else covariance(fit, self.sandwich, self.sums.get(self.se), self.exact)
        if spec.dependence.wanders:
            return replace(found, dfs=np.full(fit.parameters.size, np.nan))
        if second := spec.dependence.second:
            multiples = np.array([second[0].get(name, 0.0) for name in fit.parameters.names])
            found = two_way(found, self.hc3, multiples, second[1])
        return (
            never_below(found, self.hc3, classical(fit)) if "cluster" in spec.found and not self.frame.within else found
        )

    @cached_property
    def instrumented(self) -> Instrumented | None:
        return instrumented(self.frame, self.fit, self.robust)

    @cached_property
    def robust_sets(self) -> dict[int, RobustSet]:
        """By parameter, what stands in for the usual interval where weak instruments make that fail."""
        found, projection = self.instrumented, self.frame.projection
        if not (found and found.weak and self.frame.spec.options.se == "auto" and projection and projection.stage):
            return {}
        return dict.fromkeys(
            projection.stage.endogenous.tolist(), found.robust_set or RobustSet(np.nan, np.nan, np.nan)
        )

    @cached_property
    def bench(self) -> Bench | None:
        return Bench(self.frame, self.fit, self.sample) if Bench.suits(self.fit) and not self.only_rounding else None

    @cached_property
    def judged(self) -> Callable[[str], CheckResult]:
        return cache(lambda id: run_check(id, self.frame.family, self))

    @cached_property
    def deletions(self) -> list[Deletion]:
        return [] if self.only_rounding else deletions(self.fit, self.standouts)

    @cached_property
    def only_rounding(self) -> bool:
        """Whether the errors are no more than the target's rounding, or that of each column that is summed for it."""
        fit = self.fit
        if fit.perfect or not fit.family.least_squares or fit.df_resid < 3:
            return fit.perfect
        share, y = fit.deviance / fit.trainer.null_deviance, self.sample.columns[RESPONSE]
        unit = rounding_unit(y) if share < 1e-5 else 0.0
        # Rounding to a unit has a variance of unit² / 12, and the errors get twice their allowance.
        return bool(share < 1e-11 or fit.deviance / fit.trainer.triangle.weight < fit.solution.rank * unit**2 / 6)


def gather_evidence(
    frame: ModelFrame, fit: Fit, judged: bool = True, without: Sequence[int] = (), own: Sandwich | None = None
) -> Evidence:
    """A fit that is only to be compared with another is not `judged`: only its errors are chosen.

    `without` names the rows of the frame that it left out, and `own` is for a method with errors of its own.
    """
    announce("Checking")
    sandwich, reason = (own, None) if own else sandwich_for(frame, fit)
    usual = own or usual_robust(fit)
    checks = [check.prepared(fit) for check in map(check_named, frame.checks) if judged or check.chooses_errors]
    summarisers: dict[str, Callable[[Rows], Any]] = {check.id: check.summarise for check in checks}
    summarisers |= {each.kind: each.summarise for each in (usual, sandwich) if each}
    summarisers |= {"exact": ExactRows.of, "standouts": Standouts.of, "errors": LeftOut.of(frame, fit).summarise}
    sums = over_rows(fit, summarisers)
    evidence = Evidence(
        sandwich=sandwich,
        se_reason=reason,
        usual=usual,
        frame=frame,
        fit=fit,
        sample=frame.sample.where(~np.isin(frame.sample.rows, without)),
        exact=sums.pop("exact"),
        standouts=sums.pop("standouts").block(),
        errors=sums.pop("errors"),
        sums=sums,
    )
    if sandwich or frame.spec.options.se != "auto":
        return evidence
    reasons = (check.robust_errors(sums[check.id], evidence) for check in checks if not why_no_residuals(evidence))
    if reason := next(filter(None, reasons), None):
        return replace(evidence, sandwich=usual, se_reason=reason)
    return replace(evidence, se_reason="nothing in the errors calls for robust ones")


def run_check(id: str, family: Family, evidence: Evidence | None) -> CheckResult:
    """`evidence` is None where there are too few rows for an unpenalised fit."""
    check, obstacle = check_named(id), why_no_residuals(evidence)
    if evidence and not (obstacle and check.needs_residuals):
        found = check.judge(evidence.sums[id], evidence)
        if found.status == "fail" and check.harms in _INFERENCE and not evidence.frame.traits.has_inference:
            found = replace(found, status="warn", summary=f"{found.summary} This fit reports no p-values or intervals.")
    else:
        found = Outcome("skipped", obstacle)
    return CheckResult(
        id,
        check.title(family),
        found.status,
        found.summary,
        found.advice,
        dict(found.tests),
        handled=found.handled,
        incidental=found.incidental,
    )


_INFERENCE = ("p-values", "prediction intervals")


def why_no_residuals(evidence: Evidence | None) -> str:
    if evidence and evidence.only_rounding:
        return "The fit is perfect, so its residuals are only rounding noise."
    return "" if evidence and evidence.fit.df_resid >= 3 else "Too few rows are left over to test."


def rounding_unit(values: Array) -> float:
    units = (10.0**power for power in range(3, -10, -1))
    return next((unit for unit in units if np.allclose(values / unit, np.round(values / unit), 0, 1e-4)), 0.0)

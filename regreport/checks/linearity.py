"""Does a straight line, in the target or in its log-odds, miss a curve?"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from regreport.checks.evidence import NO_RANK, Evidence, Outcome, all_clear, chi_squared, graded, smallest_p
from regreport.models.residuals import WEIGHTED_F2, WEIGHTED_F3, E, curvable_columns
from regreport.results.base import Status, worst
from regreport.results.report import Test
from regreport.wording import listed, p_clause, percent


@dataclass(frozen=True)
class Curve:
    """What squaring one predictor, or taking powers of the fit, would add."""

    column: int | None
    test: Test
    share: float
    status: Status


def _tested(evidence: Evidence, gained: float, df: int) -> tuple[Test, float]:
    """The test of added columns, and the share of the misfit that they would explain."""
    fit, total = evidence.fit, evidence.sums.auxiliary[E, E]
    if not df or fit.df_resid <= df:
        return Test(None), 0.0
    if not fit.linear:
        return chi_squared(gained, df), min(gained / fit.deviance, 1.0)
    statistic = gained / df / (max(total - gained, 1e-14 * total) / (fit.df_resid - df))
    return Test(statistic, special.fdtrc(df, fit.df_resid - df, statistic)), gained / total


def _graded(evidence: Evidence, p_value: float, share: float) -> Status:
    if evidence.fit.linear:
        return graded(p_value, share, 0.01, 0.05)
    # A binary outcome is mostly noise, so the same bend explains less of it. And one surprising outcome
    # inflates a score test, whose small p-values come several times too often.
    return graded(10 * p_value, share, 0.003, 0.015)


def curves(evidence: Evidence) -> list[Curve]:
    """One for each numeric predictor that can bend, the most curved first."""
    sums = evidence.sums
    with_errors, lengths = sums.squares
    explained = evidence.fit.basis.expand(sums.q_squares)
    left = lengths - (explained**2).sum(axis=0)
    with_errors = with_errors - evidence.fit.basis.expand(sums.q_auxiliary)[:, E] @ explained
    bendable = np.flatnonzero(left > NO_RANK * lengths)
    found = []
    for i, column in zip(bendable, curvable_columns(evidence.fit)[bendable].tolist(), strict=True):
        test, share = _tested(evidence, with_errors[i] ** 2 / left[i], 1)
        found.append(Curve(column, test, share, _graded(evidence, smallest_p(test) * len(bendable), share)))
    return sorted(found, key=lambda curve: -curve.share)


def linearity(evidence: Evidence) -> Outcome:
    names, linear = evidence.fit.encoding.names, evidence.fit.linear
    reset, share = _tested(evidence, *evidence.added(E, [WEIGHTED_F2, WEIGHTED_F3], evidence.unexplained))
    overall, each = Curve(None, reset, share, _graded(evidence, smallest_p(reset), share)), curves(evidence)
    tests = {"reset": reset, **{f"curvature[{names[curve.column or 0]}]": curve.test for curve in each}}
    status = worst(overall.status, *(curve.status for curve in each))
    if reset.statistic is None and not each:
        return Outcome("pass", "No predictor has enough distinct values to bend.", tests=tests)
    if status == "pass":
        slight = "Any curve is too slight to matter."
        summary = all_clear(evidence, smallest_p(*tests.values()), "No sign of a missed curve.", slight)
        return Outcome(status, summary, tests=tests)
    bent = [names[curve.column or 0] for curve in each if curve.status != "pass"]
    top = max((curve for curve in (overall, *each) if curve.status != "pass"), key=lambda curve: curve.share)
    summary = (
        f"The model misses a curve{' in ' + listed(bent, 4) if bent else ''}: bending would explain "
        f"{percent(top.share, 2)} of what it leaves ({p_clause(top.test.p_value)}). "
        "This biases the estimates and the predictions."
    )
    advice = f"Add a square or a log of {bent[0]}" if bent else "Look for a missing interaction or predictor"
    return Outcome(status, summary, advice + (", or model the log of the target." if linear else "."), tests)

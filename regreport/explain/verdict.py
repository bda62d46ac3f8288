"""The report's opening: whether to trust it, why, and what to try next. Each cause gets one finding."""

from collections.abc import Iterator, Sequence

from regreport.advice.recommendation import Advice
from regreport.checks.base import check_named
from regreport.results.base import Finding, Note, Status, Verdict, worst
from regreport.results.report import CheckResult, Coefficient, FitStatistics, Report, Sensitivity, Validation
from regreport.wording import count, listed, number, percent

_MOST_FINDINGS = 5
_SHAPE = ("linearity", "additivity", "calibration")
_UNTRIED = ("leakage", "independence", "missing_data", "separation", "events", "instruments")
# From this many spare rows, the shape of the errors leaves estimates and p-values alone.
_MANY_ROWS = 30


def verdict(
    target: str,
    fit: FitStatistics,
    validation: Validation,
    checks: Sequence[CheckResult],
    advice: Advice,
    doubted: Sequence[str],
    notes: Sequence[Note],
    codes: Sequence[Note],
) -> Verdict:
    """`codes` are those of the notes that suspect a code for missing."""
    if not fit.converged:
        text = "Its search reached its limit of steps. Look for extreme values, or use fewer terms."
        return Verdict(
            "fail", "The fit did not converge, so do not rely on any of its figures.", (Finding("fail", text),)
        )
    troubled = [
        c
        for c in checks
        if c.status in ("warn", "fail") and not (c.handled or c.incidental or c.id in advice.explained)
    ]
    # A model that restates its target has nothing else worth finding.
    troubled = [c for c in troubled if c.id == "leakage" and c.status == "fail"] or troubled
    failed = [c for c in troubled if c.status == "fail" and _could_change_the_answer(c, fit)]
    warnings = [note.text for note in notes if note.level == "warning"]
    causes = [*_suspects(advice), *_causes(troubled, failed, bool(advice.sensitivity))]
    # A doubt about the data comes before any other warning, and a code for missing is the likely cause of a failure.
    blamed = {note.text for note in codes} if any(finding.status == "fail" for finding in causes) else set()
    causes[:0] = (Finding("fail" if text in blamed else "warn", text, check="notes") for text in warnings)
    if doubted:
        causes.append(
            Finding(
                "warn",
                f"With robust (HC3) standard errors, the conclusion on {listed(doubted)} is different.",
                check="constant_variance",
            )
        )
    causes.sort(key=lambda finding: finding.status != "fail")
    skill, step = _skill(target, fit, validation), list(_next_step(advice))
    status = _worst([skill, *causes])
    if len(causes) > (room := _MOST_FINDINGS - 1 - len(step)):
        rest = causes[room - 1 :]
        text = f"The checks and notes below have {count(len(rest), 'more finding')}."
        causes[room - 1 :] = [Finding(_worst(rest), text)]
    headline = _headline(checks, failed, troubled, advice.sensitivity, len(warnings), skill)
    return Verdict(status, headline, (*causes, skill, *step))


def doubts(report: Report, advice: Advice) -> dict[str | None, str]:
    """What no other analysis has tried the effects against, so that they cannot be firm. None stands for them all."""
    failed = (
        c.id
        for c in report.checks
        if c.status == "fail" and not (c.handled or c.incidental or c.id in advice.explained)
    )
    reasons = [check_named(id).worry for id in failed if id in _UNTRIED]
    reasons[:0] = ["the fit did not converge"] * (not report.fit.converged)
    if len(report.terms) > 2 and report.fit.overall_p_value >= report.model.alpha:
        reasons.append("the predictors together show no clear link, so it may be chance")
    return {None: reasons[0]} if reasons else {name: f"its slope is {text}" for name, text in advice.splits.items()}


def _worst(findings: Sequence[Finding]) -> Status:
    return worst(*(finding.status for finding in findings if finding.status != "try"))


def _could_change_the_answer(check: CheckResult, fit: FitStatistics) -> bool:
    """A loss of precision cannot, since the intervals show it."""
    harms = check_named(check.id).harms
    return (fit.df_resid or fit.n) < _MANY_ROWS if harms == "prediction intervals" else harms != "precision"


def _suspects(advice: Advice) -> Iterator[Finding]:
    sensitivity = advice.sensitivity
    for first in sensitivity[:1]:
        later = sensitivity[-1].rows[len(first.rows) :]
        more = (
            f" Row{'s' * (len(later) > 1)} {listed(later)} {'are' if later[1:] else 'is'} suspect too." if later else ""
        )
        yield Finding(
            "fail" if any(each.changes for each in sensitivity) else "warn",
            first.summary + more,
            None if advice.recommendation else sensitivity[-1].command,
            "influence",
        )


def _causes(troubled: Sequence[CheckResult], failed: Sequence[CheckResult], rows_named: bool) -> Iterator[Finding]:
    ordered = [*failed, *(check for check in troubled if check not in failed)]
    shape = next((check for check in ordered if check.id in _SHAPE), None)
    # A wrong shape bends the errors too.
    echoes = {*(_SHAPE if shape else ()), *(("normality",) if shape in failed else ()), *["influence"] * rows_named}
    for check in (check for check in ordered if check is shape or check.id not in echoes):
        yield Finding("fail" if check in failed else "warn", check.summary, check=check.id)


def _next_step(advice: Advice) -> Iterator[Finding]:
    if advice.recommendation:
        yield Finding("try", advice.recommendation.summary, advice.recommendation.command)
    else:
        remedies = [remedy for each in advice.remedies.values() for remedy in each]
        yield from (Finding("try", remedy.summary, remedy.command) for remedy in remedies[:1])


def _headline(
    checks: Sequence[CheckResult],
    failed: Sequence[CheckResult],
    troubled: Sequence[CheckResult],
    sensitivity: Sequence[Sensitivity],
    warnings: int,
    skill: Finding,
) -> str:
    if first := next((each for each in sensitivity if each.changes), None):
        names, rows = (
            [change.name for change in first.changes],
            f"row{'s' * (len(first.rows) > 1)} {listed(first.rows)}",
        )
        return (
            f"Check {rows} first: what this model says of {listed(names, 3)} hangs on "
            f"{'them' if first.rows[1:] else 'it'}."
        )
    if failed:
        harmed = dict.fromkeys(check_named(check.id).harms for check in failed)
        return f"Do not rely on its {listed(harmed, last='or')} yet: see {listed(c.title.lower() for c in failed)}."
    if skill.status == "warn":
        return "The model does not show that it can predict new rows."
    if troubled or warnings or sensitivity:
        titles = [*(check.title.lower() for check in troubled), *["the notes on the data"] * bool(warnings)]
        return f"Usable with care: see {listed(titles or ['influential rows'])}."
    if skipped := sum(check.status == "skipped" for check in checks):
        return f"No problem found, but {skipped} of {len(checks)} checks could not be run."
    return "No problem found by these checks."


def differing_under_hc3(coefficients: Sequence[Coefficient], alpha: float) -> list[str]:
    return [
        c.name
        for c in coefficients
        if c.standardized is not None and c.p_value is not None and c.hc3_p_value is not None
        if (c.p_value < alpha) != (c.hc3_p_value < alpha)
    ]


def _skill(target: str, fit: FitStatistics, validation: Validation) -> Finding:
    held, baseline = validation.held_out, validation.baseline
    if not held or not baseline:
        return Finding(
            "warn", "No held-out row could be predicted, so the model's accuracy is unknown.", check="validation"
        )
    if held.deviance is not None and baseline.deviance is not None:
        useful = held.deviance < baseline.deviance
        text = (
            f"The model explains {percent(fit.deviance_explained)} of the deviance in {target}. On held-out rows its "
            f"mean deviance is {number(held.deviance)} and its RMSE {number(held.rmse)}, against "
            f"{number(baseline.deviance)} and {number(baseline.rmse)} with no predictors."
        )
    elif held.rmse is not None and baseline.rmse is not None:
        useful = held.rmse < baseline.rmse
        # A two-stage fit can have any R², and a negative one too.
        share = f"The model explains {percent(fit.r2)} of the variation in {target}. " * ((fit.r2 or 0) >= 0)
        if share and fit.within_r2 is not None and fit.within_r2 >= 0:
            share += f"Of what the absorbed effects leave, the predictors explain {percent(fit.within_r2)}. "
        text = (
            f"{share}On held-out rows it is typically off "
            f"by {number(validation.median_error, 3)}, against {number(validation.baseline_median_error, 3)} for "
            f"always guessing the mean (medians; its RMSE is {number(held.rmse)})."
        )
    else:
        useful = (held.log_loss or 0) < (baseline.log_loss or 0) and (held.auc or 1) > 0.5
        text = (
            f"On held-out rows the {'' if held.auc is None else f'AUC is {number(held.auc, 3)}, and the '}log loss "
            f"{'is ' * (held.auc is None)}{number(held.log_loss, 3)} against "
            f"{number(baseline.log_loss, 3)} for the base rate. The model is right {percent(held.accuracy)} of the "
            f"time, against {percent(baseline.accuracy)} for always guessing the same."
        )
        if useful and (held.accuracy or 0) <= (baseline.accuracy or 0):
            text += " So its probabilities are of use, but its predicted classes are not."
    return Finding("pass" if useful else "warn", text, check="validation")

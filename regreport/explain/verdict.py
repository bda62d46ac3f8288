"""The report's opening: whether to trust it, why, and what to try next."""

from collections.abc import Iterator, Sequence

from regreport.checks.base import check_named
from regreport.results.base import Finding, Note, Verdict, worst
from regreport.results.report import METRIC_LABELS, CheckResult, Coefficient, FitStatistics, Sensitivity, Validation
from regreport.wording import count, listed, number, percent


def verdict(
    target: str,
    fit: FitStatistics,
    validation: Validation,
    checks: Sequence[CheckResult],
    sensitivity: Sequence[Sensitivity],
    doubted: Sequence[str],
    notes: Sequence[Note],
) -> Verdict:
    if not fit.converged:
        text = "Its search reached its limit of steps. Look for extreme values, or use fewer terms."
        return Verdict(
            "fail", "The fit did not converge, so do not rely on any of its figures.", (Finding("fail", text),)
        )
    everything, checks = checks, [check for check in checks if not (check.handled or check.incidental)]
    findings = [Finding("fail", each.summary, each.command) for each in sensitivity[:1]]
    if later := sensitivity[-1].rows[len(sensitivity[0].rows) :] if sensitivity else ():
        findings.append(Finding("fail", f"With that settled, look at row{'s' * (len(later) > 1)} {listed(later)} too."))
    # A doubt about the data comes before anything that is said of the model.
    warnings = [note.text for note in notes if note.level == "warning"]
    findings += [Finding("warn", text) for text in warnings[:2]]
    if len(warnings) > 2:
        findings.append(Finding("warn", f"The notes have {count(len(warnings) - 2, 'more warning')} on the data."))
    failed = [check for check in checks if check.status == "fail" and check.id != "influence"]
    findings += [Finding("fail", check_named(check.id).failure or check.summary) for check in failed]
    warned = [check for check in checks if check.status == "warn"]
    if (failed or sensitivity) and warned:
        titles = listed(check.title.lower() for check in warned)
        findings.append(
            Finding("warn", f"The checks on {titles} warn." if warned[1:] else f"The check on {titles} warns.")
        )
    else:
        findings += [Finding("warn", check.summary) for check in warned]
    if doubted:
        text = f"With robust (HC3) standard errors, the conclusion on {listed(doubted)} is different."
        findings.append(Finding("warn", text))
    findings.append(skill := _skill(target, fit, validation))
    status = worst(*(finding.status for finding in findings if finding.status != "try"))
    findings += _best_remedies(everything)
    return Verdict(status, _headline(everything, sensitivity, len(warnings), skill), tuple(findings))


def differing_under_hc3(coefficients: Sequence[Coefficient], alpha: float) -> list[str]:
    return [
        c.name
        for c in coefficients
        if c.standardized is not None and c.p_value is not None and c.hc3_p_value is not None
        if (c.p_value < alpha) != (c.hc3_p_value < alpha)
    ]


def _headline(checks: Sequence[CheckResult], sensitivity: Sequence[Sensitivity], warnings: int, skill: Finding) -> str:
    failed, warned = (
        [check.title.lower() for check in checks if check.status == status and not (check.handled or check.incidental)]
        for status in ("fail", "warn")
    )
    if sensitivity:
        first = sensitivity[0]
        names, rows = (
            [change.name for change in first.changes],
            f"row{'s' * (len(first.rows) > 1)} {listed(first.rows)}",
        )
        return (
            f"Check {rows} first: what this model says of {listed(names, 3)} hangs "
            f"on {'them' if len(first.rows) > 1 else 'it'}."
        )
    if failed:
        harmed = dict.fromkeys(check_named(check.id).harms for check in checks if check.status == "fail")
        tally = f"{len(failed)} of {len(checks)} checks {'fails' if len(failed) == 1 else 'fail'}"
        return f"Do not rely on its {listed(harmed, last='or')} yet: {tally} ({', '.join(failed)})."
    if skill.status == "warn":
        return "No check fails, but the model does not show that it can predict new rows."
    if warned or warnings:
        return (
            "Usable with care: no check fails, but see "
            f"{listed([*warned, *['the notes on the data'] * bool(warnings)])}."
        )
    if skipped := sum(check.status == "skipped" for check in checks):
        return f"No check fails, but {skipped} of {len(checks)} could not be run."
    if handled := [check.title.lower() for check in checks if check.handled]:
        return f"Sound: no check fails, and the standard errors allow for what was found on {listed(handled)}."
    return "Sound: no check fails." if any(c.incidental for c in checks) else f"Sound: all {len(checks)} checks pass."


def _skill(target: str, fit: FitStatistics, validation: Validation) -> Finding:
    held, baseline = validation.held_out, validation.baseline
    if not held or not baseline:
        return Finding("warn", "No held-out row could be predicted, so the model's accuracy is unknown.")
    if held.deviance is not None and baseline.deviance is not None:
        useful = held.deviance < baseline.deviance
        text = (
            f"The model explains {percent(fit.deviance_explained)} of the deviance in {target}. On held-out rows its "
            f"mean deviance is {number(held.deviance)} and its RMSE {number(held.rmse)}, against "
            f"{number(baseline.deviance)} and {number(baseline.rmse)} with no predictors."
        )
    elif held.rmse is not None and baseline.rmse is not None:
        useful = held.rmse < baseline.rmse
        text = (
            f"The model explains {percent(fit.r2)} of the variation in {target}. On held-out rows it is typically off "
            f"by {number(held.rmse)} (RMSE), against {number(baseline.rmse)} for always guessing the mean."
        )
    else:
        useful = (held.log_loss or 0) < (baseline.log_loss or 0)
        text = (
            f"On held-out rows the {'' if held.auc is None else f'AUC is {number(held.auc, 3)}, and the '}log loss "
            f"{'is ' * (held.auc is None)}{number(held.log_loss, 3)} against "
            f"{number(baseline.log_loss, 3)} for the base rate. The model is right {percent(held.accuracy)} of the "
            f"time, against {percent(baseline.accuracy)} for always guessing the same."
        )
        if useful and (held.accuracy or 0) <= (baseline.accuracy or 0):
            text += " So its probabilities are of use, but its predicted classes are not."
    return Finding("pass" if useful else "warn", text)


def _best_remedies(checks: Sequence[CheckResult]) -> Iterator[Finding]:
    """The one that helps prediction most, with its runners-up, and one that mends the p-values."""
    helpful = {r.description: r for check in checks[::-1] for r in check.remedies if r.recommended}.values()
    if ranked := sorted((r for r in helpful if r.after != r.before), key=lambda r: r.after or 0):
        best, *others = ranked
        text = (
            f"Try {best.description}: held-out {METRIC_LABELS[best.metric]} goes from "
            f"{number(best.before)} to {number(best.after)}"
        )
        text += " on a sample." if best.on_sample else "."
        if lower := [f"{r.description} ({number(r.after)})" for r in others if (r.after or 0) < (r.before or 0)]:
            text += f" It also falls on {listed(lower, 3, last='or')}."
        yield Finding("try", text, best.command)
    for remedy in [r for r in helpful if r.after == r.before][:1]:
        yield Finding("try", f"For p-values that can be trusted, try {remedy.description}.", remedy.command)

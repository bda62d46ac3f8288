"""The methods and results of one fit, as a journal would have them. They say only what was done."""

from collections.abc import Iterator

from regreport.estimators import METHODS
from regreport.families import family_named
from regreport.options import Options
from regreport.results.labels import Labels
from regreport.results.report import RATIO_LABELS, Coefficient, Paragraphs, Report, ratio_key
from regreport.wording import count, degrees, exact, level, listed, number, sentence, visible

_MOST_RESULTS = 8


def paragraphs(report: Report, options: Options, excluded: int) -> Paragraphs:
    labels = Labels(report.data.columns)
    return Paragraphs(" ".join(_methods(report, labels, options, excluded)), " ".join(_results(report, labels)))


def reference_levels(report: Report) -> dict[str, str]:
    """The level that each category is compared with, and the base class of a target whose classes have no order."""
    model = report.model
    unordered = model.classes and not family_named(model.family).ordered
    return ({model.target: model.classes[0]} if model.classes and unordered else {}) | model.predictor.references


def _methods(report: Report, labels: Labels, options: Options, excluded: int) -> Iterator[str]:
    model, data = report.model, report.data
    target = labels.name(model.predictor.response.name) + (
        f" ({model.event} against {model.non_event})" if model.event else ""
    )
    terms = listed((labels.name(term.name) for term in report.terms if term.df), 15) or "an intercept alone"
    yield (
        f"{sentence(model.family.replace('-', ' '))} regression of {target} on {terms} was fitted by {model.estimator}."
    )
    if levels := [f"{level} for {labels.name(name)}" for name, level in reference_levels(report).items()]:
        yield f"The reference was {listed(levels, 8)}."
    yield from [f"Fixed effects were absorbed for {listed(map(labels.name, model.absorbed))}."] * bool(model.absorbed)
    if found := report.instruments:
        how = "no tests or intervals for them" if found.endogenous[1:] else "Anderson–Rubin inference"
        robust = f", with {how} since the instruments were weak" * (found.interval != "wald")
        yield (
            f"We instrumented {listed(map(labels.name, found.endogenous))} by "
            f"{listed(map(labels.name, found.instruments))}{robust}."
        )
    yield from [f"The log of {labels.name(model.exposure or '')} was an offset."] * bool(model.exposure)
    yield from [
        f"Observations were weighted by {labels.name(model.weights or '')} ({model.weight_kind} weights)."
    ] * bool(model.weights)
    if report.selection:
        by = "p-value" if report.selection.criterion == "p" else report.selection.criterion.upper()
        yield f"Terms were chosen by {model.method} selection on the {by}, so their p-values are descriptive."
    elif METHODS[model.method].penalises:
        yield f"The {model.method.replace('-', ' ')} penalty had λ = {number(model.lambda_)}."
    others = data.rows_read - data.rows_used - data.rows_unselected - excluded
    gappy = [
        labels.name(c.name)
        for c in data.columns
        if c.missing and c.name not in (report.imputation.imputed if report.imputation else ())
    ]
    reasons = {
        f"not meeting the condition {visible(options.where or '')}": data.rows_unselected,
        "set aside by the analyst": excluded,
    }
    reasons[
        f"with a missing value{f' (in {listed(gappy, 5)})' * bool(gappy)} or otherwise unusable"
        if gappy
        else "with a weight of zero or otherwise unusable"
        if model.weights
        else "that the model could not use"
    ] = others
    lost = listed(f"{rows:,} {why}" for why, rows in reasons.items() if rows > 0)
    yield (
        f"Of {count(data.rows_read, 'observation')}, {data.rows_used:,} were analysed, after leaving out {lost}."
        if lost
        else f"All {data.rows_read:,} observations were analysed."
    )
    if model.weight_kind == "frequency":
        yield f"By their weights, the fitted rows stand for {count(report.fit.n, 'case')}."
    elif report.fit.n != data.rows_used:
        yield f"The estimates are from the {report.fit.n:,} that were not held out."
    if filled := report.imputation:
        yield (
            f"Missing values of {listed(map(labels.name, filled.imputed), 8)} were imputed {filled.m} times by "
            "chained equations, "
            "assuming that they were missing at random, and the estimates were pooled by Rubin's rules."
        )
    if model.se:
        chosen = model.se != "classical" and model.se_reason and not options.cluster
        yield f"Standard errors were {model.errors}{f', since {model.se_reason}' if chosen else ''}."
    run = [check for check in report.checks if check.status != "skipped"]
    yield (
        f"We checked {listed((check.title.lower() for check in run), 12)}."
        if run
        else "There were too few observations to check the model."
    )
    yield f"Predictions were validated by {report.validation.description}."
    yield f"The analysis used regreport {report.version} with statsmodels."


def _p(value: float | None) -> str:
    if value is None:
        return ""
    return "p < 0.001" if value < 0.001 else "p > 0.999" if value > 0.999 else f"p = {value:.3f}"


def _estimate(report: Report, c: Coefficient) -> str:
    key = ratio_key([c])
    value, low, high = (
        (getattr(c, key + end) for end in ("", "_low", "_high")) if key else (c.estimate, c.ci_low, c.ci_high)
    )
    # Enough digits to tell the ends from each other, and those of a ratio from 1.
    ends = {low, high, *[1.0] * bool(key)}
    digits = next((d for d in range(3, 7) if len({number(end, d) for end in ends}) == len(ends)), 3)
    span = f"{level(report.model.alpha)} CI {number(low, digits)} to {number(high, digits)}" * (low is not None)
    return ", ".join(
        filter(None, (f"{RATIO_LABELS[key].lower() if key else 'b'} = {number(value, digits)}", span, _p(c.p_value)))
    )


def _on_average(report: Report, labels: Labels, lone: set[str]) -> Iterator[str]:
    """Where coefficients mean little one at a time, as those of a curve or an interaction, mean effects stand in."""
    model = report.model
    products = {term.name for term in model.predictor.terms if len(term.variables) > 1}
    columns = {name for term, names in model.predictor.sources.items() if term not in lone for name in names}
    changes = [
        f"{number(each.change, 3)} for {labels.name(each.name)}"
        + f" per {exact(each.step)}" * (each.step != 1)
        + f" ({level(model.alpha)} CI {number(each.change_low, 3)} to {number(each.change_high, 3)})"
        * bool(each.change_low)
        for each in report.effects
        if each.predictor in columns
    ]
    if changes:
        what = "probability" if model.event or model.classes else labels.name(model.target)
        yield f"The average marginal effect on the predicted {what} was {listed(changes, _MOST_RESULTS)}."
    if tests := [
        f"{labels.name(t.name)} ({_p(t.p_value)})" for t in report.terms if t.name in products and t.p_value is not None
    ]:
        yield f"We tested the interaction{'s' * bool(tests[1:])} {listed(tests, _MOST_RESULTS)}."


def _results(report: Report, labels: Labels) -> Iterator[str]:
    fit, alpha = report.fit, report.model.alpha
    shares = {
        "R²": fit.r2,
        "within R²": fit.within_r2,
        "McFadden's R²": fit.mcfadden_r2,
        "deviance explained": fit.deviance_explained,
    }
    figures = [f"{name} = {number(value, 3)}" for name, value in shares.items() if value is not None]
    apart = ", leaving aside those to which it gave no weight" * bool(report.model.rows_set_aside)
    yield f"The model was fitted to {count(fit.n, 'observation')}, and had {listed(figures)}{apart}."
    # Each coefficient of unordered classes speaks only of two of them.
    lone = set() if report.model.target in reference_levels(report) else report.model.predictor.lone_terms
    slopes = [c for c in report.coefficients if c.standardized and c.term in lone]
    clear = [c for c in slopes if not report.model.se or (c.p_value is not None and c.p_value < alpha)]
    named = [
        f"{labels.name(c.name)} ({_estimate(report, c)})"
        for c in sorted(clear, key=lambda c: -abs(c.standardized or 0))
    ]
    if named:
        yield (
            f"{'Associations were found for' if report.model.se else 'The largest estimates were for'} "
            f"{listed(named, _MOST_RESULTS)}."
        )
    if unclear := [labels.name(c.name) for c in slopes if c.p_value is not None and c.p_value >= alpha]:
        yield f"There was no clear evidence of an association for {listed(unclear, _MOST_RESULTS)}."
    yield from _on_average(report, labels, lone)
    if fragile := dict.fromkeys(labels.name(each.predictor) for each in report.effects if each.standing == "fragile"):
        yield f"Not every result for {listed(fragile, _MOST_RESULTS)} withstood the checks and sensitivity analyses."
    for each in report.hypotheses:
        yield (
            f"The test of {each.text} gave {each.kind} = {number(each.statistic, 3)} on "
            f"{degrees(each.df, each.df_resid)} df, {_p(each.p_value)}."
        )
    for each_set in (each for each in report.sensitivity[-1:] if any(s.changes for s in report.sensitivity)):
        changed = dict.fromkeys(labels.name(change.name) for s in report.sensitivity for change in s.changes)
        yield (
            f"The results for {listed(changed, 4)} changed materially without "
            f"{count(len(each_set.rows), 'influential observation')}."
        )
    if failed := [
        c.title.lower() for c in report.checks if c.status == "fail" and not c.handled and c.id != "influence"
    ]:
        yield f"The model failed the check{'s' * bool(failed[1:])} on {listed(failed)}, so these results need caution."

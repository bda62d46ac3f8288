"""One model to run next, or none. Its figures come from running the very command that is suggested."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from regreport.advice.analysis import Analysis, analyse
from regreport.advice.diagnosis import Diagnosis, diagnose
from regreport.advice.formulas import in_differences, reformulated
from regreport.checks.leakage import leaks, others_remain
from regreport.design.census import SAMPLE_ROWS
from regreport.design.dependence import Dependence
from regreport.design.formula import text_of
from regreport.design.rows import also_excluding
from regreport.engine.sampling import sampled_table
from regreport.engine.table import Table
from regreport.errors import InputError
from regreport.estimators import DEFAULT_METHOD, RESISTANT_METHOD
from regreport.estimators.frame import ModelFrame
from regreport.inference.bench import Shape
from regreport.options import Options, command_line, given_options
from regreport.results.base import Status
from regreport.results.report import METRIC_LABELS, Recommendation, Remedy, Sensitivity
from regreport.wording import listed, number, sentence

# The run repeats the whole fit and its validation.
_MOST_REPEATS = 20
_ORDER = ("pass", "warn", "fail")


@dataclass(frozen=True)
class Change:
    # The check that it answers.
    check: str
    description: str
    reason: str


@dataclass(frozen=True)
class Advice:
    sensitivity: tuple[Sensitivity, ...] = ()
    recommendation: Recommendation | None = None
    remedies: Mapping[str, Sequence[Remedy]] = field(default_factory=dict)
    # The checks whose findings only echo the suspect rows, or series that wander.
    explained: frozenset[str] = frozenset()


def advise(analysis: Analysis, table: Table) -> Advice:
    """`table` is the table as it was read, before the specification recoded any column."""
    frame, evidence, changes = analysis.frame, analysis.evidence, list[Change]()
    options, start = frame.spec.options, analysis
    if evidence and (names := leaks(evidence)) and others_remain(evidence, names):
        changes.append(
            Change("leakage", f"leaving out {listed(names)}", f"that is {frame.spec.target} in another form")
        )
        options = options.but(drop=(*options.drop, *names))
        if options.by or not (honest := _run(table, options, frame)):
            return Advice()
        start = honest
    diagnosis = diagnose(start)
    named = diagnosis.sensitivity
    if options.by or options.repeats > _MOST_REPEATS or analysis.rows.n > analysis.rows.used + 10 * SAMPLE_ROWS:
        return Advice(named)
    kept = options.but(exclude_rows=also_excluding(options, table.origin, named[-1].rows)) if named else options
    if named:
        rows = (
            f"row{'s' * (len(named[-1].rows) > 1)} "
            f"{listed(also_excluding(options.but(exclude_rows=()), table.origin, named[-1].rows), 12)}"
        )
        changes.append(Change("influence", f"setting aside {rows}", "until checked against the source"))
    proposed, reshaping = _reshaped(start, kept, diagnosis)
    robust = _robust_remedy(start, proposed) if diagnosis.heavy_tails else {}
    if not (changes := changes + reshaping):
        return Advice(named, remedies=robust)
    on_sample = analysis.rows.used > SAMPLE_ROWS and not (frame.spec.dependence.wanders or frame.spec.lags)
    table = _sampled(table, analysis) if on_sample else table
    # Held-out errors compare only if they are held out alike, so both follow the units or the time of the new model.
    run = _run(table, proposed, start.frame)
    found = run.frame.spec.dependence if run and (named or not frame.spec.dependence.wanders) else None
    same = found is None or found.steering == start.frame.spec.dependence.steering
    base = (
        run
        if not reshaping
        else start
        if kept == options and same and not on_sample
        else _run(table, kept, start.frame, found)
    )
    if not (base and run):
        return Advice(named, remedies=robust)
    optimism = diagnosis.found.optimism / len(diagnosis.bench) if diagnosis.found and diagnosis.bench else 0.0
    advice = _compared(base, run, changes, proposed, optimism if reshaping else 0.0, on_sample)
    if not advice.recommendation and reshaping and (rest := changes[: -len(reshaping)]):
        base = _run(table, kept, start.frame) or base
        advice = _compared(base, base, rest, kept, 0.0, on_sample)
    explained = frozenset(
        id for id in frame.family.checks if named and id not in ("influence", "leakage") and _status(base, id) == "pass"
    )
    if frame.spec.dependence.wanders and not named:
        explained = frozenset(("linearity", "additivity", "normality", "influence"))
    return Advice(named if start is analysis else (), advice.recommendation, {**robust, **advice.remedies}, explained)


def _sampled(table: Table, analysis: Analysis) -> Table:
    return sampled_table(table, SAMPLE_ROWS, analysis.frame.spec.options.seed)


def _run(table: Table, options: Options, like: ModelFrame, known: Dependence | None = None) -> Analysis | None:
    if options.time and options.time in table.bystanders:
        table = replace(table, columns={**table.columns, options.time: table.bystanders[options.time]})
    try:
        return analyse(table, options.but(scheduler=None), None if options.family else like.family, known)
    except InputError:
        return None


def _status(analysis: Analysis, id: str) -> Status:
    if id not in analysis.frame.family.checks or not analysis.evidence:
        return "pass"
    return analysis.evidence.judged(id).status


def _reshaped(analysis: Analysis, options: Options, diagnosis: Diagnosis) -> tuple[Options, list[Change]]:
    spec, found, bench = analysis.frame.spec, diagnosis.found, diagnosis.bench
    if spec.dependence.wanders and not diagnosis.sensitivity and analysis.frame.family.least_squares and not spec.lags:
        change = Change("independence", "modelling the changes from one period to the next", "the series wander")
        time = spec.dependence.time if spec.dependence.time in spec.table.header.names else options.time
        return options.but(formula=in_differences(spec), target=None, predictors=(), time=time), [change]
    if not (found and bench):
        return options, []
    changes, family, name = [], found.scale.family, spec.response.name
    if found.scale.logged:
        check = next((id for id in ("constant_variance", "normality") if _status(analysis, id) != "pass"), "linearity")
        changes.append(Change(check, f"modelling log({name})", "it moves in proportions"))
    elif family.name != analysis.frame.family.name:
        why = "its errors grow with its mean" if family.estimates_dispersion else "it is a count"
        why += " that varies more than Poisson's" * family.estimates_theta
        changes.append(
            Change(
                "dispersion" if "dispersion" in analysis.frame.family.checks else "constant_variance",
                f"the {family.name} family",
                why,
            )
        )
        options = options.but(family=family.name)
    for name, form in found.shape.forms:
        what = (
            f"a spline of {text_of(form.expression)}"
            if form.df
            else f"the log of {name}" + " + 1" * (form.expression.op == "log1p")
        )
        changes.append(
            Change("linearity", what, "its link bends" if form.df else "its proportions matter, not its steps")
        )
    changes += [
        Change("additivity", f"an interaction of {a} and {b}", "each one's link depends on the other")
        for a, b in found.shape.pairs
    ]
    if found.scale.logged or found.shape != Shape():
        options = options.but(formula=reformulated(spec, bench, found), target=None, predictors=())
    return options, changes


def _command(analysis: Analysis, options: Options) -> str:
    return command_line(analysis.frame.spec.table.origin.files, options.but(title=None, require=()))


def _robust_remedy(analysis: Analysis, options: Options) -> dict[str, list[Remedy]]:
    if options.method != DEFAULT_METHOD or options.se != "auto" or options.family != analysis.frame.spec.options.family:
        return {}
    remedy = Remedy(
        description="a robust fit",
        status="pass",
        metric=analysis.validation.train.main,
        before=None,
        after=None,
        recommended=True,
        on_sample=False,
        summary="The errors have long tails, which are no mistakes. A robust fit gives the far rows less weight.",
        command=_command(analysis, options.but(method=RESISTANT_METHOD)),
    )
    return {"normality": [remedy]}


def _compared(
    base: Analysis, run: Analysis, changes: Sequence[Change], options: Options, optimism: float, on_sample: bool
) -> Advice:
    metric = base.validation.train.main
    before, measured = (getattr(each.validation.held_out, metric, None) for each in (base, run))
    if before is None or measured is None:
        return Advice()
    # A test part chooses nothing, and so needs no allowance for the search.
    untouched = base.test_rows is not None
    after = (
        measured
        if untouched
        else measured * np.exp(optimism / 2)
        if metric == "rmse"
        else measured + optimism * (1 if metric == "deviance" else 0.5)
    )
    rescaled = (
        run.frame.family.name != base.frame.family.name or run.frame.spec.response.name != base.frame.spec.response.name
    )
    if (
        run is not base
        and not untouched
        and not base.frame.spec.dependence.wanders
        and after > before * (1.25 if rescaled else 1)
    ):
        return Advice()
    worse = [
        f"the check on {check.title.lower()} then {check.status}s"
        for check in (run.evidence.judged(id) for id in run.frame.family.checks if run.evidence and run is not base)
        if check.status in _ORDER and not (check.handled or check.incidental)
        if _ORDER.index(check.status) > _ORDER.index(was if (was := _status(base, check.id)) in _ORDER else "pass")
    ]
    summary = f"Try {listed((change.description for change in changes), 12)}."
    aside = ", both without the rows set aside" * any(change.check == "influence" for change in changes)
    if run is base:
        summary += (
            f" Held-out {METRIC_LABELS[metric]} is then {number(after)}, which is not comparable with this report's."
        )
    else:
        summary += f" Held-out {METRIC_LABELS[metric]} goes from {number(before)} to {number(after)}{aside}"
        summary += f", on a sample of {run.rows.n:,} rows." if on_sample else "."
    summary += (
        " It predicts no better, but describes the errors far better."
        if after > before and run is not base and not untouched
        else ""
    )
    summary += f" But {listed(worse)}." if worse else ""
    command, given = _command(run, options), given_options(options)
    texts = tuple(f"{sentence(change.description)}: {change.reason}." for change in changes)
    remedies: dict[str, list[Remedy]] = {}
    for change, text in zip(changes, texts, strict=True):
        remedy = Remedy(
            change.description, _status(run, change.check), metric, before, measured, True, on_sample, text, command
        )
        remedies.setdefault(change.check, []).append(remedy)
    return Advice((), Recommendation(given, command, texts, metric, before, after, summary), remedies)

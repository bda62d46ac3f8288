"""Trying the standard cure for each check that warns or fails, by running the very command that is then suggested."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from regreport.advice.analysis import Analysis, analyse
from regreport.checks.collinearity import overlaps
from regreport.checks.evidence import Evidence, run_check
from regreport.checks.linearity import curves
from regreport.design.census import SAMPLE_ROWS
from regreport.design.formula import differenced, source_of, written
from regreport.design.specification import Specification, chooses_columns
from regreport.engine.blocks import local_blocks
from regreport.engine.table import Block, Table
from regreport.errors import InputError
from regreport.estimators import DEFAULT_METHOD
from regreport.estimators.frame import ModelFrame
from regreport.options import Options, command_line
from regreport.progress import tracked
from regreport.results.base import worst
from regreport.results.model import Expression, Variable
from regreport.results.report import METRIC_LABELS, CheckResult, Remedy
from regreport.wording import number, percent, sentence

_MOST_CURVES = 3
# Each trial repeats the whole fit and its validation.
_MOST_COEFFICIENTS, _MOST_REPEATS = 1000, 20
# A change in held-out error smaller than this is no reason to switch.
_WORTHWHILE = 0.01
_IN_DIFFERENCES = "modelling the changes from one period to the next"


@dataclass(frozen=True)
class _Trial:
    check: str
    description: str
    options: Options


def with_remedies(analysis: Analysis, table: Table, checks: Sequence[CheckResult]) -> list[CheckResult]:
    """`table` is the table as it was read, before the specification recoded any column."""
    frame, evidence = analysis.frame, analysis.evidence
    options = frame.spec.options
    troubled = {check.id for check in checks if check.status in ("warn", "fail")}
    if (
        not evidence
        or options.method != DEFAULT_METHOD
        or frame.coefficients > _MOST_COEFFICIENTS
        or options.repeats > _MOST_REPEATS
        or analysis.rows.n > analysis.rows.used + 10 * SAMPLE_ROWS
    ):
        return list(checks)
    trials = [trial for trial in _trials(analysis, evidence) if trial.check in troubled]
    if frame.spec.dependence.wanders:
        # Nothing else is worth trying on a regression that may be spurious.
        differs = frame.family.least_squares and not frame.spec.lags
        trials = [_Trial("independence", _IN_DIFFERENCES, _in_differences(frame.spec))] if differs else []
    if not trials:
        return list(checks)
    on_sample = analysis.rows.used > SAMPLE_ROWS and not frame.spec.dependence.wanders and not frame.spec.lags
    if on_sample:
        table = _sampled(table, analysis)
    base = _run(table, options, frame) if on_sample else analysis
    runs = {
        each: _run(table, each, frame)
        for each in tracked(list(dict.fromkeys(t.options for t in trials)), "Trying remedies")
    }
    remedies = [
        (trial.check, _remedy(trial, base, run, on_sample)) for trial in trials if base and (run := runs[trial.options])
    ]
    return [
        msgspec.structs.replace(check, remedies=tuple(sorted((r for id, r in remedies if id == check.id), key=_merit)))
        for check in checks
    ]


def _merit(remedy: Remedy) -> tuple[bool, float]:
    return not remedy.recommended, remedy.after or 0.0


def _sampled(table: Table, analysis: Analysis) -> Table:
    rows = np.sort(analysis.frame.sample.rows)
    block = Block.joined(list(table.blocks.map(lambda block: block.where(np.isin(block.rows, rows)))))
    return replace(table, blocks=local_blocks([block]), rows=len(block))


def _run(table: Table, options: Options, like: ModelFrame) -> Analysis | None:
    """Held-out errors compare only if they are held out alike, so it keeps what was found. Differences start anew."""
    found, anew = like.spec.dependence, options.formula != like.spec.options.formula and "diff(" in str(options.formula)
    if anew and found.time and found.time in table.bystanders:
        table = replace(table, columns={**table.columns, found.time: table.bystanders[found.time]})
    try:
        return analyse(table, options.but(scheduler=None), like.family, None if anew and found.wanders else found)
    except InputError:
        return None


def _trials(analysis: Analysis, evidence: Evidence) -> Iterator[_Trial]:
    spec, extents = analysis.frame.spec, analysis.frame.census.extents
    options, encoding, response = spec.options, evidence.fit.encoding, spec.formula.response

    def loggable(variable: Variable) -> bool:
        name = variable.expression.column
        return (
            variable.expression.op == "column"
            and not variable.df
            and spec.table.columns[name].kind == "numeric"
            and extents[name].low > 0
        )

    def logged(variable: Variable) -> Variable:
        return Variable(f"log({variable.name})", Expression("log", (variable.expression,)))

    if analysis.frame.family.least_squares and loggable(response):
        logged_target = _reformulated(spec, response=logged(response))
        for check in ("linearity", "normality", "constant_variance"):
            yield _Trial(check, f"modelling log({response.name})", logged_target)
    for curve in [curve for curve in curves(evidence) if curve.status != "pass"][:_MOST_CURVES]:
        variable = encoding.variables[encoding.term_of[curve.column or 0]]
        square = Variable("", Expression("**", (variable.expression, Expression("number", value=2.0))))
        yield _Trial("linearity", f"adding the square of {variable.name}", _reformulated(spec, add=square))
        if loggable(variable):
            replaced = _reformulated(spec, add=logged(variable), remove=variable)
            yield _Trial("linearity", f"taking the log of {variable.name}", replaced)
    if options.se == "classical" and not options.cluster:
        yield _Trial("constant_variance", "using robust (HC3) standard errors", options.but(se="hc3"))
    if options.time and options.se != "auto" and evidence.se not in ("hac", "cluster"):
        yield _Trial("independence", "using Newey–West (HAC) standard errors", options.but(se="hac"))
    for overlap in [overlap for overlap in overlaps(evidence.fit)[:2] if overlap.vif >= 5]:
        sources = {n for v in encoding.only(overlap.terms).variables.values() for n in v.expression.columns}
        if len(sources) == 1 and (name := sources.pop()) not in spec.steering.values():
            yield _Trial("collinearity", f"dropping {name}", options.but(drop=(*options.drop, name)))


def _in_differences(spec: Specification) -> Options:
    """A trend in time becomes the intercept, and a category stays as it is."""
    time = spec.dependence.time

    def changed(variable: Variable) -> Variable:
        return variable if spec.is_category(variable) else Variable("", differenced(variable.expression))

    terms = [tuple(map(changed, term)) for term in spec.formula.terms if [v.expression.column for v in term] != [time]]
    formula = written(changed(spec.formula.response), terms, True)
    return spec.options.but(formula=formula, target=None, predictors=(), time=time)


def _reformulated(
    spec: Specification, response: Variable | None = None, add: Variable | None = None, remove: Variable | None = None
) -> Options:
    formula, options = spec.formula, spec.options
    if chooses_columns(options) and not options.formula:
        changes = f"{f' - {source_of(remove)}' if remove else ''}{f' + {source_of(add)}' if add else ''}"
        text = f"{source_of(response or formula.response)} ~ .{changes}"
    else:
        terms = [term for term in formula.terms if term != (remove,)] + ([(add,)] if add else [])
        text = written(response or formula.response, terms, formula.intercept)
    return options.but(formula=text, target=None, predictors=())


def _remedy(trial: _Trial, base: Analysis, run: Analysis, on_sample: bool) -> Remedy:
    metric = run.validation.train.main
    # A test part must not choose, if there is a validation part that can.
    before, after = (getattr(each.validation.validation or each.validation.test, metric, None) for each in (base, run))
    # The check is run on the base again, since one that already passes on a sample shows nothing by passing.
    checks = [run_check(trial.check, each.frame.family, each.evidence) for each in (base, run)]
    was, status = (check.status for check in checks)
    vifs = [check.tests["largest_vif"].statistic or 1.0 for check in checks if "largest_vif" in check.tests]
    # What was handled already needs no cure, so only better predictions count.
    cured = (status != "skipped" and not checks[0].handled and worst(status, was) != status) or (
        len(vifs) == 2 and vifs[1] < vifs[0] / 2
    )
    change = after / before - 1 if before and after is not None else 0.0
    recommended = change <= -_WORTHWHILE or (cured and change < _WORTHWHILE)
    recommended |= trial.description == _IN_DIFFERENCES
    outcome = {"pass": "passes", "warn": "only warns" if was == "fail" else "still warns", "skipped": "is skipped"}
    summary = (
        f"{sentence(trial.description)}: the check {outcome.get(status, 'still fails' if was == 'fail' else 'fails')}"
    )
    summary += f" (largest VIF {number(vifs[-1], 3)})" if vifs else ""
    if trial.options.se != base.frame.spec.options.se:
        summary += ", and the p-values can be trusted again."
    else:
        summary += f", and held-out {METRIC_LABELS[metric]} goes from {number(before)} to {number(after)}"
        summary += f" ({'+' if change > 0 else ''}{percent(change, 2)})." if abs(change) >= 0.001 else "."
    summary += f" Tried on a sample of {run.rows.n:,} rows." if on_sample else ""
    command = command_line(run.frame.spec.table.origin.files, trial.options.but(title=None, require=()))
    return Remedy(
        description=trial.description,
        status=status,
        metric=metric,
        before=before,
        after=after,
        recommended=recommended,
        on_sample=on_sample,
        summary=summary,
        command=command,
    )

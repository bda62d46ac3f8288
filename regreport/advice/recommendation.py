"""One model to run next, or none. Its figures come from running the very command that is suggested."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from regreport.advice.analysis import Analysis, analyse
from regreport.advice.diagnosis import diagnose
from regreport.advice.proposals import Proposal, in_differences, reshaped, without_leaks, without_suspects
from regreport.checks.leakage import leaks, others_remain
from regreport.design.census import SAMPLE_ROWS
from regreport.design.dependence import Dependence
from regreport.engine.sampling import sampled_table
from regreport.engine.table import Table
from regreport.errors import InputError
from regreport.estimators import DEFAULT_METHOD, RESISTANT_METHOD
from regreport.estimators.frame import ModelFrame
from regreport.inference.panels import within_and_between
from regreport.options import Options, command_line, for_method, given_options
from regreport.results.base import Status
from regreport.results.report import METRIC_LABELS, Recommendation, Remedy, Sensitivity
from regreport.wording import listed, number, sentence

# A trial repeats the whole fit and its validation.
_MOST_REPEATS = 20
# Another scale may predict this much worse, since it was chosen for how it describes the errors.
_RESCALED_LOSS = 1.25
WITHOUT_SUSPECTS, RECOMMENDED = "without the suspect rows", "in the recommended model"


@dataclass(frozen=True)
class Advice:
    sensitivity: tuple[Sensitivity, ...] = ()
    recommendation: Recommendation | None = None
    remedies: Mapping[str, Sequence[Remedy]] = field(default_factory=dict)
    # The checks whose findings only echo the suspect rows, or series that wander.
    explained: frozenset[str] = frozenset()
    # The other models that were run, by the words for how each differs.
    others: Mapping[str, Analysis] = field(default_factory=dict)
    # By predictor, how its link within the units differs from its link between them.
    splits: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Runs:
    """A proposal, and what it is measured against: the model as asked, on the same rows and splits."""

    proposal: Proposal
    base: Analysis
    run: Analysis
    on_sample: bool

    @property
    def metric(self) -> str:
        return self.base.validation.train.main

    def error(self, analysis: Analysis) -> float:
        return getattr(analysis.validation.held_out, self.metric, np.nan) or np.nan

    @property
    def after(self) -> float:
        """With an allowance for the search, which a test part does not need."""
        measured, optimism = self.error(self.run), 0.0 if self.base.test_rows else self.proposal.optimism
        if self.metric == "rmse":
            return float(measured * np.exp(optimism / 2))
        return measured + optimism * (1 if self.metric == "deviance" else 0.5)

    @property
    def worthwhile(self) -> bool:
        first, second = self.base.frame, self.run.frame
        # A test part chooses nothing, and differences are a cure whatever their error.
        if self.run is self.base or self.base.test_rows or first.spec.dependence.wanders:
            return True
        rescaled = (first.family.name, first.spec.response.name) != (second.family.name, second.spec.response.name)
        return self.after <= self.error(self.base) * (_RESCALED_LOSS if rescaled else 1)


def advise(analysis: Analysis, table: Table) -> Advice:
    """`table` is the table as it was read, before the specification recoded any column."""
    advice, frame, tested = _advice(analysis, table), analysis.frame, analysis.tested
    unit = frame.spec.steering.get("cluster")
    modelled = any(unit in variable.expression.columns for variable in frame.encoding.variables.values())
    if (
        not (unit and tested and frame.family.absorbs and frame.intercept)
        or frame.projection
        or modelled
        or advice.sensitivity
    ):
        return advice
    names = tested.fit.encoding.names
    splits = {
        names[each.column]: f"{number(each.within)} within each {unit}, and {number(each.between)} between them"
        for each in within_and_between(frame, tested.fit)
    }
    if not splits:
        return advice
    options = for_method(frame.spec.options, DEFAULT_METHOD).but(absorb=(unit,), se="auto")
    text = f"Absorbing {unit} compares each only with itself, so that nothing fixed about it can bias the slopes."
    remedy = Remedy(
        f"absorbing {unit}",
        "pass",
        analysis.validation.train.main,
        None,
        None,
        True,
        False,
        text,
        _command(analysis, options),
    )
    return replace(
        advice,
        splits=splits,
        remedies={"independence": [remedy, *advice.remedies.get("independence", ())]}
        | {k: v for k, v in advice.remedies.items() if k != "independence"},
    )


def _advice(analysis: Analysis, table: Table) -> Advice:
    spec, evidence = analysis.frame.spec, analysis.evidence
    proposal, honest = Proposal(spec.options), analysis
    if evidence and (names := leaks(evidence)) and others_remain(evidence, names):
        proposal = without_leaks(proposal, names, spec.target)
        if not (rest := _run(table, proposal.options, analysis.frame)):
            return Advice()
        honest = rest
    diagnosis = diagnose(honest)
    suspects, wanders = diagnosis.sensitivity, honest.frame.spec.dependence.wanders
    advice = Advice(suspects if honest is analysis else ())
    if (
        spec.options.by
        or spec.options.repeats > _MOST_REPEATS
        or analysis.rows.n > analysis.rows.used + 10 * SAMPLE_ROWS
    ):
        return advice
    kept = proposal = without_suspects(proposal, table.origin, suspects[-1].rows) if suspects else proposal
    if diagnosis.found and diagnosis.bench:
        proposal = reshaped(kept, diagnosis.bench, diagnosis.found)
    elif wanders and not suspects and honest.frame.family.least_squares and not spec.lags:
        proposal = in_differences(kept, honest.frame.spec)
    remedies = _robust_remedy(honest, proposal.options) if diagnosis.heavy_tails else {}
    explained = {"linearity", "additivity", "normality", "influence"} if wanders and not suspects else set()
    tried = (
        _runs(honest, table, kept, each)
        for each in ([proposal, kept] if proposal.changes != kept.changes else [kept])
        if each.changes
    )
    if not (runs := next((each for each in tried if each and each.worthwhile), None)):
        return replace(advice, remedies=remedies, explained=frozenset(explained))
    if suspects:
        explained = {id for id in analysis.frame.checks if _status(runs.base, id) == "pass"} - {
            "leakage",
            "influence",
        }
    recommendation = _recommendation(runs)
    for change, text in zip(runs.proposal.changes, recommendation.changes, strict=True):
        check = next((id for id in change.checks if _status(analysis, id) != "pass"), change.checks[-1])
        figures = runs.metric, recommendation.before, runs.error(runs.run)
        remedy = Remedy(
            change.description, _status(runs.run, check), *figures, True, runs.on_sample, text, recommendation.command
        )
        remedies[check] = [*remedies.get(check, ()), remedy]
    others = {WITHOUT_SUSPECTS: runs.base} if advice.sensitivity else {}
    others |= {RECOMMENDED: runs.run} if not (advice.sensitivity and runs.run is runs.base) else {}
    return Advice(advice.sensitivity, recommendation, remedies, frozenset(explained), others)


def _runs(asked: Analysis, table: Table, kept: Proposal, proposal: Proposal) -> _Runs | None:
    """`kept` is the model as asked, less leaks and suspect rows."""
    spec = asked.frame.spec
    # A sample would have no row's neighbour in time.
    on_sample = asked.rows.used > SAMPLE_ROWS and not (spec.dependence.wanders or spec.lags)
    table = sampled_table(table, SAMPLE_ROWS, spec.options.seed) if on_sample else table
    if not (run := _run(table, proposal.options, asked.frame)):
        return None
    if proposal.options == kept.options:
        return _Runs(kept, run, run, on_sample)
    # Held-out errors compare only if they are held out alike, so both follow the units or the time of the new model.
    found = run.frame.spec.dependence
    alike = found.steering == spec.dependence.steering or run.frame.spec.lags != spec.lags
    reusable = alike and kept.options == spec.options and not on_sample
    base = asked if reusable else _run(table, kept.options, asked.frame, found)
    return _Runs(proposal, base, run, on_sample) if base else None


def _run(table: Table, options: Options, like: ModelFrame, known: Dependence | None = None) -> Analysis | None:
    if options.time and options.time in table.bystanders:
        table = replace(table, columns={**table.columns, options.time: table.bystanders[options.time]})
    try:
        return analyse(table, options.but(scheduler=None), None if options.family else like.family, known)
    except InputError:
        return None


def _status(analysis: Analysis, id: str) -> Status:
    return analysis.evidence.judged(id).status if analysis.evidence and id in analysis.frame.checks else "pass"


def _command(analysis: Analysis, options: Options) -> str:
    return command_line(analysis.frame.spec.table.origin.files, options.but(title=None, require=()))


def _robust_remedy(analysis: Analysis, options: Options) -> dict[str, list[Remedy]]:
    if options.method != DEFAULT_METHOD or options.se != "auto" or options.family != analysis.frame.spec.options.family:
        return {}
    text = "The errors have long tails, which are no mistakes. A robust fit gives the far rows less weight."
    command, metric = (
        _command(analysis, options.but(method=RESISTANT_METHOD, crude=False, test=())),
        analysis.validation.train.main,
    )
    return {"normality": [Remedy("a robust fit", "pass", metric, None, None, True, False, text, command)]}


def _worsened(runs: _Runs) -> Iterator[str]:
    for id in runs.run.frame.checks if runs.run.evidence and runs.run is not runs.base else ():
        assert runs.run.evidence
        check, was = runs.run.evidence.judged(id), _status(runs.base, id)
        if (
            check.status in ("warn", "fail")
            and was not in (check.status, "fail")
            and not (check.handled or check.incidental)
        ):
            yield f"the check on {check.title.lower()} then {check.status}s"


def _recommendation(runs: _Runs) -> Recommendation:
    changes, options, before, after = runs.proposal.changes, runs.proposal.options, runs.error(runs.base), runs.after
    text = f"Try {listed((change.description for change in changes), 12)}. Held-out {METRIC_LABELS[runs.metric]} "
    if runs.run is runs.base:
        text += f"is then {number(after)}, which is not comparable with this report's."
    else:
        text += f"goes from {number(before)} to {number(after)}"
        text += ", both without the rows set aside" * any("influence" in change.checks for change in changes)
        text += f", on a sample of {runs.run.rows.n:,} rows." if runs.on_sample else "."
        text += " It predicts no better, but suits the data better." * bool(after > before)
    text += f" But {worse}." if (worse := listed(_worsened(runs))) else ""
    reasons = tuple(f"{sentence(change.description)}: {change.reason}." for change in changes)
    return Recommendation(
        given_options(options), _command(runs.run, options), reasons, runs.metric, before, after, text
    )

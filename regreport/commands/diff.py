"""What changed between two reports, and whether it is more than sampling noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from scipy import special

from regreport.commands.loading import saved_encoding
from regreport.errors import InputError
from regreport.explain.monitoring import shift_clause, shift_findings
from regreport.inference.covariance import ErrorRoot
from regreport.inference.shift import shifts
from regreport.results.base import FORMAT_VERSION, Finding, Note, Verdict
from regreport.results.codec import as_read_back
from regreport.results.model import Variable
from regreport.results.others import Diff, Fitted, InputShift, Shift, StatusChange
from regreport.results.report import METRIC_LABELS, Coefficient, Report
from regreport.wording import count, exact, listed, number, p_clause, quoted

TYPICAL = "Typical prediction"
HELD_OUT = "Held-out"


@dataclass(frozen=True)
class _Estimate:
    value: float | None
    error: float | None = None
    df: float = np.inf
    # It measures held-out errors, whose fall is no reason for alarm.
    is_loss: bool = False


def diff(old: Report, new: Report, alpha: float = 0.05, gate: bool = False) -> Diff:
    """`gate` refuses reports that cannot be tested, so that a gate never passes for want of evidence."""
    _check_comparable(old, new)
    pairs = _paired_coefficients(old, new)
    overall = dict(_overall(old, new))
    family = sum(a.error is not None and b.error is not None for a, b in (*pairs.values(), *overall.values()))
    if gate and not family:
        raise InputError("These reports have no figure with a standard error, so drift cannot be told from noise.")
    coefficients = [_shift(name, *pair, family, alpha) for name, pair in pairs.items()]
    fit = [_shift(name, *pair, family, alpha) for name, pair in overall.items()]
    statuses = [{check.title: check.status for check in report.checks} for report in (old, new)]
    checks = tuple(
        StatusChange(title, statuses[0].get(title), statuses[1].get(title)) for title in statuses[0] | statuses[1]
    )
    columns, drifted = tuple(_column_changes(old, new)), [shift for shift in (*coefficients, *fit) if shift.drifted]
    inputs = shifts(old.distributions, new.distributions, alpha)
    result = Diff(
        format_version=FORMAT_VERSION,
        kind="diff",
        title=f"What changed in the model of {new.model.target}",
        verdict=_verdict(drifted, family, checks, columns, inputs),
        drifted=bool(drifted),
        coefficients=tuple(coefficients),
        fit=tuple(fit),
        checks=checks,
        columns=columns,
        notes=tuple(_notes(old, new, family, alpha)),
        old=Fitted.of(old),
        new=Fitted.of(new),
        inputs=inputs,
    )
    return as_read_back(result)


def _check_comparable(old: Report, new: Report) -> None:
    a, b = old.model, new.model
    for what, first, second in (
        ("targets", a.predictor.response.name, b.predictor.response.name),
        ("families", a.family, b.family),
        ("events", a.event, b.event),
        ("classes", *(", ".join(model.classes or ()) for model in (a, b))),
        ("exposures", a.exposure or "none", b.exposure or "none"),
        ("intercepts", *("an intercept" if model.intercept else "none" for model in (a, b))),
    ):
        if first != second:
            raise InputError(
                f"The reports cannot be compared: their {what} differ ({quoted(str(first))} and {quoted(str(second))})."
            )
    for name, level in a.predictor.references.items():
        if (other := b.predictor.references.get(name, level)) != level:
            raise InputError(
                f"The reports cannot be compared: the reference level of {name} is {quoted(level)} in one and "
                f'{quoted(other)} in the other. Fit both with the same --reference "{name}=LEVEL".'
            )


def _coefficients(report: Report) -> dict[str, _Estimate]:
    def error(c: Coefficient) -> float | None:
        if c.std_error is None or c.hc3_std_error is None:
            return None
        # On a level with few rows, HC3 can be far too small by chance.
        return max(c.std_error, c.hc3_std_error)

    df = report.model.predictor.df or np.inf
    return {c.name: _Estimate(c.estimate, error(c), df) for c in report.coefficients}


def _paired_coefficients(old: Report, new: Report) -> dict[str, tuple[_Estimate, _Estimate]]:
    """A term that only one model has counts as zero in the other. What that changes the meaning of goes untested."""
    before, after = _coefficients(old), _coefficients(new)
    sources = [_term_columns(report) for report in (old, new)]
    lone = {term: columns for each in sources for term, columns in each.items() if not all(term in s for s in sources)}
    moved = _relearnt(old, new)
    touched = set[str]().union(*lone.values(), *(variable.expression.columns for variable in moved))
    pairs = {}
    for name, term in {c.name: c.term for report in (old, new) for c in report.coefficients}.items():
        a, b = before.get(name, _Estimate(None)), after.get(name, _Estimate(None))
        if term in lone:
            a, b = (_absent(b), b) if a.value is None else (a, _absent(a))
        elif (lone or moved) and (term not in sources[0] or sources[0][term] & touched):
            a, b = _Estimate(a.value), _Estimate(b.value)
        pairs[name] = a, b
    return pairs


def _relearnt(old: Report, new: Report) -> list[Variable]:
    """The variables whose knots or scales came out otherwise, so that their coefficients mean something else."""
    before = {variable.name: variable for variable in old.model.predictor.variables}
    shared = (v for v in new.model.predictor.variables if v.name in before)
    return [v for v in shared if (v.knots, v.expression) != (before[v.name].knots, before[v.name].expression)]


def _absent(present: _Estimate) -> _Estimate:
    """Selection drops a term anywhere within about two standard errors of zero."""
    return _Estimate(0.0, present.error and 2 * present.error, present.df)


def _term_columns(report: Report) -> dict[str, set[str]]:
    variables = {variable.name: variable.expression.columns for variable in report.model.predictor.variables}
    terms = report.model.predictor.terms
    return {term.name: {column for name in term.variables for column in variables.get(name, ())} for term in terms}


def _overall(old: Report, new: Report) -> Iterator[tuple[str, tuple[_Estimate, _Estimate]]]:
    a, b = old.model.predictor, new.model.predictor
    # The intercept is far from the data, and so a poor guide to a shift in the overall level.
    if not new.model.classes and not (old.model.se and new.model.se):
        yield TYPICAL, _untested_predictions(old, new)
    elif not new.model.classes and (a.variables, a.terms) == (b.variables, b.terms):
        yield TYPICAL, (_prediction(old, a.means), _prediction(new, a.means))
    # Where the coefficients have no test, the held-out error has more to carry.
    untested = not (old.model.se and new.model.se)
    # One model may be scored on a transformed target, and the other in the target's own units.
    for metric in new.validation.train.names if (a.bias is None) == (b.bias is None) else ():
        pair = _held_out(old, metric, untested), _held_out(new, metric, untested)
        yield f"{HELD_OUT} {METRIC_LABELS[metric]}", pair
    for name, field in (
        ("R²", "r2"),
        ("McFadden's R²", "mcfadden_r2"),
        ("Deviance explained", "deviance_explained"),
        ("Dispersion", "dispersion"),
        ("θ", "theta"),
        ("Event rate", "base_rate"),
        ("Rows fitted", "n"),
    ):
        if getattr(new.fit, field) is not None:
            yield name, (_Estimate(getattr(old.fit, field)), _Estimate(getattr(new.fit, field)))


def _prediction(report: Report, row: tuple[float, ...]) -> _Estimate:
    predictor = report.model.predictor
    x = np.subtract(row, predictor.centre)
    value = float(x @ predictor.weights)
    if not (errors := ErrorRoot.of(predictor)) or predictor.mean_error is None:
        return _Estimate(value)
    root = errors.whole
    here, at_mean = (np.linalg.norm(point @ root) for point in (x, np.subtract(predictor.means, predictor.centre)))
    # The saved covariance may be the classical one, so it is widened by as much as robust errors are at the mean.
    widening = max(predictor.mean_error / at_mean, 1.0) if at_mean else 1.0
    return _Estimate(value, float(here * widening), predictor.df or np.inf)


def _untested_predictions(old: Report, new: Report) -> tuple[_Estimate, _Estimate]:
    """Where a model has no covariance, what it must extrapolate is as unsure as its weights."""
    a, b = old.model.predictor, new.model.predictor
    means = dict(zip(saved_encoding(old.model).names, a.means, strict=False))
    row = np.array([means.get(name, own) for name, own in zip(saved_encoding(new.model).names, b.means, strict=False)])
    before, after = (float(np.subtract(x, p.centre) @ p.weights) for x, p in ((a.means, a), (row, b)))
    if a.mean_error is None or b.mean_error is None or _relearnt(old, new):
        return _Estimate(before), _Estimate(after)
    errors = ErrorRoot.of(b)
    slack = b.slack or (np.linalg.norm(errors.whole, axis=1) if errors else np.abs(b.weights) / 2)
    stretch = np.linalg.norm((row - b.means) * slack)
    return _Estimate(before, a.mean_error, old.fit.n - 1), _Estimate(
        after, np.hypot(b.mean_error, stretch), new.fit.n - 1
    )


def _held_out(report: Report, metric: str, untested: bool) -> _Estimate:
    """Tested only on independent, unweighted rows, where its standard error is known."""
    validation, model = report.validation, report.model
    held, value = validation.held_out, getattr(validation.held_out, metric, None)
    rows = min(held.n, report.data.rows_used) if held else 0
    if not held or value is None or model.se == "hac" or model.cluster or model.weights or rows < 10:
        return _Estimate(value)
    if metric == "mae" and held.mse is not None and held.main == "rmse":
        return _Estimate(value, np.sqrt(max(held.mse - value**2, 0) / rows) or None, rows - 1, True)
    return _Estimate(value, validation.loss_std_error if untested and metric == held.main else None, rows - 1, True)


def _shift(name: str, old: _Estimate, new: _Estimate, family: int, alpha: float) -> Shift:
    shift = Shift(name, old.value, new.value)
    if old.value is None or new.value is None or old.error is None or new.error is None:
        return shift
    # Perfect fits have no sampling error, only rounding.
    error = np.hypot(old.error, new.error) or 1e-9 * max(abs(old.value), abs(new.value), 1e-6)
    statistic = (new.value - old.value) / error
    p_value = min(1.0, 2 * special.stdtr(min(old.df, new.df), -abs(statistic)) * family)
    drifted = p_value < alpha and (not new.is_loss or statistic > 0)
    return msgspec.structs.replace(shift, statistic=statistic, p_value=p_value, drifted=bool(drifted))


def _column_changes(old: Report, new: Report) -> Iterator[str]:
    before, after = ({column.name: column.role for column in report.data.columns} for report in (old, new))
    for name in before | after:
        if name not in before or name not in after:
            yield f"The column {name} is {'new' if name in after else 'gone'}."
        elif before[name] != after[name] and {before[name], after[name]} != {"unused", "excluded"}:
            yield f"{name} was {before[name]} and is now {after[name]}."
    levels = [{v.name: v.levels for v in report.model.predictor.variables if v.levels} for report in (old, new)]
    for name in (name for name in levels[0] if name in levels[1]):
        for verb, (a, b) in (("gained", levels), ("lost", levels[::-1])):
            if changed := [level for level in b[name] if level not in a[name]]:
                yield f"{name} {verb} the level{'s' * (len(changed) > 1)} {listed(changed)}."


def _notes(old: Report, new: Report, family: int, alpha: float) -> Iterator[Note]:
    if [term.name for term in old.terms] != [term.name for term in new.terms]:
        yield Note(
            "warning",
            "The models have different terms, which alone can move those they share. A missing one counts as 0.",
        )
    if moved := listed(variable.name for variable in _relearnt(old, new)):
        yield Note("warning", f"Each model took {moved} from its own rows, so those coefficients are not tested.")
    if old.model.method != new.model.method:
        yield Note("warning", f"One report used {old.model.method} and the other {new.model.method}.")
    if not (old.distributions and new.distributions):
        yield Note(
            "info",
            "A report of format version 1 does not say how its inputs were spread. Fit it again to compare them.",
        )
    if old.data.sha256 == new.data.sha256:
        yield Note("info", "Both reports were made from the same data.")
    if family and not new.model.classes:
        scale = f" It is in {new.model.effect_scale}." if new.model.effect_scale else ""
        yield Note(
            "info", f"The typical prediction is each model's for the same row: the old data's average one.{scale}"
        )
    if family:
        yield Note(
            "info",
            f"The tests cover {count(family, 'figure')}, with a {exact(100 * alpha, 8)}% chance of any false alarm.",
        )
        text = (
            "The tests assume independent samples. If the new data are the old with rows appended, they are too "
            "cautious and can miss a change: fit the new rows alone to test those."
        )
        yield Note("info", text)


def _verdict(
    drifted: list[Shift],
    family: int,
    checks: tuple[StatusChange, ...],
    columns: tuple[str, ...],
    inputs: Sequence[InputShift],
) -> Verdict:
    moved, findings = shift_clause(inputs), shift_findings(inputs)
    findings += [
        Finding(
            "fail",
            f"{shift.name} went from {number(shift.old)} to {number(shift.new)} (adjusted {p_clause(shift.p_value)}).",
        )
        for shift in sorted(drifted, key=lambda shift: -abs(shift.statistic or 0))[:8]
    ]
    findings += [Finding("warn", f"The {c.title.lower()} check now fails.") for c in checks if c.new == "fail" != c.old]
    findings += [Finding("warn", text) for text in columns[:5]]
    if drifted:
        return Verdict(
            "fail",
            f"Drift: {listed((shift.name for shift in drifted), 3)} moved beyond sampling noise."
            + f" In the data, {moved}." * bool(moved),
            tuple(findings),
        )
    if moved:
        model = "the model shows no drift" if family else "the models could not be tested"
        return Verdict("warn", f"In the data, {moved}, though {model}.", tuple(findings))
    if not family:
        return Verdict(
            "warn", "These fits have no standard errors, so their changes are shown but not tested.", tuple(findings)
        )
    return Verdict(
        "warn" if findings else "pass", "No drift: nothing tested moved beyond sampling noise.", tuple(findings)
    )

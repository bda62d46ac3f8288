"""Several methods on the very same splits, ranked with the uncertainty of their differences."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regreport import __version__
from regreport.advice.analysis import framed
from regreport.commands.tables import model_table
from regreport.design.formula import written
from regreport.design.specification import chooses_columns, specify
from regreport.engine.summaries import Array, total
from regreport.engine.table import Table
from regreport.errors import InputError
from regreport.estimators import DEFAULT_METHOD, METHODS
from regreport.estimators.frame import ModelFrame, alone_in_their_level, suits, why_unfit
from regreport.explain.ledger import data_of, model_columns
from regreport.explain.notes import data_notes
from regreport.explain.plots import ranking
from regreport.families.targets import with_family
from regreport.options import Options, command_line, for_method
from regreport.progress import tracked
from regreport.reading.sources import Source
from regreport.results.base import FORMAT_VERSION, Finding, Note, Status, Verdict
from regreport.results.codec import as_read_back
from regreport.results.others import Comparison, Contender
from regreport.results.report import METRIC_LABELS, Metrics
from regreport.validation.folds import Folds
from regreport.validation.methods import folds_for, splits_for, training_frame
from regreport.validation.metrics import BASELINE, Errors
from regreport.validation.scoring import Scored, metrics_of, pooled, score
from regreport.validation.splits import DEFAULT_FOLDS, PIECES, TEST, TRAIN, UNUSED, VALIDATION, Scheme, Split
from regreport.validation.tuning import Tuned, tune
from regreport.wording import count, listed, number, percent, quoted, visible

_HIGHER_IS_BETTER = ("r2", "auc", "accuracy")
# Unless they are asked for by name, exact absolute-loss fits are skipped on data larger than this.
_ABSOLUTE_LOSS_CELLS = 2_000_000


@dataclass(frozen=True)
class _Round:
    """One partition: its splits' scores, and each method's tuned model in each."""

    scored: list[Scored]
    tuned: list[list[Tuned]]
    role: int


def compare(sources: Sequence[Source], options: Options, asked: Sequence[str], metric: str | None) -> Comparison:
    with model_table(sources, options) as table:
        return _comparison(table, options, asked, metric)


def _comparison(table: Table, options: Options, asked: Sequence[str], metric: str | None) -> Comparison:
    spec, family = with_family(specify(table, options))
    metric = metric or family.metrics[0]
    if metric not in family.metrics:
        choices = listed(family.metrics, last="or")
        raise InputError(f"--metric for {family.name} models is {choices}, not {quoted(metric)}.")
    everything, rows, _ = framed(spec, family)
    if options.no_row_data and len(revealing := alone_in_their_level(everything)):
        everything, rows, _ = framed(spec, family, revealing)
    scheme = splits_for(everything, PIECES)
    frame = training_frame(everything, scheme)
    methods, notes = _methods(frame, asked, scheme)
    rounds = [_round(frame, scheme, i, methods) for i in tracked(range(len(scheme.partitions)), "Repeating")]
    errors: Errors | None = total(pooled(each.scored, each.role) for each in rounds)
    if not errors or any(getattr(errors.metrics(i), metric) is None for i in range(len(methods))):
        raise InputError(
            f"{METRIC_LABELS[metric]} is undefined on the held-out rows. Choose another --metric or split."
        )
    contenders = _contenders(frame, methods, rounds, errors, metric)
    recommended = min(
        (c for c in contenders if c.as_good_as_best), key=lambda c: (c.coefficients, _plainness(c.method))
    )
    test = _test_metrics(frame, scheme, recommended.method)
    if unscored := sum(split.unscored for each in rounds for split in each.scored):
        text = (
            f"{count(unscored, 'held-out row')} had a level that no training row had. No method is scored on such rows."
        )
        notes.append(Note("info", text))
    comparison = Comparison(
        format_version=FORMAT_VERSION,
        kind="comparison",
        version=__version__,
        title=visible(options.title or f"Which method predicts {spec.target} best"),
        command=command_line(
            table.origin.files, options, "compare", {"--methods": ",".join(asked), "--metric": metric}
        ),
        verdict=_verdict(frame, contenders, recommended, metric, errors, methods, test),
        data=data_of(table, rows.used, model_columns(frame, frame.encoding, {})),
        family=family.name,
        metric=metric,
        description=_description(scheme),
        methods=tuple(contenders),
        recommended=recommended.method,
        test=test,
        notes=(*(Note("warning", text) for text in scheme.leaks), *data_notes(frame, rows), *notes),
        plots=(ranking(contenders, metric),),
    )
    return as_read_back(comparison)


def _plainness(method: str) -> int:
    return ["baseline", *METHODS].index(method)


def _methods(frame: ModelFrame, asked: Sequence[str], scheme: Scheme) -> tuple[list[str], list[Note]]:
    methods, notes = [], []
    training_rows = frame.census.n if scheme.single else frame.census.n * (DEFAULT_FOLDS - 1) // DEFAULT_FOLDS
    usual = [name for name, traits in METHODS.items() if not traits.resists]
    for method in [name for name in asked if name != "baseline"] if asked else usual:
        reason = why_unfit(frame, method, training_rows)
        if reason and asked:
            raise InputError(reason)
        if (
            not (asked or reason)
            and METHODS[method].absolute_loss
            and frame.census.n * frame.coefficients > _ABSOLUTE_LOSS_CELLS
        ):
            reason = "It is slow on data of this size; name it in --methods to include it."
        if not reason:
            methods.append(method)
        elif suits(frame.family, METHODS[method]):
            notes.append(Note("info", f"{method} was not run. {reason}"))
    return methods, notes


def _training_only(split: Split) -> Split:
    return Split(split.name, np.where(split.roles == TRAIN, TRAIN, UNUSED))


def _tuned(frame: ModelFrame, folds: Folds, split: Split, name: str) -> Tuned:
    """Tuned inside the training rows, so that the rows that rank the methods favour none."""
    method = frame.method(for_method(frame.spec.options, name))
    return tune(method, folds, _training_only(split), method.rule(has_validation_part=False))


def _round(frame: ModelFrame, scheme: Scheme, index: int, methods: Sequence[str]) -> _Round:
    folds, splits = folds_for(frame, scheme, index)
    role = VALIDATION if splits[0].has(VALIDATION) else TEST
    if scheme.single and role == TEST:
        # The test part may not choose, so the methods are ranked inside the training rows.
        splits = folds.inner_splits(splits[0].roles == TRAIN, DEFAULT_FOLDS, TEST)
    if not splits:
        raise InputError("There are too few rows to compare methods on.")
    jobs = [(split, name) for split in splits for name in methods]
    flat = [_tuned(frame, folds, split, name) for split, name in tracked(jobs, "Comparing")]
    tuned = [flat[i * len(methods) : (i + 1) * len(methods)] for i in range(len(splits))]
    params = [np.array([each.params for each in row]).reshape(len(row), frame.parameters.size).T for row in tuned]
    return _Round(score(folds, splits, params, [role], by_piece=True), tuned, role)


def _losses(errors: Errors, metric: str, models: int) -> Array:
    """The metric for every model, signed so that lower is better."""
    values = np.array([getattr(errors.metrics(i), metric) for i in (*range(models - 1), BASELINE)], float)
    return -values if metric in _HIGHER_IS_BETTER else values


def _gap_variances(each: _Round, metric: str, models: int, best: int) -> Array:
    """A jackknife over ten groups of held-out rows, which keeps clusters and stretches of time together."""
    pieces: dict[int, Errors] = total({piece: e} for split in each.scored for (_, piece), e in split.errors.items())
    if len(pieces or ()) < 2:
        return np.full(models, np.nan)
    losses = np.array([_losses(total(e for other, e in pieces.items() if other != p), metric, models) for p in pieces])
    variances: Array = np.nanvar(losses - losses[:, [best]], axis=0) * (len(pieces) - 1)
    return variances


def _contenders(
    frame: ModelFrame, methods: Sequence[str], rounds: Sequence[_Round], errors: Errors, metric: str
) -> list[Contender]:
    names = [*methods, "baseline"]
    losses = _losses(errors, metric, len(names))
    best = int(losses.argmin())
    # Repeats reuse the same rows, so they do not shrink the uncertainty.
    spreads = np.sqrt(np.mean([_gap_variances(each, metric, len(names), best) for each in rounds], axis=0))
    contenders = []
    for i, name in enumerate(names):
        fits = [row[i] for each in rounds for row in each.tuned] if name != "baseline" else []
        kept = Counter(
            term for fit in fits for term in frame.encoding.spans if fit.params[frame.parameters.span(term)].any()
        )
        gap = losses[i] - losses[best]
        contenders.append(
            Contender(
                method=name,
                metrics=errors.metrics(BASELINE if name == "baseline" else i),
                difference=gap,
                std_error=spreads[i],
                as_good_as_best=bool(gap <= np.nan_to_num(spreads[i]) + 1e-9 * abs(losses[best])),
                coefficients=float(np.mean([np.count_nonzero(fit.params) for fit in fits]))
                if fits
                else float(np.count_nonzero(frame.parameters.column_of == 0)),
                kept={term: kept[term] / len(fits) for term in frame.encoding.spans} if fits else {},
                command=_command(frame, name),
            )
        )
    return sorted(
        contenders, key=lambda c: (round((c.difference or 0) / (abs(losses[best]) or 1), 9), _plainness(c.method))
    )


def _command(frame: ModelFrame, method: str) -> str:
    """The command that fits the method on all rows."""
    spec = frame.spec
    options = for_method(spec.options, DEFAULT_METHOD if method == "baseline" else method)
    splitters = [spec.steering[option] for option in ("split_column", "fold_column") if option in spec.steering]
    if chooses_columns(options):
        options = options.but(drop=(*options.drop, *splitters))
    if method == "baseline":
        options = options.but(
            formula=written(spec.formula.response, [], True),
            target=None,
            predictors=(),
            reference=(),
            no_intercept=False,
        )
    options = options.but(
        split=None, repeats=1, split_column=None, fold_column=None, window=None, period=None, title=None
    )
    return command_line(spec.table.origin.files, options)


def _test_metrics(frame: ModelFrame, scheme: Scheme, method: str) -> Metrics | None:
    """The recommended method alone is scored on rows that played no part in recommending it."""
    first = scheme.partitions[0].splits[0]
    if not (first.has(TEST) and (scheme.single or first.has(VALIDATION))):
        return None
    scored = []
    for index in range(len(scheme.partitions)):
        folds, splits = folds_for(frame, scheme, index)
        none = np.zeros((frame.parameters.size, 0))
        params = [none if method == "baseline" else _tuned(frame, folds, split, method).params for split in splits]
        scored += score(folds, splits, params, [TEST])
    return metrics_of(pooled(scored, TEST), BASELINE if method == "baseline" else 0)


def _description(scheme: Scheme) -> str:
    if scheme.partitions[0].splits[0].has(VALIDATION):
        return f"the validation rows of {scheme.description}"
    return f"cross-validation inside the training rows of {scheme.description}" if scheme.single else scheme.description


def _verdict(
    frame: ModelFrame,
    contenders: Sequence[Contender],
    recommended: Contender,
    metric: str,
    errors: Errors,
    methods: Sequence[str],
    test: Metrics | None,
) -> Verdict:
    best, label = contenders[0], METRIC_LABELS[metric]

    def figure(contender: Contender) -> str:
        return f"{label} {number(getattr(contender.metrics, metric))}"

    size = f"about {count(round(recommended.coefficients), 'coefficient')}"
    if recommended is best:
        text = f"{best.method} has the best held-out {figure(best)}, with {size}, and no simpler model comes close."
    else:
        text = (
            f"{best.method} has the best held-out {figure(best)}. {recommended.method}, with {figure(recommended)} "
            f"and {size}, is within one standard error of it and the simplest that is."
        )
    findings = [Finding("try", text, recommended.command)]
    if test:
        text = (
            f"On the test rows, which chose nothing, {recommended.method} has {label} {number(getattr(test, metric))}."
        )
        findings.append(Finding("pass", text))
    shares = errors.worst.loss[: len(methods)] / errors.loss[: len(methods)] * frame.spec.options.repeats
    if len(methods) and shares.max() > max(0.2, 25 * frame.spec.options.repeats / errors.n):
        at, origin, options = int(shares.argmax()), frame.spec.table.origin, frame.spec.options
        key = origin.row_key(errors.worst.row[at])
        text = (
            f"Row {key} alone makes up about {percent(min(shares[at], 1), 2)} of {methods[at]}'s "
            "held-out loss, so it drives the spread. Check it."
        )
        without = options.but(exclude_rows=(*options.exclude_rows, key))
        findings.append(Finding("warn", text, command_line(origin.files, without, "compare")))
    if recommended.method == "baseline":
        return Verdict("warn", "No method predicts clearly better than guessing the average.", tuple(findings))
    status: Status = "warn" if findings[-1].status == "warn" else "pass"
    return Verdict(
        status, f"Use {recommended.method}: it is the simplest model that is as good as the best.", tuple(findings)
    )

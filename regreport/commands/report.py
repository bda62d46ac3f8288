"""Putting one analysis together as a Report."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from regreport import __version__
from regreport.advice.analysis import Analysis, analysed
from regreport.advice.imputed import imputed
from regreport.advice.intervals import Calibrated, calibrated
from regreport.advice.recommendation import Advice, advise
from regreport.advice.sensitivity import influential_rows
from regreport.checks.evidence import gather_evidence, run_check
from regreport.commands.saving import live_encoding, saved_model, with_absorbed
from regreport.design.batches import Design
from regreport.design.encoding import Encoding
from regreport.design.labels import labels_of
from regreport.design.rows import without_excluded
from regreport.design.specification import specify
from regreport.engine.table import Table, code_notes
from regreport.engine.triangle import Solution
from regreport.estimators.frame import refitted
from regreport.explain.answer import answer
from regreport.explain.effect_plots import CURVE_ROWS, curves, effects_plot, importance_plot
from regreport.explain.effect_words import Words
from regreport.explain.effects import importance, links, predictions_of
from regreport.explain.instruments import instrumentation, with_robust_sets
from regreport.explain.ledger import data_of, hash_of_rows, model_columns
from regreport.explain.notes import data_notes, error_notes, model_notes, panel_notes, quotable_columns, relations
from regreport.explain.paragraphs import paragraphs
from regreport.explain.penalty import penalty
from regreport.explain.plots import as_metric, report_plots
from regreport.explain.sentences import with_sentences
from regreport.explain.verdict import differing_under_hc3, doubts, verdict
from regreport.families.base import Family
from regreport.families.parameters import Parameters
from regreport.families.targets import with_family
from regreport.inference.coefficients import tested_coefficients, untested_coefficients, untested_terms
from regreport.inference.crude import crude_coefficients
from regreport.inference.goodness import fit_statistics, untested_statistics
from regreport.inference.hypotheses import hypothesis
from regreport.inference.identification import Confounded, confounded, untestable
from regreport.inference.means import means_and_contrasts
from regreport.inference.shift import distributions
from regreport.inference.tests import term_tests
from regreport.options import Options, command_line
from regreport.results.base import FORMAT_VERSION
from regreport.results.codec import as_read_back
from regreport.results.labels import Labels
from regreport.results.report import Coefficient, Report, Selection, Validation
from regreport.validation.held_out import GUESSED, PREDICTED, loss_error, median_error
from regreport.validation.intervals import Intervals
from regreport.wording import visible

_OF_ONE_SET = ("hc3_std_error", "hc3_p_value", "classical_std_error", "classical_p_value")


def make_report(table: Table, options: Options, like: Family | None = None) -> Report:
    # Another model that the advice runs or offers may lack the coefficients that a test names.
    spec, family = with_family(specify(table, options.but(test=())), like)
    analysis = imputed(spec, family) if options.impute else analysed(spec, family)
    advice = Advice() if analysis.pooled else advise(analysis, table)
    if analysis.evidence:
        analysis = replace(analysis, evidence=replace(analysis.evidence, sensitivity=advice.sensitivity))
    frame, evidence, (trainer, params) = analysis.frame, analysis.evidence, analysis.reported
    encoding, sensitivity = trainer.design.encoding, evidence.sensitivity if evidence else ()
    if tested := analysis.tested:
        coefficients = tested_coefficients(frame, tested.fit, tested.covariance, tested.hc3)
        coefficients = with_robust_sets(coefficients[bool(frame.within) :], tested)
        weak = np.array(list(tested.robust_sets), int)
        terms = term_tests(tested.fit, tested.covariance, np.union1d(untestable(frame, tested.fit), weak))
        fit = fit_statistics(frame, tested.fit, tested.covariance)
        if analysis.resistant and evidence:
            kept = untested_statistics(evidence.fit.trainer, params)
            fit = msgspec.structs.replace(fit, r2=kept.r2, sst=None, ssr=None, sse=None, deviance=None)
        if analysis.pooled:
            fit = msgspec.structs.replace(fit, log_likelihood=None, aic=None, bic=None, lr=None, lr_p_value=None)
            coefficients = [msgspec.structs.replace(c, **dict.fromkeys(_OF_ONE_SET)) for c in coefficients]
        solution: Solution | None = tested.fit.design_solution
    else:
        coefficients = untested_coefficients(frame, trainer, params)
        terms, fit = untested_terms(encoding, params), untested_statistics(trainer, params)
        solution = None if frame.traits.penalises else trainer.triangle.solve(trainer.all_columns)
    aliased = relations(trainer, solution) if solution else {}
    if frame.within:
        aliased |= {
            j + 1: f"the absorbed effects explain {encoding.names[j + 1]}"
            for j in frame.within.explained.tolist()
            if j + 1 in aliased
        }
    tangled = confounded(encoding, solution, trainer.all_columns) if solution else []
    coefficients = _without_effects(coefficients, trainer.parameters, tangled)
    fit = msgspec.structs.replace(fit, converged=analysis.converged)
    checks = [
        msgspec.structs.replace(run_check(id, frame.family, evidence), remedies=tuple(advice.remedies.get(id, ())))
        for id in frame.checks
    ]
    notes = [
        *data_notes(frame, analysis.rows),
        *model_notes(analysis, aliased, tangled),
        *panel_notes(analysis, advice),
        *error_notes(analysis),
    ]
    uneven = (
        tested
        and not tested.robust
        and options.se != "auto"
        and any(c.id == "constant_variance" and c.status != "pass" for c in checks)
    )
    doubted = differing_under_hc3(coefficients, options.alpha) if uneven else []
    intervals = calibrated(analysis)
    validation = _validation(analysis, intervals)
    given = labels_of(frame.spec.table, options)
    columns = [
        msgspec.structs.replace(c, label=given[c.name][0], unit=given[c.name][1])
        if c.name in given and c.missing is not None
        else c
        for c in model_columns(frame, encoding, _aliased_terms(encoding, aliased))
    ]
    fitted_rows = analysis.rows.blocks if fit.n == analysis.rows.n else trainer.design.blocks
    report = Report(
        format_version=FORMAT_VERSION,
        kind="report",
        version=__version__,
        title=visible(options.title or f"What goes with {Labels(columns).name(frame.spec.target)}"),
        command=command_line(table.origin.files, options),
        verdict=verdict(
            frame.spec.response.name,
            fit,
            validation,
            checks,
            advice,
            doubted,
            notes,
            code_notes(quotable_columns(frame)),
        ),
        data=data_of(table, analysis.rows.used, columns, hash_of_rows(fitted_rows)),
        imputation=analysis.imputation,
        coefficients=tuple(with_sentences(frame, trainer.parameters, coefficients, tangled, Labels(columns))),
        terms=tuple(terms),
        fit=fit,
        checks=tuple(checks),
        influence=influential_rows(evidence, options.alpha) if evidence and not options.no_row_data else (),
        sensitivity=sensitivity,
        validation=validation,
        selection=_selection(analysis),
        requirements=(),
        notes=tuple(sorted(notes, key=lambda note: note.level != "warning")),
        penalty=penalty(analysis),
        instruments=instrumentation(tested, Labels(columns)) if tested else None,
        distributions=tuple(
            distributions(live_encoding(analysis), frame.spec.response, frame.sample, frame.spec.table.columns, None)
        ),
        recommendation=advice.recommendation,
        model=saved_model(analysis, intervals),
        plots=tuple(report_plots(analysis, Labels(columns))),
    )
    report = _answered(report, analysis, advice, intervals.intervals if intervals else None)
    report = _for_a_paper(report, analysis, options)
    return msgspec.structs.replace(report, model=with_absorbed(report.model, analysis))


def _for_a_paper(report: Report, analysis: Analysis, options: Options) -> Report:
    frame, tested = analysis.frame, analysis.tested
    if tested:
        report = msgspec.structs.replace(
            report,
            hypotheses=tuple(hypothesis(text, tested.fit, predictions_of(analysis, None)[1]) for text in options.test),
            crude=tuple(crude_coefficients(frame, tested.fit, tested.robust)) if options.crude else (),
        )
    report = as_read_back(report)
    excluded = frame.spec.table.rows - without_excluded(frame.spec).summarise(len) if options.exclude_rows else 0
    return msgspec.structs.replace(report, paragraphs=paragraphs(report, options, excluded))


def _validation(analysis: Analysis, intervals: Calibrated | None) -> Validation:
    """With the figures that need the held-out rows themselves."""
    held, validation = analysis.held_out, analysis.validation
    if not held:
        return validation
    if not analysis.frame.family.least_squares:
        validation = msgspec.structs.replace(validation, loss_std_error=loss_error(held, analysis.frame.family))
    if not intervals:
        return validation
    own, guessed = (median_error(held, key) for key in (PREDICTED, GUESSED))
    return msgspec.structs.replace(
        validation, median_error=own, baseline_median_error=guessed, coverage=intervals.coverage
    )


def _answered(report: Report, analysis: Analysis, advice: Advice, intervals: Intervals | None) -> Report:
    predictions, delta = predictions_of(analysis, intervals)
    words, ranked = Words(predictions, Labels(report.data.columns)), importance(analysis, predictions, report.fit)
    found = links(analysis, advice, predictions, delta, words, ranked, intervals, doubts(report, advice))
    means, contrasts = means_and_contrasts(predictions, delta)
    fewer = predictions if len(predictions.rows) <= CURVE_ROWS else predictions_of(analysis, intervals, CURVE_ROWS)[0]
    plots = effects_plot(found, words, delta.alpha), *curves(found, fewer, delta, words), importance_plot(ranked, words)
    report = msgspec.structs.replace(
        report,
        effects=tuple(link.effect for link in found),
        importance=tuple(ranked),
        means=tuple(means),
        contrasts=tuple(contrasts),
        plots=(*filter(None, plots), *report.plots),
    )
    return msgspec.structs.replace(report, answer=answer(report, found, words))


def _without_effects(
    coefficients: Sequence[Coefficient], parameters: Parameters, tangled: Sequence[Confounded]
) -> list[Coefficient]:
    names = {parameters.names[j] for each in tangled for j in parameters.of(np.array(list(each.columns)))}
    blank = {"standardized": None, "marginal_effect": None}
    return [msgspec.structs.replace(c, **blank) if c.name in names else c for c in coefficients]


def _aliased_terms(encoding: Encoding, aliased: dict[int, str]) -> dict[str, str]:
    return {
        name: f"it adds nothing, since {aliased[span.start]}"
        for name, span in encoding.spans.items()
        if all(j in aliased for j in span)
    }


def _selection(analysis: Analysis) -> Selection | None:
    tuned, options = analysis.tuned, analysis.frame.spec.options
    if not tuned or not analysis.frame.traits.selects:
        return None
    steps = tuned.path.steps
    if tuned.curve:
        errors = as_metric(analysis.validation.train.main, tuned.curve.means)
        steps = tuple(msgspec.structs.replace(step, validation_error=errors[i]) for i, step in enumerate(steps, 1))
    return Selection(steps, tuned.terms, tuned.chosen, options.criterion, tuned.rule, _test_coefficients(analysis))


def _test_coefficients(analysis: Analysis) -> tuple[Coefficient, ...] | None:
    """The chosen model fitted afresh on the test rows, which played no part in choosing it."""
    if not (analysis.test_rows and analysis.evidence):
        return None
    encoding = analysis.evidence.fit.encoding
    known = Design(analysis.test_rows.blocks, encoding).where(encoding.knows_levels)
    if not (fit := refitted(analysis.frame, known)):
        return None
    # Without the reference level's rows, the columns that remain would compare with another reference.
    aliased = np.setdiff1d(analysis.evidence.fit.design_solution.columns, fit.design_solution.columns)
    lost = {encoding.term_of[j] for j in aliased if fit.trainer.triangle.spreads[j]}
    evidence = gather_evidence(analysis.frame, fit, judged=False)
    found = tested_coefficients(analysis.frame, fit, evidence.covariance, evidence.hc3)
    return tuple(Coefficient(c.name, c.term) if c.term in lost else c for c in found)

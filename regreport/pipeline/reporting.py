"""Putting one analysis together as a Report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from regreport import __version__
from regreport.checks.registry import run_checks
from regreport.data.census import luckiest
from regreport.data.design import OBSERVED, RESPONSE, Design
from regreport.data.encoding import Encoding
from regreport.data.summaries import Array
from regreport.data.table import Table
from regreport.models.inference import covariance, term_tests
from regreport.models.metrics import LogisticErrors
from regreport.models.training import Trainer
from regreport.options import ABSOLUTE_LOSSES, SELECTIONS, Analysis, command_line
from regreport.pipeline import tables
from regreport.pipeline.analysis import Analysed, analyse, gather_evidence, refitted
from regreport.pipeline.ledger import data_of, model_columns
from regreport.pipeline.notes import data_notes, model_notes, relations
from regreport.pipeline.remedies import with_remedies
from regreport.pipeline.saving import saved_model
from regreport.pipeline.sensitivity import influential_rows, sensitivities
from regreport.pipeline.specification import specify
from regreport.pipeline.verdict import differing_under_hc3, verdict
from regreport.plots import overview
from regreport.plots.diagnostics import POINTS, Diagnostics, roc
from regreport.results.base import FORMAT_VERSION
from regreport.results.codec import settled
from regreport.results.plots import Plot
from regreport.results.report import Coefficient, Report, Selection
from regreport.wording import visible


def make_report(table: Table, options: Analysis) -> Report:
    analysed = analyse(specify(table, options))
    study, evidence, tuned = analysed.study, analysed.evidence, analysed.tuned
    spec, cov = study.spec, None
    if evidence and analysed.has_inference:
        evidence = replace(evidence, sensitivity=sensitivities(analysed, evidence))
        trainer, beta, cov = evidence.fit.trainer, evidence.fit.beta, covariance(evidence.fit, evidence.sums, study.se)
        terms = term_tests(evidence.fit, cov)
        fit = tables.tested_fit(evidence.fit, cov, "weights" in spec.steering)
        aliased = relations(trainer, evidence.fit.solution)
    else:
        assert tuned
        trainer, beta = analysed.trainer, tuned.beta
        terms, fit = tables.untested_terms(study.encoding, beta), tables.fit_of_weights(trainer, beta)
        aliased = (
            relations(trainer, trainer.factor.solve(trainer.all_columns)) if options.method in ABSOLUTE_LOSSES else {}
        )
    checks = with_remedies(analysed, table, run_checks(spec.family, evidence))
    if evidence and cov:
        coefficients = tuple(map(settled, tables.tested_coefficients(study, evidence, cov)))
    else:
        coefficients = tuple(map(settled, tables.plain_coefficients(study, trainer, beta)))
    encoding = trainer.design.encoding
    notes = [*data_notes(study, analysed.rows), *model_notes(analysed, aliased)]
    uneven = study.se == "classical" and any(c.id == "constant_variance" and c.status != "pass" for c in checks)
    doubted = differing_under_hc3(coefficients, options.alpha) if uneven else []
    sensitivity, response = evidence.sensitivity if evidence else (), spec.formula.response.name
    report = Report(
        FORMAT_VERSION,
        "report",
        __version__,
        visible(options.title or f"What goes with {spec.target}"),
        command_line(table.origin.files, options),
        verdict(response, fit, analysed.validation, checks, sensitivity, doubted, notes),
        data_of(table, analysed.rows.n, model_columns(study, encoding, _aliased_terms(encoding, aliased))),
        coefficients,
        tuple(terms),
        fit,
        tuple(checks),
        influential_rows(evidence, options.alpha) if evidence and not options.no_row_data else (),
        sensitivity,
        analysed.validation,
        _selection(analysed),
        (),
        tuple(sorted(notes, key=lambda note: note.level != "warning")),
        saved_model(analysed, trainer, beta, cov),
        tuple(filter(None, _plots(analysed, trainer, beta, coefficients))),
    )
    return settled(report)


def _aliased_terms(encoding: Encoding, aliased: dict[int, str]) -> dict[str, str]:
    return {
        name: f"it adds nothing, since {aliased[span.start]}"
        for name, span in encoding.spans.items()
        if all(j in aliased for j in span)
    }


def _selection(analysed: Analysed) -> Selection | None:
    tuned, options = analysed.tuned, analysed.study.spec.options
    if not tuned or options.method not in SELECTIONS:
        return None
    steps = tuned.path.steps
    if tuned.curve:
        errors = np.sqrt(tuned.curve.means) if analysed.study.family.name == "linear" else tuned.curve.means
        steps = tuple(msgspec.structs.replace(step, validation_error=errors[i]) for i, step in enumerate(steps, 1))
    return Selection(steps, tuned.terms, tuned.chosen, options.criterion, tuned.rule, _test_coefficients(analysed))


def _test_coefficients(analysed: Analysed) -> tuple[Coefficient, ...] | None:
    """The chosen model fitted afresh on the test rows, which played no part in choosing it."""
    if not (analysed.test_rows and analysed.evidence):
        return None
    encoding = analysed.evidence.fit.encoding
    known = Design(analysed.test_rows.blocks, encoding).where(encoding.knows_levels)
    if not (fit := refitted(analysed.evidence.fit, known)):
        return None
    # Without the reference level's rows, the columns that remain would compare with another reference.
    aliased = np.setdiff1d(analysed.evidence.fit.solution.columns, fit.solution.columns)
    lost = {encoding.term_of[j] for j in aliased if fit.trainer.factor.spreads[j]}
    evidence = gather_evidence(analysed.study, fit)
    found = tables.tested_coefficients(analysed.study, evidence, covariance(fit, evidence.sums, evidence.se))
    return tuple(
        Coefficient(c.name, c.term) if c.term in lost else msgspec.structs.replace(c, sentence=None) for c in found
    )


def _plots(
    analysed: Analysed, trainer: Trainer, beta: Array, coefficients: Sequence[Coefficient]
) -> Iterator[Plot | None]:
    study, evidence, tuned = analysed.study, analysed.evidence, analysed.tuned
    options, linear = study.spec.options, study.family.name == "linear"
    diagnostics = Diagnostics(evidence, not options.no_row_data) if evidence else None
    yield overview.effects(coefficients, linear, options.alpha)
    if linear:
        rows = diagnostics.shown if diagnostics else study.sample[luckiest(study.sample, POINTS, options.seed)]
        bias = study.family.bias(trainer.design, beta[:, None])
        predicted = study.family.predicted(trainer.design.encoding.matrix(rows) @ beta, bias)
        name = study.spec.target if study.family.transform else study.spec.formula.response.name
        actual = rows.columns.get(OBSERVED, rows.columns[RESPONSE])
        yield overview.actual_by_predicted(name, actual, predicted, not options.no_row_data)
    else:
        family, model = study.family, beta[:, None]
        errors = evidence.sums.train if evidence and analysed.has_inference else None
        errors = errors or trainer.design.summarise(
            lambda batch: family.scored(batch, (batch.x @ model).T, np.zeros(1))
        )
        assert isinstance(errors, LogisticErrors)
        yield roc(errors)
    if tuned and len(tuned.path) > 1:
        whole = analysed.trainer
        training = whole.deviance_of(tuned.path.betas) / whole.factor.weight / (1 if linear else 2)
        yield overview.error_curve(tuned, training, linear)
        if tuned.path.lambdas is not None:
            yield overview.coefficient_paths(tuned, study.encoding.names, tables.effect_scales(study, whole.factor))
    if diagnostics:
        yield from diagnostics.plots()

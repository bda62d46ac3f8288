"""The layout of one fit's report: in full, and in brief for a terminal."""

from dataclasses import replace

import msgspec

from regreport.estimators import DEFAULT_METHOD
from regreport.render import common
from regreport.render.checks_layout import check_cards, check_lines
from regreport.render.coefficients_layout import brief_coefficients, coefficient_items, instruments_section
from regreport.render.common import plots_of
from regreport.render.document import Document, Figures, Findings, Paragraph, Section, present
from regreport.render.effects_layout import effects_section, means_section, opening
from regreport.render.fit_layout import brief_fit, fit_items, selection_section, validation_items
from regreport.render.paper_layouts import crude_section, hypotheses_section, imputation_section, paragraphs_section
from regreport.render.what_if import what_if_section
from regreport.results.base import Note
from regreport.results.labels import Labels
from regreport.results.report import Report
from regreport.wording import count, listed, number, sentence


def _headed(report: Report) -> Document:
    model, data, labels = report.model, report.data, Labels(report.data.columns)
    method = "" if model.method == DEFAULT_METHOD else f", {model.method}"
    method += f", λ = {number(model.lambda_)}" if model.lambda_ is not None else ""
    target = labels.name(model.predictor.response.name) + (f" = {model.event}" if model.event else "")
    target += f" per {labels.name(model.exposure)}" if model.exposure else ""
    subtitle = (
        f"{sentence(model.family.replace('-', ' '))} regression of {target}{method} · {data.file} · "
        f"{data.rows_used:,} of {count(data.rows_read, 'row')}"
    )
    alerts = common.broken_rules(report.requirements)
    return Document(
        "Regression report", report.title, subtitle, report.verdict, (), opening=opening(report), alerts=alerts
    )


def _asked_for(report: Report) -> list[Section]:
    return [hypotheses_section(report), crude_section(report), imputation_section(report)]


def report_document(report: Report) -> Document:
    sections = present(
        common.requirements_section(report.requirements),
        effects_section(report),
        means_section(report),
        what_if_section(report),
        Section("coefficients", "Coefficients", coefficient_items(report)),
        instruments_section(report),
        *_asked_for(report),
        selection_section(report),
        Section("fit", "Fit", [Figures(plots_of(report, "fit"), fit_items(report))]),
        Section("validation", "Accuracy", validation_items(report)),
        Section("checks", "Checks", check_cards(report)),
        common.notes_section(report.notes),
        paragraphs_section(report),
        common.ledger_section(report.data),
        common.reproduce_section(report.command, report.data),
    )
    return replace(_headed(report), sections=sections, plots=report.plots)


def brief_document(report: Report) -> Document:
    document, findings = _headed(report), report.verdict.findings
    said = {finding.text for finding in findings}
    left_out: dict[str, list[str]] = {}
    # These have no coefficient, but the model uses them.
    used = {*report.model.absorbed, *(report.instruments.instruments if report.instruments else ())}
    for column in (column for column in report.data.columns if column.role == "excluded" and column.name not in used):
        left_out.setdefault(column.reason or "", []).append(column.name)
    notes = [note for note in report.notes if note.text not in said]
    notes += (Note("info", f"Left out {listed(names, 8)}: {reason}.") for reason, names in left_out.items())
    steps = [finding for finding in findings if finding.status == "try"]
    step = Findings(steps) if steps else Paragraph(report.answer.next_step if report.answer else "")
    sections = present(
        common.requirements_section(report.requirements),
        Section("coefficients", "Coefficients", brief_coefficients(report)),
        instruments_section(report),
        *_asked_for(report),
        means_section(report),
        Section("fit", "Fit", brief_fit(report)),
        Section("checks", "Checks", [check_lines(report)]),
        common.notes_section(notes),
        Section("next", "Next step (--full prints the whole report)", [step]),
    )
    verdict = msgspec.structs.replace(report.verdict, findings=tuple(f for f in findings if f not in steps))
    return replace(
        document, sections=sections, verdict=verdict, opening=document.opening and replace(document.opening, tiles=())
    )

"""A report's answer, and the sections that say what goes with the target."""

from collections.abc import Sequence

from regreport.render.common import plots_of
from regreport.render.document import Claim, Claims, Detail, Figures, Item, Opening, Paragraph, Section, Table, Tile
from regreport.results.answers import Effect, Figure
from regreport.results.labels import Labels
from regreport.results.report import Report
from regreport.wording import level, number, p_value, percent

_TRUST = {"pass": "Well", "warn": "With care", "fail": "Not yet", "skipped": "Unknown"}


def _claims(report: Report, effects: Sequence[Effect]) -> Claims:
    return Claims([Claim(effect.sentence, effect.standing if report.model.se else None) for effect in effects])


def opening(report: Report) -> Opening | None:
    if not (answer := report.answer):
        return None
    by_name, status = {effect.name: effect for effect in report.effects}, report.verdict.status
    accuracy = (
        "How often it is right"
        if report.validation.train.accuracy is not None
        else "How far off a prediction usually is"
    )
    trust = _TRUST[status]
    if status == "fail" and any(effect.standing == "firm" for effect in report.effects):
        trust, status = "In part", "warn"
    tiles = [
        Tile(accuracy, answer.typical, answer.accuracy, anchor="section-validation"),
        Tile("How far to trust it", trust, answer.trust, status, "verdict"),
        Tile("The next step", "", answer.next_step, anchor="verdict"),
    ]
    claims = _claims(report, [by_name[name] for name in answer.effects if name in by_name])
    return Opening(answer.headline, claims, answer.remark, plots_of(report, "answer"), tiles)


def _figures_table(report: Report, figures: Sequence[Figure], first: str, p: str | None, title: str = "") -> Table:
    labels, columns = Labels(report.data.columns), {"Estimate": [number(each.estimate) for each in figures]}
    if report.model.se:
        columns["SE"] = [number(each.std_error) for each in figures]
        columns |= {p: [p_value(each.p_value) for each in figures]} if p else {}
        columns[f"{level(report.model.alpha)} low"] = [number(each.ci_low) for each in figures]
        columns["high"] = [number(each.ci_high) for each in figures]
    rows = list(zip((labels.name(each.name) for each in figures), *columns.values(), strict=True))
    return Table((first, *columns), rows, "l" + "r" * len(columns), title)


def effects_section(report: Report) -> Section:
    items: list[Item] = [Figures(plots_of(report, "effects"))] * bool(plots_of(report, "effects"))
    if report.effects:
        about = (
            "A firm effect is clear, and stays so with robust errors, without any suspect rows, and in any recommended "
            "model. A fragile one changes in one of those, or rests on a doubt that its sentence names."
        )
        items += [Paragraph(about)] * bool(report.model.se)
        table = _figures_table(report, report.effects, "Effect of one unit", "p")
        items += [_claims(report, report.effects), Detail("The mean effects as a table", [table])]
    if report.importance:
        labels = Labels(report.data.columns)
        rows = [(labels.name(each.name), percent(each.share)) for each in report.importance]
        items.append(Detail("Each predictor's share", [Table(("Predictor", "Explains"), rows, "lr")]))
    return Section("effects", "Effects", items)


def means_section(report: Report) -> Section:
    if not report.means:
        return Section("means", "Adjusted means", [])
    means = _figures_table(report, report.means, "Level", None, "Averaged over the fitted rows")
    contrasts = _figures_table(report, report.contrasts, "Difference", "Tukey p")
    return Section("means", "Adjusted means", [Figures(plots_of(report, "means")), means, contrasts])

"""The section that says what goes with the target."""

from collections.abc import Sequence

from regreport.render.coefficients_layout import is_clear
from regreport.render.common import plots_of
from regreport.render.document import Bullets, Figures, Item, Paragraph, Section
from regreport.results.report import Coefficient, Report
from regreport.wording import level, listed, p_clause

_MOST_SENTENCES = 6


def effects_section(report: Report) -> Section:
    slopes = [c for c in report.coefficients if abs(c.standardized or 0) > 1e-9 and c.sentence]
    untested = [c.name for c in slopes if c.p_value is None and c.classical_std_error]
    clear = [c for c in slopes if c.name not in untested and (c.p_value is None or is_clear(report, c))]
    items = _of_effects(report) or _of_coefficients(report, clear) or _of_no_single_link(report, clear, untested)
    if untested:
        items.append(Paragraph(f"These data give no valid test of {listed(untested, 4)}."))
    return Section(
        "effects", "Strongest links", [Figures(plots_of(report, "effects"), items)] if items or report.plots else []
    )


def _of_effects(report: Report) -> list[Item]:
    said = [e for e in report.effects if e.standing != "unclear" or (e.estimate and not report.model.se)]
    if not said:
        return []
    about = ["Each holds the other predictors equal."] * (len(report.model.predictor.inputs) > 1)
    about += [f"{level(report.model.alpha)} intervals are in brackets."] * bool(report.model.se)
    sentences = [e.sentence for e in sorted(said, key=lambda e: e.standing == "fragile")[:_MOST_SENTENCES]]
    return [Bullets(sentences), *([Paragraph(" ".join(about))] if about else [])]


def _of_coefficients(report: Report, clear: Sequence[Coefficient]) -> list[Item]:
    """For what has no mean effect, such as a model of classes."""
    lone = report.model.predictor.lone_terms
    strongest = sorted((c for c in clear if c.term in lone), key=lambda c: -abs(c.standardized or 0))
    return [Bullets([c.sentence or "" for c in strongest[:_MOST_SENTENCES]])] if strongest else []


def _of_no_single_link(report: Report, clear: Sequence[Coefficient], untested: Sequence[str]) -> list[Item]:
    alpha, fit, target = report.model.alpha, report.fit, report.model.target
    overall = next((p for p in (fit.f_p_value, fit.wald_p_value, fit.lr_p_value) if p is not None), 1.0)
    if linked := [term.name for term in report.terms if term.p_value is not None and term.p_value < alpha]:
        return [Paragraph(f"{target} is clearly linked with {listed(linked, 5)}, each taken as a whole.")]
    if clear or (untested and not any(c.standardized and c.p_value for c in report.coefficients)):
        return []
    if overall < alpha:
        text = f"Together the predictors are clearly linked with {target} ({p_clause(overall)})"
        return [Paragraph(f"{text}, but none stands out from the others.")]
    return [Paragraph(f"No predictor{' that can be tested' * bool(untested)} shows a clear link with {target}.")]

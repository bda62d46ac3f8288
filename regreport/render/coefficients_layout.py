"""The tables of a report's coefficients and terms."""

from collections.abc import Sequence

from regreport.render.document import Detail, Item, Paragraph, Table
from regreport.results.model import Model
from regreport.results.report import RATIO_LABELS, Coefficient, Report
from regreport.wording import level, listed, number, p_value, sentence


def is_clear(report: Report, coefficient: Coefficient) -> bool:
    return coefficient.p_value is not None and coefficient.p_value < report.model.alpha


def coefficient_table(report: Report, coefficients: Sequence[Coefficient], title: str = "") -> Table:
    model = report.model
    columns = {"Estimate": [number(c.estimate) for c in coefficients]}
    if model.se:
        columns["SE"] = [number(c.std_error) for c in coefficients]
        columns["t" if _uses_t(report) else "z"] = [statistic_text(c.statistic) for c in coefficients]
        if _own_df(report):
            columns["df"] = [number(c.df, 3) for c in coefficients]
        columns["p"] = [p_value(c.p_value) for c in coefficients]
        columns[f"{level(model.alpha)} low"] = [number(c.ci_low) for c in coefficients]
        columns["high"] = [number(c.ci_high) for c in coefficients]
    columns["Std."] = [_fixed(c.standardized) for c in coefficients]
    if model.se_reason and model.se != "classical":
        columns["Classical SE"] = [number(c.classical_std_error) for c in coefficients]
        columns["Classical p"] = [p_value(c.classical_p_value) for c in coefficients]
    elif (
        not model.se_reason
        and model.se == "classical"
        and any(c.id == "constant_variance" and c.status in ("warn", "fail") for c in report.checks)
    ):
        columns["HC3 SE"] = [number(c.hc3_std_error) for c in coefficients]
        columns["HC3 p"] = [p_value(c.hc3_p_value) for c in coefficients]
    rows = list(zip((c.name for c in coefficients), *columns.values(), strict=True))
    strong = frozenset(i for i, c in enumerate(coefficients) if is_clear(report, c))
    return Table(("Coefficient", *columns), rows, "l" + "r" * len(columns), title, strong)


def _own_df(report: Report) -> bool:
    return bool(report.model.se_reason) and report.model.se in ("cluster", "hac")


def _uses_t(report: Report) -> bool:
    return bool(report.model.predictor.df) or _own_df(report)


def _errors(model: Model) -> str:
    kinds = {"hac": "serial-robust", "cluster": f"{model.cluster}-clustered", "classical": "classical"}
    if model.se not in kinds:
        return f"robust ({model.se_estimator or str(model.se).upper()})"
    return kinds[model.se] + (f" ({model.se_estimator})" if model.se_estimator else "")


def _has(records: Sequence[object], key: str) -> bool:
    return any(getattr(record, key) is not None for record in records)


def statistic_text(value: float | None) -> str:
    return number(value) if value is None or abs(value) >= 1000 else f"{value:.2f}"


def _fixed(value: float | None) -> str:
    return number(value) if not value or abs(value) >= 1000 else f"{value:.3f}"


def coefficient_items(report: Report) -> list[Item]:
    model, coefficients = report.model, report.coefficients
    about = f"Estimated by {model.estimator}"
    about += f", with {model.weights} as {model.weight_kind or 'precision'} weights" if model.weights else ""
    about += f", in {model.effect_scale}" if model.effect_scale else ""
    if model.se:
        errors = _errors(model)
        about += (
            f", with {errors} standard errors{f', since {model.se_reason}' if model.se_reason else ''}. Names in bold "
            f"have p below {model.alpha:g}"
        )
        about += "; after selection, p-values are descriptive" if report.selection else ""
    items: list[Item] = [
        Paragraph(about + ". Std. is the standardized effect."),
        coefficient_table(report, coefficients),
    ]
    items += _effect_tables(report)
    if model.se and report.terms:
        name = "F" if _uses_t(report) else "LR χ²" if model.se == "classical" else "Wald χ²"
        terms = [(t.name, str(t.df), number(t.statistic), p_value(t.p_value), number(t.vif, 3)) for t in report.terms]
        table = Table(("Term", "df", name, "p", "GVIF"), terms, "lrrrr", "Each term as a whole")
        items.append(table)
    worded = [(c.name, c.sentence + _caveat(report, c)) for c in coefficients if c.sentence]
    return [*items, Detail("Every coefficient in words", [Table(("Coefficient", "Meaning"), worded, "ll")])]


def _effect_tables(report: Report) -> list[Item]:
    slopes = [c for c in report.coefficients if c.term != "(Intercept)"]
    columns, titles = dict[str, list[str]](), []
    for key, label in RATIO_LABELS.items():
        if _has(slopes, key) or _has(slopes, f"{key}_low"):
            ends = {f"{level(report.model.alpha)} low": f"{key}_low", "high": f"{key}_high"} if report.model.se else {}
            columns |= {
                header: [number(getattr(c, name)) for c in slopes] for header, name in {label: key, **ends}.items()
            }
            titles.append(f"{label.lower()}s")
    if _has(slopes, "marginal_effect"):
        columns["Avg. change, points"] = [number(c.marginal_effect, 3) for c in slopes]
        titles.append("average marginal effects")
    rows = list(zip((c.name for c in slopes), *columns.values(), strict=True))
    return (
        [Table(("Coefficient", *columns), rows, "l" + "r" * len(columns), sentence(listed(titles)))] if columns else []
    )


def _caveat(report: Report, coefficient: Coefficient) -> str:
    if coefficient.p_value is None and coefficient.classical_std_error and coefficient.standardized:
        return " It has no valid test, so it may be chance."
    return "" if coefficient.p_value is None or is_clear(report, coefficient) else " It could well be zero."

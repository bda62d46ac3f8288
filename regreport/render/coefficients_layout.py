"""The tables of a report's coefficients and terms."""

from collections.abc import Sequence
from dataclasses import replace

from regreport.render.document import Bullets, Detail, Item, Paragraph, Section, Table
from regreport.render.spreadsheet import coefficients_csv
from regreport.results.labels import Labels
from regreport.results.model import INTERCEPT
from regreport.results.report import RATIO_LABELS, Coefficient, Report, ratio_key
from regreport.wording import ABSENT, count, level, listed, number, numeral, p_clause, p_value, sentence

_MOST_LISTED = 20


def is_clear(report: Report, coefficient: Coefficient) -> bool:
    return coefficient.p_value is not None and coefficient.p_value < report.model.alpha


def _columns(report: Report, coefficients: Sequence[Coefficient]) -> dict[str, list[str]]:
    model = report.model
    columns = {"Estimate": [number(c.estimate) for c in coefficients]}
    if model.se:
        columns["SE"] = [number(c.std_error) for c in coefficients]
        columns["t" if _uses_t(report) else "z"] = [statistic_text(c.statistic) for c in coefficients]
        if report.model.has_own_df:
            columns["df"] = [number(c.df, 3) for c in coefficients]
        columns["p"] = [p_value(c.p_value) for c in coefficients]
        columns[f"{level(model.alpha)} low"] = [number(c.ci_low) for c in coefficients]
        columns["high"] = [number(c.ci_high) for c in coefficients]
    columns["Std."] = [_fixed(c.standardized) for c in coefficients]
    if report.imputation:
        return columns
    if model.se_reason and model.se != "classical":
        columns["Classical SE"] = [number(c.classical_std_error) for c in coefficients]
        columns["Classical p"] = [p_value(c.classical_p_value) for c in coefficients]
    elif model.textbook and any(c.id == "constant_variance" and c.status in ("warn", "fail") for c in report.checks):
        columns["HC3 SE"] = [number(c.hc3_std_error) for c in coefficients]
        columns["HC3 p"] = [p_value(c.hc3_p_value) for c in coefficients]
    return columns


def _table(
    report: Report, coefficients: Sequence[Coefficient], columns: dict[str, list[str]], title: str = ""
) -> Table:
    labels = Labels(report.data.columns)
    rows = list(zip((labels.full(c.name) for c in coefficients), *columns.values(), strict=True))
    strong = frozenset(i for i, c in enumerate(coefficients) if is_clear(report, c))
    return Table(("Coefficient", *columns), rows, "l" + "r" * len(columns), title, strong)


def coefficient_table(report: Report, coefficients: Sequence[Coefficient], title: str = "") -> Table:
    return _table(report, coefficients, _columns(report, coefficients), title)


def _summarised(report: Report) -> tuple[list[Coefficient], list[Item]]:
    """The coefficients to list, and a line for each term that has too many."""
    by_term: dict[str, list[Coefficient]] = {}
    for c in report.coefficients:
        by_term.setdefault(c.term, []).append(c)
    most = _MOST_LISTED * max(len(report.model.classes or ()) - 1, 1)
    labels, tests, lines = Labels(report.data.columns), {term.name: term.p_value for term in report.terms}, []
    for term, each in by_term.items():
        if len(each) > most and (known := sorted((c.estimate, c.name) for c in each if c.estimate is not None)):
            ends = " to ".join(f"{number(value)} for {labels.name(name)}" for value, name in (known[0], known[-1]))
            together = f"; together {p_clause(tests[term])}" if tests.get(term) is not None else ""
            lines.append(f"{labels.name(term)} has {len(each):,} coefficients, from {ends}{together}.")
    return [c for c in report.coefficients if len(by_term[c.term]) <= most], [Bullets(lines)] if lines else []


def brief_coefficients(report: Report) -> list[Item]:
    """As many columns as fit a terminal's line."""
    shown, summaries = _summarised(report)
    if report.penalty and len(shown) > _MOST_LISTED:
        shown = [c for c in shown if c.estimate]
    columns, model = _columns(report, shown), report.model
    dropped = {"df", "Classical p", "HC3 SE", "HC3 p", *(["Std."] if model.se else [])}
    dropped |= {"t", "z"} if "Classical SE" in columns else set()
    columns = {name: cells for name, cells in columns.items() if name not in dropped}
    if ratios := _ratio_columns(report, shown):
        columns = {name: cells for name, cells in columns.items() if name not in (*ratios, "t", "z")} | ratios
    table = _table(report, shown, columns)
    # These are the names that formulas and rules take.
    rows = [(c.name, *row[1:]) for c, row in zip(shown, table.rows, strict=True)]
    return [Paragraph(_about(report)), replace(table, rows=rows), *summaries]


def instruments_section(report: Report) -> Section:
    if not (found := report.instruments):
        return Section("two-stage", "Instruments", [])
    labels, own = Labels(report.data.columns), {c.name: c for c in report.coefficients}
    first = [
        (labels.name(f.name), number(f.estimate), number(f.std_error), p_value(f.p_value)) for f in found.first_stage
    ]
    sources = report.model.predictor.sources
    inside = [f for f in found.plain if f.name in own and sources.get(own[f.name].term, set()) & {*found.endogenous}]
    both = [
        (labels.name(f.name), *map(number, (own[f.name].estimate, own[f.name].std_error, f.estimate, f.std_error)))
        for f in inside
    ]
    tables = [
        Table(("Coefficient", "Two-stage", "SE", "Plain", "SE"), both, "lrrrr"),
        Table(("First stage", "Estimate", "SE", "p"), first, "lrrr"),
    ]
    return Section("two-stage", "Instruments", [Paragraph(found.assumption), *tables])


def coefficient_items(report: Report) -> list[Item]:
    model, coefficients, labels = report.model, report.coefficients, Labels(report.data.columns)
    about = _about(report) + f" Names in bold have p below {model.alpha:g}." * bool(model.se)
    about += " After selection, p-values are descriptive." * bool(report.selection)
    shown, summaries = _summarised(report)
    table = replace(coefficient_table(report, shown), csv=coefficients_csv(report, filled_only=True))
    items: list[Item] = [Paragraph(about + " Std. is the standardized effect."), table, *summaries]
    if summaries:
        items.append(Detail("Every coefficient", [coefficient_table(report, coefficients)]))
    items += _effect_tables(report, [c for c in shown if c.term != INTERCEPT])
    if model.se and report.terms:
        name = "F" if _uses_t(report) else "LR χ²" if model.se == "classical" else "Wald χ²"
        terms = [
            (labels.name(t.name), str(t.df), number(t.statistic), p_value(t.p_value), number(t.vif, 3))
            for t in report.terms
        ]
        table = Table(("Term", "df", name, "p", "GVIF"), terms, "lrrrr", "Each term as a whole")
        items.append(table)
    worded = [(labels.name(c.name), c.sentence + _caveat(report, c)) for c in coefficients if c.sentence]
    return [*items, Detail("Every coefficient in words", [Table(("Coefficient", "Meaning"), worded, "ll")])]


def _ratio_columns(report: Report, coefficients: Sequence[Coefficient]) -> dict[str, list[str]]:
    if not (key := ratio_key(coefficients)):
        return {}
    ends = {f"{level(report.model.alpha)} low": f"{key}_low", "high": f"{key}_high"} if report.model.se else {}
    return {
        header: [ABSENT if c.term == INTERCEPT else number(getattr(c, name)) for c in coefficients]
        for header, name in {RATIO_LABELS[key]: key, **ends}.items()
    }


def _effect_tables(report: Report, slopes: Sequence[Coefficient]) -> list[Item]:
    columns = _ratio_columns(report, slopes)
    titles = [f"{label.lower()}s" for label in list(columns)[:1]]
    if _has(slopes, "marginal_effect"):
        columns["Avg. change, points"] = [number(c.marginal_effect, 3) for c in slopes]
        titles.append("average marginal effects")
    return [_table(report, slopes, columns, sentence(listed(titles)))] if columns else []


def _caveat(report: Report, coefficient: Coefficient) -> str:
    if coefficient.p_value is None and coefficient.classical_std_error and coefficient.standardized:
        return " It has no valid test, so it may be chance."
    return "" if coefficient.p_value is None or is_clear(report, coefficient) else " It could well be zero."


def _uses_t(report: Report) -> bool:
    return bool(report.model.predictor.df) or report.model.has_own_df


def _has(records: Sequence[object], key: str) -> bool:
    return any(getattr(record, key) is not None for record in records)


def statistic_text(value: float | None) -> str:
    return number(value) if value is None or abs(value) >= 1000 else numeral(f"{value:.2f}", value)


def _fixed(value: float | None) -> str:
    return number(value) if not value or abs(value) >= 1000 else numeral(f"{value:.3f}", value)


def _about(report: Report) -> str:
    model = report.model
    about = f"Estimated by {model.estimator}"
    about += f", with {model.weights} as {model.weight_kind or 'precision'} weights" if model.weights else ""
    about += f", in {model.effect_scale}" if model.effect_scale else ""
    if model.se:
        about += f", with {model.errors} standard errors{f', since {model.se_reason}' if model.se_reason else ''}"
    absorbed = listed(f"{name} ({count(levels, 'level')})" for name, levels in model.absorbed.items())
    about += f". Absorbed: {absorbed}" * bool(absorbed)
    if report.instruments and report.instruments.interval != "wald":
        about += (
            f". The instruments are weak, so any p-value and interval of {listed(model.endogenous)} are "
            "Anderson–Rubin's"
        )
    return about + "."

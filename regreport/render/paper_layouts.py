"""The layouts of the tables that go into a paper, and of the parts of a report that serve one."""

from collections.abc import Iterator, Sequence

from regreport.render.document import Document, Item, Paragraph, Section, Table
from regreport.results.labels import Labels
from regreport.results.model import INTERCEPT
from regreport.results.report import RATIO_LABELS, Coefficient, Column, Report, ratio_key
from regreport.results.tables import Described, Description, GroupSummary, ModelColumn, ModelTable, TableStyle
from regreport.wording import count, degrees, level, listed, number, numerals, p_clause, p_value, percent, sentence

_STARS = (0.05, 0.01, 0.001)
_FIT = {
    "n": "Observations",
    "r2": "R²",
    "adj_r2": "Adjusted R²",
    "within_r2": "Within R²",
    "mcfadden_r2": "McFadden's R²",
}
_FIT |= {"deviance_explained": "Deviance explained", "aic": "AIC"}


def _cells(c: Coefficient | None, ratio: str | None, style: TableStyle) -> tuple[str, str]:
    """The estimate, and what stands under it."""
    # An intercept or a cut point is the log of no ratio.
    if not c or (ratio and c.term == INTERCEPT):
        return "", ""
    value, low, high = (
        (getattr(c, ratio + end) for end in ("", "_low", "_high")) if ratio else (c.estimate, c.ci_low, c.ci_high)
    )
    stars = (
        "*" * sum(c.p_value < bound for bound in _STARS)
        if style.stars and c.p_value is not None and c.term != INTERCEPT
        else ""
    )
    if ratio or style.intervals:
        below = numerals("[{}, {}]", number(low, style.digits), number(high, style.digits)) if low is not None else ""
    else:
        below = numerals("({})", number(c.std_error, style.digits)) if c.std_error is not None else ""
    return numerals("{}" + stars, number(value, style.digits)), below


def table_document(result: ModelTable) -> Document:
    models, style, labels = result.models, result.style, Labels(result.labels)
    ratios = [ratio_key(each.coefficients) if style.ratios else None for each in models]
    by_name = [{c.name: c for c in each.coefficients} for each in models]
    terms = {c.name: c.term for each in models for c in each.coefficients}
    rows: list[Sequence[str]] = [("Outcome", *(labels.full(each.target) for each in models))]
    for name in sorted(terms, key=lambda name: terms[name] == INTERCEPT):
        above, below = zip(
            *(_cells(each.get(name), ratio, style) for each, ratio in zip(by_name, ratios, strict=True)), strict=True
        )
        rows += [(labels.full(name), *above)] * any(above) + [("", *below)] * any(below)
    footnotes = list(dict.fromkeys(text for each in models for text in each.footnotes))
    marks = {text: chr(ord("a") + i % 26) for i, text in enumerate(footnotes)}
    headers = (
        "",
        *(
            each.name + (f" [{','.join(sorted(marks[t] for t in each.footnotes))}]" if each.footnotes else "")
            for each in models
        ),
    )
    table = Table(
        headers,
        [*rows, *_summary_rows(result, ratios, labels)],
        "l" + "r" * len(models),
        rules=frozenset({1, len(rows)}),
    )
    lines = [
        *_legend(result, ratios),
        *(f"[{mark}] {text}" for text, mark in marks.items()),
        *(note.text for note in result.notes),
    ]
    return Document("Regression table", result.title, "", None, [Section("table", "", [table, *map(Paragraph, lines)])])


def _summary_rows(result: ModelTable, ratios: Sequence[str | None], labels: Labels) -> Iterator[Sequence[str]]:
    models, digits = result.models, result.style.digits
    for name in dict.fromkeys(name for each in models for name in each.absorbed):
        yield f"{labels.name(name)} effects", *("Yes" if name in each.absorbed else "No" for each in models)
    for title, words in _descriptions(models, ratios).items():
        yield from [(title, *words)] * (len(set(words)) > 1)
    for name, levels in _references(models).items():
        if len(levels) > 1:
            yield f"{labels.name(name)}, reference", *(each.references.get(name, "") for each in models)
    for key, title in _FIT.items():
        if any(getattr(each.fit, key) is not None for each in models):
            yield (
                title,
                *("" if (value := getattr(each.fit, key)) is None else number(value, digits) for each in models),
            )
    if any(each.first_stage_f for each in models):
        yield "First-stage F", *(number(each.first_stage_f, digits) if each.first_stage_f else "" for each in models)
    tests = [next((test for test in result.nested if test.model == each.name), None) for each in models]
    if result.nested:
        yield "Compared with", *(test.against if test else "" for test in tests)
        yield "Change in R²", *(number(test.r2_change, digits) if test else "" for test in tests)
        for kind in dict.fromkeys(test.test for test in result.nested):
            yield (
                f"{kind} (df)",
                *(
                    numerals("{} ({})", number(t.statistic, digits), degrees(t.df, t.df_resid, "{}; {}"))
                    if t and t.test == kind
                    else ""
                    for t in tests
                ),
            )
        yield "p", *(p_value(test.p_value) if test else "" for test in tests)


def _descriptions(models: Sequence[ModelColumn], ratios: Sequence[str | None]) -> dict[str, list[str]]:
    return {
        "Family": [each.family for each in models],
        "Estimator": [each.estimator for each in models],
        "Shown": [RATIO_LABELS[ratio].lower() if ratio else "coefficient" for ratio in ratios],
        "Standard errors": [each.errors or "none" for each in models],
        "Weights": [each.weights or "none" for each in models],
        "Confidence": [level(each.alpha) for each in models],
    }


def _references(models: Sequence[ModelColumn]) -> dict[str, list[str]]:
    names = dict.fromkeys(name for each in models for name in each.references)
    return {name: sorted({each.references[name] for each in models if name in each.references}) for name in names}


def _legend(result: ModelTable, ratios: Sequence[str | None]) -> Iterator[str]:
    """What all the models share is said once, here."""
    shared = {title: words[0] for title, words in _descriptions(result.models, ratios).items() if len(set(words)) == 1}
    parts = (
        [
            f"{sentence(shared['Family'].replace('-', ' '))} regression"
            + (f" by {shared['Estimator']}." if "Estimator" in shared else ".")
        ]
        if "Family" in shared
        else []
    )
    parts += [f"The estimates are {shared['Shown']}s."] if ratios[0] and "Shown" in shared else []
    tested = [(each, ratio) for each, ratio in zip(result.models, ratios, strict=True) if each.errors]
    if any(ratio or result.style.intervals for _, ratio in tested):
        parts.append(f"{shared.get('Confidence', 'The')} intervals are in square brackets.")
    parts += ["Standard errors are in parentheses."] * any(not (ratio or result.style.intervals) for _, ratio in tested)
    parts += [f"The errors are {shared['Standard errors']}."] if tested and "Standard errors" in shared else []
    parts += [f"The weights are {shared['Weights']}."] if result.models[0].weights and "Weights" in shared else []
    labels = Labels(result.labels)
    if common := [
        f"{own[0]} for {labels.name(name)}" for name, own in _references(result.models).items() if not own[1:]
    ]:
        parts.append(f"The reference is {listed(common, 20)}.")
    parts += [
        ", ".join(f"{'*' * stars} p < {bound}" for stars, bound in enumerate(_STARS, 1)) + "."
    ] * result.style.stars
    yield from [" ".join(parts)] * bool(parts)


def description_document(result: Description) -> Document:
    labels = Labels(Column(each.name, "numeric", label=each.label, unit=each.unit) for each in result.columns)
    compared = len(result.groups) > 1
    rows: list[Sequence[str]] = [("Rows", *map(number, (result.rows, *result.groups.values())), *[""] * compared)]
    strong = set()
    for each in result.columns:
        strong.add(len(rows))
        difference = [number(each.standardized_difference, 2)] * compared
        rows.append((labels.full(each.name), *[""] * (1 + len(result.groups)), *difference))
        rows += (
            (title, *cells, *[""] * compared) for title, cells in _description_rows(each, (each.overall, *each.groups))
        )
    headers = ("", "All", *result.groups, *["Std. diff."] * compared)
    table = Table(headers, rows, "l" + "r" * (len(headers) - 1), strong=frozenset(strong), rules=frozenset({1}))
    about = (
        "Percents are of the rows that have a value." + " Std. diff. is the absolute standardized difference" * compared
    )
    about += (", averaged over the pairs of groups." if len(result.groups) > 2 else ".") * compared
    items: list[Item] = [table, *map(Paragraph, (about, *(note.text for note in result.notes)))]
    subtitle = f"{result.file} · {result.rows:,} of {count(result.rows_read, 'row')}"
    return Document("Description", result.title, subtitle, None, [Section("table", "", items)])


def _description_rows(column: Described, groups: Sequence[GroupSummary]) -> Iterator[tuple[str, list[str]]]:
    for i, name in enumerate(column.levels):
        yield f"{name}, n (%)", [numerals("{} ({})", number(g.counts[i]), percent(g.shares[i])) for g in groups]
    if not column.levels:
        yield "Mean (SD)", [numerals("{} ({})", number(g.mean, 3), number(g.sd, 3)) for g in groups]
        yield "Median", [number(g.median, 3) for g in groups]
        yield "Quartiles", [numerals("[{}, {}]", number(g.q1, 3), number(g.q3, 3)) for g in groups]
    if column.overall.missing:
        yield "Missing", [number(g.missing) for g in groups]


def crude_section(report: Report) -> Section:
    labels, adjusted, ratio = (
        Labels(report.data.columns),
        {c.name: c for c in report.coefficients if c.term not in report.model.predictor.interacting},
        ratio_key(report.crude),
    )
    style, span = TableStyle(intervals=True), f"{level(report.model.alpha)} interval"
    rows = [
        (labels.full(c.name), *_cells(c, ratio, style), *_cells(adjusted.get(c.name), ratio, style))
        for c in report.crude
    ]
    about = (
        f"Each {RATIO_LABELS[ratio].lower() if ratio else 'coefficient'} alone, and in the whole model, on the same "
        "rows."
    )
    about += " A predictor in an interaction has no one adjusted estimate." * bool(report.model.predictor.interacting)
    table = Table(("Coefficient", "Crude", span, "Adjusted", span), rows, "lrrrr")
    return Section("crude", "Crude and adjusted", [Paragraph(about), table] if rows else [])


def hypotheses_section(report: Report) -> Section:
    items: list[Item] = []
    for each in report.hypotheses:
        rows = [
            (f.name, *map(number, (f.estimate, f.std_error, f.ci_low, f.ci_high)), p_value(f.p_value))
            for f in each.combinations
        ]
        items.append(
            Paragraph(
                f"{each.text}: {each.kind} = {number(each.statistic)} on "
                f"{degrees(each.df, each.df_resid)} df, {p_clause(each.p_value)}."
            )
        )
        items.append(
            Table(("Combination", "Estimate", "SE", f"{level(report.model.alpha)} low", "high", "p"), rows, "lrrrrr")
        )
    return Section("hypotheses", "Hypotheses", items)


def imputation_section(report: Report) -> Section:
    if not (found := report.imputation):
        return Section("imputation", "Imputation", [])
    labels, own = Labels(report.data.columns), {c.name: c for c in report.coefficients}
    about = (
        f"Gaps were filled {found.m} times, on the assumption that they depend only on what was observed. The checks "
        "and "
        "plots are of the first completed set."
    )
    patterns = [
        ("No gap", number(found.complete_rows)),
        *((listed(map(labels.name, p.columns), 5), number(p.rows)) for p in found.patterns),
    ]
    rows = [
        (
            labels.full(c.name),
            *map(number, (own[c.name].estimate, own[c.name].std_error, c.complete_estimate, c.complete_std_error)),
            percent(c.missing_information, 2),
        )
        for c in found.coefficients
    ]
    beside = Table(("Coefficient", "Pooled", "SE", "Complete rows", "SE", "Missing info."), rows, "lrrrrr")
    return Section("imputation", "Imputation", [Paragraph(about), Table(("Gaps in", "Rows"), patterns, "lr"), beside])


def paragraphs_section(report: Report) -> Section:
    found = report.paragraphs
    return Section("paper", "For a paper", [Paragraph(found.methods), Paragraph(found.results)] if found else [])

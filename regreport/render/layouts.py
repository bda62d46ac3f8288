"""The layout of every kind of result."""

from regreport.estimators import METHODS
from regreport.render import common
from regreport.render.document import (
    Badge,
    Card,
    Cell,
    Document,
    Figures,
    Findings,
    Item,
    Paragraph,
    Section,
    Table,
    Tile,
    present,
)
from regreport.render.effects_layout import means_section, opening
from regreport.render.paper_layouts import description_document, table_document
from regreport.render.report_layout import report_document
from regreport.render.watch_layouts import batch_document, diff_document, monitoring_document
from regreport.results.labels import Labels
from regreport.results.others import Batch, Comparison, Diff, Groups, Inspection, Monitoring, Result
from regreport.results.report import METRIC_LABELS, Coefficient, Report
from regreport.results.tables import Description, ModelTable
from regreport.wording import ABSENT, count, number, percent, sentence

_MOST_GROUP_CARDS = 60


def document_of(result: Result) -> Document:
    match result:
        case Report():
            return report_document(result)
        case Inspection():
            sections = present(common.ledger_section(result.data, in_terminal=True), common.notes_section(result.notes))
            return Document("Data inspection", result.data.file, "", None, sections)
        case Comparison():
            return _comparison(result)
        case Groups():
            return _groups(result)
        case Diff():
            return diff_document(result)
        case Monitoring():
            return monitoring_document(result)
        case Batch():
            return batch_document(result)
        case ModelTable():
            return table_document(result)
        case Description():
            return description_document(result)


def _comparison(result: Comparison) -> Document:
    label, methods = sentence(METRIC_LABELS[result.metric]), result.methods
    rows = [
        (
            c.method,
            common.metric_text(c.metrics, result.metric),
            number(c.difference, 3),
            number(c.std_error, 3),
            f"{c.coefficients:.1f}",
            "yes" if c.as_good_as_best else "no",
        )
        for c in methods
    ]
    chosen = next(i for i, c in enumerate(methods) if c.method == result.recommended)
    headers = ("Method", label, "Gap", "Std. error", "Coefficients", "As good")
    about = f"Ranked by {result.description}. Selection and tuning were redone inside each split."
    ranking: list[Item] = [
        Paragraph(about),
        Table(headers, rows, "lrrrrr", strong=frozenset({chosen})),
        Figures(result.plots, [Paragraph(_as_good(result))]),
    ]
    every = [(c.method, c.metrics) for c in methods] + (
        [(f"{result.recommended}, on the test rows", result.test)] if result.test else []
    )
    choosy = [c for c in methods if any(share < 1 for share in c.kept.values()) and METHODS[c.method].drops_terms]
    terms = sorted(choosy[0].kept, key=lambda term: -sum(c.kept[term] for c in choosy)) if choosy else []
    kept = [(term, *(f"{c.kept[term]:.0%}" for c in choosy)) for term in terms]
    sections = present(
        Section("ranking", "Ranking", ranking),
        Section("metrics", "All held-out figures", [common.metrics_table(every, "Method")]),
        Section(
            "kept",
            "How often each term was kept",
            [Table(("Term", *(c.method for c in choosy)), kept, "l" + "r" * len(choosy))] if kept else [],
        ),
        common.notes_section(result.notes),
        common.ledger_section(result.data),
        common.reproduce_section(result.command, result.data),
    )
    baseline = next(c for c in methods if c.method == "baseline")
    tiles = [
        Tile("Recommended", result.recommended, f"about {count(round(methods[chosen].coefficients), 'coefficient')}"),
        Tile(
            f"Its held-out {METRIC_LABELS[result.metric]}",
            rows[chosen][1],
            f"best: {rows[0][1]}, by {methods[0].method}",
        ),
        Tile("Baseline", common.metric_text(baseline.metrics, result.metric), "with no predictors"),
    ]
    subtitle = f"{result.data.file} · {result.data.rows_used:,} of {count(result.data.rows_read, 'row')}"
    return Document("Comparison of methods", result.title, subtitle, result.verdict, sections, tiles, result.plots)


def _as_good(result: Comparison) -> str:
    text = (
        "A method is as good as the best if its gap is within that gap's own standard error. The error is small for a "
        "method that is behind on nearly every group of rows, and large for one that is ahead on some and behind on "
        "others."
    )
    steady = next((c for c in result.methods if not c.as_good_as_best), None)
    erratic = next((c for c in result.methods[::-1] if c.as_good_as_best), None)
    if steady and erratic and (erratic.difference or 0) > (steady.difference or 0):
        text += (
            f" So {erratic.method} counts as good although its mean is worse than {steady.method}'s: its gap of "
            f"{number(erratic.difference, 3)} could be chance, and {steady.method}'s of {number(steady.difference, 3)} "
            "is too steady for that."
        )
    return text


def _with_error(coefficient: Coefficient | None) -> str:
    if coefficient is None or coefficient.std_error is None:
        return number(coefficient.estimate) if coefficient else ABSENT
    return f"{number(coefficient.estimate)} ({number(coefficient.std_error, 2)})"


def _answer_items(report: Report) -> list[Item]:
    first = opening(report)
    return [Paragraph(first.headline), first.claims, *means_section(report).items] if first else []


def _groups(result: Groups) -> Document:
    fitted = {group.name: group.report for group in result.groups if group.report}
    by_name = [{c.name: c for c in report.coefficients} for report in fitted.values()]
    names = dict.fromkeys(name for each in by_name for name in each)
    first = next(iter(fitted.values()))
    labels = Labels(first.data.columns)
    side_by_side = [(labels.full(name), *(_with_error(each.get(name)) for each in by_name)) for name in names]
    metric, shares = first.validation.train.main, {"r2": "R²", "mcfadden_r2": "McFadden's R²"}
    share = next((key for key in shares if getattr(first.fit, key) is not None), "deviance_explained")
    overview: list[tuple[Cell, ...]] = []
    for group in result.groups:
        if report := group.report:
            held = getattr(report.validation.held_out, metric, None)
            r2 = getattr(report.fit, share)
            overview.append(
                (group.name, Badge(report.verdict.status), f"{report.data.rows_used:,}", percent(r2), number(held))
            )
        else:
            overview.append((group.name, Badge("skipped"), f"{group.rows:,}", ABSENT, ABSENT))
    headers = (
        result.by,
        "Verdict",
        "Rows",
        shares.get(share, "Deviance explained"),
        f"Held-out {METRIC_LABELS[metric]}",
    )
    cards = [
        Card(
            f"group-{i}",
            name,
            r.verdict.status,
            [
                *_answer_items(r),
                Paragraph(r.verdict.headline),
                Findings(r.verdict.findings),
                *common.notes_section(r.notes).items,
            ],
        )
        for i, (name, r) in enumerate(list(fitted.items())[:_MOST_GROUP_CARDS])
    ]
    table = Table(("Coefficient", *fitted), side_by_side, "l" + "r" * len(fitted))
    sections = present(
        common.requirements_section(result.requirements),
        Section("groups", "Groups", [Table(headers, overview, "llrrr")]),
        Section(
            "coefficients",
            "Coefficients side by side",
            [Paragraph("Standard errors are in brackets."), table, Figures(result.plots)],
        ),
        common.notes_section(result.notes),
        Section("verdicts", "Each group's verdict", cards, in_terminal=False),
        common.reproduce_section(result.command, first.data),
    )
    return Document(
        "Regression by group",
        result.title,
        first.data.file,
        result.verdict,
        sections,
        plots=result.plots,
        alerts=common.broken_rules(result.requirements),
    )

"""The layout of every kind of result."""

from regreport.estimators import METHODS
from regreport.render import common
from regreport.render.document import (
    Badge,
    Bullets,
    Card,
    Cell,
    Document,
    Figures,
    Findings,
    Item,
    Link,
    Paragraph,
    Section,
    Table,
    Tile,
    present,
)
from regreport.render.report_layout import report_document
from regreport.results.others import Batch, Comparison, Diff, Groups, Inspection, Result, Shift
from regreport.results.report import METRIC_LABELS, Coefficient, Report
from regreport.wording import ABSENT, count, number, p_value, percent, sentence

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
            return _diff(result)
        case Batch():
            return _batch(result)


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
        Figures(result.plots),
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


def _with_error(coefficient: Coefficient | None) -> str:
    if coefficient is None or coefficient.std_error is None:
        return number(coefficient.estimate) if coefficient else ABSENT
    return f"{number(coefficient.estimate)} ({number(coefficient.std_error, 2)})"


def _groups(result: Groups) -> Document:
    fitted = {group.name: group.report for group in result.groups if group.report}
    by_name = [{c.name: c for c in report.coefficients} for report in fitted.values()]
    names = dict.fromkeys(name for each in by_name for name in each)
    side_by_side = [(name, *(_with_error(each.get(name)) for each in by_name)) for name in names]
    first = next(iter(fitted.values()))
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
            [Paragraph(r.verdict.headline), Findings(r.verdict.findings), *common.notes_section(r.notes).items],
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
    return Document("Regression by group", result.title, first.data.file, result.verdict, sections, plots=result.plots)


def _shifts(first: str, shifts: tuple[Shift, ...]) -> Table:
    rows = [
        (s.name, number(s.old), number(s.new), number(s.statistic, 3), p_value(s.p_value), "drift" * s.drifted)
        for s in shifts
    ]
    strong = frozenset(i for i, shift in enumerate(shifts) if shift.drifted)
    return Table((first, "Old", "New", "z", "Adjusted p", "Result"), rows, "lrrrrl", strong=strong)


def _diff(result: Diff) -> Document:
    checks = [(c.title, Badge(c.old) if c.old else ABSENT, Badge(c.new) if c.new else ABSENT) for c in result.checks]
    changed = frozenset(i for i, check in enumerate(result.checks) if check.old != check.new)
    sections = present(
        Section("coefficients", "Coefficients", [_shifts("Coefficient", result.coefficients)]),
        Section("fit", "Fit", [_shifts("Figure", result.fit)]),
        Section("checks", "Checks", [Table(("Check", "Old", "New"), checks, "lll", strong=changed)]),
        Section(
            "columns", "Columns and levels", [Bullets(result.columns) if result.columns else Paragraph("No change.")]
        ),
        common.notes_section(result.notes),
    )
    return Document("Drift report", result.title, "", result.verdict, sections)


def _batch(result: Batch) -> Document:
    outcomes = {0: "passed", 1: "failed", 2: "error", 3: "error"}
    rows: list[tuple[Cell, ...]] = [
        (
            Link(job.name, job.files[0]) if job.files else job.name,
            Badge("fail" if job.exit_code else "pass"),
            f"{sum(r.passed for r in job.requirements)} of {len(job.requirements)}" if job.requirements else ABSENT,
            job.headline if job.files else f"Error: {job.headline}",
        )
        for job in result.jobs
    ]
    broken = [
        (job.name, r.rule, common.shown_actual(r)) for job in result.jobs for r in job.requirements if not r.passed
    ]
    drift = [(Link(job.name, file), "what changed since its baseline") for job in result.jobs for file in job.files[1:]]
    sections = present(
        Section("jobs", "Jobs", [Table(("Job", "Result", "Rules met", "The report's verdict"), rows, "llrl")]),
        Section("broken", "Broken rules", [Table(("Job", "Rule", "Actual"), broken, "lll")] if broken else []),
        Section("drift", "Drift reports", [Table(("Job", "Page"), drift, "ll")] if drift else [], in_terminal=False),
    )
    found = [outcomes[job.exit_code] for job in result.jobs]
    hints = {"passed": "met every rule", "failed": "broke a rule", "error": "could not run"}
    tiles = [Tile(sentence(word), f"{found.count(word):,}", hint) for word, hint in hints.items()]
    return Document("Batch of reports", result.title, count(len(result.jobs), "job"), result.verdict, sections, tiles)

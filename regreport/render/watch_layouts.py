"""The layouts of the results that watch a model: its drift, its new rows, and a batch of reports."""

from collections.abc import Sequence

from regreport.render import common
from regreport.render.document import (
    Badge,
    Bullets,
    Cell,
    Document,
    Findings,
    Item,
    Link,
    Paragraph,
    Section,
    Table,
    Tile,
    present,
)
from regreport.results.others import Batch, Diff, Fitted, InputShift, Monitoring, Shift
from regreport.wording import ABSENT, count, number, p_value, percent, sentence


def _inputs_section(inputs: Sequence[InputShift]) -> Section:
    rows = [
        (
            each.name,
            change.figure,
            *map(number if change.figure in ("mean", "spread") else percent, (change.old, change.new)),
            p_value(change.p_value),
            "moved" * change.shifted,
        )
        for each in sorted(inputs, key=lambda each: not each.shifted)
        for change in each.changes
        if change.shifted or change is each.changes[0]
    ]
    about = "A figure has moved if the change is beyond sampling noise, and large enough to matter."
    table = Table(
        ("Column", "Figure", "Old", "New", "Adjusted p", "Result"),
        rows,
        "llrrrl",
        strong=frozenset(i for i, row in enumerate(rows) if row[-1]),
    )
    return Section("inputs", "The inputs and the target", [Paragraph(about), table] if rows else [])


def _fitted_table(reports: dict[str, Fitted]) -> Table:
    rows = [(name, each.file, f"{each.rows:,}", each.method, each.formula) for name, each in reports.items()]
    return Table(("Model", "Fitted on", "Rows", "Method", "Formula"), rows, "llrll")


def _shifts(first: str, shifts: tuple[Shift, ...]) -> Table:
    rows = [
        (s.name, number(s.old), number(s.new), number(s.statistic, 3), p_value(s.p_value), "drift" * s.drifted)
        for s in shifts
    ]
    strong = frozenset(i for i, shift in enumerate(shifts) if shift.drifted)
    return Table((first, "Old", "New", "z", "Adjusted p", "Result"), rows, "lrrrrl", strong=strong)


def diff_document(result: Diff) -> Document:
    checks = [(c.title, Badge(c.old) if c.old else ABSENT, Badge(c.new) if c.new else ABSENT) for c in result.checks]
    changed = frozenset(i for i, check in enumerate(result.checks) if check.old != check.new)
    columns = Bullets(result.columns) if result.columns else Paragraph("Both files have the same columns and levels.")
    sections = present(
        _inputs_section(result.inputs),
        Section("coefficients", "Coefficients", [_shifts("Coefficient", result.coefficients)]),
        Section("fit", "Fit", [_shifts("Figure", result.fit)]),
        Section("checks", "Checks", [Table(("Check", "Old", "New"), checks, "lll", strong=changed)]),
        Section("compared", "What was compared", [_fitted_table({"Old": result.old, "New": result.new}), columns]),
        common.notes_section(result.notes),
    )
    old, new = (f"{each.file} ({count(each.rows, 'row')})" for each in (result.old, result.new))
    return Document("Drift report", result.title, f"The model of {old} against that of {new}", result.verdict, sections)


def _accuracy(result: Monitoring) -> list[Item]:
    if not result.test:
        return []
    parts = {"New rows": result.test, "Held out when fitted": result.expected}
    items: list[Item] = [common.metrics_table([(name, metrics) for name, metrics in parts.items() if metrics])]
    return [*items, Paragraph(common.coverage_text(result.coverage))] if result.coverage else items


def monitoring_document(result: Monitoring) -> Document:
    flags = [(sentence(text), f"{rows:,}") for text, rows in result.flags.items()]
    sections = present(
        common.requirements_section(result.requirements),
        _inputs_section(result.inputs),
        Section("accuracy", "Accuracy", _accuracy(result) or [Paragraph("These rows have no target to compare with.")]),
        Section("flags", "Rows with a note", [Table(("Note", "Rows"), flags, "lr")] if flags else []),
        Section("model", "The model", [_fitted_table({result.model.title: result.model})]),
        common.notes_section([note for note in result.notes if note.level != "warning"]),
    )
    subtitle, alerts = f"{result.file} · {count(result.rows, 'row')}", common.broken_rules(result.requirements)
    return Document("A model in use", result.title, subtitle, result.verdict, sections, alerts=alerts)


def monitoring_items(result: Monitoring) -> list[Item]:
    """The short account that goes beside the predictions."""
    flags = [f"{count(rows, 'row')}: {text}" for text, rows in sorted(result.flags.items(), key=lambda each: -each[1])]
    return [
        Paragraph(result.verdict.headline),
        Bullets(flags[:4]),
        Findings(result.verdict.findings),
        *_accuracy(result),
    ]


def batch_document(result: Batch) -> Document:
    rows: list[tuple[Cell, ...]] = [
        (
            Link(job.name, job.files[0]) if job.files else job.name,
            Badge("fail" if job.exit_code else "pass") if job.requirements else ABSENT,
            f"{sum(r.passed for r in job.requirements)} of {len(job.requirements)}" if job.requirements else ABSENT,
            Badge(job.status or "error"),
            job.headline,
        )
        for job in result.jobs
    ]
    about = "The rules alone set the exit code. The verdict is the report's own view of its model."
    broken = [
        (job.name, r.rule, common.shown_actual(r)) for job in result.jobs for r in job.requirements if not r.passed
    ]
    drift = [(Link(job.name, file), "what changed since its baseline") for job in result.jobs for file in job.files[1:]]
    sections = present(
        Section("broken", "Broken rules", [Table(("Job", "Rule", "Actual"), broken, "lll")] if broken else []),
        Section("jobs", "Jobs", [Paragraph(about), Table(("Job", "Rules", "Met", "Verdict", "Why"), rows, "llrll")]),
        Section("drift", "Drift reports", [Table(("Job", "Page"), drift, "ll")] if drift else [], in_terminal=False),
    )
    found = [min(job.exit_code, 2) for job in result.jobs]
    hints = {"Passed": "met every rule", "Failed": "broke a rule", "Error": "could not run"}
    tiles = [Tile(word, f"{found.count(code):,}", hint) for code, (word, hint) in enumerate(hints.items())]
    return Document("Batch of reports", result.title, count(len(result.jobs), "job"), result.verdict, sections, tiles)

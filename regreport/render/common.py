"""Sections that several kinds of result share."""

from collections.abc import Sequence

from regreport.render.document import Badge, Bullets, Command, Findings, Item, Paragraph, Section, Table
from regreport.results.base import Finding, Note, Requirement
from regreport.results.labels import Labels
from regreport.results.others import NO_DRIFT
from regreport.results.plots import Plot
from regreport.results.report import METRIC_LABELS, Coverage, Data, Metrics, Report
from regreport.wording import ABSENT, count, listed, number, percent, sentence

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces", "|": "bars"}


def shown_actual(requirement: Requirement) -> str:
    actual = requirement.actual
    if isinstance(actual, float):
        return number(actual, 7)
    return "null" if actual is None else f"{actual:,}" if isinstance(actual, int) else actual


def broken_rules(requirements: Sequence[Requirement]) -> list[str]:
    """What a drift gate found is a sentence of its own."""
    broken = ((each.rule, shown_actual(each)) for each in requirements if not each.passed)
    return [
        f"The rule of {rule} does not hold. {actual}"
        if rule == NO_DRIFT
        else f"{rule} does not hold (actual: {actual})."
        for rule, actual in broken
    ]


def coverage_text(coverage: Coverage) -> str:
    ends = (
        f": {percent(coverage.lowest)} of the lowest fifth of the predictions, and {percent(coverage.highest)} of the "
        "highest"
    )
    return (
        f"Prediction intervals held {percent(coverage.overall)} of "
        f"{count(coverage.n, 'row')}{ends * (coverage.lowest is not None)}."
    )


def requirements_section(requirements: Sequence[Requirement]) -> Section:
    rows = [(Badge("pass" if each.passed else "fail"), each.rule, shown_actual(each)) for each in requirements]
    return Section("requirements", "Requirements", [Table(("Result", "Rule", "Actual"), rows, "lll")] if rows else [])


def notes_section(notes: Sequence[Note]) -> Section:
    warnings = [Finding("warn", note.text) for note in notes if note.level == "warning"]
    others = [note.text for note in notes if note.level != "warning"]
    items: list[Item] = [Findings(warnings)] if warnings else []
    return Section("notes", "Notes", [*items, *([Bullets(others)] if others else [])])


def how_read(data: Data) -> str:
    parts = [f"{data.encoding} text" if data.encoding else f"a {data.format}{' file' * (data.format == 'Parquet')}"]
    if data.separator:
        parts.append(f"separated by {_SEPARATORS.get(data.separator, data.separator)}")
        parts.append(f"with a decimal {'comma' if data.decimal == ',' else 'point'}")
    header = f" The header is on row {data.header_row}." if data.header_row else ""
    return (
        f"Read as {', '.join(parts)}: {count(data.rows_read, 'row')} and {count(len(data.columns), 'column')}.{header}"
    )


def ledger_section(data: Data, in_terminal: bool = False) -> Section:
    labels = Labels(data.columns)
    rows = [
        (
            f"{column.name}: {labels.full(column.name)}" if labels.full(column.name) != column.name else column.name,
            column.role,
            ABSENT if column.missing is None else f"{column.missing:,}",
            "; ".join(filter(None, (column.values, column.reason))),
        )
        for column in data.columns
        if column.role != "unused"
    ]
    items: list[Item] = [
        Paragraph(how_read(data)),
        Table(("Column", "Role", "Missing", "Values or reason"), rows, "llrl"),
    ]
    unused: dict[str, list[str]] = {}
    for column in data.columns:
        if column.role == "unused":
            unused.setdefault(column.reason or "", []).append(column.name)
    items += [Paragraph(f"Unused ({reason}): {listed(names, 200)}.") for reason, names in unused.items()]
    return Section("columns", "Columns", items, in_terminal)


def reproduce_section(command: str, data: Data | None) -> Section:
    items: list[Item] = [Paragraph("Run this in the folder that holds the data."), Command(command)]
    return Section(
        "reproduce", "Reproduce", items + ([Paragraph(f"SHA-256 of the data: {data.sha256}")] if data else []), False
    )


def metrics_table(rows: Sequence[tuple[str, Metrics]], first: str = "Rows") -> Table:
    names = rows[0][1].names if rows else ()
    cells = [(label, f"{m.n:,}", *(metric_text(m, name) for name in names)) for label, m in rows]
    return Table((first, "n", *(sentence(METRIC_LABELS[name]) for name in names)), cells, "l" + "r" * (len(names) + 1))


def metric_text(metrics: Metrics, name: str) -> str:
    value = getattr(metrics, name)
    # A least-squares fit's own mean error is zero but for rounding.
    negligible = value is not None and abs(value) < 1e-9 * {"me": metrics.rmse or 0, "r2": 1}.get(name, 0)
    return "0" if negligible else number(value)


def plots_of(report: Report, section: str) -> list[Plot]:
    return [plot for plot in report.plots if plot.section == section]

"""A card for each of a report's checks."""

from regreport.render.coefficients_layout import statistic_text
from regreport.render.common import plots_of
from regreport.render.document import Badge, Card, Detail, Findings, Item, Paragraph, Table
from regreport.results.base import Finding
from regreport.results.report import CheckResult, Report, Test
from regreport.wording import listed, number, p_value, sentence

_TESTS = {
    "reset": "RESET",
    "shapiro_wilk": "Shapiro–Wilk W",
    "shapiro_francia": "Shapiro–Francia W",
    "jarque_bera": "Jarque–Bera",
    "breusch_pagan": "Breusch–Pagan",
    "durbin_watson": "Durbin–Watson",
    "breusch_godfrey": "Breusch–Godfrey",
    "hosmer_lemeshow": "Hosmer–Lemeshow",
    "pearson": "Pearson χ² / df",
    "dean_lawless": "Dean–Lawless z",
    "zero_count": "Zeros, z",
    "score": "Score χ²",
    "neighbours": "Neighbours, χ²",
    "robust_wald": "Wald, on robust errors",
    "first_stage": "First-stage F",
    "wu_hausman": "Wu–Hausman",
    "hansen_j": "Hansen's J",
    "interaction": "Interaction, as a share",
    "time_order": "Correlation in time",
    "dropped_rows": "Largest move, in SEs",
    "largest_vif": "Largest VIF",
    "largest_cooks_d": "Largest Cook's D",
    "largest_studentized": "Largest studentized",
}


def check_cards(report: Report) -> list[Card]:
    """A command stands once, where it is first suggested."""
    given = {finding.command for finding in report.verdict.findings}
    cards = []
    for check in report.checks:
        cards.append(_check_card(report, check, given))
        given |= {remedy.command for remedy in check.remedies if remedy.recommended}
    return cards


def check_lines(report: Report) -> Table:
    rows = []
    for check in report.checks:
        tests = {name: test for name, test in check.tests.items() if test.statistic is not None}
        name = _telling_test(check.status, tests)
        figures = (_test_name(name), number(tests[name].statistic), p_value(tests[name].p_value)) if name else ("",) * 3
        rows.append(
            (Badge("handled" if check.handled else check.status), check.title.partition(" in the ")[0], *figures)
        )
    return Table(("", "Check", "Test", "Statistic", "p"), rows, "lllrr")


def _telling_test(status: str, tests: dict[str, Test]) -> str:
    """The usual one comes first, but another may have decided."""
    name = "robust_wald" if "robust_wald" in tests else next(iter(tests), "")
    doubted = name and status != "pass" and "first_stage" not in tests and (tests[name].p_value or 0) > 0.025
    if "[" in name or doubted:
        return min(tests, key=lambda each: 2.0 if (p := tests[each].p_value) is None else p)
    return name


def _test_name(name: str) -> str:
    return _TESTS.get(stem := name.partition("[")[0]) or sentence(stem.replace("_", " "))


def _check_card(report: Report, check: CheckResult, given: set[str | None]) -> Card:
    items: list[Item] = [Paragraph(f"{check.summary} {check.advice}".strip())]
    tried = [
        Finding("try", r.summary, None if r.command in given else r.command)
        for r in check.remedies
        if check.status != "pass"
    ]
    if check.id == "influence":
        tried += [Finding("fail", each.summary, each.command) for each in report.sensitivity[1:]]
    tests = {name: (number(test.statistic), p_value(test.p_value)) for name, test in check.tests.items()}
    if main := [(_test_name(name), *tests[name]) for name in tests if "[" not in name]:
        items.append(
            Detail("Tests", [Table(("Test", "Statistic", "p"), main, "lrr")], unfolded=bool(plots_of(report, check.id)))
        )
    if each := [(name.partition("[")[2][:-1], *tests[name]) for name in tests if "[" in name]:
        items.append(Detail("The test for each predictor", [Table(("Predictor", "Statistic", "p"), each, "lrr")]))
    after: list[Item] = [Findings(tried)] if tried else []
    if check.id == "influence" and report.influence:
        rows = [
            (
                f"{r.file}:{r.row}" if r.file else str(r.row),
                number(r.cooks_d, 3),
                number(r.leverage, 3),
                statistic_text(r.studentized),
                listed(r.changes, 3),
            )
            for r in report.influence
        ]
        table = Table(("Row", "Cook's D", "Leverage", "Studentized", "Changes"), rows, "lrrrl")
        after.append(Detail("The most influential rows", [table]))
    return Card(
        check.id, check.title, "handled" if check.handled else check.status, items, plots_of(report, check.id), after
    )

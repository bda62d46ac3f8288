"""The layout of one fit's report."""

from collections.abc import Sequence

from regreport.estimators import DEFAULT_METHOD
from regreport.render import common
from regreport.render.checks_layout import check_cards
from regreport.render.coefficients_layout import coefficient_items, coefficient_table
from regreport.render.common import plots_of
from regreport.render.document import (
    Bullets,
    Detail,
    Document,
    Figures,
    Item,
    Paragraph,
    Section,
    Table,
    Tile,
    present,
)
from regreport.render.effects_layout import effects_section
from regreport.results.report import METRIC_LABELS, Report
from regreport.wording import ABSENT, count, listed, number, p_clause, p_value, percent, sentence

_MOST_SPLITS_SHOWN = 60


def report_document(report: Report) -> Document:
    model, data = report.model, report.data
    method = "" if model.method == DEFAULT_METHOD else f", {model.method}"
    method += f", λ = {number(model.lambda_)}" if model.lambda_ is not None else ""
    target = model.predictor.response.name + (f" = {model.event}" if model.event else "")
    target += f" per {model.exposure}" if model.exposure else ""
    subtitle = (
        f"{sentence(model.family.replace('-', ' '))} regression of {target}{method} · {data.file} · "
        f"{data.rows_used:,} of {count(data.rows_read, 'row')}"
    )
    sections = present(
        common.requirements_section(report.requirements),
        effects_section(report),
        Section("coefficients", "Coefficients", coefficient_items(report)),
        _selection(report),
        Section("fit", "Fit", [Figures(plots_of(report, "fit"), _fit_items(report))]),
        Section("validation", "Accuracy on held-out rows", _validation_items(report)),
        Section("checks", "Checks", check_cards(report)),
        common.notes_section(report.notes),
        Section("left-out", "Columns left out", _left_out(report), only_terminal=True),
        common.ledger_section(data),
        common.reproduce_section(report.command, data),
    )
    return Document("Regression report", report.title, subtitle, report.verdict, sections, _tiles(report), report.plots)


def _tiles(report: Report) -> list[Tile]:
    fit, validation = report.fit, report.validation
    held, baseline = validation.held_out, validation.baseline
    tiles = []
    if fit.r2 is not None:
        tiles.append(
            Tile(
                "Variation explained",
                percent(fit.r2),
                "R²" + (f"; adjusted {percent(fit.adj_r2)}" if fit.adj_r2 is not None else ""),
            )
        )
    if fit.deviance_explained is not None:
        tiles.append(Tile("Deviance explained", percent(fit.deviance_explained), "against a model with no predictors"))
    if held and baseline and held.rmse is not None:
        tiles.append(Tile("Held-out error", number(held.rmse), f"RMSE; baseline {number(baseline.rmse)}"))
    elif held and baseline:
        if held.auc is None:
            tiles.append(
                Tile("Held-out log loss", number(held.log_loss, 3), f"baseline {number(baseline.log_loss, 3)}")
            )
        else:
            tiles.append(Tile("Held-out AUC", number(held.auc, 3), "0.5 is guessing, 1 is perfect"))
        tiles.append(Tile("Held-out accuracy", percent(held.accuracy), f"baseline {percent(baseline.accuracy)}"))
    statuses = ["handled" if check.handled else check.status for check in report.checks]
    others = [f"{statuses.count(s)} {s}" for s in ("fail", "warn", "handled", "skipped") if s in statuses]
    tiles.append(
        Tile("Checks passed", f"{statuses.count('pass')} of {len(statuses)}", ", ".join(others) or "no warnings")
    )
    return [*tiles, Tile("Rows used", f"{report.data.rows_used:,}", f"of {report.data.rows_read:,} read")]


def _selection(report: Report) -> Section:
    selection, items = report.selection, list[Item]()
    if selection:
        by = "p-value" if selection.criterion == "p" else selection.criterion.upper()
        rule = {
            "last": "the last step",
            "best": "the lowest held-out error",
            "simplest": "the smallest model within one standard error of the best",
        }
        where = f"step {selection.chosen_step}" if selection.chosen_step else "the starting model"
        text = f"{sentence(report.model.method)} selection by {by} took {count(len(selection.steps), 'step')}."
        items.append(
            Paragraph(
                f"{text} It chose {where} ({rule[selection.choose]}), with {listed(selection.chosen, 12) or 'no term'}."
            )
        )
        columns = {"p": [p_value(step.p_value) for step in selection.steps]}
        if selection.criterion != "p":
            columns[by] = [number(step.criterion, 6) for step in selection.steps]
        columns["Coefficients"] = [str(step.coefficients) for step in selection.steps]
        columns["Held-out error"] = [number(step.validation_error) for step in selection.steps]
        steps = (f"{i}. {step.action} {step.term}" for i, step in enumerate(selection.steps, 1))
        if rows := list(zip(steps, *columns.values(), strict=True)):
            items.append(
                Table(("Step", *columns), rows, "l" + "r" * len(columns), strong=frozenset({selection.chosen_step - 1}))
            )
        if selection.test_coefficients:
            items.append(
                coefficient_table(report, selection.test_coefficients, "Refitted on the test rows: honest p-values")
            )
    elif report.model.lambda_ is not None:
        kept = sum(bool(term.df) for term in report.terms)
        items.append(
            Paragraph(
                f"At λ = {number(report.model.lambda_)}, {kept:,} of {count(len(report.terms), 'term')} keep a weight."
            )
        )
    plots = plots_of(report, "selection")
    return Section("selection", "Selection" if selection else "Penalty", items + [Figures(plots)] * bool(plots))


def _fit_items(report: Report) -> list[Item]:
    fit = report.fit
    figures = {"R²": fit.r2, "Adjusted R²": fit.adj_r2, "Residual SD": fit.sigma, "McFadden's R²": fit.mcfadden_r2}
    tables = []
    if fit.sse is None:
        figures |= {"Share of deviance explained": fit.deviance_explained, "Deviance": fit.deviance}
        figures |= {"Null deviance": fit.null_deviance, "Base rate": fit.base_rate}
        figures |= {"Dispersion (Pearson)": fit.dispersion, "θ": fit.theta}
    else:
        sums = [("Regression (SSR)", fit.ssr, fit.df_model), ("Error (SSE)", fit.sse, fit.df_resid)]
        sums.append(("Total (SST)", fit.sst, None if fit.df_resid is None else fit.df_resid + (fit.df_model or 0)))
        rows = [(name, number(value), ABSENT if df is None else f"{df:,}") for name, value, df in sums]
        tables = [Table(("Source", "Sum of squares", "df"), rows, "lrr")]
    test = f"F = {number(fit.f)}, {p_clause(fit.f_p_value)}" if fit.f is not None else ""
    if fit.wald is not None:
        test = f"Wald χ² = {number(fit.wald)} on {fit.df_model} df, {p_clause(fit.wald_p_value)}"
    elif fit.lr is not None and report.model.se == "classical":
        test = f"χ² = {number(fit.lr)} on {fit.df_model} df, {p_clause(fit.lr_p_value)}"
    known = {name: number(value) for name, value in figures.items() if value is not None}
    known |= {name: number(value, 6) for name, value in (("AIC", fit.aic), ("BIC", fit.bic)) if value is not None}
    summary = Table(("Figure", "Value"), [("Rows fitted", f"{fit.n:,}"), *known.items()], "lr")
    return [summary, *tables, *([Paragraph(f"Against a model with no predictors: {test}.")] if test else [])]


def _validation_items(report: Report) -> list[Item]:
    validation, numbers = report.validation, report.validation.train.rmse is not None
    parts = {"Training": validation.train, "Validation": validation.validation}
    parts |= {"Test" if validation.validation else "Held out": validation.test, "Baseline": validation.baseline}
    guess = "the overall rate" if report.model.exposure else "the training mean" if numbers else "the base rate"
    about = f"By {validation.description}. The baseline predicts {guess} for the same held-out rows."
    about += " Figures are pooled over the splits." if len(validation.splits) > 1 else ""
    about += " Errors are actual less predicted." if numbers else ""
    about += " The deviance is the mean for a row." if validation.train.deviance is not None else ""
    items: list[Item] = [Paragraph(about), common.metrics_table([(name, m) for name, m in parts.items() if m])]
    held = validation.held_out
    if held and (c := held.confusion):
        counts = ((c.true_positive, c.false_negative), (c.false_positive, c.true_negative))
        labels = (report.model.event or "", report.model.non_event or "")
        items.append(_confusion(labels, counts, f"At a threshold of {report.model.threshold:g}"))
    elif held and held.confusion_table:
        items.append(
            _confusion(report.model.classes or (), held.confusion_table, "With each row given its likeliest class")
        )
    if validation.spread:
        shown = "test" if validation.test else "validation"
        spread = [
            (s.part, sentence(METRIC_LABELS[s.metric]), *map(number, (s.mean, s.sd, s.low, s.high)))
            for s in validation.spread
        ]
        headers = ("Metric", "Mean", "SD", "Lowest", "Highest")
        title = f"Held-out figures over the {len(validation.splits):,} splits"
        items.append(Table(headers, [row[1:] for row in spread if row[0] == shown], "lrrrr", title))
        each = [
            (split.name, m) for split in validation.splits[:_MOST_SPLITS_SHOWN] if (m := split.test or split.validation)
        ]
        items.append(
            Detail(
                "Every part and split",
                [Table(("Part", *headers), spread, "llrrrr"), common.metrics_table(each, "Split")],
            )
        )
    return items


def _confusion(labels: Sequence[str], counts: Sequence[Sequence[float]], title: str) -> Table:
    rows = [(f"Actually {label}", *(f"{n:,.0f}" for n in row)) for label, row in zip(labels, counts, strict=True)]
    return Table(("Held-out rows", *(f"Predicted {label}" for label in labels)), rows, "l" + "r" * len(labels), title)


def _left_out(report: Report) -> list[Item]:
    lines = [f"{column.name}: {column.reason}." for column in report.data.columns if column.role == "excluded"]
    return [Bullets(lines)] if lines else []

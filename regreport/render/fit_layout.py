"""How a model was chosen, how well it fits, and how well it predicts."""

from collections.abc import Sequence

from regreport.render import common
from regreport.render.coefficients_layout import coefficient_table
from regreport.render.common import plots_of
from regreport.render.document import Bullets, Detail, Figures, Item, Paragraph, Section, Table
from regreport.results.labels import Labels
from regreport.results.report import METRIC_LABELS, Penalty, Report
from regreport.wording import ABSENT, count, exact, level, listed, number, p_clause, p_value, percent, sentence

_MOST_SPLITS_SHOWN = 60


def selection_section(report: Report) -> Section:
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
    elif report.penalty:
        items += _penalty_items(report, report.penalty)
    plots = plots_of(report, "selection")
    return Section("selection", "Selection" if selection else "Penalty", items + [Figures(plots)] * bool(plots))


def _penalty_items(report: Report, penalty: Penalty) -> list[Item]:
    labels, size = Labels(report.data.columns), count(len(penalty.kept) + len(penalty.dropped), "term")
    kept, dropped = (listed(map(labels.name, terms), 40) for terms in (penalty.kept, penalty.dropped))
    text = f"It keeps {len(penalty.kept):,} of {size}{f': {kept}' * bool(kept)}. It drops {dropped}."
    return [
        Paragraph(penalty.reason),
        Paragraph(text if dropped else f"It keeps all {size}, each shrunk towards zero."),
    ]


def _overall_test(report: Report) -> str:
    fit = report.fit
    if fit.wald is not None:
        return f"Wald χ² = {number(fit.wald)} on {fit.df_model} df, {p_clause(fit.wald_p_value)}"
    if fit.lr is not None and report.model.se == "classical":
        return f"χ² = {number(fit.lr)} on {fit.df_model} df, {p_clause(fit.lr_p_value)}"
    return f"F = {number(fit.f)}, {p_clause(fit.f_p_value)}" if fit.f is not None else ""


def brief_fit(report: Report) -> list[Item]:
    fit, validation = report.fit, report.validation
    figures = {
        "R²": fit.r2,
        "adjusted R²": fit.adj_r2,
        "within R²": fit.within_r2,
        "residual SD": fit.sigma,
        "McFadden's R²": fit.mcfadden_r2,
    }
    figures |= {"deviance explained": fit.deviance_explained, "dispersion": fit.dispersion, "θ": fit.theta}
    known = [f"{name} {number(value)}" for name, value in figures.items() if value is not None]
    known += [f"AIC {number(fit.aic, 6)}"] * (fit.aic is not None)
    lines = ["; ".join(filter(None, (", ".join(known), _overall_test(report)))) + "."]
    if held := validation.held_out:
        metrics = (
            f"{METRIC_LABELS[name]} {common.metric_text(held, name)}"
            for name in held.names
            if name not in ("me", "mse")
        )
        lines.append(f"Held out, by {validation.description}: {', '.join(metrics)}.")
    lines += [common.coverage_text(validation.coverage)] if validation.coverage else []
    chosen = [item for item in selection_section(report).items if isinstance(item, Paragraph)]
    return [Bullets([*(item.text for item in chosen), *map(sentence, lines)])]


def fit_items(report: Report) -> list[Item]:
    fit = report.fit
    figures = {
        "R²": fit.r2,
        "Adjusted R²": fit.adj_r2,
        "Within R²": fit.within_r2,
        "Residual SD": fit.sigma,
        "McFadden's R²": fit.mcfadden_r2,
    }
    tables = []
    if fit.sse is None or report.model.absorbed or report.model.endogenous:
        figures |= {"Share of deviance explained": fit.deviance_explained, "Deviance": fit.deviance}
        figures |= {"Null deviance": fit.null_deviance, "Base rate": fit.base_rate}
        figures |= {"Dispersion (Pearson)": fit.dispersion, "θ": fit.theta}
    else:
        sums = [("Regression (SSR)", fit.ssr, fit.df_model), ("Error (SSE)", fit.sse, fit.df_resid)]
        sums.append(("Total (SST)", fit.sst, None if fit.df_resid is None else fit.df_resid + (fit.df_model or 0)))
        rows = [(name, number(value), ABSENT if df is None else f"{df:,}") for name, value, df in sums]
        tables = [Table(("Source", "Sum of squares", "df"), rows, "lrr")]
    test = _overall_test(report)
    known = {name: number(value) for name, value in figures.items() if value is not None}
    known |= {name: number(value, 6) for name, value in (("AIC", fit.aic), ("BIC", fit.bic)) if value is not None}
    summary = Table(("Figure", "Value"), [("Rows fitted", f"{fit.n:,}"), *known.items()], "lr")
    return [summary, *tables, *([Paragraph(f"Against a model with no predictors: {test}.")] if test else [])]


def validation_items(report: Report) -> list[Item]:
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
    if validation.median_error is not None:
        typical = f"{number(validation.median_error)}, against {number(validation.baseline_median_error)}"
        items.append(Paragraph(f"The median held-out error is {typical} for the baseline."))
    if validation.coverage:
        source = (
            "held-out errors, scaled to the prediction" if report.model.predictor.bands else "the textbook's formula"
        )
        items.append(
            Paragraph(
                f"The {level(report.model.alpha)} prediction intervals come from {source}. "
                f"{common.coverage_text(validation.coverage)}"
            )
        )
    if held and (c := held.confusion):
        counts = ((c.true_positive, c.false_negative), (c.false_positive, c.true_negative))
        labels = (report.model.event or "", report.model.non_event or "")
        items.append(_confusion(labels, counts, f"At a threshold of {report.model.threshold:g}"))
    elif held and held.confusion_table:
        items.append(
            _confusion(report.model.classes or (), held.confusion_table, "With each row given its likeliest class")
        )
    if validation.cutoffs:
        items += _cutoffs(report)
    if validation.spread:
        shown = "test" if validation.test else "validation"
        spread = [
            (s.part, sentence(METRIC_LABELS[s.metric]), *map(number, (s.mean, s.sd, s.low, s.high)))
            for s in validation.spread
        ]
        headers = ("Metric", "Mean", "SD", "Lowest", "Highest")
        title = f"Held-out figures over the {len(validation.splits):,} splits"
        overall = Table(headers, [row[1:] for row in spread if row[0] == shown], "lrrrr", title)
        each = [
            (split.name, m) for split in validation.splits[:_MOST_SPLITS_SHOWN] if (m := split.test or split.validation)
        ]
        items.append(
            Detail(
                "Every part and split",
                [overall, Table(("Part", *headers), spread, "llrrrr"), common.metrics_table(each, "Split")],
            )
        )
    return items


def _confusion(labels: Sequence[str], counts: Sequence[Sequence[float]], title: str) -> Table:
    rows = [(f"Actually {label}", *(f"{n:,.0f}" for n in row)) for label, row in zip(labels, counts, strict=True)]
    return Table(("Held-out rows", *(f"Predicted {label}" for label in labels)), rows, "l" + "r" * len(labels), title)


def _cutoffs(report: Report) -> list[Item]:
    cutoffs, model = report.validation.cutoffs, report.model
    rows = [
        (
            f"{exact(100 * c.threshold, 6)}%",
            *(percent(share) for share in (c.flagged, c.caught, c.false_alarms, c.precision)),
        )
        for c in cutoffs
    ]
    own = frozenset(i for i, cutoff in enumerate(cutoffs) if cutoff.threshold == model.threshold)
    about = (
        f"A held-out row is flagged if its chance of {model.event} reaches the cut-off. Caught is the share of all "
        "such "
        "events that are flagged, and false the share of the other rows that are. Right is the share of flags that "
        "come true."
    )
    headers = ("Cut-off", "Flagged", "Caught", "False", "Right")
    return [Table(headers, rows, "rrrrr", "What each cut-off catches and costs", own), Paragraph(about)]

"""Saved reports side by side, with a test wherever one model contains the one before it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy import special

from regreport.checks.base import check_named
from regreport.commands.loading import saved_covariance
from regreport.design.labels import label_parts
from regreport.design.specification import by_column
from regreport.engine.names import Header
from regreport.errors import InputError
from regreport.estimators import DEFAULT_METHOD
from regreport.explain.paragraphs import reference_levels
from regreport.inference.tests import denominator_df, joint_test
from regreport.options import Options
from regreport.results.base import FORMAT_VERSION, Note
from regreport.results.codec import as_read_back
from regreport.results.report import Column, Report
from regreport.results.tables import ModelColumn, ModelTable, Nested, TableStyle
from regreport.wording import count, listed, visible


def table(reports: Sequence[Report], style: TableStyle, names: Sequence[str], options: Options) -> ModelTable:
    names = [word.strip() for each in names for word in (each.split(",") if len(names) == 1 else [each])]
    if not reports or len(names) not in (0, len(reports)):
        raise InputError(
            f"--names needs one name for each of the {count(len(reports), 'report')}."
            if reports
            else "Give at least one report."
        )
    if not 1 <= style.digits <= 10:
        raise InputError("--digits must be from 1 to 10.")
    names = [visible(name) for name in names] or [f"({i})" for i in range(1, len(reports) + 1)]
    columns = {
        c.name: Column(c.name, c.role, label=c.label, unit=c.unit)
        for r in reports[::-1]
        for c in r.data.columns
        if c.label
    }
    known = list(dict.fromkeys(c.name for report in reports for c in report.data.columns))
    for name, text in by_column(options.label, Header(tuple(known), (), {})).items():
        label, unit = label_parts(name, text)
        columns[name] = Column(name, "numeric", label=label, unit=unit)
    nested, notes = [], []
    for (first, small), (second, large) in pairwise(zip(names, reports, strict=True)):
        if small.model.predictor.response.name != large.model.predictor.response.name:
            continue
        if not _same_rows(small, large):
            notes.append(
                Note(
                    "warning",
                    f"{first} and {second} were fitted on different rows, so their fit cannot be compared or tested.",
                )
            )
        elif found := _nested(small, large, second, first) or _nested(large, small, first, second):
            nested.append(found)
    result = ModelTable(
        format_version=FORMAT_VERSION,
        kind="table",
        title=visible(options.title or "Regression results"),
        style=style,
        models=tuple(_column(name, report) for name, report in zip(names, reports, strict=True)),
        labels=tuple(columns.values()),
        nested=tuple(nested),
        notes=tuple(notes),
    )
    return as_read_back(result)


def _column(name: str, report: Report) -> ModelColumn:
    model = report.model
    return ModelColumn(
        name=name,
        target=model.predictor.response.name + (f" = {model.event}" if model.event else ""),
        family=model.family,
        estimator=model.estimator,
        errors=model.errors if model.se else None,
        alpha=model.alpha,
        absorbed=tuple(model.absorbed),
        weights=model.weights and f"{model.weights} ({model.weight_kind or 'precision'})",
        references=reference_levels(report),
        coefficients=report.coefficients,
        fit=report.fit,
        first_stage_f=next((c.tests["first_stage"].statistic for c in report.checks if "first_stage" in c.tests), None),
        footnotes=tuple(_footnotes(report)),
    )


def _footnotes(report: Report) -> Iterator[str]:
    if not report.fit.converged and report.fit.converged is not None:
        yield "The fit did not converge."
    for check in (c for c in report.checks if c.status == "fail" and not (c.handled or c.incidental)):
        yield f"The check on {check.title.lower()} failed: {check_named(check.id).worry}."
    yield from ["Its terms were selected on these rows, so the p-values are descriptive."] * bool(report.selection)
    yield from [f"Pooled over {report.imputation.m} imputations."] if report.imputation else []
    if report.instruments and report.instruments.interval != "wald":
        yield (
            f"The instruments are weak, so any interval and p-value of {listed(report.model.endogenous)} are "
            "Anderson–Rubin's."
        )


def _same_rows(a: Report, b: Report) -> bool:
    if a.data.rows_hash and b.data.rows_hash:
        return a.data.rows_hash == b.data.rows_hash
    # Format version 1 has only the file's hash and the target's spread to go by.
    spreads = [report.fit.sst or report.fit.null_deviance or np.nan for report in (a, b)]
    return (a.data.sha256, a.fit.n) == (b.data.sha256, b.fit.n) and bool(np.isclose(spreads[0], spreads[1], rtol=1e-9))


def _nested(small: Report, large: Report, name: str, against: str) -> Nested | None:
    def kind(report: Report) -> tuple[object, ...]:
        m = report.model
        return (
            m.family,
            m.method,
            m.estimator,
            m.event,
            m.classes,
            m.weights,
            m.exposure,
            m.intercept,
            m.absorbed,
            m.endogenous,
        )

    estimated = [{c.name: c for c in report.coefficients if c.estimate is not None} for report in (small, large)]
    terms = [{frozenset(term.variables) for term in report.model.predictor.terms} for report in (small, large)]
    added, df = [c for key, c in estimated[1].items() if key not in estimated[0]], len(estimated[1]) - len(estimated[0])
    if (
        kind(small) != kind(large)
        or large.model.method != DEFAULT_METHOD
        or df < 1
        or not (len(added) == df or terms[0] <= terms[1])
    ):
        return None
    a, b = small.fit, large.fit
    change = next(
        (
            getattr(b, key) - getattr(a, key)
            for key in ("r2", "mcfadden_r2", "deviance_explained")
            if None not in (getattr(a, key), getattr(b, key))
        ),
        None,
    )
    # Firth's fit and a prior's are no maxima, and a Poisson fit with absorbed effects corrects its errors.
    if large.model.se == "classical" and not (
        large.imputation or large.model.endogenous or "separation" in {c.id for c in large.checks if c.status == "fail"}
    ):
        if large.model.predictor.df and b.df_resid and (dispersion := b.scale):
            statistic = ((a.deviance or 0) - (b.deviance or 0)) / df / dispersion
            return Nested(
                name, against, "F", statistic, df, special.fdtrc(df, b.df_resid, statistic), change, b.df_resid
            )
        if a.log_likelihood is not None and b.log_likelihood is not None:
            statistic = max(2 * (b.log_likelihood - a.log_likelihood), 0)
            return Nested(name, against, "LR χ²", statistic, df, special.chdtrc(df, statistic), change)
    if (
        len(added) != df
        or any(c.p_value is None or c.statistic is None for c in added)
        or not large.model.has_covariance
    ):
        return None
    names, covariance = saved_covariance(large.model)
    places, errors = [names.index(c.name) for c in added], np.array([c.std_error for c in added], float)
    z, correlations = (
        np.array([c.estimate for c in added]) / errors,
        covariance[np.ix_(places, places)] / errors / errors[:, None],
    )
    own = np.array([c.df for c in added], float) if large.imputation or large.model.has_own_df else None
    wald = z @ np.linalg.solve(correlations, z) if np.linalg.matrix_rank(correlations, 1e-10) == df else np.nan
    own = own if own is not None and np.isfinite(own).all() else None
    degrees = df, large.model.predictor.df, own
    (statistic, p_value), df_resid = joint_test(wald, *degrees), denominator_df(*degrees)
    return Nested(name, against, "Wald χ²" if df_resid is None else "Wald F", statistic, df, p_value, change, df_resid)

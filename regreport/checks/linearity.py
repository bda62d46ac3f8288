"""Does a straight line, on the link's scale, miss a curve?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from regreport.checks.base import Check, Outcome, all_clear, chi_squared, graded, smallest_p
from regreport.checks.calibration import binned
from regreport.checks.evidence import Evidence
from regreport.checks.layers import group_means, inner_range, layer, zero_line
from regreport.checks.scatter import Scatter
from regreport.design.encoding import ADJUSTMENT
from regreport.design.expressions import evaluate
from regreport.engine.summaries import Additive, Array
from regreport.estimators.fit import Fit
from regreport.families.base import Family
from regreport.families.classes import Equations
from regreport.inference.added import Added
from regreport.inference.choice import related_rows
from regreport.inference.residuals import FIT, NO_RANK, Products, Residuals, Rows
from regreport.inference.robust_added import robust_added
from regreport.results.base import Status, worst
from regreport.results.plots import Plot
from regreport.results.report import Test
from regreport.wording import listed, p_clause, percent

# The auxiliary columns: the errors, and the weighted square and cube of the standardized fit.
E, F2, F3 = range(3)
_MOST_PARTIALS = 2


@dataclass(frozen=True, kw_only=True)
class Sums(Additive):
    powers: Products
    # For the square of each curvable column: its products with the errors and with itself, and with the model.
    squares: Array
    squares_with_model: Array


def curvable_columns(fit: Fit) -> Array:
    """The columns that are a number on its own."""
    numbers = (term.name for term in fit.encoding.terms if fit.encoding.sole_number(term))
    return np.array([j for term in numbers for j in fit.term_columns(term)], int)


@dataclass(frozen=True)
class Curve:
    """What squaring one predictor, or taking powers of the fit, would add."""

    column: int | None
    test: Test
    share: float
    status: Status
    # The same test on the errors in force, where those are robust and the classical test finds something.
    robust: Test | None = None

    @staticmethod
    def of(evidence: Evidence, column: int | None, gained: float, df: int, among: int) -> "Curve":
        (test, share), robust = _tested(evidence, gained, df), None
        if evidence.robust and _graded(evidence, smallest_p(test) * among, share) != "pass":
            robust = _robust_test(evidence, column, gained, df)
        return Curve(column, test, share, _graded(evidence, smallest_p(robust or test) * among, share), robust)


def _robust_test(evidence: Evidence, column: int | None, gained: float, df: int) -> Test:
    fit, rows = evidence.fit, evidence.rows
    if fit.family.predicts == "class":
        return chi_squared(gained / evidence.design_effect, df)
    if column is None:
        left = evidence.sums[Linearity.id].powers.unexplained(fit)
        blend = np.linalg.lstsq(left[F2:, F2:], left[F2:, E], rcond=1e-9)[0]
        added = rows.fitted**2 * (blend[0] + blend[1] * rows.fitted)
    else:
        added = (rows.batch.x @ np.eye(1, len(fit.params), column)[0] / fit.trainer.triangle.spreads[column]) ** 2
        if fit.encoding.absorbed:
            own = rows.batch.x.dense[:, column] / fit.trainer.triangle.spreads[column] ** 2
            added += 2 * own * rows.batch.block.columns[ADJUSTMENT][:, column - 1]
    added = added if rows.root_weights is None else added * rows.root_weights
    return robust_added(rows, added, related_rows(evidence.frame, evidence.sample), len(added) / fit.n, df)


def _tested(evidence: Evidence, gained: float, df: int) -> tuple[Test, float]:
    """The test of added columns, and the share of the deviance that they would explain."""
    fit = evidence.fit
    if not df or fit.df_resid <= df:
        return Test(None), 0.0
    if fit.family.predicts != "number":
        tested = len(evidence.sample) / fit.n if fit.family.predicts == "class" else 1
        return chi_squared(gained, df), min(gained / (fit.deviance * tested), 1.0)
    total = evidence.sums[Linearity.id].powers.own[E, E]
    statistic = gained / df / (max(total - gained, 1e-14 * total) / (fit.df_resid - df))
    return Test(statistic, special.fdtrc(df, fit.df_resid - df, statistic)), gained / total


def _graded(evidence: Evidence, p_value: float, share: float) -> Status:
    if evidence.fit.family.predicts == "number":
        return graded(p_value, share, 0.01, 0.05)
    # A binary outcome is mostly noise, so the same bend explains less of it. And one surprising outcome
    # inflates a score test, whose small p-values come several times too often.
    return graded(10 * p_value, share, 0.003, 0.015)


def _can_bend(evidence: Evidence) -> bool:
    numbers = (v.expression for v in evidence.fit.encoding.variables.values() if not v.levels)
    return any(len(np.unique(evaluate(each, evidence.sample.columns))) > 2 for each in numbers)


def curves(evidence: Evidence) -> list[Curve]:
    """One for each numeric predictor that can bend, the most curved first."""
    gains = _class_gains(evidence) if evidence.fit.family.predicts == "class" else _gains(evidence)
    found = [Curve.of(evidence, column, gained, df, len(gains)) for column, (gained, df) in gains.items()]
    return sorted(found, key=lambda curve: -curve.share)


def _class_gains(evidence: Evidence) -> dict[int, tuple[float, int]]:
    fit, rows, columns = evidence.fit, evidence.rows, curvable_columns(evidence.fit)
    assert isinstance(fit.parameters, Equations)
    squares = (rows.batch.x.dense[:, columns] / fit.trainer.triangle.spreads[columns]) ** 2
    added = Added.of(fit, rows, squares, fit.parameters.directions) if len(columns) else None
    gains = {column: added.statistic([i]) for i, column in enumerate(columns.tolist()) if added}
    return {column: gain for column, gain in gains.items() if gain[1]}


def _gains(evidence: Evidence) -> dict[int, tuple[float, int]]:
    """By column, what its square would explain, and the degrees of freedom."""
    sums = evidence.sums[Linearity.id]
    with_errors, lengths = sums.squares
    explained = sums.squares_with_model
    left = lengths - (explained**2).sum(axis=0)
    with_errors = with_errors - sums.powers.with_model[:, E] @ explained
    bendable = np.flatnonzero(left > NO_RANK * lengths)
    columns = curvable_columns(evidence.fit).tolist()
    return {columns[i]: (with_errors[i] ** 2 / left[i], 1) for i in bendable}


@dataclass(frozen=True)
class Linearity(Check):
    id = "linearity"
    harms = "estimates"
    worry = "some links curve where the model draws them straight"

    # The places of the curvable columns among the dense ones, and their spreads.
    positions: Array
    spreads: Array
    absorbs: bool = False

    def title(self, family: Family) -> str:
        return f"Linearity in the {family.effect_scale}" if family.effect_scale else "Linearity"

    def prepared(self, fit: Fit) -> "Linearity":
        columns = curvable_columns(fit)
        return Linearity(
            np.argsort(fit.encoding.positions)[columns],
            fit.trainer.triangle.spreads[columns],
            bool(fit.encoding.absorbed),
        )

    def summarise(self, rows: Rows) -> Sums | None:
        if rows.model.family.predicts == "class":
            return None
        root, f2 = 1.0 if rows.root_weights is None else rows.root_weights, rows.fitted**2
        squares = rows.batch.x.dense.T[self.positions]
        squares /= self.spreads[:, None]
        if self.absorbs:
            # The square of the column itself, less that of the part which the effects take out.
            squares *= squares + 2 * rows.batch.block.columns[ADJUSTMENT].T[self.positions - 1] / self.spreads[:, None]
        else:
            squares *= squares
        if rows.root_weights is not None:
            squares *= root
        return Sums(
            powers=rows.products(rows.errors, root * f2, root * f2 * rows.fitted),
            squares=np.array([np.dot(squares, rows.errors), np.einsum("ij,ij->i", squares, squares)]),
            squares_with_model=rows.q.transposed_times(squares.T),
        )

    def judge(self, sums: Sums | None, evidence: Evidence) -> Outcome:
        """Ramsey's (1969) RESET, and the same test for the square of each number."""
        names, linear = evidence.fit.encoding.names, evidence.may_log
        powers = sums.powers.added(E, [F2, F3], sums.powers.unexplained(evidence.fit)) if sums else (0.0, 0)
        overall, each = Curve.of(evidence, None, *powers, 1), curves(evidence)
        reset = overall.test
        tests = {
            **({"reset": reset} if sums else {}),
            **{f"curvature[{names[curve.column or 0]}]": curve.test for curve in each},
        }
        if confirming := [curve.robust for curve in (overall, *each) if curve.robust]:
            tests["robust_wald"] = min(confirming, key=smallest_p)
        if not _can_bend(evidence):
            return Outcome("pass", "No predictor has enough distinct values to bend.", tests=tests)
        status = worst(overall.status, *(curve.status for curve in each))
        if reset.statistic is None and not each:
            return Outcome("pass", "No predictor has enough distinct values to bend.", tests=tests)
        if status == "pass":
            slight = f"Any curve is {'within what the robust errors allow' if confirming else 'too slight to matter'}."
            summary = all_clear(evidence.fit, smallest_p(*tests.values()), "No sign of a missed curve.", slight)
            return Outcome(status, summary, tests=tests)
        bent = [names[curve.column or 0] for curve in each if curve.status != "pass"]
        top = max((curve for curve in (overall, *each) if curve.status != "pass"), key=lambda curve: curve.share)
        # A few outcomes against long odds can inflate a score statistic past the whole deviance.
        overstated = evidence.fit.family.predicts != "number" and top.share > 0.3
        summary = (
            f"The model misses a curve{' in ' + listed(bent, 4) if bent else ''}: bending would explain "
            f"{'much' if overstated else percent(top.share, 2)} of what it leaves "
            f"({p_clause((top.robust or top.test).p_value)}). "
            "This biases the estimates and the predictions."
        )
        advice = f"Try a spline or a log of {bent[0]}" if bent else "Look for a missing interaction or predictor"
        return Outcome(status, summary, advice + (", or model the log of the target." if linear else "."), tests)

    def plots(self, sums: Sums | None, scatter: Scatter) -> Iterator[Plot]:
        if sums is None:
            return
        numbers = scatter.evidence.fit.family.predicts == "number"
        yield _residuals_by_fit(scatter) if numbers else _binned_residuals(scatter)
        yield from _partial_residuals(scatter)


def _residuals_by_fit(scatter: Scatter) -> Plot:
    x = scatter.shown.columns[FIT]
    reading = "The line should lie flat on zero. A bend is a curve that the model misses."
    layers = (scatter.level(x), *scatter.points(x, scatter.residuals))
    return Plot(
        "residuals",
        "linearity",
        "Residuals against fitted values",
        reading,
        scatter.fitted_label,
        scatter.residual_label,
        layers,
    )


def _binned_residuals(scatter: Scatter) -> Plot:
    bins = binned(scatter.evidence, int(np.clip(np.sqrt(scatter.evidence.fit.n), 5, 50)))
    margin = 2 * np.sqrt(bins.predicted * (1 - bins.predicted) / bins.weight)
    layers = (
        layer("band", bins.predicted, low=-margin, high=margin, tone="muted"),
        zero_line(bins.predicted),
        layer("marks", bins.predicted, bins.observed - bins.predicted),
    )
    reading = "Each point averages a group of rows. About 95% should be in the band, with no run on one side."
    return Plot(
        "binned",
        "linearity",
        "Binned residuals",
        reading,
        "Predicted probability",
        "Observed less predicted",
        layers,
    )


def _partial_residuals(scatter: Scatter) -> Iterator[Plot]:
    fit = scatter.evidence.fit
    bent = [curve.column or 0 for curve in curves(scatter.evidence) if curve.status != "pass"]
    rows = Residuals.of(fit).on(scatter.shown) if fit.family.least_squares else scatter.evidence.rows
    root_weights = np.ones(len(rows.eta)) if rows.root_weights is None else rows.root_weights
    errors = rows.errors * np.sqrt(fit.dispersion) / root_weights
    for position, j in enumerate(bent[:_MOST_PARTIALS], 1):
        centred, name = rows.batch.x @ np.eye(1, len(fit.params), j)[0], fit.encoding.names[j]
        x, y = centred + fit.encoding.centre[j], centred * fit.params[j] + errors
        if fit.family.least_squares:
            marks, shown = scatter.points(x, y), "the solid one is"
        else:
            # One row says too little on the link's scale, so each point averages a group of rows.
            x, y = group_means(x, y, root_weights**2)
            marks, shown = (layer("marks", x, y),), "the points are"
        ends = np.quantile(x, [0, 1]) if scatter.show_rows else inner_range(x)
        straight = layer("guide", ends, (ends - fit.encoding.centre[j]) * fit.params[j], tone="muted")
        reading = f"The dashed line is what the model assumes for {name}; {shown} what the data show."
        title, layers = f"Partial residuals for {name}", (straight, *marks)
        yield Plot(f"partial-{position}", "linearity", title, reading, name, "Partial residual", layers)


CHECK = Linearity(np.zeros(0, int), np.zeros(0))

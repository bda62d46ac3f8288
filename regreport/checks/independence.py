"""Does one row's error say anything about the next one's?"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from regreport.checks.base import Check, Outcome, all_clear, chi_squared, graded, smallest_p
from regreport.checks.evidence import Evidence
from regreport.checks.scatter import Scatter
from regreport.design.batches import RESPONSE, TIME
from regreport.design.meanings import holds_periods
from regreport.design.weights import weight_kind
from regreport.engine.matrix import Cross, Matrix
from regreport.engine.neighbours import Neighbours, Stretch
from regreport.engine.summaries import Additive, Array
from regreport.estimators.fit import Fit
from regreport.families.base import Family
from regreport.families.classes import Classes
from regreport.inference.residuals import Rows
from regreport.results.plots import Plot
from regreport.results.report import Test
from regreport.wording import number, p_clause, sentence

_EXACT_BELOW = 100


@dataclass(frozen=True)
class Pairs(Additive):
    """Sums of products of a row with the one before it, and with the one before that."""

    errors: float
    q_errors: Array
    # Of the differences between neighbouring rows of Q.
    steps: Cross
    q_two_apart: float

    @staticmethod
    def of(rows: Stretch, seam: int | None) -> "Pairs":
        (later, earlier), (latest, earliest) = rows.apart(1, seam), rows.apart(2, seam)
        steps = later.q - earlier.q
        return Pairs(
            errors=float(later.errors @ earlier.errors),
            q_errors=later.q.transposed_times(earlier.errors),
            steps=steps.cross(steps),
            q_two_apart=float(latest.q.inner(earliest.q).sum()),
        )


def _class_pairs(rows: Stretch, seam: int | None) -> Array:
    later, earlier = rows.apart(1, seam)
    products = np.einsum("ij,ij->i", later.q.dense, earlier.q.dense)
    return np.array([products.sum(), products @ products])


def _tests(sums: "Sums", fit: Fit, rows: Rows) -> tuple[dict[str, Test], float, str]:
    """The tests with the main one first, the correlation of neighbours, and its figure in words."""
    squares, serial = sums
    if fit.family.predicts == "class":
        products, variance = serial.sums
        tests = {"neighbours": chi_squared(products**2 / variance, int(variance > 0))}
        return tests, products / squares, f"correlation {number(products / squares, 2)}"
    neighbours, first, last = serial.sums.errors, serial.head.errors[0], serial.tail.errors[-1]
    lag_left = squares - last**2 - (serial.sums.q_errors**2).sum()
    # Breusch (1978) and Godfrey (1978); Durbin and Watson (1950).
    lagged = chi_squared(fit.n * neighbours**2 / lag_left / squares, int(lag_left > 1e-9 * squares))
    statistic = (2 * squares - first**2 - last**2 - 2 * neighbours) / squares
    if not fit.family.least_squares:
        return {"breusch_godfrey": lagged}, 1 - statistic / 2, f"correlation {number(neighbours / squares, 2)}"
    tails = _exact_tails(rows, statistic) if fit.n < _EXACT_BELOW else _normal_tails(fit, serial, statistic)
    tests = {"durbin_watson": Test(statistic, 2 * min(tails)), "breusch_godfrey": lagged}
    return tests, 1 - statistic / 2, f"Durbin–Watson {number(statistic, 3)}"


# The sum of the squared errors, and the sums over neighbours.
Sums = tuple[float, Neighbours[Any]]


class Independence(Check):
    id = "independence"
    harms = "p-values"
    worry = "the rows are related, so it may seem surer than it is"

    def title(self, family: Family) -> str:
        return "Independent errors" if family.predicts == "number" else "Independent rows"

    def summarise(self, rows: Rows) -> Sums:
        if isinstance(family := rows.model.family, Classes):
            residuals = family.residuals(rows.batch.y, rows.eta).T
            stretch = Stretch(Matrix(residuals, None, np.arange(residuals.shape[1])), rows.errors)
            return float((residuals**2).sum()), Neighbours.of(stretch, 1, _class_pairs)
        return float(rows.errors @ rows.errors), Neighbours.of(Stretch(rows.q, rows.errors), 2, Pairs.of)

    def _in_order(self, sums: Sums, evidence: Evidence) -> tuple[dict[str, Test], float, str]:
        """In the order of a time that was found, if there is one, and else as the rows stand."""
        spec, fit, sample = evidence.frame.spec, evidence.fit, evidence.sample
        if spec.dependence.order is None or spec.options.time:
            return _tests(sums, fit, evidence.rows)
        if len(sample) < fit.n:
            correlation, p_value = spec.dependence.run
            tests = {"time_order": Test(correlation, min(2 * p_value, 1))} | _tests(sums, fit, evidence.rows)[0]
            return tests, correlation, f"correlation {number(correlation, 2)}"
        places = {row: place for place, row in enumerate(spec.dependence.order.tolist())}
        order = np.argsort([places.get(row, -1) for row in sample.rows.tolist()], kind="stable")
        rows = evidence.rows.model.on(sample[order])
        return _tests(self.summarise(rows), fit, rows)

    def judge(self, sums: Sums, evidence: Evidence) -> Outcome:
        spec, (tests, correlation, figures) = evidence.frame.spec, self._in_order(sums, evidence)
        dependence, time = spec.dependence, spec.steering.get("time") or spec.dependence.time
        p_value = smallest_p(next(iter(tests.values())))
        status = graded(p_value, abs(correlation), 0.1, 0.2)
        order, figures = f"in {time or 'file'} order", f"{figures}, {p_clause(p_value)}"
        finding = f"Neighbouring errors, {order}, {'are alike' if correlation > 0 else 'alternate'} ({figures})."
        if dependence.wanders:
            summary = (
                f"The errors and a predictor both wander {order}, with no level to return to ({figures}). Such series "
                "look linked even when they are not, so no p-value or interval is given."
            )
            return Outcome("fail", summary, "Model the changes, with diff().", tests)
        if dependence.missed:
            summary = (
                f"{sentence(dependence.missed)}, and the clusters do not cover that. The intervals may be too narrow."
            )
            return Outcome("fail", summary, "Cluster on that column, or leave --cluster out to allow for both.", tests)
        if evidence.frame.within:
            return _with_absorbed_effects(evidence)
        if dependence.reason:
            kind = "clustered" if dependence.cluster else "serial-robust"
            summary = f"{sentence(dependence.reason)}. The {kind} standard errors allow for that."
            advice = "" if dependence.cluster else "A trend, a season or a lag() may improve the model."
            return Outcome("warn", summary, advice, tests, handled=True)
        if weight_kind(spec) == "frequency":
            return Outcome("pass", "The cases of a table of counts have no order, so they are taken to be independent.")
        if status == "pass":
            fine, slight = (
                f"Neighbouring errors, {order}, are {how} ({figures})." for how in ("unrelated", "barely related")
            )
            return Outcome(status, all_clear(evidence.fit, p_value, fine, slight), tests=tests)
        if evidence.se in ("hac", "cluster"):
            how = "within each " + spec.steering["cluster"] if evidence.se == "cluster" else "between neighbours"
            summary = f"{finding} The standard errors allow for any likeness {how}."
            return Outcome("warn", summary, "A trend or an earlier value may improve the model.", tests, handled=True)
        if dependence.time:
            return Outcome("warn", f"{finding} It is too weak to change the errors.", "", tests, handled=True)
        if time:
            summary = (
                f"{finding} This harms p-values and intervals{', which are too narrow' if correlation > 0 else ''}."
            )
            return Outcome(status, summary, "Use --se hac, or add a trend or a seasonal term.", tests)
        if sorter := _sorted_by(evidence):
            summary = (
                f"{finding} The file looks sorted by {sorter}, which alone can do "
                "that. If the order is time, it harms p-values."
            )
        else:
            summary = f"{finding} If the rows are in time order or come in groups, this harms p-values and intervals."
        advice = "--time names a real order, and --cluster names groups."
        return Outcome("warn", summary, advice, tests, incidental=True)

    def plots(self, sums: Sums, scatter: Scatter) -> Iterator[Plot]:
        if scatter.evidence.fit.family.predicts == "number":
            yield _residuals_in_order(scatter)


def _with_absorbed_effects(evidence: Evidence) -> Outcome:
    untested = "Absorbed effects make a level's errors unlike each other, so their independence cannot be tested."
    spec = evidence.frame.spec
    clusters = [spec.steering[option] for option in ("cluster", "second_cluster") if option in spec.steering]
    if clusters and all(holds_periods(spec.table.columns[name]) for name in clusters):
        summary = f"{untested} If they run on from one {clusters[0]} to the next, the intervals are too narrow."
        return Outcome("warn", summary, "Cluster by the units that are followed over time, if there are any.")
    if evidence.se in ("cluster", "hac"):
        return Outcome("pass", f"{untested} The standard errors do not assume it.")
    summary = f"{untested} If they run on from row to row, the intervals are too narrow."
    return Outcome("warn", summary, "--cluster allows for that.", incidental=evidence.frame.spec.options.se == "auto")


def _sorted_by(evidence: Evidence) -> str | None:
    sample, variables = evidence.sample.columns, evidence.fit.encoding.variables.values()
    columns = {evidence.frame.spec.response.name: sample[RESPONSE]} | {
        name: sample[name] for v in variables for name in v.expression.columns
    }
    rows = np.arange(len(evidence.sample))
    trends = {name: np.nan_to_num(abs(np.corrcoef(rows, values)[0, 1])) for name, values in columns.items()}
    name = max(trends, key=lambda name: trends[name])
    return name if trends[name] > 0.8 else None


def _normal_tails(fit: Fit, serial: Neighbours[Pairs], statistic: float) -> tuple[float, float]:
    """Both tails, from the statistic's exact mean and variance. D is the matrix of differences between rows of Q."""
    n, rank, orthonormal = fit.n, fit.solution.rank, fit.orthonormal
    (q1, q2), (q3, q4) = serial.head.q[:2].full(), serial.tail.q[-2:].full()
    dd = orthonormal.products(serial.sums.steps)
    twice = 4 * np.trace(dd) - 2 * rank + 2 * (q1 @ q2 + q3 @ q4 + serial.sums.q_two_apart)
    trace = 2 * (n - 1) - np.trace(dd)
    mean = trace / fit.df_resid
    variance = 2 * (2 * (3 * n - 4) - 2 * twice + np.vdot(dd, dd) - trace * mean) / (fit.df_resid * (fit.df_resid + 2))
    z = (statistic - mean) / np.sqrt(variance)
    return special.ndtr(z), special.ndtr(-z)


def _exact_tails(rows: Rows, statistic: float) -> tuple[float, float]:
    """Both tails, by Imhof's (1961) integral. On a logarithmic axis the trapezoid rule is exact to rounding."""
    q = rows.q.full()
    differences = np.diff(np.linalg.qr(q, mode="complete")[0][:, q.shape[1] :], axis=0)
    step = 0.08
    scaled: Array = np.exp(np.arange(-38, 40, step))[:, None] * (
        np.linalg.eigvalsh(differences.T @ differences) - statistic
    )
    integral = step * np.sin(np.arctan(scaled).sum(axis=1) / 2) @ np.exp(-np.log1p(scaled**2).sum(axis=1) / 4)
    return max(0.5 - integral / np.pi, 1e-15), max(0.5 + integral / np.pi, 1e-15)


def _residuals_in_order(scatter: Scatter) -> Plot:
    spec, origin = scatter.evidence.frame.spec, scatter.evidence.origin
    time = spec.steering.get("time")
    dated = time and spec.table.columns[time].kind == "date"
    x: Array
    label = f"{time} (year)" if dated else time or "Row"
    if "time" in spec.found:
        # Its values are no part of the model, so they stay out of the report.
        x, label = np.unique(scatter.shown.columns[TIME], return_inverse=True)[1] + 1, f"Order by {time}"
    elif time:
        x = scatter.shown.columns[TIME] / 365.2425 + 1970 if dated else scatter.shown.columns[TIME]
    else:
        x = scatter.shown.rows if len(origin.files) == 1 else scatter.shown.order + 1
    reading = "There should be no drift and no waves: one error should say nothing of the next."
    title = f"Residuals in {'time' if time else 'row'} order"
    return Plot(
        "order",
        "independence",
        title,
        reading,
        label,
        scatter.residual_label,
        (scatter.level(x), *scatter.points(x * 1.0, scatter.residuals)),
    )


CHECK = Independence()

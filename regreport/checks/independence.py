"""Does one row's error say anything about the next one's?"""

import numpy as np
from scipy import special

from regreport.checks.evidence import Evidence, Outcome, all_clear, chi_squared, graded, smallest_p
from regreport.data.design import RESPONSE
from regreport.data.summaries import Array
from regreport.models.residuals import E
from regreport.results.report import Test
from regreport.wording import number, p_clause

_EXACT_BELOW = 100


def independence(evidence: Evidence) -> Outcome:
    fit, serial = evidence.fit, evidence.sums.serial
    squares, neighbours = evidence.sums.auxiliary[E, E], serial.pairs.errors
    first, last = serial.head.errors[0], serial.tail.errors[-1]
    lag_left = squares - last**2 - (fit.basis.expand(serial.pairs.q_errors) ** 2).sum()
    lagged = chi_squared(fit.n * neighbours**2 / lag_left / squares, int(lag_left > 1e-9 * squares))
    statistic = (2 * squares - first**2 - last**2 - 2 * neighbours) / squares
    if fit.linear:
        tails = _exact_tails(evidence, statistic) if fit.n < _EXACT_BELOW else _normal_tails(evidence, statistic)
        tests = {"durbin_watson": Test(statistic, 2 * min(tails)), "breusch_godfrey": lagged}
        figures = f"Durbin–Watson {number(statistic, 3)}"
    else:
        tests, figures = {"breusch_godfrey": lagged}, f"correlation {number(neighbours / squares, 2)}"
    p_value = smallest_p(next(iter(tests.values())))
    status = graded(p_value, abs(1 - statistic / 2), 0.1, 0.2)
    order = f"in {evidence.time} order" if evidence.time else "in file order"
    figures = f"{figures}, {p_clause(p_value)}"
    if status == "pass":
        fine, slight = (
            f"Neighbouring errors, {order}, are {how} ({figures})." for how in ("unrelated", "barely related")
        )
        return Outcome(status, all_clear(evidence, p_value, fine, slight), tests=tests)
    finding = f"Neighbouring errors, {order}, {'are alike' if statistic < 2 else 'alternate'} ({figures})."
    if evidence.se in ("hac", "cluster"):
        summary = f"{finding} The {evidence.se.replace('hac', 'HAC')} standard errors are meant to allow for that."
        return Outcome("warn", summary, "A trend or an earlier value may improve the model.", tests)
    if evidence.time:
        summary = f"{finding} This harms p-values and intervals{', which are too narrow' if statistic < 2 else ''}."
        return Outcome(status, summary, "Use --se hac, or add a trend or a seasonal term.", tests)
    if sorter := _sorted_by(evidence):
        summary = (
            f"{finding} The file looks sorted by {sorter}, which alone can do "
            "that. If the order is time, it harms p-values."
        )
    else:
        summary = f"{finding} If the rows are in time order or come in groups, this harms p-values and intervals."
    return Outcome("warn", summary, "--time names a real order, and --cluster names groups.", tests)


def _sorted_by(evidence: Evidence) -> str | None:
    sample, variables = evidence.sample.columns, evidence.fit.encoding.variables.values()
    columns = {evidence.target: sample[RESPONSE]} | {
        name: sample[name] for v in variables for name in v.expression.columns
    }
    rows = np.arange(len(evidence.sample))
    trends = {name: np.nan_to_num(abs(np.corrcoef(rows, values)[0, 1])) for name, values in columns.items()}
    name = max(trends, key=lambda name: trends[name])
    return name if trends[name] > 0.8 else None


def _normal_tails(evidence: Evidence, statistic: float) -> tuple[float, float]:
    """Both tails, from the statistic's exact mean and variance. D is the matrix of differences between rows of Q."""
    fit, serial = evidence.fit, evidence.sums.serial
    n, rank, basis = fit.n, fit.solution.rank, fit.basis
    (q1, q2), (q3, q4) = basis.full(serial.head.q[:2]), basis.full(serial.tail.q[-2:])
    dd = basis.expand_cross(serial.pairs.steps)
    twice = 4 * np.trace(dd) - 2 * rank + 2 * (q1 @ q2 + q3 @ q4 + serial.pairs.q_two_apart)
    trace = 2 * (n - 1) - np.trace(dd)
    mean = trace / fit.df_resid
    variance = 2 * (2 * (3 * n - 4) - 2 * twice + (dd**2).sum() - trace * mean) / (fit.df_resid * (fit.df_resid + 2))
    z = (statistic - mean) / np.sqrt(variance)
    return special.ndtr(z), special.ndtr(-z)


def _exact_tails(evidence: Evidence, statistic: float) -> tuple[float, float]:
    """Both tails, by Imhof's integral. On a logarithmic axis the trapezoid rule is exact to rounding."""
    q = evidence.fit.basis.full(evidence.rows.q)
    differences = np.diff(np.linalg.qr(q, mode="complete")[0][:, q.shape[1] :], axis=0)
    step = 0.08
    scaled: Array = np.exp(np.arange(-38, 40, step))[:, None] * (
        np.linalg.eigvalsh(differences.T @ differences) - statistic
    )
    integral = step * np.sin(np.arctan(scaled).sum(axis=1) / 2) @ np.exp(-np.log1p(scaled**2).sum(axis=1) / 4)
    return max(0.5 - integral / np.pi, 1e-15), max(0.5 + integral / np.pi, 1e-15)

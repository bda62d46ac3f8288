"""Are the errors bell-shaped?"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from regreport.checks.base import Check, Outcome, all_clear, chi_squared, graded
from regreport.checks.evidence import Evidence
from regreport.checks.layers import layer
from regreport.checks.scatter import Scatter
from regreport.engine.sampling import sampled_positions
from regreport.engine.summaries import Array
from regreport.families.base import Family
from regreport.inference.residuals import Rows
from regreport.results.plots import Plot
from regreport.results.report import Test
from regreport.wording import number, p_clause

SHAPIRO_ROWS = 5000


class Normality(Check):
    id = "normality"
    harms = "prediction intervals"
    worry = "some of its errors are unusually large or lopsided"

    def title(self, family: Family) -> str:
        return "Normal errors"

    def summarise(self, rows: Rows) -> Array:
        """The sums of the errors' first four powers."""
        errors, squares = rows.plain_errors, rows.plain_errors**2
        return np.array([errors.sum(), squares.sum(), squares @ errors, squares @ squares])

    def judge(self, sums: Array, evidence: Evidence) -> Outcome:
        n = evidence.fit.n
        mean, second, third, fourth = sums / n
        variance = second - mean**2
        skew = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
        excess = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
        errors = evidence.rows.plain_errors[
            sampled_positions(evidence.sample, SHAPIRO_ROWS, evidence.frame.spec.options.seed)
        ]
        if not np.ptp(errors) > 0:
            return Outcome("skipped", "The residuals are all equal, so they have no shape.")
        # In a large panel the two tests agree, and only Wilk's needs a library that loads as slowly as the rows do.
        name, test = ("Francia", _francia) if evidence.frame.within and n > SHAPIRO_ROWS else ("Wilk", _wilk)
        w, p_value = test(errors)
        tests = {
            f"shapiro_{name.lower()}": Test(w, p_value),
            "jarque_bera": chi_squared(n * (skew**2 / 6 + excess**2 / 24), 2),
        }
        status = graded(p_value, 1 - w, 0.01, 0.03)
        figures = f"Shapiro–{name} W = {number(w, 3)}, {p_clause(p_value)}"
        figures += f", on {len(errors):,} sampled rows" if len(errors) < n else ""
        if status == "pass":
            slight = f"The errors are close enough to normal ({figures})."
            summary = all_clear(evidence.fit, p_value, f"The errors look normal ({figures}).", slight)
            return Outcome(status, summary, tests=tests)
        low, middle, high = np.quantile(errors, [0.03, 0.5, 0.97])
        # A few far rows on one side make the moment large, though the tails are alike.
        if abs(skew) > 0.5 and (high + low - 2 * middle) / (high - low) * np.sign(skew) > 0.15:
            shape = f"are skewed to the {'right' if skew > 0 else 'left'}"
        else:
            shape = f"have {'heavier' if excess > 0 else 'lighter'} tails than a normal curve"
        if evidence.se_reason and evidence.robust:
            # The test takes the errors to be independent and equally large, and they are known not to be.
            status = "warn"
        if evidence.fit.df_resid >= 100:
            harm = "This harms prediction intervals; with this many rows, estimates and p-values hold."
        else:
            harm = "This harms prediction intervals and, with so few rows, p-values."
        advice = "Check the extreme rows for mistakes" + (
            ", or model the log of the target." if skew > 0.5 and evidence.may_log else "."
        )
        return Outcome(status, f"The errors {shape} ({figures}). {harm}", advice, tests)

    def plots(self, sums: Array, scatter: Scatter) -> Iterator[Plot]:
        yield from (_qq(scatter), _histogram(scatter))


def _wilk(errors: Array) -> tuple[float, float]:
    from scipy.stats import shapiro

    return tuple(shapiro(errors))


def _francia(errors: Array) -> tuple[float, float]:
    """Shapiro and Francia's (1972) test for large samples, with Royston's (1993) p-value."""
    n = len(errors)
    w = np.corrcoef(np.sort(errors), special.ndtri((np.arange(n) + 0.625) / (n + 0.25)))[0, 1] ** 2
    u, v = np.log(n), np.log(np.log(n))
    return w, special.ndtr((1.0521 * (v - u) - 1.2725 - np.log1p(-w)) / (1.0308 - 0.26758 * (v + 2 / u)))


def _qq(scatter: Scatter) -> Plot:
    rows, n = scatter.evidence.rows, scatter.evidence.fit.n
    values = np.sort((rows.plain_errors / np.sqrt(1 - rows.leverage))[rows.leverage < 1])
    size = len(values)
    normal = special.ndtri((np.arange(size) + 0.5) / size)
    # Evenly spaced along the axis, which keeps the whole of both tails.
    ranks = np.unique(np.searchsorted(normal, np.linspace(normal[0], normal[-1], 500)).clip(0, size - 1))
    edge = [*ranks[:: max(1, len(ranks) // 40)].tolist(), size - 1]
    low, high = (special.ndtri(special.betaincinv(np.add(edge, 1), size - np.array(edge), p)) for p in (0.025, 0.975))
    x, y = normal[ranks], values[ranks]
    if n > len(rows.errors):
        extremes = np.sort(scatter.standardized)
        for side, beyond in ((-1, extremes[extremes < values[0]]), (1, extremes[extremes > values[-1]][::-1])):
            x, y = np.append(x, -side * special.ndtri((np.arange(len(beyond)) + 0.5) / n)), np.append(y, beyond)
    inner = np.linspace(0.05, 0.95, 19)
    marks = (
        layer("points", x, y) if scatter.show_rows else layer("line", special.ndtri(inner), np.quantile(values, inner))
    )
    layers = (
        layer("band", normal[edge], low=low, high=high, tone="muted"),
        layer("guide", normal[[0, -1]], normal[[0, -1]], tone="muted"),
        marks,
    )
    reading = "Normal errors follow the dashed line, nearly all inside the shaded 95% band."
    return Plot("qq", "normality", "Normal QQ plot", reading, "Normal quantile", "Standardized residual", layers)


def _histogram(scatter: Scatter) -> Plot:
    errors, sigma = scatter.evidence.rows.plain_errors, np.sqrt(scatter.evidence.fit.dispersion)
    reach = float(np.clip(np.ceil(np.abs(errors).max()), 3, 6))
    counts, edges = np.histogram(errors.clip(-reach, reach), int(np.clip(np.sqrt(len(errors)), 8, 41)), (-reach, reach))
    z = np.linspace(-reach, reach, 61)
    curve = 100 * (edges[1] - edges[0]) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    layers = (
        layer("bars", edges * sigma, 100 * counts / len(errors)),
        layer("line", z * sigma, curve, tone="accent"),
    )
    reading = "The bars should follow the bell curve. The outer bars include everything beyond them."
    return Plot("histogram", "normality", "Distribution of residuals", reading, "Residual", "Percent of rows", layers)


CHECK = Normality()

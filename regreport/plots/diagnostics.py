"""The plots that stand beside the checks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from regreport.checks.calibration import binned
from regreport.checks.evidence import Evidence
from regreport.checks.linearity import curves
from regreport.data.census import luckiest
from regreport.data.design import TIME, Batch
from regreport.data.summaries import Array
from regreport.data.table import Block
from regreport.models.metrics import LogisticErrors
from regreport.models.residuals import COOK, FIT, LEVERAGE, RESIDUAL, Residuals
from regreport.plots.layers import layer, smoother, zero_line
from regreport.results.plots import Layer, Plot

POINTS = 1500
_MOST_PARTIALS = 2


@dataclass(frozen=True)
class Diagnostics:
    evidence: Evidence
    show_rows: bool

    @cached_property
    def sampled(self) -> Block:
        block = self.evidence.rows.block()
        return block[luckiest(block, POINTS, self.evidence.seed)]

    @cached_property
    def shown(self) -> Block:
        """The sample, and after it the extreme rows of the whole data."""
        standouts = self.evidence.sums.standouts.block()
        extra = standouts.where(~np.isin(standouts.rows, self.sampled.rows))
        return Block.joined([self.sampled, extra[np.argsort(extra.rows)]])

    @cached_property
    def residuals(self) -> Array:
        residuals: Array = self.shown.columns[RESIDUAL] * np.sqrt(self.evidence.fit.dispersion)
        return residuals

    @cached_property
    def standardized(self) -> Array:
        values: Array = np.nan_to_num(self.shown.columns[RESIDUAL] / np.sqrt(1 - self.shown.columns[LEVERAGE]))
        return values

    def scatter(self, x: Array, y: Array) -> tuple[Layer, ...]:
        """Points and their trend. The trend leaves out the extreme rows that were added to the sample."""
        trend = smoother(x[: len(self.sampled)], y[: len(self.sampled)])
        return (layer("points", x, y), trend) if self.show_rows else (trend,)

    def level(self, x: Array) -> Layer:
        return zero_line(x if self.show_rows else np.quantile(x, [0.02, 0.98]))

    def plots(self) -> Iterator[Plot]:
        fit = self.evidence.fit
        if fit.perfect or fit.df_resid < 3:
            return
        if fit.linear:
            yield from (self.residuals_by_fit(), *self.partial_residuals(), self.qq(), self.histogram())
            yield from (self.scale_location(), self.residuals_in_order())
        else:
            yield from (self.binned_residuals(), *self.partial_residuals(), self.calibration())
        if self.show_rows:
            yield self.leverage()

    def residuals_by_fit(self) -> Plot:
        x = self.shown.columns[FIT]
        reading = "The line should lie flat on zero. A bend is a curve that the model misses."
        layers = (self.level(x), *self.scatter(x, self.residuals))
        return Plot(
            "residuals",
            "linearity",
            "Residuals against fitted values",
            reading,
            f"Fitted {self.evidence.target}",
            "Residual",
            layers,
        )

    def partial_residuals(self) -> Iterator[Plot]:
        fit = self.evidence.fit
        bent = [curve.column or 0 for curve in curves(self.evidence) if curve.status != "pass"]
        rows = (
            Residuals.of(fit)(Batch(fit.encoding.matrix(self.shown), self.shown)) if fit.linear else self.evidence.rows
        )
        root_weights = np.ones(len(rows.eta)) if rows.root_weights is None else rows.root_weights
        errors = rows.errors * np.sqrt(fit.dispersion) / root_weights
        for position, j in enumerate(bent[:_MOST_PARTIALS], 1):
            centred, name = rows.batch.x @ np.eye(1, len(fit.beta), j)[0], fit.encoding.names[j]
            x, y = centred + fit.encoding.centre[j], centred * fit.beta[j] + errors
            if fit.linear:
                marks, shown = self.scatter(x, y), "the solid one is"
            else:
                # One binary outcome says too little, so each point averages a group of rows.
                x, y = _group_means(x, y, root_weights**2)
                marks, shown = (layer("marks", x, y),), "the points are"
            ends = np.quantile(x, [0, 1] if self.show_rows else [0.02, 0.98])
            straight = layer("guide", ends, (ends - fit.encoding.centre[j]) * fit.beta[j], tone="muted")
            reading = f"The dashed line is what the model assumes for {name}; {shown} what the data show."
            title, layers = f"Partial residuals for {name}", (straight, *marks)
            yield Plot(f"partial-{position}", "linearity", title, reading, name, "Partial residual", layers)

    def qq(self) -> Plot:
        rows, n = self.evidence.rows, self.evidence.fit.n
        values = np.sort((rows.errors / np.sqrt(1 - rows.leverage))[rows.leverage < 1])
        size = len(values)
        normal = special.ndtri((np.arange(size) + 0.5) / size)
        # Evenly spaced along the axis, which keeps the whole of both tails.
        ranks = np.unique(np.searchsorted(normal, np.linspace(normal[0], normal[-1], 500)).clip(0, size - 1))
        edge = [*ranks[:: max(1, len(ranks) // 40)].tolist(), size - 1]
        low, high = (
            special.ndtri(special.betaincinv(np.add(edge, 1), size - np.array(edge), p)) for p in (0.025, 0.975)
        )
        x, y = normal[ranks], values[ranks]
        if n > len(rows.errors):
            extremes = np.sort(self.standardized)
            for side, beyond in ((-1, extremes[extremes < values[0]]), (1, extremes[extremes > values[-1]][::-1])):
                x, y = np.append(x, -side * special.ndtri((np.arange(len(beyond)) + 0.5) / n)), np.append(y, beyond)
        inner = np.linspace(0.05, 0.95, 19)
        marks = (
            layer("points", x, y) if self.show_rows else layer("line", special.ndtri(inner), np.quantile(values, inner))
        )
        layers = (
            layer("band", normal[edge], low=low, high=high, tone="muted"),
            layer("guide", normal[[0, -1]], normal[[0, -1]], tone="muted"),
            marks,
        )
        reading = "Normal errors follow the dashed line, nearly all inside the shaded 95% band."
        return Plot("qq", "normality", "Normal QQ plot", reading, "Normal quantile", "Standardized residual", layers)

    def histogram(self) -> Plot:
        errors, sigma = self.evidence.rows.errors, np.sqrt(self.evidence.fit.dispersion)
        reach = float(np.clip(np.ceil(np.abs(errors).max()), 3, 6))
        counts, edges = np.histogram(
            errors.clip(-reach, reach), int(np.clip(np.sqrt(len(errors)), 8, 41)), (-reach, reach)
        )
        z = np.linspace(-reach, reach, 61)
        curve = 100 * (edges[1] - edges[0]) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        layers = (
            layer("bars", edges * sigma, 100 * counts / len(errors)),
            layer("line", z * sigma, curve, tone="accent"),
        )
        reading = "The bars should follow the bell curve. The outer bars include everything beyond them."
        return Plot(
            "histogram", "normality", "Distribution of residuals", reading, "Residual", "Percent of rows", layers
        )

    def scale_location(self) -> Plot:
        layers = self.scatter(self.shown.columns[FIT], np.sqrt(np.abs(self.standardized)))
        reading = "The line should be level. Where it rises, the errors are larger."
        return Plot(
            "scale-location",
            "constant_variance",
            "Scale–location",
            reading,
            f"Fitted {self.evidence.target}",
            "√|standardized residual|",
            layers,
        )

    def residuals_in_order(self) -> Plot:
        time, origin = self.evidence.time, self.evidence.origin
        dated = time and self.evidence.columns[time].kind == "date"
        if time:
            x = self.shown.columns[TIME] / 365.2425 + 1970 if dated else self.shown.columns[TIME]
        else:
            x = self.shown.rows if len(origin.files) == 1 else self.shown.order + 1
        reading = "There should be no drift and no waves: one error should say nothing of the next."
        title, label = f"Residuals in {'time' if time else 'row'} order", f"{time} (year)" if dated else time or "Row"
        return Plot(
            "order",
            "independence",
            title,
            reading,
            label,
            "Residual",
            (self.level(x), *self.scatter(x * 1.0, self.residuals)),
        )

    def leverage(self) -> Plot:
        x, y, cook = self.shown.columns[LEVERAGE], self.standardized, self.shown.columns[COOK]
        top = np.argsort(-cook, kind="stable")[:3]
        grid = np.linspace(x.max() / 100, min(x.max(), 0.999), 60)
        contour = np.sqrt(self.evidence.fit.solution.rank * (1 - grid) / grid)
        near = contour < 1.1 * np.abs(y).max()
        labels = tuple(f"row {self.evidence.origin.row_key(row)}" for row in self.shown.rows[top].tolist())
        layers = (
            *(layer("guide", grid[near], side * contour[near], tone="muted") for side in (1, -1) if near.any()),
            layer("points", x, y),
            layer("marks", x[top], y[top], labels=labels, tone="accent"),
        )
        reading = (
            "Rows far right are unusual in their predictors; far up or down, "
            "in their outcome. Both at once sways the fit"
        )
        reading += ", strongly so beyond the dashed lines (Cook's distance 1)." if near.any() else "."
        return Plot(
            "leverage", "influence", "Residuals against leverage", reading, "Leverage", "Standardized residual", layers
        )

    def binned_residuals(self) -> Plot:
        bins = binned(self.evidence.sums.train, int(np.clip(np.sqrt(self.evidence.fit.n), 5, 50)))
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

    def calibration(self) -> Plot:
        bins = binned(self.evidence.sums.train, 10)
        top = max(bins.predicted.max(), bins.observed.max())
        curve = bins.predicted, bins.observed
        layers = (layer("guide", [0, top], [0, top], tone="muted"), layer("line", *curve), layer("marks", *curve))
        reading = "Each point is a tenth of the rows. On the dashed line, predictions come true as often as they say."
        return Plot(
            "calibration", "calibration", "Calibration curve", reading, "Predicted probability", "Observed rate", layers
        )


def _group_means(x: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """Weighted means in groups along x that each carry about the same weight."""
    order = np.argsort(x, kind="stable")
    share = np.cumsum(weights[order]) / weights.sum()
    groups = int(np.clip(len(x) // 30, 3, 12))
    group = np.searchsorted(np.unique(x[order][np.searchsorted(share, np.arange(1, groups) / groups)]), x)
    totals, x_sums, y_sums = (np.bincount(group, values) for values in (weights, weights * x, weights * y))
    return x_sums[totals > 0] / totals[totals > 0], y_sums[totals > 0] / totals[totals > 0]


def roc(errors: LogisticErrors) -> Plot:
    events, others = np.vstack([[0, 0], np.cumsum(errors.ranks[0].items()[1][::-1], axis=0)]).T
    kept = np.unique(np.linspace(0, len(events) - 1, 300).astype(int))
    layers = (
        layer("guide", [0, 1], [0, 1], tone="muted"),
        layer("line", others[kept] / others[-1], events[kept] / events[-1]),
    )
    reading = (
        "The closer the curve comes to the top left, the better the model ranks rows. The dashed line is guessing."
    )
    return Plot(
        "roc",
        "fit",
        "ROC curve, on the fitted rows",
        reading,
        "False positive rate",
        "True positive rate",
        layers,
    )

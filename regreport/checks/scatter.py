"""The rows that the checks' plots show."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regreport.checks.evidence import Evidence
from regreport.checks.layers import inner_range, layer, smoother, zero_line
from regreport.engine.sampling import sampled_positions
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.inference.residuals import LEVERAGE, RESIDUAL
from regreport.results.plots import Layer

POINTS = 1500


@dataclass(frozen=True)
class Scatter:
    evidence: Evidence
    show_rows: bool

    @cached_property
    def sampled(self) -> Block:
        block = self.evidence.rows.block()
        return block[sampled_positions(block, POINTS, self.evidence.frame.spec.options.seed)]

    @cached_property
    def shown(self) -> Block:
        """The sample, and after it the extreme rows of the whole data."""
        standouts = self.evidence.standouts
        extra = standouts.where(~np.isin(standouts.rows, self.sampled.rows))
        return Block.joined([self.sampled, extra[np.argsort(extra.rows)]])

    @cached_property
    def residuals(self) -> Array:
        residuals: Array = self.shown.columns[RESIDUAL] * np.sqrt(self.evidence.fit.dispersion)
        return residuals

    @cached_property
    def standardized(self) -> Array:
        values: Array = np.nan_to_num(
            self.shown.columns[RESIDUAL]
            / np.sqrt((1 - self.shown.columns[LEVERAGE]) * self.evidence.fit.overdispersion)
        )
        return values

    @property
    def fitted_label(self) -> str:
        family = self.evidence.fit.family
        return f"Fitted {family.response.name if family.least_squares else f'log({family.response.name})'}"

    @property
    def residual_label(self) -> str:
        return "Residual" if self.evidence.fit.family.least_squares else "Pearson residual"

    def points(self, x: Array, y: Array) -> tuple[Layer, ...]:
        """Points and their trend. The trend leaves out the extreme rows that were added to the sample."""
        trend = smoother(x[: len(self.sampled)], y[: len(self.sampled)])
        return (layer("points", x, y), trend) if self.show_rows else (trend,)

    def level(self, x: Array) -> Layer:
        return zero_line(x if self.show_rows else inner_range(x))

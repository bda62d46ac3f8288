"""Linear regression: a quantity with normal errors."""

from collections.abc import Iterator

import numpy as np

from regreport.design.formula import text_of
from regreport.design.specification import Specification
from regreport.engine.summaries import Array
from regreport.families.base import Family, Tails
from regreport.families.phrases import chance_phrase, direction, event_note, is_modest, multiple
from regreport.families.targets import as_event, as_numbers
from regreport.wording import number, percent


class Linear(Family):
    name = "linear"
    predicts = "number"
    metrics = ("rmse", "mse", "mae", "mape", "r2")
    checks = (
        "leakage",
        "linearity",
        "additivity",
        "normality",
        "constant_variance",
        "independence",
        "collinearity",
        "influence",
        "missing_data",
    )
    estimates_dispersion = True
    least_squares = True
    absorbs = True

    @classmethod
    def code_response(cls, spec: Specification) -> Specification:
        return (
            as_numbers(spec, cls.name)
            if spec.table.columns[spec.target].kind == "numeric"
            else as_event(spec, cls.name)
        )

    def link(self, mean: Array) -> Array:
        return mean

    def mean(self, eta: Array, bias: Array | float = 0.0) -> Array:
        return transform.mean(eta, np.asarray(bias)) if (transform := self.response.transform) else eta

    def deviances(self, y: Array, eta: Array) -> Array:
        squares: Array = (y - eta) ** 2
        return squares

    def working(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return np.ones(eta.shape), y - eta

    def log_score(self, y: Array, eta: Array, weights: Array) -> float:
        return float(len(y) * (np.log(2 * np.pi * np.average((y - eta) ** 2, weights=weights) + 1e-300) + 1))

    def prediction_interval(self, eta: Array, variance: Array, dispersion: Array, tails: Tails) -> tuple[Array, Array]:
        margin = tails.reach * np.sqrt(variance + dispersion)
        return eta - margin, eta + margin

    def notes(self) -> Iterator[str]:
        if self.response.classes:
            yield event_note(self.response)

    def modelled(self, equation: int = 0) -> str:
        name, classes = self.response.name, self.response.classes
        return f"the chance of {name} being {classes[1]}" if classes else name

    def outcome(self, change: float, equation: int = 0) -> str:
        response, size = self.response, number(abs(change))
        if response.classes:
            return chance_phrase(response, change)
        name = response.name
        if (transform := response.transform) and transform.is_log:
            shifted = transform.inner[1] or transform.inner[0] < 0
            name, change = text_of(transform.argument if shifted else transform.observed), change / transform.outer[0]
            if not is_modest(change):
                return multiple(change, name)
            size = percent(abs(np.expm1(change)))
        return f"{'an' if name[:1].lower() in 'aeio' else 'a'} {name} {size} {direction(change)}"


FAMILY = Linear

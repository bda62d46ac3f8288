"""Multinomial logistic regression: the log-odds of each class against the first, which is the reference."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from regreport.design.encoding import Encoding
from regreport.design.specification import Specification, references
from regreport.engine.names import resolve_level
from regreport.engine.summaries import Array
from regreport.families.classes import Classes, Equations
from regreport.families.labels import as_classes, with_labels
from regreport.families.phrases import ratio_phrase
from regreport.wording import listed


class ByClass(Equations):
    @cached_property
    def directions(self) -> Array:
        return np.eye(self.equations)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{label}: {name}" for name in self.encoding.names for label in self.classes[1:])

    def listed(self, columns: Array) -> Array:
        chosen = self.of(columns)
        return chosen[np.argsort(self.equation_of[chosen], kind="stable")]


class Multinomial(Classes):
    name = "multinomial"
    checks = (
        "leakage",
        "separation",
        "linearity",
        "events",
        "independence",
        "collinearity",
        "influence",
        "missing_data",
    )
    extreme = 6.0

    @classmethod
    def code_response(cls, spec: Specification) -> Specification:
        spec, labels = with_labels(spec, cls.name)
        first = references(spec.options, spec.table.header).get(spec.target)
        reference = resolve_level(first, labels, f"{spec.target} level") if first else labels[0]
        return as_classes(spec, sorted(labels, key=lambda label: label != reference))

    def parameters(self, encoding: Encoding) -> Equations:
        return ByClass(encoding, self.response.classes)

    def link(self, mean: Array) -> Array:
        result: Array = np.log(mean[1:] / mean[0])
        return result

    def _logs(self, eta: Array) -> Array:
        """Of each class's probability."""
        logs = np.concatenate([np.zeros_like(eta[..., :1, :]), eta], axis=-2)
        logs -= logs.max(axis=-2, keepdims=True)
        logs -= np.log(np.exp(logs).sum(axis=-2, keepdims=True))
        return logs

    def mean(self, eta: Array, bias: Array | float = 0.0) -> Array:
        return np.exp(self._logs(eta))

    def _indicators(self, y: Array) -> Array:
        result: Array = y == np.arange(len(self.response.classes))[:, None]
        return result

    def deviances(self, y: Array, eta: Array) -> Array:
        return -2 * self._logs(eta)[..., y.astype(np.intp), np.arange(len(y))]

    def deviances_and_scores(self, y: Array, eta: Array) -> tuple[Array, Array]:
        logs = self._logs(eta)
        return -2 * logs[..., y.astype(np.intp), np.arange(len(y))], self._indicators(y)[1:] - np.exp(logs[..., 1:, :])

    def working(self, y: Array, eta: Array) -> tuple[Array, Array]:
        chances = self.mean(eta)[1:]
        return chances[:, None] * (np.eye(len(chances))[:, :, None] - chances), self._indicators(y)[1:] - chances

    def residuals(self, y: Array, eta: Array) -> Array:
        return self._indicators(y) - self.mean(eta)

    def agreements(self, y: Array) -> Array:
        # A row's own class may not fall behind any other.
        return self._indicators(y)[1:] - np.eye(len(self.response.classes))[:, 1:, None]

    def one_sided(self, rows: Array) -> str | None:
        absent = [label for label, n in zip(self.response.classes, rows, strict=True) if not n]
        return f"never {listed(absent, 3, last='or')}" if absent else None

    def _against(self, equation: int) -> str:
        classes = self.response.classes
        return f"of {self.response.name} being {classes[equation + 1]} against {classes[0]}"

    def modelled(self, equation: int = 0) -> str:
        return f"the log-odds {self._against(equation)}"

    def outcome(self, change: float, equation: int = 0) -> str:
        return ratio_phrase(change, f"odds {self._against(equation)}")

    def notes(self) -> Iterator[str]:
        name, first = self.response.name, self.response.classes[0]
        yield (
            f'Each value of {name} is compared with {first}; --reference "{name}=LEVEL" changes that. If the values '
            "have an order, give it with --order."
        )


FAMILY = Multinomial

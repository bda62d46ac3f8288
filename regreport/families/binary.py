"""What the families for an event share."""

from collections.abc import Iterator

from regreport.design.specification import Specification
from regreport.engine.summaries import Array
from regreport.families.base import Family
from regreport.families.phrases import event_note
from regreport.families.targets import as_event


class Binary(Family):
    predicts = "event"
    metrics = ("log_loss", "auc", "brier", "accuracy")
    checks = (
        "leakage",
        "separation",
        "linearity",
        "additivity",
        "calibration",
        "events",
        "independence",
        "collinearity",
        "influence",
        "missing_data",
    )

    @classmethod
    def code_response(cls, spec: Specification) -> Specification:
        return as_event(spec, cls.name)

    def losses(self, y: Array, eta: Array) -> Array:
        return self.deviances(y, eta) / 2

    def agreements(self, y: Array) -> Array:
        signs: Array = 2 * y[None] - 1
        return signs

    def one_sided(self, rows: Array) -> str | None:
        return None if rows.all() else f"{'always' if rows[1] else 'never'} {self.response.classes[1]}"

    @property
    def event(self) -> str:
        return f"{self.response.name} being {self.response.classes[1]}"

    def modelled(self, equation: int = 0) -> str:
        return f"the {self.effect_scale} of {self.event}"

    def notes(self) -> Iterator[str]:
        yield event_note(self.response)

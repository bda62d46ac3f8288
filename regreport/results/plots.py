"""Plots as data: everything is computed, and only the drawing is left."""

from typing import Literal

from regreport.results.base import Number, Value

Tone = Literal["main", "accent", "muted"]


class Layer(Value, frozen=True):
    """Marks of one kind. A band spans `low` to `high` along y; an interval spans them along x."""

    kind: Literal["points", "line", "guide", "band", "bars", "intervals", "marks", "rule"]
    x: tuple[Number, ...] = ()
    y: tuple[Number, ...] = ()
    low: tuple[Number, ...] = ()
    high: tuple[Number, ...] = ()
    labels: tuple[str, ...] = ()
    name: str | None = None
    tone: Tone = "main"


class Plot(Value, frozen=True):
    id: str
    section: str
    title: str
    reading: str
    x_label: str
    y_label: str
    layers: tuple[Layer, ...]
    categories: tuple[str, ...] = ()
    # Values that the vertical axis must take in, so that several plots can share it.
    y_span: tuple[Number, ...] = ()

"""A plot laid out as shapes and text, in points from the top left. SVG and PNG each show this one layout."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from regreport.render.names import shortened, text_width
from regreport.results.plots import Layer, Plot
from regreport.wording import visible

# By their names in page.css, which has a dark theme too. Okabe and Ito's stay apart for colour-blind readers.
COLOURS = {"plot-main": "#0072b2", "plot-accent": "#d55e00", "plot-muted": "#7d8896", "plot-green": "#009e73"}
COLOURS |= {"plot-pink": "#cc79a7", "plot-amber": "#e69f00", "ink": "#1c2530", "muted": "#55616f"}
COLOURS |= {"grid": "#e9ecf0", "edge": "#a9b2be", "paper": "#ffffff"}
# Dashes tell lines apart in print too.
_SERIES = [
    ("plot-main", ()),
    ("plot-green", (6, 3)),
    ("plot-pink", (9, 3, 2, 3)),
    ("plot-amber", (2, 3)),
    ("ink", (11, 2)),
]
# A plot is about as wide as a phone, so its text stays legible there.
WIDTH, TEXT = 345, 11
_HEIGHT, _LINE, _NAME_EMS, _BOTTOM, _RIGHT = 225, 13, 12.5, 38, 12

Values = NDArray[np.float64]
Scale = Callable[[Sequence[float | None]], Values]


@dataclass(frozen=True)
class Shape:
    """A line that breaks at each NaN, an area, or dots as wide as `width`."""

    kind: Literal["line", "area", "dots"]
    x: Sequence[float] | Values
    y: Sequence[float] | Values
    colour: str
    width: float = 0.0
    opacity: float = 1.0
    dashes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    text: str
    anchor: Literal["start", "middle", "end"] = "middle"
    colour: str = "muted"
    upright: bool = False


@dataclass(frozen=True)
class Drawing:
    height: float
    shapes: Sequence[Shape]
    labels: Sequence[Label]


def drawing(plot: Plot) -> Drawing:
    (x_limits, y_limits), names = _limits(plot), shortened(plot.categories, _NAME_EMS, lines=2)
    x_ticks, y_ticks = _ticks(*x_limits), dict.fromkeys(map(float, range(len(names))), "") or _ticks(*y_limits)
    y_limits = (len(names) - 0.4, -0.6) if names else y_limits
    legend = list(dict.fromkeys(layer.name for layer in plot.layers if layer.name))
    across = 3 if max(map(text_width, legend), default=0) < 6 else 2
    top, row = 6 + 15 * math.ceil(len(legend) / across), 6 + _LINE * max(map(len, names), default=0)
    height = top + (_BOTTOM + row * len(names) if names else _HEIGHT)
    widest = max(map(text_width, (*y_ticks.values(), *(line for name in names for line in name))), default=0)
    left, right, bottom = TEXT * widest + (26 if plot.y_label else 10), WIDTH - _RIGHT, height - _BOTTOM
    while len(x_ticks) > 2 and sum(TEXT * text_width(text) + 8 for text in x_ticks.values()) > right - left:
        x_ticks = dict(list(x_ticks.items())[(list(x_ticks).index(0) if 0 in x_ticks else 0) % 2 :: 2])
    at_x, at_y = _scale(x_limits, left, right), _scale(y_limits, bottom, top)
    xs, ys = at_x(list(x_ticks)), at_y(list(y_ticks))
    shapes = [Shape("line", [x, x], [top, bottom], "grid", 0.6) for x in xs]
    shapes += [Shape("line", [left, right], [y, y], "grid", 0.6) for y in ys]
    shapes.append(Shape("line", [left, right], [bottom, bottom], "edge", 0.7))
    labels = [Label(x, bottom + 10, text) for x, text in zip(xs, x_ticks.values(), strict=True)]
    for y, lines in zip(ys, names or [[text] for text in y_ticks.values()], strict=True):
        labels += (Label(left - 5, y + (i - (len(lines) - 1) / 2) * _LINE, line, "end") for i, line in enumerate(lines))
    # A title too long to stand under the axes alone is centred under the names too.
    (x_title,), (y_title,) = shortened([plot.x_label], 29)[0], shortened([plot.y_label], 17)[0]
    labels.append(Label(min((left + right) / 2, WIDTH - TEXT * text_width(x_title) / 2), height - 9, x_title))
    labels.append(Label(7, (top + bottom) / 2, y_title, upright=True))
    main = dict.fromkeys(layer.name for layer in plot.layers if layer.name and layer.tone == "main")
    series, keys = dict(zip(main, cycle(_SERIES))), dict[str | None, list[Shape]]()
    for layer in plot.layers:
        style = series.get(layer.name or "", (f"plot-{layer.tone}", ()))
        shapes += (own := list(_shapes(layer, *style, at_x, at_y, (top, bottom))))
        keys[layer.name] = [shape for shape in own if shape.kind == own[-1].kind]
        labels += _row_labels(layer, at_x, at_y)
    texts = [lines[0] for lines in shortened(legend, 11.5)]
    column = 30 + TEXT * max(map(text_width, texts), default=0)
    for i, (name, text) in enumerate(zip(legend, texts, strict=True)):
        x, y = right - column * (min(across, len(legend)) - i % across) + 6, 7 + 15 * (i // across)
        shapes += (
            replace(key, x=[x, x + 20] if key.kind == "line" else [x + 16], y=[y] * (1 + (key.kind == "line")))
            for key in keys[name]
        )
        labels.append(Label(x + 24, y, text, "start"))
    return Drawing(height, shapes, [label for label in labels if label.text])


def _scale(limits: tuple[float, float], start: float, end: float) -> Scale:
    return lambda values: start + (np.array(values, float) - limits[0]) / (limits[1] - limits[0]) * (end - start)


def _shapes(
    layer: Layer, colour: str, dashes: tuple[int, ...], at_x: Scale, at_y: Scale, span: tuple[float, float]
) -> Iterator[Shape]:
    x, y = at_x(layer.x), at_y(layer.y)
    match layer.kind:
        case "points":
            # One shape's dots would not darken each other, so there are several.
            size, opacity = (4.5, 0.7) if len(x) < 200 else (3.2, 0.4)
            yield from (Shape("dots", x[i::5], y[i::5], colour, size, opacity) for i in range(min(5, len(x))))
        case "line":
            yield Shape("line", x, y, colour, 0.6 if layer.tone == "muted" and not layer.name else 1.7, dashes=dashes)
        case "guide":
            yield Shape("line", x, y, colour, 1, dashes=(4, 2))
        case "rule":
            yield Shape("line", [x[0], x[0]], span, colour, 1)
        case "band":
            yield Shape("area", np.append(x, x[::-1]), at_y([*layer.low, *layer.high[::-1]]), colour, opacity=0.18)
        case "bars":
            outline = np.repeat(x, 2), at_y([0, *(value for value in layer.y for _ in "ab"), 0])
            yield from (Shape("area", *outline, colour, opacity=0.35), Shape("line", *outline, colour, 0.7))
        case "intervals" | "marks":
            if layer.low:
                ends = np.column_stack([at_x(layer.low), at_x(layer.high), np.full(len(y), np.nan)])
                yield Shape("line", ends.ravel(), np.repeat(y, 3), colour, 1.6)
            yield Shape("dots", x, y, colour, 5.8)
            yield from [Shape("dots", x, y, "paper", 3.6)] * (layer.tone == "muted")


def _row_labels(layer: Layer, at_x: Scale, at_y: Scale) -> Iterator[Label]:
    placed: list[tuple[float, float]] = []
    for x, y, text in zip(at_x(layer.x), at_y(layer.y), layer.labels, strict=False):
        away = _LINE if y < _HEIGHT / 2 else -_LINE
        while any(abs(x - a) < 60 and abs(y - b) < _LINE - 1 for a, b in placed):
            y += away
        placed.append((x, y))
        yield (
            Label(x - 6, y, visible(text), "end", "ink")
            if x > 0.7 * WIDTH
            else Label(x + 6, y, visible(text), "start", "ink")
        )


def _limits(plot: Plot) -> tuple[tuple[float, float], tuple[float, float]]:
    def padded(values: list[float | None]) -> tuple[float, float]:
        known = [value for value in values if value is not None] or [0.0]
        low, high = min(known), max(known)
        margin = max(0.05 * (high - low), 1e-12 * abs(high)) if high > low else abs(high) / 10 or 1.0
        return low - margin, high + margin

    xs: list[float | None] = []
    ys: list[float | None] = list(plot.y_span)
    for layer in plot.layers:
        xs += layer.x
        ys += [*layer.y, *([0.0] if layer.kind == "bars" else [])]
        (xs if layer.kind == "intervals" else ys).extend((*layer.low, *layer.high))
    return padded(xs), padded(ys)


def _ticks(low: float, high: float) -> dict[float, str]:
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(power * each for each in (1, 2, 5, 10) if (high - low) / (power * each) <= 6.001)
    ticks = [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
    size, suffix = next(((s, name) for s, name in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if step >= s), (1, ""))
    if not 1e-5 <= step < 1e12:
        return {tick: f"{tick:.4g}" for tick in ticks}
    decimals = max(0, -int(np.floor(np.log10(step * 1.01))))
    return {tick: f"{tick / size:.{decimals}f}{suffix if tick else ''}" for tick in ticks}

"""Plots drawn with matplotlib. One figure serves them all in turn, since making axes costs more than drawing."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any, cast

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from regreport.render.names import shortened, text_width
from regreport.results.plots import Layer, Plot
from regreport.wording import visible

# Okabe and Ito's colours, which stay apart for colour-blind readers. Dashes tell lines apart in print too.
_COLOURS = {"main": "#0072b2", "accent": "#d55e00", "muted": "#7d8896"}
_SERIES = [("#0072b2", "-"), ("#009e73", "--"), ("#cc79a7", "-."), ("#e69f00", ":"), ("#1c2530", (0, (6, 1)))]
_INK, _STRONG, _GRID, _EDGE = "#46525f", "#1c2530", "#e9ecf0", "#b8c0ca"
# In a page each colour is a variable of the style sheet, which has a dark theme.
_VARIABLES = {_INK: "muted", _STRONG: "ink", _GRID: "grid", _EDGE: "edge", "#ffffff": "paper"}
_VARIABLES |= {colour: f"plot-{tone}" for tone, colour in _COLOURS.items()}
# In points. A plot is about as wide as a phone, so its text stays legible there.
_WIDTH, _HEIGHT, _TEXT, _LINE = 345, 225, 11, 13
_NAME_EMS = 12.5
_CJK_FONTS = ("Noto Sans CJK KR", "Noto Sans CJK JP", "Malgun Gothic", "Apple SD Gothic Neo", "NanumGothic")
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.usetex": False,
    "font.family": "DejaVu Sans",
    "font.size": _TEXT,
    "path.simplify": False,
    "axes.unicode_minus": False,
    "axes.edgecolor": _EDGE,
    "axes.linewidth": 0.7,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "axes.spines.left", "xtick.bottom", "ytick.left"), False),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 0),
}


def svgs(plots: Sequence[Plot]) -> dict[str, str]:
    """Each plot as an element to put inside a page."""
    colours = re.compile(f'(?<=[;"])( ?(?:fill|stroke): )({"|".join(_VARIABLES)})')
    with _canvas(_STYLE) as canvas:
        drawn = {
            p.id: re.sub(r"<svg [^>]*?(viewBox=\"[^\"]*\")[^>]*>", r"<svg \1>", canvas.svg(p), count=1) for p in plots
        }

    def themed(style: re.Match[str]) -> str:
        return colours.sub(lambda found: f"{found[1]}var(--{_VARIABLES[found[2]]})", style[0])

    return {id: re.sub(r"<[^>]*>", themed, svg) for id, svg in drawn.items()}


def image_files(plots: Sequence[Plot]) -> dict[str, bytes]:
    """Each plot as an SVG file, and as a PNG file at 300 dots an inch."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    files = {}
    with _canvas(
        _STYLE | {"font.family": ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed)]}
    ) as canvas:
        for plot in plots:
            files[f"{plot.id}.svg"] = canvas.svg(plot).encode()
            canvas.figure.savefig(
                png := io.BytesIO(), format="png", dpi=300, facecolor="white", metadata={"Software": None}
            )
            files[f"{plot.id}.png"] = png.getvalue()
    return files


@contextmanager
def _canvas(style: dict[Any, Any]) -> Iterator["_Canvas"]:
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(style)
        yield _Canvas()


class _Renderer(RendererSVG):
    def get_text_width_height_descent(self, s: str, prop: FontProperties, ismath: Any) -> Any:
        """The browser sets the text, so a character that matplotlib's font lacks needs only its room: one em."""
        font = font_manager.get_font(font_manager.findfont(prop))
        known = "".join(character if font.get_char_index(ord(character)) else "—" for character in s)
        return cast(Any, super()).get_text_width_height_descent(known, prop, ismath)


class _Canvas:
    def __init__(self) -> None:
        self.figure = Figure(frameon=False, dpi=72)
        self._axes = self.figure.add_axes((0, 0, 1, 1), facecolor="none")
        self._axes.set_axisbelow(True)
        self._axes.grid(color=_GRID, linewidth=0.6)
        # A fixed title position saves measuring every label a second time.
        self._axes.set_title("", y=1)

    def svg(self, plot: Plot) -> str:
        self._draw(plot)
        matplotlib.rcParams["svg.hashsalt"] = plot.id
        text, metadata = io.StringIO(), dict.fromkeys(("Creator", "Date", "Format", "Type"))
        renderer: Any = cast(Any, _Renderer)(*self.figure.bbox.size, text, metadata=metadata)
        self.figure.draw(renderer)
        renderer.finalize()
        svg = text.getvalue()
        svg = re.sub(r"<g id=\"\w+\"", "<g", svg[svg.index("<svg") :])
        svg = re.sub(r"(?<=<path d=\")[^\"]+", lambda path: re.sub(r"(?<=\.\d)\d+| \n", "", path[0]), svg)
        # matplotlib's one rule would apply to the whole page.
        return re.sub(r"(?<=>)\n\s*|<style[^<]*</style>", "", svg)

    def _draw(self, plot: Plot) -> None:
        axes = self._axes
        for artist in (*axes.lines, *axes.patches, *axes.texts, *self.figure.legends):
            artist.remove()
        x_limits, y_limits = _limits(plot)
        x_ticks, y_ticks = _ticks(*x_limits), _ticks(*y_limits)
        names = shortened(plot.categories, _NAME_EMS, lines=2)
        if names:
            y_limits, y_ticks = (len(names) - 0.4, -0.6), dict.fromkeys(range(len(names)), "")
        legend = list(dict.fromkeys(layer.name for layer in plot.layers if layer.name))
        across = 3 if max(map(text_width, legend), default=0) < 5.5 else 2
        legend_rows, row = -(-len(legend) // across), 6 + _LINE * max(map(len, names), default=0)
        height = (44 + row * len(names) if names else _HEIGHT) + 15 * legend_rows
        widest = max(map(text_width, (*y_ticks.values(), *(line for name in names for line in name))), default=0)
        left, bottom, top, right = _TEXT * widest + (26 if plot.y_label else 10), 38, 6 + 15 * legend_rows, 12
        self.figure.set_size_inches(_WIDTH / 72, height / 72)
        axes.set_position((left / _WIDTH, bottom / height, 1 - (left + right) / _WIDTH, 1 - (bottom + top) / height))
        while (
            len(x_ticks) > 2 and sum(_TEXT * text_width(text) + 8 for text in x_ticks.values()) > _WIDTH - left - right
        ):
            x_ticks = dict(list(x_ticks.items())[(list(x_ticks).index(0) if 0 in x_ticks else 0) % 2 :: 2])
        for axis, ticks, label in ((axes.xaxis, x_ticks, plot.x_label), (axes.yaxis, y_ticks, plot.y_label)):
            axis.set_ticks(list(ticks), list(ticks.values()))
            axis.set_label_text(shortened([label], 29 if axis is axes.xaxis else 17)[0][0])
        axes.set(xlim=x_limits, ylim=y_limits)
        # A label too long to stand under the axes alone is centred under the names too.
        overhangs = _TEXT * text_width(axes.get_xlabel()) > _WIDTH - left
        axes.xaxis.set_label_coords(
            (_WIDTH / 2 - left) / (_WIDTH - left - right) if overhangs else 0.5, -23 / (height - bottom - top)
        )
        axes.yaxis.set_label_coords(-(left - 13) / (_WIDTH - left - right), 0.5)
        for position, lines in enumerate(names):
            for i, line in enumerate(lines):
                # The browser sets the text, and it keeps the alignment of single lines only.
                y = position + (i - (len(lines) - 1) / 2) * _LINE / row
                axes.text(
                    -6 / (_WIDTH - left - right), y, line, ha="right", va="center", transform=axes.get_yaxis_transform()
                )
        main = dict.fromkeys(layer.name for layer in plot.layers if layer.name and layer.tone == "main")
        series, handles = dict(zip(main, cycle(_SERIES))), {}
        for layer in plot.layers:
            colour, dashes = series.get(layer.name or "", (_COLOURS[layer.tone], "-"))
            for artist in _artists(layer, colour, dashes, x_limits, y_limits):
                handles[layer.name] = axes.add_artist(artist)
            self._label(layer, x_limits, y_limits)
        if legend:
            self.figure.legend(
                [handles[name] for name in legend],
                [lines[0] for lines in shortened(legend, 11.5)],
                loc="upper right" if names else "upper center",
                ncols=across,
                frameon=False,
                borderaxespad=0,
                borderpad=0,
                labelspacing=0.3,
                columnspacing=1.2,
                handlelength=0.6 if names else 1.8,
                handletextpad=0.5,
            )

    def _label(self, layer: Layer, x_limits: tuple[float, float], y_limits: tuple[float, float]) -> None:
        placed: list[tuple[float, float]] = []
        for x, y, text in zip(_floats(layer.x), _floats(layer.y), layer.labels, strict=False):
            across, up = ((value - low) / (high - low) for value, (low, high) in ((x, x_limits), (y, y_limits)))
            while any(abs(across - a) < 0.2 and abs(up - u) < 0.055 for a, u in placed):
                up += 0.055 if y < 0 else -0.055
            placed.append((across, up))
            side, shift = ("right", -0.02) if across > 0.7 else ("left", 0.02)
            self._axes.text(
                across + shift, up, visible(text), ha=side, va="center", transform=self._axes.transAxes, color=_STRONG
            )


def _floats(values: Sequence[float | None]) -> Any:
    return np.array(values, float)


def _artists(
    layer: Layer, colour: str, dashes: Any, x_limits: tuple[float, float], y_limits: tuple[float, float]
) -> Iterator[Any]:
    x, y, low, high = map(_floats, (layer.x, layer.y, layer.low, layer.high))
    match layer.kind:
        case "points":
            # Dots are very short strokes with round ends: far smaller and faster than markers. Layers let them pile up.
            dots = np.column_stack([x, y, x + (x_limits[1] - x_limits[0]) * 4e-4, y])
            size, alpha = (4.5, 0.7) if len(x) < 200 else (3.2, 0.4)
            for part in (dots[i::5] for i in range(min(5, len(dots)))):
                path = Path(part.reshape(-1, 2), np.tile([Path.MOVETO, Path.LINETO], len(part)))
                yield PathPatch(
                    path, fill=False, edgecolor=colour, alpha=alpha, linewidth=size, capstyle="round", snap=False
                )
        case "line":
            thin = layer.tone == "muted" and not layer.name
            yield Line2D(x, y, color=colour, linestyle=dashes, linewidth=0.6 if thin else 1.7)
        case "guide":
            yield Line2D(x, y, color=colour, linestyle="--", linewidth=1)
        case "rule":
            yield Line2D([x[0], x[0]], y_limits, color=colour, linewidth=1)
        case "band":
            outline = np.column_stack([np.append(x, x[::-1]), np.append(low, high[::-1])])
            yield Polygon(outline, facecolor=colour, alpha=0.18, linewidth=0)
        case "bars":
            outline = np.column_stack([np.repeat(x, 2), [0, *np.repeat(y, 2), 0]])
            yield Polygon(outline, facecolor=(colour, 0.35), edgecolor=colour, linewidth=0.7)
        case "intervals" | "marks":
            if len(low):
                gaps = np.full(len(y), np.nan)
                yield Line2D(np.column_stack([low, high, gaps]).ravel(), np.repeat(y, 3), color=colour, linewidth=1.6)
            face = "white" if layer.tone == "muted" else colour
            yield Line2D(x, y, linestyle="", marker="o", markersize=4.6, color=colour, markerfacecolor=face)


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


def _ticks(low: float, high: float) -> dict[Any, str]:
    values = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
    step = float(values[1] - values[0])
    ticks = [round(value / step) * step for value in values if low <= value <= high]
    size, suffix = next(((s, name) for s, name in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if step >= s), (1, ""))
    if not 1e-5 <= step < 1e12:
        return {tick: f"{tick:.4g}" for tick in ticks}
    decimals = max(0, -int(np.floor(np.log10(step * 1.01))))
    return {tick: f"{tick / size:.{decimals}f}{suffix if tick else ''}" for tick in ticks}

"""Drawings as SVG, for a page or a file, and as PNG."""

import io
from collections.abc import Callable, Sequence

import numpy as np
from markupsafe import Markup, escape

from regreport.render.drawing import COLOURS, TEXT, WIDTH, Drawing, Shape, drawing
from regreport.results.plots import Plot

_CJK_FONTS = ("Noto Sans CJK KR", "Noto Sans CJK JP", "Malgun Gothic", "Apple SD Gothic Neo", "NanumGothic")


def page_svg(plot: Plot) -> Markup:
    return Markup(_svg(drawing(plot), "var(--{})".format))


def image_files(plots: Sequence[Plot]) -> dict[str, bytes]:
    """Each plot as an SVG file, and as a PNG file at 300 dots an inch."""
    files: dict[str, bytes] = {}
    for plot in plots:
        drawn = drawing(plot)
        about = (
            f' xmlns="http://www.w3.org/2000/svg" width="{WIDTH}pt" height="{drawn.height}pt" font-family="sans-serif"'
        )
        files |= {f"{plot.id}.svg": _svg(drawn, COLOURS.__getitem__, about).encode(), f"{plot.id}.png": png(drawn)}
    return files


def _svg(drawn: Drawing, colour: Callable[[str], str], attributes: str = "") -> str:
    parts = [f'<svg viewBox="0 0 {WIDTH} {drawn.height}" font-size="{TEXT}"{attributes}>']
    for shape in drawn.shapes:
        stroke = f"fill:none;stroke:{colour(shape.colour)};stroke-width:{shape.width}"
        style = f"fill:{colour(shape.colour)}" if shape.kind == "area" else stroke
        style += ";stroke-linecap:round" * (shape.kind == "dots") + f";opacity:{shape.opacity}" * (shape.opacity < 1)
        style += f";stroke-dasharray:{' '.join(map(str, shape.dashes))}" * bool(shape.dashes)
        parts.append(f'<path style="{style}" d="{_path(shape)}"/>')
    for label in drawn.labels:
        place = f"translate({label.x:.1f} {label.y:.1f})" + " rotate(-90)" * label.upright
        style = f"fill:{colour(label.colour)};text-anchor:{label.anchor}"
        parts.append(f'<text transform="{place}" dy=".35em" style="{style}">{escape(label.text)}</text>')
    return "".join([*parts, "</svg>"])


def _path(shape: Shape) -> str:
    """A dot is a stroke of no length with round ends, which is far smaller than a circle."""
    known = np.isfinite(np.add(shape.x, shape.y))
    joined = np.append(False, known[:-1]) & (shape.kind != "dots")
    points = zip(
        joined[known].tolist(), *(np.asarray(each)[known].tolist() for each in (shape.x, shape.y)), strict=True
    )
    return "".join(f"{'L' if on else 'M'}{x:.1f} {y:.1f}{'h.01' * (shape.kind == 'dots')}" for on, x, y in points)


def png(drawn: Drawing) -> bytes:
    import matplotlib
    from matplotlib import font_manager
    from matplotlib.figure import Figure

    installed = {font.name for font in font_manager.fontManager.ttflist}
    font = {"family": ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed)], "size": TEXT - 1}
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        figure = Figure((WIDTH / 72, drawn.height / 72))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(drawn.height, 0))
        axes.set_axis_off()
        for each in drawn.shapes:
            colour = COLOURS[each.colour]
            if each.kind == "area":
                axes.fill(each.x, each.y, color=colour, alpha=each.opacity, linewidth=0, zorder=2)
            elif each.kind == "dots":
                axes.plot(
                    each.x, each.y, "o", color=colour, alpha=each.opacity, markersize=each.width, markeredgewidth=0
                )
            else:
                axes.plot(
                    each.x, each.y, color=colour, linewidth=each.width, dashes=[d / each.width for d in each.dashes]
                )
        for label in drawn.labels:
            side = {"start": "left", "middle": "center", "end": "right"}[label.anchor]
            axes.text(
                label.x,
                label.y,
                label.text,
                font,
                color=COLOURS[label.colour],
                ha=side,
                va="center",
                rotation=90 * label.upright,
                parse_math=False,
            )
        figure.savefig(image := io.BytesIO(), format="png", dpi=300, facecolor="white", metadata={"Software": None})
    return image.getvalue()

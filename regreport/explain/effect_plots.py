"""Plots of what goes with the target, in its own units."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import msgspec
import numpy as np

from regreport.checks.layers import inner_range, layer
from regreport.engine.summaries import Array
from regreport.explain.effect_words import Words
from regreport.explain.effects import Link
from regreport.explain.plots import ZERO
from regreport.inference.delta import Delta
from regreport.inference.marginal import rounded, usual_spread
from regreport.inference.means import adjusted_mean, asked_cells, cell_means
from regreport.inference.predictions import MOST_LEVELS, Focal, Predictions
from regreport.results.answers import Figure, Importance
from regreport.results.plots import Layer, Plot, Tone
from regreport.wording import level

CURVE_ROWS = 2000
_MOST_EFFECTS, _MOST_CURVES, _MOST_LINES, _MOST_SHARES, _GRID = 7, 4, 4, 12, 21
_TONES: dict[str, Tone] = {"firm": "main", "fragile": "accent", "unclear": "muted"}


def leading(links: Sequence[Link]) -> list[Link]:
    """Those that have something to say and then the others, with one class for a move and two levels for a category."""
    by_move: dict[str, Link] = {}
    for link in sorted(links, key=lambda link: (not link.speaks, not (link.is_clear or link.variations))):
        taken = [each for each in by_move.values() if each.move.focal == link.move.focal]
        if len(taken) < 2:
            by_move.setdefault(link.move.name, link)
    return list(by_move.values())


def effects_plot(links: Sequence[Link], words: Words, alpha: float) -> Plot | None:
    # An unclear effect with a vast interval would squash the others.
    spoken = [link.effect for link in links if link.is_clear and not any(each.is_split for each in links)]
    widest = 2 * max((abs(end or 0) for each in spoken for end in (each.change_low, each.change_high)), default=np.inf)
    shown = [
        link
        for link in leading(links)
        if abs(link.effect.change_high or 0) + abs(link.effect.change_low or 0) <= widest
    ]
    if not (shown := shown[:_MOST_EFFECTS]):
        return None
    figures, standings, names = [], [], []
    for link in shown:
        effect, name, step = link.effect, words.labels.name(link.move.focal.name), words.step(link.move, short=True)
        step += f": {words.classes[link.outcome]}" if len(words.predictions.prefixes) > 1 else ""
        # The average of a link that goes both ways would make it look small.
        if split := next((each for each in link.variations if each.split), None):
            figures += [(each.estimate, each.ci_low, each.ci_high) for each in split.ends]
            names += [f"{name} {step}\nif {each.name}" for each in split.ends]
            standings += ["fragile" if effect.standing == "fragile" else "firm"] * 2
        else:
            figures.append((effect.change, effect.change_low, effect.change_high))
            names.append(f"{name}\n{step}")
            standings.append(effect.standing)
    values, low, high = words.scale * np.array(figures[:_MOST_EFFECTS], float).T
    tested = not np.isnan(low).all()
    tones = np.array([_TONES[standing] if tested else "main" for standing in standings[:_MOST_EFFECTS]])
    layers = [
        layer(
            "intervals",
            values[rows],
            np.flatnonzero(rows),
            low[rows],
            high[rows],
            tone=tone,
            name=name if tested else None,
        )
        for name, tone in _TONES.items()
        if (rows := tones == tone).any()
    ]
    reading = (
        f"Each bar is the range that the data allow ({level(alpha)} interval)."
        if tested
        else "These have no intervals."
    )
    label = "Difference in the chance (points)" if words.classes else f"Difference in {words.labels.full(words.target)}"
    return Plot(
        "effects",
        "answer",
        "What each change goes with",
        reading,
        label,
        "",
        (ZERO, *layers),
        tuple(names[:_MOST_EFFECTS]),
    )


def importance_plot(ranked: Sequence[Importance], words: Words) -> Plot | None:
    if len(shown := ranked[:_MOST_SHARES]) < 2:
        return None
    values = 100 * np.array([each.share for each in shown], float)
    what = "variation" if words.predictions.family.least_squares else "deviance"
    reading = "Predictors that overlap share the credit: each gets what it adds on average, over every order of entry."
    return Plot(
        "importance",
        "effects",
        "What each predictor explains",
        reading,
        f"Share of the {what} (%)",
        "",
        (ZERO, layer("intervals", values, np.arange(len(shown)), 0 * values, values)),
        tuple(words.labels.name(each.name) for each in shown),
    )


def curves(links: Sequence[Link], predictions: Predictions, delta: Delta, words: Words) -> Iterator[Plot]:
    """For the main predictors, and for every category that --means names."""
    main = dict[Focal, Link]()
    for link in (link for link in leading(links) if link.speaks):
        main.setdefault(link.move.focal, link)
    asked, plots = list(asked_cells(words.predictions)), list[Plot]()
    for position, focal in enumerate(list(main)[:_MOST_CURVES], 1):
        if not focal.levels and focal.name in predictions.focals:
            plots.append(_curve(f"curve-{position}", main[focal], predictions, delta, words))
        elif focal.levels and [focal] not in asked:
            plots.append(_means(f"curve-{position}", "effects", [focal], delta, words, main[focal].outcome))
    # On one scale, a weak link does not look as steep as a strong one.
    heights = [y for plot in plots if not plot.categories for each in plot.layers for y in each.y if y is not None]
    span = (min(heights), max(heights)) if heights else ()
    yield from (plot if plot.categories else msgspec.structs.replace(plot, y_span=span) for plot in plots)
    for position, focals in enumerate(asked, 1):
        yield _means(f"means-{position}", "means", focals, delta, words, len(predictions.prefixes) - 1)


def _ends(figures: Sequence[Figure], words: Words) -> Array:
    values = np.array([(each.estimate, each.ci_low, each.ci_high) for each in figures], float).T
    result: Array = words.scale * (np.clip(values, 0, 1) if words.predictions.family.predicts != "number" else values)
    return result


def _axis(words: Words) -> str:
    return "Chance (%)" if words.classes else words.labels.full(words.target)


def _means(id: str, section: str, focals: Sequence[Focal], delta: Delta, words: Words, outcome: int) -> Plot:
    cells = cell_means(words.predictions, focals)
    values, low, high = _ends([adjusted_mean(delta, name, mean, outcome) for name, mean in cells.items()], words)
    names = tuple(", ".join(cell) for cell in product(*(focal.levels for focal in focals)))
    by = " and ".join(words.labels.name(focal.name) for focal in focals)
    reading = "The average prediction if every row had that level, and was otherwise as it is."
    layers = (layer("intervals", values, np.arange(len(values)), low, high),)
    return Plot(id, section, f"{words.subject(outcome)} by {by}", reading, _axis(words), "", layers, names)


def _curve(id: str, link: Link, predictions: Predictions, delta: Delta, words: Words) -> Plot:
    focal, columns, outcomes = link.move.focal, predictions.rows.columns, [link.outcome]
    partner = next((each.by for each in link.variations if each.by != focal), None)
    partner = partner or next(iter(predictions.partners(focal)), None)
    lines = list(_lines(predictions, partner, words)) if partner and partner.name in predictions.focals else []
    if not lines and len(predictions.prefixes) > 1:
        outcomes = np.argsort(-predictions.at({}).values[:, 0], kind="stable")[: _MOST_LINES + 1].tolist()
    info, layers = predictions.frame.spec.table.columns.get(focal.name), list[Layer]()
    dated = info and info.kind == "date"
    for name, setting, rows in lines or [(None, {}, slice(None))]:
        # Each line covers only the values that its own rows have.
        start, end = inner_range(columns[focal.key][rows])
        grid = np.linspace(start, end, _GRID)
        points = [predictions.at({focal: x, **setting}) for x in grid]
        x = grid / 365.2425 + 1970 if dated else grid
        for k in sorted(outcomes):
            values, low, high = _ends([adjusted_mean(delta, "", point, k) for point in points], words)
            label = words.classes[k] if len(outcomes) > 1 else name
            layers += [layer("band", x, low=low, high=high, name=label)] * bool(
                np.isfinite(low).all() and not delta.robust_sets
            )
            layers.append(layer("line", x, values, name=label))
    outcome = None if len(outcomes) > 1 else link.outcome
    reading = "The average prediction if every row had that value, and was otherwise as it is."
    reading += f" The band is its {level(delta.alpha)} interval." * any(each.kind == "band" for each in layers)
    by = words.labels.name(focal.name) + (f" and {words.labels.name(partner.name)}" if partner and lines else "")
    across = words.labels.full(focal.name) + " (year)" * bool(dated)
    title = f"{words.subject(outcome)} by {by}"
    return Plot(id, "effects", title, reading, across, _axis(words), tuple(layers))


def _lines(
    predictions: Predictions, partner: Focal, words: Words
) -> Iterator[tuple[str | None, dict[Focal, float], Any]]:
    """The commonest levels of a category, or a low, a middle and a high value of a number, each with its rows."""
    values = predictions.rows.columns[partner.key]
    if partner.levels:
        inside = values == np.array(partner.codes[:MOST_LEVELS])[:, None]
        for i in sorted(np.argsort(-inside.sum(axis=1), kind="stable")[:_MOST_LINES].tolist()):
            if inside[i].sum() >= 3:
                name = (
                    partner.levels[i]
                    if partner.is_category
                    else f"{words.labels.name(partner.name)} {partner.levels[i]}"
                )
                yield name, {partner: partner.codes[i]}, inside[i]
        return
    spread = usual_spread(values)
    for value in np.unique([rounded(each, spread / 2) for each in np.quantile(values, [0.15, 0.5, 0.85])]).tolist():
        distances = np.abs(values - value)
        yield (
            f"{words.labels.name(partner.name)} {words.value(partner, value)}",
            {partner: value},
            distances <= np.quantile(distances, 0.4),
        )

"""What goes with the target, by how much, and how sure that is."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from regreport.advice.analysis import Analysis
from regreport.advice.intervals import calibrated
from regreport.advice.recommendation import RECOMMENDED, WITHOUT_SUSPECTS, Advice
from regreport.explain.effect_words import Variation, Words
from regreport.inference.delta import Delta
from regreport.inference.importance import shares
from regreport.inference.marginal import Groups, Move, moves
from regreport.inference.predictions import Averages, Predictions
from regreport.results.answers import Effect, Figure, Importance, Standing
from regreport.results.report import FitStatistics
from regreport.validation.intervals import Intervals

_OWN_GROUPS, _PARTNER_GROUPS, _MOST_PARTNERS = 5, 3, 4


@dataclass(frozen=True)
class Link:
    """An effect, with what its sentence and its plots are made from."""

    effect: Effect
    move: Move
    outcome: int
    # Those that are clear, the largest first.
    variations: Sequence[Variation]
    tested: bool

    @property
    def is_clear(self) -> bool:
        """As the model stands. A method with no errors has only its estimates to go by."""
        low, high = self.effect.change_low, self.effect.change_high
        return low * high > 0 if low is not None and high is not None else not self.tested and bool(self.effect.change)

    @property
    def is_split(self) -> bool:
        """Whether it is clearly positive in some rows and clearly negative in others."""
        return any(each.split for each in self.variations)

    @property
    def speaks(self) -> bool:
        """Whether there is something to say of it. A link that turns may well average zero."""
        return self.is_clear or self.effect.standing != "unclear" or bool(self.variations)


def predictions_of(
    analysis: Analysis, intervals: Intervals | None, most_rows: float = np.inf
) -> tuple[Predictions, Delta]:
    """`intervals` knows the way back from a transformed target."""
    tested, (trainer, params) = analysis.tested, analysis.reported
    delta = Delta.of(analysis.frame, tested.fit if tested else None, tested.covariance if tested else None)
    delta = (
        replace(delta, robust_sets={j: (params[j], each) for j, each in tested.robust_sets.items()})
        if tested
        else delta
    )
    return Predictions(
        analysis.frame, trainer, params, intervals.expected if intervals else trainer.family.mean, most_rows
    ), delta


def importance(analysis: Analysis, predictions: Predictions, fit: FitStatistics) -> list[Importance]:
    """The largest first. Outside least squares, the shares are those of the fit's quadratic approximation."""
    trainer, params = analysis.reported
    if analysis.tested:
        solution = analysis.tested.fit.solution
        r = np.zeros((solution.rank, len(params)))
        r[:, solution.columns] = solution.r
    else:
        r = trainer.triangle.r[:, :-1] * (params != 0)
    whole = next((each for each in (fit.r2, fit.deviance_explained, fit.mcfadden_r2) if each is not None), 0.0)
    # A two-stage fit does not try to explain the most that it can.
    found = (
        shares(r, params, trainer.parameters, predictions.sources)
        if whole > 0 and not analysis.frame.spec.endogenous
        else {}
    )
    if found and fit.within_r2 is not None and fit.within_r2 < 1:
        own = (1 - whole) * fit.within_r2 / (1 - fit.within_r2) / whole
        found = {name: share * own for name, share in found.items()} | {"(absorbed effects)": 1 - own}
    return [Importance(name, whole * found[name]) for name in sorted(found, key=lambda name: -round(found[name], 12))]


def links(
    analysis: Analysis,
    advice: Advice,
    predictions: Predictions,
    delta: Delta,
    words: Words,
    ranked: Sequence[Importance],
    intervals: Intervals | None,
    doubts: Mapping[str | None, str],
) -> list[Link]:
    """By their predictors' importance. `doubts` holds why a predictor cannot be firm, or under None why none can."""
    changes = {move: move.change(predictions) for move in moves(predictions)}
    others = dict(_others(analysis, advice, delta, words, intervals, changes))
    turned = _turned(advice, words, {move.focal.name: move.step for move in changes})
    # The best of many candidates looks clear far more often than one that was named in advance.
    chosen_from = len(analysis.frame.encoding.terms) if analysis.frame.traits.selects else 1
    # The curvature of what absorbed effects explain can be estimated, but not its slope.
    found, explained = [], analysis.frame.within.explained + 1 if analysis.frame.within else np.zeros(0, int)
    for move, change in changes.items():
        if change.moved[explained].any():
            continue
        slope = move.slope(predictions, change)
        if not (np.isfinite(slope.values + change.values).all() and predictions.params[change.moved != 0].any()):
            continue
        parts = [(groups, move.change(predictions, groups.weights)) for groups in _groups(predictions, move)]
        for k, prefix in enumerate(predictions.prefixes):
            figure = _figure(delta, prefix + move.name, change, k)
            variations = [_variation(predictions, delta, words, groups, each, k) for groups, each in parts]
            variations.sort(key=lambda each: (not each.clear, -each.width))
            doubt = doubts.get(None) or doubts.get(move.focal.name)
            doubt = doubt or (None if any(each.split for each in variations) else turned.get(figure.name))
            standing, caveat = _standing(figure, delta.alpha, others, words, chosen_from, doubt)
            if delta.cov and figure.p_value is None:
                weak = move.focal.name in analysis.frame.spec.endogenous
                caveat = "The instruments are too weak to bound it." if weak else "These data give it no valid test."
            effect = Effect(
                **msgspec.structs.asdict(_figure(delta, figure.name, slope, k)),
                step=move.step,
                standing=standing,
                sentence=f"{words.sentence(move, k, figure, variations)} {caveat}".strip(),
                predictor=move.focal.name,
                change=figure.estimate,
                change_low=figure.ci_low,
                change_high=figure.ci_high,
                simple_slopes=tuple(slope for each in variations for slope in each.slopes),
            )
            found.append(Link(effect, move, k, [each for each in variations if each.clear], bool(delta.cov)))
    places = {each.name: place for place, each in enumerate(ranked)}
    return sorted(
        found, key=lambda link: (places.get(link.effect.predictor, len(places)), -abs(link.effect.change or 0))
    )


def _figure(delta: Delta, name: str, averages: Averages, outcome: int, group: int = 0) -> Figure:
    return delta.figure(name, averages.values[outcome, group], averages.gradients[outcome, group], averages.moved)


def _figures(delta: Delta, prefixes: Sequence[str], changes: Mapping[Move, Averages]) -> dict[str, Figure]:
    names = ((prefix + move.name, each, k) for move, each in changes.items() for k, prefix in enumerate(prefixes))
    return {name: _figure(delta, name, each, k) for name, each, k in names}


def _others(
    analysis: Analysis,
    advice: Advice,
    delta: Delta,
    words: Words,
    intervals: Intervals | None,
    changes: Mapping[Move, Averages],
) -> Iterator[tuple[str, dict[str, Figure]]]:
    """The same effects in each other analysis that they should survive, by the words for how it differs."""
    if not (tested := analysis.tested):
        return
    steps = {move.focal.name: move.step for move in changes}
    others = {how: _predictions_alike(other) for how, other in advice.others.items()}
    if intervals and intervals.bands and intervals.bands.bias:
        # Where the errors of a logarithm widen, its mean and its median can even go opposite ways.
        others["for a typical row rather than the mean"] = predictions_of(analysis, replace(intervals, bands=None))
    for how, (predictions, theirs) in others.items():
        found = _figures(theirs, predictions.prefixes, {m: m.change(predictions) for m in moves(predictions, steps)})
        # A small sample of the rows can only contradict.
        few = predictions.frame.census.n < analysis.frame.census.n / 2
        yield how, {name: each for name, each in found.items() if _sign(each, delta.alpha) or not few}
    if not tested.robust:
        yield "with robust errors", _figures(replace(delta, cov=tested.hc3), words.predictions.prefixes, changes)


def _predictions_alike(other: Analysis) -> tuple[Predictions, Delta]:
    found = calibrated(other) if other.frame.spec.response.transform else None
    return predictions_of(other, found.intervals if found else None)


def _turned(advice: Advice, words: Words, steps: Mapping[str, float]) -> dict[str, str]:
    """The effects that the recommended model finds to go one way in some rows and the other way in others."""
    if not (other := advice.others.get(RECOMMENDED)):
        return {}
    predictions, delta = _predictions_alike(other)
    words, found = replace(words, predictions=predictions), {}
    for move in moves(predictions, steps):
        for groups in _groups(predictions, move):
            if (
                variation := _variation(predictions, delta, words, groups, move.change(predictions, groups.weights), 0)
            ).split:
                found[move.name] = f"{RECOMMENDED}, it is {words.ends(variation)}"
    return found


def _sign(figure: Figure, alpha: float) -> float:
    """0 where it is unclear."""
    return float(np.sign(figure.estimate or 0)) if figure.p_value is not None and figure.p_value < alpha else 0.0


def _standing(
    figure: Figure,
    alpha: float,
    others: Mapping[str, Mapping[str, Figure]],
    words: Words,
    chosen_from: int,
    doubt: str | None,
) -> tuple[Standing, str]:
    if figure.p_value is None:
        return "unclear", ""
    sign, size = _sign(figure, alpha), figure.estimate or 0.0
    for how, figures in others.items():
        other = figures.get(figure.name, figure)
        theirs, their_size = _sign(other, alpha), other.estimate or 0.0
        if sign and not theirs:
            return "fragile", f"But {how}, it is no longer clear."
        far = abs(their_size - size) > 2 * (other.std_error or 0) and not 0.5 < their_size / (size or np.nan) < 2
        if (sign and (far or theirs != sign)) or (theirs and not sign and how == WITHOUT_SUSPECTS):
            return "fragile", f"But {how}, it is {'clear: ' * (not sign)}about {words.amount(their_size)}."
    if sign and figure.p_value * chosen_from > alpha:
        return "fragile", f"But it was picked from {chosen_from:,} candidates, so it may be chance."
    if sign and doubt:
        return "fragile", f"But {doubt}."
    return "firm" if sign else "unclear", ""


def _groups(predictions: Predictions, move: Move) -> Iterator[Groups]:
    """The rows by each predictor that the model lets this effect vary with."""
    own = [(move.focal, _OWN_GROUPS)] * predictions.bends(move.focal)
    for by, count in (*own, *((each, _PARTNER_GROUPS) for each in predictions.partners(move.focal)[:_MOST_PARTNERS])):
        if len((groups := Groups.of(predictions, by, count)).weights) > 1:
            yield groups


def _variation(
    predictions: Predictions, delta: Delta, words: Words, groups: Groups, changes: Averages, k: int
) -> Variation:
    values, gradients = changes.values[k], changes.gradients[k]
    slopes = [_figure(delta, words.where(groups, i), changes, k, i) for i in range(len(values))]
    first, last = sorted((int(values.argmin()), int(values.argmax())))
    gap = delta.figure("", values[last] - values[first], gradients[last] - gradients[first], changes.moved)
    clear = gap.p_value * (len(values) - 1) < delta.alpha if gap.p_value is not None else bool(gap.estimate)
    turns, ends, turn = np.flatnonzero(np.diff(np.sign(values))), values[[first, last]], None
    # A wiggle at the flat end of a curve is no turn.
    opposed = ends.prod() < 0 and np.abs(ends).min() > 0.15 * np.abs(ends).max()
    split = bool(opposed and (not delta.cov or all(_sign(slopes[i], delta.alpha) for i in (first, last))))
    if len(turns) == 1 and split and not groups.by.levels:
        (i,), middles = turns, groups.weights @ predictions.rows.columns[groups.by.key]
        turn = middles[i] + (middles[i + 1] - middles[i]) * values[i] / (values[i] - values[i + 1])
    return Variation(
        groups.by, slopes, (slopes[first], slopes[last]), clear or split, split, abs(gap.estimate or 0), turn
    )

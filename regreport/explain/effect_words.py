"""An effect as a sentence, in the labels and units that the reader knows. The wording is associational."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from regreport.families.phrases import direction
from regreport.inference.marginal import Groups, Move, rounded, usual_spread
from regreport.inference.predictions import Focal, Predictions
from regreport.results.answers import Figure
from regreport.results.labels import Labels
from regreport.wording import count, exact, number, sentence

_PERIODS = {1: "a day", 7: "a week", 30: "30 days", 365: "a year", 3650: "ten years"}


@dataclass(frozen=True)
class Variation:
    """How an effect differs between groups of rows."""

    by: Focal
    slopes: Sequence[Figure]
    # The two that are farthest apart.
    ends: tuple[Figure, Figure]
    clear: bool
    # Whether those two clearly go opposite ways.
    split: bool
    width: float
    # The value of `by` at which it changes sign.
    turn: float | None


def about(values: Sequence[float], size: float, error: float = 0.0) -> list[str]:
    """Each to the same place: two digits of `size`, or up to four where the `error` is small enough for more."""
    if not size or not 1e-4 <= abs(size) < 1e12:
        return [number(value, 2) for value in values]
    own = math.floor(math.log10(abs(size)))
    place = max(min(own - 1, math.floor(math.log10(error)) if error > 0 else own - 2), own - 3)
    return [f"{round(value, -place) + 0.0:,.{max(-place, 0)}f}" for value in values]


@dataclass(frozen=True)
class Words:
    predictions: Predictions
    labels: Labels

    @property
    def target(self) -> str:
        return self.predictions.family.response.predicted_name

    @property
    def classes(self) -> tuple[str, ...]:
        return self.predictions.family.response.classes

    @property
    def scale(self) -> int:
        """A chance is put in percent."""
        return 100 if self.classes else 1

    def outcome(self, k: int | None = None) -> str:
        """What is predicted. With no `k`, a model of classes names none of them."""
        name = self.labels.name(self.target)
        if exposure := self.predictions.family.exposure:
            mean = float(self.predictions.weights @ self.predictions.rows.columns[exposure])
            return f"{name} (for the mean {self.labels.name(exposure)} of {number(mean, 3)})"
        if not self.classes:
            return name
        if len(self.predictions.prefixes) > 1 and k is None:
            return f"the chance of each {name}"
        if len(self.predictions.prefixes) == 1 and self.classes[1].lower() in ("1", "yes", "true"):
            return f"the chance of {name}"
        return f"the chance of {name} being {self.classes[k or 0 if len(self.predictions.prefixes) > 1 else 1]}"

    def subject(self, k: int | None = None) -> str:
        """The same at the start of a sentence, where a column's name keeps its case."""
        return sentence(self.outcome(k)) if self.classes else self.outcome()

    def _in_units(self, figure: str) -> str:
        return f"{figure} points" if self.classes else self.labels.amount(self.target, figure, difference=True)

    def size(self, change: float, error: float = 0.0) -> str:
        size = abs(change) * self.scale
        return self._in_units(about([size], size, error * self.scale)[0])

    def amount(self, change: float) -> str:
        return f"{self.size(change, abs(change))} {direction(change)}"

    def value(self, focal: Focal, value: float) -> str:
        info = self.predictions.frame.spec.table.columns.get(focal.name)
        if info and info.kind == "date":
            return info.shown(round(value))
        value = rounded(value, usual_spread(self.predictions.rows.columns[focal.key]) / 2)
        return self.labels.amount(focal.name, f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else exact(value))

    def step(self, move: Move, short: bool = False) -> str:
        focal, info = move.focal, self.predictions.frame.spec.table.columns.get(move.focal.name)
        if focal.levels:
            return f"{focal.levels[move.level]} {'vs' if short else 'rather than'} {focal.levels[0]}"
        if info and info.kind == "date":
            return f"{_PERIODS.get(round(move.step)) or count(round(move.step * 24), 'hour')} later"
        size = f"{move.step:,.0f}" if 1 <= move.step < 1e12 else exact(move.step)
        size = self.labels.amount(focal.name, size, difference=True)
        return f"+{size}" if short else f"{size} more"

    def where(self, groups: Groups, i: int) -> str:
        by, place, cuts = groups.by, int(groups.positions[i]), [self.value(groups.by, cut) for cut in groups.cuts]
        if by.levels:
            return f"{self.labels.name(by.name)} is {by.levels[place]}"
        span = f"over {cuts[-1]}" if place == len(cuts) else f"{cuts[place - 1] if place else 'up'} to {cuts[place]}"
        return f"{self.labels.name(by.name)} is {span}"

    def sentence(self, move: Move, k: int, change: Figure, variations: Sequence[Variation]) -> str:
        clear, estimate = [each for each in variations if each.clear], change.estimate or 0.0
        doubtful = [each for each in variations if each.by != move.focal and each.width > 0.1 * abs(estimate)]
        start = f"{self.labels.name(move.focal.name)}: {self.step(move)} goes with {self.outcome(k)}"
        if turning := next((each for each in clear if each.by == move.focal and each.turn is not None), None):
            name, turn = self.labels.name(move.focal.name), self.value(move.focal, turning.turn or 0)
            text = f"{name}: the link turns near {turn}. {sentence(self.step(move))} goes with {self.outcome(k)} about"
            return " ".join(
                [f"{text} {self.ends(turning)}.", *(self._varying(move, v) for v in clear[:2] if v is not turning)]
            )
        if change.ci_low is None or change.ci_high is None:
            text = f"{start} about {self.amount(estimate)}{' on average' * bool(clear)}."
        elif change.ci_low * change.ci_high <= 0:
            ends = f"anywhere from {self.amount(change.ci_low)} to {self.amount(change.ci_high)}"
            text = f"{start} {ends}{' on average' if clear else ', so no link is clear'}."
        else:
            sizes = [abs(each) * self.scale for each in (estimate, *sorted((change.ci_low, change.ci_high), key=abs))]
            size, low, high = about(sizes, sizes[0], sizes[0] - sizes[1])
            low = low if float(low.replace(",", "")) else number(sizes[1], 1)
            span = f" ({low} to {high})" * (low != high)
            text = f"{start} about {self._in_units(size)} {direction(estimate)}{span}{' on average' * bool(clear)}."
        return " ".join([text, *(self._varying(move, each) for each in clear[:2] or doubtful[:1])])

    def ends(self, variation: Variation) -> str:
        return " and ".join(f"{self.amount(each.estimate or 0)} where {each.name}" for each in variation.ends)

    def _varying(self, move: Move, variation: Variation) -> str:
        if not variation.clear:
            return f"It is {self.ends(variation)}, but that difference may be chance."
        if variation.by != move.focal:
            return f"It depends on {self.labels.name(variation.by.name)}: {self.ends(variation)}."
        return f"The link bends: {self.ends(variation)}."

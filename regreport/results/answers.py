"""The parts of a report that answer its question. docs/json.md describes each key."""

from typing import Literal

from regreport.results.base import Number, Value

Standing = Literal["firm", "fragile", "unclear"]


class Figure(Value, frozen=True):
    """An adjusted mean, a difference of two, or an effect in some of the rows."""

    name: str
    estimate: Number
    std_error: Number
    p_value: Number
    ci_low: Number
    ci_high: Number


class Effect(Figure, frozen=True):
    """The mean slope for one unit, or the mean step from the reference, in the target's own units."""

    # The round amount that the sentence speaks of.
    step: float
    standing: Standing
    sentence: str
    predictor: str = ""
    # The mean change over that step, which a steep end of a curve does not sway as it does the slope.
    change: Number = None
    change_low: Number = None
    change_high: Number = None
    simple_slopes: tuple[Figure, ...] = ()


class Importance(Value, frozen=True):
    name: str
    share: Number


class Answer(Value, frozen=True):
    """The report for a reader with no statistics."""

    headline: str
    # The names of the effects that say most.
    effects: tuple[str, ...]
    remark: str
    typical: str
    accuracy: str
    trust: str
    next_step: str

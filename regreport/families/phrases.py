"""Words that several families use."""

import re

import numpy as np

from regreport.design.response import Response
from regreport.wording import number, percent


def direction(change: float) -> str:
    return "higher" if change > 0 else "lower"


def is_modest(log_ratio: float) -> bool:
    """Whether it reads well as a percent."""
    return bool(-np.log(100) < log_ratio < np.log(100))


def multiple(log_ratio: float, noun: str) -> str:
    if abs(log_ratio) > np.log(1e6):
        return f"{'over a million times' if log_ratio > 0 else 'under a millionth of'} the {noun}"
    return f"{number(np.exp(log_ratio), 3)} times the {noun}"


def ratio_phrase(log_ratio: float, noun: str, article: str = "") -> str:
    """Such as "3.10 times the odds" or "12.5% lower odds"."""
    if log_ratio >= np.log(2) or not is_modest(log_ratio):
        return multiple(log_ratio, noun)
    size = percent(abs(np.expm1(log_ratio)))
    article = "an" if article and re.match(r"8|1[18]\.", size) else article
    return f"{article} {size} {direction(log_ratio)} {noun}".strip()


def event_note(response: Response) -> str:
    how = " --event changes that." * (response.variable.expression.op == "column")
    return f"The event is {response.name} = {response.classes[1]}, against {response.classes[0]}.{how}"


def chance_phrase(response: Response, change: float) -> str:
    chance = f"a chance of {response.name} being {response.classes[1]}"
    return f"{chance} that is {number(100 * abs(change), 3)} points {direction(change)}"

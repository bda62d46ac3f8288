"""The order of the usual rating scales. A label is never ordered by the alphabet."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from regreport.engine.names import folded

# Each runs from low to high. A slash parts labels of the same rank.
_SCALES = (
    "never, almost never/very rarely/hardly ever, rarely/seldom, occasionally, sometimes, often/frequently/regularly,"
    " very often/usually/most of the time, almost always, always",
    "never, yearly/annually, monthly, weekly, daily",
    "none/no/absent/normal/not at all, minimal/very little, slight/slightly/a little/little/minor, mild/light/some,"
    " somewhat, moderate/moderately, marked/quite a bit/major/serious, severe/heavy/very/a lot, very severe/very much,"
    " critical/extreme/extremely/profound",
    "terrible/awful, very poor/very bad, poor/bad, below average, fair/average/ok/okay/neutral/acceptable/satisfactory,"
    " above average, good, very good/great, excellent, outstanding",
    "none/no, very low, low, lower middle/lower-middle, med/mid/medium/middle/moderate/average/normal/intermediate,"
    " upper middle/upper-middle, high, very high, critical/urgent/extreme",
    "xxs, xs, s, m, l, xl, xxl",
    "beginner/novice/basic, intermediate, advanced, expert",
    "bronze, silver, gold, platinum",
    "매우 불만족, 불만족, 보통, 만족, 매우 만족",
    "전혀 그렇지 않다/매우 그렇지 않다, 그렇지 않다, 보통이다/보통, 그렇다, 매우 그렇다",
    "하, 중, 상",
)
# Each pair makes a scale with the words below.
_POLES = (
    "disagree, agree",
    "dissatisfied/unsatisfied, satisfied",
    "unlikely, likely",
    "unimportant/not important, important",
    "unhappy/not too happy, happy",
    "negative, positive",
    "oppose/opposed, support/favor/favour",
    "disapprove, approve",
    "difficult/hard, easy",
    "small, large/big",
    "worse, better",
)
_STRONG, _WEAK = ("strongly", "very", "extremely", "completely", "much", "extra"), ("somewhat", "slightly", "pretty")
_MIDDLE = re.compile(r"neutral|neither\b.*|undecided|medium|average|(about the )?same|no change")
# Such as 3+, 2nd, 18-24, under 18 or 4 stars.
_NUMBERED = re.compile(
    r"(?P<under><|under |less than )?(?P<over>>|over |more than )? ?(?P<first>\d+(\.\d+)?)"
    r"( ?(-|–|to) ?\d+(\.\d+)?|\+|st|nd|rd|th| stars?| or more| and over)?"
)


def scale_order(labels: Sequence[str]) -> list[str] | None:
    """The labels from low to high, if one scale gives each a rank of its own."""
    # A number before a word, as in "1 - Poor", may be only a code.
    words = [re.sub(r"^\(?\d+ ?[-=.:)] ?(?=\D)", "", folded(label).replace("_", " ")) for label in labels]
    rankers: list[Callable[[str], float | None]] = [
        _numbered,
        *(partial(_listed, s) for s in _SCALES),
        *(partial(_bipolar, poles) for poles in _POLES),
    ]
    for ranks in ([rank(word) for word in words] for rank in rankers):
        if None not in ranks and len(set(ranks)) == len(ranks):
            return [label for _, label in sorted(zip(ranks, labels, strict=True))]
    return None


def _numbered(word: str) -> float | None:
    match = _NUMBERED.fullmatch(word)
    return float(match["first"]) + 1e-6 * (bool(match["over"]) - bool(match["under"])) if match else None


def _listed(scale: str, word: str) -> float | None:
    return next((rank for rank, alike in enumerate(scale.split(", ")) if word in alike.split("/")), None)


def _bipolar(poles: str, word: str) -> float | None:
    if _MIDDLE.fullmatch(word):
        return 0
    first, _, rest = word.partition(" ")
    strength = 3 if first in _STRONG else 1 if first in _WEAK else 2
    pole = _listed(poles, word if strength == 2 else rest)
    return None if pole is None else strength * (2 * pole - 1)

"""The one exception that users are meant to see."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Bad input or usage. The message says what was found and what would settle it."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the nearest choice, with a leading space, or nothing if none is near."""
    folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.casefold(), folded, n=1)
    nearest = nearest or [choice for choice in folded if len(word) > 2 and word.casefold() in choice]
    return f' Did you mean "{folded[nearest[0]]}"?' if nearest else ""

"""Long names cut to fit a plot, so that each can still be told from the others."""

import os
import textwrap
from collections.abc import Sequence

from regreport.wording import visible


def text_width(text: str) -> float:
    """In ems."""
    return sum(1.0 if ord(character) > 0x1100 else 0.68 if character.isupper() else 0.56 for character in text)


def shortened(names: Sequence[str], width: float, lines: int = 1) -> list[list[str]]:
    """Each name's lines. One that has a line break of its own is cut on each side of it."""
    if any("\n" in name for name in names):
        firsts, _, seconds = zip(*(name.partition("\n") for name in names), strict=True)
        return [a + b for a, b in zip(shortened(firsts, width, lines), shortened(seconds, width, lines), strict=True)]
    names, found = [visible(name) for name in names], dict[str, list[str]]()
    for name in dict.fromkeys(names):
        short = _wrapped(_distinct_part(name, names) if text_width(name) > width * lines * 0.9 else name, width, lines)
        found[name] = short if short not in found.values() else _wrapped(f"{len(found) + 1}: {name}", width, lines)
    return [found[name] for name in names]


def _distinct_part(name: str, names: Sequence[str]) -> str:
    """Survey questions share their start or their end, which says nothing of which is which."""
    others = [other for other in names if other != name]
    nearest = max(others, key=lambda other: _shared(name, other) + _shared(name[::-1], other[::-1]), default="")
    start, end = _shared(name, nearest), _shared(name[::-1], nearest[::-1])
    # A word that is shared only in part stays whole.
    start = max(max(name.rfind(mark, 0, start) for mark in " _[:.") + 1, start - 8) if start > 12 else 0
    stop = (
        min([at for mark in " _" if (at := name.find(mark, len(name) - end)) > start] + [len(name) - end + 8])
        if end > 12
        else len(name)
    )
    return f"{'…' * bool(start)}{name[start:stop]}{'…' * (stop < len(name))}" if name[start:stop] else name


def _shared(a: str, b: str) -> int:
    return len(os.path.commonprefix([a, b]))  # noqa: RUF071


def _wrapped(name: str, width: float, lines: int) -> list[str]:
    """Cut in the middle, since the end of a name often holds the level."""
    characters = max(int(width * len(name) / (text_width(name) or 1)), 4)
    for keep in range(characters * lines, 3, -1):
        short = name if len(name) <= keep else f"{name[: keep // 2]}…{name[-((keep - 1) // 2) :]}"
        if len(parts := textwrap.wrap(short, characters) or [""]) <= lines:
            return parts
    return [name[:characters]]

"""From the spellings in a text column to its levels."""

import difflib
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from regreport.engine.names import tidy
from regreport.reading.numbers import GAP
from regreport.results.base import Note
from regreport.wording import count, listed, quoted

_MOST_LEVELS_COMPARED = 200
_NUMBER, _STOP = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?"), re.compile(r"(?<=[^\W\d]{2})\.$")
_SUBTOTAL = re.compile(r"(?:.* )?(?:sub-? ?|grand )?totals?:?|소계|합계|총계", re.IGNORECASE)


@dataclass(frozen=True)
class Levels:
    names: tuple[str, ...]
    counts: tuple[int, ...]
    codes: Mapping[str, int]
    notes: tuple[Note, ...]


def find_levels(
    column: str, spellings: Mapping[str, int], keep_case: bool, fewest: int, order: Sequence[str]
) -> Levels:
    """Merge spellings that differ in padding, Unicode form, case or a closing stop. Sort by `order`, or as R does.

    The notes quote only spellings that have at least the `fewest` rows.
    """
    shown = {spelling: text for spelling in spellings if (text := tidy(spelling))}
    rows = _summed((text, spellings[spelling]) for spelling, text in shown.items())
    normal = {text: unicodedata.normalize("NFKC", text) for text in rows}
    case_matters = _case_matters(_summed(zip(normal.values(), rows.values(), strict=True)))
    keys = {text: _STOP.sub("", each) if each.endswith(".") else each for text, each in normal.items()}
    keys = keys if case_matters or keep_case else {text: key.casefold() for text, key in keys.items()}
    names: dict[str, str] = {}
    for text, key in keys.items():
        if (other := names.setdefault(key, text)) != text:
            names[key] = min(other, text, key=lambda each: (-rows[each], each.swapcase()))
    places = {keys[shown[spelling]]: place for place, spelling in enumerate(order) if spelling in shown}
    ordered = sorted(names, key=lambda key: _sort_key(names[key]))
    ordered = sorted(ordered, key=lambda key: places.get(key, len(order))) if places else ordered
    position, totals = (
        {key: code for code, key in enumerate(ordered)},
        _summed(zip(keys.values(), rows.values(), strict=True)),
    )
    counts = {names[key]: totals[key] for key in ordered}
    merged = [
        f"{quoted(text)} as {quoted(names[key])}"
        for text, key in keys.items()
        if text != names[key] and rows[text] >= fewest
    ]
    notes = [Note("info", f"In {column}, {listed(sorted(merged))} count as the same level.")] if merged else []
    if case_matters:
        notes.append(Note("info", f"In {column}, letter case seems to matter, so it tells levels apart."))
    codes = {spelling: position[keys[text]] for spelling, text in shown.items()}
    return Levels(
        tuple(counts),
        tuple(counts.values()),
        codes,
        (*notes, *_doubts(column, {level: n for level, n in counts.items() if n >= fewest})),
    )


def _summed(pairs: Iterable[tuple[str, int]]) -> dict[str, int]:
    sums: dict[str, int] = {}
    for key, rows in pairs:
        sums[key] = sums.get(key, 0) + rows
    return sums


def _sort_key(level: str) -> tuple[float, str, str]:
    value = float(level) if _NUMBER.fullmatch(level) else math.inf
    plain = level if level.isascii() else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", level))
    return value, plain.casefold(), level.swapcase()


def _case_matters(counts: Mapping[str, int]) -> bool:
    """Case is a slip unless the spellings are all common and look like codes: AA, Aa and aa, or mW and MW."""
    if len(set(map(str.casefold, counts))) == len(counts):
        return False
    groups = defaultdict(list)
    for text in counts:
        groups[text.casefold()].append(text)
    for key, texts in groups.items():
        if len(texts) == 1:
            continue
        common = [text for text in texts if counts[text] >= max(2, 0.05 * sum(counts[t] for t in texts))]
        odd_case = len(key) <= 4 and any(text not in (text.lower(), text.upper(), text.title()) for text in common)
        if len(common) > 1 and (odd_case or re.fullmatch(r"((.)\2)+", key) or (len(groups) == 1 and len(key) <= 2)):
            return True
    return False


def _doubts(column: str, counts: Mapping[str, int]) -> list[Note]:
    notes = []
    if len(counts) > _MOST_LEVELS_COMPARED:
        return []
    if gaps := [level for level in counts if GAP.fullmatch(level)]:
        cells = count(sum(counts[level] for level in gaps), "row")
        text = f"In {column}, {listed(map(quoted, gaps))} ({cells}) is kept as a level. If it means missing, use --na."
        notes.append(Note("info", text))
    if totals := [level for level in counts if _SUBTOTAL.fullmatch(level)]:
        text = (
            f"{column} has {listed(map(quoted, totals))} as a level. If such rows sum others, leave them out with --na."
        )
        notes.append(Note("warning", text))
    if pairs := _near_duplicates(counts):
        text = f"In {column}, {listed(pairs, 3)}, but they count as different levels. Correct any that is a slip."
        notes.append(Note("warning", text))
    return notes


def _near_duplicates(counts: Mapping[str, int]) -> list[str]:
    bare = {level: re.sub(r"[ ._,'’]|(?<=\w)-(?=\w)", "", level.casefold()) for level in counts}
    by_size = sorted(counts, key=lambda level: -counts[level])
    pairs = []
    for i, level in enumerate(by_size):
        for other in by_size[:i]:
            a, b = bare[level], bare[other]
            typo = 5 * counts[level] <= counts[other] and len(a) > 3 and abs(len(a) - len(b)) < 2 and a.isalpha()
            same = a == b and level.casefold() != other.casefold() and not a.isdecimal()
            if same or (typo and (sorted(a) == sorted(b) or difflib.SequenceMatcher(None, a, b).ratio() > 0.85)):
                pairs.append(f"{quoted(level)} looks like {quoted(other)}")
                break
    return pairs

"""From the spellings in a text column to its levels."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from regreport.engine.names import tidy
from regreport.reading.numbers import GAP
from regreport.results.base import Note
from regreport.wording import count, listed, quoted

_MOST_LEVELS_COMPARED = 200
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
    cased: Counter[str] = Counter()
    for spelling, text in shown.items():
        cased[unicodedata.normalize("NFKC", text)] += spellings[spelling]
    case_matters = _case_matters(cased)
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    keys = {}
    for spelling, text in shown.items():
        key = re.sub(r"(?<=[^\W\d]{2})\.$", "", unicodedata.normalize("NFKC", text))
        keys[spelling] = key if case_matters or keep_case else key.casefold()
        groups[keys[spelling]][text] += spellings[spelling]
    names = {key: min(group, key=lambda text: (-group[text], text.swapcase())) for key, group in groups.items()}
    places = {keys[spelling]: place for place, spelling in enumerate(order) if spelling in keys}
    ordered = sorted(groups, key=lambda key: (places.get(key, len(order)), _sort_key(names[key])))
    position = {key: code for code, key in enumerate(ordered)}
    counts = {names[key]: groups[key].total() for key in ordered}
    merged = [
        f"{quoted(text)} as {quoted(names[key])}"
        for key in ordered
        for text, rows in groups[key].items()
        if text != names[key] and rows >= fewest
    ]
    notes = [Note("info", f"In {column}, {listed(sorted(merged))} count as the same level.")] if merged else []
    if case_matters:
        notes.append(Note("info", f"In {column}, letter case seems to matter, so it tells levels apart."))
    codes = {spelling: position[key] for spelling, key in keys.items()}
    return Levels(
        tuple(counts),
        tuple(counts.values()),
        codes,
        (*notes, *_doubts(column, {level: rows for level, rows in counts.items() if rows >= fewest})),
    )


def _sort_key(level: str) -> tuple[float, str, str]:
    value = float(level) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?", level) else float("inf")
    plain = level if level.isascii() else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", level))
    return value, plain.casefold(), level.swapcase()


def _case_matters(counts: Counter[str]) -> bool:
    """Case is a slip unless the spellings are all common and look like codes: AA, Aa and aa, or mW and MW."""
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

"""From the spellings in a text column to its levels."""

import difflib
import itertools
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from regreport import limits
from regreport.engine.names import tidy
from regreport.engine.table import ColumnInfo
from regreport.reading.numbers import GAP
from regreport.results.base import Note
from regreport.wording import count, listed, quoted

_MOST_LEVELS_COMPARED = 200
_NUMBER, _STOP = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?"), re.compile(r"(?<=[^\W\d]{2})\.$")
_SUBTOTAL = re.compile(r"(?:.* )?(?:sub-? ?|grand )?totals?:?|소계|합계|총계", re.IGNORECASE)


def find_levels(
    info: ColumnInfo, spellings: Mapping[str, int], keep_case: bool, fewest: int
) -> tuple[ColumnInfo, dict[str, int]]:
    """The column with its levels, in the order that it declares or else as R sorts them, and each spelling's code.

    Spellings that differ in padding, Unicode form, case or a closing stop are one level.
    The notes quote only those that have at least the `fewest` rows.
    """
    rows = {text: n for text, n in spellings.items() if text}
    if keep_case and len(rows) > limits.LEVELS and _is_tidy("|".join(["", *rows, ""])):
        # So many levels only name units. Any fixed order will do, and these need no merging.
        codes = dict(zip(sorted(rows), itertools.count()))
        return replace(info, levels=tuple(codes), counts=tuple(map(rows.__getitem__, codes))), codes
    shown = {spelling: text for spelling in spellings if (text := tidy(spelling))}
    rows = _summed(shown, spellings)
    keys = {text: unicodedata.normalize("NFKC", text) for text in rows}
    case_matters = _case_matters(_summed(keys, rows))
    keys = {text: _STOP.sub("", key) if key.endswith(".") else key for text, key in keys.items()}
    keys = keys if case_matters or keep_case else {text: key.casefold() for text, key in keys.items()}
    names: dict[str, str] = {}
    for text, key in keys.items():
        if (other := names.setdefault(key, text)) != text:
            names[key] = min(other, text, key=lambda each: (-rows[each], each.swapcase()))
    places = {keys[shown[spelling]]: place for place, spelling in enumerate(info.levels) if spelling in shown}
    ordered = sorted(names, key=lambda key: (places.get(key, len(info.levels)), *_sort_key(names[key])))
    codes, totals = {key: code for code, key in enumerate(ordered)}, _summed(keys, rows)
    counts = {names[key]: totals[key] for key in ordered}
    slips = (text for text, key in keys.items() if text != names[key] and rows[text] >= fewest)
    merged = listed(sorted(f"{quoted(text)} as {quoted(names[keys[text]])}" for text in slips))
    notes = [Note("info", f"In {info.name}, {merged} count as the same level.")] if merged else []
    if case_matters:
        notes.append(Note("info", f"In {info.name}, letter case seems to matter, so it tells levels apart."))
    if len(common := {level: n for level, n in counts.items() if n >= fewest}) <= _MOST_LEVELS_COMPARED:
        notes += _doubts(info.name, common)
    info = replace(info, levels=tuple(counts), counts=tuple(counts.values()), notes=tuple(notes))
    return info, {spelling: codes[keys[text]] for spelling, text in shown.items()}


def _is_tidy(joined: str) -> bool:
    return joined.isascii() and joined.isprintable() and not any(slip in joined for slip in ("| ", " |", "  ", ".|"))


def _summed(keys: Mapping[str, str], rows: Mapping[str, int]) -> dict[str, int]:
    sums = dict.fromkeys(keys.values(), 0)
    for text, key in keys.items():
        sums[key] += rows[text]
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
        common = [text for text in texts if counts[text] >= max(2, 0.05 * sum(counts[t] for t in texts))]
        odd_case = len(key) <= 4 and any(text not in (text.lower(), text.upper(), text.title()) for text in common)
        if len(common) > 1 and (odd_case or re.fullmatch(r"((.)\2)+", key) or (len(groups) == 1 and len(key) <= 2)):
            return True
    return False


def _doubts(column: str, counts: Mapping[str, int]) -> Iterator[Note]:
    if gaps := [level for level in counts if GAP.fullmatch(level)]:
        cells = f"{listed(map(quoted, gaps))} ({count(sum(counts[level] for level in gaps), 'row')})"
        yield Note("info", f"In {column}, {cells} is kept as a level. If it means missing, use --na.")
    if totals := listed(quoted(level) for level in counts if _SUBTOTAL.fullmatch(level)):
        yield Note("warning", f"{column} has {totals} as a level. If such rows sum others, leave them out with --na.")
    if pairs := listed(_near_duplicates(counts), 3):
        yield Note("warning", f"In {column}, {pairs}, but they count as different levels. Correct any that is a slip.")


def _near_duplicates(counts: Mapping[str, int]) -> Iterator[str]:
    bare = {level: re.sub(r"[ ._,'’]|(?<=\w)-(?=\w)", "", level.casefold()) for level in counts}
    by_size = sorted(counts, key=lambda level: -counts[level])
    for i, level in enumerate(by_size):
        for other in by_size[:i]:
            a, b = bare[level], bare[other]
            typo = 5 * counts[level] <= counts[other] and len(a) > 3 and abs(len(a) - len(b)) < 2 and a.isalpha()
            same = a == b and level.casefold() != other.casefold() and not a.isdecimal()
            if same or (typo and (sorted(a) == sorted(b) or difflib.SequenceMatcher(None, a, b).ratio() > 0.85)):
                yield f"{quoted(level)} looks like {quoted(other)}"
                break

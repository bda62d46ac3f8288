"""Words and numbers that stand for a gap, though they could be data."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

from regreport.engine.names import folded, tidy
from regreport.engine.summaries import Extent
from regreport.reading.numbers import GAP

# Values that stand for "missing" in many archives.
CODES = frozenset(
    {-1, -7, -8, -98, 97, 98, -200, 998, 9998, 99.9, -99.9, 999.9, -999.9, 9999.9, -999.25, -99.99, 997, 9997}
    | {sign * (10**digits - 1) for sign in (1, -1) for digits in range(1, 10)} - {9}
    | {sign * digit * ones for sign in (1, -1) for digit in (7, 8) for ones in (111, 1111)}
    | {-55, -66, -77, -88, -97, -998, -9998, 77, 88}
)
_RARE = 0.1
NO_ANSWER = re.compile(r"(?i)refus|declin|know|prefer not|no (answer|response|data)|not (app|sure|stated)|unsure|^dk")
# These stand at an end of the numbers' scale or beside it, so their rows are no gaps.
ANSWER = re.compile(
    r"(?i)^.$|\d|\b(control|placebo|baseline|more|less|over|under|many|others?|all|never|zero|unlimited|free|trace|studio)\b"
)


def gap_words(words: Mapping[str, int], numbers: int) -> dict[str, int]:
    """Among this many numbers, the one word that repeats, or any words for no answer."""
    rows: Counter[str] = Counter()
    for word, n in words.items():
        rows[folded(word)] += n
    refusals = {word for word in rows if NO_ANSWER.search(word)}
    others = [word for word, n in rows.items() if n > 1 and word not in refusals]
    if len(others) == 1 and rows[others[0]] < numbers and not ANSWER.search(others[0]):
        refusals.add(others[0])
    return {word.strip(): n for word, n in words.items() if folded(word) in refusals}


def is_mark(level: str) -> bool:
    """None and nil are common answers."""
    return bool(GAP.fullmatch(level)) and folded(level) not in ("", "none", "nil")


def gap_levels(spellings: Mapping[str, int], is_target: bool, bare_na: bool) -> dict[str, int]:
    """The marks for a gap that are no levels: they are rare, or R left them unquoted, or they are no outcome."""
    if not any(map(GAP.fullmatch, spellings)):
        return {}
    others = {tidy(text) for text in spellings if text.strip() and not is_mark(text)}
    rare = max(2, _RARE * sum(spellings.values()))
    outcomes = is_target and len(set(map(folded, others))) > 1
    marks = {text.strip(): n for text, n in spellings.items() if is_mark(text) and not _is_one_of(text.strip(), others)}
    return {mark: n for mark, n in marks.items() if others and (outcomes or n <= rare or (bare_na and mark == "NA"))}


def _is_one_of(mark: str, levels: Collection[str]) -> bool:
    """As NA is among EU and AS, Na among Ca and Mg, and - beside +."""
    like = {"NA": r"(?!YES|NO$|LOW|MED|OFF)[A-Z]{2,3}|EMEA|APAC|LATAM", "ND": "[A-Z]{2}", "Na": "[A-Z][a-z]?"}
    pattern = like.get(mark) or ("[a-z]{2}" if mark == "na" else r"\W+|0" if re.fullmatch(r"[-*]+", mark) else "")
    return 2 * sum(bool(re.fullmatch(pattern, level)) for level in levels) > len(levels)


def likely_codes(codes: Mapping[float, int], rest: Extent) -> list[float]:
    """Codes beyond the `rest` of the values, if even the nearest on their side stands well apart."""
    found, width = [], rest.high - rest.low
    for side in (sorted(c for c in codes if c < rest.low)[::-1], sorted(c for c in codes if c > rest.high)):
        edge = rest
        for code in side if width > 0 else ():
            # 99 is no code beside the years 92 and 95.
            far = max(edge.low - code, code - edge.high) > max(edge.high - edge.low, 0.15 * abs(code)) and code != -1
            lone_negative = code < 0 <= edge.low and (code < -1 or (width >= 10 and codes[code] > 2))
            if far or lone_negative:
                found.append(code)
            else:
                edge += Extent(code, code)
    return found

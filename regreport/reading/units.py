"""What the words after a column's numbers mean: a unit, a multiplier, or a flag."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from regreport.reading.numbers import NumberForm, number_form

_POWERS = {3: "k thousand 천", 4: "만 万", 6: "m mn mio million", 8: "억 億 亿", 9: "b bn billion", 12: "t tn trillion"}
_MULTIPLIERS = {word: 10.0**power for power, words in _POWERS.items() for word in words.split()}
_MULTIPLIED = re.compile(rf"({'|'.join(_MULTIPLIERS)})(?![a-z0-9²³/])\.? ?(.*)", re.IGNORECASE)
_TIMES = {1: "s sec second", 60: "m min minute", 3600: "h hr hour", 86400: "d day"}
_SECONDS = {word: seconds for seconds, words in _TIMES.items() for word in words.split()}
# Eurostat's letters, and the footnote marks of other offices.
_FLAG = re.compile(r"[bcdefnprsuzEP]|[bde]{1,2}[epu]|\(\w{1,2}\)|\[\w{1,2}\]|[*†‡]+")
_SAME = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "krw": "₩", "원": "₩"}


@dataclass(frozen=True)
class Units:
    # What each shape's number is multiplied by. A shape that is not here is no number.
    factors: Mapping[str, float]
    names: tuple[str, ...]
    remarks: tuple[str, ...]


def unit_key(unit: str) -> str:
    """Equal for the spellings of one unit."""
    key = re.sub(r"(?<=[a-z]{2})s$", "", re.sub(r"[\s.]", "", unit.casefold()))
    return _SAME.get(key, key)


def find_units(shapes: Mapping[str, int], varied: bool, trained: str | None, fewest: int) -> Units:
    """`varied` says that words follow several different numbers, and `trained` is a saved model's unit."""
    forms = {shape: form for shape in shapes if (form := number_form(shape))}
    suffixes = {form.suffix for form in forms.values()}
    keys = set(map(unit_key, suffixes)) - {""}
    known, flags = unit_key(trained or ""), set(filter(_FLAG.fullmatch, suffixes))
    # Letters are flags only beside plain numbers: not the pence beside £, nor the seconds beside minutes.
    beside = {form.currency + form.suffix for form in forms.values()} - flags
    if known in map(unit_key, flags) or not (beside == {""} or (not beside and (trained == "" or len(flags) > 2))):
        flags = {flag for flag in flags if not flag.isalpha()}
    multipliers = {found[1].casefold() for s in suffixes if (found := _MULTIPLIED.fullmatch(s))}
    # Beside plain numbers of six digits, 1.2m is no length and 4.8b has no flag.
    wholes = (re.sub(r"[.,]\d\d?$", "", shape[slice(*form.span)]) for shape, form in forms.items() if not form.suffix)
    large = max(map(len, wholes), default=0) > 5
    # Several units of time are one quantity.
    timed = keys <= set(_SECONDS) and not flags and len(keys) > (known not in _SECONDS)
    time_unit = trained if trained and known in _SECONDS else "seconds"

    def meaning(shape: str, form: NumberForm) -> tuple[float, str, str]:
        """The factor, the unit that is left, and what is to be said."""
        suffix, spaced = form.suffix, not shape[form.span[1] :][:1].strip()
        if timed and suffix:
            return _SECONDS[unit_key(suffix)] / _SECONDS[unit_key(time_unit)], time_unit, ""
        if suffix in flags and (spaced or not suffix.isalpha() or (len(shape) > 3 and not (large and suffix == "b"))):
            return 1.0, "", "letters and marks after the numbers are passed over as flags"
        if (found := _MULTIPLIED.fullmatch(suffix)) and unit_key(suffix) != known:
            # Alone, m is metres, B is bytes and a K that stands apart is kelvin.
            sure = ((word := found[1]) in "kKM" and (not spaced or "" in suffixes)) or (large and form.span[1] < 7)
            if sure or len(word.encode()) > 1 or form.currency or len(multipliers) > 1 or trained == "":
                factor = _MULTIPLIERS[word.casefold()]
                return factor, found[2], f"{word} multiplies by {factor:,.0f}"
        return 1.0, suffix, ""

    meanings = {shape: meaning(shape, form) for shape, form in forms.items()}
    names = {shape: f"{forms[shape].currency} {unit}".strip() for shape, (_, unit, _) in meanings.items()}
    worded = sum(shapes[s] for s in forms if any(map(str.isalpha, meanings[s][1])) and not forms[s].clock)
    if 2 * worded <= sum(map(shapes.__getitem__, forms)) and not (varied or trained):
        # A word after a few numbers, as in "3 or more", is no unit.
        meanings = {s: m for s, m in meanings.items() if not any(map(str.isalpha, m[1])) or forms[s].clock}
    rows, spelt = Counter[str](), dict[str, str]()
    for shape in sorted(meanings, key=lambda shape: -shapes[shape]):
        rows[spelt.setdefault(unit_key(names[shape]), names[shape])] += shapes[shape]
    remarks = [remark for _, _, remark in meanings.values() if remark]
    if any(form.clock and shape.count(":") == 1 for shape, form in forms.items()):
        remarks.append("1:30 is 90, so if that is an hour and a half the unit is minutes")
    units = sorted((name if n >= fewest else "another unit" for name, n in rows.items() if name), key=str.casefold)
    return Units({shape: m[0] for shape, m in meanings.items()}, tuple(units), tuple(dict.fromkeys(remarks)))

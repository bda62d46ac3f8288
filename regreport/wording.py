"""Numbers and lists as they are written in sentences and tables."""

import math
import re
import shlex
from collections.abc import Iterable

ABSENT = "–"
_INVISIBLE = re.compile(
    r"\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0e-\x1f\x7f-\x9f\u00ad\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069"
    r"\ud800-\udfff\ufeff\ufffe\uffff]"
)


def visible(text: str) -> str:
    """The text on one line, without the control characters that a terminal or a page would obey."""
    return " ".join(_INVISIBLE.sub("", text).split())


def spelt_out(text: str) -> str:
    r"""The text with nothing lost: what cannot be printed, and then any backslash, stands as bytes such as \xe9."""
    if text.isprintable() and r"\x" not in text:
        return text
    return "".join(
        c if c.isprintable() and c != "\\" else "".join(rf"\x{b:02x}" for b in c.encode(errors="surrogateescape"))
        for c in text
    )


def shell_word(spelt: str) -> str:
    """Text that is `spelt_out`, as the word from which a shell makes the original."""
    return "$'" + spelt.replace("'", r"\x27") + "'" if r"\x" in spelt else shlex.quote(spelt)


def printable(command: str) -> str:
    """Unlike `visible`, this keeps every space. Only a command from an edited report has anything to lose."""
    return "".join(filter(str.isprintable, command))


class Numerals(str):
    """Text that remembers the numbers in it, for a spreadsheet."""

    values: tuple[float, ...] = ()


def numeral(text: str, *values: float) -> Numerals:
    found = Numerals(text)
    found.values = values
    return found


def numerals(template: str, *parts: str) -> Numerals:
    return numeral(template.format(*parts), *(v for part in parts if isinstance(part, Numerals) for v in part.values))


def number(value: float | None, digits: int = 4) -> str:
    """At least `digits` significant digits, and every digit before the point."""
    if value is None or not math.isfinite(value):
        return ABSENT
    if value == 0 or isinstance(value, int):
        return numeral(f"{int(value):,}", value)
    magnitude = int(f"{value:.{digits - 1}e}".partition("e")[2])
    if not -4 <= magnitude < 12:
        return numeral(f"{value:.{digits - 1}e}", value)
    return numeral(f"{value:,.{max(digits - 1 - magnitude, 0)}f}", value)


def exact(value: float, digits: int = 15) -> str:
    """A value as it would be typed in a cell, with every digit before the point."""
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e15 else f"{value + 0.0:.{digits}g}"


def p_value(value: float | None) -> str:
    if value is None or math.isnan(value):
        return ABSENT
    if value < 1e-300:
        return numeral("<1e-300", value)
    if value < 0.001:
        return numeral(f"{value:.1e}", value)
    # A third digit keeps a value just under 0.05 from reading as 0.05.
    return numeral(f"{value:#.3g}" if 0.0495 <= value < 0.0505 else f"{value:#.2g}", value)


def p_clause(value: float | None) -> str:
    text = p_value(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def percent(share: float | None, digits: int = 3) -> str:
    text = number(None if share is None else 100 * share, digits)
    return text if text == ABSENT else numeral(f"{text}%", share or 0)


def level(alpha: float) -> str:
    """The confidence level that goes with alpha, such as 95%."""
    return f"{exact(100 * (1 - alpha), 8)}%"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(items: Iterable[str], most: int = 6, total: int | None = None, last: str = "and") -> str:
    """Such as "a, b and c", or "a, b and 7 more". `total` counts items that were not passed in."""
    words = list(items)
    rest = (total or len(words)) - min(len(words), most)
    words = words[:most] + ([f"{rest:,} more"] if rest else [])
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def quoted(text: str) -> str:
    return f'"{clipped(visible(text), 60)}"'


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def degrees(df: int, df_resid: float | None, template: str = "{} and {}") -> str:
    """Those of a χ² test, or both of an F test."""
    if df_resid is None:
        return number(df)
    return numerals(template, number(df), number(df_resid if df_resid % 1 else int(df_resid), 3))

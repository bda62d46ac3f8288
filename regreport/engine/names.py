"""Matching what users type to the names in a file."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from regreport.errors import InputError, did_you_mean
from regreport.wording import listed, quoted, visible


def tidy(text: str) -> str:
    """The text as it is shown: one Unicode form, no padding and no control characters."""
    return text if text.isascii() and text.isalnum() else unicodedata.normalize("NFC", visible(text))


@lru_cache(maxsize=50_000)
def folded(text: str) -> str:
    """A key that is equal for spellings that differ only in padding, Unicode form or letter case."""
    return unicodedata.normalize("NFKC", visible(text)).casefold()


def matches(word: str, names: Collection[str]) -> list[str]:
    if tidy(word) in names:
        return [tidy(word)]
    return [name for name in names if folded(name) == folded(word)]


def all_matches(lists: Iterable[str], names: Collection[str]) -> list[str]:
    return [name for word in split_names(lists, names) for name in matches(word, names)]


def resolve(word: str, names: Collection[str], noun: str = "column", advice: str = "") -> str:
    found = matches(word, names)
    if len(found) > 1:
        raise InputError(f"{quoted(word)} could be the {noun} {listed(map(quoted, found), last='or')}. Match its case.")
    if not found:
        hint = did_you_mean(word, names) or f" There {'is' if len(names) == 1 else 'are'} {listed(names, 12)}."
        raise InputError(f"There is no {noun} {quoted(word)}.{hint if names else ''}{advice}")
    return found[0]


def level_matches(word: str, levels: Collection[str]) -> list[str]:
    """A number may be typed with or without the zeros that end its fraction."""

    def bare(text: str) -> str:
        return re.sub(r"(?<=\d)\.0*$|(\.\d*[1-9])0+$", r"\1", text.strip())

    return matches(word, levels) or [level for level in levels if bare(level) == bare(word)]


def resolve_level(word: str, levels: Collection[str], noun: str) -> str:
    return found[0] if len(found := level_matches(word, levels)) == 1 else resolve(word, levels, noun)


def split_names(values: Iterable[str], names: Collection[str]) -> list[str]:
    """The words in comma-separated lists. A name that holds a comma is tried whole first."""
    words = []
    commas = max((name.count(",") for name in names), default=0)
    for value in values:
        pieces: Sequence[str] = value.split(",")
        while pieces:
            joined = (",".join(pieces[:n]) for n in range(min(len(pieces), commas + 1), 1, -1))
            word = next((text for text in joined if matches(text, names)), pieces[0])
            words += [word] if word.strip() else []
            pieces = pieces[word.count(",") + 1 :]
    return words


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    # The header as it was written, empty and repeated cells included.
    cells: tuple[str, ...]
    # Names that stand more than once in the file, with the names that their columns were given.
    repeated: Mapping[str, tuple[str, ...]]
    # What else to say of a name that is not found.
    advice: str = ""

    def resolve(self, word: str) -> str:
        for name in matches(word, self.repeated) if tidy(word) not in self.names else ():
            choices = listed(map(quoted, self.repeated[name]), last="or")
            raise InputError(f"The header has more than one column called {quoted(name)}. Name one: {choices}.")
        return resolve(word, self.names, advice=self.advice)

    def resolve_all(self, values: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(map(self.resolve, split_names(values, self.names))))

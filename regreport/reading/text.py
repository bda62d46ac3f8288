"""From bytes to UTF-8 chunks that hold whole rows."""

import codecs
import importlib.util
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from regreport import limits
from regreport.errors import InputError
from regreport.wording import quoted

CHUNK_BYTES = 4 * 2**20
# A second instance of the csv module's parser, since its limit on a cell's size holds for all who share it.
_SPEC: Any = importlib.util.find_spec("_csv")
_SPEC.loader.exec_module(_CSV := importlib.util.module_from_spec(_SPEC))
_CSV.field_size_limit(2 * limits.ROW_BYTES)


@dataclass
class Utf8Reader:
    """A file's text as UTF-8 pieces. ASCII says nothing of the encoding, so the first other bytes decide it."""

    stream: io.BufferedIOBase
    name: str
    encoding: str | None

    def __iter__(self) -> Iterator[bytes]:
        for piece in (pieces := iter(lambda: self.stream.read(CHUNK_BYTES), b"")):
            if not self.encoding and piece.isascii():
                yield piece
                continue
            # The rest of the line completes the last character.
            piece += self.stream.readline(CHUNK_BYTES)
            self.encoding = encoding = self.encoding or _detected(piece, self.name)
            try:
                "".encode(encoding)
                for text in codecs.iterdecode(chain([piece], pieces), encoding):
                    yield text.removeprefix("\ufeff").encode()
            except LookupError:
                raise InputError(f"There is no text encoding {quoted(encoding)}. Try utf-8, cp1252 or cp949.") from None
            except UnicodeError:
                message = f"{quoted(self.name)} is not valid {encoding} text. Name its encoding with --encoding."
                raise InputError(message) from None


def _detected(piece: bytes, name: str) -> str:
    import chardet

    # Digits and plain words would drown the few cells that tell.
    cells = dict.fromkeys(cell for cell in re.split(rb'[,;\t\r\n"]', piece) if not cell.isascii())
    found = chardet.detect(b" ".join(cells), encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
    if not found["encoding"]:
        raise not_text(name)
    return codecs.lookup(found["encoding"]).name


def not_text(name: str) -> InputError:
    return InputError(
        f"{quoted(name)} is not a text table. Any other kind of file needs its usual extension "
        "(.xlsx, .parquet, .dta, .sav, .gz); text in an unusual encoding needs --encoding."
    )


def csv_rows(text: bytes | memoryview, separator: bytes, skip_padding: bool = False) -> Any:
    lines = io.StringIO(str(text, "utf-8", "replace"), newline="")
    return _CSV.reader(lines, delimiter=separator.decode(), skipinitialspace=skip_padding)


@dataclass(frozen=True)
class Rows:
    """Whole rows of text, from which long runs of empty rows may have been cut."""

    text: bytes | memoryview = b""
    # Where in the text each cut is, and how many rows it took.
    cuts: tuple[tuple[int, int], ...] = ()

    def __add__(self, other: "Rows") -> "Rows":
        if not self.text:
            return other
        later = ((len(self.text) + offset, rows) for offset, rows in other.cuts)
        return Rows(b"".join((self.text, other.text)), (*self.cuts, *later))


def row_chunks(pieces: Iterator[bytes], separator: bytes, keep_gaps: bool) -> Iterator[tuple[Rows, Rows | None]]:
    """Chunks of whole rows, each with the next if there is one. The last is never so short that it cuts a footer."""
    held = ahead = Rows()
    for text in _whole_rows(_without_empty_end(pieces, separator) if keep_gaps else pieces, separator):
        if 2 * len(ahead.text) >= CHUNK_BYTES:
            if held.text:
                yield held, ahead
            held, ahead = ahead, Rows()
        ahead += Rows(text) if keep_gaps else _with_gaps_cut(text, separator)
    yield held + ahead, None


def _whole_rows(pieces: Iterator[bytes], separator: bytes) -> Iterator[bytes | memoryview]:
    rest = b""
    for piece in pieces:
        buffer = rest + piece
        # A final CR may be the first half of a CRLF.
        end = _last_line_end(buffer, len(buffer) - buffer.endswith(b"\r"))
        while (opening := open_quote(buffer, end, separator)) is not None:
            end = _last_line_end(buffer, opening)
        if end:
            yield memoryview(buffer)[:end]
        elif len(buffer) > limits.ROW_BYTES:
            raise InputError(
                f"A row runs past the limit of {limits.ROW_BYTES // 10**6} MB. Look for a quote that is never closed."
            )
        rest = buffer[end:]
    if rest:
        yield rest


def _with_gaps_cut(text: bytes | memoryview, separator: bytes) -> Rows:
    """A long run of empty rows keeps its first six, which a note lists. Parsing the rest would cost as data does."""
    space, line_end = rb"[ \t%b]" % re.escape(separator), rb"(?:\r\n?+|\n)"
    blank = re.compile(rb'[ \t\r\n"%b]{64}' % re.escape(separator))
    # Searching all of every chunk would slow ordinary files, and runs that probes miss are too few to matter.
    if not any(blank.match(text, offset) for offset in range(0, len(text), 2**14)):
        return Rows(text)
    empty_row = rb'(?:%b++|""(?!"))*+%b' % (space, line_end)
    gap = rb'%b(?:%b){6}(?=%b)((?:%b++|[\r\n]++|""(?!"))++)' % (line_end, empty_row, blank.pattern, space)
    text, kept, cuts, done = bytes(text), bytearray(), [], 0
    for run in re.finditer(gap, text):
        start, end = run.start(1), _last_line_end(text, run.end(1))
        if open_quote(before := text[done:start], len(before), separator) is None:
            kept += before
            cut, done = text[start:end], end
            cuts.append((len(kept), cut.count(b"\n") + cut.count(b"\r") - cut.count(b"\r\n")))
    return Rows(bytes(kept) + text[done:], tuple(cuts))


def _without_empty_end(pieces: Iterator[bytes], separator: bytes) -> Iterator[bytes]:
    held: list[bytes] = []
    for piece in pieces:
        if filled := piece.rstrip(b" \t\r\n" + separator):
            yield from (*held, filled)
            held = []
        held.append(piece[len(filled) :])
    # The rest of the last row that holds something.
    yield re.split(rb"(?<=[\r\n])", b"".join(held), maxsplit=1)[0]


def _last_line_end(text: bytes, before: int) -> int:
    feed = text.rfind(b"\n", 0, before)
    return max(feed, text.rfind(b"\r", feed + 1, before)) + 1


def open_quote(text: bytes, end: int, separator: bytes) -> int | None:
    """Where the quoted cell that is still open at `end` began, if there is one.

    An odd run of quotes at the start of a cell opens or closes one. Any other odd run leaves none open,
    so it is enough to look back to the last of those.
    """
    starts = []
    while (last := text.rfind(b'"', 0, end)) >= 0:
        end = last
        while end and text[end - 1] == ord('"'):
            end -= 1
        if (last - end) % 2 == 0:
            if end and text[end - 1] not in b"\r\n" + separator:
                break
            starts.append(end)
    return starts[0] if len(starts) % 2 else None

"""From bytes to UTF-8 chunks that hold whole rows."""

import codecs
import io
import re
from collections.abc import Iterator

from regreport import limits
from regreport.errors import InputError
from regreport.wording import quoted

CHUNK_BYTES = 4 * 2**20
LIKELY_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252", "cp949", "cp932"]
_QUOTE = ord('"')


class Utf8Reader:
    """A file's text as UTF-8 pieces. ASCII says nothing of the encoding, so the first other bytes decide it."""

    def __init__(self, stream: io.BufferedIOBase, name: str, encoding: str | None) -> None:
        self._stream, self._name, self.encoding = stream, name, encoding

    def __iter__(self) -> Iterator[bytes]:
        decoder = None
        while piece := self._stream.read(CHUNK_BYTES):
            if decoder is None and not self.encoding and piece.isascii():
                yield piece
            elif decoder is None:
                # The rest of the line completes the last character.
                piece += self._stream.readline(CHUNK_BYTES)
                self.encoding = self.encoding or self._detect(piece)
                decoder = self._decoder(self.encoding)
                yield self._decode(decoder, piece).removeprefix(codecs.BOM_UTF8)
            else:
                yield self._decode(decoder, piece)
        if decoder:
            self._decode(decoder, b"")

    def _detect(self, piece: bytes) -> str:
        import chardet

        first = re.search(rb"[\x80-\xff]", piece)
        start = max(0, first.start() - 1000) if first else 0
        sample = piece[start : start + 200_000]
        if encoding := chardet.detect(sample, include_encodings=LIKELY_ENCODINGS)["encoding"]:
            return codecs.lookup(encoding).name
        raise not_text(self._name)

    def _decoder(self, encoding: str) -> codecs.IncrementalDecoder:
        try:
            "".encode(encoding)
            return codecs.getincrementaldecoder(encoding)()
        except LookupError:
            raise InputError(f"There is no text encoding {quoted(encoding)}. Try utf-8, cp1252 or cp949.") from None

    def _decode(self, decoder: codecs.IncrementalDecoder, piece: bytes) -> bytes:
        try:
            return decoder.decode(piece, final=not piece).encode()
        except UnicodeError:
            message = f"{quoted(self._name)} is not valid {self.encoding} text. Name its encoding with --encoding."
            raise InputError(message) from None


def not_text(name: str) -> InputError:
    return InputError(
        f"{quoted(name)} is not a text table. A workbook, Parquet or gzip file needs its usual extension "
        "(.xlsx, .parquet, .gz); text in an unusual encoding needs --encoding."
    )


def row_chunks(pieces: Iterator[bytes], separator: bytes) -> Iterator[tuple[bytes | memoryview, bool]]:
    """Chunks of whole rows, each with whether it is the last. The last is never so short that it cuts a footer."""
    buffer = next(pieces, b"")
    piece = next(pieces, b"")
    for following in pieces:
        end = _last_row_end(buffer, separator)
        if end:
            yield memoryview(buffer)[:end], False
        elif len(buffer) > limits.ROW_BYTES:
            raise InputError(
                f"A row runs past the limit of {limits.ROW_BYTES // 10**6} MB. Look for a quote that is never closed."
            )
        buffer, piece = buffer[end:] + piece, following
    yield buffer + piece, True


def _last_row_end(text: bytes, separator: bytes) -> int:
    # A final CR may be the first half of a CRLF.
    before = len(text) - text.endswith(b"\r")
    while (end := _last_line_end(text, before)) and (opening := open_quote(text, end, separator)) is not None:
        before = opening
    return end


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
        while end and text[end - 1] == _QUOTE:
            end -= 1
        if (last - end) % 2 == 0:
            if end and text[end - 1] not in b"\r\n" + separator:
                break
            starts.append(end)
    return starts[0] if len(starts) % 2 else None

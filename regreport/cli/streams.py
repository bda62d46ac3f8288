"""Standard streams that may be closed, full or no longer read. Every writer, typer and rich too, goes through them."""

import io
import os
import sys
from typing import IO, Any

from regreport.errors import InputError


class ReaderLeft(Exception):
    """Whoever read standard output has seen enough. typer and rich would turn a BrokenPipeError into exit 1."""


class _Messages(io.RawIOBase):
    """A message that cannot be shown changes nothing about the run."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.name = stream, stream.name

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._stream.fileno()

    def isatty(self) -> bool:
        return self._stream.isatty()

    def write(self, data: Any) -> int:
        try:
            self._stream.write(data)
            self._stream.flush()
        except OSError as error:
            # What is left in the buffer would fail again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            self._failed(error)
        return len(data)

    def _failed(self, error: OSError) -> None:
        pass


class _Results(_Messages):
    def _failed(self, error: OSError) -> None:
        if isinstance(error, BrokenPipeError):
            raise ReaderLeft from None
        raise InputError(f"Cannot write to standard output: {error.strerror}.") from None


def guard_streams() -> None:
    # The next file to be opened would take a closed stream's number. This reads as empty, and refuses writes.
    while (spare := os.open(os.devnull, os.O_RDONLY)) <= 2:
        pass
    os.close(spare)
    sys.stdin = sys.stdin or os.fdopen(0)
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(kind(os.fdopen(number, "wb", closefd=False)), "utf-8", "replace", write_through=True)
        for kind, number in ((_Results, 1), (_Messages, 2))
    )

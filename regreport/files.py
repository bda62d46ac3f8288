"""Writing files whole or not at all, and reading saved reports."""

import json
import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec

from regreport.errors import InputError
from regreport.results.base import FORMAT_VERSION
from regreport.results.report import Report
from regreport.wording import listed, spelt_out, visible


def home_expanded(name: str) -> Path:
    if "\0" in name:
        raise InputError(f'No file can have the name "{spelt_out(name)}".')
    return Path(os.path.expanduser(name))  # noqa: PTH111  Path.expanduser raises on a name such as ~$book.xlsx.


def same_file(a: Path, b: Path) -> bool:
    try:
        return a.samefile(b)
    except OSError:
        return os.path.realpath(a) == os.path.realpath(b)


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path], extensions: Sequence[str]) -> None:
    """Refuse, before any long work, an output that could not be written or would destroy an input."""
    for path in outputs:
        name = f'"{spelt_out(str(path))}"'
        if any(same_file(path, other) for other in inputs):
            raise InputError(f"{name} is an input, and writing the output there would destroy it. Choose another name.")
        if path.suffix.lower() not in extensions:
            raise InputError(f"Cannot tell what to write to {name}. End its name in {listed(extensions, last='or')}.")
        with _errors_named(path):
            if path.is_dir():
                raise InputError(f"Cannot write {name}: it is a folder.")
            if not path.parent.is_dir():
                raise InputError(f"Cannot write {name}: its folder does not exist.")
            if path.exists() and not os.access(path, os.W_OK):
                raise InputError(f"Cannot write {name}: it is read-only.")
            if not _is_special(path):
                (probe := _temporary(path)).touch()
                probe.unlink()


@contextmanager
def made_folder(path: Path) -> Iterator[None]:
    """The folder and its parents. If the work fails, those that are new and still empty are removed."""
    new = [folder for folder in (path, *path.parents) if not os.path.lexists(folder)]
    try:
        with _errors_named(path):
            path.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for folder in new:
            with suppress(OSError):
                folder.rmdir()
        raise


@contextmanager
def _errors_named(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f'Cannot write "{spelt_out(str(path))}": {error.strerror}.') from None


def _is_special(path: Path) -> bool:
    return path.exists() and not path.is_file()


def _temporary(path: Path) -> Path:
    return Path(os.path.realpath(path)).with_name(f".regreport-{os.urandom(6).hex()}.tmp")


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes its name only once it is complete. A link is followed, and a pipe is simply written to."""
    temporary = _temporary(path)
    with _errors_named(path):
        if _is_special(path):
            with path.open("wb") as file:
                yield file
            return
        try:
            with temporary.open("xb") as file:
                if path.exists():
                    temporary.chmod(stat.S_IMODE(path.stat().st_mode))
                yield file
            temporary.replace(os.path.realpath(path))
        finally:
            temporary.unlink(missing_ok=True)


def write_files(contents: Mapping[Path, str | bytes], then: Callable[[], object] = lambda: None) -> None:
    """None of the files is replaced until all are written, and `then` has run."""
    with ExitStack() as stack:
        for path, content in contents.items():
            file = stack.enter_context(whole_file(path))
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
        then()


class _Stamp(msgspec.Struct):
    format_version: int
    kind: str


def load_report(path: Path) -> Report:
    name = f'"{spelt_out(str(path))}"'
    try:
        text = path.read_bytes()
        # A shell on Windows may have saved it as UTF-16, or with a byte-order mark.
        text = text.decode(json.detect_encoding(text)).encode()
        stamp = msgspec.json.decode(text, type=_Stamp)
        if stamp.format_version > FORMAT_VERSION:
            raise InputError(
                f"{name} has format version {stamp.format_version}, which is newer than this regreport reads "
                f"({FORMAT_VERSION}). Upgrade regreport."
            )
        if stamp.kind != "report":
            raise InputError(
                f"{name} holds a {visible(stamp.kind)} result, not one model. Save one with `fit -o NAME.json`."
            )
        return msgspec.json.decode(text, type=Report)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{name} is damaged, or is no report from `regreport fit -o NAME.json`: {error}.") from None

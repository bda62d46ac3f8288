"""Results to JSON and back."""

import re
from typing import Any, TypeVar

import msgspec

from regreport.results.base import Value

V = TypeVar("V", bound=Value)

# A line break cannot stand inside a JSON string, so this begins at real arrays only.
_NUMBER_ARRAY = re.compile(rb"\[\n +[-0-9n][^\]]*\]")


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, str) else value.tolist()


def as_read_back(value: V) -> V:
    """The value as it would be read back from JSON: plain Python numbers, and None for NaN or infinity."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=_plain), type=type(value))


def to_json(value: Value) -> str:
    indented = msgspec.json.format(msgspec.json.encode(value, enc_hook=_plain), indent=2)
    return _NUMBER_ARRAY.sub(_on_one_line, indented).decode() + "\n"


def _on_one_line(array: re.Match[bytes]) -> bytes:
    return array[0] if b'"' in array[0] else array[0].translate(None, b" \n")

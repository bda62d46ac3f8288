"""What all results share."""

from typing import Literal

import msgspec

FORMAT_VERSION = 2

Number = float | None
Status = Literal["pass", "warn", "fail", "skipped"]


class Value(msgspec.Struct, frozen=True):
    """An immutable record whose fields are its JSON keys."""


class Note(Value, frozen=True):
    level: Literal["info", "warning"]
    text: str


class Finding(Value, frozen=True):
    """One line of a verdict."""

    status: Literal["pass", "warn", "fail", "skipped", "try"]
    text: str
    command: str | None = None
    # Where its evidence is: a check's id, `notes` or `validation`.
    check: str | None = None


class Verdict(Value, frozen=True):
    status: Status
    headline: str
    findings: tuple[Finding, ...] = ()


class Requirement(Value, frozen=True):
    rule: str
    passed: bool
    actual: int | float | str | None


def worst(*statuses: Status) -> Status:
    order: tuple[Status, ...] = ("skipped", "pass", "warn", "fail")
    return max(statuses, key=order.index, default="pass")

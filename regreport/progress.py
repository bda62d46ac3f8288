"""Long loops say how far they are; whoever runs them decides whether to show it."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

# Called with a label, the steps done and their total.
listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)


def announce(label: str, done: int = 0, total: int = 0) -> None:
    if listen := listener.get():
        listen(label, done, total)


def tracked(items: Sequence[T], label: str) -> Iterator[T]:
    for done, item in enumerate(items):
        announce(label, done, len(items))
        yield item

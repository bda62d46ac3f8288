"""Re-readable sequences of blocks, and the local engine that keeps them and maps over them."""

import contextvars
import os
import pickle
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import IO, Any, Generic, Protocol, TypeVar

from regreport.engine.summaries import total
from regreport.errors import InputError

T = TypeVar("T")
U = TypeVar("U")
S = TypeVar("S")

MEMORY_BUDGET = 176 * 2**20
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Each thread has a few blocks in flight, so their number bounds memory too.
THREADS = min(CORES, 8)

# A part yields one task for each of its blocks; a task returns the block and a summary of it.
Part = Callable[[], Iterator[Callable[[], tuple[T, S]]]]


class Blocks(ABC, Generic[T]):
    # How many numbers are worth keeping beside these, to save working them out in each pass.
    spare_cells = 4_000_000

    @abstractmethod
    def map(self, summarise: Callable[[T], S]) -> Iterator[S]:
        """Each block's summary, in order."""

    @abstractmethod
    def keep(self, make: Callable[[T], tuple[U, S]], release: bool = False) -> "tuple[Blocks[U], list[S]]":
        """Store a new block for each one, and return their summaries. `release` gives up the old blocks."""

    def view(self, change: Callable[[T], U]) -> "Blocks[U]":
        """The blocks as `change` makes them, worked out afresh in each pass."""
        return _View(self, change)

    def summarise(self, summarise: Callable[[T], S | None]) -> S:
        return total(self.map(summarise))

    def stored(self) -> "Blocks[T]":
        return self.keep(lambda block: (block, None))[0]


class _View(Blocks[T]):
    def __init__(self, source: Blocks[Any], change: Callable[[Any], T]) -> None:
        self._source, self._change, self.spare_cells = source, change, source.spare_cells

    def map(self, summarise: Callable[[T], S]) -> Iterator[S]:
        change = self._change
        return self._source.map(lambda block: summarise(change(block)))

    def keep(self, make: Callable[[T], tuple[U, S]], release: bool = False) -> tuple[Blocks[U], list[S]]:
        change = self._change
        return self._source.keep(lambda block: make(change(block)), release)


class Engine(Protocol):
    def load(self, parts: Sequence[Part[T, S]]) -> tuple[Blocks[T], list[S]]: ...

    def start(self, task: Callable[[], S]) -> Callable[[], S]:
        """Begin a task in the background; the returned function waits for its result."""


class LocalEngine:
    def load(self, parts: Sequence[Part[T, S]]) -> tuple[Blocks[T], list[S]]:
        return _store(task for part in parts for task in part())

    def start(self, task: Callable[[], S]) -> Callable[[], S]:
        return in_background(task).result


def in_background(task: Callable[[], S]) -> Future[S]:
    """Unlike a pool's thread, this one does not keep a run that has failed or been stopped from ending."""
    future: Future[S] = Future()

    def work() -> None:
        try:
            future.set_result(task())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


def local_blocks(blocks: Iterable[T]) -> Blocks[T]:
    spill = _Spill()
    return _LocalBlocks([_Slot(block, spill) for block in blocks])


_POOL = contextvars.ContextVar[ThreadPoolExecutor | None]("pool", default=None)


@contextmanager
def shared_threads() -> Iterator[None]:
    """Starting threads can take as long as a pass over a few blocks, so a run's passes share them."""
    with ThreadPoolExecutor(THREADS) as pool:
        token = _POOL.set(pool)
        try:
            yield
        finally:
            _POOL.reset(token)


def in_parallel(tasks: Iterable[Callable[[], S]]) -> Iterator[S]:
    """Results in order, with only a few tasks ahead of the consumer."""
    tasks = iter(tasks)
    first = list(islice(tasks, 2))
    if len(first) < 2 or THREADS == 1 or not (pool := _POOL.get()):
        yield from (task() for task in chain(first, tasks))
        return
    pending: deque[Future[S]] = deque()
    try:
        for task in chain((first.pop(0) for _ in range(2)), tasks):
            # The context carries numpy's error state. A task that waited for the pool could wait for ever.
            (context := contextvars.copy_context()).run(_POOL.set, None)
            pending.append(pool.submit(context.run, task))
            if len(pending) > THREADS + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


class _Spill:
    """A temporary file with no name, so that nothing is left behind however the process ends."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None

    def write(self, block: object) -> int:
        with self._lock:
            try:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(prefix="regreport-")  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                offset = self._file.seek(0, os.SEEK_END)
                pickle.dump(block, self._file, protocol=5)
                self._file.flush()
            except OSError as error:
                message = f"Cannot keep the data in the temporary folder: {error.strerror}. Set TMPDIR to another."
                raise InputError(message) from None
            return offset

    def read(self, offset: int) -> Any:
        assert self._file
        with self._lock:
            self._file.seek(offset)
            return pickle.load(self._file)


class _Budget:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._held = 0

    def take(self, size: int) -> bool:
        with self._lock:
            fits = self._held + size <= MEMORY_BUDGET
            self._held += size if fits else 0
            return fits

    def give_back(self, size: int) -> None:
        with self._lock:
            self._held -= size


_BUDGET = _Budget()


class _Slot:
    """One block: in memory while the budget lasts, and on disk after that."""

    def __init__(self, block: Any, spill: _Spill) -> None:
        size = block.nbytes
        self.get: Callable[[], Any]
        if _BUDGET.take(size):
            self.get = lambda: block
            weakref.finalize(self, _BUDGET.give_back, size)
        else:
            self.get = partial(spill.read, spill.write(block))


class _LocalBlocks(Blocks[T]):
    def __init__(self, slots: list[_Slot]) -> None:
        self._slots = slots

    def map(self, summarise: Callable[[T], S]) -> Iterator[S]:
        return in_parallel(partial(_apply, summarise, slot.get) for slot in self._slots)

    def keep(self, make: Callable[[T], tuple[U, S]], release: bool = False) -> tuple[Blocks[U], list[S]]:
        count = len(self._slots)
        getters = (self._slots.pop(0).get if release else self._slots[i].get for i in range(count))
        return _store(partial(_apply, make, get) for get in getters)


def _apply(function: Callable[[T], S], get: Callable[[], T]) -> S:
    return function(get())


def _store(tasks: Iterable[Callable[[], tuple[T, S]]]) -> tuple[Blocks[T], list[S]]:
    spill, slots, summaries = _Spill(), [], []
    for block, summary in in_parallel(tasks):
        slots.append(_Slot(block, spill))
        summaries.append(summary)
    return _LocalBlocks(slots), summaries

"""The same blocks on a Dask cluster. Each worker reads whole parts and sends back only their summaries."""

import pickle
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager
from itertools import chain
from operator import itemgetter
from typing import Any

from regreport import __version__
from regreport.engine.blocks import Blocks, Engine, Part, S, T, U, in_background
from regreport.errors import InputError

CONNECT_SECONDS = 5
_GATHERED_AT_ONCE = 8


@contextmanager
def dask_engine(address: str) -> Iterator[Engine]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise InputError('--scheduler needs the dask extra. In a checkout, run: pip install ".[dask]"') from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {address}. Expected the form tcp://HOST:PORT.") from None
    with client:
        try:
            _await_worker(client)
            _check_installed(client)
            yield _DaskEngine(client)
        except KilledWorker:
            raise InputError("Workers died again and again on one part. It may not fit in their memory.") from None
        except Exception as error:
            # A client that has lost its scheduler fails in many ways, depending on what it was doing.
            if client.status != "running" or isinstance(error, CancelledError | CommClosedError):
                raise InputError(f"The Dask scheduler at {address} was lost before the run was done.") from None
            raise


def _await_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=4 * CONNECT_SECONDS)
    except TimeoutError:
        raise InputError(f"The Dask scheduler at {client.scheduler.address} has no workers.") from None


def _check_installed(client: Any) -> None:
    # The question must not itself need regreport.
    question = pkgutil.resolve_name, "regreport:__version__"
    answers = {f"worker at {at}": answer for at, answer in client.run(*question, on_error="return").items()}
    try:
        answers["scheduler"] = client.run_on_scheduler(*question)
    except ImportError as error:
        answers["scheduler"] = error
    for who, answer in answers.items():
        # Any other error comes from a worker that has just died, and the rest can do its work.
        if isinstance(answer, str | ImportError) and answer != __version__:
            found = f"has regreport {answer}" if isinstance(answer, str) else "lacks regreport"
            raise InputError(f"The Dask {who} {found}. Install regreport {__version__} there.")


def _gathered(client: Any, futures: Any) -> Any:
    """Dask itself would wait for ever for a worker to come."""
    gathering = in_background(lambda: client.gather(futures))
    while not wait([gathering], CONNECT_SECONDS).done:
        _await_worker(client)
    return gathering.result()


class _DaskEngine:
    def __init__(self, client: Any) -> None:
        self._client = client

    def load(self, parts: Sequence[Part[T, S]]) -> tuple[Blocks[T], list[S]]:
        return _stored(self._client, [self._client.submit(_read, part, pure=False) for part in parts])

    def start(self, task: Callable[[], S]) -> Callable[[], S]:
        future = self._client.submit(task, pure=False)
        return lambda: _gathered(self._client, future)


class _DaskBlocks(Blocks[T]):
    """One future for each part's (block, summary) pairs. Dask makes them again if their worker is lost."""

    spare_cells = 50_000_000

    def __init__(self, client: Any, parts: list[Any]) -> None:
        self._client, self._parts = client, parts

    def _submit(self, function: Callable[[T], Any]) -> list[Any]:
        from distributed.protocol.pickle import dumps

        # Pickled once, and so not again for each part, nor opened by the scheduler.
        return list(self._client.map(_each, self._parts, pickled=dumps(function), pure=False))

    def map(self, summarise: Callable[[T], S]) -> Iterator[S]:
        futures = self._submit(summarise)
        while futures:
            some, futures = futures[:_GATHERED_AT_ONCE], futures[_GATHERED_AT_ONCE:]
            yield from chain.from_iterable(_gathered(self._client, some))

    def keep(self, make: Callable[[T], tuple[U, S]], release: bool = False) -> tuple[Blocks[U], list[S]]:
        made = self._submit(make)
        if release:
            self._parts = []
        return _stored(self._client, made)


def _stored(client: Any, parts: list[Any]) -> tuple[Blocks[Any], list[Any]]:
    summaries = _gathered(client, [client.submit(_summaries, part, pure=False) for part in parts])
    return _DaskBlocks(client, parts), [summary for part in summaries for summary in part]


def _read(part: Part[T, S]) -> list[tuple[T, S]]:
    return [task() for task in part()]


def _each(pairs: list[tuple[Any, Any]], pickled: bytes) -> list[Any]:
    function = pickle.loads(pickled)
    return [function(block) for block, _ in pairs]


def _summaries(pairs: list[tuple[Any, S]]) -> list[S]:
    return list(map(itemgetter(1), pairs))

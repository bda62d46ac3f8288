"""Making the HTML page. On a small file, loading matplotlib would otherwise be a quarter of the run."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, NoReturn

from regreport.render.formats import html
from regreport.results.others import Result
from regreport.results.plots import Layer, Plot

# Starts on a result's page, and returns a function that waits for it.
PageMaker = Callable[[Result], Callable[[], str]]


def page_here(result: Result) -> Callable[[], str]:
    return lambda: html(result)


@contextmanager
def page_maker(wanted: bool) -> Iterator[PageMaker]:
    """On Linux a second process makes the page. It loads matplotlib while this one fits the model."""
    if not wanted or sys.platform != "linux" or threading.active_count() > 1 or "pyarrow" in sys.modules:
        yield page_here
        return
    import numpy  # noqa: F401  Both processes need it.

    (orders_in, orders_out), (pages_in, pages_out) = os.pipe(), os.pipe()
    pid = os.fork()
    for end in (orders_in, pages_out) if pid else (orders_out, pages_in):
        os.close(end)
    if not pid:
        _serve(os.fdopen(orders_in, "rb"), os.fdopen(pages_out, "wb"))

    def order(result: Result) -> Callable[[], str]:
        def collect() -> str:
            try:
                return str(pickle.load(os.fdopen(pages_in, "rb")))
            except (EOFError, pickle.UnpicklingError):
                # Making the page here either works, or raises what stopped the other process.
                return html(result)

        with suppress(BrokenPipeError), os.fdopen(orders_out, "wb") as orders:
            pickle.dump(result, orders)
        return collect

    try:
        yield order
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def _serve(orders: IO[bytes], pages: IO[bytes]) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        from regreport.render import drawing, page

        # The first use compiles the template and loads the fonts.
        page.template()
        drawing.svgs([Plot("", "", "", "", "x", "y", (Layer("points", (0.0, 1.0), (0.0, 1.0)),))])
        pickle.dump(html(pickle.load(orders)), pages)
        pages.flush()
    finally:
        os._exit(0)

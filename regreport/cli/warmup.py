"""Loading the large libraries while other work goes on. On a small file, loading them is most of the run."""

import importlib
import os
import pickle
import signal
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO, NoReturn

from regreport.render.formats import Draw, draw_here
from regreport.results.plots import Layer, Plot


def import_meanwhile(module: str) -> None:
    """Threads that work on blocks spend their time outside the interpreter, which leaves it free to import."""
    sys.setswitchinterval(2e-4)
    threading.Thread(target=importlib.import_module, args=[module], daemon=True).start()


@contextmanager
def painter(wanted: bool) -> Iterator[Draw]:
    """A way to draw plots. On Linux it is a second process, which loads matplotlib while this one fits the model."""
    if not wanted or sys.platform != "linux" or threading.active_count() > 1 or "numpy" in sys.modules:
        yield draw_here
        return
    (orders_in, orders_out), (drawings_in, drawings_out) = os.pipe(), os.pipe()
    pid = os.fork()
    for end in (orders_in, drawings_out) if pid else (orders_out, drawings_in):
        os.close(end)
    if not pid:
        _paint(os.fdopen(orders_in, "rb"), os.fdopen(drawings_out, "wb"))

    def draw(plots: Sequence[Plot]) -> Mapping[str, str]:
        from regreport.render.page import template

        with os.fdopen(orders_out, "wb") as orders, os.fdopen(drawings_in, "rb") as drawings:
            pickle.dump(plots, orders)
            orders.flush()
            template()
            drawn: Mapping[str, str] = pickle.load(drawings)
            return drawn

    try:
        yield draw
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def _paint(orders: IO[bytes], drawings: IO[bytes]) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        # The first plot loads fonts and fills caches.
        draw_here([Plot("", "", "", "", "x", "y", (Layer("points", (0.0, 1.0), (0.0, 1.0)),))])
        pickle.dump(draw_here(pickle.load(orders)), drawings)
        drawings.flush()
    except EOFError:
        pass
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(0)

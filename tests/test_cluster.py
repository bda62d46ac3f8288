"""A real Dask scheduler and two worker processes, on this machine's loopback address."""

import contextvars
import socket
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from pytest import approx
from support import cli, rents, sales

import regreport
from regreport import progress


class Cluster:
    def __init__(self, folder):
        self._folder, self._processes = folder, []
        self._start("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")
        self.client = Client(scheduler_file=str(folder / "scheduler.json"), timeout=60, set_as_default=False)
        self.address, self.workers = self.client.scheduler.address, {}

    def _start(self, role, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--scheduler-file", self._folder / "scheduler.json", *options]
        self._processes.append(subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL))
        return self._processes[-1]

    def with_two_workers(self):
        while len(self.workers) < 2:
            name = f"worker{len(self._processes)}"
            options = "--no-nanny", "--nthreads", "1", "--dashboard-address", "127.0.0.1:0", "--name", name
            self.workers[name] = self._start("worker", *options)
        self.client.wait_for_workers(2, timeout=60)
        return self

    def kill_the_fullest_worker(self):
        held = self.client.has_what()
        fullest = max(held, key=lambda address: len(held[address]))
        assert held[fullest]
        self.workers.pop(self.client.scheduler_info()["workers"][fullest]["name"]).kill()

    def kill_the_scheduler(self):
        self.client.close()
        self._processes[0].kill()

    def close(self):
        self.client.close()
        for process in self._processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"))) as started:
        yield started


@pytest.fixture
def cluster(running):
    return running.with_two_workers()


def parts(frame, folder, extension):
    for i in range(4):
        part = frame[i * 500 : (i + 1) * 500]
        (part.to_parquet if extension == "parquet" else part.to_csv)(folder / f"part-{i}.{extension}", index=False)
    return folder / f"*.{extension}"


def panel(n):
    rng = np.random.default_rng(0)
    worker, firm, (z, shared, own) = rng.integers(300, size=n), rng.integers(20, size=n), rng.normal(size=(3, n))
    x = z + shared + np.sin(worker)
    return pd.DataFrame({"worker": worker, "firm": firm, "z": z, "x": x, "y": x + np.cos(firm) + shared + own})


def figures(report):
    found = [value for c in report.coefficients for value in (c.estimate, c.std_error or 0)]
    return [*found, *(t.statistic for c in report.checks for t in c.tests.values()), report.validation.test.n]


@pytest.mark.parametrize(
    ("make", "extension", "options"),
    [
        (rents, "parquet", {"target": "rent"}),
        (rents, "csv", {"formula": "log(rent) ~ .", "method": "lasso", "split": "60/20/20"}),
        (sales, "csv", {"target": "sold", "se": "hc3"}),
        (panel, "csv", {"formula": "y ~ x", "absorb": "worker,firm", "endogenous": "x", "instruments": "z"}),
    ],
)
def test_a_cluster_gives_the_local_results(cluster, tmp_path, make, extension, options):
    pattern = parts(make(2000), tmp_path, extension)
    local, remote = (regreport.fit(pattern, scheduler=address, **options) for address in (None, cluster.address))
    assert figures(remote) == approx(figures(local), rel=1e-9)
    assert (remote.data, remote.verdict) == (local.data, local.verdict)


def test_a_worker_can_be_killed_midway(cluster, tmp_path):
    pattern = parts(rents(2000), tmp_path, "csv")

    def kill_a_worker_that_holds_rows(label, done, total):
        if label == "Checking" and len(cluster.workers) == 2:
            cluster.kill_the_fullest_worker()

    def run():
        progress.listener.set(kill_a_worker_that_holds_rows)
        return regreport.fit(pattern, target="rent", scheduler=cluster.address)

    assert figures(contextvars.copy_context().run(run)) == approx(
        figures(regreport.fit(pattern, target="rent")), rel=1e-9
    )
    assert len(cluster.workers) == 1


def fit_while(disturb, pattern, address):
    """The command's outcome, if `disturb` is called once the rows are on the workers."""
    pending = [disturb]

    def run():
        progress.listener.set(lambda label, *_: label == "Checking" and pending and pending.pop()())
        return cli("fit", pattern, "-y", "rent", "--scheduler", address)

    return contextvars.copy_context().run(run)


def test_losing_every_worker_is_a_clear_error(cluster, tmp_path, monkeypatch):
    def kill_the_workers():
        monkeypatch.setattr("regreport.engine.dask.CONNECT_SECONDS", 0.2)
        while cluster.workers:
            cluster.workers.popitem()[1].kill()

    done = fit_while(kill_the_workers, parts(rents(2000), tmp_path, "csv"), cluster.address)
    assert done.code == 2 and "has no workers" in done.err


def test_losing_the_scheduler_is_a_clear_error(tmp_path):
    with closing(Cluster(tmp_path)) as own:
        done = fit_while(own.with_two_workers().kill_the_scheduler, parts(rents(2000), tmp_path, "csv"), own.address)
    assert done.code == 2 and "was lost" in done.err


@pytest.mark.parametrize("where", ["run", "run_on_scheduler"])
@pytest.mark.parametrize(
    ("stand_in", "message"),
    [("None", "lacks regreport"), ("type('', (), {'__version__': '0.0'})", "has regreport 0.0")],
)
def test_a_cluster_without_this_regreport_is_a_clear_error(cluster, tmp_path, where, stand_in, message):
    run = getattr(cluster.client, where)
    run(exec, f"import sys, regreport; sys.real, sys.modules['regreport'] = regreport, {stand_in}", {})
    try:
        done = cli("fit", parts(rents(2000), tmp_path, "csv"), "-y", "rent", "--scheduler", cluster.address)
    finally:
        run(exec, "import sys; sys.modules['regreport'] = sys.real", {})
    assert done.code == 2 and message in done.err


def test_an_unreachable_scheduler_or_a_missing_extra_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr("regreport.engine.dask.CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        arguments = [
            "fit",
            parts(rents(2000), tmp_path, "csv"),
            "-y",
            "rent",
            "--scheduler",
            f"tcp://127.0.0.1:{ours.getsockname()[1]}",
        ]
        done = cli(*arguments)
    assert done.code == 2 and "No Dask scheduler answers" in done.err
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "needs the dask extra" in cli(*arguments).err


def test_no_socket_is_opened_without_a_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "socket", lambda *_, **__: pytest.fail("a socket was opened"))
    assert cli("fit", parts(rents(2000), tmp_path, "parquet"), "-y", "rent", "-o", tmp_path / "page.html").code == 0

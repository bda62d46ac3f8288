"""A real Dask scheduler and two worker processes, on this machine's loopback address."""

import contextvars
import socket
import sys

import pytest
from distributed import LocalCluster
from pytest import approx
from support import cli, rents, sales

import regreport
from regreport import progress


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    ) as running:
        yield running


def parts(frame, folder, extension):
    for i in range(4):
        part = frame[i * 500 : (i + 1) * 500]
        (part.to_parquet if extension == "parquet" else part.to_csv)(folder / f"part-{i}.{extension}", index=False)
    return folder / f"*.{extension}"


def figures(report):
    found = [value for c in report.coefficients for value in (c.estimate, c.std_error or 0)]
    return [*found, *(t.statistic for c in report.checks for t in c.tests.values()), report.validation.test.n]


@pytest.mark.parametrize(
    ("make", "extension", "options"),
    [
        (rents, "parquet", {"target": "rent"}),
        (rents, "csv", {"formula": "log(rent) ~ .", "method": "lasso", "split": "60/20/20"}),
        (sales, "csv", {"target": "sold", "se": "hc3"}),
    ],
)
def test_a_cluster_gives_the_local_results(cluster, tmp_path, make, extension, options):
    pattern = parts(make(2000), tmp_path, extension)
    local, remote = (
        regreport.fit(pattern, scheduler=address, **options) for address in (None, cluster.scheduler_address)
    )
    assert figures(remote) == approx(figures(local), rel=1e-9)
    assert (remote.data, remote.verdict) == (local.data, local.verdict)


def test_a_worker_can_be_killed_midway(cluster, tmp_path):
    pattern, killed = parts(rents(2000), tmp_path, "csv"), []

    def kill_a_worker_that_holds_rows(label, done, total):
        if label == "Checking" and not killed:
            holder = max(cluster.scheduler.workers.values(), key=lambda worker: worker.nbytes)
            killed.append(next(nanny for nanny in cluster.workers.values() if nanny.worker_address == holder.address))
            killed[0].process.process._process.kill()

    def run():
        progress.listener.set(kill_a_worker_that_holds_rows)
        return regreport.fit(pattern, target="rent", scheduler=cluster.scheduler_address)

    assert figures(contextvars.copy_context().run(run)) == approx(
        figures(regreport.fit(pattern, target="rent")), rel=1e-9
    )
    assert killed


def test_an_unreachable_scheduler_or_a_missing_extra_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr("regreport.data.cluster.CONNECT_SECONDS", 0.3)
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

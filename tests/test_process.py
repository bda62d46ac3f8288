"""The command as a process: its streams, its arguments' bytes, its signals and what it leaves behind."""

import os
import shlex
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from support import COMMAND, cli, process, rents, saved

import regreport

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, signals and any bytes in a name")

FIT = "fit data.csv -y rent"
NOT_UTF8 = os.fsdecode(b"caf\xe9")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(rents(), tmp_path)
    return tmp_path


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("--help >&-", 2, "Cannot write to standard output"),
        ("--help >/dev/full", 2, "No space left"),
        ("--version >/dev/full 2>/dev/full", 2, ""),
        ("--version <&- 2>&-", 0, ""),
        ("fit --nonsense 2>/dev/full", 2, ""),
        ("fit data.csv 2>&-", 2, ""),
        ("fit - -y rent <&-", 2, "is empty"),
        (f"{FIT} -o out.json >/dev/full", 2, "No space left"),
        (f"{FIT} -o out.json -q <&- >&- 2>&-", 0, ""),
        (f"{FIT} -o out.json 2>/dev/full", 0, ""),
        (f"{FIT} -o out.json --require 'r2 < 0' 2>&-", 1, ""),
    ],
)
def test_closed_and_full_streams(folder, line, code, message):
    done = subprocess.run(f"{shlex.join(COMMAND)} {line}", shell=True, capture_output=True, text=True)
    assert done.returncode == code and message in done.stderr and "Traceback" not in done.stderr
    assert (folder / "out.json").exists() == ("out.json" in line and code < 2)


@pytest.mark.parametrize(
    ("line", "code"),
    [("--help", 0), ("predict model.json data.csv", 0), (f"{FIT} -o out.md", 0), (f"{FIT} --require r2<0", 1)],
)
def test_a_reader_that_leaves_changes_no_exit_code(folder, line, code):
    regreport.fit("data.csv", target="rent").save("model.json")
    read, write = os.pipe()
    os.close(read)
    with os.fdopen(write) as pipe:
        assert subprocess.run([*COMMAND, *line.split()], stdout=pipe, stderr=pipe).returncode == code
    assert (folder / "out.md").exists() == ("out.md" in line)


@pytest.mark.parametrize("stem", ["~$s", NOT_UTF8])
def test_any_name_can_be_read_and_written(folder, stem):
    rents().to_csv(f"{stem}.csv", index=False)
    rents().to_excel(f"{stem}.xlsx", index=False)
    (folder / f"{stem}.parquet").write_bytes(rents().to_parquet())
    for extension in ("csv", "xlsx", "parquet"):
        assert cli("fit", f"{stem}.{extension}", "-y", "rent", "-o", f"{stem}.json").code == 0
    assert cli("predict", f"{stem}.json", f"{stem}.csv", "-o", f"{stem}-scored.csv").code == 0
    (folder / "~$s.csv").write_text(rents().to_csv(index=False))
    (folder / "~$old.json").write_bytes((folder / f"{stem}.json").read_bytes())
    (folder / f"{stem}.toml").write_text('[[job]]\nname="a"\ndata="~$s.csv"\nbaseline="~$old.json"\ntarget="rent"')
    assert process("batch", f"{stem}.toml", "--out-dir", stem, "--format", "json").code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(([flag, NOT_UTF8], f"{flag} is not valid UTF-8") for flag in ("--title", "--na", "--sheet", "--require")),
        (["--skip-rows", 10**30], "no rows below"),
        (["--plots", "new/figures", "-x", "nothing"], "no column"),
    ],
)
def test_bad_arguments_exit_2_and_leave_nothing(folder, arguments, message):
    done = cli(*FIT.split(), *arguments)
    assert done.code == 2 and message in done.err
    assert [path.name for path in folder.iterdir()] == ["data.csv"]


@pytest.mark.parametrize("keys", ['data="data.csv"\nbaseline="new/out/a.json"', r'data="a\u0000.csv"'])
def test_a_refused_batch_makes_no_folder(folder, keys):
    (folder / "jobs.toml").write_text(f'[[job]]\nname="a"\n{keys}\ntarget="rent"')
    assert cli("batch", "jobs.toml", "--out-dir", "new/out").code == 2
    assert not (folder / "new").exists()


def test_the_command_shows_no_python_warning(folder):
    saved(rents().rename(columns={"km": "\U00013000"}), folder)
    done = process(*FIT.split(), "--plots", "figures", "-q")
    assert (done.code, done.err) == (0, "")


def test_batch_workers_end_with_a_killed_parent(folder):
    # Nothing writes to the pipe, so the jobs would wait for ever.
    os.mkfifo("pipe.csv")
    (folder / "jobs.toml").write_text("".join(f'[[job]]\nname="{n}"\ndata="pipe.csv"\ntarget="y"\n' for n in "abc"))
    with subprocess.Popen([*COMMAND, "batch", "jobs.toml"], env=os.environ | {"TMPDIR": str(folder)}) as parent:
        eventually(lambda: list(folder.glob("regreport-*")))
        workers = psutil.Process(parent.pid).children()
        parent.send_signal(signal.SIGKILL)

    def alive(worker):
        try:
            return worker.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    try:
        assert workers and eventually(lambda: not any(map(alive, workers)))
    finally:
        for worker in filter(alive, workers):
            worker.kill()
    assert not list(folder.glob("regreport-*"))


def test_a_broken_rule_fails_predict_though_the_reader_has_left(tmp_path):
    frame, model = pd.DataFrame({"x": np.arange(30_000) % 97, "y": np.arange(30_000) % 89}), tmp_path / "model.json"
    regreport.fit(frame[:500], formula="y ~ x").save(model)
    command = [
        sys.executable,
        "-m",
        "regreport",
        "predict",
        model,
        saved(frame, tmp_path),
        "--require",
        "test.rmse < 1",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as running:
        running.stdout.close()
    assert running.returncode == 1

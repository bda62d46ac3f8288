"""What the tests share: made-up tables, and ways to run the product."""

import contextlib
import io
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from pytest import approx

from regreport.cli.main import run

ROOT = Path(__file__).parent.parent
COROLLA = ROOT / "sample_data/toyota_corolla.csv"
BANK = ROOT / "sample_data/universal_bank.csv"
TEN = "Age_08_04,KM,Fuel_Type,HP,Met_Color,Automatic,CC,Doors,Quarterly_Tax,Weight"
# -P keeps the checkout from standing in for an installed wheel.
COMMAND = [sys.executable, "-P", "-m", "regreport"]


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code in (0, 1), self.err
        return json.loads(self.out)


def cli(*arguments):
    """Run a command line in this process, which saves loading the libraries again."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8") for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = run([str(argument) for argument in arguments])
    out.flush(), err.flush()
    return Done(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def process(*arguments, **how):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, timeout=120, **how)
    return Done(done.returncode, done.stdout.decode(), done.stderr.decode())


@contextlib.contextmanager
def small_blocks(chunk_bytes=500, batch_cells=100, memory=None):
    with (
        mock.patch("regreport.reading.text.CHUNK_BYTES", chunk_bytes),
        mock.patch("regreport.reading.typed.BATCH_CELLS", chunk_bytes // 4),
        mock.patch("regreport.design.batches.BATCH_CELLS", batch_cells),
        contextlib.nullcontext() if memory is None else mock.patch("regreport.engine.blocks.MEMORY_BUDGET", memory),
    ):
        yield


def rents(n=60, seed=0):
    """A well-behaved table, rounded so that any dialect writes it exactly."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": rng.uniform(-1, 4, n).round(2),
            "km": rng.integers(500, 90_000, n),
            "zone": rng.permutation(np.resize(["east", "north", "west"], n)),
        }
    )
    signal = 9000 + 1500 * frame["size"] - 0.04 * frame.km + frame.zone.map({"east": 0, "north": -300, "west": 600})
    frame.insert(0, "rent", (signal + rng.normal(0, 400, n)).round(2))
    return frame


def sales(n=300, seed=0):
    frame = rents(n, seed)
    chance = 1 / (1 + np.exp(-(frame["size"] - 1.5 - (frame.km - 45_000) / 40_000 + (frame.zone == "west"))))
    return frame.drop(columns="rent").assign(
        sold=np.where(np.random.default_rng(seed + 1).random(n) < chance, "Yes", "No")
    )


def saved(frame, folder, name="data.csv"):
    frame.to_csv(folder / name, index=False)
    return folder / name


def least_squares(frame, target="rent"):
    """The textbook solution, as an independent source of expected estimates."""
    x = pd.get_dummies(frame.drop(columns=target), drop_first=True, dtype=float).astype(float)
    return np.linalg.lstsq(np.column_stack([np.ones(len(x)), x]), frame[target].astype(float), rcond=None)[0]


def estimates(report):
    return [c.estimate for c in report.coefficients]


def by_name(report):
    return {c.name: c for c in report.coefficients}


def statuses(report):
    return {check.id: check.status for check in report.checks}


def check_of(report, name):
    return next(check for check in report.checks if check.id == name)


def notes(report):
    return " ".join(note.text for note in report.notes)


def roles(report):
    return {column.name: column.role for column in report.data.columns}


def close(figures, digits):
    def near(value, tolerance):
        if isinstance(value, list):
            return [near(each, tolerance) for each in value]
        return approx(value, rel=tolerance, abs=1e-300) if isinstance(value, int | float) else value

    # A p-value's relative error is its statistic's times about its logarithm, which reaches 700.
    return {key: near(value, 10.0**-digits * (700 if key == "p_value" else 1)) for key, value in figures.items()}


def agree(report, case, digits):
    lists = {"coefficients": report.coefficients, "terms": report.terms, "influence": report.influence[:3]}
    records = {"fit": report.fit, "left_out": report.validation.test, "train": report.validation.train}
    tests = {name: test for check in report.checks for name, test in check.tests.items()}
    # A misspelt part is a KeyError, not a comparison of nothing with nothing.
    parts = {
        name: part for name, part in case.items() if name not in ("file", "options", "least", "tests", "predicted")
    }
    parts |= case.get("tests", {})
    assert parts and all(parts.values())
    for name, expected in parts.items():
        if name in lists:
            found = {key: [getattr(row, key) for row in lists[name]] for key in expected}
        else:
            found = {key: getattr((records | tests)[name], key) for key in expected}
        assert found == close(expected, digits), name

"""Do imputed intervals cover where gaps depend on the target, and how fast is it beside R's mice?

Usage: python benchmarks/imputation.py [RSCRIPT], where that R has mice.
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import regreport

TRUTH, RUNS = {"x": 1.0, "z": 0.5, "g[b]": 0.5, "g[c]": -0.5}, 200
MICE = """d <- read.csv(commandArgs(TRUE), stringsAsFactors = TRUE, na.strings = "")
sets <- mice::complete(mice::mice(d, m = 20, printFlag = FALSE), "all")
print(mice::pool(lapply(sets, function(each) lm(y ~ ., each))))"""


def covered(case: tuple[str, int]) -> list[list[bool]]:
    family, seed = case
    rng, n = np.random.default_rng(seed), 400
    z, g = rng.normal(size=n), rng.choice(list("abc"), n)
    x = 0.5 * z + rng.normal(size=n)
    eta = x + 0.5 * z + 0.5 * (g == "b") - 0.5 * (g == "c")
    y = eta + rng.normal(size=n) if family == "linear" else 1.0 * (rng.random(n) < expit(eta))
    lost = rng.random((2, n)) < expit((y - y.mean()) / y.std() + 0.7 * z * (y > np.mean(y)) - 1.6)
    frame = pd.DataFrame({"y": y, "z": z, "x": np.where(lost[0], np.nan, x), "g": np.where(lost[1], None, g)})
    tables = (regreport.fit(frame, formula="y ~ x + z + g", impute=m, seed=seed).table() for m in (10, None))
    return [[table.ci_low[name] <= value <= table.ci_high[name] for name, value in TRUTH.items()] for table in tables]


def seconds(*command: str) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def race(rscript: str) -> None:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(10_000, 17)) + rng.normal(size=(10_000, 1))).add_prefix("x").round(3)
    frame = frame.assign(g=rng.choice(list("abcd"), 10_000), h=rng.choice(["no", "yes"], 10_000))
    y = frame.iloc[:, :17].sum(axis=1) + rng.normal(size=10_000)
    with tempfile.TemporaryDirectory() as folder:
        frame.mask(rng.random(frame.shape) < 0.05).assign(y=y).to_csv(file := f"{folder}/gappy.csv", index=False)
        own = seconds(str(Path(sys.executable).with_name("regreport")), "fit", file, "-y", "y", "--impute", "20")
        theirs = seconds(rscript, "-e", MICE.replace("\n", "; "), file)
    print(f"20 imputations of 10,000 rows by 20 columns: {own:.1f} s, and mice {theirs:.1f} s ({theirs / own:.1f}×)")


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        for family in ("linear", "logistic"):
            imputed, complete = np.mean(list(pool.map(covered, [(family, seed) for seed in range(RUNS)])), axis=0)
            print(f"{family}, {list(TRUTH)}: imputed {imputed.round(3)}, complete rows {complete.round(3)}")
    if sys.argv[1:]:
        race(sys.argv[1])

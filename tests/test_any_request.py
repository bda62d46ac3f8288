"""Awkward small tables with random options: a result that every view can show, or one clear message."""

import json

import numpy as np
import pandas as pd
import pytest
from support import cli, saved

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: np.exp(3 * rng.normal(size=n)),
    "counts": lambda rng, n: rng.poisson(1, n),
    "flag": lambda rng, n: rng.integers(2, size=n),
    "rare flag": lambda rng, n: np.arange(n) == n // 2,
    "constant": lambda rng, n: np.full(n, 3),
    "clock": lambda rng, n: 1.7e12 + rng.integers(10**6, size=n),
    "gappy": lambda rng, n: np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
    "levels": lambda rng, n: rng.choice(list("pqr"), n),
    "rare levels": lambda rng, n: rng.choice(list("pqrs"), n, p=[0.02, 0.9, 0.06, 0.02]),
    "many levels": lambda rng, n: [f"l{i}" for i in rng.integers(40, size=n)],
    "dates": lambda rng, n: np.datetime64("2025-01-01") + rng.integers(200, size=n),
    "outlier": lambda rng, n: rng.normal(size=n) + 1e7 * (np.arange(n) == 1),
}
MODELS = [["-y", "y"]] * 3 + [["-y", "y", "-x", "a,b,c"], ["-y", "y", "-x", "a"]]
MODELS += [
    ["-f", text] for text in ("y ~ a*b + c", "log(y) ~ .", "sqrt(y) ~ C(a) + b", "y ~ poly(a, 2) + b:c", "y ~ 1")
]
METHODS = [[]] * 6 + [["--method", name] for name in ("forward", "backward", "ridge", "lasso", "mae", "mape")]
METHODS += [
    ["--method", "stepwise", "--criterion", "aic", "--choose", "best"],
    ["--method", "elastic-net", "--lambda", "0.1"],
]
SCHEMES = [[]] * 5 + [
    ["--split", "60/20/20"],
    ["--split", "70/30", "--repeats", "2"],
    ["--cv", "3"],
    ["--split", "50/50"],
]
SCHEMES += [
    ["--fold-column", "group"],
    ["--time", "t", "--window", "2/1/1"],
    ["--time", "t", "--cv", "2"],
    ["--time", "t"],
]
EXTRAS = [[]] * 4 + [
    ["--no-intercept"],
    ["--weights", "w"],
    ["--cluster", "group"],
    ["--by", "group"],
    ["--no-row-data"],
]
EXTRAS += [["--se", "hc3"], ["--se", "hac"], ["--family", "linear"], ["--require", "check[*] != fail"]]


def request(seed):
    rng = np.random.default_rng(seed)

    def one_of(choices):
        return choices[rng.integers(len(choices))]

    n = one_of([3, 6, 12, 40, 150])
    frame = pd.DataFrame({name: one_of(list(COLUMNS.values()))(rng, n) for name in "abc"})
    first = pd.Series(pd.factorize(frame.a, sort=True)[0]) / n
    frame["y"] = one_of(
        [first + rng.random(n), 2 * first, first > first.median(), rng.random(n) < 0.3, rng.poisson(2, n)]
    )
    options = [*one_of(MODELS), *one_of(METHODS), *one_of(SCHEMES), *one_of(EXTRAS), *one_of(EXTRAS)]
    steering = {"group": rng.integers(6, size=n), "t": rng.integers(8, size=n), "w": rng.integers(4, size=n)}
    return frame.assign(**{name: values for name, values in steering.items() if name in options}), options


def run_request(folder, seed, pages):
    frame, options = request(seed)
    path, report = saved(frame, folder), folder / "report.json"
    comparing = seed % 10 == 0 and not {"--method", "--se", "--by", "--require"} & set(options)
    command = ["compare", "--methods", "plain,forward,ridge"] if comparing else ["fit"]
    done = cli(*command, path, *options, "-o", report, *["-o", folder / "report.html"] * pages)
    assert done.code in (0, 1, 2), f"{options}\n{done.err}"
    if done.code == 2:
        assert done.err.startswith("Error: ") and done.err.count("\n") == 1
    elif json.loads(report.read_text())["kind"] == "report":
        assert "nan" not in done.out.split()
        predicted = cli("predict", report, path)
        assert predicted.code == 0 and predicted.out.count("\n") == len(frame) + 1, predicted.err
        assert cli("diff", report, report, "--format", "json").json["drifted"] is False


@pytest.mark.parametrize("seed", range(200))
def test_any_request_ends_cleanly(tmp_path, seed):
    run_request(tmp_path, seed, pages=seed % 4 == 0)

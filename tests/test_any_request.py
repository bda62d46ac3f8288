"""Awkward small tables with random options: a result that every view can show, or one clear message."""

import json

import numpy as np
import pandas as pd
import pytest
from support import cli, saved

from regreport.options import NOT_COMPARED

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
    "minute": lambda rng, n: rng.normal(size=n) * 10.0 ** -rng.choice([30, 90, 170]),
    "vast": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.choice([30, 60, 99]),
    "long ids": lambda rng, n: 10**17 + rng.integers(3, size=n),
    "outlier": lambda rng, n: rng.normal(size=n) + 1e7 * (np.arange(n) == 1),
}
FAMILY_TARGETS = {
    "probit": lambda rng, score: score > score.median(),
    "poisson": lambda rng, score: rng.poisson(score * 10.0 ** rng.integers(7)),
    "negative-binomial": lambda rng, score: rng.poisson(np.exp(rng.integers(9) * score) - 1),
    "gamma": lambda rng, score: np.exp(rng.integers(1, 30) * score),
    "ordinal": lambda rng, score: (score * 3).round(),
    "multinomial": lambda rng, score: np.array(list("uvw"))[(score.rank(pct=True) * 2.99).astype(int)],
}
NAMES = ["a:b", "log(y)", "(Intercept)", "b[q]", "a^2", "C(a)", "*", "-y", "=1+1", "<b>", "1", "한 글", "`", "x" * 300]
MODELS = [["-y", "y"]] * 3 + [["-y", "y", "-x", "a,b,c"], ["-y", "y", "-x", "a"]]
MODELS += [["-f", text] for text in ("y ~ a*b + c", "log(y + 1) ~ .", "sqrt(y) ~ C(a) + b", "y ~ poly(a, 2) + b:c")]
MODELS += [
    ["-f", text]
    for text in (
        "y ~ 1",
        "y ~ lag(y) + diff(a)",
        "exp(y) ~ a + .",
        "y ~ (1 + a):b + .",
        "log(y) ~ a/b",
        "y ~ ns(a, 3) + factor(b)",
        "y ~ scale(a)*I(b > 0)",
    )
]
METHODS = [[]] * 6 + [["--method", name] for name in ("forward", "backward", "ridge", "lasso", "mae", "robust")]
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
    ["--weights", "w", "--weight-kind", "frequency"],
    ["--cluster", "group"],
    ["--by", "group"],
    ["--no-row-data"],
]
PLAIN_ONLY = {"--se", "--absorb", "--endogenous", "--crude", "--impute", "--test"}
CLASHES = [{"--cluster", "--se"}, {"--absorb", "hc3"}, {"--absorb", "--no-intercept"}, {"--absorb", "--no-row-data"}]
EXTRAS += [[]] * 6 + [["--absorb", "group"], ["--absorb", "group,t"], ["--cluster", "group,t"]]
EXTRAS += [["--endogenous", "a", "--instruments", "e"], ["--crude"], ["--impute", "2"], ["--test", "a = 1"]]
EXTRAS += [["--where", "not missing(b)"]]
EXTRAS += [["--se", "hc3"], ["--se", "hac"], ["--family", "linear"], ["--require", "check[*] != fail"]]


def request(seed):
    rng = np.random.default_rng(seed)

    def one_of(choices):
        return choices[rng.integers(len(choices))]

    n = one_of([3, 6, 12, 40, 40, *[80, 150, 200] * 3])
    frame = pd.DataFrame({name: one_of(list(COLUMNS.values()))(rng, n) for name in "abc"})
    frame["a"] = frame.a if rng.random() < 0.5 else rng.lognormal(size=n)
    first = pd.Series(pd.factorize(frame.a, sort=True)[0]) / n
    frame["y"] = one_of(
        [first + rng.random(n), 2 * first, first > first.median(), rng.random(n) < 0.3, rng.poisson(2, n)]
    )
    family = one_of([None] * 6 + list(FAMILY_TARGETS))
    if family:
        frame["y"] = FAMILY_TARGETS[family](rng, first.abs() + one_of([0, 1]) * rng.random(n))
    elif rng.random() < 0.2:
        frame["y"] = frame.y * 10.0 ** one_of([-170, -90, -20, 20, 90])
    if rng.random() < 0.4:
        frame = frame.sort_values("y", ignore_index=True)
        frame[one_of(["year", "site_id"])] = np.arange(n) // one_of([1, 1, 3, 10])
    if rng.random() < 0.3:
        frame[one_of(NAMES)] = one_of(list(COLUMNS.values()))(rng, n)
    model, method, extras = one_of(MODELS), one_of(METHODS), [*one_of(EXTRAS), *one_of(EXTRAS)]
    # Requests that are refused for their options alone would try nothing.
    if any(pair <= set(extras) for pair in CLASHES) or ("--endogenous" in extras and (family or model[0] == "-f")):
        extras = []
    if "--absorb" in extras and family not in (None, "poisson"):
        family, frame["y"] = "poisson", FAMILY_TARGETS["poisson"](rng, first.abs())
    if "--test" in extras and model[0] == "-y":
        frame["a"] = first
    options = [*model, *(method if not PLAIN_ONLY & set(extras) else []), *one_of(SCHEMES), *extras]
    if family and {"ridge", "lasso", "elastic-net", "mae", "robust"} & set(method) and rng.random() < 0.7:
        options = [word for word in options if word not in method]
    options = options if "lag(" not in model[1] else [*model, "--time", "when"]
    if family and "(y" not in model[1]:
        options += ["--family", family, *["--exposure", "e"] * (family == "poisson" and rng.random() < 0.5)]
    elif "(y" in model[1]:
        frame["y"] = pd.factorize(frame.y, sort=True)[0] if family else frame.y
        frame["y"] = frame.y * 1.0 + rng.random(n)
    steering = {"group": rng.integers(6, size=n), "t": rng.integers(8, size=n), "w": rng.integers(4, size=n)}
    steering["when"] = rng.permutation(n + 3)[:n]
    steering["e"] = rng.lognormal(0, 2, n)
    steering["w"] = steering["w"] * one_of([1, 1, 1, 0.37, 1e-60, 1e60])
    return frame.assign(
        **{name: values for name, values in steering.items() if name in ",".join(options).split(",")}
    ), options


def run_request(folder, seed, pages):
    """Whether it gave a result."""
    frame, options = request(seed)
    path, report = saved(frame, folder), folder / "report.json"
    comparing = seed % 10 == 0 and not {f"--{name}" for name in NOT_COMPARED} & set(options)
    command = ["compare", "--methods", "plain,forward,ridge"] if comparing else ["fit"]
    done = cli(*command, path, *options, "-o", report, *["-o", folder / "report.html"] * pages)
    assert done.code in (0, 1, 2), f"{options}\n{done.err}"
    if done.code == 2:
        assert done.err.startswith("Error: ") and done.err.count("\n") == 1
    elif json.loads(report.read_text())["kind"] == "report":
        assert not {"nan", "inf", "nan%", "1.01e+304"} & set(done.out.split()), options
        predicted = cli("predict", report, path)
        assert predicted.code == 0 and predicted.out.count("\n") == len(frame) + 1, predicted.err
        assert cli("diff", report, report, "--format", "json").json["drifted"] is False
    return done.code != 2


@pytest.mark.parametrize("first", range(0, 240, 60))
def test_any_request_ends_cleanly_and_most_get_a_result(tmp_path, first):
    assert sum(run_request(tmp_path, seed, pages=seed % 6 == 0) for seed in range(first, first + 60)) > 30

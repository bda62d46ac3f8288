"""How often the default 95% interval holds the true slope, by family and kind of trouble. Part of simulate.py."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from scipy import stats
from scipy.signal import lfilter

import regreport

RUNS, SLOPE = 300, 0.5
FAMILIES = ("linear", "logistic", "poisson")


def independent(rng, n):
    return {"x": rng.normal(size=n)}, rng.normal(size=n)


def in_groups(groups, share):
    def make(rng, n):
        group = rng.integers(groups, size=n)
        z = share**0.5 * rng.normal(size=groups)[group] + (1 - share) ** 0.5 * rng.normal(size=n)
        return {"clinic": [f"c{g}" for g in group], "x": rng.normal(size=groups)[group]}, z

    return make


def in_time(rho):
    def make(rng, n):
        x, z = lfilter([(1 - rho**2) ** 0.5], [1, -rho], rng.normal(size=(2, n + 200)))[:, 200:]
        return {"date": pd.date_range("2020-01-01", periods=n), "x": x}, z

    return make


def surveyed(rng, n):
    return {"x": rng.normal(size=n), "w": rng.lognormal(6, 0.8, n)}, rng.normal(size=n)


# Each gives the columns, and a standard normal for each row that carries the dependence.
CASES = {
    "Sound, 50 rows": (independent, 50, {}),
    "Sound, 500 rows": (independent, 500, {}),
    "Uneven variance or overdispersion, 40 rows": (independent, 40, {}),
    "Uneven variance or overdispersion, 300 rows": (independent, 300, {}),
    "30 groups of 20, found": (in_groups(30, 0.4), 600, {}),
    "30 groups of 20 that are barely alike, found": (in_groups(30, 0.04), 600, {}),
    "6 groups of 30, with `--cluster`": (in_groups(6, 0.4), 180, {"cluster": "clinic"}),
    "AR(1) of 0.5, 50 rows": (in_time(0.5), 50, {}),
    "AR(1) of 0.8, 200 rows": (in_time(0.8), 200, {}),
    "AR(1) of 0.95, 200 rows": (in_time(0.95), 200, {}),
    "Sampling weights, 400 rows": (surveyed, 400, {"weights": "w"}),
}


def target(family, x, z, uneven):
    """Through z's quantile, so that each row's own law, and with it the true slope, is the same in every case."""
    if family == "linear":
        return SLOPE * x + z * (np.exp(0.6 * x) if uneven else 1)
    if family == "logistic":
        return (stats.logistic.ppf(stats.norm.cdf(z)) < SLOPE * x) * 1
    mean = np.exp(1 + SLOPE * x)
    return (stats.nbinom(1, 1 / (1 + mean)) if uneven else stats.poisson(mean)).ppf(stats.norm.cdf(z))


def cell(job):
    name, family = job
    (make, n, options), found = CASES[name], []
    if (uneven := name.startswith("Uneven")) and family == "logistic":
        return "–"
    for seed in range(RUNS):
        columns, z = make(np.random.default_rng([seed, n]), n)
        frame = pd.DataFrame(columns).assign(y=lambda f, z=z: target(family, f.x, z, uneven))
        x = regreport.fit(frame, target="y", predictors="x", family=family, **options).coefficients[1]
        if x.ci_low is not None:
            found.append((x.ci_low <= SLOPE <= x.ci_high, abs(x.estimate - SLOPE) < 1.96 * x.classical_std_error))
    ours, textbook = np.mean(found, axis=0)
    withheld = 1 - len(found) / RUNS
    return f"{ours:.0%} ({textbook:.0%})" + (f"; {withheld:.0%} withheld" if withheld > 0.01 else "")


def print_table():
    print("| Data | Linear | Logistic | Poisson |\n|---|--:|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for name in CASES:
            print(f"| {name} | {' | '.join(pool.map(cell, [(name, family) for family in FAMILIES]))} |", flush=True)

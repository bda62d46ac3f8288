"""Seeded simulations behind the prediction intervals' coverage and the input shifts' false alarms in docs/.

Usage: python benchmarks/predictions.py
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas as pd

import regreport

RUNS = 40
# Each gives the target from x, a standard normal error and a generator.
CASES = {
    "Sound": (lambda x, e, _: 10 + x + e, {}),
    "Widening errors": (lambda x, e, _: 10 * x + 2 * x * e, {}),
    "Widening errors, `mae`": (lambda x, e, _: 10 * x + 2 * x * e, {"method": "mae"}),
    "Skewed errors": (lambda x, e, _: x + np.exp(e), {}),
    "A missed curve": (lambda x, e, _: x**2 + 3 * e, {}),
    "Counts with widening extra variance": (
        lambda x, e, r: r.poisson(np.exp(2 + x / 4 + x * e / 15)),
        {"family": "poisson"},
    ),
}


def shaped(make, n, rng):
    x, a = rng.uniform(1, 10, (2, n))
    return pd.DataFrame({"x": x, "a": a, "y": make(x, rng.normal(size=n), rng)})


def covered(make, options, n, seed):
    rng = np.random.default_rng([n, seed])
    report, new = regreport.fit(shaped(make, n, rng), target="y", **options), shaped(make, 2000, rng)
    found = report.predict(new)
    inside = new.y.between(found.lower, found.upper).to_numpy()[np.argsort(found.prediction)]
    return inside.mean(), inside[:400].mean(), inside[-400:].mean()


def awkward(n, rng):
    """Skewed, heavy-tailed, rare and gappy inputs."""
    columns = {"skewed": rng.lognormal(0, 1, n), "tailed": rng.standard_t(3, n), "flag": 1.0 * (rng.random(n) < 0.1)}
    frame = pd.DataFrame(columns).assign(kind=rng.choice(list("abcde"), n, p=[0.5, 0.3, 0.1, 0.05, 0.05]))
    return frame.assign(
        y=frame.skewed + frame.tailed + rng.normal(size=n), tailed=frame.tailed.mask(rng.random(n) < 0.05)
    )


def main() -> None:
    print("| Data: all rows (lowest fifth, highest fifth) | Fitted on 60 rows | On 400 |\n|---|--:|--:|")
    for name, (make, options) in CASES.items():
        means = (np.mean([covered(make, options, n, seed) for seed in range(RUNS)], axis=0) for n in (60, 400))
        print(f"| {name} | {' | '.join(f'{a:.0%} ({b:.0%}, {c:.0%})' for a, b, c in means)} |", flush=True)
    print("\n| Fitted rows | False alarms on 15, 100 and 1,000 new rows |\n|--:|--:|")
    for n in (60, 300, 3000):
        rng, alarms = np.random.default_rng(n), []
        for _ in range(100):
            report = regreport.fit(awkward(n, rng), target="y", se="classical")
            alarms += [[report.monitor(awkward(m, rng)).shifted > 0 for m in (15, 100, 1000)] for _ in range(2)]
        print(f"| {n:,} | {', '.join(f'{share:.1%}' for share in np.mean(alarms, axis=0))} |", flush=True)


if __name__ == "__main__":
    main()

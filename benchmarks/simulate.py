"""Seeded simulations behind the intervals' coverage, the false-alarm rates and the drift gate's power in docs/.

Usage: python benchmarks/simulate.py
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from pathlib import Path

import intervals
import numpy as np
import pandas as pd

import regreport
from regreport.commands.diff import diff

TEN = "Age_08_04,KM,Fuel_Type,HP,Met_Color,Automatic,CC,Doors,Quarterly_Tax,Weight"


def sound(n: int, seed: int, slope: float = 0.0, level: float = 0.0, noise: float = 1.0) -> pd.DataFrame:
    """Three correlated numbers, a category of three levels, and normal errors with a standard deviation of 1."""
    rng = np.random.default_rng([n, seed])
    shared = rng.normal(size=n)
    frame = pd.DataFrame({name: 0.5 * shared + rng.normal(size=n) for name in "abc"})
    frame = frame.assign(g=rng.permutation(np.resize(["p", "q", "r"], n)), day=np.arange(n))
    signal = 3 + level + (1 + slope) * frame.a - 0.5 * frame.b + (frame.g == "q")
    return frame.assign(y=signal + noise * rng.normal(size=n))


def fit(frame: pd.DataFrame) -> regreport.Report:
    return regreport.fit(frame, target="y", drop="day")


def main() -> None:
    intervals.print_table()
    print("\n| Rows | Data sets | Any check fails | A row is named |\n|--:|--:|--:|--:|")
    for n, runs in ((30, 1000), (300, 1000), (30_000, 200)):
        reports = [fit(sound(n, seed)) for seed in range(runs)]
        failed = np.mean([any(check.status == "fail" for check in report.checks) for report in reports])
        print(f"| {n:,} | {runs:,} | {failed:.1%} | {np.mean([bool(r.sensitivity) for r in reports]):.1%} |")

    print("\n| Change, with 300 rows in each report | Gate fails |\n|---|--:|")
    old = [fit(sound(300, seed)) for seed in range(400)]
    changes = {"None": {}}
    changes |= {f"One slope, by {size} error SDs for a unit": {"slope": size} for size in (0.2, 0.3, 0.4)}
    changes |= {f"Every target, by {size} error SDs": {"level": size} for size in (0.2, 0.3, 0.4)}
    changes |= {f"Errors {size - 1:.0%} larger": {"noise": size} for size in (1.2, 1.4)}
    for name, change in changes.items():
        fired = [diff(report, fit(sound(300, 10_000 + seed, **change))).drifted for seed, report in enumerate(old)]
        print(f"| {name} | {np.mean(fired):.1%} |")

    cars = pd.read_csv(Path(__file__).parent.parent / "sample_data/toyota_corolla.csv").drop([80, 221, 601, 960])
    halves = (cars.sample(frac=1, random_state=seed) for seed in range(200))
    pairs = ([regreport.fit(rows[i::2], target="Price", predictors=TEN) for i in (0, 1)] for rows in halves)
    share = np.mean([diff(*pair).drifted for pair in pairs])
    print(f"| None: random halves of the Corolla data, less four outliers | {share:.1%} |")


if __name__ == "__main__":
    main()

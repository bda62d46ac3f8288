"""Seeded simulations: the checks stay quiet on sound data, and each catches its own violation."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from support import check_of, statuses

import regreport


def simulated(n, seed, errors=lambda rng, frame: rng.normal(size=len(frame))):
    rng = np.random.default_rng([n, seed])
    shared = rng.normal(size=n)
    frame = pd.DataFrame({name: 0.5 * shared + rng.normal(size=n) for name in "abc"})
    frame = frame.assign(g=rng.permutation(np.resize(["p", "q", "r"], n)), day=np.arange(n))
    return frame.assign(y=3 + frame.a - 0.5 * frame.b + (frame.g == "q") + errors(rng, frame))


@pytest.mark.parametrize(("n", "runs"), [(30, 400), (300, 300), (30_000, 40)])
def test_sound_data_seldom_fail_and_seldom_have_a_row_named(n, runs):
    reports = [regreport.fit(simulated(n, seed), target="y", time="day") for seed in range(runs)]
    assert np.mean(["fail" in statuses(report).values() for report in reports]) <= 0.05
    assert np.mean([bool(report.sensitivity) for report in reports]) <= 0.05


@pytest.mark.parametrize(("n", "runs"), [(150, 200), (3000, 60)])
def test_sound_binary_data_seldom_fail(n, runs):
    frames = (simulated(n, seed, lambda rng, frame: rng.logistic(size=len(frame))) for seed in range(runs))
    reports = [regreport.fit(frame.assign(y=frame.y > 3), target="y", time="day") for frame in frames]
    assert np.mean(["fail" in statuses(report).values() for report in reports]) <= 0.05


def plain(rng, frame):
    return rng.normal(size=len(frame))


VIOLATIONS = {
    "linearity": lambda seed: simulated(300, seed, lambda rng, f: plain(rng, f) + 0.4 * f.c**2),
    "normality": lambda seed: simulated(300, seed, lambda rng, f: rng.exponential(size=300)),
    "constant_variance": lambda seed: simulated(300, seed, lambda rng, f: plain(rng, f) * np.exp(0.5 * f.a)),
    "independence": lambda seed: simulated(300, seed, lambda rng, f: lfilter([1], [1, -0.5], plain(rng, f))),
    "collinearity": lambda seed: simulated(300, seed).assign(c=lambda f: f.a + 0.1 * f.c),
    "influence": lambda seed: simulated(300, seed).assign(a=lambda f: f.a.mask(f.index == 7, 60)),
}


@pytest.mark.parametrize("check", VIOLATIONS)
def test_a_planted_violation_fails_its_own_check(check):
    reports = (regreport.fit(VIOLATIONS[check](seed), target="y", time="day", se="classical") for seed in range(10))
    found = [check_of(report, check) for report in reports]
    assert [each.status for each in found] == ["fail"] * 10
    assert all(each.advice for each in found)


def test_file_order_alone_can_only_warn():
    assert statuses(regreport.fit(VIOLATIONS["independence"](0), target="y", drop="day"))["independence"] == "warn"


def test_the_order_check_follows_time_not_the_file():
    frame = VIOLATIONS["independence"](0)
    ordered, shuffled = (
        regreport.fit(f, target="y", time="day") for f in (frame, frame.sample(frac=1, random_state=0))
    )
    a, b = (check_of(report, "independence").tests["durbin_watson"] for report in (ordered, shuffled))
    assert (a.statistic, a.p_value) == pytest.approx((b.statistic, b.p_value))


def test_a_trivial_departure_passes_however_significant():
    report = regreport.fit(simulated(100_000, 0, lambda rng, f: plain(rng, f) + 0.02 * f.c**2), target="y", drop="day")
    assert check_of(report, "linearity").tests["curvature[c]"].p_value < 1e-10
    assert set(statuses(report).values()) == {"pass"}


def test_a_square_beside_its_base_is_no_collinearity():
    frame = simulated(300, 0).assign(a=lambda f: f.a + 50)
    assert statuses(regreport.fit(frame, formula="y ~ a + I(a^2) + b"))["collinearity"] == "pass"


def binary(n, seed, log_odds):
    frame = simulated(n, seed)
    return frame.assign(y=np.random.default_rng(seed).logistic(size=n) < log_odds(frame))


BINARY_VIOLATIONS = {
    "linearity": lambda seed: binary(1000, seed, lambda f: f.a + 0.7 * f.c**2 - 1),
    "calibration": lambda seed: binary(2000, seed, lambda f: np.where(f.a > 0.8, 1.5, np.where(f.a > -0.8, -2, -0.5))),
    "events": lambda seed: binary(300, seed, lambda f: np.where(f.index < 8, 99, -99)),
}


@pytest.mark.parametrize("check", BINARY_VIOLATIONS)
def test_a_planted_violation_of_a_binary_model_fails_its_own_check(check):
    found = [
        check_of(regreport.fit(BINARY_VIOLATIONS[check](seed), target="y", drop="day"), check) for seed in range(5)
    ]
    assert [each.status for each in found] == ["fail"] * 5
    assert all(each.advice for each in found)

"""Counts and costs: what the data may be, and what is said when they do not suit."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import by_name, check_of, estimates, statuses

import regreport
from regreport import InputError

DRAWS = {
    "poisson": lambda rng, mean: rng.poisson(mean),
    "negative-binomial": lambda rng, mean: rng.negative_binomial(2, 2 / (2 + mean)),
    "gamma": lambda rng, mean: rng.gamma(2, mean / 2),
}


def drawn(family, n=400, seed=0, level=1.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=n), "g": rng.choice(list("pqr"), n)})
    return frame.assign(y=DRAWS[family](rng, np.exp(level + 0.5 * frame.x + 0.4 * (frame.g == "q"))))


@pytest.mark.parametrize("family", DRAWS)
def test_sound_data_seldom_fail(family):
    reports = [regreport.fit(drawn(family, 150, seed), target="y", family=family) for seed in range(60)]
    assert np.mean([report.verdict.status == "fail" for report in reports]) <= 0.05
    assert np.mean([report.model.se == "classical" for report in reports]) >= 0.8


@pytest.mark.parametrize(("truth", "family"), [*zip(DRAWS, DRAWS, strict=True), ("negative-binomial", "poisson")])
def test_prediction_intervals_hold_and_stay_above_zero(truth, family):
    new = drawn(truth, 5000, 1, level=3.5)
    found = regreport.fit(drawn(truth, 2000, level=3.5), target="y", family=family).predict(new)
    assert new.y.between(found.lower, found.upper).mean() == approx(0.95, abs=0.02) and found.lower.min() >= 0


def test_an_overdispersed_poisson_gets_robust_errors_unless_told_otherwise():
    frame = drawn("negative-binomial")
    usual, robust, asked = (
        regreport.fit(frame, target="y", family="poisson", se=se) for se in (None, "hc3", "classical")
    )
    assert (usual.model.se, usual.coefficients, usual.terms) == ("hc3", robust.coefficients, robust.terms)
    assert check_of(usual, "dispersion").handled and "times as much" in usual.model.se_reason
    assert (statuses(asked)["dispersion"], asked.verdict.status) == ("fail", "fail")
    assert not usual.sensitivity


def test_selection_allows_for_overdispersion():
    noise = pd.DataFrame(np.random.default_rng(9).normal(size=(400, 12))).add_prefix("n")
    frame = drawn("negative-binomial", level=4).join(noise)
    usual, naive = (
        regreport.fit(frame, target="y", family="poisson", method="backward", se=se) for se in (None, "classical")
    )
    assert len(usual.selection.chosen) <= 4 < 8 <= len(naive.selection.chosen)


def test_counts_with_no_extra_variance_give_the_poisson_fit():
    frame = drawn("poisson").assign(y=lambda f: np.random.default_rng(0).binomial(8, 1 / (1 + np.exp(-f.x / 2))))
    report = regreport.fit(frame, target="y", family="negative-binomial")
    assert (report.fit.theta, report.fit.converged) == (None, True)
    assert estimates(report) == approx(estimates(regreport.fit(frame, target="y", family="poisson")))


@pytest.mark.parametrize("level", [-3, 9, 20])
def test_rare_and_huge_counts_converge(level):
    for family in DRAWS:
        report = regreport.fit(drawn(family, 3000, level=level), target="y", family=family)
        assert report.fit.converged and by_name(report)["x"].estimate == approx(0.5, abs=0.2)


def test_too_many_zeros_or_too_few_are_found():
    frame = drawn("negative-binomial", 1500, level=2.5)
    inflated = frame.assign(y=frame.y * (frame.index % 4 > 0))
    assert check_of(regreport.fit(inflated, target="y", family="poisson"), "zeros").status == "warn"
    assert statuses(regreport.fit(inflated, target="y", family="negative-binomial"))["zeros"] == "fail"
    truncated = regreport.fit(drawn("poisson", 1500, level=0).query("y > 0"), target="y", family="poisson")
    assert "never recorded" in check_of(truncated, "zeros").advice


@pytest.mark.parametrize("family", ["poisson", "negative-binomial"])
@pytest.mark.parametrize("level", "pr")
def test_a_level_with_no_events_is_named(family, level):
    report = regreport.fit(drawn(family).assign(y=lambda f: f.y * (f.g != level)), target="y", family=family)
    assert f"y is always 0 where g is {level}" in check_of(report, "separation").summary
    assert report.fit.converged and all(abs(c.estimate) < 10 and c.std_error < 3 for c in report.coefficients)


def test_exposure_gives_rates_and_scales_predictions():
    frame = drawn("poisson").assign(years=lambda f: 1 + f.index % 3)
    frame.loc[0, ["y", "years"]] = 0
    report = regreport.fit(frame, formula="y ~ g", exposure="years")
    rates = frame.groupby("g").y.sum() / frame.groupby("g").years.sum()
    assert (report.model.family, report.data.rows_used) == ("poisson", 399)
    assert by_name(report)["g[q]"].rate_ratio == approx(rates["q"] / rates["p"])
    assert "higher rate of y per unit of years" in by_name(report)["g[q]"].sentence
    found = report.predict(pd.DataFrame({"g": "p", "years": [10, 0, -1, None]}))
    assert found.prediction.to_numpy() == approx([10 * rates["p"], 0, np.nan, np.nan], nan_ok=True, abs=1e-9, rel=1e-7)
    with pytest.raises(InputError, match='needs "years"'):
        report.predict(frame[["g"]])


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        (-1, {"family": "poisson"}, "negative in rows 5 and 9"),
        (1.5, {"family": "negative-binomial"}, "a fraction in rows 5 and 9"),
        (0, {"family": "gamma"}, "zero or negative in rows 5 and 9"),
        (1, {"exposure": "x"}, "is negative, or zero where there are events, in rows"),
        (1, {"exposure": "x", "family": "gamma"}, "--family poisson or negative-binomial"),
        (1, {"family": "poisson", "method": "mae"}, "Use plain, forward"),
        (1, {"family": "poisson", "formula": "log(y) ~ x"}, "log link of its own"),
        (1, {"formula": "y ~ g + offset(log(x))"}, "--exposure"),
    ],
)
def test_what_does_not_suit_is_refused(cell, options, message):
    frame = drawn("poisson").assign(y=lambda f: (f.y + 1.0).mask(f.index.isin([3, 7]), cell))
    with pytest.raises(InputError, match=message):
        regreport.fit(frame, target="y", **options)


def test_a_poisson_fit_of_amounts_has_robust_errors_and_no_likelihood():
    report = regreport.fit(drawn("gamma"), target="y", family="poisson")
    assert (report.model.se, report.fit.aic, statuses(report)["zeros"]) == ("hc3", None, "skipped")

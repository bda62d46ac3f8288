"""Prediction intervals hold where they are used, and predictions say when they cannot be."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import rents

import regreport


def shaped(make, n, seed):
    rng = np.random.default_rng(seed)
    x, a = rng.uniform(1, 10, (2, n))
    return pd.DataFrame({"x": x, "a": a, "y": make(x, rng.normal(size=n), rng)})


def widening(x, e, _):
    return 10 * x + 2 * x * e


def by_fifth(report, new):
    found = report.predict(new)
    return (
        new.y.between(found.lower, found.upper).groupby(pd.qcut(found.prediction, 5), observed=True).mean().to_numpy()
    )


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (widening, {}),
        (widening, {"method": "lasso"}),
        (widening, {"method": "mae"}),
        (widening, {"method": "robust"}),
        (widening, {"method": "stepwise", "split": "70/30"}),
        (lambda x, e, _: x + np.exp(e), {}),
        (lambda x, e, _: x**2 + 3 * e, {}),
        (lambda x, e, _: np.exp(x / 4 + x * e / 12), {"family": "gamma"}),
        (lambda x, e, rng: rng.poisson(np.exp(2 + x / 4 + x * e / 15)), {"family": "poisson", "method": "ridge"}),
    ],
)
def test_intervals_hold_at_every_size_of_prediction(make, options):
    report = regreport.fit(shaped(make, 3000, 1), target="y", **options)
    # With 3,000 rows to learn from, a fifth's true coverage varies by about a point.
    assert by_fifth(report, shaped(make, 20_000, 2)) == approx(0.95, abs=0.03)
    assert report.validation.coverage.overall == approx(0.95, abs=0.02)


def test_the_textbook_interval_stays_where_it_holds_or_is_asked_for():
    sound, uneven = rents(300, 1), shaped(widening, 2000, 1)
    default, classical = (regreport.fit(sound, target="rent", se=se).predict(sound) for se in ("auto", "classical"))
    pd.testing.assert_frame_equal(default, classical)
    report = regreport.fit(uneven, target="y", se="classical")
    covered, stated = by_fifth(report, shaped(widening, 20_000, 2)), report.validation.coverage
    assert covered[-1] < 0.85 and (stated.lowest, stated.highest) == approx(covered[[0, -1]], abs=0.05)


def test_a_test_part_teaches_the_intervals_nothing():
    frame = shaped(widening, 600, 1).assign(part=np.resize(["train", "train", "test"], 600))
    first, second = (
        regreport.fit(frame.assign(y=frame.y + shift * (frame.part == "test")), target="y", split_column="part")
        for shift in (0, 500)
    )
    assert first.model.predictor.bands == second.model.predictor.bands and second.validation.coverage.overall == 0


def test_a_log_targets_bias_is_corrected_where_it_arises():
    report = regreport.fit(shaped(lambda x, e, _: np.exp(x / 3 + x * e / 9), 6000, 1), formula="log(y) ~ x")
    x = np.array([1.5, 5, 9.5])
    assert report.predict(pd.DataFrame({"x": x})).prediction.to_numpy() == approx(
        np.exp(x / 3 + (x / 9) ** 2 / 2), rel=0.07
    )


def test_intervals_widen_far_from_the_data():
    frame = shaped(lambda x, e, _: x + np.exp(e), 200, 1)
    found = regreport.fit(frame, target="y").predict(pd.DataFrame({"x": 5, "a": [5, 5000]}))
    assert (found.upper - found.lower)[1] > 10 * (found.upper - found.lower)[0]


def test_a_prediction_that_cannot_be_is_flagged_and_no_end_is_impossible():
    frame = shaped(lambda x, e, _: x**3 * np.exp(e / 10), 1000, 1)
    found = regreport.fit(frame, target="y").predict(frame)
    assert (found.prediction < 0).sum() > 50 and found.lower.min() >= 0 and (found.upper > found.lower).all()
    assert (found.note.str.contains("below 0") == (found.prediction < 0)).all()
    rated = frame.assign(y=(frame.x / 2 + frame.a / 5).round().clip(1, 5))
    found = regreport.fit(rated, target="y").predict(rated)
    assert (found.lower.min(), found.upper.max()) == (1, 5) and "above 5" in " ".join(found.note)

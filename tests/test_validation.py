"""Splits, selection, penalties and comparison. Above all, nothing leaks from held-out rows."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from support import COROLLA, TEN, by_name, cli, estimates, least_squares, notes, rents, sales, saved, small_blocks

import regreport
from regreport import InputError
from regreport.validation.permutation import shuffled

METHODS = ["plain", "forward", "backward", "stepwise", "ridge", "lasso", "elastic-net", "mae", "mape"]


def noisy(n=200, seed=0, columns=6):
    return rents(n, seed).assign(
        **{f"n{j}": c for j, c in enumerate(np.random.default_rng(seed + 50).normal(size=(columns, n)))}
    )


def parted(frame):
    return frame.assign(part=np.resize(["train", "train", "train", "validation", "test"], len(frame)))


@given(st.sampled_from([1, 2, 7, 100_001, 250_000]), st.integers(0, 3))
def test_a_shuffle_is_a_permutation(n, seed):
    places = shuffled(np.arange(n), n, seed)
    assert (np.sort(places) == np.arange(n)).all()
    assert n < 1000 or abs(np.corrcoef(places, np.arange(n))[0, 1]) < 0.02


def test_a_split_has_its_shares_and_follows_the_seed():
    first, again, other = (regreport.fit(noisy(), target="rent", split="60/20/20", seed=seed) for seed in (1, 1, 2))
    assert [part.n for part in (first.validation.train, first.validation.validation, first.validation.test)] == [
        120,
        40,
        40,
    ]
    assert (first.fit.n, first.data.rows_used) == (120, 200)
    assert estimates(first) == estimates(again) != estimates(other)


@pytest.mark.parametrize(
    "options", [{"split": "60/40", "repeats": 3}, {"cv": 4, "method": "lasso"}, {"cv": 3, "time": "km"}]
)
def test_splits_do_not_depend_on_block_size(tmp_path, options):
    path = saved(noisy(), tmp_path)
    whole = regreport.fit(path, target="rent", **options)
    with small_blocks(900, 300, memory=0):
        pieces = regreport.fit(path, target="rent", **options)
    assert [s.test.rmse for s in pieces.validation.splits] == approx([s.test.rmse for s in whole.validation.splits])


def test_repeats_pool_their_errors_and_fit_all_rows():
    report = regreport.fit(rents(200), target="rent", split="60/40", repeats=5)
    splits, spread = report.validation.splits, {(s.part, s.metric): s for s in report.validation.spread}
    assert report.validation.test.mse == approx(np.mean([split.test.mse for split in splits]))
    assert spread["test", "rmse"].sd == approx(np.std([split.test.rmse for split in splits], ddof=1))
    assert estimates(report) == approx(least_squares(rents(200)))


def test_the_baseline_predicts_the_training_mean():
    frame = parted(rents(100))
    errors = frame.rent[frame.part == "test"] - frame.rent[frame.part == "train"].mean()
    assert regreport.fit(frame, target="rent", split_column="part").validation.baseline.mae == approx(
        errors.abs().mean()
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("has_validation", [True, False])
def test_test_rows_change_nothing_about_the_model(method, has_validation):
    frame = parted(noisy()).replace({} if has_validation else {"validation": "train"})
    tested = frame.part == "test"
    changed = frame.assign(rent=frame.rent.mask(tested, frame.n0 * 9000 + 1), km=frame.km.mask(tested, frame.km * 50))
    changed.loc[changed.index[tested][:3], "zone"] = "aardvark"
    a, b = (regreport.fit(f, target="rent", method=method, split_column="part") for f in (frame, changed))
    assert (a.coefficients, a.model.lambda_, a.model.formula) == (b.coefficients, b.model.lambda_, b.model.formula)
    assert a.validation.test.rmse < b.validation.test.rmse


def test_test_rows_change_nothing_about_a_logistic_lasso():
    frame = parted(sales()).replace({"validation": "train"})
    flipped = frame.assign(sold=frame.sold.mask(frame.part == "test", "No"))
    a, b = (regreport.fit(f, target="sold", method="lasso", split_column="part") for f in (frame, flipped))
    assert (a.coefficients, a.model.lambda_) == (b.coefficients, b.model.lambda_)


@pytest.mark.parametrize("method", ["forward", "backward", "lasso"])
def test_selection_on_pure_noise_predicts_nothing(method):
    frames = (pd.DataFrame(np.random.default_rng(seed).normal(size=(80, 26))).add_prefix("x") for seed in range(6))
    assert np.mean([regreport.fit(frame, target="x0", method=method).validation.test.r2 for frame in frames]) < 0.01


def monthly():
    days = pd.Series(pd.date_range("2025-01-01", "2025-10-31"))
    return rents(len(days)).assign(date=days).sample(frac=1, random_state=0)


def test_each_window_is_fitted_on_its_own_training_months_alone():
    frame = monthly()
    splits = regreport.fit(frame, target="rent", time="date", window="2/1/1", period="month").validation.splits
    assert len(splits) == 7
    x = np.column_stack(
        [np.ones(len(frame)), pd.get_dummies(frame[["size", "km", "zone"]], drop_first=True, dtype=float)]
    )
    for first, split in enumerate(splits, 1):
        month = frame.date.dt.month
        errors = frame.rent - x @ least_squares(frame[month.between(first, first + 1)].drop(columns="date"))
        assert (split.validation.mae, split.test.mae) == approx(
            [errors[month == first + i].abs().mean() for i in (2, 3)]
        )


@pytest.mark.parametrize("scheme", [{"window": "3/1", "period": "month"}, {"cv": 4}])
@pytest.mark.parametrize("method", ["plain", "lasso"])
def test_no_split_trains_on_its_future(scheme, method):
    frame = monthly()
    changed = frame.assign(rent=frame.rent.mask(frame.date >= "2025-10-01", frame.km))
    a, b = (
        regreport.fit(f, target="rent", time="date", method=method, **scheme).validation.splits
        for f in (frame, changed)
    )
    assert [s.test.rmse for s in a[:-1]] == approx([s.test.rmse for s in b[:-1]])
    assert a[-1].train.rmse == approx(b[-1].train.rmse) and a[-1].test.rmse < b[-1].test.rmse


def test_equal_times_stay_together():
    frame = rents(70).assign(week=np.arange(70) % 7)
    report = regreport.fit(frame, target="rent", time="week", split="60/40")
    assert estimates(report) == approx(least_squares(frame[frame.week < 4].drop(columns="week")))


@pytest.mark.parametrize("scheme", [{}, {"cv": 4}, {"split": "50/50"}])
def test_a_cluster_stays_on_one_side(scheme):
    frame = rents(120).assign(firm=np.arange(120) % 20)
    frame["twin"] = "f" + frame.firm.astype(str)
    # A column that copies the cluster can predict a held-out row only if its cluster was split.
    report = regreport.fit(frame, target="rent", predictors="km,twin", cluster="firm", **scheme)
    assert report.validation.test is None and report.validation.rows_not_scored >= 60


def test_a_given_split_that_cuts_clusters_or_time_gets_a_warning():
    frame = parted(rents(100)).assign(firm=np.arange(100) // 10, whole=np.arange(100) % 5, day=range(100))
    fit = partial(regreport.fit, frame, target="rent", predictors="km", split_column="part")
    assert "10 clusters have rows on both sides" in notes(fit(cluster="firm"))
    assert "later than held-out" in notes(fit(time="day"))
    assert "too good" not in notes(fit(cluster="whole")) + notes(fit(time="whole"))


def test_a_clusters_own_dummies_get_no_p_value():
    report = regreport.fit(rents(), target="rent", predictors="km,zone", cluster="zone", se="hc1")
    assert [c.p_value is None for c in report.coefficients] == [False, False, True, True]


def test_a_level_that_training_lacks_is_counted_and_not_scored():
    frame = parted(rents(100))
    frame.loc[[4, 9], "zone"] = "south"
    report = regreport.fit(frame, target="rent", split_column="part")
    assert (report.validation.test.n, report.validation.rows_not_scored) == (18, 2)
    assert "2 held-out rows had a level" in notes(report) and "zone[south]" not in by_name(report)


def test_choices_follow_the_validation_rows():
    frame = parted(noisy(300, 3))
    options = {"target": "rent", "method": "forward", "enter": 1, "split_column": "part"}
    last, best, simplest = (regreport.fit(frame, choose=rule, **options).selection for rule in ("last", "best", None))
    order = [step.term for step in last.steps]
    x = pd.get_dummies(frame[order], drop_first=True, dtype=float).assign(one=1.0)
    train, held, losses = frame.part == "train", frame.part == "validation", []
    for size in range(len(order) + 1):
        columns = x[[c for c in x if c == "one" or c.partition("_")[0] in order[:size]]]
        losses.append((frame.rent[held] - columns[held] @ np.linalg.lstsq(columns[train], frame.rent[train])[0]) ** 2)
    gaps = np.array(losses) - np.array(min(losses, key=np.mean))
    within = gaps.mean(axis=1) <= gaps.std(axis=1, ddof=1) / np.sqrt(held.sum())
    assert [each.chosen_step for each in (last, best, simplest)] == [
        len(order),
        gaps.mean(axis=1).argmin(),
        within.argmax(),
    ]
    assert simplest.choose == "simplest"


def test_honest_p_values_come_from_the_test_rows():
    frame = parted(noisy(300))
    selection = regreport.fit(frame, target="rent", method="backward", split_column="part").selection
    direct = regreport.fit(frame[frame.part == "test"], target="rent", predictors=selection.chosen)
    assert [c.p_value for c in selection.test_coefficients] == approx([c.p_value for c in direct.coefficients])


def test_kept_terms_stay_and_bring_their_margins():
    chosen = regreport.fit(
        noisy(), formula="rent ~ size + n0*n1 + n2", method="backward", keep="n0:n1"
    ).selection.chosen
    assert chosen == ("size", "n0", "n1", "n0:n1")


def test_selection_ends_cleanly_on_a_cycle_an_empty_model_and_a_perfect_fit():
    cycling = regreport.fit(noisy(), target="rent", method="stepwise", enter=0.9, stay=0.01)
    assert {"size", "km", "zone"} <= set(cycling.selection.chosen)
    empty = regreport.fit(noisy(), target="n0", predictors="n1,n2", method="backward", stay=1e-6)
    assert estimates(empty) == approx([noisy().n0.mean()])
    for method in ("forward", "backward"):
        perfect = regreport.fit(noisy().assign(rent=lambda f: 2 * f.km + f.n3), target="rent", method=method)
        assert perfect.selection.chosen == ("km", "n3")


@pytest.mark.parametrize("method", ["ridge", "lasso", "elastic-net", "forward"])
def test_more_columns_than_rows(method):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 130))).add_prefix("x")
    report = regreport.fit(frame.assign(y=5 * frame.x3 + frame.x0 / 5), target="y", method=method, choose="best")
    assert max(report.coefficients[1:], key=lambda c: abs(c.estimate)).name == "x3"


@pytest.mark.parametrize("columns", [20, 150])
def test_a_lasso_meets_its_optimality_conditions_on_correlated_columns(columns):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 1)) + 0.05 * rng.normal(size=(120, columns))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x[:, :5] @ [3, -2, 4, 1, -3] + 0.1 * rng.normal(size=120))
    intercept, *slopes = estimates(regreport.fit(frame, target="y", method="lasso", lambda_=0.001))
    pulls, signs = (frame.y - intercept - x @ slopes) @ (x / x.std(axis=0)) / 120 / 0.001, np.sign(slopes)
    assert pulls[signs != 0] == approx(signs[signs != 0], rel=1e-6)
    assert np.abs(pulls[signs == 0]).max() <= 1


def test_a_tuned_lambda_gives_the_fit_that_naming_it_gives():
    tuned = regreport.fit(noisy(), target="rent", method="lasso")
    named = regreport.fit(noisy(), target="rent", method="lasso", lambda_=tuned.model.lambda_)
    assert estimates(tuned) == approx(estimates(named), rel=1e-7)
    assert by_name(tuned)["km"].p_value is None
    assert tuned.model.lambda_ > regreport.fit(noisy(), target="rent", method="lasso", choose="best").model.lambda_


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "mape", "target": "zeroed"}, "zero in 1 row"),
        ({"split": "60/30"}, "add up to 100"),
        ({"split": "60/40", "cv": 5}, "Choose one"),
        ({"cv": 61}, "at least 61 rows"),
        ({"window": "2/1"}, "needs --time"),
        ({"window": "60/1", "time": "km"}, "needs 61 times"),
        ({"window": "2/1", "time": "km", "period": "month"}, "needs dates"),
        ({"split_column": "zone"}, 'has "east"'),
        ({"method": "forward", "keep": "sise"}, 'Did you mean "size"'),
    ],
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        regreport.fit(rents().assign(zeroed=np.arange(60.0) ** 2), **{"target": "rent"} | options)


def test_compare_scores_each_method_as_fit_would_and_names_the_row_that_drives_it():
    model = ["-y", "Price", "-x", TEN, "--cv", "4", "--format", "json"]
    result = cli("compare", COROLLA, *model, "--methods", "plain,backward,lasso").json
    ranked = [each["metrics"]["rmse"] for each in result["methods"]]
    assert ranked == sorted(ranked) and result["methods"][-1]["method"] == "baseline"
    for each in result["methods"][:-1]:
        alone = cli("fit", COROLLA, *model, "--method", each["method"]).json
        assert each["metrics"]["rmse"] == approx(alone["validation"]["test"]["rmse"])
        assert each["kept"]["Age_08_04"] == 1
    assert "Row 82" in result["verdict"]["findings"][-1]["text"]


@pytest.mark.parametrize("has_validation", [True, False])
def test_compare_never_chooses_by_the_test_rows(tmp_path, has_validation):
    frame = parted(noisy()).replace({} if has_validation else {"validation": "train"})
    changed = frame.assign(rent=frame.rent.mask(frame.part == "test", frame.n0 * 9000))
    a, b = (
        cli("compare", saved(f, tmp_path), "-y", "rent", "--split-column", "part", "--format", "json").json
        for f in (frame, changed)
    )
    assert [m["difference"] for m in a["methods"]] == approx([m["difference"] for m in b["methods"]])
    assert a["recommended"] == b["recommended"] and a["test"]["rmse"] < b["test"]["rmse"]
    good = [m for m in a["methods"] if m["as_good_as_best"]]
    assert next(m for m in good if m["method"] == a["recommended"])["coefficients"] == min(
        m["coefficients"] for m in good
    )

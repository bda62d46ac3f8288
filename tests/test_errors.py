"""Which standard errors --se auto chooses, and that they are the right ones."""

import json
from unittest import mock

import msgspec
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.signal import lfilter
from support import ROOT, by_name, check_of, cli, notes, saved, small_blocks, statuses

import regreport

TARGETS = pd.read_csv(ROOT / "tests/reference/targets.csv")
TARGETS["few"] = np.searchsorted([1, 6, 20, 50, 110, 200], np.arange(len(TARGETS)) + 1, side="right")
TARGETS["late"] = (TARGETS.few > 4) * 1
CLUB = json.loads((ROOT / "tests/reference/clusters.json").read_text())


def agrees_with_club(case):
    coefficients = regreport.fit(TARGETS, **case["options"]).coefficients
    for key, tolerance in (("std_error", 1e-6), ("df", 1e-6), ("p_value", 1e-4)):
        assert [getattr(coefficients[j], key) for j in case["rows"]] == approx(case[key], rel=tolerance), key


@pytest.mark.parametrize("case", CLUB, ids=[" ".join(case["options"].values()) for case in CLUB])
def test_cr2_and_its_degrees_of_freedom_equal_clubsandwich(case):
    agrees_with_club(case)


@pytest.mark.parametrize("case", CLUB[:3])
def test_cr2_from_each_clusters_cross_products_is_the_same(case):
    with mock.patch("regreport.inference.clustered._ROWS_HELD", 0), small_blocks(3000, 900):
        agrees_with_club(case)


def grouped(n=400, groups=25, seed=0, label=lambda g: g * 7 % 101 + 100):
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.arange(n) % groups)
    x = rng.normal(size=groups)[group] + 0.3 * rng.normal(size=n)
    y = x + rng.normal(size=groups)[group] + rng.normal(size=n)
    return pd.DataFrame({"label": [label(g) for g in group], "x": x, "y": y})


def series(rho, n=200, seed=0):
    rng = np.random.default_rng(seed)
    x, errors = lfilter([1], [1, -rho], rng.normal(size=(2, n)))
    days = pd.date_range("2020-01-01", periods=n).strftime("%Y-%m-%d")
    return pd.DataFrame({"seen": days, "x": x, "y": x + errors}).sample(frac=1, random_state=0)


def errors_of(report):
    return [c.std_error for c in report.coefficients]


@pytest.mark.parametrize("label", [lambda g: g * 7 % 101 + 100, lambda g: f"secret{g}"])
def test_units_are_found_by_their_values_and_stay_out_of_the_report(label):
    frame = grouped(label=label)
    report = regreport.fit(frame, target="y", predictors="x")
    assert (report.model.se, report.model.cluster, report.validation.scheme) == ("cluster", "label", "cv")
    named = regreport.fit(frame, target="y", predictors="x", cluster="label")
    assert errors_of(report) == approx(errors_of(named)) and report.validation.test == named.validation.test
    assert check_of(report, "independence").handled and "secret" not in repr(msgspec.to_builtins(report))


def test_an_explicit_choice_ignores_the_rest_of_the_file():
    frame = grouped()
    plain, alone = (regreport.fit(f, target="y", predictors="x", se="classical") for f in (frame, frame[["x", "y"]]))
    assert (plain.coefficients, plain.validation) == (alone.coefficients, alone.validation)
    auto = regreport.fit(frame, target="y", predictors="x")
    assert [c.classical_std_error for c in auto.coefficients] == approx(errors_of(plain))
    assert [c.classical_p_value for c in auto.coefficients] == approx([c.p_value for c in plain.coefficients])


def test_a_quantity_is_no_unit():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"q7": rng.integers(20, 50, 600), "x": rng.normal(size=600)})
    frame["y"] = frame.x + np.sin(frame.q7 / 5) + rng.normal(size=600)
    assert regreport.fit(frame, target="y", predictors="x").model.cluster is None


def test_a_gap_in_a_found_column_costs_no_row():
    frame = grouped().astype({"label": float})
    frame.loc[:9, "label"] = np.nan
    report = regreport.fit(frame, target="y", predictors="x")
    assert (report.model.cluster, report.data.rows_used) == ("label", 400)


@pytest.mark.parametrize("label", [lambda g: g * 7, lambda g: f"u{g}"])
def test_pairs_are_found_among_more_rows_than_the_sample_holds(label):
    frame = grouped(90_000, 45_000, label=label).rename(columns={"label": "user_id"})
    assert regreport.fit(frame, target="y").model.cluster == "user_id"


def test_a_coefficient_that_rests_on_one_cluster_gets_no_interval():
    frame = grouped().assign(treated=lambda f: (f.label == 100) * 1)
    report = regreport.fit(frame, target="y", cluster="label")
    assert by_name(report)["treated"].ci_low is None and by_name(report)["x"].ci_low is not None
    assert "treated rests on one label" in notes(report)


def test_a_panel_with_dummies_is_clustered_if_its_errors_run_on():
    rng = np.random.default_rng(0)
    x, errors = lfilter([1], [1, -0.7], rng.normal(size=(2, 20, 15))).reshape(2, -1)
    frame = pd.DataFrame({"year": np.tile(np.arange(2000, 2015), 20), "firm": np.repeat(np.arange(20), 15), "x": x})
    assert regreport.fit(frame.assign(y=x + errors), formula="y ~ x + C(firm)").model.cluster == "firm"
    assert regreport.fit(frame.assign(y=x + rng.normal(size=300)), formula="y ~ x + C(firm)").model.cluster is None


def test_a_shuffled_series_is_tested_and_validated_in_time_order():
    frame = series(0.7)
    found, named = regreport.fit(frame, target="y"), regreport.fit(frame.sort_values("seen"), target="y", time="seen")
    for report in (found, named):
        assert (report.model.se, report.validation.scheme, report.validation.test.n) == ("hac", "expanding", 100)
    assert errors_of(found) == approx(errors_of(named)) and "2020-" not in repr(msgspec.to_builtins(found))
    ordered = frame.sort_values("seen")
    residuals = ordered.y - np.polyval(np.polyfit(ordered.x, ordered.y, 1), ordered.x)
    durbin_watson = check_of(found, "independence").tests["durbin_watson"].statistic
    assert durbin_watson == approx((np.diff(residuals) ** 2).sum() / (residuals**2).sum())


def test_wandering_series_get_no_claim_and_an_offer_of_differences(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = regreport.fit(saved(series(1), tmp_path), target="y")
    assert statuses(report)["independence"] == report.verdict.status == "fail"
    assert {(c.p_value, c.ci_low, c.classical_p_value) for c in report.coefficients} == {(None, None, None)}
    assert report.fit.f_p_value is None and "diff(y) ~ diff(x)" in str(report)


def test_bare_file_order_stays_out_of_the_verdict():
    report = regreport.fit(series(0, seed=1).drop(columns="seen").sort_values("y"), target="y")
    assert (statuses(report)["independence"], report.verdict.status, report.model.se) == ("warn", "pass", "classical")


def test_uneven_errors_get_hc3_and_do_not_pass_for_a_curve():
    failed = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = rng.lognormal(0, 0.6, 200)
        report = regreport.fit(pd.DataFrame({"x": x, "y": x + x * rng.normal(size=200)}), target="y")
        assert errors_of(report) == approx([c.hc3_std_error for c in report.coefficients])
        failed += statuses(report)["linearity"] == "fail"
    assert failed <= 2 and check_of(report, "constant_variance").handled
    curved = regreport.fit(pd.DataFrame({"x": x, "y": 2 * x**2 + x * rng.normal(size=200)}), target="y")
    assert statuses(curved)["linearity"] == "fail"


@pytest.mark.parametrize("target", ["size", "sold", "rating"])
def test_frequencies_give_the_report_of_the_expanded_file(target):
    table = TARGETS[["a", "g", target]].assign(Freq=TARGETS.k)
    long = table.loc[table.index.repeat(table.Freq)].drop(columns="Freq")
    with small_blocks(3000, 900):
        got, want = regreport.fit(table, target=target, weights="Freq"), regreport.fit(long, target=target)
    assert (got.model.weight_kind, got.fit.n, got.data.rows_used) == ("frequency", len(long), len(table))
    assert errors_of(got) == approx(errors_of(want), rel=1e-6) and got.fit.aic == approx(want.fit.aic)
    main = got.validation.test.main
    assert getattr(got.validation.test, main) == approx(getattr(want.validation.test, main))


@pytest.mark.parametrize("options", [{"target": "size"}, {"target": "sold"}, {"target": "claims", "family": "poisson"}])
def test_sampling_weights_do_not_depend_on_their_scale(options):
    small, large = (
        regreport.fit(TARGETS.assign(w=TARGETS.years * k), predictors="a,b", weights="w", **options) for k in (1, 3000)
    )
    assert (small.model.weight_kind, small.model.se) == ("sampling", "hc3") and statuses(small) == statuses(large)
    assert errors_of(small) == approx(errors_of(large), rel=1e-6)
    assert small.predict(TARGETS[:3]).iloc[:, -2].tolist() == approx(large.predict(TARGETS[:3]).iloc[:, -2].tolist())


def test_gaps_that_follow_the_target_fail_and_random_ones_do_not():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(500, 2)), columns=["x", "b"]).assign(y=lambda f: f.x + rng.normal(size=500))
    check = check_of(regreport.fit(frame.assign(b=frame.b.mask(frame.y > 1.5)), target="y"), "missing_data")
    assert check.status == "fail" and "gaps in b" in check.summary
    assert f"x is {np.polyfit(frame.x, frame.y, 1)[0]:.3f}"[:-1] in check.summary
    for lost in (rng.random(500) < 0.25, frame.x > 0.8):
        assert statuses(regreport.fit(frame.assign(b=frame.b.mask(lost)), target="y"))["missing_data"] == "pass"


def panel():
    rng = np.random.default_rng(0)
    months = pd.date_range("2020-01-31", periods=30, freq="ME").strftime("%Y-%m-%d")
    frame = pd.DataFrame({"shop": np.repeat(list("ABCD"), 30), "month": np.tile(months, 4), "x": rng.normal(size=120)})
    frame["y"] = rng.normal(size=120)
    frame.loc[[7, 50, 51], ["x", "y"]] = np.nan
    by_shop = frame.groupby("shop")
    frame = frame.assign(dy=by_shop.y.diff(), x2=by_shop.x.shift(2), y1=by_shop.y.shift())
    return frame.dropna(subset="x").sample(frac=1, random_state=0)


@pytest.mark.parametrize("options", [{}, {"time": "month", "cluster": "shop"}])
def test_lags_respect_units_and_gaps(options):
    got = regreport.fit(panel(), formula="diff(y) ~ lag(x, 2) + lag(y)", se="classical", **options)
    want = regreport.fit(panel(), formula="dy ~ x2 + y1", se="classical")
    assert [c.estimate for c in got.coefficients] == approx([c.estimate for c in want.coefficients])
    assert (got.fit.n, got.model.formula) == (want.fit.n, "diff(y) ~ lag(x, 2) + lag(y)")


def test_a_saved_model_with_lags_predicts_the_next_period(tmp_path):
    regreport.fit(panel(), formula="y ~ x + lag(y)").save(tmp_path / "m.json")
    report = regreport.load(tmp_path / "m.json")
    months = ["2024-01-31", "2024-02-29", "2024-04-30"]
    predicted = report.predict(pd.DataFrame({"shop": "Z", "month": months, "x": 1.0, "y": [2.0, None, 1.0]})).prediction
    assert predicted[1] == approx(np.dot([c.estimate for c in report.coefficients], [1, 1, 2]))
    assert predicted[[0, 2]].isna().all()


def test_lags_refuse_rows_that_share_a_time(tmp_path):
    done = cli("fit", saved(panel().drop(columns="shop"), tmp_path), "-f", "y ~ lag(x)")
    assert done.code == 2 and "one row for each month" in done.err


def monthly(rho, seed=0):
    frame = series(rho, 120, seed).sort_values("seen").drop(columns="seen")
    return frame.assign(year=2000 + np.arange(120) // 12, month=np.arange(120) % 12 + 1)


def test_a_year_and_a_month_are_one_time(tmp_path):
    frame = monthly(0.7)
    dated = frame.assign(date=pd.date_range("2000", periods=120, freq="MS")).drop(columns=["year", "month"])
    apart, joined = (
        regreport.fit(each, target="y", predictors="x") for each in (frame.sample(frac=1, random_state=0), dated)
    )
    assert apart.model.se == "hac" and errors_of(apart) == approx(errors_of(joined))
    for each in (frame, frame.assign(period=frame.year * 100 + frame.month).drop(columns=["year", "month"])):
        report = regreport.fit(each, formula="diff(y) ~ diff(x)")
        assert report.coefficients[1].estimate == approx(np.polyfit(np.diff(frame.x), np.diff(frame.y), 1)[0])
        assert report.predict(each).prediction.notna().sum() == 119


def test_two_groupings_that_cross_both_count():
    rng = np.random.default_rng(0)
    firm, year = np.repeat(np.arange(40), 15), np.tile(np.arange(15), 40)
    x, errors = (rng.normal(size=40)[firm] + rng.normal(size=15)[year] + rng.normal(size=600) for _ in range(2))
    frame = pd.DataFrame({"firm": firm, "year": 2000 + year, "x": x, "y": x + errors})
    found = regreport.fit(frame, target="y", predictors="x")
    one_way = [regreport.fit(frame, target="y", predictors="x", cluster=name) for name in ("firm", "year")]
    own = [errors_of(each)[1] ** 2 for each in one_way]
    assert errors_of(found)[1] ** 2 == approx(sum(own) - found.coefficients[1].hc3_std_error ** 2, rel=0.25)
    assert [statuses(each)["independence"] for each in one_way] == ["fail", "fail"]


def test_variance_that_changed_the_errors_is_never_called_too_small_to_matter():
    reports = (
        regreport.fit(
            series(0, 60, seed).drop(columns="seen").assign(y=lambda f: f.x + (f.y - f.x) * np.exp(f.x / 5)), target="y"
        )
        for seed in range(40)
    )
    robust = [each for each in reports if "vary in size" in each.model.se_reason]
    assert len(robust) > 5 and all(check_of(each, "constant_variance").handled for each in robust)

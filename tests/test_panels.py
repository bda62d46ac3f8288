"""Absorbed effects, two-way clusters and instruments."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from support import ROOT, agree, by_name, check_of, cli, estimates, notes, saved, small_blocks

import regreport
from regreport.checks.normality import _francia

PANEL = pd.read_csv(ROOT / "tests/reference/panel.csv")
ROWS = {"balanced": PANEL, "unbalanced": PANEL[PANEL.kept == 1]}
CASES = json.loads((ROOT / "tests/reference/panels.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['data']}-{list(case['options'].values())}")
def test_estimates_and_errors_equal_fixests_aers_and_sandwichs(case):
    agree(regreport.fit(ROWS[case["data"]], **case["options"]), {k: v for k, v in case.items() if k != "data"}, 6)


@settings(max_examples=6)
@given(st.integers(0, 999), st.sampled_from(["y", "count"]))
def test_absorbing_equals_dummies_in_any_blocks(tmp_path_factory, seed, target):
    frame = PANEL.sample(frac=0.8, random_state=seed).assign(count=lambda f: f["count"] + 1)
    options = {"se": "classical", "family": "linear" if target == "y" else "poisson"}
    with small_blocks(3000, 300):
        absorbed = regreport.fit(
            saved(frame, tmp_path_factory.mktemp("panel")), formula=f"{target} ~ x * g", absorb="id,year", **options
        )
    dummies = regreport.fit(frame, formula=f"{target} ~ x * g + C(id) + C(year)", **options)
    assert estimates(absorbed) == approx([by_name(dummies)[c.name].estimate for c in absorbed.coefficients])
    assert absorbed.predict(frame).prediction.to_numpy() == approx(dummies.predict(frame).prediction.to_numpy())
    own, theirs = (each.table("effects").estimate["x"] for each in (absorbed, dummies))
    assert own == approx(theirs, rel=1e-5) and absorbed.fit.deviance == approx(dummies.fit.deviance)


@pytest.mark.parametrize("split", [{}, {"fold_column": "fold"}])
def test_held_out_figures_equal_those_of_dummies(split):
    frame = PANEL.assign(fold=np.random.default_rng(0).integers(4, size=len(PANEL)))
    absorbed, dummies = (
        regreport.fit(frame, se="classical", **split, **model).validation
        for model in ({"formula": "y ~ x", "absorb": "id,year"}, {"formula": "y ~ x + C(id) + C(year)"})
    )
    assert (absorbed.test.rmse, absorbed.baseline.rmse) == approx((dummies.test.rmse, dummies.baseline.rmse))


@pytest.mark.parametrize("model", [{"absorb": "id,year"}, {"absorb": "id", "endogenous": "e", "instruments": "z1"}])
@pytest.mark.parametrize("target", ["y", "count"])
def test_one_split_reports_the_fit_of_its_training_rows(target, model):
    frame = PANEL.assign(part=np.where((PANEL.id + PANEL.year) % 4, "train", "test"), count=PANEL["count"] + 1)
    family = "poisson" if target == "count" and "endogenous" not in model else "linear"
    options = {"formula": f"{target} ~ x + e", "se": "classical", "family": family, **model}
    split, alone = (
        regreport.fit(frame, split_column="part", **options),
        regreport.fit(frame[frame.part == "train"], **options),
    )
    assert estimates(split) == approx(estimates(alone)) and split.fit.deviance == approx(alone.fit.deviance)


def test_singletons_are_counted_and_an_explained_predictor_is_named():
    frame = ROWS["unbalanced"].assign(cohort=lambda f: 1950 + f.id % 17, age=lambda f: f.year - f.cohort)
    report, alone = regreport.fit(frame, formula="y ~ x + cohort + age", absorb="id,year"), frame.id.value_counts() == 1
    assert report.data.rows_used == len(frame) - alone.sum() and f"{alone.sum()} rows alone" in notes(report)
    assert [c.estimate is None for c in report.coefficients] == [False, True, True]
    assert "explain cohort" in notes(report) and "explain age" in notes(report)
    assert f"id ({(~alone).sum()} levels) and year (8 levels)" in " ".join(str(report).split())
    assert report.table("importance").share.sum() == approx(report.fit.r2)


def test_the_square_of_an_explained_predictor_gives_it_no_effect():
    frame = PANEL.assign(age=lambda f: f.year - 1950 - f.id % 17, y=lambda f: f.y - 0.01 * f.age**2)
    report = regreport.fit(frame, formula="y ~ x + age + I(age^2)", absorb="id,year")
    assert [effect.name for effect in report.effects] == ["x"]


def test_cooks_distance_is_that_of_the_slopes():
    report = regreport.fit(PANEL, formula="y ~ x", absorb="id", se="classical")
    (slope,), top = report.coefficients, report.influence[0]
    without = regreport.fit(PANEL.drop(top.row - 2), formula="y ~ x", absorb="id").coefficients[0]
    # With one slope it is the squared move in standard errors, halved since the intercept counts.
    assert top.cooks_d == approx(((slope.estimate - without.estimate) / slope.std_error) ** 2 / 2, rel=0.1)


def test_a_saved_model_flags_an_unseen_level(tmp_path):
    regreport.fit(PANEL, formula="y ~ x", absorb="id,firm").save(tmp_path / "model.json")
    new = PANEL[:3].assign(id=[1, 999, 1], firm=["f1", "f1", "new"])
    found = regreport.load(tmp_path / "model.json").predict(new)
    assert (
        list(found.note)
        == ["", "unseen level of id (or dropped in the fit)", "unseen level of firm (or dropped in the fit)"]
        and found.upper.notna().sum() == 1
    )
    hidden = regreport.fit(PANEL, formula="y ~ x", absorb="id", no_row_data=True)
    with pytest.raises(regreport.InputError, match="no-row-data"):
        hidden.predict(new)


def test_more_text_levels_than_a_category_may_have():
    rng, unit = np.random.default_rng(0), np.arange(14_000) // 2
    frame = pd.DataFrame({"who": [f"p{i}" for i in unit], "x": rng.normal(size=14_000)})
    frame["y"] = frame.x + rng.normal(size=7000)[unit] + rng.normal(size=14_000)
    dx, dy = (frame[name].to_numpy()[::2] - frame[name].to_numpy()[1::2] for name in "xy")
    report = regreport.fit(frame, target="y", absorb="who")
    assert estimates(report) == approx([dx @ dy / (dx @ dx)]) and len(str(report).splitlines()) < 80
    assert report.predict(frame).residual.groupby(unit).sum().abs().max() < 1e-9


def chain(firms=400):
    """Each firm is linked to the next by one worker."""
    rng, worker = np.random.default_rng(0), np.arange(4 * firms) // 4
    frame = pd.DataFrame(
        {"worker": worker, "firm": worker + np.arange(4 * firms) % 4 // 2, "x": rng.normal(size=4 * firms)}
    )
    return frame.assign(x=frame.x + frame.firm / 10, y=lambda f: f.x + f.firm**0.5 + rng.normal(size=len(f)))


def test_a_badly_connected_panel_converges_or_is_refused(monkeypatch):
    frame = chain()
    cells = frame[["x", "y"]] - frame.groupby(["worker", "firm"])[["x", "y"]].transform("mean")
    assert estimates(regreport.fit(frame, target="y", absorb="worker,firm")) == approx(
        [cells.x @ cells.y / (cells.x @ cells.x)], rel=1e-9
    )
    for name in ("_FACTORED_LEVELS", "_FACTORED_LINKS", "_MOST_STEPS"):
        monkeypatch.setattr(f"regreport.engine.absorption.{name}", 1)
    with pytest.raises(regreport.InputError, match="did not converge"):
        regreport.fit(frame, target="y", absorb="worker,firm")


def test_a_suspect_rows_figures_are_those_of_the_command_without_it():
    frame = PANEL.copy()
    frame.loc[10, "x"] = 90
    (found,) = regreport.fit(frame, formula="y ~ x", absorb="id,year", cluster="id").sensitivity
    without = regreport.fit(
        frame, formula="y ~ x", absorb="id,year", cluster="id", exclude_rows=found.rows
    ).coefficients[0]
    assert found.rows == ("12",) and found.changes[0].estimate_without == approx(without.estimate)


def test_the_default_clusters_by_the_absorbed_column_whose_errors_are_related():
    rng, frame = np.random.default_rng(1), pd.DataFrame({"worker": np.arange(6000) // 6, "year": np.arange(6000) % 6})
    frame["firm"] = (frame.worker + (rng.random(6000) < 0.2) * rng.integers(40, size=6000)) % 40
    policy, shock = rng.normal(size=(2, 40, 6))[:, frame.firm, frame.year]
    frame = frame.assign(x=policy, y=policy + shock + rng.normal(size=6000))
    assert regreport.fit(frame, formula="y ~ x", absorb="worker,firm").model.cluster.startswith("firm")
    noise = [frame.assign(y=y) for y in rng.normal(size=(10, 6000))]
    # The test that picks another column is at 5%, so three false picks in ten have a chance of 1%.
    assert sum(regreport.fit(f, formula="y ~ x", absorb="worker,firm").model.cluster != "worker" for f in noise) < 3


def test_a_slope_that_differs_within_units_gets_an_offer_to_absorb():
    frame = PANEL.assign(y=PANEL.y - PANEL.e)[["id", "x", "y"]]
    report, within = regreport.fit(frame, target="y"), regreport.fit(frame, target="y", absorb="id").coefficients[0]
    assert f"{within.estimate:.3f}"[:4] in notes(report) and "--absorb id" in notes(report)
    assert report.effects[0].standing == "fragile"
    alike = frame.assign(x=np.random.default_rng(0).normal(size=60)[frame.id - 1] + PANEL.z1, y=lambda f: f.y + 3 * f.x)
    assert "--absorb" not in notes(regreport.fit(alike, target="y"))


def instrumented(strength, seed, n=300):
    z, other, shared, own = np.random.default_rng(seed).normal(size=(4, n))
    x = strength * z + shared + own / 3
    return pd.DataFrame(
        {"y": x + shared + np.random.default_rng([seed, 1]).normal(size=n) / 3, "x": x, "z": z, "other": other}
    )


def test_weak_instruments_get_anderson_and_rubins_interval():
    frame = instrumented(0.2, 3)
    report = regreport.fit(frame, formula="y ~ x", endogenous="x", instruments="z")
    x, check = by_name(report)["x"], check_of(report, "instruments")
    # At each end, the instrument is just significant in the regression of what the slope leaves.
    assert [stats.linregress(frame.z, frame.y - end * frame.x).pvalue for end in (x.ci_low, x.ci_high)] == approx(
        [0.05] * 2
    )
    assert x.p_value == approx(stats.linregress(frame.z, frame.y).pvalue) and check.handled
    assert (report.effects[0].ci_low, report.effects[0].ci_high) == approx((x.ci_low, x.ci_high))
    assert report.instruments.plain[0].estimate == approx(stats.linregress(frame.x, frame.y).slope)
    assert "You have assumed that z bears on y only through x" in " ".join(str(report).split())


def test_an_instrument_that_says_next_to_nothing_gives_no_interval():
    report = regreport.fit(instrumented(0.2, 3), formula="y ~ x", endogenous="x", instruments="other")
    assert (
        by_name(report)["x"].ci_low is None
        and report.verdict.status == "fail"
        and report.effects[0].standing == "unclear"
    )


def test_instruments_that_disagree_fail():
    frame = instrumented(1, 0).assign(x=lambda f: f.x + f.other, y=lambda f: f.y + 2 * f.other)
    assert (
        check_of(regreport.fit(frame, target="y", endogenous="x", instruments="z,other"), "instruments").status
        == "fail"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-f y~x+e --endogenous x,e --instruments z1", "at least 2 instruments"),
        ("-f y~x+e --endogenous e --instruments region --absorb id", "already explain region"),
        ("-f y~x+e --endogenous e --instruments x", "stays out of the model"),
        ("-f y~x --endogenous e --instruments z1", "formula does not have"),
        ("-f y~x --endogenous x", "need each other"),
        ("-f kept~x --absorb id", "--family linear or poisson"),
        ("-f y~x --absorb id --method lasso", "cannot go with"),
        ("-f y~x --absorb id --se hc3", "Use --se hc1"),
        ("-f y~x --absorb y", "target"),
        ("-f y~x --absorb z1,z2,e", "No rows are left"),
        ("-f y~x --cluster id,year,firm", "one column or two"),
    ],
)
def test_a_model_that_cannot_be_gets_a_clear_error(arguments, message):
    done = cli("fit", ROOT / "tests/reference/panel.csv", *arguments.split())
    assert done.code == 2 and message in done.err


def test_levels_that_no_rows_link_get_no_prediction():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"worker": np.arange(400) // 10, "x": rng.normal(size=400), "y": rng.normal(size=400)})
    frame["firm"] = frame.worker // 20 * 3 + rng.integers(3, size=400)
    report = regreport.fit(frame, formula="y ~ x", absorb="worker,firm")
    found = report.predict(pd.DataFrame({"worker": [0, 0, 39], "firm": [2, 3, 3], "x": 0.5}))
    assert found.prediction.isna().tolist() == [False, True, False] and "link" in found.note[1]


def test_cluster_can_be_repeated():
    done = cli(
        "fit",
        ROOT / "tests/reference/panel.csv",
        "-f",
        "y ~ x",
        "--cluster",
        "id",
        "--cluster",
        "year",
        "--format",
        "json",
    )
    assert done.json["model"]["cluster"] == "id,year"


def test_shapiro_francia_equals_nortests():
    # i <- 1:2000; x <- qnorm((i * 7919) %% 2003 / 2003) + 0.005 * (i %% 7)^2; nortest::sf.test(x + 0.015 * x^2)
    i = np.arange(1, 2001)
    x = stats.norm.ppf(i * 7919 % 2003 / 2003) + 0.005 * (i % 7) ** 2
    assert _francia(x + 0.015 * x**2) == approx((0.999439899132, 0.800271277909), rel=1e-7)


@pytest.mark.parametrize("slip", ["", " "])
def test_a_large_shuffled_panel_with_text_ids_equals_the_within_fit(tmp_path, slip):
    rng, unit = np.random.default_rng(0), np.arange(6000).repeat(3)
    frame = pd.DataFrame({"id": [f"w {i}" for i in unit], "x": rng.normal(size=18_000) + unit % 5})
    frame = frame.assign(y=2 * frame.x + unit % 7 + rng.exponential(size=18_000)).sample(frac=1, random_state=0)
    x, y = (frame[name] - frame.groupby("id")[name].transform("mean") for name in "xy")
    slope = x @ y / (x @ x)
    error = np.sqrt(((x * (y - slope * x)).groupby(frame.id).sum() ** 2).sum() * 6000 / 5999 * 17_999 / 17_998) / (
        x @ x
    )
    frame.loc[0, "id"] += slip
    with small_blocks(70_000, 8000):
        report = regreport.fit(saved(frame, tmp_path), target="y", absorb="id", cluster="id", se="hc1")
    assert (by_name(report)["x"].estimate, by_name(report)["x"].std_error) == approx((slope, error), rel=1e-9)
    assert report.model.absorbed == {"id": 6000}
    assert check_of(report, "normality").tests["shapiro_francia"].p_value < 1e-6


IDS = {
    "18 digits": lambda i: f"{10**17 + i}",
    "long only at the end": lambda i: f"{10**17 + i if i > 50 else i}",
    "leading zeros": lambda i: f"{'0' * (i % 2)}{i // 2}",
    "closing zeros": lambda i: f"{i // 2}.1{'0' * (i % 2)}",
    "a few letters": lambda i: f"{i}X" if i == 7 else f"{i}",
    "one like a code for missing": lambda i: "9999" if i == 7 else f"{i}",
}


@pytest.mark.parametrize("name", IDS)
def test_absorbed_ids_are_labels(tmp_path, name):
    path = saved(PANEL.assign(id=PANEL.id.map(IDS[name])), tmp_path)
    report, clean = (regreport.fit(data, formula="y ~ x", absorb="id,year") for data in (path, PANEL))
    assert (report.fit.n, report.model.absorbed) == (
        len(PANEL),
        {"id": PANEL.id.nunique(), "year": PANEL.year.nunique()},
    )
    assert list(report.predict(path).prediction) == approx(list(clean.predict(PANEL).prediction))


def test_ids_that_a_spreadsheet_rounded_get_a_warning(tmp_path):
    path = saved(PANEL.assign(id=PANEL.id.map(lambda i: f"{1.2345e17 + i * 1e12:.4E}")), tmp_path)
    assert "have lost digits" in notes(regreport.fit(path, formula="y ~ x", absorb="id"))


def long_panel(units, years):
    rng = np.random.default_rng(0)
    x, errors = rng.normal(size=(2, units, years)).cumsum(axis=2).reshape(2, -1)
    frame = pd.DataFrame({"a": np.arange(units).repeat(years), "b": np.tile(2000 + np.arange(years), units), "x": x})
    return frame.assign(y=x + errors + 5 * rng.normal(size=units).repeat(years))


def test_a_long_panel_is_clustered_by_its_units_and_not_its_years():
    assert regreport.fit(long_panel(5, 20), formula="y ~ x", absorb="a,b").model.cluster == "a"
    assert regreport.fit(long_panel(40, 8), formula="y ~ x", absorb="b").model.cluster == "a"
    report = regreport.fit(long_panel(2, 40), formula="y ~ x", absorb="a,b")
    assert (report.model.cluster, check_of(report, "independence").status) == ("b", "warn")


def test_counts_converge_where_only_a_zero_links_two_firms():
    rng, worker = np.random.default_rng(2), np.arange(2000).repeat(4)
    firm = worker // 20 + ((worker % 20 == 19) & (np.arange(8000) % 4 == 3) & (worker < 1980))
    frame = pd.DataFrame({"worker": worker, "firm": firm, "x": rng.normal(size=8000)})
    frame["n"] = rng.poisson(np.exp(0.3 * frame.x + rng.normal(size=2000)[worker]))
    options = {"formula": "n ~ x", "family": "poisson", "absorb": "worker,firm", "se": "hc1"}
    # A mover's one row in the next firm is fitted exactly, so it says nothing of the slope.
    stayers = frame[frame.firm == frame.worker // 20]
    assert estimates(regreport.fit(frame, **options)) == approx(estimates(regreport.fit(stayers, **options)), rel=1e-6)


def test_the_instruments_row_shows_the_test_that_failed(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 5)), columns=["y", "a", "b", "z1", "z2"])
    done = cli("fit", saved(frame, tmp_path), "-f", "y ~ a + b", "--endogenous", "a,b", "--instruments", "z1,z2")
    assert "Cragg–Donald F" in done.out and re.search(r"Instruments +First-stage F", done.out)


def test_absorbed_columns_are_not_called_left_out_nor_credited_to_the_predictors(tmp_path):
    x, y = (PANEL[name] - PANEL.groupby("id")[name].transform("mean") for name in "xy")
    text = " ".join(cli("fit", saved(PANEL, tmp_path), "-f", "y ~ x", "--absorb", "id").out.split())
    share = re.search(r"the predictors explain ([\d.]+)%", text)[1]
    assert float(share) == approx(100 * np.corrcoef(x, y)[0, 1] ** 2, abs=0.06)
    assert "Left out id" not in text

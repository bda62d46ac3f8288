"""What conclusions hang on, remedies, and the promise that a suggested command gives the figures stated."""

import json
import shlex
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import COROLLA, ROOT, TEN, by_name, check_of, cli, notes, rents, sales, saved

import regreport


def test_the_corolla_verdict_leads_with_row_82(corolla):
    first = corolla.verdict.findings[0]
    assert "row 82" in corolla.verdict.headline
    for figure in ("CC is 16000", "1300 to 2000", "p = 0.49", "p = 1.9e-14", "628.0", "3,346"):
        assert figure in first.text
    assert corolla.sensitivity[0].command.endswith("--exclude-rows 82")
    assert {"CC", "Fuel_Type[Diesel]"} <= set(corolla.influence[0].changes)
    assert corolla.data.rows_used == 1436


def test_the_corolla_advice_bends_age_and_is_not_credited_with_the_suspect_rows(corolla):
    advice, rows = corolla.recommendation, corolla.sensitivity[-1].rows
    assert "ns(Age_08_04, 3)" in advice.options["formula"] and "ns(CC" not in advice.command
    without = regreport.fit(COROLLA, target="Price", predictors=TEN, exclude_rows=rows, se="classical")
    assert advice.before == approx(without.validation.test.rmse)
    followed = regreport.fit(COROLLA, **advice.options)
    assert followed.recommendation is None and not followed.sensitivity
    assert followed.validation.test.rmse < advice.after < advice.before
    assert "Partial residuals for Age_08_04" in [plot.title for plot in corolla.plots]


def test_one_outlier_does_not_mask_the_next():
    frame = rents(200)
    frame.loc[[20, 90], "size"] = 900, 120
    assert regreport.fit(frame, target="rent").sensitivity[-1].rows == ("22", "92")


def awkward():
    frame = rents(300).assign(copy=lambda f: f.km + np.arange(300) % 7 * 300, day=range(300))
    frame["rent"] = np.exp(frame.rent / 2500 + np.sin(frame.day / 9) / 5)
    frame.loc[40, "size"] = 70
    return frame.rename(columns={"size": "it's `big`, (m²)", "km": "-km"})


def bent_sales():
    frame = sales(600)
    frame.loc[frame["size"] < 0, "sold"] = "Yes"
    frame.loc[frame.index[frame.sold == "Yes"][0], "km"] = 9e6
    return frame


REPORTS = {
    "corolla": (None, ["-y", "Price", "-x", TEN]),
    "all columns": (None, ["-y", "Price", "--drop", "Color", "--se", "hc1"]),
    "odd names": (awkward, ["-y", "rent", "--time", "day"]),
    "formula": (awkward, ["-f", "rent ~ `-km` * zone + `it's ``big``, (m²)` + copy", "--cv", "3"]),
    "logistic": (bent_sales, ["-y", "sold"]),
}


@pytest.mark.parametrize("name", REPORTS)
def test_every_suggested_command_gives_the_promised_figures(tmp_path, monkeypatch, name):
    make, options = REPORTS[name]
    path = saved(make(), tmp_path, "my data.csv") if make else shutil.copy(COROLLA, tmp_path)
    monkeypatch.chdir(tmp_path)

    def run(command):
        return cli(*shlex.split(command)[1:], "--format", "json").json

    report = cli("fit", path, *options, "--format", "json").json
    assert run(report["command"]) == report
    remedies = [(check["id"], remedy) for check in report["checks"] for remedy in check["remedies"]]
    assert remedies and report["sensitivity"]
    for check, remedy in remedies:
        tried = run(remedy["command"])
        if remedy["after"] is not None:
            assert tried["validation"]["test"][remedy["metric"]] == approx(remedy["after"])
            assert next(c["status"] for c in tried["checks"] if c["id"] == check) == remedy["status"]
    for sensitivity in report["sensitivity"]:
        refit = {c["name"]: c for c in run(sensitivity["command"])["coefficients"]}
        for change in sensitivity["changes"]:
            found = refit[change["name"]]
            assert (found["estimate"], found["p_value"]) == approx(
                (change["estimate_without"], change["p_value_without"])
            )
    promised = {each["command"] for each in (*report["sensitivity"], *(remedy for _, remedy in remedies))}
    assert {finding["command"] for finding in report["verdict"]["findings"]} <= {None, *promised}


def test_the_commands_that_compare_suggests_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = saved(rents(120).assign(fold=np.arange(120) % 3), tmp_path)
    result = cli("compare", path, "-y", "rent", "--fold-column", "fold", "--criterion", "aic", "--format", "json").json
    for each in result["methods"]:
        report = cli(*shlex.split(each["command"])[1:], "--format", "json").json
        assert report["model"]["method"] == each["method"].replace("baseline", "plain")
        assert "fold" not in report["model"]["formula"]


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_a_command_that_the_terminal_wraps_can_be_pasted(tmp_path):
    names = {"size": "a very long name, it's " * 4 + "end", "km": "$(touch ran) `touch ran` " + "k" * 60}
    path = saved(awkward().set_axis(["rent", *names.values(), "zone", "copy", "day"], axis=1), tmp_path)
    options = ["fit", path, "-y", "rent", "-x", names["size"], "-x", names["km"]]
    first = cli(*options, "--format", "json").json["recommendation"]["command"]
    text = cli(*options).out
    lines = text[text.index("regreport fit") :].splitlines()
    pasted = "\n".join(lines[: next(i for i, line in enumerate(lines) if not line.endswith("\\")) + 1])
    echoed = subprocess.run(["sh", "-c", "printf '%s\\n' " + pasted], capture_output=True, text=True, cwd=tmp_path)
    assert echoed.stdout.splitlines() == shlex.split(first) and not (tmp_path / "ran").exists()


def test_remedies_on_large_data_are_tried_on_a_sample_and_say_so():
    frame = rents(25_000).assign(rent=lambda f: f.rent + 200 * f["size"] ** 2)
    report = regreport.fit(frame, target="rent")
    best = check_of(report, "linearity").remedies[0]
    assert (best.description, best.status, best.on_sample) == ("a spline of size", "pass", True)
    assert "on a sample of" in report.recommendation.summary


def test_a_log_target_reads_in_percent_and_predicts_in_its_own_units():
    frame = rents(300).assign(rent=lambda f: np.exp(f.rent / 800))
    report = regreport.fit(frame, formula="log(rent) ~ size + km")
    x = np.column_stack([np.ones(300), frame[["size", "km"]]])
    fitted = x @ np.linalg.lstsq(x, np.log(frame.rent))[0]
    smeared = np.exp(fitted) * np.exp(np.log(frame.rent) - fitted).mean()
    assert report.predict(frame).prediction.to_numpy() == approx(smeared)
    assert report.validation.train.mae == approx(np.abs(frame.rent - smeared).mean())
    assert f"a rent {100 * np.expm1(by_name(report)['size'].estimate):.0f}% higher" in by_name(report)["size"].sentence


def uniform(n, seed, make):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(1, 10, (n, 3)), columns=list("xab"))
    return frame.assign(y=make(frame, rng))


SHAPES = {
    "y ~ . + x:a": lambda f, rng: f.x * f.a / 3 + rng.normal(size=len(f)),
    "y ~ . - x + log(x)": lambda f, rng: 10 * np.log(f.x) + f.a + rng.normal(size=len(f)),
    "log(y) ~ .": lambda f, rng: np.exp(0.3 * f.x + 0.1 * f.a + 0.3 * rng.normal(size=len(f))),
}


@pytest.mark.parametrize("formula", SHAPES)
def test_the_search_finds_the_true_model_and_then_ends(formula):
    advice = regreport.fit(frame := uniform(300, 1, SHAPES[formula]), target="y").recommendation
    assert advice.options == {"formula": formula} and advice.after < advice.before
    followed = regreport.fit(frame, **advice.options)
    assert followed.recommendation is None and followed.verdict.headline == "No problem found by these checks."


@pytest.mark.parametrize("method", ["lasso", "backward", "mae"])
def test_the_search_works_after_other_methods(method):
    advice = regreport.fit(uniform(300, 1, SHAPES["y ~ . + x:a"]), target="y", method=method).recommendation
    assert advice.options == {"formula": "y ~ . + x:a", "method": method}


def test_a_test_part_chooses_nothing():
    frame = uniform(400, 2, lambda f, rng: f.x + rng.normal(size=400)).assign(part=["train", "test"] * 200)
    frame.loc[frame.part == "test", "y"] += frame.x * frame.a
    assert regreport.fit(frame, target="y", split_column="part").recommendation is None


def test_overdispersed_counts_get_their_family():
    frame = uniform(300, 3, lambda f, rng: rng.negative_binomial(2, 2 / (2 + np.exp(0.3 * f.x))))
    assert regreport.fit(frame, target="y").recommendation.options["family"] == "negative-binomial"


def test_rows_that_hide_each_other_are_named_at_once_and_long_tails_are_not():
    frame = uniform(80, 4, lambda f, rng: f.x + rng.normal(size=80))
    frame.loc[:7, ["x", "y"]] = np.column_stack([np.linspace(24, 25, 8), np.linspace(3, 4, 8)])
    assert sorted(map(int, regreport.fit(frame, target="y").sensitivity[-1].rows)) == list(range(2, 10))
    tailed = [
        regreport.fit(uniform(500, s, lambda f, rng: f.x + rng.standard_t(3, 500)), target="y") for s in range(10)
    ]
    assert sum(bool(each.sensitivity) for each in tailed) <= 1
    assert sum("--method robust" in " ".join(str(each).replace("\\\n", "").split()) for each in tailed) >= 7


def test_a_target_in_another_form_is_leakage():
    frame = uniform(100, 5, lambda f, rng: ((f.x + f.a) / 2).round(2))
    report = regreport.fit(frame, target="y")
    assert check_of(report, "leakage").status == "fail" and "x and a" in report.verdict.findings[0].text
    assert report.recommendation.options["drop"] == ["x", "a"]
    assert check_of(regreport.fit(frame.assign(y=frame.y + frame.b / 9 % 0.3), target="y"), "leakage").status == "pass"


def test_numbers_that_label_groups_get_no_slope_but_a_sorted_dose_does():
    frame = uniform(240, 6, lambda f, rng: f.x + rng.normal(size=240)).assign(q=np.repeat(np.arange(20) * 3, 12))
    labelled = frame.assign(y=frame.y + np.repeat(np.random.default_rng(0).normal(0, 2, 20), 12))
    assert regreport.fit(labelled, target="y").model.cluster == "q"
    assert "q" in by_name(regreport.fit(frame.assign(y=frame.y + frame.q / 10), target="y"))


def test_a_pile_at_a_ceiling_is_pointed_out():
    frame = uniform(300, 7, lambda f, rng: np.minimum(f.x + rng.normal(size=300), 8))
    assert "piles up at a ceiling of 8" in notes(regreport.fit(frame, target="y"))


def test_the_verdict_has_at_most_five_findings_with_the_worst_first():
    frame = awkward().assign(gappy=lambda f: f.day.where(f.rent < f.rent.quantile(0.8)) % 5)
    statuses = [finding.status for finding in regreport.fit(frame, target="rent").verdict.findings]
    assert len(statuses) == 5 and statuses[:3] == sorted(statuses[:3]) and statuses[0] == "fail"


ROBUST = json.loads((ROOT / "tests/reference/robust.json").read_text())


@pytest.mark.parametrize("case", ROBUST, ids=[case["formula"] for case in ROBUST])
def test_a_robust_fit_agrees_with_lmrob(case):
    frame = pd.read_csv(ROOT / "tests/reference/targets.csv")
    frame.loc[:19, ["a", "size"]] += np.array([60, -15])
    report = regreport.fit(frame, formula=case["formula"], method="robust")
    gaps = (np.array([c.estimate for c in report.coefficients]) - case["estimate"]) / case["std_error"]
    assert np.abs(gaps).max() < 0.1 and list(map(int, report.model.rows_set_aside)) == case["set_aside"]
    # With skewed errors the two differ, since lmrob takes the scale's share from its first stage's residuals.
    if case["formula"].startswith("size"):
        assert [c.std_error for c in report.coefficients] == approx(case["std_error"], rel=0.05)


def test_bands_and_ratios_of_the_target_are_leakage_but_a_strong_group_is_not():
    frame = uniform(200, 8, lambda f, rng: 50 * np.exp(f.x / 5 + rng.normal(size=200) / 3))
    for leak in (pd.qcut(frame.y, 4, list("pqrs")).astype(str), (frame.y / frame.a).round(2)):
        assert check_of(regreport.fit(frame.assign(leak=leak), target="y"), "leakage").status == "fail"
    apart = frame.assign(g=np.resize(["p", "q"], 200), y=frame.y + np.resize([0, 2000], 200))
    assert check_of(regreport.fit(apart, target="y", predictors="x,g"), "leakage").status == "pass"

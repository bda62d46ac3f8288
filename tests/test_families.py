"""One contract for every family. The expected numbers come from R, through tests/reference/make_families.R."""

import contextlib
import json
import re
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import ROOT, agree, cli, estimates, saved, small_blocks

import regreport
from regreport.commands.diff import diff
from regreport.families import FamilyName

PATH = ROOT / "tests/reference/targets.csv"
TABLE = pd.read_csv(PATH)
NEW = TABLE.head().assign(a=[5, *TABLE.a[1:4], 95])
EXPECTED = json.loads((ROOT / "tests/reference/families.json").read_text())
USUAL = {case["options"]["family"]: case["options"] for case in reversed(EXPECTED["fitted"])}
every_family = pytest.mark.parametrize("family", get_args(FamilyName))


def cases(kind):
    return pytest.mark.parametrize(
        "case", EXPECTED[kind], ids=lambda case: " ".join(map(str, case["options"].values()))
    )


@cases("fitted")
@pytest.mark.parametrize("in_blocks", [False, True])
def test_fit_save_load_and_predict_equal_r(tmp_path, case, in_blocks):
    with small_blocks(6000, 1500) if in_blocks else contextlib.nullcontext():
        regreport.fit(PATH, **case["options"]).save(tmp_path / "model.json")
    report = regreport.load(tmp_path / "model.json")
    assert report.fit.converged
    agree(report, case, 5)
    found = report.predict(NEW).filter(regex="^(prediction|probability)").to_numpy().ravel()
    assert found == approx(np.array(case["predicted"], float), rel=1e-5, nan_ok=True)
    assert estimates(regreport.fit(PATH, **case["options"] | {"formula": report.model.formula})) == approx(
        estimates(report)
    )


@cases("compared")
def test_robust_errors_penalties_and_held_out_figures_equal_r(case):
    agree(regreport.fit(PATH, **case["options"]), case, 5)


@cases("selected")
def test_selection_ends_where_step_does(case):
    assert list(regreport.fit(PATH, **case["options"]).selection.chosen) == case["chosen"]


# What may be said only of these families.
OWN_WORDS = {
    "least squares|Shapiro|Durbin|QQ|Adjusted R|Sum of squares|log of the target": {"linear"},
    "[Oo]dds": {"logistic", "ordinal", "multinomial"},
    "AUC|ROC|Hosmer|threshold": {"logistic", "probit"},
    "[Rr]ate ratio|Rootogram|Poisson|counts": {"poisson", "negative-binomial"},
    "RMSE": {"linear", "poisson", "negative-binomial", "gamma"},
    "[Ll]og loss|Brier": {"logistic", "probit", "ordinal", "multinomial"},
    "probit": {"probit"},
    "θ": {"negative-binomial"},
    "Proportional|cut\\b(?!-off)": {"ordinal"},
}


@every_family
def test_each_view_says_what_is_true_of_the_family_and_no_more(tmp_path, family):
    report = regreport.fit(PATH, **USUAL[family] | {"se": None})
    report.save(*(paths := [tmp_path / f"report.{end}" for end in ("html", "md", "csv", "xml")]))
    page = re.sub(r"<(style|script).*?</\1>|<[^>]+>", " ", paths[0].read_text(), flags=re.DOTALL)
    assert {words for words in OWN_WORDS if re.search(words, page)} == {
        w for w, own in OWN_WORDS.items() if family in own
    }
    assert report.verdict.status != "fail"
    for text in (page, str(report), paths[1].read_text(), paths[2].read_text()):
        assert report.coefficients[-1].name in text and not re.search(r"\b(nan|None|inf)\b", text)


@every_family
def test_groups_rules_and_drift_work(family):
    options = USUAL[family] | {"require": ["coef[*].p_value <= 1", "term[g].p_value < 0.5", "check[*] != skipped"]}
    groups = regreport.fit(TABLE.assign(half=TABLE.index % 2), by="half", **options)
    halves = [regreport.fit(TABLE[i::2], **options) for i in (0, 1)]
    assert groups.passed and estimates(groups["1"]) == approx(estimates(halves[1]))
    assert not diff(*halves, gate=True).drifted
    assert diff(regreport.fit(TABLE, **options), regreport.fit(TABLE.assign(a=100 - TABLE.a), **options)).drifted


@every_family
def test_leaving_one_out_is_close_to_the_real_thing(family):
    quick, real = (regreport.fit(TABLE[:100], **USUAL[family], **how).validation for how in ({}, {"cv": 100}))
    train, step, refit = (getattr(metrics, quick.train.main) for metrics in (quick.train, quick.test, real.test))
    assert step - train == approx(refit - train, rel=0.15)


@every_family
def test_compare_runs_the_methods_that_suit(tmp_path, family):
    options = [word for key, value in USUAL[family].items() if key != "se" for word in (f"--{key}", value)]
    result = cli("compare", saved(TABLE[:150], tmp_path), *options, "--cv", 2, "--format", "json").json
    methods = {each["method"] for each in result["methods"]}
    assert ("lasso" in methods, "mae" in methods) == (family not in ("ordinal", "multinomial"), family == "linear")
    assert {"plain", "stepwise", "baseline"} <= methods and result["recommended"] != "baseline"

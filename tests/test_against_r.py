"""Every expected number here comes from R, through tests/reference/make_reference.R."""

import contextlib
import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import ROOT, agree, close, small_blocks, statuses

import regreport

EXPECTED = json.loads((ROOT / "tests/reference/expected.json").read_text())


def cases(kind):
    names = [
        f"{case['file'].rpartition('/')[2]} {' '.join(map(str, case['options'].values()))[-60:]}"
        for case in EXPECTED[kind]
    ]
    return pytest.mark.parametrize("case", EXPECTED[kind], ids=names)


def fitted(case):
    return regreport.fit(ROOT / case["file"], **{"se": "classical", **case["options"]})


@pytest.fixture(params=["whole", "in blocks"])
def blocks(request):
    with small_blocks(3000, 900) if request.param == "in blocks" else contextlib.nullcontext():
        yield


@cases("linear")
def test_linear_fits_and_checks_equal_lm_car_and_lmtest(case, blocks):
    agree(fitted(case), case, 7)


@cases("robust")
def test_robust_errors_equal_sandwich(case, blocks):
    agree(fitted(case), case, 7 if case["options"]["formula"][0] != "s" else 6)


@cases("logistic")
def test_logistic_fits_equal_glm_car_and_proc(case):
    agree(fitted(case), case, 6)


@cases("firth")
def test_separated_fits_equal_brglm2(case):
    report = fitted(case)
    assert statuses(report)["separation"] == "fail"
    assert "Firth" in report.model.estimator
    agree(report, case, 6)


@cases("penalised")
def test_penalised_fits_equal_glmnet(case):
    agree(fitted(case), case, 5)


@cases("absolute")
def test_absolute_loss_fits_equal_quantreg(case):
    report = fitted(case)
    frame = pd.read_csv(ROOT / case["file"])
    errors = (frame[report.model.target] - report.predict(frame).prediction).abs()
    least = errors.mean() if case["options"]["method"] == "mae" else 100 * (errors / frame[report.model.target]).mean()
    assert least == approx(case["least"], rel=1e-10)
    agree(report, case, 7)


@cases("selection")
def test_selection_paths_equal_step_add1_and_drop1(case):
    steps = fitted(case).selection.steps
    assert case["steps"]["term"]
    assert {key: [getattr(step, key) for step in steps] for key in case["steps"]} == close(case["steps"], 7)


@cases("predicted")
def test_intervals_equal_predict_lm(case):
    report, new = fitted(case), pd.read_csv(ROOT / case["file"]).head()
    for interval in ("prediction", "mean"):
        found = report.predict(new, interval)[["prediction", "lower", "upper"]].to_numpy().T
        assert found == approx(np.array(list(case[interval].values())), rel=1e-7)


@cases("cross_validated")
def test_cross_validation_equals_refitting_each_fold(case, blocks):
    agree(fitted(case), case, 7)

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from support import by_name, check_of, cli, estimates, least_squares, sales, saved, small_blocks, statuses

import regreport
from regreport import InputError

SALES = sales()


def relabelled(no, yes):
    return SALES.assign(sold=SALES.sold.map({"No": no, "Yes": yes}))


@pytest.mark.parametrize(
    ("no", "yes"),
    [
        (0, 1),
        (1, 2),
        (False, True),
        ("n", "y"),
        ("-", "+"),
        ("cat", "dog"),
        ("Not bought", "Bought"),
        ("unsold", "TRUE"),
    ],
)
def test_the_event_is_the_positive_word_or_the_later_label(no, yes):
    report = regreport.fit(relabelled(no, yes), target="sold")
    assert (report.model.family, report.model.event) == ("logistic", str(yes))
    assert estimates(report) == approx(estimates(regreport.fit(SALES, target="sold")))


def test_the_event_and_the_family_can_be_chosen():
    usual, flipped = (regreport.fit(SALES, target="sold", event=event) for event in (None, "no"))
    assert estimates(flipped) == approx([-value for value in estimates(usual)])
    linear = regreport.fit(SALES, target="sold", family="linear")
    assert estimates(linear) == approx(least_squares(relabelled(0, 1), "sold"))


def test_a_gap_mark_is_no_third_outcome():
    report = regreport.fit(SALES.assign(sold=SALES.sold.mask(SALES.index < 5, "NA")), target="sold")
    assert report.data.rows_used == 295


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "zone", "family": "logistic"}, "has 3"),
        ({"target": "km", "family": "logistic"}, "2 values"),
        ({"target": "sold", "method": "mae"}, "does not suit the logistic model"),
    ],
)
def test_a_target_that_does_not_suit_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        regreport.fit(SALES, **options)


def test_marginal_effects_equal_statsmodels():
    x = SALES[["size", "km"]].assign(west=(SALES.zone == "west") * 1.0)
    expected = sm.Logit(SALES.sold == "Yes", sm.add_constant(x)).fit(disp=0).get_margeff(dummy=True).margeff
    report = regreport.fit(x.assign(sold=SALES.sold), target="sold", categorical="west")
    assert [c.marginal_effect for c in report.coefficients[1:]] == approx(100 * expected)
    assert by_name(report)["size"].odds_ratio == approx(np.exp(by_name(report)["size"].estimate))


def test_one_step_leave_one_out_is_close_to_the_real_thing():
    quick, real = (regreport.fit(SALES[:150], target="sold", **how) for how in ({}, {"cv": 150}))
    assert quick.validation.scheme == "one-step-loo"
    assert quick.validation.test.log_loss == approx(real.validation.test.log_loss, rel=0.01)


def test_random_splits_are_stratified_and_the_threshold_moves_the_table():
    report = regreport.fit(SALES, target="sold", split="70/30", repeats=4, threshold=0.2)
    events = {s.test.confusion.true_positive + s.test.confusion.false_negative for s in report.validation.splits}
    assert len(events) == 1 and events.pop() == approx(0.3 * (SALES.sold == "Yes").sum(), abs=1)
    flagged = report.predict(SALES).probability >= 0.2
    table = regreport.fit(SALES, target="sold", threshold=0.2).validation.train.confusion
    assert table.true_positive + table.false_positive == flagged.sum()


def test_blocks_and_aliased_columns_change_nothing(tmp_path):
    path = saved(SALES.assign(miles=SALES.km * 0.625), tmp_path)
    with small_blocks(700, 200, memory=0):
        pieces = regreport.fit(path, target="sold")
    whole = regreport.fit(SALES, target="sold")
    assert estimates(pieces) == [*map(approx, estimates(whole)), None]
    assert [t.statistic for t in pieces.terms[:-1]] == approx([t.statistic for t in whole.terms])


SEPARATED = {
    "where zone is west": SALES.sold.mask(SALES.zone == "west", "No"),
    "where zone is east": SALES.sold.mask(SALES.zone == "east", "Yes"),
    "size alone": SALES["size"] > 1.5,
    "(size and km|km and size) together": SALES["size"] > SALES.km / 30_000,
}


@pytest.mark.parametrize("cause", SEPARATED)
def test_separation_is_named_and_gets_finite_estimates(cause):
    report = regreport.fit(SALES.assign(sold=SEPARATED[cause]), target="sold")
    assert statuses(report)["separation"] == "fail"
    assert re.search(cause, check_of(report, "separation").summary)
    assert all(abs(c.standardized) < 100 and c.std_error < 100 for c in report.coefficients[1:])


def test_quasi_separation_by_a_number_is_found_in_many_rows():
    frame = sales(20_000).assign(flag=lambda f: ((f.index % 4000 == 0) & (f.sold == "Yes")) * 2.5)
    assert "flag alone" in check_of(regreport.fit(frame, target="sold"), "separation").summary


def test_strong_but_overlapping_predictors_are_not_separation():
    frame = SALES.assign(sold=SALES["size"] + np.random.default_rng(7).logistic(0, 0.1, 300) > 1.5)
    assert statuses(regreport.fit(frame, target="sold", predictors="size"))["separation"] == "pass"


@pytest.mark.parametrize("method", ["forward", "backward", "stepwise"])
def test_selection_keeps_a_separating_predictor(method):
    report = regreport.fit(SALES.assign(sold=SEPARATED["size alone"]), target="sold", method=method)
    assert report.selection.chosen == ("size",)


def test_the_page_says_nothing_that_is_true_only_of_linear_models(tmp_path):
    assert cli("fit", saved(SALES, tmp_path), "-y", "sold", "-o", tmp_path / "page.html").code == 0
    page = (tmp_path / "page.html").read_text()
    assert "Calibration curve" in page and "ROC curve" in page
    assert not re.findall("Shapiro|Breusch–Pagan|Durbin|RMSE|least squares|Adjusted R|Sum of squares|QQ", page)


def test_compare_ranks_by_any_metric(tmp_path):
    result = cli(
        "compare",
        saved(SALES, tmp_path),
        "-y",
        "sold",
        "--metric",
        "auc",
        "--methods",
        "plain,forward,ridge",
        "--format",
        "json",
    ).json
    ranked = [each["metrics"]["auc"] for each in result["methods"]]
    assert ranked == sorted(ranked, reverse=True) and ranked[0] > 0.75


def test_a_large_completely_separated_fit_converges_and_names_the_cause():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 8)), columns=list("abcdefgh"))
    report = regreport.fit(frame.assign(y=frame.a + frame.b > 0.2), target="y")
    summary = next(check.summary for check in report.checks if check.id == "separation")
    assert report.fit.converged and ("a and b together" in summary or "b and a together" in summary)


def test_firths_estimate_for_a_rare_level_of_a_rare_event_adds_a_half_to_each_cell():
    rows = np.arange(20_000)
    report = regreport.fit(pd.DataFrame({"d": 1 * (rows < 6), "y": 1 * (rows < 66)}), formula="y ~ d")
    assert report.fit.converged and report.coefficients[1].estimate == approx(np.log(6.5 / 0.5 / (60.5 / 19_934.5)))

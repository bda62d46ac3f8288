"""Targets with several labels: their order, their slips, and the models of them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import by_name, check_of, estimates, sales, statuses

import regreport
from regreport import InputError


def rated(labels=("low", "mid", "high"), n=400, seed=0, spread=0.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "g": rng.choice(list("pqr"), n)})
    latent = frame.x + 0.7 * (frame.g == "q") + rng.logistic(size=n) * np.exp(spread * frame.z)
    return frame.assign(y=np.array(labels)[np.searchsorted(np.linspace(-1.5, 1.5, len(labels) - 1), latent)])


RATED = rated()


@pytest.mark.parametrize(
    "labels",
    [
        ("Low", "Medium", "High"),
        ("Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"),
        ("very dissatisfied", "somewhat dissatisfied", "somewhat satisfied", "very satisfied"),
        ("None", "Mild", "Moderate", "Severe"),
        ("Never", "Rarely", "Sometimes", "Often", "Always"),
        ("5 - Poor", "4 - Fair", "3 - Good", "2 - Very good"),
        ("under 18", "18-24", "25-100", "over 100"),
        ("0", "1", "2", "3+"),
    ],
)
def test_a_usual_scale_gives_its_order(labels):
    model = regreport.fit(rated(labels), target="y").model
    assert (model.family, model.classes) == ("ordinal", labels)


@pytest.mark.parametrize(
    "labels", [("A", "B", "C"), ("1 - Married", "2 - Single", "3 - Widowed"), ("low", "high", "other")]
)
def test_other_labels_are_given_no_order(labels):
    assert regreport.fit(rated(labels), target="y").model.family == "multinomial"
    with pytest.raises(InputError, match="--order"):
        regreport.fit(rated(labels), target="y", family="ordinal")


def test_an_order_can_be_given_or_come_with_the_column(tmp_path):
    frame, order = rated(("C", "A, or so", "B")), ["C", "A, or so", "B"]
    ordered = frame.assign(y=pd.Categorical(frame.y, [*order, "unused"], ordered=True))
    ordered.to_parquet(tmp_path / "data.parquet")
    for data, given in (
        (frame, "y=c,A, or so,B"),
        (frame, {"y": order}),
        (ordered, None),
        (tmp_path / "data.parquet", None),
    ):
        report = regreport.fit(data, target="y", order=given)
        assert list(by_name(report))[:2] == ["C|A, or so", "A, or so|B"]
        assert estimates(report) == approx(estimates(regreport.fit(RATED, target="y")))


def test_numbers_stay_linear_unless_asked_and_then_go_by_value():
    frame = rated((2, 9, 10))
    assert regreport.fit(frame, target="y").model.family == "linear"
    report = regreport.fit(frame, target="y", family="ordinal")
    assert report.model.classes == ("2", "9", "10")
    assert set(report.predict(frame)["class"]) == {"2", "9", "10"}


def test_an_order_also_sets_a_predictors_levels():
    assert list(by_name(regreport.fit(RATED, formula="x ~ y", order="y=low,mid,high")))[1:] == ["y[mid]", "y[high]"]


def test_the_reference_class_can_be_chosen():
    frame = rated(("bus", "car", "van"))
    usual, van = (regreport.fit(frame, target="y", reference=given) for given in (None, "y=van"))
    assert by_name(van)["bus: x"].estimate == approx(-by_name(usual)["van: x"].estimate)
    pd.testing.assert_frame_equal(usual.predict(frame), van.predict(frame), check_like=True)


@pytest.mark.parametrize("se", ["classical", "hc1", "hc3", "hac"])
@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_with_two_classes_both_models_are_the_logistic_one(family, se):
    found, expected = (
        regreport.fit(sales(), target="sold", family=f, se=se, order="sold=No,Yes") for f in (family, "logistic")
    )
    for key in ("std_error", "p_value"):
        assert [getattr(c, key) for c in found.coefficients] == approx([getattr(c, key) for c in expected.coefficients])
    assert found.validation.test.log_loss == approx(expected.validation.test.log_loss)
    assert [row.cooks_d for row in found.influence] == approx([row.cooks_d for row in expected.influence])
    bends = [check_of(report, "linearity").tests["curvature[km]"].statistic for report in (found, expected)]
    assert bends[0] == approx(bends[1], rel=1e-5)


def test_predictions_and_the_confusion_table_agree():
    report = regreport.fit(RATED, target="y")
    found = report.predict(RATED)
    assert list(found) == ["probability[low]", "probability[mid]", "probability[high]", "class", "note"]
    assert found.iloc[:, :3].sum(axis=1).to_numpy() == approx(1)
    table = pd.crosstab(RATED.y, found["class"]).reindex(index=report.model.classes, columns=report.model.classes)
    assert report.validation.train.confusion_table == tuple(map(tuple, table.fillna(0).to_numpy()))
    assert "Predicted mid" in report._repr_html_()


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (("No", "Yes"), {}, '"Mabye" \\(rows 5 and 9\\)'),
        (("low", "mid", "high"), {}, '"Mabye" \\(rows 5 and 9\\)'),
        (("a", "b", "c"), {"order": "y=a,b,c"}, 'no place to "Mabye" \\(rows 5 and 9\\)'),
        ([f"name{i}" for i in range(300)], {}, "at most 30. The rarest are .*row"),
    ],
)
def test_a_stray_label_or_too_many_are_refused_with_their_rows(labels, options, message):
    frame = rated(labels).assign(y=lambda f: f.y.mask(f.index.isin([3, 7]), "Mabye"))
    with pytest.raises(InputError, match=message):
        regreport.fit(frame, target="y", **options)


@pytest.mark.parametrize("cure", [{"exclude_rows": 5}, {"na": "Mabye"}])
def test_without_its_stray_label_a_target_is_binary_again(cure):
    frame = sales().assign(sold=lambda f: f.sold.mask(f.index == 3, "Mabye"))
    report = regreport.fit(frame, target="sold", **cure)
    assert (report.model.family, report.model.event, report.model.non_event) == ("logistic", "Yes", "No")


def test_a_penalty_is_refused_with_the_methods_that_suit():
    with pytest.raises(InputError, match="Use plain, forward, backward or stepwise"):
        regreport.fit(RATED, target="y", method="lasso")


@pytest.mark.parametrize(
    ("family", "labels", "cause"),
    [
        ("multinomial", RATED.y.mask((RATED.g == "r") & (RATED.y == "mid"), "low"), "y is never mid where g is r"),
        ("ordinal", RATED.y.mask(RATED.g == "p", "high"), "y is always high where g is p"),
        ("multinomial", np.where(RATED.x > 1, "high", RATED.y.replace("high", "mid")), "x alone"),
        ("ordinal", np.array(["low", "mid", "high"])[np.searchsorted([-0.5, 0.5], RATED.x)], "x alone"),
    ],
)
def test_separation_is_named_and_gets_finite_estimates(family, labels, cause):
    report = regreport.fit(RATED.assign(y=labels), target="y", family=family)
    assert cause in check_of(report, "separation").summary and report.fit.converged
    assert all(abs(c.estimate) < 30 and c.std_error < 10 for c in report.coefficients)


@pytest.mark.parametrize("method", ["plain", "backward"])
@pytest.mark.parametrize("rare", ["very low", "medium", "very high"])
def test_a_class_that_a_fold_lacks_is_still_predicted(method, rare):
    frame = rated(("low", "high")).assign(y=lambda f: f.y.mask(f.index == 3, rare))
    report = regreport.fit(frame, target="y", method=method, cv=4)
    assert report.validation.test.n == 400 and report.validation.test.log_loss < report.validation.baseline.log_loss
    assert not [note for note in report.notes if "converge" in note.text]


def test_the_check_of_proportional_odds_tells_sound_data_from_unsound():
    labels = "poor", "fair", "good", "excellent"
    found = {
        spread: [
            check_of(regreport.fit(rated(labels, 600, seed, spread), target="y"), "proportional_odds") for seed in seeds
        ]
        for spread, seeds in ((0, range(60)), (0.8, range(5)))
    }
    assert np.mean([check.status != "pass" for check in found[0]]) <= 0.05
    assert 0.35 < np.mean([check.tests["score"].p_value for check in found[0]]) < 0.65
    assert all(check.status == "fail" and "ratio of z" in check.summary for check in found[0.8])


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_a_curve_and_serial_rows_are_found_and_sound_data_pass(family):
    assert (
        np.mean(
            [
                "fail" in statuses(regreport.fit(rated(seed=seed), target="y", family=family)).values()
                for seed in range(40)
            ]
        )
        <= 0.05
    )
    assert (
        statuses(regreport.fit(RATED.assign(x=np.exp(1.5 * RATED.x)), target="y", family=family))["linearity"] != "pass"
    )
    in_runs = RATED.loc[RATED.index.repeat(3)].reset_index(drop=True).assign(day=range(1200))
    assert (
        statuses(regreport.fit(in_runs, target="y", family=family, time="day", se="classical"))["independence"]
        == "fail"
    )

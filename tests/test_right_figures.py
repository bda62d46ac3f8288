"""Fits in which the obvious arithmetic gives a figure that is wrong or says more than is known."""

import json
import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import by_name, check_of, cli, estimates, notes, rents, sales, saved, statuses

import regreport
from regreport import InputError
from regreport.commands.diff import diff

RENTS = rents(120)


@pytest.mark.parametrize(
    ("response", "same"),
    [
        ("log(rent + 1)", "log1p(rent)"),
        ("log(1 + rent)", "log1p(rent)"),
        ("log(rent/1000)", "log(rent)"),
        ("log10(rent)", "log(rent)"),
        ("I(5 - 100*log(rent))", "log(rent)"),
        ("I(sqrt(4*rent)/3)", "sqrt(rent)"),
    ],
)
def test_constants_inside_or_outside_a_transform_change_no_prediction(response, same):
    found, expected = (regreport.fit(RENTS, formula=f"{left} ~ size + zone") for left in (response, same))
    assert found.validation.test.rmse == approx(expected.validation.test.rmse)
    assert re.findall(r"\S+% \w+", by_name(found)["size"].sentence) == re.findall(
        r"\S+% \w+", by_name(expected)["size"].sentence
    )
    for interval in ("prediction", "mean"):
        pd.testing.assert_frame_equal(found.predict(RENTS, interval), expected.predict(RENTS, interval))


def test_a_falling_transform_is_undone_too():
    report = regreport.fit(RENTS, formula="log(20000 - rent) ~ size")
    mirrored = regreport.fit(RENTS.assign(rent=20000 - RENTS.rent), formula="log(rent) ~ size").predict(RENTS)
    found = report.predict(RENTS)[["prediction", "lower", "upper"]].to_numpy()
    assert found == approx(20000 - mirrored[["prediction", "upper", "lower"]].to_numpy())


def test_a_transform_that_is_not_undone_says_so(tmp_path):
    frame = RENTS.assign(rent=RENTS.rent / 70)
    report = regreport.fit(frame, formula="exp(rent) ~ size")
    report.save(tmp_path / "model.json")
    done = cli("predict", tmp_path / "model.json", saved(frame, tmp_path))
    assert "are of exp(rent) itself" in notes(report)
    assert done.code == 0 and "of exp(rent), not of rent" in done.err


YEARS = RENTS.assign(year=np.resize(np.arange(1998, 2005), 120), age=lambda f: 2010 - f.year)


@pytest.mark.parametrize(
    "right", ["poly(year, 4)", "poly(year, 6) + size", "poly(year, 4)*zone", "age + poly(year, 4)"]
)
def test_high_powers_of_a_year_are_fitted(right):
    report = regreport.fit(YEARS, formula=f"rent ~ {right}")
    near_zero = regreport.fit(YEARS.assign(year=YEARS.year - 2000), formula=f"rent ~ {right}")
    assert (report.fit.df_model, report.fit.r2) == (near_zero.fit.df_model, approx(near_zero.fit.r2))
    assert report.predict(YEARS).upper.to_numpy() == approx(
        near_zero.predict(YEARS.assign(year=YEARS.year - 2000)).upper
    )


@pytest.mark.parametrize("right", ["poly(year, 4)", "poly(year, 4)*size", "age + poly(year, 4)"])
def test_their_coefficients_are_those_of_the_raw_powers(right):
    """Exact fractions solve the normal equations, which no float could."""
    report = regreport.fit(YEARS, formula=f"rent ~ {right}")
    fitted = [c for c in report.coefficients if c.estimate is not None]
    exact = YEARS[["rent", "year", "age", "size"]].astype(object).map(Fraction).assign(**{"(Intercept)": Fraction(1)})
    parts = [[(*part.split("^"), 1)[:2] for part in c.name.split(":")] for c in fitted]
    x = np.array([np.prod([exact[name].to_numpy() ** int(power) for name, power in each], axis=0) for each in parts])
    table = np.column_stack([x @ x.T, x @ exact.rent.to_numpy(), np.eye(len(x), dtype=int)])
    for j in range(len(x)):
        table[j] /= table[j, j]
        table -= np.outer(table[:, j] * (np.arange(len(x)) != j), table[j])
    assert [c.estimate for c in fitted] == approx(table[:, len(x)].astype(float), rel=1e-7)
    errors = report.fit.sigma * np.sqrt(np.diag(table[:, len(x) + 1 :]).astype(float))
    assert [c.std_error for c in fitted] == approx(errors, rel=1e-7)


def test_a_step_that_is_far_outside_the_data_is_not_described():
    frame = sales().assign(size=lambda f: f["size"] / 10_000)
    size = by_name(regreport.fit(frame, target="sold"))["size"]
    assert size.odds_ratio is None
    assert size.sentence.startswith(
        f"0.0001 more of size goes with {np.exp(size.estimate / 10_000):.2f} times the odds"
    )
    frame.loc[0, "size"], frame.loc[0, "sold"] = 2, "Yes"
    assert "over a million times the odds" in by_name(regreport.fit(frame, target="sold"))["size"].sentence


def panel():
    rng = np.random.default_rng(1)
    person = np.repeat(np.arange(12), 5)
    frame = pd.DataFrame(
        {"person": person + 100, "educ": rng.integers(8, 18, 12)[person], "exper": rng.normal(size=60)}
    )
    return frame.assign(wage=rng.normal(size=12)[person] + frame.exper + rng.normal(0, 0.1, 60))


def test_a_predictor_that_never_varies_within_a_level_gets_no_test():
    frame = panel()
    report = regreport.fit(frame, formula="wage ~ educ + exper + C(person)")
    educ, exper = by_name(report)["educ"], by_name(report)["exper"]
    assert (educ.p_value, educ.ci_low, educ.hc3_p_value, educ.standardized, report.terms[0].p_value) == (None,) * 5
    assert "only compares person[110] with person[100]" in educ.sentence and educ.sentence in notes(report)
    ends = (frame.wage - exper.estimate * frame.exper).groupby(frame.person).mean()
    assert educ.estimate == approx((ends[110] - ends[100]) / (frame.educ[50] - frame.educ[0]))
    assert exper.p_value == approx(by_name(regreport.fit(frame, formula="wage ~ exper + C(person)"))["exper"].p_value)


def test_an_empty_cell_of_an_interaction_costs_no_test():
    frame = RENTS.assign(big=np.where((RENTS["size"] > 1) | (RENTS.zone == "east"), "yes", "no"))
    report = regreport.fit(frame, formula="rent ~ zone*big")
    assert [c.p_value is None for c in report.coefficients] == [c.estimate is None for c in report.coefficients]


def test_a_column_that_is_also_the_cluster_gets_no_test_as_a_term():
    report = regreport.fit(panel(), formula="wage ~ exper + C(person)", cluster="person")
    assert [term.p_value is None for term in report.terms] == [False, True]
    assert report.fit.f_p_value is None


@pytest.mark.parametrize("digits", [2, 0])
def test_a_rounded_sum_is_a_perfect_fit(digits):
    frame = RENTS.assign(rent=(RENTS["size"] * 1234.567).round(digits) + (RENTS.km * 0.3217).round(digits))
    report = regreport.fit(frame, target="rent")
    assert [name for name, status in statuses(report).items() if status != "skipped"] == [
        "leakage",
        "collinearity",
        "missing_data",
    ]
    assert "but for its rounding" in notes(report) and not report.sensitivity and not report.influence


def test_small_real_errors_are_not_rounding():
    frame = RENTS.assign(rent=(RENTS.km * 0.3217 + np.random.default_rng(0).normal(0, 0.1, 120)).round(2))
    assert "skipped" not in statuses(regreport.fit(frame, target="rent")).values()


def test_a_rule_on_a_term_that_selection_dropped_is_broken_not_misspelt():
    frame = RENTS.assign(noise=np.random.default_rng(5).uniform(1, 2, 120))
    rules = ["coef[log(noise)].p_value < 0.05", "term[noise:zone].p_value < 1", "coef[noise:zone[west]].estimate > 0"]
    options = {"formula": "rent ~ size + km + log(noise) + noise:zone", "method": "forward", "enter": 1e-30}
    assert [(r.passed, r.actual) for r in regreport.fit(frame, require=rules, **options).requirements] == [
        (False, None)
    ] * 3
    with pytest.raises(InputError, match="no coefficient"):
        regreport.fit(frame, require="coef[log(nois)].p_value < 1", **options)


def test_a_small_alpha_is_not_rounded_to_nothing(corolla):
    assert "0.1% chance" in notes(diff(corolla, corolla, alpha=0.001))


def test_a_row_of_leverage_one_need_not_have_a_level():
    report = regreport.fit(pd.DataFrame({"x": [8] * 10 + [19], "y": np.arange(11) % 4 + 0.5}), target="y")
    assert "had a leverage of 1" in notes(report) and "level" not in notes(report)


def test_separation_is_not_blamed_on_a_row():
    for seed in range(8):
        frame = sales(60, seed).assign(sold=lambda f: f["size"] > 1.5)
        frame.loc[0, "km"] = 3e6
        report = regreport.fit(frame, target="sold")
        assert statuses(report)["separation"] == "fail" and not report.sensitivity


@pytest.mark.parametrize(
    ("caps", "options"),
    [
        ({"descent._MOST_PASSES": 1, "irls._MOST_STEPS": 1}, {"target": "sold"}),
        ({"descent._MOST_PASSES": 1}, {"target": "sold", "method": "ridge", "lambda_": 0.01}),
        ({"irls._MOST_FIRTH_STEPS": 2}, {"target": "zone", "event": "west", "predictors": "size,west"}),
        ({"penalties._MOST_SIGN_CHANGES": 0}, {"target": "km", "method": "lasso", "lambda_": 1}),
    ],
)
def test_a_fit_that_has_not_converged_fails_its_verdict(monkeypatch, caps, options):
    frame = sales().assign(west=lambda f: (f.zone == "west") & (f["size"] > 0))
    assert regreport.fit(frame, **options).fit.converged
    for name, cap in caps.items():
        monkeypatch.setattr(f"regreport.estimators.{name}", cap)
    report = regreport.fit(frame, **options)
    assert (report.fit.converged, report.verdict.status) == (False, "fail")
    assert "did not converge" in report.verdict.headline


@pytest.mark.parametrize(
    ("scale", "right", "message"),
    [(1e-170, "size", "size has no value larger"), (1e-60, "I(size^2)", "too small"), (1e99, "size:km", "too large")],
)
def test_numbers_whose_squares_no_float_holds_are_refused(scale, right, message):
    with pytest.raises(InputError, match=message):
        regreport.fit(RENTS.assign(size=RENTS["size"] * scale), formula=f"rent ~ {right}")


@pytest.mark.parametrize(
    "options", [[], ["--method", "lasso"], ["--split", "70/30"], ["--by", "zone"], ["--methods", "plain"]]
)
def test_no_row_data_shows_nothing_that_one_row_alone_has(tmp_path, options):
    frame = RENTS.assign(agent=np.resize(["Lee", "Park", "Park", "Lee", "Choi"], 120), flag=0.0)
    frame.loc[[3, 4, 5, 6], "agent"] = "Aaron Secret", "PARK", "Parc", "N/A"
    frame.loc[7, "flag"], frame.loc[8, "km"], frame.loc[9, "zone"] = 4321.5, -999, "Hidden Vale"
    command = ["compare" if "--methods" in options else "fit", saved(frame, tmp_path), "-y", "rent", *options]
    private = r"Secret|PARK|Parc|N/A|Vale|4321\.5|-999\b(?!\.)"
    shown, hidden = (cli(*command, *more, "--format", "json") for more in ([], ["--no-row-data"]))
    assert len(set(re.findall(private, shown.out))) > 3
    assert not re.findall(private, json.dumps(hidden.json))


def test_leaving_out_a_lone_level_for_privacy_changes_no_other_estimate():
    frame = RENTS.assign(zone=RENTS.zone.mask(RENTS.index == 3, "south"))
    shown, hidden = (regreport.fit(frame, target="rent", no_row_data=flag) for flag in (False, True))
    assert estimates(hidden) == approx([c.estimate for c in shown.coefficients if c.name != "zone[south]"])
    assert "would give such a row away: row 5" in notes(hidden) and check_of(hidden, "influence").status == "pass"

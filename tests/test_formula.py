import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import ROOT, by_name, cli, estimates, least_squares, notes, rents, saved

import regreport
from regreport import InputError
from regreport.engine.blocks import local_blocks
from regreport.engine.quantiles import quantiles

RENTS = rents()


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("rent ~ . - km", ["(Intercept)", "size", "zone[north]", "zone[west]"]),
        ("rent ~ km*zone - 1", ["km", "zone[east]", "zone[north]", "zone[west]", "km:zone[north]", "km:zone[west]"]),
        ("rent ~ log(KM) + I(size^2)", ["(Intercept)", "log(km)", "I(size^2)"]),
        ("rent ~ poly(size, 3)", ["(Intercept)", "size", "size^2", "size^3"]),
        ("rent ~ 1", ["(Intercept)"]),
    ],
)
def test_coefficients_are_named_as_in_the_formula(formula, names):
    assert list(by_name(regreport.fit(RENTS, formula=formula))) == names


def test_any_name_can_be_written():
    frame = RENTS.set_axis(["Intercept", "1", "a `b` ~ c", "log"], axis=1)
    report = regreport.fit(frame, formula="Intercept ~ `1` + `a ``b`` ~ c` + C(log)")
    assert estimates(report) == approx(least_squares(RENTS))


def test_a_caret_is_a_power_with_a_powers_precedence():
    report = regreport.fit(RENTS, formula="rent ~ I(-size^2 + 2*km/1e4)")
    assert estimates(report) == approx(least_squares(RENTS[["rent"]].assign(x=-(RENTS["size"] ** 2) + RENTS.km / 5000)))


def test_rows_that_a_transform_cannot_take_are_counted_and_named():
    report, lost = regreport.fit(RENTS, formula="rent ~ log(size)"), np.flatnonzero(RENTS["size"] <= 0)
    assert report.data.rows_used == 60 - len(lost)
    assert f"log(size) is not defined for {len(lost)} rows, which went unused: rows {lost[0] + 2}," in notes(report)


@pytest.mark.parametrize(
    "right",
    [
        "open('ran', 'w')",
        "I(__import__('os').mkdir('ran'))",
        "{open('ran', 'w')}",
        "I(km.real)",
        "np.log(km)",
        "I(km if km else km)",
        "I(km[0])",
        "log(km, base=2)",
        "km^2",
        "km | zone",
        "km +",
        "(km",
        "log(zone)",
        "poly(km, 999)",
        "I(9**9**9)",
        "(km + size + zone)^99999999999",
        "I(" + "(" * 500 + "km" + ")" * 500 + ")",
    ],
)
def test_anything_outside_the_list_is_refused_and_nothing_runs(tmp_path, monkeypatch, right):
    monkeypatch.chdir(tmp_path)
    done = cli("fit", saved(RENTS, tmp_path), "-f", f"rent ~ {right}")
    assert (done.code, done.err[:7]) == (2, "Error: ")
    assert not (tmp_path / "ran").exists()


def test_any_run_of_tokens_gives_a_report_or_a_message():
    rng, fitted = np.random.default_rng(0), 0
    operands, operators = ["km", "size", "zone", ".", "1", "0", "log(km)", "(km", "size)"], [*"++-*:/"]
    for _ in range(300):
        tokens = [rng.choice(operators if i % 2 else operands) for i in range(2 * rng.integers(4) + 1)]
        if rng.random() < 0.3:
            tokens.insert(rng.integers(len(tokens)), rng.choice([*"()^~,`2", "I(", "C(", "poly(", "rent"]))
        try:
            report = regreport.fit(RENTS, formula="rent ~ " + " ".join(tokens))
        except InputError as error:
            assert str(error).rstrip()[-1] in ".?"
        else:
            fitted += report.fit.n > len(report.coefficients) > 0
    assert fitted > 100


MEDIUM = pd.read_csv(ROOT / "tests/reference/medium.csv").assign(root=lambda frame: frame.day**0.5)
MODEL_MATRICES = json.loads((ROOT / "tests/reference/formulas.json").read_text())


@pytest.mark.parametrize("part", range(4))
def test_random_formulas_give_the_columns_of_rs_model_matrix(part):
    for formula, expected in list(MODEL_MATRICES.items())[part::4]:
        report = regreport.fit(MEDIUM, formula=formula, method="ridge", lambda_=1, weights="root", cv=2)
        predictor = report.model.predictor
        sums = np.array(predictor.means[not report.model.intercept :]) * MEDIUM.root.sum()
        assert sums == approx(expected, rel=1e-8, abs=1e-6), formula


ODD = RENTS.assign(doors=np.resize([3, 4, 5], 60)).rename(columns={"size": "net size", "km": "a`b"})


@pytest.mark.parametrize(
    "options",
    [
        {"target": "rent"},
        {"target": "rent", "categorical": "doors", "no_intercept": True},
        {"target": "rent", "categorical": "doors", "method": "backward"},
        {"formula": "log(rent + 1) ~ C(doors)*`net size` + doors:zone + poly(`a``b`, 2) + I(-`net size`^2)"},
    ],
)
def test_the_saved_formula_refits_the_same_model(options):
    report = regreport.fit(ODD, **options)
    again = regreport.fit(ODD, formula=report.model.formula)
    assert (estimates(again), again.model.formula) == (approx(estimates(report)), report.model.formula)


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("size:km", "size*km"),
        ("log(km)", "log(km)"),
        ("zone[west]", "zone"),
        ("km^2", "poly(km, 2)"),
        ("(Intercept)", "km"),
    ],
)
def test_a_column_may_be_named_like_a_term(name, right):
    frame = RENTS.assign(other=np.arange(60) % 7)
    expected = regreport.fit(frame, formula=f"rent ~ {right} + other")
    report = regreport.fit(frame.rename(columns={"other": name}), formula=f"rent ~ {right} + `{name}`")
    assert [c.estimate for c in by_name(report).values()] == approx(estimates(expected))
    assert by_name(report)[f"`{name}`"].estimate == approx(by_name(expected)["other"].estimate)


def test_a_comparison_can_be_the_target():
    report, flagged = regreport.fit(RENTS, formula="I(rent > 9000) ~ km"), RENTS.assign(rent=RENTS.rent > 9000)
    expected = regreport.fit(flagged, formula="rent ~ km")
    assert estimates(report) == approx(estimates(expected))
    assert report.predict(RENTS).probability.to_numpy() == approx(expected.predict(RENTS).probability)


def test_a_standardized_target_gives_standardized_slopes():
    report = regreport.fit(RENTS, formula="scale(rent) ~ scale(size) + scale(km)")
    plain = regreport.fit(RENTS, formula="rent ~ size + km")
    assert estimates(report)[1:] == approx([c.standardized for c in plain.coefficients[1:]])


@settings(max_examples=30)
@given(st.lists(st.floats(-1e12, 1e12) | st.sampled_from([0.0, -0.0, 1.0]), min_size=1, max_size=40), st.integers(1, 7))
def test_quantiles_are_exact_in_any_blocks(values, size):
    blocks, shares = local_blocks(np.array_split(np.array(values), size)), np.linspace(0, 1, 6)
    assert quantiles(blocks, shares) == approx(np.quantile(values, shares), rel=1e-12, abs=1e-3)


def test_knots_come_from_the_training_rows_alone():
    frame = RENTS.assign(part=np.resize(["train", "train", "test"], 60))
    knots = regreport.fit(frame, formula="rent ~ ns(km, 3)", split_column="part").model.predictor.variables[0].knots
    assert knots == approx(frame.km[frame.part == "train"].quantile([0, 1 / 3, 2 / 3, 1]))

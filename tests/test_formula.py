import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import by_name, cli, estimates, least_squares, notes, rents, saved

import regreport
from regreport import InputError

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


@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from([*"+-*:()^.~01,`2", "km", "size", "zone", "log(", "I(", "C(", "poly(", "rent"]), max_size=8
    )
)
def test_any_formula_gives_a_report_or_a_message(tokens):
    try:
        report = regreport.fit(RENTS, formula="rent ~ " + " ".join(tokens))
    except InputError as error:
        assert str(error).rstrip()[-1] in ".?"
    else:
        assert report.fit.n > len(report.coefficients) > 0

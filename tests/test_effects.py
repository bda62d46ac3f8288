"""Mean effects in the target's units, and their standing."""

import json

import pytest
from pytest import approx
from support import ROOT, by_name, rents

import regreport

CASES = json.loads((ROOT / "tests/reference/effects.json").read_text())


def effects_of(report):
    return {effect.name: effect for effect in report.effects}


@pytest.mark.parametrize("case", CASES, ids=[case["options"]["family"] for case in CASES])
def test_effects_and_their_errors_equal_rs(case):
    found = effects_of(regreport.fit(ROOT / "tests/reference/targets.csv", se="classical", **case["options"]))
    for key in ("estimate", "std_error"):
        assert {name: getattr(effect, key) for name, effect in found.items()} == approx(case[key], rel=1e-5)


def test_a_straight_line_has_its_coefficient_for_an_effect_and_a_round_step():
    report = regreport.fit(rents(), target="rent")
    effect, km = effects_of(report)["km"], by_name(report)["km"]
    assert (effect.estimate, effect.ci_low, effect.p_value) == approx((km.estimate, km.ci_low, km.p_value))
    assert effect.step == 10_000 and f"about {-10_000 * km.estimate:.0f} lower" in effect.sentence


def test_a_logged_target_has_effects_in_its_own_units():
    frame = rents(200)
    report = regreport.fit(frame, formula="log(rent) ~ size + km")
    expected = by_name(report)["size"].estimate * report.predict(frame).prediction.mean()
    assert effects_of(report)["size"].estimate == approx(expected)


def test_age_and_mileage_hold_whatever_row_82_does(corolla):
    standing = {name: effect.standing for name, effect in effects_of(corolla).items()}
    assert [standing[name] for name in ("Age_08_04", "KM", "CC", "Met_Color")] == ["firm", "firm", "fragile", "unclear"]


def test_a_link_that_turns_is_said_to():
    frame = rents(300).assign(rent=lambda f: f.rent - 1500 * f["size"] + 900 * (f["size"] - 1) ** 2)
    sentence = effects_of(regreport.fit(frame, formula="rent ~ poly(size, 2) + km + zone"))["size"].sentence
    assert "lower where size is low" in sentence and "higher where size is high" in sentence

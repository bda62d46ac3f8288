"""Mean effects in the target's units, their standing, importance, adjusted means and the answer."""

import json
import re
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import COROLLA, ROOT, by_name, rents, sales

import regreport

CASES = json.loads((ROOT / "tests/reference/effects.json").read_text())


def effects_of(report):
    return {effect.name: effect for effect in report.effects}


@pytest.mark.parametrize("case", CASES, ids=[case["options"]["family"] for case in CASES])
def test_effects_equal_marginaleffects_and_means_equal_emmeans(case):
    report = regreport.fit(ROOT / "tests/reference/targets.csv", **case["options"])
    for part in case.keys() - {"options"}:
        for key, expected in case[part].items():
            found = report.table(part)[key].to_dict()
            assert found == approx(expected, rel=1e-5, abs=1e-8 if key == "p_value" else 0), (part, key)


def test_a_straight_line_has_its_coefficient_for_an_effect_and_a_round_step():
    report = regreport.fit(rents(), target="rent", label={"km": "Distance (km)", "rent": "Rent ($)"})
    effect, km = effects_of(report)["km"], by_name(report)["km"]
    assert (effect.estimate, effect.ci_low, effect.p_value) == approx((km.estimate, km.ci_low, km.p_value))
    size, low, high = (f"{round(-10_000 * each, -1):.0f}" for each in (km.estimate, km.ci_high, km.ci_low))
    assert effect.sentence == f"Distance: 10,000 km more goes with Rent about ${size} lower ({low} to {high})."
    assert "Distance (km)" in {plot.x_label for plot in report.plots}


def test_a_logged_target_has_effects_in_its_own_units():
    frame = rents(200)
    report = regreport.fit(frame, formula="log(rent) ~ size + km", se="classical")
    expected = by_name(report)["size"].estimate * report.predict(frame).prediction.mean()
    assert effects_of(report)["size"].estimate == approx(expected)


def test_the_steep_end_of_a_logarithm_does_not_decide_the_sentence():
    report, km = regreport.fit(COROLLA, formula="Price ~ log(KM)"), pd.read_csv(COROLLA).KM
    effect, start = effects_of(report)["KM"], (km - 5000).clip(km.min(), km.max() - 10_000)
    assert effect.change == approx(by_name(report)["log(KM)"].estimate * np.log1p(10_000 / start).mean())
    assert abs(effect.estimate * effect.step) > 100 * abs(effect.change)


def test_a_column_that_is_anothers_square_moves_with_it():
    frame = rents(300).assign(rent=lambda f: f.rent + 300 * f["size"] ** 2, square=lambda f: f["size"] ** 2 / 10)
    own, powers = (effects_of(regreport.fit(frame, formula=f"rent ~ km + size + {x}")) for x in ("square", "I(size^2)"))
    assert own.keys() == powers.keys() and own["size"].estimate == approx(powers["size"].estimate)


def test_a_comparison_has_an_effect_of_its_own():
    report = regreport.fit(rents(), formula="rent ~ size + I(size > 2)")
    assert effects_of(report)["I(size > 2)"].estimate == approx(by_name(report)["I(size > 2)"].estimate)


def test_an_effect_that_needs_an_empty_cell_has_no_test():
    frame = rents(200).assign(old=np.resize(["no", "yes"], 200)).query("not (zone == 'west' and old == 'yes')")
    found = effects_of(regreport.fit(frame, formula="rent ~ size + zone * old"))
    assert found["zone[west]"].p_value is None and found["zone[north]"].p_value is not None


def test_age_and_mileage_hold_whatever_row_82_does(corolla):
    standing = {name: effect.standing for name, effect in effects_of(corolla).items()}
    assert [standing[name] for name in ("Age_08_04", "KM", "CC", "Met_Color")] == ["firm", "firm", "fragile", "unclear"]


def test_nothing_is_firm_in_a_model_that_restates_its_target():
    report = regreport.fit(rents(200).assign(deposit=lambda f: (3 * f.rent).round()), target="rent")
    assert "firm" not in {effect.standing for effect in report.effects} and "another form" in report.answer.headline


def test_a_link_that_turns_is_said_to_though_it_averages_zero():
    frame = rents(300).assign(rent=lambda f: f.rent - 1500 * f["size"] + 900 * (f["size"] - f["size"].mean()) ** 2)
    report = regreport.fit(frame, formula="rent ~ poly(size, 2) + km + zone")
    turn = re.search(
        r"turns near ([\d.]+)\. .* lower where size is up to .* higher where", effects_of(report)["size"].sentence
    )
    assert float(turn[1]) == approx(frame["size"].mean(), abs=0.1)
    assert "falls and then rises with size" in report.answer.headline


def test_an_interaction_gets_simple_slopes_and_a_curve_for_each_level():
    frame = rents(300).assign(rent=lambda f: f.rent + 700 * f["size"] * (f.zone == "west"))
    report = regreport.fit(frame, formula="rent ~ size * zone + km")
    slopes, b = effects_of(report)["size"].simple_slopes, by_name(report)
    assert [each.name for each in slopes] == ["zone is east", "zone is north", "zone is west"]
    assert slopes[2].estimate == approx(b["size"].estimate + b["size:zone[west]"].estimate)
    assert slopes[0].std_error == approx(b["size"].std_error)
    assert "It depends on zone" in effects_of(report)["size"].sentence
    curve = next(plot for plot in report.plots if plot.title == "rent by size and zone")
    assert [(each.kind, each.name) for each in curve.layers][-2:] == [("band", "west"), ("line", "west")]


def shapley(frame, players, terms):
    """By the definition: every order, and a fit for each set."""

    def r2(inside):
        x = np.column_stack([np.ones(len(frame)), *(values for needs, values in terms if set(needs) <= set(inside))])
        return 1 - np.var(frame.rent - x @ np.linalg.lstsq(x, frame.rent)[0]) / np.var(frame.rent)

    orders = list(permutations(players))
    return {p: np.mean([r2(o[: o.index(p) + 1]) - r2(o[: o.index(p)]) for o in orders]) for p in players}


@settings(max_examples=5)
@given(st.integers(0, 999), st.booleans())
def test_importance_is_the_shapley_share_of_r2(seed, interacts):
    frame = rents(80, seed).assign(km=lambda f: f.km + 9000 * f["size"])
    terms = [(["size"], frame["size"]), (["km"], frame.km), (["zone"], pd.get_dummies(frame.zone, dtype=float))]
    terms += [(["size", "km"], frame["size"] * frame.km)] * interacts
    report = regreport.fit(frame, formula=f"rent ~ zone + size {'*' if interacts else '+'} km")
    assert report.table("importance").share.to_dict() == approx(shapley(frame, ["size", "km", "zone"], terms))


def test_sampled_orders_come_close_to_the_exact_shares(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 12)) + rng.normal(size=(300, 1))).add_prefix("x")
    frame["y"] = frame @ np.linspace(-1, 2, 12) + rng.normal(size=300)
    exact = regreport.fit(frame, target="y").table("importance").share
    monkeypatch.setattr("regreport.inference.importance._MOST_EXACT", 3)
    report = regreport.fit(frame, target="y")
    assert report.table("importance").share.to_dict() == approx(exact.to_dict(), abs=0.005)
    assert report.table("importance").share.sum() == approx(report.fit.r2)


def test_means_of_cells_are_the_cells_own_where_nothing_else_is_in_the_model():
    frame = rents(120).assign(old=np.resize([0, 1], 120))
    found = regreport.fit(frame, formula="rent ~ zone * old", means="zone:old").table("means").estimate
    assert found.to_dict() == approx(
        {f"zone[{z}]:old[{o}]": m for (z, o), m in frame.groupby(["zone", "old"]).rent.mean().items()}
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"means": "km"}, "needs a category"),
        ({"means": "zne"}, 'Did you mean "zone"'),
        ({"label": "kms=D"}, '"km"'),
        ({"label": "km"}, "COLUMN=TEXT"),
    ],
)
def test_bad_means_and_labels_are_named(options, message):
    with pytest.raises(regreport.InputError, match=message):
        regreport.fit(rents(), target="rent", **options)


def test_the_typical_error_is_the_median_of_the_left_out_errors():
    frame = rents(61)
    x = np.column_stack([np.ones(61), pd.get_dummies(frame.drop(columns="rent"), drop_first=True, dtype=float)])
    hat = x @ np.linalg.pinv(x)
    expected = np.median(np.abs((frame.rent - hat @ frame.rent) / (1 - hat.diagonal())))
    assert regreport.fit(frame, target="rent").validation.median_error == approx(expected)


def test_cutoffs_count_the_held_out_rows():
    frame = sales(600).assign(part=np.resize(["train", "test"], 600))
    report, test = regreport.fit(frame, target="sold", split_column="part"), frame.query("part == 'test'")
    chance, sold = report.predict(test).probability, test.sold == "Yes"
    assert len(report.validation.cutoffs) >= 9
    for each in report.validation.cutoffs:
        flagged = chance >= each.threshold
        expected = flagged.mean(), flagged[sold].mean(), flagged[~sold].mean(), sold[flagged].mean()
        assert (each.flagged, each.caught, each.false_alarms, each.precision) == approx(expected)


def test_the_answer_needs_no_statistics(corolla):
    answer = corolla.answer
    text = " ".join([answer.headline, answer.accuracy, answer.trust, answer.next_step])
    assert not re.search(r"p [=<]|regreport|--|RMSE|R²", text)
    assert (
        answer.headline.startswith("Price falls with Age_08_04") and "82" in answer.trust and "82" in answer.next_step
    )


@pytest.mark.parametrize("method", ["plain", "ridge"])
def test_the_luckiest_of_many_noise_columns_is_no_answer(method):
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 31))).add_prefix("x")
    report = regreport.fit(frame, target="x0", method=method)
    assert method == "ridge" or min(effect.p_value for effect in report.effects) < 0.05
    assert report.answer.headline.startswith("No predictor") and "firm" not in {e.standing for e in report.effects}


def test_a_slope_that_the_recommended_model_finds_to_go_both_ways_is_fragile():
    frame = rents(300).assign(rent=lambda f: f.rent - 2500 * f["size"] * (f.zone == "west"))
    effect = effects_of(regreport.fit(frame, target="rent"))["size"]
    assert effect.standing == "fragile" and "lower where zone is west" in effect.sentence


def test_the_effect_on_a_logged_target_follows_its_predictions_where_the_errors_widen():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(1, 10, 4000)}).assign(
        y=lambda f: np.exp(f.x / 3 + f.x * rng.normal(size=4000) / 8)
    )
    report, start = regreport.fit(frame, formula="log(y) ~ x"), (frame.x - 0.5).clip(frame.x.min(), frame.x.max() - 1)
    before, after = (report.predict(pd.DataFrame({"x": start + by})).prediction.mean() for by in (0, 1))
    assert report.effects[0].change == approx(after - before)

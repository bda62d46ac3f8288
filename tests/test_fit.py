"""The plain linear fit: which columns it uses, degenerate data, and what no change of units may alter."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import (
    COROLLA,
    by_name,
    check_of,
    estimates,
    least_squares,
    notes,
    rents,
    roles,
    saved,
    small_blocks,
    statuses,
)

import regreport
from regreport import InputError


def test_the_corolla_figures_are_rs(corolla):
    age, tests = by_name(corolla)["Age_08_04"], {n: t.statistic for c in corolla.checks for n, t in c.tests.items()}
    found = [
        age.estimate,
        age.std_error,
        corolla.fit.adj_r2,
        corolla.influence[0].cooks_d,
        corolla.validation.test.rmse,
    ]
    assert found == approx([-123.1199948, 2.596330876, 0.8680953845, 171.6305084, 2098.574221], rel=1e-9)
    found = [tests[name] for name in ("shapiro_wilk", "breusch_pagan", "durbin_watson", "reset")]
    assert found == approx([0.957399711, 487.014314, 1.594339122, 211.6975824], rel=1e-8)
    assert corolla.influence[0].row == 82
    assert age.sentence == "One more unit of Age_08_04 goes with a Price 123.1 lower, the other predictors held equal."


def test_unusable_corolla_columns_are_left_out_with_reasons():
    report = regreport.fit(COROLLA, target="Price")
    assert [name for name, role in roles(report).items() if role == "excluded"] == [
        "Id",
        "Model",
        "Mfg_Year",
        "Cylinders",
    ]
    assert "Mfg_Year = 2004.75 - 0.0833333 × Age_08_04 - 0.0833333 × Mfg_Month" in notes(report)
    assert by_name(report)["Mfg_Year"].estimate is None


def test_a_year_that_counts_up_is_used_but_identifiers_are_not():
    frame = rents().assign(year=range(1960, 2020), customer_id=range(500, 620, 2), code=[f"c{i}" for i in range(60)])
    frame = frame.assign(paid=np.arange(60) ** 2 % 17, sparse=[1.0, 2.0, *[np.nan] * 58])
    found = roles(regreport.fit(frame, target="rent"))
    assert [name for name, role in found.items() if role == "excluded"] == ["customer_id", "code", "sparse"]
    assert roles(regreport.fit(frame, target="rent", predictors="customer_id"))["customer_id"] == "numeric"


def test_a_copy_of_the_target_is_pointed_out():
    frame = rents().assign(with_tax=lambda f: (f.rent * 1.2).round())
    assert "with_tax gives rent away" in regreport.fit(frame, target="rent").verdict.findings[0].text
    frame["with_tax"] += np.arange(60) % 7 * 40
    assert "with_tax looks like a copy of rent" in str(regreport.fit(frame, target="rent"))


def test_the_reference_level_can_be_chosen():
    usual, west = (by_name(regreport.fit(rents(), target="rent", reference=r)) for r in ([], {"zone": "WEST"}))
    assert west["zone[east]"].estimate == approx(-usual["zone[west]"].estimate)


def test_numeric_levels_are_in_numeric_order():
    report = regreport.fit(
        rents().assign(floor=np.resize([10, 9, 2.5], 60)), target="rent", predictors="floor", categorical="floor"
    )
    assert list(by_name(report)) == ["(Intercept)", "floor[9]", "floor[10]"]


def test_levels_come_from_the_rows_that_are_used():
    frame = rents().assign(km=lambda f: f.km.mask(f.zone == "east"))
    report = regreport.fit(frame, target="rent")
    assert list(by_name(report))[-1:] == ["zone[west]"]
    assert estimates(report) == approx(least_squares(frame.dropna()), rel=1e-9)


def test_a_perfect_fit_skips_the_tests():
    report = regreport.fit(rents().assign(rent=lambda f: 7 + 3 * f.km), target="rent")
    assert [name for name, status in statuses(report).items() if status != "skipped"] == [
        "leakage",
        "collinearity",
        "missing_data",
    ]
    assert (by_name(report)["km"].estimate, by_name(report)["size"].p_value) == (approx(3), None)


def test_a_row_of_leverage_one_is_named_and_gets_an_average_variance():
    frame = rents()
    frame.loc[10, "zone"] = "south"
    report = regreport.fit(frame, target="rent", se="hc3")
    assert "row 12" in check_of(report, "influence").summary
    assert (report.validation.test.n, report.validation.rows_not_scored) == (59, 1)
    assert report.fit.sigma < by_name(report)["zone[south]"].std_error < 1.2 * report.fit.sigma


def test_mape_is_null_where_a_target_is_zero():
    report = regreport.fit(rents().assign(rent=lambda f: f.rent.mask(f.index < 2, 0)), target="rent")
    assert report.validation.test.mape is None
    assert "zero in 2 rows" in notes(report)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (rents().assign(rent=5), {}, "constant"),
        (rents(5), {}, "more rows than coefficients"),
        (rents(), {"predictors": "rent,km"}, "is the target"),
        (rents(), {"predictors": "sise"}, 'Did you mean "size"'),
        (rents(), {"reference": "zone=south"}, 'no zone level "south"'),
        (rents(), {"exclude_rows": [1]}, "no data stands there"),
        (rents(), {"weights": "size"}, "negative in rows"),
        (rents(), {"alpha": 5}, "between 0 and 1"),
        (rents(), {"lambda_": 1}, "--lambda needs --method"),
        (rents(), {"methd": "lasso"}, 'Did you mean "method"'),
    ],
)
def test_bad_input_is_refused(frame, options, message):
    with pytest.raises(InputError, match=message):
        regreport.fit(frame, target="rent", **options)


def curved(seed):
    frame = rents(150, seed)
    return frame.assign(rent=frame.rent + 150 * frame["size"] ** 2 * (seed % 2))


def conclusions(report, ordered=True):
    tests = {
        name: t.statistic for c in report.checks for name, t in c.tests.items() if ordered or c.id != "independence"
    }
    figures = [report.fit.r2, report.validation.test.r2, *(c.statistic for c in report.coefficients[1:])]
    figures += [c.hc3_p_value for c in report.coefficients[1:]] + [t.vif for t in report.terms]
    return {k: v for k, v in statuses(report).items() if ordered or k != "independence"}, [*figures, *tests.values()]


def assert_same_conclusions(a, b):
    assert a[0] == b[0]
    assert a[1] == approx(b[1], rel=1e-5, abs=1e-9)


@settings(max_examples=15)
@given(
    st.integers(0, 99),
    st.sampled_from([60, 200, 1500]),
    st.sampled_from([5, 40, 10**5]),
    st.sampled_from([0, None]),
    st.sampled_from(["classical", "hac"]),
)
def test_block_size_and_spilling_change_nothing(tmp_path_factory, seed, chunk_bytes, batch_cells, memory, se):
    path = saved(curved(seed), tmp_path_factory.mktemp("blocks"))
    whole = regreport.fit(path, target="rent", se=se)
    with small_blocks(chunk_bytes, batch_cells, memory):
        pieces = regreport.fit(path, target="rent", se=se)
    assert_same_conclusions(conclusions(pieces), conclusions(whole))
    assert [row.row for row in pieces.influence] == [row.row for row in whole.influence]


@settings(max_examples=15)
@given(st.integers(0, 99))
def test_row_order_changes_only_the_order_check(seed):
    a, b = (regreport.fit(f, target="rent") for f in (curved(seed), curved(seed).sample(frac=1, random_state=seed)))
    assert_same_conclusions(conclusions(a, ordered=False), conclusions(b, ordered=False))


@settings(max_examples=40)
@given(
    st.integers(0, 99), st.sampled_from(["rent", "size", "km"]), st.integers(-14, 14), st.sampled_from([0, -1e3, 1e7])
)
def test_units_and_offsets_change_no_conclusion(seed, column, power, offset):
    frame = curved(seed)
    moved = frame.assign(**{column: (frame[column] + offset * frame[column].std()) * 10.0**power})
    assert_same_conclusions(*(conclusions(regreport.fit(f, target="rent")) for f in (moved, frame)))


def test_the_tall_block_shortcut_is_as_exact_as_qr():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 1)) + rng.normal(size=(3000, 12)) * np.geomspace(1, 1e-5, 12)
    for columns in (x[:, :10] + rng.normal(size=(3000, 10)), x):
        frame = pd.DataFrame(columns).add_prefix("x").assign(y=columns.sum(axis=1) + rng.normal(size=3000))
        assert estimates(regreport.fit(frame, target="y")) == approx(least_squares(frame, "y"), rel=1e-8)

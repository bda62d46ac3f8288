"""Subsets, hypotheses, imputation, and the tables and files that go into a paper."""

import json
import re
import shlex

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pylatexenc.latex2text import LatexNodes2Text
from pytest import approx
from support import ROOT, cli, estimates, notes

import regreport
from regreport import InputError

PANEL = pd.read_csv(ROOT / "tests/reference/panel.csv").assign(event=lambda f: 1 * (f.y > f.y.median()))
R = json.loads((ROOT / "tests/reference/papers.json").read_text())
FAMILIES = {"y": "linear", "event": "logistic", "count": "poisson"}
GAPPY = PANEL[:120].assign(x=lambda f: f.x.mask(f.index % 5 == 0), g=lambda f: f.g.mask(f.index % 9 == 1))
HOSTILE = ["=cmd|'/c calc'!A0", r"\input{x} 50% & $_#^~", "<b>키</b> 몸무게"]


def fitted(target, right="x + z1 + g", data=PANEL, **options):
    return regreport.fit(data, formula=f"{target} ~ {right}", family=FAMILIES[target], **{"se": "classical"} | options)


@pytest.mark.parametrize("target", FAMILIES)
def test_nested_tests_equal_anova(target):
    (test,) = regreport.table(fitted(target, "x"), fitted(target)).nested
    assert [test.statistic, test.p_value] == approx(R["tests"][target]["nested"], rel=1e-6) and test.df == 3


@pytest.mark.parametrize("se", ["classical", "hc3"])
@pytest.mark.parametrize("target", FAMILIES)
def test_hypotheses_equal_cars(target, se):
    report = fitted(target, se=se, test="x = 2*z1, g[b] - g[c] = 0.1")
    (test,), own = report.hypotheses, report.table().estimate
    assert [test.statistic, test.p_value] == approx(R["tests"][target][se], rel=1e-5)
    assert test.combinations[0].estimate == approx(own["x"] - 2 * own["z1"])


@pytest.mark.parametrize("target", FAMILIES)
def test_pooling_equals_mices_on_its_own_completed_sets(target, monkeypatch):
    sets = iter([R["filled"][0], *R["filled"]])

    def donors(columns, others, rng):
        return {name: np.array([np.argmax(GAPPY[name] == v) for v in values]) for name, values in next(sets).items()}

    monkeypatch.setattr("regreport.advice.imputed.donors", donors)
    report, expected = fitted(target, data=GAPPY, impute=4), R["pooled"][target]
    for key in ("estimate", "std.error", "df", "p.value"):
        assert report.table()[key.replace(".", "_")].tolist() == approx(expected[key], rel=1e-5), key
    assert [c.missing_information for c in report.imputation.coefficients] == approx(expected["fmi"], rel=1e-5)
    assert [c.complete_estimate for c in report.imputation.coefficients] == approx(
        estimates(fitted(target, data=GAPPY))
    )


@pytest.mark.parametrize("target", ["y", "event", "count", "region", "grade"])
def test_imputation_is_seeded_and_fits_no_row_without_a_target(target):
    frame = GAPPY.assign(grade=pd.qcut(GAPPY.y, 3, ["low", "medium", "high"]), region=np.resize(list("pqr"), 120))
    frame[target] = frame[target].mask(frame.index < 7)
    first, again, other = (
        regreport.fit(frame, formula=f"{target} ~ x + I(x^2) + g", impute=3, seed=seed) for seed in (0, 0, 1)
    )
    assert estimates(first) == estimates(again) != estimates(other) and first.data.rows_used == 113


def test_held_out_targets_inform_no_imputation():
    frame = GAPPY.assign(part=np.where(GAPPY.index % 4, "train", "test"))
    changed = frame.assign(y=frame.y.mask(frame.part == "test", -frame.y))
    first, second = (fitted("y", data=each, impute=3, split_column="part") for each in (frame, changed))
    assert estimates(first) == estimates(second) and first.validation.train == second.validation.train


CONDITIONS = {
    "x > 0": lambda f: f.x > 0,
    "-1 <= z1 < 1": lambda f: (f.z1 >= -1) & (f.z1 < 1),
    "g == 'a'": lambda f: f.g == "a",
    "g not in ('a', 'c')": lambda f: ~((f.g == "a") | (f.g == "c")),
    "missing(x)": lambda f: f.x.isna(),
    "day >= '2024-02-10'": lambda f: f.day >= "2024-02-10",
}


@settings(max_examples=25)
@given(*[st.sampled_from(list(CONDITIONS))] * 2, st.sampled_from(["and", "or"]))
def test_where_keeps_the_rows_that_three_valued_logic_does(first, second, junction):
    frame = GAPPY[["y", "x", "z1", "g"]].assign(day=pd.date_range("2024-01-01", periods=120))
    a, b = (CONDITIONS[text](frame.convert_dtypes()).astype("boolean") for text in (first, second))
    kept, where = frame[(a & ~b if junction == "and" else a | ~b).fillna(False)], f"{first} {junction} not ({second})"
    if len(kept):
        found = regreport.describe(frame, predictors="y", where=where)
        assert (found.rows, found.columns[0].overall.mean) == (len(kept), approx(kept.y.mean()))
    else:
        with pytest.raises(InputError, match="No row meets"):
            regreport.describe(frame, where=where)


def test_where_fits_the_subset_and_counts_the_rest():
    report, kept = fitted("y", where="g != 'a' & year > 2002"), PANEL[(PANEL.g != "a") & (PANEL.year > 2002)]
    assert estimates(report) == approx(estimates(fitted("y", data=kept)))
    assert f"left out {len(PANEL) - len(kept)} rows" in notes(report) and report.data.rows_read == len(PANEL)
    assert f"{len(PANEL) - len(kept)} not meeting" in report.paragraphs.methods


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "g == 'd'"}, "no g level"),
        ({"where": "g == b"}, "goes in quotes"),
        ({"where": "__import__('os')"}, "Cannot read"),
        ({"test": "x = w"}, "no coefficient"),
        ({"test": "x * z1 = 0"}, "linear equations"),
        ({"test": "x = 0, x = 1"}, "contradict"),
        ({"impute": 5, "method": "lasso"}, "cannot go with"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(InputError, match=message):
        fitted("y", **options)


def test_crude_estimates_are_on_the_rows_of_the_whole_model():
    crude = {c.name: (c.estimate, c.std_error) for c in fitted("event", data=GAPPY, crude=True).crude}
    alone = fitted("event", "z1", GAPPY.dropna()).coefficients[1]
    assert crude["z1"] == approx((alone.estimate, alone.std_error)) and len(crude) == 4


def test_models_on_different_rows_get_no_test_and_a_failed_check_a_footnote():
    found = regreport.table(fitted("y", "z1", GAPPY), fitted("y", data=GAPPY))
    assert not found.nested and "different rows" in str(found)
    assert "linearity" in str(regreport.table(fitted("y", data=PANEL.assign(y=PANEL.y + 5 * PANEL.x**2))))


def test_a_table_says_what_its_models_do_not_share():
    first = fitted("y", data=PANEL.assign(w=1 + PANEL.index % 3), weights="w", reference="g=b", alpha=0.1)
    rows = [re.split(" {2,}", line.strip()) for line in str(regreport.table(first, fitted("y"))).splitlines()]
    assert ["g, reference", "b", "a"] in rows and ["Confidence", "90%", "95%"] in rows
    assert next(row for row in rows if row[0] == "Weights")[2] == "none"
    shared = regreport.table(fitted("y", "x"), fitted("y"))
    assert "reference is a for g" in " ".join(str(shared).split()) and shared.nested[0].df_resid == len(PANEL) - 5


def test_an_imputed_model_is_tested_against_one_that_had_no_gaps():
    large = fitted("y", "z1 + x", GAPPY, impute=5)
    (test,) = regreport.table(fitted("y", "z1", GAPPY), large).nested
    assert test.p_value == approx(large.table().p_value["x"])


def test_imputed_columns_are_described_by_what_was_observed():
    values = next(c.values for c in fitted("y", data=GAPPY, impute=2).data.columns if c.name == "g")
    assert all(f"{level} ({rows})" in values for level, rows in GAPPY.g.value_counts().items())


def test_the_paragraphs_give_the_true_reason_the_fitted_rows_and_no_conditional_slope():
    frame = PANEL.assign(w=1.5 + PANEL.index % 3)[["y", "x", "z1", "g", "w"]]
    report = fitted("y", "x * g + z1", frame, weights="w", weight_kind="sampling", se="auto", split="70/30")
    methods, results = report.paragraphs.methods, report.paragraphs.results
    assert "since the weights are sampling weights" in methods and f"the {report.fit.n} that were not held" in methods
    assert "z1 (b =" in results or "association for z1" in results
    assert "x (b =" not in results and "interaction x:g (p" in results


def test_table_one_follows_its_definitions():
    found = regreport.describe(GAPPY, by="event", predictors="x,g")
    number, category = found.columns
    groups = GAPPY.groupby("event").x
    assert [(g.mean, g.sd, g.q1) for g in number.groups] == [
        approx(each) for each in zip(groups.mean(), groups.std(), groups.quantile(0.25), strict=True)
    ]
    assert number.standardized_difference == approx(abs(np.diff(groups.mean())[0]) / groups.var().mean() ** 0.5)
    assert [list(g.counts) for g in category.groups] == pd.crosstab(GAPPY.event, GAPPY.g).to_numpy().tolist()
    assert number.overall.missing == 24


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("command", ["fit", "table", "describe"])
def test_word_excel_and_latex_read_back_with_names_as_text(tmp_path, command):
    frame = PANEL[["y", "x", "z1", "z2"]].set_axis(["y", *HOSTILE], axis=1)
    report = regreport.fit(frame, target="y", se="classical")
    result = {"fit": report, "table": regreport.table(report), "describe": regreport.describe(frame)}[command]
    value = frame[HOSTILE[0]].mean() if command == "describe" else report.coefficients[1].estimate
    for suffix in ("docx", "xlsx", "tex"):
        result.save(first := tmp_path / f"a.{suffix}", second := tmp_path / f"b.{suffix}")
        assert first.read_bytes() == second.read_bytes()
    word = docx.Document(tmp_path / "a.docx")
    assert set(HOSTILE) <= {cell.text for table in word.tables for row in table.rows for cell in row.cells}
    assert bool(len(word.inline_shapes)) == (command == "fit")
    cells = [cell for sheet in openpyxl.load_workbook(tmp_path / "a.xlsx") for row in sheet.rows for cell in row]
    assert set(HOSTILE) <= {cell.value for cell in cells} and "f" not in {cell.data_type for cell in cells}
    assert approx(value, rel=1e-12) in [cell.value for cell in cells if cell.data_type == "n"]
    latex = (tmp_path / "a.tex").read_text()
    assert r"\input" not in latex and all(
        part in LatexNodes2Text().latex_to_text(latex) for part in ("50% &", "몸무게")
    )


def test_the_manuals_example_goes_from_stata_to_word(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    survey = pd.DataFrame({"age": rng.integers(18, 65, 300), "school": rng.integers(8, 20, 300)})
    survey["sex"] = pd.Categorical(rng.choice(["female", "male"], 300))
    survey["wage"] = 0.2 * survey.age + survey.school + rng.normal(size=300)
    survey.to_stata("survey.dta", write_index=False, variable_labels={"school": "Years of school"})
    for line in re.search(r"```sh\n(.*?)```", (ROOT / "docs/papers.md").read_text(), re.S)[1].splitlines():
        assert cli(*shlex.split(line)[1:]).code == 0
    rows = [[cell.text for cell in row.cells] for row in docx.Document("table2.docx").tables[0].rows]
    assert ["Observations", *[str((survey.age >= 25).sum())] * 2] in rows
    assert next(row for row in rows if row[0] == "Years of school")[2].endswith("***")


def test_a_narrow_interval_gets_digits_enough_to_show_its_ends():
    results = fitted("y", "x", PANEL.assign(y=PANEL.y / 1000 + 1.07 * PANEL.x)).paragraphs.results
    low, high = map(float, re.search(r"CI ([\d.]+) to ([\d.]+),", results).groups())
    assert low < high

"""Gates, groups, drift and batches."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from junitparser import Error, Failure, JUnitXml
from pytest import approx
from support import COROLLA, ROOT, TEN, cli, estimates, least_squares, process, rents, sales, saved

import regreport
from regreport.commands.diff import diff

RULES = {
    "adj_r2 >= 0.85": True,
    "fit.r2>0.9": False,
    "test.rmse < 1500": False,
    "coef[KM].estimate < 0": True,
    "coef[Fuel_Type[Diesel]].p_value < 0.05": False,
    "term[Fuel_Type].vif < 10": True,
    "check[normality] != fail": False,
    "check[collinearity] == pass": True,
    "check[independence] <= warn": True,
    "check[independence].durbin_watson.statistic > 1.5": True,
    "check[*] != fail": False,
    "coef[*].p_value < 0.7": True,
    "rows_used >= 1000": True,
    "validation.rmse != 1": False,
    "check[separation] != fail": False,
    "coef[Gears].estimate != 0": False,
}


def test_rules_set_the_exit_code_and_appear_in_every_view(tmp_path):
    outputs = [part for end in ("json", "html", "md", "xml") for part in ("-o", tmp_path / f"r.{end}")]
    done = cli(
        "fit",
        COROLLA,
        "-y",
        "Price",
        "-x",
        TEN,
        "--se",
        "classical",
        *outputs,
        *(part for rule in RULES for part in ("--require", rule)),
    )
    requirements = regreport.load(tmp_path / "r.json").requirements
    assert done.code == 1 and {each.rule: each.passed for each in requirements} == RULES
    assert requirements[2].actual == approx(2098.574221) and "2,098.574" in done.out
    assert all("2,098.574" in (tmp_path / f"r.{end}").read_text() for end in ("html", "md"))
    (suite,) = JUnitXml.fromfile(str(tmp_path / "r.xml"))
    assert {case.name: case.is_passed for case in suite} == RULES
    assert cli("fit", COROLLA, "-y", "Price", "-x", TEN, "--require", "r2 > 0.8", "-q").code == 0


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("adj_r3 > 0", 'Did you mean "adj_r2"'),
        ("coef[kms].estimate < 0", 'Did you mean "km"'),
        ("coef[km].estimat < 0", 'Did you mean "estimate"'),
        ("check[normalty] != fail", 'Did you mean "normality"'),
        ("check[normality] != fial", 'Did you mean "fail"'),
        ("r2 > nan", "needs a number"),
        ("r2 > 0 or __import__('os')", "Cannot read the rule"),
        ("fit.__class__ == 1", "no figure"),
    ],
)
def test_a_misspelt_rule_is_exit_2(tmp_path, rule, message):
    done = cli("fit", saved(rents(), tmp_path), "-y", "rent", "--require", rule)
    assert done.code == 2 and message in done.err


def test_a_skipped_check_never_passes():
    rules = ["check[normality] != fail", "check[*] != fail", "check[normality] == skipped"]
    report = regreport.fit(rents().assign(rent=lambda f: 3 * f.km), target="rent", require=rules)
    assert [each.passed for each in report.requirements] == [False, False, True]


def test_each_group_is_fitted_and_a_small_one_is_reported():
    frame = rents(240).assign(rent=lambda f: f.rent + 900 * f["size"] * (f.zone == "west"))
    frame.loc[:1, "zone"] = "south"
    groups = regreport.fit(frame, target="rent", by="zone", require="r2 > 0.5")
    assert estimates(groups["west"]) == approx(least_squares(frame[frame.zone == "west"].drop(columns="zone")))
    assert "more rows" in next(group.error for group in groups.groups if group.name == "south")
    assert groups.verdict.headline == "3 of 4 groups fitted. The groups differ in size."
    assert [each.passed for each in groups.requirements] == [True, True, False, True]
    assert list(groups.table().columns) == ["east", "north", "west"]


def uneven(n, seed):
    frame = rents(n, seed)
    return frame.assign(rent=frame.rent + np.random.default_rng(seed + 10**6).normal(0, 200, n) * (1 + frame["size"]))


def weighted(n, seed):
    return sales(n, seed).assign(w=np.random.default_rng(seed + 10**6).integers(1, 20, n))


def rare_levels(n, seed):
    frame = rents(n, seed)
    frame.loc[frame.index[frame.zone == "east"][:6], "zone"] = list("xxyyzz")
    return frame


def weak_terms(n, seed):
    weak = np.random.default_rng(seed + 10**6).normal(5, 1, (3, n))
    return rents(n, seed).assign(a=weak[0], b=weak[1], c=weak[2], rent=lambda f: f.rent + 50 * weak.sum(axis=0))


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (uneven, {"target": "rent"}),
        (sales, {"target": "sold"}),
        (weighted, {"target": "sold", "weights": "w"}),
        (rare_levels, {"target": "rent"}),
        (weak_terms, {"target": "rent", "method": "forward"}),
    ],
)
def test_the_drift_gate_seldom_cries_wolf(make, options):
    reports = [regreport.fit(make(200, 2 * seed), **options) for seed in range(120)]
    assert np.mean([diff(a, b).drifted for i, a in enumerate(reports) for b in reports[i + 1 : i + 12]]) <= 0.05


@pytest.mark.parametrize(
    ("change", "moved"),
    [
        (lambda f: f.rent + 250 * f["size"], "size"),
        (lambda f: f.rent + 250, "Typical prediction"),
        (lambda f: f.rent + 900 * np.resize([1, -1], 300), "MAE"),
    ],
)
def test_real_drift_fails_the_gate(tmp_path, change, moved):
    for name, frame in (("old", rents(300)), ("new", rents(300, 1).assign(rent=change))):
        regreport.fit(frame, target="rent").save(tmp_path / f"{name}.json")
    files = tmp_path / "old.json", tmp_path / "new.json"
    done = cli(
        "diff", *files, "--fail-on-drift", "--format", "json", "-o", tmp_path / "d.html", "-o", tmp_path / "d.md"
    )
    assert done.code == 1 and moved in " ".join(finding["text"] for finding in done.json["verdict"]["findings"])
    assert "appended" in (tmp_path / "d.md").read_text()
    assert cli("diff", *files).code == cli("diff", files[0], files[0], "--fail-on-drift").code == 0


def test_a_predictor_that_dies_is_drift_and_a_needless_interaction_is_not():
    old = regreport.fit(rents(300), target="rent")
    changes = diff(old, regreport.fit(rents(300, 1).assign(size=0), target="rent"))
    assert [shift.name for shift in changes.coefficients if shift.drifted] == ["size"]
    assert not diff(old, regreport.fit(rents(300), formula="rent ~ size + km*zone")).drifted


def test_changes_of_columns_and_levels_are_shown():
    new = rents(90).assign(zone=lambda f: f.zone.replace("west", "south"), age=np.arange(90) % 7)
    changes = diff(regreport.fit(rents(), target="rent"), regreport.fit(new, target="rent")).columns
    assert changes == ("The column age is new.", "zone gained the level south.", "zone lost the level west.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "log(rent) ~ ."}, "targets differ"),
        ({"target": "rent", "reference": "zone=west"}, "reference level"),
    ],
)
def test_reports_that_cannot_be_compared_are_refused(options, message):
    with pytest.raises(regreport.InputError, match=message):
        diff(regreport.fit(rents(), target="rent"), regreport.fit(rents(), **options), gate=True)


JOBS = """
[defaults]
data = "data/data.csv"
target = "rent"
require = "r2 > 0.5"

[[job]]
name = "fine"
[[job]]
name = "lost"
data = "data/gone.csv"
[[job]]
name = "strict one"
no-intercept = true
require = ["r2 > 0.5", "rows_used > 99"]
[[job]]
name = "drifted"
baseline = "old.json"
[[job]]
name = "groups"
by = "zone"
"""


def test_a_batch_runs_every_job_and_reports_the_worst(tmp_path):
    (tmp_path / "data").mkdir(), (out := tmp_path / "out").mkdir()
    data = saved(rents(), tmp_path / "data")
    regreport.fit(rents().assign(rent=lambda f: 2 * f.rent), target="rent").save(tmp_path / "old.json")
    (tmp_path / "jobs.toml").write_text(JOBS)
    (out / "lost.html").write_text("from yesterday")
    done = process("batch", tmp_path / "jobs.toml", "--out-dir", out)
    assert done.code == 2 and "gone.csv" in done.out
    pages = {"fine", "strict one", "drifted", "drifted.diff", "groups", "index"}
    assert {path.name.removesuffix(".html") for path in out.glob("*.html")} == pages
    outcomes = {
        suite.name: {type(r) for case in suite for r in case.result}
        for suite in JUnitXml.fromfile(str(out / "junit.xml"))
    }
    assert outcomes == {"fine": set(), "lost": {Error}, "strict one": {Failure}, "drifted": {Failure}, "groups": set()}
    index = (out / "index.html").read_text()
    assert 'href="./strict%20one.html"' in index and str(tmp_path) not in index + (out / "summary.md").read_text()
    alone = cli("fit", data, "-y", "rent", "--require", "r2 > 0.5", "--title", "fine", "--format", "json").json
    assert json.loads((out / "fine.json").read_text()) == alone


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ('name = "b"\ntarget = "rent"\npredictor = "km"', 'Did you mean "predictors"'),
        ('name = "b"\ntarget = "rent"\nalpha = "low"', "--alpha cannot be"),
        ('name = "b"\ntarget = "rent"\nrequire = "r3 > 0"', "no figure"),
        ('name = "b"', "-y"),
        ('name = "A"\ntarget = "rent"', "would overwrite"),
        ('name = "../b"\ntarget = "rent"', "needs a name"),
        ('name = "Index"\ntarget = "rent"', "needs a name"),
        ('name = "b"\ntarget = "rent"\nbaseline = "out/a.json"', "overwrite the saved report"),
        ("name = ", "not valid TOML"),
    ],
)
def test_a_job_file_is_checked_whole_before_any_job_runs(tmp_path, job, message):
    saved(rents(), tmp_path)
    (tmp_path / "jobs.toml").write_text(
        f'[defaults]\ndata = "data.csv"\n[[job]]\nname = "a"\ntarget = "rent"\n[[job]]\n{job}'
    )
    done = cli("batch", tmp_path / "jobs.toml", "--out-dir", tmp_path / "out")
    assert done.code == 2 and message in done.err
    assert not list(tmp_path.glob("out/*"))


def test_a_saved_job_file_of_format_1_runs(tmp_path):
    for path in (ROOT / "tests/saved/jobs-1.toml", ROOT / "tests/saved/report-1.json", COROLLA):
        shutil.copy(path, tmp_path)
    assert process("batch", "jobs-1.toml", cwd=tmp_path).code == 0
    assert regreport.load(tmp_path / "reports/lasso.json").data.rows_used == len(pd.read_csv(COROLLA)) - 2


def test_a_slope_that_falls_is_drift_whatever_its_name():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    old, new = (regreport.fit(pd.DataFrame({"Held-out share": x, "y": b * x + noise}), target="y") for b in (2, 1))
    assert regreport.diff(old, new).coefficients[1].drifted

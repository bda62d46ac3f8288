"""A saved model on new rows: its rules, its inputs' shifts, and the files that it writes."""

import codecs
import inspect
import io
import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from junitparser import JUnitXml
from pytest import approx
from support import ROOT, cli, rents, sales, saved

import regreport

OLD, NEW = rents(400), rents(300, 1)


@pytest.fixture
def model(tmp_path):
    regreport.fit(OLD, target="rent").save(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_rules_gate_a_saved_model_and_reach_every_file(tmp_path, model):
    rules = ["--require", "test.mape < 5", "--require", "coverage > 0.9", "--require", "flagged < 0.05"]
    assert cli("predict", model, saved(NEW, tmp_path), *rules).code == 0
    outputs = [part for end in ("xml", "md", "html", "json", "csv") for part in ("-o", tmp_path / f"out.{end}")]
    done = cli("predict", model, saved(NEW.assign(rent=NEW.rent - 1500), tmp_path), *rules, *outputs)
    assert (done.code, done.out) == (1, "") and "coverage > 0.9 does not hold" in done.err
    rows, result = pd.read_csv(tmp_path / "out.csv"), json.loads((tmp_path / "out.json").read_text())
    assert rows.columns[-1] == "residual" and rows.residual.to_numpy() == approx(rows.rent - rows.prediction)
    assert result["test"]["mape"] == approx(100 * (rows.residual / rows.rent).abs().mean())
    assert result["coverage"]["overall"] == approx(rows.rent.between(rows.lower, rows.upper).mean())
    assert result["flagged"] == approx(rows.note.notna().mean())
    cases = list(next(iter(JUnitXml.fromfile(str(tmp_path / "out.xml")))))
    assert [bool(case.result) for case in cases] == [True, True, False] and {case.time for case in cases} == {0}
    assert "test.mape < 5 does not hold" in cases[0].result[0].text
    assert all("rent has moved" in (tmp_path / f"out.{end}").read_text() for end in ("md", "html"))


@pytest.mark.parametrize(
    ("rule", "code", "message"),
    [
        ("test.rmse < 999", 1, "actual: null"),
        ("r2 > 0", 2, "no figure"),
        ("coverage > 90", 2, "from 0 to 1"),
        ("coef[km].estimate < 0", 2, "no figure"),
    ],
)
def test_a_rule_that_cannot_be_judged_never_passes(tmp_path, model, rule, code, message):
    done = cli("predict", model, saved(NEW.drop(columns="rent"), tmp_path), "--require", rule)
    assert done.code == code and message in done.err


def test_the_models_failures_are_repeated(tmp_path):
    regreport.fit(OLD.assign(rent=OLD.rent + 900 * OLD["size"] ** 2), target="rent").save(tmp_path / "bent.json")
    assert "misses a curve" in " ".join(cli("predict", tmp_path / "bent.json", saved(NEW, tmp_path)).err.split())


@pytest.mark.parametrize(
    ("how", "start"),
    [
        ({"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}, codecs.BOM_UTF8),
        ({"sep": ";", "decimal": ",", "encoding": "cp949"}, codecs.BOM_UTF8),
        ({"sep": "\t", "encoding": "utf-16"}, codecs.BOM_UTF16_LE),
        ({"sep": ",", "decimal": ",", "encoding": "utf-8"}, b"rent"),
    ],
)
def test_the_rows_come_back_in_the_dialect_that_they_came_in(tmp_path, model, how, start):
    frame = NEW.assign(메모=np.resize(["서울특별시 강남구; 역삼동", "부산광역시, 해운대구"], 300))
    frame.to_csv(tmp_path / "new.csv", index=False, **how)
    assert cli("predict", model, tmp_path / "new.csv", "-o", tmp_path / "out.csv").code == 0
    data = (tmp_path / "out.csv").read_bytes()
    found = pd.read_csv(io.BytesIO(data), **how | {"encoding": how["encoding"].replace("cp949", "utf-8-sig")})
    assert data.startswith(start) and found.메모.tolist() == frame.메모.tolist()
    assert found.prediction.to_numpy() == approx(regreport.load(model).predict(NEW).prediction.to_numpy())


@pytest.mark.parametrize(
    ("change", "name", "figure"),
    [
        (lambda f: f.assign(km=f.km + 30_000, rent=f.rent - 1200), "km", "mean"),
        (lambda f: f.assign(km=2 * f.km - 45_000, rent=f.rent - 0.04 * (f.km - 45_000)), "km", "spread"),
        (lambda f: f[(f.zone != "north") | (f.index % 4 == 0)], "zone", "share of north"),
        (lambda f: f.assign(size=f["size"].mask(f.index % 5 == 0)), "size", "gaps"),
    ],
)
def test_moved_inputs_lead_both_commands_but_are_no_drift(change, name, figure):
    old, new = regreport.fit(OLD, target="rent"), change(NEW)
    changes, watched = regreport.diff(old, regreport.fit(new, target="rent")), old.monitor(new)
    for result in (changes, watched):
        moved = next(each for each in result.inputs if each.name == name)
        assert figure in {each.figure for each in moved.changes if each.shifted}
        assert name in result.verdict.headline and result.verdict.status == "warn"
    assert not changes.drifted
    km = next(each for each in watched.inputs if each.name == "km")
    assert (km.old, km.new) == approx((OLD.km.mean(), new.dropna().km.mean()))


def awkward(n, seed):
    rng = np.random.default_rng(seed)
    columns = {"skewed": rng.lognormal(0, 1, n), "tailed": rng.standard_t(3, n), "flag": 1.0 * (rng.random(n) < 0.1)}
    frame = pd.DataFrame(columns).assign(kind=rng.choice(list("abcde"), n, p=[0.5, 0.3, 0.1, 0.05, 0.05]))
    return frame.assign(
        y=frame.skewed + frame.tailed + rng.normal(size=n), tailed=frame.tailed.mask(rng.random(n) < 0.05)
    )


def test_inputs_that_have_not_moved_seldom_raise_an_alarm():
    reports = [regreport.fit(awkward(n, seed), target="y", se="classical") for seed, n in enumerate([80, 200, 500] * 4)]
    alarms = [
        report.monitor(awkward(n, 100 * i + n)).shifted > 0
        for i, report in enumerate(reports, 1)
        for n in (15, 40, 150, 600)
    ]
    alarms += [
        any(each.shifted for each in regreport.diff(a, b).inputs) for i, a in enumerate(reports) for b in reports[:i]
    ]
    assert np.mean(alarms) <= 0.05


@pytest.mark.parametrize("method", ["lasso", "ridge", "mae"])
def test_a_fit_with_no_errors_is_gated_on_its_predictions_and_held_out_error(method):
    def drifted(frame):
        found = regreport.diff(old, regreport.fit(frame, target="rent", method=method))
        return [each.name for each in found.fit if each.drifted]

    old, noise = regreport.fit(OLD, target="rent", method=method), np.random.default_rng(5).normal(0, 500, 300)
    assert drifted(NEW) == drifted(NEW.assign(km=NEW.km + 90_000, rent=NEW.rent - 3600)) == []
    assert drifted(NEW.assign(rent=NEW.rent + 300)) == ["Typical prediction"]
    assert drifted(NEW.assign(rent=NEW.rent + noise)) == ["Held-out MAE"]


def test_a_penalised_logistic_fit_is_gated_on_its_log_loss():
    old, new = sales(1500), sales(1500, 2)
    blurred = new.assign(sold=new.sold.where(new.index % 2 == 0, new.sold.to_numpy()[::-1]))
    first, same, worse = (
        regreport.fit(each, target="sold", method="ridge", lambda_=0.01) for each in (old, new, blurred)
    )
    assert regreport.diff(first, same).passed and "Held-out log loss" in regreport.diff(first, worse).verdict.headline


def test_the_manuals_nightly_example_runs(tmp_path, monkeypatch):
    section = (ROOT / "docs/ci.md").read_text().partition("## Watching a model")[2]
    commands, jobs = (re.findall(f"```{kind}\n(.*?)```", section, re.DOTALL)[0] for kind in ("sh", "toml"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nightly.toml").write_text(jobs)
    saved(OLD, tmp_path, "march.csv")
    for new, code in ((NEW, 0), (NEW.assign(rent=NEW.rent * 0.8), 1)):
        saved(new, tmp_path, "today.csv")
        lines = (shlex.split(line, comments=True) for line in commands.replace("\\\n", "").splitlines())
        assert [cli(*words[1:]).code for words in lines if words] == [0, code, code]
    page, index = ((tmp_path / "reports" / name).read_text() for name in ("refit.html", "index.html"))
    assert page.index("no drift from the baseline does not hold") < page.index('id="answer"')
    assert 'href="./index.html"' in page and 'href="./in%20use.html"' in index


def test_python_runs_each_command_with_its_options_in_sight(tmp_path):
    path = saved(OLD, tmp_path)
    compared = regreport.compare(path, target="rent", methods=["plain", "lasso"])
    for result, arguments in (
        (compared, ["compare", path, "-y", "rent", "--methods", "plain,lasso"]),
        (regreport.inspect(path), ["inspect", path]),
    ):
        result.save(tmp_path / "out.json")
        assert (tmp_path / "out.json").read_text() == cli(*arguments, "--format", "json").out
    assert set(compared.table().index) == {"plain", "lasso", "baseline"}
    assert {"formula", "means"} <= set(inspect.signature(regreport.fit).parameters)
    assert {"sep", "formula"} & set(inspect.signature(regreport.inspect).parameters) == {"sep"}
    with pytest.raises(regreport.InputError, match="no use for"):
        regreport.compare(path, target="rent", by="zone")


@pytest.mark.parametrize(
    "options",
    [
        {"target": "rent", "se": "hc3"},
        {"formula": "rent ~ poly(year, 3) + km - 1"},
        {"formula": "rent ~ poly(year, 3)"},
        {"formula": "zone ~ rent + size + km"},
    ],
)
def test_the_covariance_has_the_squared_errors_on_its_diagonal(options):
    report = regreport.fit(OLD.assign(year=2000 + OLD.index % 12), **options)
    assert np.sqrt(np.diag(report.covariance)) == approx(report.table().std_error.to_numpy(), rel=1e-6)
    assert list(report.covariance) == list(report.table().index)


def test_the_classical_covariance_is_the_textbooks():
    report, x = regreport.fit(OLD, formula="rent ~ size + km", se="classical"), np.c_[np.ones(400), OLD[["size", "km"]]]
    assert report.covariance.to_numpy() == approx(report.fit.sigma**2 * np.linalg.inv(x.T @ x))


def test_suspect_rows_come_by_the_frames_own_index():
    frame = OLD.set_axis([f"flat {i}" for i in range(400)]).copy()
    frame.loc["flat 7", "size"] = 500
    assert list(regreport.fit(frame, target="rent").suspect_rows) == ["flat 7"]
    assert list(regreport.fit(frame, target="rent", by="zone")[frame.zone["flat 7"]].suspect_rows) == ["flat 7"]


def test_a_few_scored_rows_do_not_pass_for_all():
    new = NEW.assign(zone=NEW.zone.where(NEW.index < 5, "south"))
    result = regreport.fit(OLD, target="rent").monitor(new, require=["test.mape < 50", "shifted == 0", "rows == 300"])
    assert [each.passed for each in result.requirements] == [False, False, True]
    assert "Scored 5 of 300 rows" in result.verdict.headline and "zone has moved" in result.verdict.headline


def test_a_target_value_that_the_model_does_not_know_is_named():
    result = regreport.fit(sales(), target="sold").monitor(sales(seed=3).replace({"No": "unsold"}))
    assert result.verdict.status == "warn" and '"unsold"' in result.notes[0].text

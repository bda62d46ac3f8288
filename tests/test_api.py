import copy
import json
import pickle
import subprocess
import sys
import warnings

import pandas as pd
import pytest
from pytest import approx
from support import COROLLA, TEN, cli, estimates, least_squares, rents, saved

import regreport


def test_the_api_and_the_command_give_the_same_report(corolla, tmp_path):
    corolla.save(tmp_path / "report.json")
    assert (
        json.loads((tmp_path / "report.json").read_text())
        == cli("fit", COROLLA, "-y", "Price", "-x", TEN, "--se", "classical", "--format", "json").json
    )
    assert regreport.load(tmp_path / "report.json") == corolla


def test_a_frame_gives_what_its_file_gives(corolla):
    report = regreport.fit(pd.read_csv(COROLLA), target="Price", predictors=TEN.split(","), se="classical")
    assert (report.coefficients, report.influence) == (corolla.coefficients, corolla.influence)


def test_pandas_types_are_understood_and_the_frame_is_left_alone():
    plain = rents().assign(floor=lambda f: f.km % 3)
    frame = plain.astype({"km": "Int64", "zone": "category", "floor": "category", "size": object}).set_axis(
        range(100, 40, -1)
    )
    frame.loc[100, "km"], frame.loc[99, "size"] = pd.NA, "n/a"
    before = frame.copy()
    report = regreport.fit(frame, target="rent")
    assert estimates(report) == approx(least_squares(plain[2:].astype({"floor": str})))
    assert report.predict(frame).index.equals(frame.index)
    pd.testing.assert_frame_equal(frame, before)


def test_tables_and_displays(corolla):
    assert corolla.table().loc["KM", "estimate"] == corolla.coefficients[2].estimate
    assert corolla.table("metrics").loc["test", "rmse"] == corolla.validation.test.rmse
    assert corolla.table("checks").loc["collinearity", "status"] == "pass"
    assert corolla._repr_html_().startswith("<iframe sandbox") and "Verdict" in str(corolla)


def test_a_report_is_frozen_and_never_overwrites_its_data(corolla):
    with pytest.raises(AttributeError):
        corolla.title = "other"
    with pytest.raises(regreport.InputError, match="destroy"):
        corolla.save(COROLLA)


@pytest.mark.parametrize("reach", [lambda it: it, copy.copy, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_nothing_reached_from_a_fit_overwrites_its_data(tmp_path, monkeypatch, reach):
    monkeypatch.chdir(tmp_path)
    path = saved(rents(), tmp_path)
    before, groups = path.read_bytes(), regreport.fit("data.csv", target="rent", by="zone")
    monkeypatch.chdir(tmp_path.parent)
    assert reach(groups) == groups
    for result in (reach(groups), reach(groups)["east"], reach(groups["east"])):
        with pytest.raises(regreport.InputError, match="destroy"):
            result.save(path)
    assert path.read_bytes() == before


def test_files_that_load_and_predict_read_are_not_overwritten(tmp_path):
    model, new = tmp_path / "model.json", saved(rents(), tmp_path)
    regreport.fit(rents(), target="rent").save(model)
    report = regreport.load(model)
    report.predict(new)
    for path in (model, new):
        with pytest.raises(regreport.InputError, match="destroy"):
            report.save(path)
    regreport.fit(rents(), target="rent").save(model)


HOST = """
import csv, sys, warnings
from concurrent.futures import ThreadPoolExecutor
import matplotlib, scipy.linalg, statsmodels.api, threadpoolctl
from regreport import fit

def state():
    threads = [each["num_threads"] for each in threadpoolctl.threadpool_info()]
    return list(warnings.filters), dict(matplotlib.rcParams.copy()), threads, csv.field_size_limit()

def page(_):
    return fit(sys.argv[1], target="rent")._repr_html_()

matplotlib.use("agg")
matplotlib.rcParams["font.size"] = 31
threadpoolctl.threadpool_limits(2, "blas")
before = state()
with ThreadPoolExecutor(4) as pool:
    pages = set(pool.map(page, range(6)))
assert state() == before
assert pages == {page(0)}
"""


def test_calls_from_threads_agree_and_leave_the_host_as_it_was(tmp_path):
    done = subprocess.run([sys.executable, "-P", "-c", HOST, saved(rents(), tmp_path)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_reading_and_drawing_warn_of_nothing(tmp_path):
    frame = rents().set_axis(["임대료", "面積", "km", "지역"], axis=1).replace({"east": "동쪽"})
    frame.to_excel(tmp_path / "book.xlsx", index=False)
    with warnings.catch_warnings(record=True, action="always") as caught:
        page = regreport.fit(tmp_path / "book.xlsx", target="임대료")._repr_html_()
    assert "동쪽&lt;/text" in page and [str(each.message) for each in caught] == []

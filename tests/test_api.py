import json

import pandas as pd
import pytest
from pytest import approx
from support import COROLLA, TEN, cli, estimates, least_squares, rents

import regreport


def test_the_api_and_the_command_give_the_same_report(corolla, tmp_path):
    corolla.save(tmp_path / "report.json")
    assert (
        json.loads((tmp_path / "report.json").read_text())
        == cli("fit", COROLLA, "-y", "Price", "-x", TEN, "--format", "json").json
    )
    assert regreport.load(tmp_path / "report.json") == corolla


def test_a_frame_gives_what_its_file_gives(corolla):
    report = regreport.fit(pd.read_csv(COROLLA), target="Price", predictors=TEN.split(","))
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

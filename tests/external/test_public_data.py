"""Public data that is not shipped. REGREPORT_EXTERNAL_DATA names the folder that holds nist/ and real/."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from support import by_name, cli, estimates, notes, roles, statuses

import regreport

DATA = Path(os.environ.get("REGREPORT_EXTERNAL_DATA", ""))
pytestmark = pytest.mark.skipif(not DATA.name, reason="REGREPORT_EXTERNAL_DATA is not set")
NIST = {
    "Norris": 1,
    "Pontius": 2,
    "NoInt1": 1,
    "NoInt2": 1,
    "Filip": 10,
    "Longley": 1,
    **{f"Wampler{i}": 5 for i in range(1, 6)},
}


@pytest.mark.parametrize("name", NIST)
def test_nists_certified_values(name, tmp_path):
    lines = (DATA / f"nist/{name}.dat").read_text().splitlines()
    certified = np.array([line.split()[1:] for line in lines[30:60] if re.match(r"\s*B\d+ ", line)], float)
    rows = [line.split() for line in lines[60:] if line.strip()]
    header = ["y", *(f"x{j}" for j in range(1, len(rows[0])))]
    (tmp_path / "data.csv").write_text("\n".join(map(",".join, [header, *rows])))
    right = f"poly(x1, {NIST[name]})" if NIST[name] > 1 else " + ".join(header[1:])
    report = regreport.fit(tmp_path / "data.csv", formula=f"y ~ {right}", no_intercept="NoInt" in name, se="classical")
    found = np.array([(c.estimate, c.std_error) for c in report.coefficients], float)
    assert (np.abs(found - certified) / np.where(certified, np.abs(certified), 1)).max() < 10**-6.5


def real(name, target, **options):
    return regreport.fit(DATA / "real" / name, target=target, **options)


def test_advertising():
    assert estimates(real("Advertising.csv", "Sales")) == approx([2.938889, 0.045765, 0.188530, -0.001037], abs=5e-7)


def test_auto():
    report = real("Auto.csv", "mpg", predictors="horsepower")
    assert (estimates(report), report.fit.n) == (approx([39.9359, -0.1578], abs=5e-5), 392)
    assert roles(real("Auto.csv", "mpg"))["name"] == "excluded"


def test_wine():
    report = real("winequality-red.csv", "quality")
    assert (report.fit.n, len(report.terms)) == (1599, 11)


def test_air_quality():
    report = real("AirQualityUCI.csv", "CO(GT)", time="Date")
    assert (report.data.rows_read, report.data.decimal, len(report.data.columns)) == (9357, ",", 15)
    assert "In CO(GT), -200 (1,683 rows) is read as missing" in notes(report) and report.data.rows_used == 6941


def test_seoul_bikes():
    report = real("SeoulBikeData_cp1252.csv", "Rented Bike Count", time="Date", window="2/1/1", period="month")
    assert (report.fit.n, report.validation.test.mape, len(report.validation.splits)) == (8760, None, 9)
    assert "Temperature(°C)" in by_name(report) and "295 rows" in notes(report)


def test_colds():
    report = real("cold_cp949.csv", "진료건수")
    assert (report.fit.n, report.data.encoding) == (624, "cp949") and "요일[월요일]" in by_name(report)


def test_telco():
    report = real("Telco-Customer-Churn.csv", "Churn")
    assert (report.model.event, report.fit.n, roles(report)["customerID"]) == ("Yes", 7032, "excluded")
    assert (report.fit.df_model, len(report.coefficients) - 1) == (23, 30)
    assert by_name(report)["tenure"].odds_ratio < 1 and statuses(report)["separation"] == "pass"


def test_energy_efficiency():
    report = real("ENB2012_data.xlsx", "Y1", drop="Y2")
    assert report.data.rows_read == 768 and "X4 = 0.5 × X2 - 0.5 × X3" in notes(report)


def test_world_bank():
    data = cli("inspect", DATA / "real/worldbank_gdp_title_rows.csv", "--format", "json").json["data"]
    assert (data["rows_read"], data["header_row"], data["columns"][-1]["name"]) == (264, 5, "2015")

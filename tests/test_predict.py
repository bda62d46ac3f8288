import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import COROLLA, ROOT, cli, rents, sales, saved, small_blocks

import regreport

RENTS = rents(120)


@pytest.fixture
def model(tmp_path):
    regreport.fit(RENTS, target="rent").save(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_every_row_comes_back_in_order_with_its_own_cells(tmp_path, model):
    lines = [
        "note,ZONE,km,size",
        '"a, ""b""",East,"1,000",007',
        "=1+1,south,900,1",
        "c,west,,1",
        ",,,",
        "d,west,500000,-0.50",
    ]
    (tmp_path / "new.csv").write_text("\n".join(lines) + "\n")
    header, *rows = csv.reader(io.StringIO(cli("predict", model, tmp_path / "new.csv").out))
    assert header == ["note", "ZONE", "km", "size", "prediction", "lower", "upper", "note_2"]
    assert [row[:4] for row in rows] == [
        ['a, "b"', "East", "1,000", "007"],
        ["'=1+1", "south", "900", "1"],
        ["c", "west", "", "1"],
        [""] * 4,
        ["d", "west", "500000", "-0.50"],
    ]
    assert [bool(row[4]) for row in rows] == [True, False, False, False, True]
    for row, word in zip(
        rows, ["extrapolation: size", "unseen level of zone", "missing km", "missing", "extrapolation: km"], strict=True
    ):
        assert word in row[7]
    b = [c.estimate for c in regreport.load(model).coefficients]
    assert float(rows[0][4]) == approx(b[0] + 7 * b[1] + 1000 * b[2])


def test_blocks_change_nothing_and_known_targets_are_scored(tmp_path, model):
    path = saved(RENTS, tmp_path)
    whole = cli("predict", model, path)
    with small_blocks(300, 20, memory=0):
        assert cli("predict", model, path, "-o", tmp_path / "out.csv").code == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), pd.read_csv(io.StringIO(whole.out)))
    assert f"{regreport.load(model).validation.train.rmse:.1f}" in whole.err


@pytest.mark.parametrize("method", ["plain", "backward", "ridge", "lasso", "elastic-net", "mae", "mape"])
def test_every_method_predicts_by_its_coefficients(tmp_path, method):
    regreport.fit(RENTS, target="rent", method=method).save(tmp_path / "model.json")
    report = regreport.load(tmp_path / "model.json")
    x = np.column_stack([np.ones(120), pd.get_dummies(RENTS.drop(columns="rent"), drop_first=True, dtype=float)])
    assert report.predict(RENTS).prediction.to_numpy() == approx(x @ [c.estimate for c in report.coefficients])


@pytest.mark.parametrize("method", ["plain", "stepwise", "lasso"])
def test_a_logistic_model_gives_a_probability_and_a_class(method):
    frame = sales()
    report = regreport.fit(frame, target="sold", method=method)
    found = report.predict(frame.drop(columns="sold"))
    assert found.probability.mean() == approx((frame.sold == "Yes").mean())
    assert (found["class"] == np.where(found.probability >= 0.5, "Yes", "No")).all()


def test_columns_are_read_as_they_were_in_training(tmp_path):
    frame = RENTS.assign(
        kids=np.resize(["0", "1", "3+"], 120),
        floor=np.resize([1.5, 2], 120),
        day=pd.date_range("2025-01-01", periods=120),
    )
    frame["day"] = frame.day.dt.strftime("%d/%m/%Y")
    report = regreport.fit(frame, formula="rent ~ kids + C(floor) + day")
    new = frame[:2].drop(columns="rent").assign(floor=["1.50", "2.0"])
    assert report.predict(saved(new, tmp_path)).prediction.to_numpy() == approx(report.predict(frame).prediction[:2])


def damaged(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_text(path.read_text()[:500]), "damaged"),
        (lambda path: path.write_bytes(b"\x80\x04\x95"), "damaged"),
        (lambda path: damaged(path, lambda r: r.update(format_version=99)), "newer"),
        (lambda path: damaged(path, lambda r: r.pop("model")), "damaged"),
        (lambda path: damaged(path, lambda r: r["model"]["predictor"]["weights"].pop()), "damaged"),
        (
            lambda path: damaged(
                path, lambda r: r["model"]["predictor"]["variables"][0]["expression"].update(op="eval")
            ),
            "damaged",
        ),
        (lambda path: path.unlink(), "Cannot read"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(tmp_path, model, damage, message):
    damage(model)
    done = cli("predict", model, saved(RENTS, tmp_path))
    assert (done.code, done.out) == (2, "") and message in done.err


def test_a_missing_column_is_named(tmp_path, model):
    done = cli("predict", model, saved(RENTS.rename(columns={"km": "kms"}), tmp_path))
    assert done.code == 2 and 'needs "km"' in done.err and 'Did you mean "kms"' in done.err


def test_a_saved_log_model_predicts_with_the_smearing_of_its_data():
    cars = pd.read_csv(COROLLA)
    x = np.column_stack(
        [np.ones(len(cars)), cars.Age_08_04, np.log(cars.KM), pd.get_dummies(cars.Fuel_Type).iloc[:, 1:]]
    )
    logged = x @ np.linalg.lstsq(x, np.log(cars.Price))[0]
    found = regreport.load(ROOT / "tests/saved/report-1.json").predict(COROLLA).prediction
    assert found.to_numpy() == approx(np.exp(logged) * np.mean(cars.Price / np.exp(logged)))

"""What conclusions hang on, remedies, and the promise that a suggested command gives the figures stated."""

import shlex
import shutil
import subprocess

import numpy as np
import pytest
from pytest import approx
from support import COROLLA, TEN, by_name, check_of, cli, rents, sales, saved

import regreport


def test_the_corolla_verdict_leads_with_row_82(corolla):
    first = corolla.verdict.findings[0]
    assert "row 82" in corolla.verdict.headline
    for figure in ("CC is 16000", "1300 to 2000", "p = 0.49", "p = 1.9e-14", "628.0", "3,346"):
        assert figure in first.text
    assert first.command.endswith("--exclude-rows 82")
    assert {"CC", "Fuel_Type[Diesel]"} <= set(corolla.influence[0].changes)
    assert corolla.data.rows_used == 1436


def test_a_squared_age_is_found_to_help(corolla):
    remedies = {remedy.description: remedy for remedy in check_of(corolla, "linearity").remedies}
    assert remedies["adding the square of Age_08_04"].recommended
    assert not remedies["adding the square of CC"].recommended
    assert "Partial residuals for Age_08_04" in [plot.title for plot in corolla.plots]


def test_one_outlier_does_not_mask_the_next():
    frame = rents(200)
    frame.loc[[20, 90], "size"] = 900, 120
    assert regreport.fit(frame, target="rent").sensitivity[-1].rows == ("22", "92")


def awkward():
    frame = rents(300).assign(copy=lambda f: f.km + np.arange(300) % 7 * 300, day=range(300))
    frame["rent"] = np.exp(frame.rent / 2500 + np.sin(frame.day / 9) / 5)
    frame.loc[40, "size"] = 70
    return frame.rename(columns={"size": "it's `big`, (m²)", "km": "-km"})


def bent_sales():
    frame = sales(600)
    frame.loc[frame["size"] < 0, "sold"] = "Yes"
    frame.loc[frame.index[frame.sold == "Yes"][0], "km"] = 9e6
    return frame


REPORTS = {
    "corolla": (None, ["-y", "Price", "-x", TEN]),
    "all columns": (None, ["-y", "Price", "--drop", "Color", "--se", "hc1"]),
    "odd names": (awkward, ["-y", "rent", "--time", "day"]),
    "formula": (awkward, ["-f", "rent ~ `-km` * zone + `it's ``big``, (m²)` + copy", "--cv", "3"]),
    "logistic": (bent_sales, ["-y", "sold"]),
}


@pytest.mark.parametrize("name", REPORTS)
def test_every_suggested_command_gives_the_promised_figures(tmp_path, monkeypatch, name):
    make, options = REPORTS[name]
    path = saved(make(), tmp_path, "my data.csv") if make else shutil.copy(COROLLA, tmp_path)
    monkeypatch.chdir(tmp_path)

    def run(command):
        return cli(*shlex.split(command)[1:], "--format", "json").json

    report = cli("fit", path, *options, "--format", "json").json
    assert run(report["command"]) == report
    remedies = [(check["id"], remedy) for check in report["checks"] for remedy in check["remedies"]]
    assert remedies and report["sensitivity"]
    for check, remedy in remedies:
        tried = run(remedy["command"])
        assert tried["validation"]["test"][remedy["metric"]] == approx(remedy["after"])
        assert next(c["status"] for c in tried["checks"] if c["id"] == check) == remedy["status"]
    for sensitivity in report["sensitivity"]:
        refit = {c["name"]: c for c in run(sensitivity["command"])["coefficients"]}
        for change in sensitivity["changes"]:
            found = refit[change["name"]]
            assert (found["estimate"], found["p_value"]) == approx(
                (change["estimate_without"], change["p_value_without"])
            )
    promised = {each["command"] for each in (*report["sensitivity"], *(remedy for _, remedy in remedies))}
    assert {finding["command"] for finding in report["verdict"]["findings"]} <= {None, *promised}


def test_the_commands_that_compare_suggests_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = saved(rents(120).assign(fold=np.arange(120) % 3), tmp_path)
    result = cli("compare", path, "-y", "rent", "--fold-column", "fold", "--criterion", "aic", "--format", "json").json
    for each in result["methods"]:
        report = cli(*shlex.split(each["command"])[1:], "--format", "json").json
        assert report["model"]["method"] == each["method"].replace("baseline", "plain")
        assert "fold" not in report["model"]["formula"]


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_a_command_that_the_terminal_wraps_can_be_pasted(tmp_path):
    names = {"size": "a very long name, it's " * 4 + "end", "km": "$(touch ran) `touch ran` " + "k" * 60}
    path = saved(awkward().set_axis(["rent", *names.values(), "zone", "copy", "day"], axis=1), tmp_path)
    options = ["fit", path, "-y", "rent", "-x", names["size"], "-x", names["km"]]
    first = cli(*options, "--format", "json").json["verdict"]["findings"][0]["command"]
    text = cli(*options).out
    lines = text[text.index("regreport fit") :].splitlines()
    pasted = "\n".join(lines[: next(i for i, line in enumerate(lines) if not line.endswith("\\")) + 1])
    echoed = subprocess.run(["sh", "-c", "printf '%s\\n' " + pasted], capture_output=True, text=True, cwd=tmp_path)
    assert echoed.stdout.splitlines() == shlex.split(first) and not (tmp_path / "ran").exists()


def test_remedies_on_large_data_are_tried_on_a_sample_and_say_so():
    frame = rents(25_000).assign(rent=lambda f: f.rent + 200 * f["size"] ** 2)
    best = check_of(regreport.fit(frame, target="rent"), "linearity").remedies[0]
    assert (best.description, best.status, best.on_sample) == ("adding the square of size", "pass", True)
    assert "sample of 20,000 rows" in best.summary


def test_a_log_target_reads_in_percent_and_predicts_in_its_own_units():
    frame = rents(300).assign(rent=lambda f: np.exp(f.rent / 800))
    report = regreport.fit(frame, formula="log(rent) ~ size + km")
    x = np.column_stack([np.ones(300), frame[["size", "km"]]])
    fitted = x @ np.linalg.lstsq(x, np.log(frame.rent))[0]
    smeared = np.exp(fitted) * np.exp(np.log(frame.rent) - fitted).mean()
    assert report.predict(frame).prediction.to_numpy() == approx(smeared)
    assert report.validation.train.mae == approx(np.abs(frame.rent - smeared).mean())
    assert f"a rent {100 * np.expm1(by_name(report)['size'].estimate):.0f}% higher" in by_name(report)["size"].sentence

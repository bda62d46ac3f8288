"""Files that a released version saved. The predictions beside them are the ones that it gave."""

import json

import pandas as pd
import pytest
from support import ROOT

import regreport

SAVED = ROOT / "tests/saved"
MODELS = sorted(SAVED.glob("[0-9]/*.json"))
NEW_ROWS = pd.read_csv(ROOT / "tests/reference/small.csv").head(6)


def holds(found, saved):
    """Whether every saved key is still there with its value. Later formats may add keys."""
    if isinstance(saved, dict):
        return all(key in found and holds(found[key], value) for key, value in saved.items())
    if isinstance(saved, list):
        return len(found) == len(saved) and all(map(holds, found, saved))
    return found == saved


@pytest.mark.parametrize("path", [SAVED / "report-1.json", *MODELS], ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_saved_report_opens_whole_and_can_be_shown(tmp_path, path):
    report = regreport.load(path)
    report.save(tmp_path / "again.json", tmp_path / "page.md")
    assert holds(*(json.loads(each.read_text("utf-8")) for each in (tmp_path / "again.json", path)))
    assert report.verdict.headline in " ".join(str(report).split())


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
@pytest.mark.parametrize("interval", ["prediction", "mean"])
def test_a_saved_model_predicts_what_it_did(path, interval):
    found = regreport.load(path).predict(NEW_ROWS, interval).drop(columns=["note", "residual"], errors="ignore")
    given = pd.read_csv(path.with_name("predictions.csv")).query("model == @path.stem and interval == @interval")
    pd.testing.assert_frame_equal(found, given[found.columns].reset_index(drop=True), check_dtype=False, rtol=1e-12)

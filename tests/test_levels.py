"""A level is text from reading to prediction, however much it looks like a number."""

import numpy as np
import pytest
from pytest import approx
from support import by_name, estimates, least_squares, rents, sales, saved, small_blocks

import regreport

RENTS = rents(90)
LOOKALIKES = {
    "versions": ["3.1", "3.10", "3.9"],
    "long ids": ["100000000000000000", "100000000000000001", "100000000000000002"],
    "ids that a float holds": ["9000000000000001", "9000000000000002", "9000000000000003"],
}


def with_zones(levels):
    return RENTS.assign(zone=RENTS.zone.map(dict(zip(["east", "north", "west"], levels, strict=True))))


@pytest.mark.parametrize("levels", LOOKALIKES.values(), ids=LOOKALIKES)
@pytest.mark.parametrize(
    "options",
    [
        {"formula": "rent ~ size + km + C(zone)"},
        {"formula": "rent ~ . - zone + C(zone)"},
        {"target": "rent", "categorical": "zone"},
    ],
)
def test_levels_that_are_nearly_one_number_stay_apart(tmp_path, levels, options):
    frame = with_zones(levels)
    report = regreport.fit(saved(frame, tmp_path), **options)
    assert list(by_name(report))[3:] == [f"zone[{level}]" for level in levels[1:]]
    assert estimates(report) == approx(least_squares(RENTS))
    expected = regreport.fit(RENTS, target="rent").predict(RENTS).prediction
    for level in levels:
        found = report.predict(saved(frame[frame.zone == level], tmp_path, "new.csv")).prediction
        assert found.to_numpy() == approx(expected[frame.zone == level])


@pytest.mark.parametrize("levels", LOOKALIKES.values(), ids=LOOKALIKES)
def test_groups_folds_and_clusters_stay_apart_too(tmp_path, levels):
    path = saved(with_zones(levels), tmp_path)
    with small_blocks():
        assert [group.name for group in regreport.fit(path, target="rent", by="zone").groups] == levels
    folded = regreport.fit(path, target="rent", fold_column="zone")
    assert [split.name for split in folded.validation.splits] == [f"fold {level}" for level in levels]
    found, expected = (regreport.fit(data, target="rent", cluster="zone") for data in (path, RENTS))
    assert found.coefficients[1].std_error == approx(expected.coefficients[1].std_error)


def test_whole_numbers_in_a_frame_stay_apart():
    for levels in list(LOOKALIKES.values())[1:]:
        report = regreport.fit(with_zones(list(map(int, levels))), formula="rent ~ size + km + C(zone)")
        assert list(by_name(report))[3:] == [f"zone[{level}]" for level in levels[1:]]


def test_a_new_spelling_of_a_number_is_an_unseen_level(tmp_path):
    report = regreport.fit(saved(with_zones(["3.1", "3.8", "3.9"]), tmp_path), formula="rent ~ C(zone)")
    found = report.predict(saved(RENTS[:2].assign(zone=["3.10", "3.9"]), tmp_path))
    assert list(found.note) == ["unseen level of zone", ""]


@pytest.mark.parametrize(("cells", "sep"), [(["2.0", "1.5", "1,000"], ","), (["2", "1,5", "1.000"], ";")])
def test_how_a_file_writes_its_numbers_makes_no_new_level(tmp_path, cells, sep):
    frame = with_zones(cells).drop(columns="size").round().astype({"rent": int})
    frame.assign(zone=frame.zone.mask(frame.index == 0, "NA")).to_csv(tmp_path / "a.csv", sep=sep, index=False)
    report = regreport.fit(tmp_path / "a.csv", formula="rent ~ C(zone)", reference="zone=2.0")
    assert (list(by_name(report))[1:], report.data.rows_used) == (["zone[1.5]", "zone[1000]"], 89)
    assert report.predict(tmp_path / "a.csv").prediction.isna().sum() == 1
    assert report.predict(with_zones([2, 1.5, 1000])).prediction.notna().all()


def test_each_group_counts_its_own_rows():
    frame = sales().assign(km=lambda f: f.km.mask((f.zone == "east") & (f.index < 40)))
    frame.loc[frame.zone == "north", "sold"] = np.nan
    groups = regreport.fit(frame, target="sold", by="zone")
    assert [bool(group.error) for group in groups.groups] == [False, True, False]
    columns, counts = groups["west"].table("columns"), frame.sold[frame.zone == "west"].value_counts()
    assert all(f"{level} ({rows})" in columns.loc["sold", "values"] for level, rows in counts.items())
    assert columns.loc["km", "missing"] == columns.loc["sold", "missing"] == 0

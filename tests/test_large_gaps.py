"""Long runs of empty rows and columns cost next to nothing, and move no row's number."""

import gzip
import tracemalloc

import openpyxl
import pytest
from pytest import approx
from support import estimates, least_squares, notes, rents, small_blocks

import regreport
from regreport.reading.sources import Source
from regreport.reading.workbooks import _opened

FRAME = rents(40)
FRAME.loc[30, "rent"] += 9000
LINES = FRAME.to_csv(index=False, lineterminator="\n").splitlines(keepends=True)
TOP, BOTTOM = "".join(LINES[:21]), "".join(LINES[21:])


def written(folder, text):
    (folder / "data.csv.gz").write_bytes(gzip.compress(text.encode(), 1))
    return folder / "data.csv.gz"


@pytest.mark.parametrize("empty", ["\n", "\r\n", "\r", ",,,\n", " ,\t\n", '"","","",""\n'])
@pytest.mark.parametrize("chunk_bytes", [701, 2**22])
def test_rows_keep_their_numbers(tmp_path, empty, chunk_bytes):
    path = written(tmp_path, TOP + empty * 5000 + BOTTOM + "Source: a survey\n" + empty * 7000)
    with small_blocks(chunk_bytes):
        report = regreport.fit(path, target="rent")
    assert estimates(report) == approx(least_squares(FRAME))
    assert report.influence[0].row == 5032
    assert "empty: rows 22, 23, 24, 25, 26, 27 and 11,994 more" in notes(report)
    assert "footnotes: row 5042." in notes(report)


def test_ten_million_empty_rows_take_little_memory(tmp_path):
    path = written(tmp_path, TOP + "\n" * 5_000_000 + BOTTOM + "\n" * 5_000_000)
    regreport.fit(FRAME, target="rent")
    tracemalloc.start()
    try:
        report = regreport.fit(path, target="rent")
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()
    assert report.influence[0].row == 5_000_032


def test_a_faulty_row_below_a_gap_has_its_own_number(tmp_path):
    with pytest.raises(regreport.InputError, match="Row 9022 "):
        regreport.fit(written(tmp_path, TOP + "\n" * 9000 + "1,2,3,east,5\n" + BOTTOM), target="rent")


def test_empty_lines_inside_quotes_are_no_rows(tmp_path):
    text = TOP.replace("east", '"east' + "\n" * 9000 + '"', 1) + "\n" * 9000 + BOTTOM
    assert regreport.fit(written(tmp_path, text), target="rent").influence[0].row == 9032


def test_predict_answers_every_row_but_the_empty_ones_at_the_end(tmp_path):
    report = regreport.fit(FRAME, target="rent")
    with small_blocks():
        scored = report.predict(written(tmp_path, TOP + "\n" * 900 + BOTTOM + ",,,\n" * 9000))
    assert len(scored) == 940
    assert list(scored.prediction[920:]) == approx(list(report.predict(FRAME).prediction[20:]))


@pytest.mark.parametrize("stray", ["A1048576", "XFD5", "XFD1048576"])
def test_a_stray_cell_does_not_make_a_sheet_large(tmp_path, stray):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("R&D")
    for i, row in enumerate([list(FRAME), *FRAME.to_numpy().tolist()], 1):
        for j, value in enumerate(row, 1):
            sheet.cell(i + 5000 * (i > 21), j, value)
    sheet[stray] = "x"
    book.save(path := tmp_path / "book.xlsx")
    report = regreport.fit(path, target="rent")
    assert estimates(report) == approx(least_squares(FRAME))
    assert report.influence[0].row == 5032
    assert ("footnotes: row 1048576." in notes(report)) == stray.endswith("1048576")
    held = _opened(Source(path.name, path))[0].get_sheet_by_name("R&D", load_merged_cells=False)
    assert held.height * held.width < 2000

"""Survey exports, official tables and typed files give the clean table's result, and ordinary files are left alone."""

import csv
import io
import zipfile

import msgspec
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import by_name, cli, estimates, least_squares, notes, rents, roles, sales, saved, small_blocks

import regreport
from regreport import InputError
from regreport.commands.tables import opened_table
from regreport.options import Options
from regreport.reading.raw import Request
from regreport.reading.sources import Source

CLEAN = rents()
HEADER, *LINES = CLEAN.to_csv(index=False).splitlines()
EXPECTED = approx(least_squares(CLEAN), rel=1e-9)
YEARLY = CLEAN[:20].assign(rent=CLEAN.rent * 12, km=CLEAN.km * 12).to_csv(index=False, header=False).splitlines()


@pytest.fixture
def fit(tmp_path):
    def fit_file(data, **options):
        path = tmp_path / "data.csv"
        text = data.to_csv(index=False) if isinstance(data, pd.DataFrame) else "\n".join(data) + "\n"
        path.write_text(text, "utf-8")
        return regreport.fit(path, **{"target": "rent"} | options)

    return fit_file


def cycled(*values):
    return np.resize(np.array(values, object), 60)


def book_of(path, rows, merged=(), percents=""):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(list(row))
    for cells in merged:
        book.active.merge_cells(cells)
    for column in percents:
        for cell in book.active[column]:
            cell.number_format = "0.0%"
    book.save(path)
    return path


def summed(rows, label):
    return f"{rows.rent.sum():.2f},{rows['size'].sum():.2f},{rows.km.sum()},{label}"


def with_subtotals(above, label, zones=("east", "north", "west")):
    for zone, rows in CLEAN.groupby("zone"):
        lines, total = rows.to_csv(index=False, header=False).split(), [summed(rows, label.format(zone))]
        yield from lines if zone not in zones else total + lines if above else lines + total


HEADERS = {
    "plain": [HEADER],
    "Qualtrics": [
        HEADER,
        "What rent do you pay?,How large is it?,How far is it?,Where is it?",
        ",".join(f'"{{""ImportId"":""QID{j}""}}"' for j in range(4)),
    ],
    "Qualtrics with a number for a question": [HEADER, "Rent,1,2,east", ",".join(['"{""ImportId"":""Q""}"'] * 4)],
    "questions first": ["What rent do you pay?,How large is it?,How far is it?,Where is it?", HEADER],
    "SurveyMonkey": [HEADER, "Open-Ended Response,Open-Ended Response,,Response"],
    "split names": ["rent,Flat,,zone", ",size,km,"],
    "split on both rows": ["Money,Flat,,zone", "rent,size,km,"],
    "unknown units": [HEADER, "pounds,rooms,leagues,"],
    "pairs above": ["Station,Oslo", "Height,12", HEADER],
    "a logger's line": ["TOA5,st1,CR1000,std,cpu,one", HEADER, "GBP,m2,km,", ",Avg,Smp,"],
    "a summary above": ["name,value,unit,by", "rows,60,1,me", "sum,7,2,me", "", HEADER],
    "a long preamble": [*(f"Key {i},value,of,{'x' * i}" for i in range(45)), "", HEADER],
}
ENDINGS = {
    "none": [],
    "a titled table": ["", "Yearly figures", HEADER, *YEARLY],
    "a titled table of like size": ["", "Last year,,,", HEADER, *LINES],
    "a title with no gap": ["Yearly figures", HEADER, *YEARLY],
    "larger figures": ["", HEADER, *YEARLY],
    "larger figures with no header": ["", "Yearly", *YEARLY],
    "a numbered title": [",,,", "2. Last year,,,", HEADER, *LINES],
    "years as names": ["", "Women", "town,2021,2022,2023", *YEARLY],
    "other names": [",,,", "cost,area,miles,town", *YEARLY],
    "a wider table": ["", "a,b,c,d,e,f", *["1,2,3,4,5,6"] * 90],
    "a narrower table": ["", "Counts", "zone,flats", "east,20", "west,20"],
    "a total": [summed(CLEAN, "Total")],
}


@settings(max_examples=50)
@given(
    title=st.sampled_from([[], ["Rents", ""], ["Rents,,,"]]),
    header=st.sampled_from(sorted(HEADERS)),
    ending=st.sampled_from(sorted(ENDINGS)),
    target=st.sampled_from(["rent", "size", "km"]),
    chunk_bytes=st.sampled_from([500, 10**6]),
)
def test_inspect_and_fit_agree_on_the_layout(tmp_path_factory, title, header, ending, target, chunk_bytes):
    path = tmp_path_factory.mktemp("layout") / "data.csv"
    path.write_text("\n".join([*title, *HEADERS[header], *LINES, *ENDINGS[ending]]) + "\n")
    with small_blocks(chunk_bytes):
        seen, report = cli("inspect", path, "--format", "json").json["data"], regreport.fit(path, target=target)
    assert [c["name"] for c in seen["columns"]] == [c.name for c in report.data.columns] == list(CLEAN)
    assert (seen["header_row"], seen["rows_read"]) == (report.data.header_row, report.data.rows_read)
    assert estimates(report) == approx(least_squares(CLEAN, target), rel=1e-8)
    assert ("first table" in notes(report)) == (ending not in ("none", "a total"))


def stated(statistic, label):
    return ",".join(label if name == "zone" else str(round(CLEAN[name].agg(statistic), 3)) for name in CLEAN)


SAME = {
    "a next page": [HEADER, *LINES[:30], "", "Page 2", HEADER, *LINES[30:]],
    "joined exports": ["Rents", HEADER, *LINES[:30], "", "Rents", HEADER, *LINES[30:]],
    "a header after a gap": [HEADER, *LINES[:5], "", HEADER, *LINES[5:]],
    "headings among the rows": [HEADER, *LINES[:30], "", "Suburbs", *LINES[30:]],
    "a remark among the rows": [HEADER, *LINES[:30], "", "# paused, resumed, by Bob, later", *LINES[30:]],
    "double spacing": [each for line in (HEADER, *LINES) for each in (line, "")],
    "subtotals above": [HEADER, summed(CLEAN, "Total"), *with_subtotals(True, "Subtotal")],
    "totals of one name": [HEADER, *with_subtotals(False, "Total"), summed(CLEAN, "Total")],
    "subtotals with no label": [HEADER, *with_subtotals(True, "")],
    "some subtotals": [HEADER, *with_subtotals(False, "Total {}", ("east", "north")), summed(CLEAN, "All")],
    "subtotals apart": [HEADER, *LINES[:30], *(summed(r, f"{z} total") for z, r in CLEAN.groupby("zone")), *LINES[30:]],
    "a mean, its error and N": [HEADER, *LINES, stated("mean", "Mean"), stated("sem", "SEM"), stated("count", "N")],
    "numbered columns": [HEADER, "(1),(2),(3),(4)", *LINES],
    "plainly numbered columns": [HEADER, "1,2,3,4", *LINES],
    "a total by another name": [HEADER, *LINES[:30], summed(CLEAN, "World"), *LINES[30:]],
}


@pytest.mark.parametrize("name", SAME)
def test_one_table_stays_whole_and_loses_its_totals(fit, name):
    for chunk_bytes in (400, 10**6):
        with small_blocks(chunk_bytes):
            assert estimates(fit(SAME[name])) == EXPECTED


def test_statistics_at_the_end_are_found_wherever_a_chunk_ends(fit):
    with small_blocks(16):
        assert estimates(fit([HEADER, *LINES, stated("mean", "Mean"), *[""] * 40, summed(CLEAN, "Total")])) == EXPECTED


def test_skip_rows_reads_a_second_table_and_passes_a_stray_quote(fit):
    assert fit([HEADER, *LINES, *ENDINGS["a titled table"]], skip_rows=63).data.rows_read == 20
    assert estimates(fit(['"Rents, 12 flats', "", HEADER, *LINES], skip_rows=2)) == EXPECTED


def test_a_small_table_loses_unlabelled_subtotals_and_a_median(fit):
    assert estimates(fit([HEADER, *with_subtotals(True, "{}"), summed(CLEAN, "Grand Total")])) == EXPECTED
    assert estimates(fit([HEADER, summed(CLEAN, "Country"), *with_subtotals(True, "{}")])) == EXPECTED
    assert estimates(fit([HEADER, *with_subtotals(False, "{}")])) == EXPECTED
    assert estimates(fit([HEADER, *LINES, stated("median", "Median")])) == EXPECTED


@pytest.mark.parametrize("name", ["SE", "SD", "Q1", "N"])
def test_a_name_beside_a_total_is_no_statistic(fit, name):
    assert fit([HEADER, *LINES[:-1], LINES[-1].replace(CLEAN.zone[59], name), summed(CLEAN, "Total")]).fit.n == 60


def test_a_total_is_not_scored(fit, tmp_path):
    predictions = fit([HEADER, *LINES, summed(CLEAN, "Total")]).predict(tmp_path / "data.csv").prediction
    assert list(predictions.isna()) == [False] * 60 + [True]


@pytest.mark.parametrize("names", ["2024Q1,2024Q2,2024Q3", "2023.09,2023.10,2023.11", "Jan 2024,Feb 2024,Mar 2024"])
def test_periods_can_be_names(fit, names):
    rows = CLEAN[["zone", "size", "km", "rent"]].to_csv(index=False, header=False).splitlines()
    report = fit([f"zone,{names}", *rows], target=names.split(",")[-1])
    assert sorted(estimates(report)) == approx(sorted(least_squares(CLEAN)))


@pytest.mark.parametrize("written", ["{}.-", "{},-", "CHF {}.–", "Fr. {}.--"])
def test_a_dash_for_no_cents_is_no_minus(fit, written):
    whole = CLEAN.assign(rent=CLEAN.rent.round().astype(int))
    assert estimates(fit(whole.assign(rent=whole.rent.map(written.format)))) == approx(least_squares(whole))


def test_a_letter_beside_large_numbers_multiplies(fit):
    frame = CLEAN.assign(km=STEPS % 17 * 100_000 + 100_000)
    written = frame.km.map(lambda km: f"{km / 1e6}m" if km >= 1e6 else f"{km:,}")
    assert estimates(fit(frame.assign(km=written))) == approx(least_squares(frame))


def test_credits_among_plain_amounts_are_refused(fit):
    with pytest.raises(InputError, match="may change their sign"):
        fit(CLEAN.assign(km=[f"{km} CR" if i % 3 else km for i, km in enumerate(CLEAN.km)]))


def test_day_counts_under_another_name_get_a_warning(fit):
    assert "km may be day counts" in notes(fit(CLEAN.assign(km=45_000 + STEPS**2 % 97)))
    assert "day counts" not in notes(fit(CLEAN))


def test_99_is_a_year_beside_92_and_95(fit):
    assert fit(CLEAN.assign(km=cycled(92, 95, 99, 95))).fit.n == 60


def test_each_percent_cell_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.load_workbook(book_of(path := tmp_path / "a.xlsx", [CLEAN.columns, *CLEAN.to_numpy()]))
    for i, (cell,) in enumerate(book.active.iter_rows(2, None, *[CLEAN.columns.get_loc("km") + 1] * 2)):
        cell.value, cell.number_format = (cell.value, "0.0_%") if i % 3 else (cell.value / 100, "0.0%")
    book.save(path)
    assert estimates(regreport.fit(path, target="rent")) == EXPECTED


def test_a_codebook_is_not_the_data_sheet(tmp_path):
    book = openpyxl.load_workbook(book_of(path := tmp_path / "a.xlsx", [CLEAN.columns, *CLEAN.to_numpy()]))
    codebook = book.create_sheet("Codebook", 0)
    for name in ("variable", *CLEAN, *"abcdefghij"):
        codebook.append([name, f"about {name}"])
    book.save(path)
    assert estimates(regreport.fit(path, target="rent")) == EXPECTED
    assert regreport.inspect(path).data.rows_read == 60


def test_an_order_is_gathered_from_every_file(tmp_path):
    grades = pd.Categorical(cycled("low", "mid", "high"), ["low", "mid", "high"], ordered=True)
    for name, rows in CLEAN.assign(grade=grades).groupby(grades != "high"):
        rows.assign(grade=rows.grade.cat.remove_unused_categories()).to_parquet(tmp_path / f"{name}.parquet")
    CLEAN.assign(grade=grades)[1:3].to_parquet(tmp_path / "more.parquet")
    assert regreport.fit(tmp_path, target="grade", predictors="km").model.classes == ("low", "mid", "high")


def test_predict_reads_files_of_two_dialects(tmp_path):
    CLEAN[:30].to_csv(tmp_path / "a.csv", index=False)
    CLEAN[30:].to_csv(tmp_path / "b.csv", index=False, sep=";", decimal=",")
    report = regreport.fit(CLEAN, target="rent")
    assert list(report.predict(tmp_path / "*.csv").prediction) == approx(list(report.predict(CLEAN).prediction))


def test_a_level_called_total_or_all_is_data(fit):
    assert fit(CLEAN.assign(kind=cycled("Total", "Partial"), cover=cycled("All", "a", "b"))).data.rows_used == 60
    assert fit(CLEAN[["rent"]].assign(year=range(1960, 2020), kind=cycled("Total", "Part"))).data.rows_used == 60


def test_the_choices_under_a_question_are_names(fit):
    rows = (f"{i},{rent},{'Bus' * (i % 2)},{'Car' * (i % 3 > 0)}" for i, rent in enumerate(CLEAN.rent))
    report = fit(["id,rent,How do you travel?,", ",,Bus,Car", *rows], formula="rent ~ 1", target=None)
    assert (report.data.rows_read, list(roles(report))) == (60, ["id", "rent", "Bus", "Car"])


def test_years_in_the_first_row_are_data_where_the_other_rows_have_them(fit):
    rows = (f"n{i},{1950 + i},{1990 + i % 7}" for i in range(30))
    assert fit([",start,end", *rows], target="end").data.rows_used == 30


def test_a_header_longer_than_every_row_is_refused(fit):
    with pytest.raises(InputError, match=r"header .* 5 cells"):
        fit(["rent,size, net,km,zone", *LINES])


def test_r_escapes_quotes_with_a_backslash(fit):
    rows = (f'"{i}" {r.rent} {r.size} "a \\"b {i}\\" c"' for i, r in enumerate(CLEAN.itertuples(), 1))
    assert estimates(fit(['"rent" "size" "note"', *rows])) == approx(least_squares(CLEAN[["rent", "size"]]))


def test_names_that_repeat_are_joined_and_questions_are_labels(tmp_path):
    def labels(*header):
        (path := tmp_path / "data.csv").write_text("\n".join([*header, *LINES]))
        with opened_table([Source(path.name, path)], Request(Options()), None) as table:
            return {name: info.label for name, info in table.columns.items()}

    assert labels(*HEADERS["Qualtrics"])["km"] == "How far is it?"
    assert list(labels("Men,,Women,", "old,young,old,young")) == ["Men old", "Men young", "Women old", "Women young"]
    assert list(labels("Rent,,Km,zone", "2019,2020,2019,")) == ["Rent 2019", "2020", "Km 2019", "zone"]
    assert list(labels("2020,2020,2021,zone", "men,women,men,zone")) == ["2020 men", "women", "2021 men", "zone"]
    assert set(labels(*HEADERS["SurveyMonkey"]).values()) == {None}


NUMBERS = {
    "a unit": (lambda v: f"{v} min", 1),
    "several words": (lambda v: f"{v:,} fl. oz.", 1),
    "a power": (lambda v: f"{v}m2", 1),
    "a rate": (lambda v: f"${v}/hr", 1),
    "a unit on some": (lambda v: f"{v} kg" if v % 3 == 0 else v, 1),
    "plurals": (lambda v: f"{v} mile{'s' * (v % 2)}", 1),
    "kelvin": (lambda v: f"{v} K", 1),
    "metres": (lambda v: f"{v}m", 1),
    "K and M": (lambda v: f"{v / 10}K" if v < 10_000 else f"{v / 10_000}M", 100),
    "millions of pounds": (lambda v: f"£{v}m", 1e6),
    "a multiplier and a unit": (lambda v: f"{v}K views" if v % 2 else f"{v}000 views", 1000),
    "flags": (lambda v: f"{v}{['', ' p', ' be', '*', ' (r)', ' d', 'E'][v % 7]}", 1),
    "a clock": (lambda v: f"{v // 3600}:{v // 60 % 60:02}:{v % 60:02}", 1),
    "minutes and seconds": (lambda v: f"{v // 60}:{v % 60:02}", 1),
    "pandas' durations": (lambda v: str(pd.Timedelta(minutes=v)), 60),
    "hours and minutes": (lambda v: f"{v // 60}h {v % 60}m" if v % 2 else f"{v} min", 60),
    "ISO durations": (lambda v: f"PT{v // 60}H{v % 60}M", 60),
}


@pytest.mark.parametrize("name", NUMBERS)
def test_numbers_with_words_are_numbers(fit, name):
    spelling, factor = NUMBERS[name]
    report = fit(CLEAN.assign(km=CLEAN.km.map(spelling)))
    assert estimates(report) == approx(least_squares(CLEAN) / [1, 1, factor, 1, 1], rel=1e-8)
    assert "km" in notes(report)


@pytest.mark.parametrize(
    "levels",
    [
        ("4th", "5th", "6th"),
        ("1A", "1B", "2A"),
        ("1", "2", "3 or more"),
        ("1 Poor", "2 Fair", "3 Good"),
        ("1", "1,2", "2,3"),
        ("08:00", "12:00", "18:00"),
        ("1:20", "1:40", "1:80"),
        ("control", "10", "20", "30"),
        ("720p", "1080p", "4K"),
        ("5 mg", "10 mg", "1 g"),
        ("EU", "AS", "AF") * 9 + ("NA",),
        ("Ca", "Mg", "K") * 9 + ("Na",),
        ("a", "b") * 9 + ("None",),
    ],
    ids=lambda levels: levels[-1],
)
def test_labels_stay_labels(fit, levels):
    report = fit(CLEAN.assign(kind=cycled(*levels)))
    assert (report.data.rows_used, len(report.coefficients)) == (60, 4 + len(set(levels)))


def test_identifiers_that_begin_with_digits_have_no_unit(fit):
    codes = [f"{code:x}" for code in np.random.default_rng(0).integers(2**24, size=9000)]
    assert roles(fit(rents(9000).assign(code=codes)))["code"] == "excluded"


@pytest.mark.parametrize("units", [("kg", "lb"), ("m2", "m3")])
def test_mixed_units_are_refused(fit, units):
    with pytest.raises(InputError, match=f"mixes the units {units[0]} and {units[1]}"):
        fit(CLEAN.assign(km=[f"{v} {units[v % 2]}" for v in CLEAN.km]))


@pytest.mark.parametrize("gap", [-999, -77, 9999, -200, 99, "Refused", "ask"])
def test_a_code_or_a_word_among_numbers_is_a_gap(fit, gap):
    frame = CLEAN.drop(columns="zone").assign(rooms=cycled(1, 2, 3, 5, 8, 4, gap))
    report = fit(frame)
    assert estimates(report) == approx(least_squares(frame[frame.rooms != gap].infer_objects()))
    assert f"--not-na={gap}" in notes(report)
    assert fit(frame, not_na=[str(gap)]).data.rows_used == 60


@pytest.mark.parametrize(
    "values",
    [(-99, -80, -61, -45, -20), (9, 19, 29, 99), (49, 199, 499, 999), (-1, 20, 35, 300), (18, 40, 77, 88, 99), (0, 99)],
    ids=str,
)
def test_real_values_that_look_like_codes_stay(fit, values):
    assert fit(CLEAN.assign(value=cycled(*values))).data.rows_used == 60


def test_a_code_in_a_rating_is_no_class(fit):
    report = fit(CLEAN.assign(rating=cycled(1, 2, 3, 2, 1, 3, -9)), target="rating", family="ordinal")
    assert report.model.classes == ("1", "2", "3")


def test_na_in_text(fit):
    rare, common = (CLEAN.assign(zone=CLEAN.zone.mask(CLEAN.index < n, "NA")) for n in (3, 20))
    assert (fit(rare).data.rows_used, fit(rare, not_na="NA").data.rows_used) == (57, 60)
    assert "zone[NA]" in by_name(fit(common.replace("east", "south")))
    quoted = common.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC)
    assert (fit([quoted]).data.rows_used, fit([quoted.replace('"NA"', "NA")]).data.rows_used) == (60, 40)


def test_a_saved_model_reads_new_rows_as_it_read_its_own(fit, tmp_path):
    report = fit(CLEAN.assign(km=[f"{v} mi" for v in CLEAN.km], size=CLEAN["size"].mask(CLEAN.index < 4, -999)))
    new = CLEAN[:2].assign(size=[-999, 1])
    assert list(report.predict(new).prediction.isna()) == [True, False]
    with pytest.raises(InputError, match="fitted in mi"):
        report.predict(new.assign(km="5 km"))
    first = msgspec.json.decode(msgspec.json.encode(report))
    for each in first["model"]["predictor"]["inputs"]:
        del each["unit"], each["gaps"]
    (tmp_path / "old.json").write_bytes(msgspec.json.encode(first))
    assert regreport.load(tmp_path / "old.json").predict(new).prediction.notna().all()


DAYS = pd.Series(pd.date_range("2023-11-20", periods=60, freq="3D"))


def test_a_two_digit_year_that_could_be_first_is_asked_about(fit):
    for spelling in ("%y/%m/%d", "%d/%m/%y"):
        with pytest.raises(InputError, match="two-digit year"):
            fit(CLEAN.assign(km=DAYS.dt.strftime(spelling)), predictors="km")
    settled = fit(CLEAN.assign(km=DAYS.dt.strftime("%d/%m/%y")), predictors="km", day_first=True)
    assert estimates(settled) == approx(estimates(fit(CLEAN.assign(km=DAYS), predictors="km")))


def test_a_year_and_a_fraction_is_a_quarter(fit):
    quarters = pd.Series(pd.period_range("2010", periods=60, freq="Q"))
    expected = estimates(fit(CLEAN.assign(km=quarters.dt.start_time), predictors="km"))
    assert estimates(fit(CLEAN.assign(km=quarters.dt.strftime("%Y.%q/4")), predictors="km")) == approx(expected)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("cp1252", "loyer Entrées Débit zone"), ("gbk", "租金 面积 距离 地区"), ("cp1251", "Аренда Площадь Пробег Район")],
)
def test_a_few_words_among_many_digits_tell_the_encoding(tmp_path, encoding, names):
    CLEAN.set_axis(names.split(), axis=1).to_csv(path := tmp_path / "data.csv", index=False, encoding=encoding)
    assert list(roles(regreport.fit(path, target=names.split()[0]))) == names.split()
    with pytest.raises(InputError, match="--encoding"):
        regreport.fit(path, target="rent")


@pytest.mark.parametrize("stray", [False, True])
def test_merged_cells_belong_to_every_row_and_name(tmp_path, stray):
    rows = [["rent", "Flat", None, "zone"], [None, "size", "km", None], *CLEAN.sort_values("zone").to_numpy()]
    rows += [[]] * 9000 + [[None] * 99 + ["x"]] if stray else []
    path = book_of(tmp_path / "book.xlsx", rows, ["A1:A2", "B1:C1", "D1:D2", "D3:D22", "D23:D42", "D43:D62"])
    assert estimates(regreport.fit(path, target="rent", predictors="size,km,zone")) == EXPECTED


def test_a_percent_cell_reads_as_its_csv_export(tmp_path):
    fractions = CLEAN.assign(size=CLEAN["size"] / 100)
    path = book_of(tmp_path / "book.xlsx", [list(CLEAN), *fractions.to_numpy()], percents="B")
    report, on_fractions = regreport.fit(path, target="rent"), regreport.fit(fractions, target="rent")
    assert estimates(report) == EXPECTED and "12.5% is 12.5" in notes(report)
    assert list(on_fractions.predict(path).prediction) == approx(list(report.predict(path).prediction))


@pytest.mark.parametrize("mark", ",.")
def test_text_in_a_workbook_does_not_settle_its_mark(tmp_path, mark):
    frame = CLEAN.assign(km=[f"{v + 1000:,}".replace(",", mark) for v in CLEAN.km])
    done = cli("fit", path := book_of(tmp_path / "book.xlsx", [list(CLEAN), *frame.to_numpy()]), "-y", "rent")
    assert "--decimal" in done.out + done.err
    settled = regreport.fit(path, target="rent", decimal=".,".replace(mark, ""))
    assert estimates(settled)[1:] == approx(least_squares(CLEAN)[1:])


STEPS = np.random.default_rng(1).permutation(60)
TYPED = {
    "nullable": pd.array([None, *STEPS[1:]], "Int64"),
    "truth": STEPS % 2 == 0,
    "category": pd.Categorical(np.array(["b", "A", "c"])[STEPS % 3]),
    "text": np.where(STEPS < 3, "NA", np.array(["x", "y"])[STEPS % 2]),
    "coded": np.where(STEPS < 3, -999, STEPS),
    "worded": [f"{step * 100:,} kg" for step in STEPS],
    "zoned": pd.Timestamp("2024-03-01", tz="Europe/Berlin") + pd.to_timedelta(STEPS * 23, "h"),
    "date": (pd.Timestamp("2024-03-01") + pd.to_timedelta(STEPS, "D")).date,
    "duration": pd.to_timedelta((STEPS - 9) * 3, "h"),
    "days": pd.to_timedelta(STEPS, "D"),
    **{f"period {f}": pd.period_range("2001", periods=60, freq=f)[STEPS] for f in "YQMWD"},
}


@settings(max_examples=30)
@given(kind=st.sampled_from(sorted(TYPED)), order=st.sampled_from(list(CLEAN)), cells=st.sampled_from([400, 10**6]))
def test_a_frame_its_parquet_file_and_its_csv_give_one_result(tmp_path_factory, kind, order, cells):
    frame, folder = CLEAN.assign(x=TYPED[kind]).sort_values(order), tmp_path_factory.mktemp("typed")
    frame.to_parquet(folder / "data.parquet")
    options = {"target": "rent"} | ({"predictors": "size,x"} if kind[:4] in ("zone", "date", "peri") else {})
    with small_blocks(cells):
        first, *others = (regreport.fit(d, **options) for d in (saved(frame, folder), frame, folder / "data.parquet"))
    assert any(name.startswith("x") for name in by_name(first))
    for other in others:
        assert (list(by_name(other)), roles(other)) == (list(by_name(first)), roles(first))
        assert estimates(other) == approx(estimates(first), rel=1e-8)


@pytest.mark.parametrize("labels", ["2G 3G 4G 5G", "500m 1k 5k 10k", "3M 6M 12M", "2WD 4WD", "2003-04 2004-05 2005-06"])
def test_a_few_labels_that_look_like_amounts_or_months_are_levels(fit, labels):
    frame = rents(120).assign(kind=np.resize(labels.split(), 120))
    assert roles(fit(frame, target="rent"))["kind"] == "categorical"


def test_a_targets_code_is_a_gap_in_new_rows_too(tmp_path):
    frame = rents(200).assign(rent=lambda f: f.rent.mask(f.index % 20 == 0, -999))
    assert regreport.fit(frame, target="rent").predict(frame).residual.isna().sum() == 10
    with pytest.raises(InputError):
        regreport.fit(frame, target="rent").predict({"rent": [1]})


def test_a_named_index_and_hive_partitions(tmp_path):
    CLEAN.set_index(pd.Index(CLEAN.rent.rank(), name="place")).to_parquet(tmp_path / "named.parquet")
    assert estimates(regreport.fit(tmp_path / "named.parquet", target="rent")) == EXPECTED
    CLEAN.to_parquet(tmp_path / "parts", partition_cols=["zone"])
    assert estimates(regreport.fit(tmp_path / "parts", target="rent")) == EXPECTED


def test_a_categorys_own_order_counts():
    bands = CLEAN.assign(km=pd.cut(CLEAN.km, [0, 9000, 20_000, 100_000]))
    assert list(by_name(regreport.fit(bands, target="rent")))[2:4] == ["km[(9000, 20000]]", "km[(20000, 100000]]"]
    frame = CLEAN.assign(zone=pd.Categorical(CLEAN.zone, ["west", "north", "east"]))
    assert list(by_name(regreport.fit(frame, target="rent")))[3:] == ["zone[north]", "zone[east]"]
    assert regreport.fit(frame[frame.zone != "north"], target="zone").model.event == "east"
    assert regreport.fit(frame, target="zone").model.family == "multinomial"
    assert regreport.fit(frame, target="zone", family="ordinal").model.classes == ("west", "north", "east")


def test_polars_and_arrow_are_taken_and_nothing_else():
    for table in (pa.table(CLEAN), pl.from_pandas(CLEAN).cast({"zone": pl.Categorical})):
        assert estimates(regreport.fit(table, target="rent")) == EXPECTED
    enum = pl.from_pandas(CLEAN).cast({"zone": pl.Enum(["west", "north", "east"])})
    assert "zone[east]" in by_name(regreport.fit(enum, target="rent"))
    for other in (CLEAN.rent, CLEAN.to_numpy(), CLEAN.to_dict(), CLEAN.to_dict("records"), None, io.StringIO()):
        with pytest.raises(InputError, match="data frame"):
            regreport.fit(other, target="rent")


@pytest.mark.parametrize("suffix", ["sav", "zsav", "dta", "xpt"])
def test_statistical_packages(tmp_path, suffix):
    frame, path = CLEAN.assign(like=STEPS % 5 + 1), tmp_path / f"data.{suffix}"
    coded = frame.assign(zone=frame.zone.map({"east": 1, "north": 2, "west": 3}))
    labels = {"zone": {1: "old town", 2: "north", 3: "west"}, "like": {1: "not at all", 5: "a lot"}}
    if suffix in ("sav", "zsav"):
        coded.loc[0, "km"] = 12345
        pyreadstat.write_sav(
            coded, path, compress=suffix == "zsav", variable_value_labels=labels, missing_ranges={"km": [12345]}
        )
    elif suffix == "dta":
        coded = coded.astype({"km": object})
        coded.loc[0, "km"] = "a"
        pyreadstat.write_dta(coded, path, variable_value_labels=labels, missing_user_values={"km": ["a"]})
    else:
        pyreadstat.write_xport(frame.assign(km=frame.km.mask(frame.index == 0)), path)
    with small_blocks(400):
        report = regreport.fit(path, target="rent", predictors="size,km,like,zone")
    assert estimates(report) == approx(least_squares(frame[1:]), rel=1e-9)
    assert list(by_name(report))[3:] == ["like", "zone[north]", "zone[west]"]
    named = frame if suffix == "xpt" else frame.replace("east", "old town")
    assert list(report.predict(path).prediction[1:]) == approx(list(report.predict(named).prediction[1:]))
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match=r"Cannot read|no rows"):
        regreport.fit(path, target="rent")


def test_value_labels_give_order_events_and_gaps(tmp_path):
    frame = CLEAN[["rent"]].assign(grade=STEPS % 3, sold=STEPS % 2 + 1, like=STEPS % 8 + 1)
    labels = {"grade": {0: "meh", 1: "fine", 2: "fab"}, "sold": {1: "Yes", 2: "No"}, "like": {8: "Don't know"}}
    measures = {"grade": "ordinal", "sold": "ordinal"}
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", variable_value_labels=labels, variable_measure=measures)
    assert regreport.fit(path, target="grade", predictors="rent").model.classes == ("meh", "fine", "fab")
    assert regreport.fit(path, target="sold", predictors="rent").model.event == "Yes"
    assert regreport.fit(path, target="rent", predictors="like").data.rows_used == 53
    assert regreport.fit(path, target="rent", predictors="grade", na="fab").data.rows_used == 40


def test_counters_and_phone_numbers_are_no_predictors(fit):
    frame = CLEAN.assign(record=STEPS + 1, mobile=2025550100 + STEPS * 7, phones=STEPS % 4)
    found = roles(fit(frame.set_axis(range(1, 61)).reset_index(names="n")))
    assert [name for name in found if found[name] == "excluded"] == ["n", "record", "mobile"]


@pytest.mark.parametrize("words", [("case", "control"), ("Да", "Нет"), ("Sim", "Não"), ("是", "否"), ("Evet", "Hayır")])
def test_the_case_and_yes_are_the_event(words):
    frame = sales(80).replace(dict(zip(("Yes", "No"), words, strict=True)))
    assert regreport.fit(frame, target="sold").model.event == words[0]


def test_an_ods_files_merged_and_percent_cells_read_as_shown(tmp_path):
    def number(value, kind="float"):
        return f'<table:table-cell office:value-type="{kind}" office:value="{value}"/>'

    def text(value, spanned=1):
        cell = f'<table:table-cell office:value-type="string" table:number-rows-spanned="{spanned}">'
        return f"{cell}<text:p>{value}</text:p></table:table-cell>"

    frame = pd.DataFrame({"x": np.arange(12) % 5, "g": np.repeat(list("pqr"), 4), "y": np.arange(12) ** 2 % 7})
    rows = ["".join(map(text, frame))]
    for i, (x, g, y) in enumerate(frame.itertuples(index=False)):
        rows.append(
            number(x / 100, "percentage") + ("<table:covered-table-cell/>" if i % 4 else text(g, 4)) + number(y)
        )
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="s">{body}'
            "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert estimates(regreport.fit(tmp_path / "a.ods", target="y")) == approx(
        estimates(regreport.fit(frame, target="y"))
    )


def test_the_answer_quotes_a_warning_past_a_stop_in_a_name(fit):
    report = fit(CLEAN.assign(km=np.where(STEPS == 3, np.inf, CLEAN.km)).rename(columns={"km": "No. of km"}))
    assert "No. of km is infinite" in report.answer.trust

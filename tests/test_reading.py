"""A file as people save it gives the clean file's result, or a message that names the cause."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import by_name, cli, estimates, least_squares, notes, process, rents, roles, saved, small_blocks

import regreport
from regreport import InputError, limits
from regreport.reading.text import open_quote

CLEAN = rents()
TEXT = CLEAN.to_csv(index=False)
HEADER, *LINES = TEXT.splitlines()


@pytest.fixture
def fit(tmp_path):
    def fit_text(text, name="data.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return regreport.fit(tmp_path / name, **{"target": "rent"} | options)

    return fit_text


def joined(*lines):
    return "\n".join(lines) + "\n"


def written(sep=",", frame=CLEAN, **formats):
    return frame.assign(**{name: frame[name].map(form) for name, form in formats.items()}).to_csv(index=False, sep=sep)


def european(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def with_cell(row, column, value, frame=CLEAN):
    """`row` is the spreadsheet's number."""
    changed = frame.astype({column: object})
    changed.loc[row - 2, column] = value
    return changed.to_csv(index=False)


TOTAL = f"{CLEAN.rent.sum():.2f},{CLEAN['size'].sum():.2f},{CLEAN.km.sum()}"
MEAN = f"{CLEAN.rent.mean():.2f},{CLEAN['size'].mean():.3f},{CLEAN.km.mean():.1f}"
SAME = {
    "CR line ends": TEXT.replace("\n", "\r"),
    "UTF-16 with tabs": TEXT.replace(",", "\t").encode("utf-16"),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "bars": TEXT.replace(",", "|"),
    "aligned with spaces": CLEAN.to_string(index=False),
    "R's write.table": CLEAN.set_axis(map(str, range(1, 61))).to_csv(
        sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC
    ),
    "R's write.csv": CLEAN.set_axis(range(1, 61)).to_csv(),
    "sep line": "sep=;\n" + TEXT.replace(",", ";"),
    "comments": joined("# rents, by zone, 2026, final, v2", "# second", HEADER, *LINES[:9], "# note, here", *LINES[9:]),
    "titles": joined("Rents,,,", "Exported,2026-03-01,,", ",,,", HEADER, *LINES),
    "group names and units": joined("Money,Flat,,", HEADER, "EUR,m2,km,", *LINES),
    "footnotes": joined(HEADER, *LINES, "", "Source: survey, 2026, wave 2, table 4, page 9", "* provisional"),
    "padded footnotes": joined(HEADER, *LINES, ",,,", "Rows:,60,,", "* provisional,,,"),
    "empty rows and columns": joined(*(f",{line},," for line in (HEADER, *LINES[:5], ",,,", *LINES[5:]))),
    "trailing separators on rows only": joined(HEADER, *(line + "," for line in LINES)),
    "trailing separators on some rows": joined(HEADER, *(line + "," * (i % 3) for i, line in enumerate(LINES))),
    "repeated header": joined(HEADER, *LINES[:30], HEADER, *LINES[30:]),
    "total below": joined(HEADER, *LINES, f"{TOTAL},Total"),
    "total above": joined(HEADER, f"{TOTAL},All zones", *LINES),
    "total with no label": joined(HEADER, *LINES, f"{TOTAL},"),
    "total and average": joined(HEADER, *LINES, f"{TOTAL},Total", f"{MEAN},Average"),
    "block of statistics": joined(
        HEADER, *LINES, "", f"{MEAN},mean", "2100,1.4,26000,SD", "3000,-1,600,min", "14000,4,89000,max"
    ),
    "subtotals": joined(
        HEADER,
        *(
            line
            for zone, rows in CLEAN.groupby("zone")
            for line in (
                *rows.to_csv(index=False, header=False).split(),
                f"{rows.rent.sum():.2f},,{rows.km.sum()},{zone} Total",
            )
        ),
        f"{TOTAL},Grand Total",
    ),
    "numpy's header": "# " + TEXT.replace(",", " "),
    "numpy's header with commas": "# " + TEXT,
    "a rule under the header": joined(HEADER, "----,----,---,----", *LINES),
    "decimal commas": written(";", rent=european, size=european, km=european),
    "quoted decimal commas": written(",", rent=european, size=european, km=european),
    "Swiss": written(";", rent=lambda v: f"CHF {v:,}".replace(",", "'")),
    "French": written(";", rent=lambda v: european(v).replace(".", "\u202f") + " €", size=european),
    "accounting": written(rent=lambda v: f" ${v:,.2f} ", size=lambda v: f"({-v})" if v < 0 else f"{v} "),
    "percents": written(size=lambda v: f"{v}%"),
    "Unicode minus": written(size=lambda v: str(v).replace("-", "−")),
    "spaces before quotes": joined(
        HEADER, *(f'{r.rent}, {r.size}, "{r.km:,}", "{r.zone}"' for r in CLEAN.itertuples())
    ),
    "line breaks in a cell": CLEAN.assign(note=[f'said "hi",\nthen\r\n{i}' for i in range(60)]).to_csv(index=False),
    "inch marks": joined(HEADER + ",pipe", *(f'{line},{i}" wide' for i, line in enumerate(LINES))),
    "spellings": joined(
        HEADER, *(line.upper() if i % 7 == 0 else line + " " * (i % 2) for i, line in enumerate(LINES))
    ),
}


@pytest.mark.parametrize("name", SAME)
@pytest.mark.parametrize("chunk_bytes", [400, 10**6])
def test_a_dialect_gives_the_clean_result(fit, name, chunk_bytes):
    with small_blocks(chunk_bytes):
        report = fit(SAME[name])
    assert (report.data.rows_read, report.data.rows_used) == (60, 60)
    assert estimates(report) == approx(least_squares(CLEAN), rel=1e-9)


@settings(max_examples=60)
@given(
    sep=st.sampled_from(",;\t|"),
    comma=st.booleans(),
    grouping=st.sampled_from(["", "other", " ", "\u00a0", "'"]),
    currency=st.sampled_from(["{}", "${}", "{} €", " {} "]),
    negative=st.sampled_from(["-{}", "({})", "−{}", "{}-"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    above=st.sampled_from([[], [["Rents"], []], [["Rents", "", "", ""], ["Made", "2026-01-05", "", ""]]]),
    below=st.sampled_from([[], [[], ["Source: a survey"]], [[""] * 4] * 3]),
    order=st.permutations(range(4)),
    chunk_bytes=st.sampled_from([300, 10**6]),
)
def test_any_dialect_gives_the_same_coefficients(
    tmp_path_factory,
    sep,
    comma,
    grouping,
    currency,
    negative,
    line_end,
    encoding,
    quoting,
    above,
    below,
    order,
    chunk_bytes,
):
    def number(value):
        mark = "." if comma else ","
        digits = (european(abs(value)) if comma else f"{abs(value):,}").replace(mark, grouping.replace("other", mark))
        return negative.format(digits) if value < 0 else digits

    rows = [[currency.format(number(r.rent)), number(r.size), number(r.km), r.zone] for r in CLEAN.itertuples()]
    text = io.StringIO()
    table = [[row[j] for j in order] for row in (list(CLEAN.columns), *rows)]
    csv.writer(text, delimiter=sep, lineterminator=line_end, quoting=quoting).writerows([*above, *table, *below])
    path = tmp_path_factory.mktemp("dialect") / "data.csv"
    path.write_bytes(text.getvalue().encode(encoding))
    with small_blocks(chunk_bytes):
        report = regreport.fit(path, target="rent", predictors="size,km,zone")
    assert estimates(report) == approx(least_squares(CLEAN), rel=1e-9)


def containers():
    book, parquet = io.BytesIO(), io.BytesIO()
    CLEAN.to_excel(book, index=False)
    CLEAN.to_parquet(parquet)
    text = {"data.csv": SAME["accounting"].encode(), "data.tsv": SAME["UTF-16 with tabs"], "plain.csv": TEXT.encode()}
    return text | {
        "data.csv.gz": gzip.compress(TEXT.encode()),
        "data.xlsx": book.getvalue(),
        "data.parquet": parquet.getvalue(),
    }


CONTAINERS = containers()
JUNK = st.one_of(
    st.binary(max_size=4), st.sampled_from([b'"', b",", b"\n", b";", b"\0", b"e999", b"-", b"\r", b",,,,,"])
)


@settings(max_examples=250)
@given(
    name=st.sampled_from(sorted(CONTAINERS)),
    edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), JUNK), max_size=5),
    kept=st.sampled_from([1, 1, 0.9, 0.5, 0.1, 0.03, 0.01]),
)
def test_a_damaged_file_gives_a_report_or_exit_2(tmp_path_factory, name, edits, kept):
    data = CONTAINERS[name][: int(kept * len(CONTAINERS[name]))]
    for where, length, junk in edits:
        at = int(where * len(data))
        data = data[:at] + junk + data[at + length :]
    path = tmp_path_factory.mktemp("damaged") / name
    path.write_bytes(data)
    done = cli("fit", path, "-y", "rent")
    assert done.code in (0, 2), done.err
    assert done.err.startswith("Error: ") if done.code else "Verdict" in done.out


@given(st.text('a,"\n', max_size=25))
def test_open_quotes_are_found_as_the_csv_module_finds_them(text):
    rows = list(csv.reader(io.StringIO(text + "\nend", newline="")))
    assert (open_quote(text.encode(), len(text), b",") is None) == (rows[-1] == ["end"])


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_the_same_fit(fit, name):
    assert estimates(fit(CONTAINERS[name], name)) == approx(least_squares(CLEAN), rel=1e-9)


def test_standard_input_is_read():
    report = process("fit", "-", "-y", "rent", "--format", "json", input=SAME["decimal commas"].encode()).json
    assert [c["estimate"] for c in report["coefficients"]] == approx(least_squares(CLEAN), rel=1e-9)


def test_several_files_are_one_table_and_rows_keep_their_file(tmp_path):
    outlying = CLEAN.assign(rent=CLEAN.rent.mask(CLEAN.index == 44, 90_000))
    saved(outlying[:30], tmp_path, "part 2.csv")
    saved(outlying[30:][["zone", "km", "size", "rent"]].rename(columns=str.upper), tmp_path, "part 10.csv")
    report = regreport.fit(tmp_path / "*.csv", target="rent")
    assert estimates(report) == approx(least_squares(outlying), rel=1e-9)
    assert (report.influence[0].file, report.influence[0].row) == ("part 10.csv", 16)
    without = regreport.fit(tmp_path / "*.csv", target="rent", exclude_rows="part 10.csv:16")
    assert estimates(without) == approx(least_squares(CLEAN.drop(44)), rel=1e-9)
    saved(CLEAN.drop(columns="km"), tmp_path, "part 11.csv")
    with pytest.raises(InputError, match=r'same columns.*"km"'):
        regreport.fit(tmp_path / "*.csv", target="rent")


def test_sheets_are_found_and_can_be_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["a cover sheet"]}).to_excel(book, sheet_name="Cover", index=False)
        CLEAN.to_excel(book, sheet_name="2025", index=False, startrow=2, startcol=1)
        CLEAN[:30].to_excel(book, sheet_name="Half", index=False)
    found = regreport.fit(tmp_path / "book.xlsx", target="rent")
    assert (found.data.rows_used, found.data.header_row) == (60, 3)
    assert regreport.fit(tmp_path / "book.xlsx", target="rent", sheet="half").data.rows_used == 30
    with pytest.raises(InputError, match='Did you mean "Half"'):
        regreport.fit(tmp_path / "book.xlsx", target="rent", sheet="Halve")


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("cp949", ["임대료", "면적", "주행거리", "지역"]), ("cp1252", ["loyer £", "größe", "km", "région"])],
)
def test_legacy_encodings_are_read_and_reported(fit, encoding, names):
    report = fit(CLEAN.set_axis(names, axis=1).to_csv(index=False).encode(encoding), target=names[0])
    assert (report.data.encoding, report.coefficients[1].name) == (encoding, names[1])


def test_an_encoding_can_be_named(fit):
    data = TEXT.replace("rent", "аренда").encode("cp1251")
    assert fit(data, target="аренда", encoding="cp1251").data.rows_used == 60
    with pytest.raises(InputError, match="--encoding"):
        fit(data, encoding="utf-8")


def test_row_numbers_are_a_spreadsheets(fit):
    lines = with_cell(42, "rent", 90_000).replace("east", '"ea\nst"').split("\n", 1)
    with small_blocks(300):
        assert fit(f"Rents\n\n{lines[0]}\n\n{lines[1]}").influence[0].row == 45


@pytest.mark.parametrize("mark", ["", "NA", "n/a", "?", "??", ".", "-", "#DIV/0!", "NaN", "null", "inf", "about 9"])
def test_a_gap_in_a_number_column_loses_only_its_row(fit, mark):
    report = fit(with_cell(7, "km", mark))
    assert estimates(report) == approx(least_squares(CLEAN.drop(5)), rel=1e-9)
    assert "km in 1 row (row 7)" in notes(report)
    assert ('"about 9"' in notes(report)) == (mark == "about 9")


def test_an_accounting_dash_is_zero(fit):
    zeroed = CLEAN.assign(rent=CLEAN.rent.mask(CLEAN.index == 3, 0))
    report = fit(written(frame=zeroed, rent=lambda v: f"${v:,.2f}" if v else " $-   "))
    assert estimates(report) == approx(least_squares(zeroed), rel=1e-9)


def test_many_odd_cells_make_a_category(fit):
    text = CLEAN.assign(kids=np.resize(["0", "1", "2", "3+"], 60)).to_csv(index=False)
    assert "kids[3+]" in by_name(fit(text))
    assert fit(text, numeric="kids").data.rows_used == 45


def test_na_is_a_level_until_the_user_says_otherwise(fit):
    text = TEXT.replace("north", "NA")
    assert "zone[NA]" in by_name(fit(text)) and "--na" in notes(fit(text))
    assert fit(text, na="NA").data.rows_used == 40


def test_a_code_for_missing_that_does_not_repeat_is_only_pointed_out(fit):
    text = with_cell(2, "size", -999)
    assert "--na=-999" in notes(fit(text)) and fit(text).data.rows_used == 60
    assert estimates(fit(text, na=["-999"])) == approx(least_squares(CLEAN[1:]), rel=1e-9)
    assert "--na" not in notes(fit(TEXT))


def test_case_tells_levels_apart_only_where_it_clearly_matters(fit):
    genotypes = TEXT.replace("east", "AA").replace("north", "Aa").replace("west", "aa")
    assert len(fit(genotypes).coefficients) == 5
    slips = fit(with_cell(5, "zone", "nroth"))
    assert '"nroth" looks like "north"' in notes(slips)


def test_a_level_called_total_is_kept(fit):
    assert fit(joined(HEADER, *LINES, "9000,1.5,30000,Total")).data.rows_used == 61


def test_a_cell_that_spells_the_targets_name_is_no_header(fit):
    assert fit(TEXT.replace("north", "Rent")).data.rows_used == 60


def test_a_few_rows_that_happen_to_add_up_are_kept(fit):
    assert fit("x,rent\n1,2\n2,4\n3,5\n6,11\n").data.rows_used == 4


def test_a_dash_in_an_aligned_column_is_a_gap(fit):
    assert fit(with_cell(7, "km", " -         ")).data.rows_used == 59


def test_two_codes_for_missing_do_not_hide_each_other(fit):
    text = notes(fit(CLEAN.assign(item=[98, 99, *np.resize([1, 2, 3, 4, 5], 58)]).to_csv(index=False)))
    assert "--na=98" in text and "--na=99" in text


def test_a_number_column_that_is_lost_to_odd_cells_is_a_warning(fit):
    report = fit(written(km=lambda v: v if v % 5 else ["ask", "call"][v % 2]))
    assert "km is mostly numbers" in report.verdict.findings[0].text and "ask" not in notes(report)


def test_versions_are_not_merged_as_numbers(fit):
    assert "zone[1.10]" in by_name(
        fit(TEXT.replace("east", "1.1").replace("north", "1.10").replace("west", "2"), categorical="zone")
    )


def test_codes_with_leading_zeros_are_categories(fit):
    report = fit(TEXT.replace("east", "007").replace("north", "070").replace("west", "700"))
    assert [c.name for c in report.coefficients[-2:]] == ["zone[070]", "zone[700]"]


LATE = {
    "decimal": (",", "km", "1234.5", 1234.5),
    "gap mark": (",", "km", "n.a.", np.nan),
    "thousands mark": (",", "km", "12,345", 12345),
    "decimal comma": (";", "km", "1234,5", 1234.5),
    "level": (",", "zone", "süd", "süd"),
}


@pytest.mark.parametrize("name", LATE)
@pytest.mark.parametrize("at", [0, 2900])
def test_a_late_surprise_reads_as_an_early_one(fit, name, at):
    sep, column, cell, meaning = LATE[name]
    frame = rents(3000).round().astype({"rent": int, "size": int, column: object})
    frame.loc[at, column] = cell
    with small_blocks(5000):
        report = fit(frame.to_csv(index=False, sep=sep).encode("cp1252"))
    frame.loc[at, column] = meaning
    assert estimates(report) == approx(least_squares(frame.dropna().infer_objects()), rel=1e-9)


def test_late_text_can_turn_a_column_into_a_category(fit):
    frame = rents(3000).assign(kids=[*np.resize(["0", "1", "2"], 2500), *["3+"] * 500])
    with small_blocks(5000):
        assert estimates(fit(frame.to_csv(index=False))) == approx(least_squares(frame), rel=1e-9)


DAYS = pd.Series(pd.date_range("2024-01-03", periods=60, freq="5D"))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%B %d, %Y",
        "%Y%m%d",
        "%Y-%m-%dT%H:%M:%SZ",
        "%m/%d/%Y %I:%M %p",
        "%Y년 %m월 %d일",
    ],
)
def test_dates_in_any_spelling_are_the_same_days(fit, spelling):
    text = CLEAN.assign(date=DAYS.dt.strftime(spelling)).to_csv(index=False)
    days = CLEAN[["rent"]].assign(date=(DAYS - pd.Timestamp(0)).dt.days)
    assert estimates(fit(text, predictors="date")) == approx(least_squares(days), rel=1e-8)
    assert roles(fit(text))["date"] == "excluded"


def test_day_and_month_are_never_guessed(fit):
    days = pd.Series(pd.to_datetime({"year": 2024, "month": np.arange(60) // 5 + 1, "day": np.arange(60) % 5 + 1}))
    text = CLEAN.assign(date=days.dt.strftime("%d/%m/%Y")).to_csv(index=False)
    with pytest.raises(InputError, match="--day-first"):
        fit(text, time="date")
    expected = least_squares(CLEAN[["rent"]].assign(date=(days - pd.Timestamp(0)).dt.days))
    assert estimates(fit(text, predictors="date", day_first=True)) == approx(expected, rel=1e-8)
    assert fit(text).data.rows_used == 60


def test_a_point_that_could_be_either_mark_needs_an_option(fit):
    whole = CLEAN[["rent", "km"]].round().astype(int) + 1000
    text = written(";", whole, rent=european, km=european)
    with pytest.raises(InputError, match="--decimal"):
        fit(text)
    assert estimates(fit(text, decimal=",")) == approx(least_squares(whole), rel=1e-9)


REFUSED = {
    "unclosed quote": (joined(HEADER, *LINES[:9], '1,2,3,"west', *LINES[9:]), "Row 11 .* quote"),
    "quote closed by a later one": (joined(HEADER, '1,2,3,"west', *LINES, '1,2,3,"east"'), "Row 2 .* quote"),
    "extra cell": (joined(HEADER, *LINES[:4], "1,2,3,000,west", *LINES[4:]), "Row 6 .* 5 cells"),
    "unquoted decimal commas": (joined(HEADER, *(line.replace(".", ",", 1) for line in LINES)), "5 cells"),
    "two currencies": (written(rent=lambda v: f"{'$€'[v > 9000]}{v}"), r"mixes the units"),
    "a remark beyond the header": (joined("id,rent,km", *(f"{i},{i * i},{i % 7},ok" for i in range(1, 30))), "4 cells"),
    "a second header in another order": (
        joined(HEADER, *LINES[:30], "km,size,rent,zone", *LINES[30:]),
        "Row 32 .* order",
    ),
    "percents and fractions": (written(size=lambda v: f"{v}%" if v > 1 else abs(v) / 10), "mixes percents"),
    "no rows": (HEADER + "\n", "no rows"),
    "empty": ("", "empty"),
    "a workbook named .csv": (CONTAINERS["data.xlsx"], "extension"),
    "too many columns": (joined(*[",".join(["1"] * (limits.COLUMNS + 1))] * 3), "limit is 20,000"),
    "a huge cell": (with_cell(9, "zone", "x" * (limits.CELL_BYTES + 1)), "longer than the limit"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_faulty_file_is_refused_with_its_cause(fit, name):
    with pytest.raises(InputError, match=REFUSED[name][1]):
        fit(REFUSED[name][0])


def test_too_many_levels_or_coefficients_are_refused(fit):
    frame = rents(12_000).assign(a=np.arange(12_000) % 6000, b=np.arange(12_000) % 100, c=np.arange(12_000) % 97)
    with pytest.raises(InputError, match="6,000 levels"):
        regreport.fit(frame, formula="rent ~ C(a)")
    with pytest.raises(InputError, match="9,700 coefficients"):
        regreport.fit(frame, formula="rent ~ C(b)*C(c)")


def test_names_match_loosely_unless_that_is_ambiguous(fit):
    text = CLEAN.set_axis([" Rent ", "size [m^2], net", "KM", "km"], axis=1).to_csv(index=False)
    assert [t.name for t in fit(text, predictors="SIZE [m^2], net,KM").terms] == ["size [m^2], net", "KM"]
    with pytest.raises(InputError, match="Match its case"):
        fit(text, predictors="Km")
    with pytest.raises(InputError, match='more than one column called "km"'):
        fit(TEXT.replace("size", "km"), predictors="km")


def test_a_misspelt_name_is_refused_before_the_rest_is_read(fit):
    unreadable_end = rents(60_000).to_csv(index=False).encode() + b"\xff\xfe"
    with small_blocks(100_000), pytest.raises(InputError, match='Did you mean "rent"'):
        fit(unreadable_end, target="rnt", encoding="utf-8")


def test_reading_options_override_guesses(fit):
    text = joined("a:b:c:d", "1:2:3:4", TEXT.replace(",", ":"))
    assert estimates(fit(text, sep=":", skip_rows=2)) == approx(least_squares(CLEAN), rel=1e-9)


def test_inspect_shows_how_the_file_was_read(tmp_path):
    (tmp_path / "data.csv").write_text("Rents\n" + SAME["decimal commas"])
    done = cli("inspect", tmp_path / "data.csv")
    assert "semicolons, with a decimal comma: 60 rows" in done.out
    data = cli("inspect", tmp_path / "data.csv", "--format", "json").json["data"]
    assert (data["header_row"], [c["role"] for c in data["columns"]]) == (2, ["numeric"] * 3 + ["categorical"])
    assert data["columns"][2]["values"] == f"{CLEAN.km.min()} to {CLEAN.km.max()}"


FOOTERS = {
    "none": lambda f: "",
    "total": lambda f: f"Total,{f.x.sum()},{f.y.sum()}\n",
    "unnamed total": lambda f: f"p,{f.x.sum()},{f.y.sum()}\n",
    "mean": lambda f: f"Mean,{f.x.mean():.2f},{f.y.mean():.2f}\n",
    "note": lambda f: "Source: a survey,,\n",
    "empty row": lambda f: "\n",
}


@pytest.mark.parametrize("footer", FOOTERS)
def test_many_small_files_give_the_one_files_fit_and_keep_their_row_numbers(tmp_path, footer):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.choice(list("pqr"), 400), "x": rng.integers(1, 99, 400)})
    frame["y"] = 2 * frame.x + rng.integers(20, size=400) + 90 * (frame.index == 145)
    for i in range(20):
        part = frame[20 * i : 20 * i + 20]
        (tmp_path / f"{i}.csv").write_text(part.to_csv(index=False) + FOOTERS[footer](part) * (i == 11))
    report = regreport.fit(tmp_path / "*.csv", target="y", se="classical")
    assert estimates(report) == approx(estimates(regreport.fit(frame, target="y"))) and report.data.rows_read == 400
    assert (report.influence[0].file, report.influence[0].row) == ("7.csv", 7)

"""The terminal, HTML, Markdown, JSON and CSV views, and how files are written."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len
from support import COMMAND, COROLLA, TEN, cli, process, rents, saved

import regreport
from regreport.wording import number

NAMES = ["<script>alert(1)</script>", "[bold]x[/y] :smile: $\\frac$ \x1b[31m", "=HYPERLINK(1)|*a* ![i](//h) @me"]
LEVELS = {
    "east": 'a"><img src=x onerror=alert(1)>',
    "north": "</svg>{{ 7*7 }}",
    "west": "`w`\u202e\x07 https://h.example",
}


def hostile():
    return rents().replace(LEVELS).set_axis(["rent</title>", *NAMES], axis=1)


@pytest.fixture(scope="module")
def hostile_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    outputs = [part for end in ("html", "md", "csv", "xml") for part in ("-o", folder / f"out.{end}")]
    done = cli(
        "fit",
        saved(hostile(), folder),
        "-y",
        "rent</title>",
        "--title",
        "<b>\x1b]0;x\x07",
        *outputs,
        "--require",
        "r2<0",
    )
    assert done.code == 1
    return folder, done.out


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_names_stay_text_in_the_terminal(hostile_files):
    out = hostile_files[1]
    assert "[bold]x[/y] :smile:" in out
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", out)


def test_names_stay_text_in_the_page(hostile_files):
    page = Tags((hostile_files[0] / "out.html").read_text())
    assert not page.tags & {"img", "b"} and "<script>alert" not in (hostile_files[0] / "out.html").read_text()
    assert NAMES[0] in page.text and "{{ 7*7 }}" in page.text


def test_names_stay_text_in_markdown(hostile_files):
    page = Tags(MarkdownIt("commonmark").enable("table").render((hostile_files[0] / "out.md").read_text()))
    assert not page.tags & {"script", "img", "b", "a", "em"}
    assert NAMES[0] in page.text and NAMES[2] in page.text.replace("\u2060", "")


def test_names_stay_text_in_csv_and_xml(hostile_files):
    rows = list(csv.DictReader((hostile_files[0] / "out.csv").open(encoding="utf-8")))
    assert rows[-1]["term"] == "'" + NAMES[2] and float(rows[2]["estimate"]) < 0
    assert ElementTree.parse(hostile_files[0] / "out.xml").getroot().get("failures") == "1"


@pytest.mark.parametrize("width", [80, 50])
def test_the_terminal_report_fits_and_crops_no_number(tmp_path, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    frame = (
        rents()
        .set_axis(["임대료", "전용면적_제곱미터_기준_아주_긴_이름_입니다", "km", "지역"], axis=1)
        .assign(km=lambda f: f.km * 1e9)
    )
    done = cli("fit", saved(frame, tmp_path), "-y", "임대료", "-o", tmp_path / "out.json")
    assert max(map(cell_len, done.out.splitlines())) <= width
    assert "…" not in done.out and "\x1b" not in done.out
    for c in regreport.load(tmp_path / "out.json").coefficients:
        assert {number(value) for value in (c.estimate, c.std_error, c.ci_low, c.ci_high)} <= set(done.out.split())
    assert re.search("\nAnswer ─.*\nVerdict ─.*\nCoefficients ─.*\nFit ─.*\nChecks ─", done.out, re.DOTALL)
    assert f"\n{frame.columns[1]}" in done.out


def test_the_demo_is_short_unless_all_is_asked_for(tmp_path):
    short, full = (cli("demo", "-o", tmp_path / "out.json", *more).out for more in ([], ["--full"]))
    assert len(short.splitlines()) <= 90 and short.count("\nCoefficient ") == 1
    assert re.search(r"\n✓ handled +Constant variance +Breusch–Pagan +487.0 +1.9e-97\n", short)
    for check in regreport.load(tmp_path / "out.json").checks:
        assert check.summary in " ".join(full.split())


def test_a_category_with_hundreds_of_levels_is_summarised(tmp_path):
    path = saved(rents(3000).assign(shop=[f"s{i % 300}" for i in range(3000)]), tmp_path)
    short, full = (cli("fit", path, "-y", "rent", "-x", "size,shop", *more).out for more in ([], ["--full"]))
    assert "shop has 299 coefficients" in short and len(short.splitlines()) < 90 and "shop[s150]" in full


@pytest.mark.skipif(sys.platform != "linux", reason="needs bash, and any bytes in a name")
@pytest.mark.parametrize("name", ["two  spaces.csv", " it's\ta\n\u00a0\x1b.csv", "caf\udce9.csv", r"a\x41.csv"])
def test_a_suggested_command_keeps_its_arguments_in_every_view(tmp_path, name):
    frame = rents()
    frame.loc[7, "size"] = 500
    outputs = [part for end in ("json", "md", "html") for part in ("-o", tmp_path / f"out.{end}")]
    done = cli("fit", saved(frame, tmp_path, name), "-y", "rent", "--na", "n  a\t", *outputs)
    views = [
        regreport.load(tmp_path / "out.json").sensitivity[0].command,
        re.search(r"regreport fit(.*\\\n)*.*", done.out)[0],
        re.search("regreport fit.*", (tmp_path / "out.md").read_text())[0],
        re.search("regreport fit.*", Tags((tmp_path / "out.html").read_text().replace("</pre>", "\n")).text)[0],
    ]
    for command in views:
        words = subprocess.check_output(["bash", "-c", rf"printf '%s\0' {command}"]).split(b"\0")
        assert list(map(os.fsdecode, words[2:7])) == [name, "-y", "rent", "--na", "n  a\t"]


def test_the_same_input_gives_the_same_bytes_in_any_process_and_folder(tmp_path):
    for seed in "12":
        (folder := tmp_path / seed).mkdir()
        shutil.copy(COROLLA, folder)
        arguments = [
            "fit",
            folder / COROLLA.name,
            "-y",
            "Price",
            "-x",
            TEN,
            "-o",
            folder / "r.html",
            "-o",
            folder / "r.json",
        ]
        assert process(*arguments, env=os.environ | {"PYTHONHASHSEED": seed, "LC_ALL": "C"}).code == 0
    for name in ("r.html", "r.json"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()
    json.loads((tmp_path / "1/r.json").read_text(), parse_constant=pytest.fail)


def test_a_report_holds_no_value_of_a_column_that_it_does_not_use(tmp_path):
    frame = rents().assign(
        who=[f"secret{i}" for i in range(60)], same="secret", firm=[f"Secret{i % 9}" for i in range(60)], wage=987654.25
    )
    regreport.fit(saved(frame, tmp_path), target="rent", cluster="firm").save(tmp_path / "r.json", tmp_path / "r.html")
    for name in ("r.json", "r.html"):
        assert not re.search(f"(?i)secret|987,?654|{re.escape(str(tmp_path))}", (tmp_path / name).read_text())


def test_no_row_data_leaves_out_every_rows_values(tmp_path):
    frame = rents(200).astype({"km": object})
    frame.loc[7, "size"], frame.loc[9, "km"] = 7654.25, "call Kim"
    for hidden in (False, True):
        report = regreport.fit(frame, target="rent", no_row_data=hidden)
        report.save(*(paths := [tmp_path / f"r.{end}" for end in ("json", "html", "md")]))
        for text in (str(report), *(path.read_text() for path in paths)):
            assert ("7654.25" in text, "Kim" in text) == (not hidden, not hidden)
    assert not report.influence and "points" not in {layer.kind for plot in report.plots for layer in plot.layers}


def test_a_large_page_stays_small_and_keeps_its_extreme_points(tmp_path):
    frame = rents(60_000).assign(
        shop=[f"{'상점' * 40}{i % 700}" for i in range(60_000)], rent=lambda f: f.rent + 200 * f["size"] ** 2
    )
    frame.loc[31_234, "rent"] += 50_000
    report = regreport.fit(frame, target="rent")
    report.save(tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 1_000_000
    points = next(
        layer for plot in report.plots if plot.id == "residuals" for layer in plot.layers if layer.kind == "points"
    )
    assert max(points.y) > 45_000


def test_plots_are_saved_for_a_paper(tmp_path):
    assert cli("fit", saved(rents(), tmp_path), "-y", "rent", "--plots", tmp_path / "figures", "-q").out == ""
    assert ElementTree.parse(tmp_path / "figures/qq.svg").getroot().tag.endswith("svg")
    assert (tmp_path / "figures/residuals.png").read_bytes()[:4] == b"\x89PNG"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dat.csv", "-y", "rent"], 'Did you mean "data.csv"'),
        ([".", "-y", "rent"], "is a folder"),
        (["data.csv"], "-y"),
        (["data.csv", "-y", "rnt"], 'Did you mean "rent"'),
        (["data.csv", "-y", "rent", "-o", "data.csv"], "would destroy it"),
        (["data.csv", "-y", "rent", "-o", "link.csv"], "would destroy it"),
        (["data.csv", "-y", "rent", "-o", "none/out.html"], "folder does not exist"),
        (["data.csv", "-y", "rent", "-o", "out.pdf"], "End its name in"),
        (["data.csv", "-y", "rent", "--method", "magic"], "magic"),
    ],
)
def test_bad_usage_gets_one_message_and_writes_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    before = saved(rents(), tmp_path).read_bytes()
    (tmp_path / "link.csv").symlink_to("data.csv")
    done = cli("fit", *arguments)
    assert (done.code, done.out) == (2, "") and message in done.err and "Traceback" not in done.err
    assert (tmp_path / "data.csv").read_bytes() == before and len(list(tmp_path.iterdir())) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX resource limits")
def test_a_full_disk_leaves_the_old_report_whole(tmp_path):
    import resource

    path, page = saved(rents(), tmp_path), tmp_path / "page.html"
    page.write_text("old")
    done = process(
        "fit",
        path,
        "-y",
        "rent",
        "-o",
        page,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000,) * 2),
    )
    assert done.code == 2 and "Cannot write" in done.err
    assert page.read_text() == "old" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interrupted_run_leaves_nothing_behind(tmp_path, name):
    sent = signal.Signals[name]
    command = [*COMMAND, "fit", "-", "-y", "rent", "-o", str(tmp_path / "page.html")]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(sent, signal.SIG_DFL),
    ) as run:
        deadline = time.monotonic() + 60
        while not list(tmp_path.glob("regreport-*/*")) and time.monotonic() < deadline:
            time.sleep(0.02)
        run.send_signal(sent)
        assert run.wait(60) == 128 + sent and b"Traceback" not in run.stderr.read()
    assert not list(tmp_path.iterdir())


def test_help_loads_no_heavy_library():
    code = (
        "import sys; from regreport.cli.main import run; run(['fit', '--help']); "
        "print(sorted({'numpy', 'pyarrow'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True).stdout.endswith("[]\n")

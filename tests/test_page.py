"""The page in a browser."""

import csv
import json
import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import ROOT, cli, rents, sales, saved

import regreport

TARGETS = pd.read_csv(ROOT / "tests/reference/targets.csv").assign(
    day=pd.date_range("2020-01-01", periods=360, freq="3D"), wide=lambda f: f["size"] * np.exp(f.noise * f.b / 2)
)
NAMES = {"a": "</script><script>alert(1)//", "b": "__proto__", "g": '"><img src=x onerror=alert(1)><!--'}
LEVELS = {"east": "</option></select>{{ 7*7 }}", "north": "constructor", "west": "서 & <b>"}
HOSTILE = TARGETS.replace({"g": LEVELS, "choice": {"car": "<i>car</i>"}}).rename(columns=NAMES)
MODELS = [
    ("size ~ ns(a, 4) + poly(b, 2) * g + day", {"se": "classical"}),
    ("size ~ scale(a) + I(b > 0.5 & g == 'west') + C(k)", {"se": "classical", "weights": "years"}),
    ("wide ~ a + b + g", {}),
    ("log(2 * wide + 1) ~ a + log(b) + g", {}),
    ("sqrt(cost) ~ a + b", {"se": "classical"}),
    ("wide ~ a + b + g", {"method": "lasso", "lambda_": 0.1}),
    ("sold ~ a + b * g", {}),
    ("sold ~ a + b * g", {"family": "probit"}),
    ("claims ~ a + g", {"exposure": "years", "se": "classical"}),
    ("visits ~ a + b + g", {"family": "poisson"}),
    ("visits ~ a + b + g", {"family": "negative-binomial", "se": "classical"}),
    ("cost ~ a + b + g", {"family": "gamma", "se": "classical"}),
    ("rating ~ a + b * g", {}),
    ("choice ~ a + b * g", {}),
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program and not os.environ.get("CI"):
        pytest.skip("needs Chromium on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def opened(browser):
    """Opens pages, and afterwards holds them to have made no request and no complaint."""
    events, contexts = [], []

    def open_page(path, width=1280, **how):
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, **how))
        page = contexts[-1].new_page()
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.on("request", lambda request: request.url.startswith("file:") or events.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert events == []


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert cli("demo", "-o", folder / "demo.html", "-o", folder / "demo.json").code == 0
    return folder / "demo.html"


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_the_what_if_panel_equals_predict(opened, tmp_path, formula, options):
    formula = re.sub(r"\b[abg]\b", lambda name: f"`{NAMES[name[0]]}`", formula).replace("west", LEVELS["west"])
    report = regreport.fit(HOSTILE, formula=formula, **options)
    report.save(tmp_path / "page.html")
    page, rows = opened(tmp_path / "page.html"), HOSTILE[:3].copy()
    rows.loc[2, NAMES["a"]], rows["years"] = 95.0, 1.0 if "weights" in options else rows.years
    expected = report.predict(rows).filter(regex="^(prediction|lower|upper|probability)")
    for i, row in rows.iterrows():
        for position, each in enumerate(report.model.predictor.inputs):
            field, text = page.locator(f'[data-input="{position}"]'), str(row[each.name]).removesuffix(" 00:00:00")
            if each.kind == "categorical":
                field.select_option(label=text if text in field.locator("option").all_text_contents() else "any other")
            else:
                field.fill(text)
        figures = json.loads(page.locator("form").get_attribute("data-figures"))
        assert figures[: expected.shape[1]] == approx(list(expected.loc[i]), rel=1e-7)
        assert ("outside the data" in page.locator(".doubt").inner_text()) == (i == 2)
    assert page.locator("img, b, i").count() == 0 and page.locator("script").count() == 2


def test_the_first_screen_stands_alone(opened, demo):
    page = opened(demo)
    first = page.locator("#answer")
    assert first.bounding_box()["y"] + first.bounding_box()["height"] <= 800 and first.locator("svg").count() == 1
    assert not re.search(r"p [=<]|regreport|RMSE", first.inner_text())
    assert "Mileage: 10,000 km more goes with Price about €170 lower (130 to 210)." in first.inner_text()
    assert re.fullmatch(r"€\d\d?,\d{3}", page.locator("output.value").inner_text())
    targets = page.eval_on_selector_all("a[href^='#']", "links => links.map(a => a.hash.slice(1))")
    assert {"influence", "linearity"} <= set(targets)
    assert all(page.locator(f"[id='{id}']").count() == 1 for id in set(targets) - {"top"})
    page.click("#verdict a[href='#influence']")
    assert page.locator("nav").bounding_box()["y"] == 0 < page.locator("#influence").bounding_box()["y"] < 200


def test_tables_sort_commands_copy_and_coefficients_download(opened, demo):
    page, report = (
        opened(demo, permissions=["clipboard-read", "clipboard-write"]),
        regreport.load(demo.with_suffix(".json")),
    )
    table = page.locator("#section-coefficients table").first
    table.get_by_role("button", name="p", exact=True).press("Enter")
    p_values = [float(text) for text in table.locator("td:nth-child(6)").all_text_contents()]
    assert p_values == sorted(p_values) and table.locator("td").first.inner_text() == "Age (months)"
    page.locator("#verdict button.copy").press("Enter")
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == report.recommendation.command
    with page.expect_download() as download:
        page.get_by_text("Download as CSV").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [float(row["estimate"]) for row in rows] == [c.estimate for c in report.coefficients]


def test_the_page_is_whole_without_its_script(opened, demo):
    whole, bare = (opened(demo, java_script_enabled=on) for on in (True, False))
    for part in ("figure svg", "td", ".claims li", ".findings li"):
        assert bare.locator(part).count() == whole.locator(part).count() > 0
    assert "needs JavaScript" in bare.locator(".result").inner_text()


def test_plots_follow_the_dark_theme(opened, demo):
    def brightness(page, selector, style):
        colours = page.eval_on_selector_all(selector, f"all => all.map(each => getComputedStyle(each).{style})")
        return [np.mean([int(part) for part in re.findall(r"\d+", colour)[:3]]) for colour in colours]

    dark, light = (opened(demo, color_scheme=scheme) for scheme in ("dark", "light"))
    assert brightness(dark, "html", "backgroundColor")[0] < 40 and min(brightness(dark, "svg text", "fill")) > 150
    assert max(brightness(light, "svg text", "fill")) < 110


def test_pages_fit_a_phone(opened, tmp_path, demo):
    binary = saved(sales().assign(**{"n" * 90: np.arange(300) % 11}), tmp_path)
    for name, arguments in {
        "lasso": ["fit", binary, "-y", "sold", "--method", "lasso", "--lambda", "0.01"],
        "groups": ["fit", binary, "-y", "sold", "--by", "zone"],
        "compare": ["compare", binary, "-y", "sold", "--methods", "plain,forward"],
    }.items():
        assert cli(*arguments, "-o", tmp_path / f"{name}.html").code == 0
    for path in (*tmp_path.glob("*.html"), demo):
        page = opened(path, 390)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path.name
        sizes = "all => all.map(t => parseFloat(getComputedStyle(t).fontSize) * t.ownerSVGElement.getScreenCTM().a)"
        assert min(page.eval_on_selector_all("svg text", sizes)) >= 11, path.name


def test_long_names_stay_apart_in_a_plot(opened, tmp_path):
    question = "Thinking of your last visit to us, how satisfied were you with the {} on a scale from one to ten?"
    names = [question.format(each) for each in ("staff", "prices", "waiting time")]
    frame = rents(200).assign(zone=lambda f: f.index % 7).set_axis(["rent", *names], axis=1)
    regreport.fit(frame, target="rent").save(tmp_path / "page.html")
    text = " ".join(opened(tmp_path / "page.html").locator("#answer svg text").all_text_contents())
    assert "staff" in text and "prices" in text and "waiting time" in text

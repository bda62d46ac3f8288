"""The docs describe the product, and the packages import in one direction."""

import ast
import re
import shlex
import shutil
import tomllib
from typing import get_args

import msgspec
import pandas as pd
import pytest
from support import ROOT, cli, process, saved

from regreport.estimators import MethodName
from regreport.families import FamilyName
from regreport.options import all_options

PAGES = {path.name: path.read_text("utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_readmes_commands_run(checkout):
    for line in examples("README.md", "sh")[0].splitlines():
        if words := shlex.split(line, comments=True):
            done = process(*words[1:])
            assert done.code == 0, f"{line}\n{done.err}"
    assert {"report.html", "priced.csv", "junit.xml", "reports"} <= {path.name for path in checkout.iterdir()}


@pytest.mark.parametrize("page", ["README.md", "python.md"])
def test_the_python_examples_run(checkout, page):
    exec(examples(page, "python")[0], {})
    assert (checkout / "report.html").exists()


def test_the_tutorial_runs_and_shows_what_it_quotes(checkout):
    (checkout / "cars.csv").write_text(examples("tutorial.md", "csv")[0])
    runs = [cli(*shlex.split(command.replace("\\\n", ""))[1:]) for command in examples("tutorial.md", "sh")]
    shown = " ".join("".join(run.out + run.err for run in runs).split())
    assert [run.code for run in runs] == [0, 0, 0] and "--exclude-rows 82,223,962" in shown
    assert [q for q in "".join(examples("tutorial.md", "text")).splitlines() if " ".join(q.split()) not in shown] == []
    priced = (checkout / "priced.csv").read_text().splitlines()[1].split(",")[-4:-1]
    assert all(f"{round(float(figure), -2):,.0f}" in PAGES["tutorial.md"] for figure in priced)


@pytest.mark.parametrize("options", re.findall("`(-f .*)`", PAGES["translations.md"]))
def test_each_translation_runs(tmp_path, options):
    panel = pd.read_csv(ROOT / "tests/reference/panel.csv")[:200]
    done = cli("fit", saved(panel.assign(event=panel.y > panel.y.median()), tmp_path), *shlex.split(options), "-q")
    assert done.code == 0, done.err


def test_the_common_options_are_on_the_first_screen_of_help():
    screen = "\n".join(cli("fit", "--help").out.splitlines()[:24])
    assert all(word in screen for word in ("Example:", "--target", "--predictors", "--formula", "--output"))


def test_ci_runs_the_readmes_test_command():
    assert examples("README.md", "bash")[0].splitlines()[1] in (ROOT / ".ci/run").read_text()


@pytest.mark.parametrize(
    "command", ["fit", "inspect", "compare", "predict", "batch", "diff", "describe", "table", "demo"]
)
def test_every_option_is_in_the_manual(command):
    text = cli(command, "--help").out
    manual = "".join(PAGES.values())
    assert f"Example: regreport {command}" in text
    assert [flag for flag in re.findall(r"--[a-z][a-z0-9-]+(?= |$)", text) if flag not in manual + "--help"] == []
    assert command != "fit" or all(option.flag in text for option in all_options().values())


def test_every_json_key_is_in_the_manual(corolla):
    def keys(value):
        if isinstance(value, dict):
            yield from value
            value = [inner for key, inner in value.items() if key not in ("plots", "predictor", "tests", "shares")]
        yield from (key for inner in value for key in keys(inner)) if isinstance(value, list | tuple) else ()

    assert {
        key for key in keys(msgspec.to_builtins(corolla)) if not re.search(rf"[`.]{key}[`\[]", PAGES["json.md"])
    } == set()


def test_links_lead_to_files():
    for name, text in PAGES.items():
        for target in re.findall(r"\]\(([^#)]+)", text):
            assert (ROOT / ("." if name == "README.md" else "docs") / target).exists(), f"{name}: {target}"


LAYERS = "results errors wording limits progress options files engine reading design families estimators inference"
LAYERS = [*LAYERS.split(), "validation", "checks", "advice", "explain", "commands", "render", "api", "cli"]
# The names of the families and the traits of the methods, which anything may read: they import nothing.
NAME_TABLES = {"regreport.families", "regreport.estimators"}
SOURCES = {
    path.relative_to(ROOT / "regreport"): ast.parse(path.read_text("utf-8"))
    for path in ROOT.glob("regreport/**/[a-z]*.py")
}


def test_imports_point_one_way_and_views_load_no_statistics():
    for path, tree in SOURCES.items():
        own = path.parts[0].removesuffix(".py")
        modules = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)} - NAME_TABLES
        used = {module.split(".")[1] for module in modules if module.startswith("regreport.")}
        assert used <= set(LAYERS[: LAYERS.index(own) + 1]), path
        assert own != "render" or used <= {"render", "results", "wording"}, path


@pytest.mark.parametrize(("package", "names"), [("families", FamilyName), ("estimators", MethodName)])
def test_only_their_own_package_knows_the_families_and_methods_by_name(package, names):
    # The last two methods share their names with metrics.
    names = set(get_args(names)) - {"mae", "mape"}
    modules = {f"regreport.{package}.{name.replace('-', '_')}" for name in names}
    for path, tree in SOURCES.items():
        for node in ast.walk(tree) if path.parts[0] != package else ():
            assert not (isinstance(node, ast.Constant) and node.value in names), f"{path}:{node.lineno}"
            assert not (isinstance(node, ast.ImportFrom) and node.module in modules), f"{path}:{node.lineno}"


def test_every_subpackage_goes_into_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {f"regreport.{path.parent.name}" for path in ROOT.glob("regreport/*/__init__.py")} <= set(listed)

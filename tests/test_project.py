"""The docs describe the product, and the packages import in one direction."""

import ast
import re
import shlex
import shutil
import tomllib

import msgspec
import pytest
from support import ROOT, cli, process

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


def test_ci_runs_the_readmes_test_command():
    assert examples("README.md", "bash")[0].splitlines()[1] in (ROOT / ".ci/run").read_text()


@pytest.mark.parametrize("command", ["fit", "inspect", "compare", "predict", "batch", "diff", "demo"])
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
            value = [inner for key, inner in value.items() if key not in ("plots", "predictor", "tests")]
        yield from (key for inner in value for key in keys(inner)) if isinstance(value, list | tuple) else ()

    assert {
        key for key in keys(msgspec.to_builtins(corolla)) if not re.search(rf"[`.]{key}[`\[]", PAGES["json.md"])
    } == set()


def test_links_lead_to_files():
    for name, text in PAGES.items():
        for target in re.findall(r"\]\(([^#)]+)", text):
            assert (ROOT / ("." if name == "README.md" else "docs") / target).exists(), f"{name}: {target}"


LAYERS = [
    "results",
    "errors",
    "wording",
    "limits",
    "progress",
    "options",
    "files",
    "gates",
    "drift",
    "jobs",
    "data",
    "reading",
]
LAYERS += ["models", "validation", "checks", "plots", "pipeline", "render", "batch", "api", "cli"]


def test_imports_point_one_way_and_views_load_no_statistics():
    for path in ROOT.glob("regreport/**/[a-z]*.py"):
        own = path.relative_to(ROOT / "regreport").parts[0].removesuffix(".py")
        modules = [
            node.module for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.ImportFrom)
        ]
        used = {module.split(".")[1] for module in modules if module.startswith("regreport.")}
        assert used <= set(LAYERS[: LAYERS.index(own) + 1]), path
        assert own != "render" or used <= {"render", "results", "wording"}, path


def test_every_subpackage_goes_into_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {f"regreport.{path.parent.name}" for path in ROOT.glob("regreport/*/__init__.py")} <= set(listed)

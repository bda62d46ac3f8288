"""Time regreport and its peers as whole processes, side by side, and check that their coefficients agree.

Usage: python benchmarks/run.py [--runs N] [--folder DIR] [WORD ...]    only the rows whose name starts with a WORD
R needs data.table, fixest, glmnet, lmtest and rmarkdown.
Peers that are not installed are left out. Peak memory is that of the largest single process.
"""

import argparse
import compileall
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent
COROLLA = str(HERE.parent / "sample_data/toyota_corolla.csv")
TEN = "Age_08_04,KM,Fuel_Type,HP,Met_Color,Automatic,CC,Doors,Quarterly_Tax,Weight"
REGREPORT = [sys.executable, "-P", "-m", "regreport"]


@dataclass(frozen=True)
class Work:
    ours: list[str]
    peers: dict[str, list[str]] = field(default_factory=dict)
    # Tuned penalties depend on each tool's own random folds.
    tolerance: float = 1e-6


def generated(folder: Path, *shape: float, kind: str = "generate") -> str:
    """In another process, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1) as pool:
        return str(pool.submit(_generate, kind, folder, *shape).result())


def _generate(kind: str, folder: Path, *shape: float) -> Path:
    import inputs

    return getattr(inputs, kind)(folder, *shape)


def works(folder: Path) -> Iterator[tuple[str, Callable[[], Work]]]:
    outputs = ["-o", str(folder / "report.html"), "-o", str(folder / "report.json")]

    def r(job: str, file: str, target: str = "y") -> list[str]:
        return ["Rscript", str(HERE / "peers/fit.R"), job, file, target]

    def fixest(function: str, file: str, *absorbed: str) -> list[str]:
        return ["Rscript", str(HERE / "peers/fixest.R"), function, file, *absorbed]

    def panel(movers: float, reach: int) -> Work:
        file = generated(folder, movers, reach, kind="panel")
        peers = {"fixest": fixest("feols", file, "worker,firm")}
        return Work(["fit", file, "-y", "y", "--absorb", "worker,firm", *outputs], peers, 1e-4)

    def counts() -> Work:
        file = generated(folder, 1_000_000, kind="counts")
        return Work(["fit", file, "-y", "y", "--family", "poisson", *outputs], {"fixest": fixest("fepois", file)})

    def script(*arguments: str) -> list[str]:
        return [sys.executable, str(HERE / "peers/fit.py"), *arguments]

    def against_r(job: str, shape: tuple[int, ...], *options: str, tolerance: float = 1e-6) -> Work:
        file = generated(folder, *shape)
        return Work(["fit", file, "-y", "y", *options, *outputs], {"R": r(job, file)}, tolerance)

    def linear(rows: int) -> Work:
        file, commands = generated(folder, rows), folder / "fit.inp"
        commands.write_text((HERE / "peers/fit.inp").read_text().replace("FILE", file))
        peers = {"R": r("linear", file), "gretl": ["gretlcli", "-b", str(commands)], "statsmodels": script(file, "y")}
        return Work(["fit", file, "-y", "y", *outputs], {"fixest": fixest("feols", file)} | peers)

    def batch() -> Work:
        defaults = f'[defaults]\ndata = {json.dumps(COROLLA)}\ntarget = "Price"\npredictors = "{TEN}"\n'
        (folder / "jobs.toml").write_text(defaults + "".join(f'[[job]]\nname = "job{i}"\n' for i in range(100)))
        return Work(["batch", str(folder / "jobs.toml"), "--out-dir", str(folder / "batch")])

    page = script(COROLLA, "Price", TEN, str(folder / "peer.html"))
    knitted = ["Rscript", str(HERE / "peers/page.R"), COROLLA, "Price", TEN, str(folder / "peer.html")]
    yield (
        "Corolla, HTML with plots",
        lambda: Work(["fit", COROLLA, "-y", "Price", "-x", TEN, *outputs], {"rmarkdown": knitted, "statsmodels": page}),
    )
    yield "1,000 rows", lambda: linear(1000)
    yield "1,000,000 rows", lambda: linear(1_000_000)
    yield "10,000,000 rows", lambda: Work(["fit", generated(folder, 10_000_000), "-y", "y", *outputs])
    yield "300,000 rows, a 500-level column", lambda: against_r("linear", (300_000, 0, 500))
    yield (
        "Backward by AIC, 100,000 rows",
        lambda: against_r("backward", (100_000,), "--method", "backward", "--criterion", "aic"),
    )
    yield (
        "Cross-validated lasso, 1,000,000 rows",
        lambda: against_r("lasso", (1_000_000,), "--method", "lasso", tolerance=0.05),
    )
    yield "Logistic, 1,000,000 rows", lambda: against_r("logistic", (1_000_000, 1))
    yield "Counts, 1,000,000 rows", counts
    yield "Panel, well connected", lambda: panel(0.1, 1000)
    yield "Panel, moves to nearby firms", lambda: panel(0.1, 20)
    yield "Panel, badly connected", lambda: panel(0.003, 1)
    yield "compare, Corolla", lambda: Work(["compare", COROLLA, "-y", "Price", *outputs])
    yield "batch, 100 Corolla jobs", batch
    yield "--help", lambda: Work(["fit", "--help"])


def timed(command: list[str]) -> tuple[float, float, str]:
    """Seconds, peak megabytes and standard output."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        if status:
            sys.exit(f"{' '.join(command)} failed:\n{output.read()}")
        return seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), output.read()


def check_agreement(report: Path, peer: str, output: str, tolerance: float) -> None:
    ours = {c["name"]: c["estimate"] for c in json.loads(report.read_text())["coefficients"]}
    theirs = {
        words[1]: float(words[2]) for line in output.splitlines() if (words := line.split())[:1] == ["coefficient"]
    }
    # Tools name dummies differently, so the numeric predictors are compared.
    shared = ours.keys() & theirs.keys() - {"(Intercept)"}
    wrong = [name for name in shared if abs(ours[name] - theirs[name]) > tolerance * max(abs(theirs[name]), 1)]
    if len(shared) < 5 or wrong:
        sys.exit(f"{peer} and regreport disagree on {wrong or 'which coefficients there are'}.")


def arguments(usage: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=usage, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()) / "regreport-benchmarks")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    # As in an installed copy.
    compileall.compile_dir(HERE.parent / "regreport", quiet=1)
    return options


def main() -> None:
    options = arguments(__doc__)
    print("| Work | regreport | Peers | Against the fastest |\n|---|---|---|---|")
    for name, make in works(options.folder):
        if options.words and not any(name.lower().startswith(word.lower()) for word in options.words):
            continue
        work = make()
        commands = {"": [*REGREPORT, *work.ours]} | {peer: c for peer, c in work.peers.items() if shutil.which(c[0])}
        # Taking turns spreads a busy moment over all the tools.
        rounds = [{tool: timed(command) for tool, command in commands.items()} for _ in range(options.runs)]
        seconds = {tool: statistics.median(each[tool][0] for each in rounds) for tool in commands}
        shown = {tool: f"{seconds[tool]:.2f} s, {max(each[tool][1] for each in rounds):,.0f} MB" for tool in commands}
        peers = [tool for tool in commands if tool]
        for peer in peers:
            check_agreement(options.folder / "report.json", peer, rounds[-1][peer][2], work.tolerance)
        ratio = f"{min(seconds[peer] for peer in peers) / seconds['']:.2f}×" if peers else ""
        print(
            f"| {name} | {shown['']} | {'; '.join(f'{peer} {shown[peer]}' for peer in peers)} | {ratio} |", flush=True
        )


if __name__ == "__main__":
    main()

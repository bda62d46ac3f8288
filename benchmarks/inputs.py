"""Seeded benchmark inputs: 16 correlated numbers and categories of 3, 10 and 12 levels."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

CHUNK_ROWS = 250_000


def generate(folder: Path, rows: int, binary: bool = False, wide_levels: int = 0) -> Path:
    path = folder / f"{'binary' if binary else 'linear'}-{rows}-{wide_levels}.csv"
    if path.exists():
        return path
    partial = path.with_suffix(".part")
    with partial.open("wb") as file:
        for start in range(0, rows, CHUNK_ROWS):
            table = _chunk(np.random.default_rng(start), min(CHUNK_ROWS, rows - start), binary, wide_levels)
            if not start:
                file.write(",".join(table.column_names).encode() + b"\n")
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none"))
    return partial.rename(path)


def _chunk(rng: np.random.Generator, rows: int, binary: bool, wide_levels: int) -> pa.Table:
    numbers = (0.6 * rng.normal(size=(rows, 1)) + 0.8 * rng.normal(size=(rows, 16))).round(3)
    # The last six numbers have no effect, which gives selection something to do.
    signal = numbers @ np.concatenate([np.linspace(1, -0.8, 10), np.zeros(6)])
    columns = {f"x{j + 1}": numbers[:, j] for j in range(16)}
    for name, levels in (("a", 3), ("b", 10), ("c", 12), ("d", wide_levels))[: 3 + bool(wide_levels)]:
        codes = rng.integers(levels, size=rows)
        columns[name] = np.array([f"{name}{level:03}" for level in range(levels)])[codes]
        signal += 0.5 * np.sin(codes * 1.7)
    if binary:
        return pa.table({"y": (rng.random(rows) < 1 / (1 + np.exp(-signal / 2))).astype(int), **columns})
    return pa.table({"y": (20 + signal + 2 * rng.normal(size=rows)).round(3), **columns})


def panel(folder: Path, movers: float, reach: int) -> Path:
    """200,000 workers for ten years in 2,000 firms.

    Each year some `movers` go to a firm within `reach` of their own.
    """
    if not (path := folder / f"panel-{movers}-{reach}.csv").exists():
        rng, workers, years, firms = np.random.default_rng(0), 200_000, 10, 2000
        moves = (rng.random((workers, years)) < movers) * rng.integers(-reach, reach + 1, (workers, years))
        firm = ((rng.integers(firms, size=(workers, 1)) + moves.cumsum(axis=1)) % firms).ravel()
        worker, own, theirs = np.arange(workers).repeat(years), rng.normal(size=workers), rng.normal(size=firms)
        x = (rng.normal(size=(5, len(firm))) + (own[worker] + theirs[firm]) / 2).round(3)
        y = (np.linspace(1, -0.6, 5) @ x + own[worker] + theirs[firm] + rng.normal(size=len(firm))).round(3)
        _write(path, {"y": y, **{f"x{j + 1}": x[j] for j in range(5)}, "worker": worker, "firm": firm})
    return path


def wide(folder: Path, columns: int, binary: bool) -> Path:
    """5,000 rows, in which twenty of the columns have an effect."""
    if not (path := folder / f"wide-{columns}-{binary}.csv").exists():
        rng = np.random.default_rng(0)
        x = (0.3 * rng.normal(size=5000) + rng.normal(size=(columns, 5000))).round(3)
        y = np.linspace(0.5, -0.5, 20) @ x[:20] + rng.logistic(size=5000)
        _write(
            path,
            {"y": (y > 0).astype(int) if binary else y.round(3), **{f"x{j + 1}": each for j, each in enumerate(x)}},
        )
    return path


def separated(folder: Path, rows: int, completely: bool) -> Path:
    """The numbers give every outcome away, or one level has only events."""
    if not (path := folder / f"separated-{rows}-{completely}.csv").exists():
        table = pyarrow.csv.read_csv(generate(folder, rows, True))
        columns = {name: table[name].to_numpy() for name in table.column_names}
        y = columns["x1"] + columns["x2"] > 0.2 if completely else columns["y"] | (columns["c"] == "c005")
        _write(path, columns | {"y": y.astype(int)})
    return path


def parts(folder: Path, rows: int, binary: bool, files: int) -> Path:
    """A pattern for the same rows as `generate` gives, cut into files."""
    if not (own := folder / f"parts-{rows}-{binary}-{files}").exists():
        header, *lines = generate(folder, rows, binary).read_bytes().splitlines(keepends=True)
        own.mkdir()
        for i in range(files):
            (own / f"{i}.csv").write_bytes(b"".join([header, *lines[i * rows // files : (i + 1) * rows // files]]))
    return own / "*.csv"


def _write(path: Path, columns: dict | pa.Table) -> None:
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def counts(folder: Path, rows: int) -> Path:
    if not (path := folder / f"counts-{rows}.csv").exists():
        table = pyarrow.csv.read_csv(generate(folder, rows))
        y = np.random.default_rng(0).poisson(np.exp((table["y"].to_numpy() - 18) / 6))
        _write(path, table.set_column(0, "y", pa.array(y)))
    return path

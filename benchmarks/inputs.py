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
        table = pa.table({"y": y, **{f"x{j + 1}": x[j] for j in range(5)}, "worker": worker, "firm": firm})
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return path


def counts(folder: Path, rows: int) -> Path:
    if not (path := folder / f"counts-{rows}.csv").exists():
        table = pyarrow.csv.read_csv(generate(folder, rows))
        y = np.random.default_rng(0).poisson(np.exp((table["y"].to_numpy() - 18) / 6))
        pyarrow.csv.write_csv(
            table.set_column(0, "y", pa.array(y)), path, pyarrow.csv.WriteOptions(quoting_style="none")
        )
    return path

"""How a model's inputs and target are distributed, and whether they have moved by enough to matter."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import special

from regreport.design.encoding import Encoding
from regreport.design.response import Response
from regreport.engine.summaries import Array
from regreport.engine.table import Block, ColumnInfo
from regreport.results.others import InputChange, InputShift
from regreport.results.report import Distribution

# A fifth of a standard deviation is Cohen's (1988) small effect, for a mean and for a share on the arcsine scale.
_SMALL, _SPREAD_RATIO, _SHARE_POINTS = 0.2, 1.3, 0.02
_FEWEST_ROWS = 8


def distributions(
    encoding: Encoding, response: Response | None, rows: Block, infos: Mapping[str, ColumnInfo], weights: Array | None
) -> list[Distribution]:
    """Of the target, where `response` is given, and then of each input but dates, which always move on."""
    found: dict[str, tuple[Array, Sequence[str], ColumnInfo]] = {}
    if response:
        found[response.predicted_name] = response.observed(rows.columns), response.classes, infos[response.target]
    for variable in encoding.variables.values():
        for name in variable.expression.columns:
            if variable.levels:
                found[name] = encoding.level_positions(variable.name, rows), variable.levels, infos[name]
            elif infos[name].kind == "numeric":
                found.setdefault(name, (rows.columns[name], (), infos[name]))
    ones = np.ones(len(rows)) if weights is None else weights
    return [_distribution(name, *each, ones) for name, each in found.items()]


def _distribution(name: str, values: Array, levels: Sequence[str], info: ColumnInfo, weights: Array) -> Distribution:
    known, read = np.isfinite(values + weights) & (weights > 0), info.present + info.missing
    values, weights, n, gaps = values[known], weights[known], int(known.sum()), info.missing / max(read, 1)
    if not n:
        return Distribution(name, 0, read, gaps)
    if levels:
        counts = np.bincount(values.astype(np.intp) + 1, weights, len(levels) + 1) / weights.sum()
        unseen = {"new levels": float(counts[0])} if counts[0] else {}
        return Distribution(name, n, read, gaps, shares=unseen | dict(zip(levels, counts[1:].tolist(), strict=True)))
    mean = float(np.average(values, weights=weights))
    sd = float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))
    kurtosis = float(np.average(((values - mean) / sd) ** 4, weights=weights)) if sd else 3.0
    return Distribution(name, n, read, gaps, mean, sd, kurtosis)


def shifts(old: Sequence[Distribution], new: Sequence[Distribution], alpha: float) -> tuple[InputShift, ...]:
    """A Bonferroni correction holds the chance of any false alarm to `alpha`."""
    later = {each.name: each for each in new}
    tests = {a.name: list(_tests(a, later[a.name])) for a in old if a.name in later}
    family, found = sum(test[3] is not None for each in tests.values() for test in each), []
    for name, each in tests.items():
        changes = []
        for figure, before, after, p_value, size in each:
            adjusted = None if p_value is None else min(float(p_value) * family, 1.0)
            changes.append(
                (
                    size,
                    InputChange(
                        figure,
                        before,
                        after,
                        adjusted,
                        bool(size >= 1 and (adjusted or 0) < alpha and adjusted is not None),
                    ),
                )
            )
        levels = sorted(
            (c for c in changes if c[1].figure.startswith("share")), key=lambda c: (not c[1].shifted, -c[0])
        )
        kept = [change for _, change in levels[:1] + [c for c in levels[1:6] if c[1].shifted]]
        kept += [change for _, change in changes if not change.figure.startswith("share")]
        found.append(InputShift(name, kept[0].old, kept[0].new, any(c.shifted for c in kept), tuple(kept)))
    return tuple(found)


# The figure, its two values, the p-value, and the size of the change as a multiple of the least that matters.
_Test = tuple[str, float, float, float | None, float]


def _tests(a: Distribution, b: Distribution) -> Iterator[_Test]:
    enough = min(a.n, b.n) >= _FEWEST_ROWS
    if a.shares is not None and b.shares is not None:
        for level in a.shares | b.shares:
            yield _share(f"share of {level}", a.shares.get(level, 0), a.n, b.shares.get(level, 0), b.n)
    elif a.mean is not None and b.mean is not None and a.sd is not None and b.sd is not None:
        # A few rows of a skewed column can have a far smaller spread than their source, so the pooled one is a floor.
        pooled = np.sqrt((a.n * a.sd**2 + b.n * b.sd**2) / max(a.n + b.n - 2, 1)) or 1e-12 * abs(a.mean) or 1e-300
        error = max(pooled * np.sqrt(1 / a.n + 1 / b.n), np.hypot(a.sd / np.sqrt(a.n), b.sd / np.sqrt(b.n)))
        p_value = 2 * special.stdtr(min(a.n, b.n) - 1, -abs(b.mean - a.mean) / error)
        yield "mean", a.mean, b.mean, p_value if enough else None, abs(b.mean - a.mean) / (a.sd or pooled) / _SMALL
        # The variance's own degrees of freedom follow from the kurtosis (Shoemaker 2003).
        # A sample shows less of a long tail than there is, and a small one far less.
        excess = 2 + 2 * max((a.kurtosis or 3) - 3, (b.kurtosis or 3) - 3, 0) + 100 / max(a.n, b.n)
        ratio, dfs = (
            (max(b.sd, 1e-9 * pooled) / max(a.sd, 1e-9 * pooled)) ** 2,
            (2 * (b.n - 1) / excess, 2 * (a.n - 1) / excess),
        )
        p_value = 2 * min(special.fdtr(*dfs, ratio), special.fdtrc(*dfs, ratio))
        # A few rows of a rare flag are often all alike.
        tested = enough and (min(dfs) >= 10 or bool(a.sd and b.sd))
        yield "spread", a.sd, b.sd, p_value if tested else None, abs(np.log(ratio)) / 2 / np.log(_SPREAD_RATIO)
    yield _share("gaps", a.gaps, a.rows, b.gaps, b.rows)


def _share(figure: str, old: float, old_rows: int, new: float, new_rows: int) -> _Test:
    """Fisher's exact test, by its two tails. A share that too few rows have could never show a change."""
    from scipy.stats import hypergeom

    before, after = round(old * old_rows), round(new * new_rows)
    size = min(2 * abs(np.arcsin(np.sqrt(new)) - np.arcsin(np.sqrt(old))) / _SMALL, abs(new - old) / _SHARE_POINTS)
    if min(old_rows, new_rows) < _FEWEST_ROWS or min(before + after, old_rows + new_rows - before - after) < 3:
        return figure, old, new, None, size
    drawn = old_rows + new_rows, before + after, new_rows
    return figure, old, new, 2 * min(hypergeom.cdf(after, *drawn), hypergeom.sf(after - 1, *drawn)), size

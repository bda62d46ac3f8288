"""Adjusted means, averaged over the fitted rows, and Tukey's comparisons of each pair."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np
from scipy import special

from regreport.engine.names import matches, resolve, split_names
from regreport.errors import InputError
from regreport.inference.delta import Delta
from regreport.inference.predictions import MOST_LEVELS, Averages, Focal, Predictions
from regreport.results.answers import Figure
from regreport.wording import quoted


def asked_cells(predictions: Predictions) -> Iterator[list[Focal]]:
    """The categories in each word of --means, which is a column or several joined by colons."""
    spec = predictions.frame.spec
    names = spec.table.header.names
    for word in dict.fromkeys(split_names(spec.options.means, names)):
        columns = list(dict.fromkeys(resolve(w, names) for w in ([word] if matches(word, names) else word.split(":"))))
        for name in columns:
            if name not in predictions.focals or not predictions.focals[name].levels:
                raise InputError(
                    f"--means needs a category that the fitted model has, and {quoted(name)} is not one. See "
                    "--categorical, and for a selection --keep."
                )
        focals = [predictions.focals[name] for name in columns]
        if (cells := np.prod([len(focal.levels) for focal in focals])) > MOST_LEVELS:
            raise InputError(f"--means {quoted(word)} has {cells:,} levels, and the limit is {MOST_LEVELS}.")
        yield focals


def cell_means(predictions: Predictions, focals: Sequence[Focal]) -> dict[str, Averages]:
    found = {}
    for cell in product(*(range(len(focal.levels)) for focal in focals)):
        chosen = list(zip(focals, cell, strict=True))
        name = ":".join(f"{focal.name}[{focal.levels[i]}]" for focal, i in chosen)
        found[name] = predictions.at({focal: focal.codes[i] for focal, i in chosen})
    return found


def adjusted_mean(delta: Delta, name: str, mean: Averages, outcome: int) -> Figure:
    # A column of zeros has moved only if the mean needs a cell that has no rows.
    found = delta.figure(name, mean.values[outcome, 0], mean.gradients[outcome, 0], mean.moved * (mean.moved > 0))
    return Figure(name, found.estimate, found.std_error, None, found.ci_low, found.ci_high)


def means_and_contrasts(predictions: Predictions, delta: Delta) -> tuple[list[Figure], list[Figure]]:
    means, contrasts = list[Figure](), list[Figure]()
    for focals in asked_cells(predictions):
        cells = cell_means(predictions, focals)
        for outcome, prefix in enumerate(predictions.prefixes):
            means += (adjusted_mean(delta, prefix + name, mean, outcome) for name, mean in cells.items())
            gaps = {f"{prefix}{b} - {a}": cells[b] - cells[a] for a, b in combinations(cells, 2)}
            contrasts += _tukey(delta, gaps, outcome, len(cells))
    return means, contrasts


def _tukey(delta: Delta, gaps: dict[str, Averages], outcome: int, means: int) -> Iterator[Figure]:
    """Tukey and Kramer's method. Where pairs differ in their degrees of freedom, all get the fewest."""
    from scipy.stats import studentized_range

    errors = {name: delta.error(gap.gradients[outcome, 0], gap.moved) for name, gap in gaps.items()}
    df = min((df for error, df in errors.values() if error > 0), default=np.inf)
    reach = studentized_range.ppf(1 - delta.alpha, means, df) / np.sqrt(2)
    for name, gap in gaps.items():
        estimate, error = float(gap.values[outcome, 0]), errors[name][0]
        if not error > 0:
            yield Figure(name, estimate, None, None, None, None)
            continue
        # In the far tail Bonferroni's bound is as good as exact, and the integral is not.
        p_value = 2 * special.stdtr(df, -abs(estimate) / error) * len(gaps)
        p_value = p_value if p_value < 1e-9 else studentized_range.sf(np.sqrt(2) * abs(estimate) / error, means, df)
        yield Figure(name, estimate, error, p_value, estimate - reach * error, estimate + reach * error)

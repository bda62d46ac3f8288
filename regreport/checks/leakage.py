"""Is a predictor, or a few together, the target in another form?"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from regreport.checks.base import Check, Outcome
from regreport.checks.evidence import Evidence, rounding_unit
from regreport.design.batches import OBSERVED, RESPONSE
from regreport.design.encoding import codes_key
from regreport.design.meanings import names_times
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.families.base import Family
from regreport.wording import listed, number

_MOST_TOGETHER, _MOST_NUMBERS, _FEWEST_ROWS, _COPY_FROM = 4, 200, 20, 0.995
_ADVICE = "If that would not be known when predicting, leave it out with --drop."


def _numbers(evidence: Evidence) -> dict[str, Array]:
    variables, rows = evidence.fit.encoding.variables.values(), _rows(evidence)
    names = (
        v.expression.current[0]
        for v in variables
        if not v.levels and v.expression.current == v.expression.numbers[:1] != ()
    )
    found = {name: rows.columns[name] for name in list(dict.fromkeys(names))[:_MOST_NUMBERS]}
    return {RESPONSE: rows.columns.get(OBSERVED, rows.columns[RESPONSE])} | {
        n: v for n, v in found.items() if np.ptp(v) > 0
    }


def _in_step(x: Array, y: Array) -> bool:
    """Whether the target is a rising or falling function of x, as a grade is of a score."""
    order = np.lexsort((y, x))
    steps, tied = np.diff(y[order]), np.diff(x[order]) == 0
    return bool(not steps[tied].any() and ((steps >= 0).all() or (steps <= 0).all()))


def _summed(columns: Mapping[str, Array], y: Array, back: Callable[[Array], Array]) -> list[str]:
    """The fewest of the strongest columns that give the target to within its rounding."""
    if not columns or len(y) < 2 * len(columns) + 2:
        return []
    x = np.array([(values - values.mean()) / values.std() for values in columns.values()]).T
    order = np.argsort(-np.abs(np.linalg.lstsq(x, y - y.mean())[0]))
    for size in range(1, min(_MOST_TOGETHER, len(order)) + 1):
        fitted = y.mean() + x[:, order[:size]] @ np.linalg.lstsq(x[:, order[:size]], y - y.mean())[0]
        miss, spread = (back(y) - back(fitted)).std(), back(y).std()
        if miss < 0.03 * spread and miss < max((1e-3 if size > 1 else 1e-7) * spread, rounding_unit(back(y))):
            return [name for j, name in enumerate(columns) if j in order[:size]]
    return []


def _bands(evidence: Evidence, y: Array, numbers: Mapping[str, Array]) -> list[str]:
    """The columns that were cut from the target: each of their values has a range of it, and the ranges meet."""
    variables, rows = evidence.fit.encoding.variables.values(), _rows(evidence)
    columns = {v.expression.column: rows.columns[codes_key(v)] for v in variables if v.levels} | dict(numbers)
    order, found = np.argsort(y, kind="stable"), []
    steps = np.diff(y[order])
    for name, values in columns.items():
        cuts = np.flatnonzero(np.diff(values[order]))
        if 0 < len(cuts) < min(20, len(y) / 10) and len(cuts) + 1 == len(np.unique(values)) and steps[cuts].all():
            sizes = np.diff([0, *(cuts + 1), len(y)])
            meet = np.median(steps[cuts]) <= max(0.1 * y.std(), steps[steps > 0].min())
            found += [name] * bool(meet and len(y) - sizes.max() >= 15)
    return found


def _rows(evidence: Evidence) -> Block:
    return evidence.sample[:: len(evidence.sample) // 2000 + 1]


def leaks(evidence: Evidence) -> list[str]:
    columns, numbers = _numbers(evidence), evidence.fit.family.predicts == "number"
    y = columns.pop(RESPONSE)
    counts = np.unique(y, return_counts=True)[1]
    if len(y) < _FEWEST_ROWS:
        return []
    # A few rows fall into step by chance, and so does a smooth trend.
    if (
        len(y) - counts.max() >= 15
        and len(y) >= 50
        and (stepped := [n for n, x in columns.items() if _in_step(x, y) and not names_times(n)])
    ):
        return stepped
    if not numbers:
        return []
    if len(y) >= 50 and (bands := _bands(evidence, y, columns)):
        return bands
    logs = {name: np.log(x) for name, x in columns.items() if x.min() > 0}
    return _summed(columns, y, np.positive) or (_summed(logs, np.log(y), np.exp) if y.min() > 0 else [])


def others_remain(evidence: Evidence, names: Sequence[str]) -> bool:
    return any(not set(names) & set(v.expression.columns) for v in evidence.frame.spec.variables)


class Leakage(Check):
    id = "leakage"
    harms = "estimates"
    worry = "a predictor gives the answer away"
    needs_residuals = False

    def title(self, family: Family) -> str:
        return "Leakage"

    def judge(self, sums: None, evidence: Evidence) -> Outcome:
        target = evidence.frame.spec.target
        if names := leaks(evidence):
            summary = (
                f"{listed(names)} {'give' if names[1:] else 'gives'} {target} away, being the same thing in another "
                "form. "
                "The model then only restates it, and says little of any other predictor."
            )
            return Outcome("fail" if others_remain(evidence, names) else "warn", summary, _ADVICE)
        columns = _numbers(evidence)
        y = columns.pop(RESPONSE)
        for name, x in columns.items() if len(evidence.fit.encoding.terms) > 1 and len(y) >= _FEWEST_ROWS else ():
            if abs(correlation := np.corrcoef(x, y)[0, 1]) >= _COPY_FROM:
                return Outcome(
                    "warn", f"{name} looks like a copy of {target} (correlation {number(correlation)}).", _ADVICE
                )
        return Outcome("pass", f"No predictor is {target} in another form.")


CHECK = Leakage()

"""Linear hypotheses on the coefficients, tested jointly by Wald's method. Their text is parsed, never run."""

import ast
import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from regreport.engine.summaries import Array
from regreport.errors import InputError, did_you_mean
from regreport.estimators.fit import Fit
from regreport.inference.delta import Delta
from regreport.inference.tests import denominator_df, joint_test
from regreport.results.answers import Figure
from regreport.results.report import Hypothesis
from regreport.wording import exact, listed, quoted, visible


def hypothesis(text: str, fit: Fit, delta: Delta) -> Hypothesis:
    names, estimates = fit.parameters.names, fit.own_units(fit.params)
    equations = np.array(_equations(visible(text), names))
    multiples, values, used = equations[:, :-1], -equations[:, -1], np.flatnonzero(equations[:, :-1].any(axis=0))
    lacking = np.setdiff1d(used, np.setdiff1d(fit.solution.columns, [*delta.withheld, *delta.robust_sets]))
    if len(lacking) or not delta.cov:
        raise InputError(
            f"--test cannot use {listed(names[j] for j in (lacking if len(lacking) else used))}, which has no valid "
            "error."
        )
    gradients = multiples @ fit.own_units(np.eye(len(names)))
    roots = gradients @ delta.cov.root
    sizes = np.linalg.norm(roots, axis=1)
    rank, gaps = np.linalg.matrix_rank(multiples), (multiples @ estimates - values) / sizes
    if not multiples.any(axis=1).all() or np.linalg.matrix_rank(equations) > rank:
        raise InputError(f"The parts of --test {quoted(text)} contradict each other, or name no coefficient.")
    combinations, dfs = [], []
    for row, gradient, value in zip(multiples, gradients, values, strict=True):
        found = delta.figure(_written(row, names), row @ estimates - value, gradient, row)
        ends = (None if each is None else each + value for each in (found.ci_low, found.ci_high))
        combinations.append(Figure(found.name, row @ estimates, found.std_error, found.p_value, *ends))
        dfs.append(delta.error(gradient, row)[1])
    whitened, _, spanned, _ = np.linalg.lstsq(np.nan_to_num(roots / sizes[:, None]), np.nan_to_num(gaps), rcond=1e-10)
    # Too few clusters cannot test so many things at once.
    wald = whitened @ whitened if spanned == rank else np.nan
    degrees = int(rank), delta.cov.df, None if delta.cov.dfs is None else np.array(dfs)
    (statistic, p_value), df_resid = joint_test(wald, *degrees), denominator_df(*degrees)
    kind = "χ²" if df_resid is None else "F"
    return Hypothesis(visible(text), kind, statistic, int(rank), p_value, tuple(combinations), df_resid)


def _equations(text: str, names: Sequence[str]) -> list[Array]:
    """Each as multiples of the coefficients and a constant, which add up to zero."""
    known = {name.casefold(): j for j, name in enumerate(names)} | {name: j for j, name in enumerate(names)}
    spelt = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    pieces = re.split(
        rf"(?i)(?<![\w.])`?((?![\d.]+(?![\w\[|:.])){'(?:' + spelt + ')'})`?(?![\w\[.])", text.replace("==", "=")
    )
    if unknown := re.search(r"[^\W\d][\w.]*(\[.*?\])?", re.sub(r"(?<=[\d.])[eE][-+]?\d", "", " ".join(pieces[::2]))):
        hint = did_you_mean(unknown[0], names) or f" There are {listed(names, 8)}."
        raise InputError(f"In --test, there is no coefficient {quoted(unknown[0])}.{hint}")
    source = "".join(f" b{known.get(p, known.get(p.casefold()))} " if i % 2 else p for i, p in enumerate(pieces))
    try:
        # A combination with no right side is tested against zero.
        sides = (
            [
                _linear(ast.parse(side.strip(), mode="eval").body, len(names))
                for side in (part if "=" in part else f"{part}=0").split("=")
            ]
            for part in source.split(",")
        )
        return [left - right for each in sides for left, right in pairwise(each)]
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        raise InputError(
            f'Cannot read --test {quoted(text)}. It takes linear equations, such as "a = 2*b, c = 0".'
        ) from None


def _linear(node: ast.expr, size: int) -> Array:
    match node:
        case ast.Name(id=placeholder):
            return np.eye(1, size + 1, int(placeholder[1:])).ravel()
        case ast.Constant(value=int(value) | float(value)) if abs(value) < 1e100:
            return np.append(np.zeros(size), float(value))
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _linear(operand, size) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left=left, op=op, right=right):
            a, b = _linear(left, size), _linear(right, size)
            if isinstance(op, ast.Add | ast.Sub):
                return np.asarray(a + b if isinstance(op, ast.Add) else a - b)
            if isinstance(op, ast.Mult) and not (a[:-1].any() and b[:-1].any()):
                return np.asarray(a * b[-1] if a[:-1].any() else b * a[-1])
            if isinstance(op, ast.Div) and b[-1] and not b[:-1].any():
                return np.asarray(a / b[-1])
    raise ValueError(node)


def _written(multiples: Array, names: Sequence[str]) -> str:
    order = sorted(np.flatnonzero(multiples).tolist(), key=lambda j: multiples[j] < 0)
    parts = (
        f"{'-' if multiples[j] < 0 else '+'} "
        f"{f'{exact(abs(multiples[j]), 6)} × ' * bool(abs(multiples[j]) != 1)}{names[j]}"
        for j in order
    )
    return " ".join(parts).removeprefix("+ ")

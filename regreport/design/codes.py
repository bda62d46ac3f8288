"""Numbers that only look like quantities: labels of groups, and the squares or products of other columns."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from regreport.design.encoding import Encoding
from regreport.design.meanings import names_a_quantity, names_labels, names_times
from regreport.engine.summaries import Array
from regreport.engine.table import Block, Table, is_missing

_ROWS_SEEN, _MOST_NUMBERS = 20_000, 40


def are_codes(name: str, values: Array, target: Array) -> bool:
    """Labels come in runs or in groups of like size, and the target differs between them with no regard to order."""
    if (values[:50] % 1 > 0).any() or names_a_quantity(name) or names_times(name):
        return False
    known = np.isfinite(values + target)
    values, target = values[known], target[known]
    distinct, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if (distinct % 1).any() or not 8 <= (k := len(sizes)) <= len(values) / 3:
        return False
    if names_labels(name):
        return True
    if np.count_nonzero(np.diff(values)) >= k and sizes.std() > 0.1 * sizes.mean():
        return False
    means = np.bincount(groups, target) / sizes
    between, within = sizes @ (means - target.mean()) ** 2, ((target - means[groups]) ** 2).sum()
    from scipy.special import fdtrc

    differs = fdtrc(k - 1, len(values) - k, between / (k - 1) / (within / (len(values) - k)))
    # Von Neumann's ratio, which is near 1 for means in no order.
    ratio = (np.diff(means) ** 2).sum() / 2 / ((means - means.mean()) ** 2).sum()
    return bool(differs < 0.001 and ratio > 1 - min(2 / np.sqrt(k), 0.4))


def code_columns(table: Table, names: Sequence[str], target: str) -> list[str]:
    """Those that label groups: as numbers, or as so many levels that they leave another column nothing to explain."""
    infos = [table.columns[name] for name in names if name != target]
    numbers = [info.name for info in infos if info.kind == "numeric"]
    whole = [info.name for info in infos if info.kind == "numeric" and info.whole and info.high - info.low >= 7]
    many = [info.name for info in infos if len(info.levels) >= 8 and numbers and not names_times(info.name)]
    if not (whole or many) or table.columns[target].kind not in ("numeric", "categorical"):
        return []
    kept = [*whole, *many, *numbers * bool(many), target]
    parts = table.blocks.map(lambda block: block.only(kept)[: np.searchsorted(block.order, _ROWS_SEEN)])
    if not (first := list(takewhile(len, parts))):
        return []
    columns = Block.joined(first).columns
    y = np.where(is_missing(columns[target]), np.nan, columns[target])
    found = [name for name in whole if len(table.columns[target].levels) <= 2 and are_codes(name, columns[name], y)]
    for name in many:
        rows, groups = np.unique(columns[name], return_index=True, return_inverse=True)[1:]
        others = (columns[other] for other in numbers if other not in found)
        if 8 <= len(rows) <= len(y) / 3 and any((x == x[rows][groups]).all() and np.ptp(x) for x in others):
            found.append(name)
    return found


def product_columns(encoding: Encoding, rows: Block) -> list[tuple[str, ...]]:
    """Each column that is a multiple of the product of two others, or of a square, followed by those."""
    plain = (v.expression.column for v in encoding.variables.values() if v.expression.op == "column" and not v.levels)
    names = list(dict.fromkeys(plain))[:_MOST_NUMBERS]
    if len(names) < 2 or len(rows) < 8:
        return []
    x = np.array([rows.columns[name][:: len(rows) // 200 + 1] for name in names])
    x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-300)
    first, second = np.triu_indices(len(names))
    products = x[first] * x[second]
    products /= np.maximum(np.linalg.norm(products, axis=1, keepdims=True), 1e-300)
    left, alone = 1 - (products @ x.T) ** 2, 1 - (x @ x.T) ** 2
    exact = (left < 1e-4 * np.minimum(alone[first], alone[second])) & (np.minimum(alone[first], alone[second]) > 1e-12)
    return [(names[c], names[first[i]], names[second[i]]) for i, c in np.argwhere(exact).tolist()]

"""Two-stage least squares, as a change to the rows: endogenous columns give way to their first-stage fits.

What the instruments leave of them goes into the offset, so that residuals and predictions use the real columns.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from regreport.design.batches import OFFSET, SHIFT, Design
from regreport.design.encoding import ADJUSTMENT, Encoding
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.engine.triangle import Triangle
from regreport.errors import InputError
from regreport.wording import count, listed


@dataclass(frozen=True)
class FirstStage:
    # With the instruments, which come last.
    encoding: Encoding
    endogenous: Array
    instruments: Array
    # For each endogenous column, the multiples of all columns that give its first-stage residual.
    residuals: Array
    estimates: Array
    # The least F that any combination of them has (Cragg and Donald 1993).
    least_f: float

    def __call__(self, block: Block) -> Block:
        left = self.encoding.matrix(block) @ self.residuals
        adjustment = (
            block.columns[ADJUSTMENT].copy()
            if ADJUSTMENT in block.columns
            else np.zeros((len(block), self.encoding.width - 1))
        )
        adjustment[:, self.endogenous - 1] += left
        added = {key: block.columns.get(key, 0.0) + left @ self.estimates for key in (OFFSET, SHIFT)}
        return replace(block, columns={**block.columns, **added, ADJUSTMENT: adjustment})


def first_stage(
    design: Design, triangle: Triangle, endogenous: Collection[str], instruments: Collection[str], intercept: bool
) -> FirstStage:
    """`endogenous` names columns of the data, and `instruments` terms."""
    encoding, r = design.encoding, triangle.r
    given = encoding.columns((name for name in instruments if name in encoding.spans), False)
    model = triangle.solve(np.setdiff1d(encoding.columns(encoding.spans, intercept), given)).columns
    suspect = encoding.columns(
        (term.name for term in encoding.terms if encoding.sources(term) & set(endogenous)), False
    )
    inside, exogenous = np.intersect1d(suspect, model), np.setdiff1d(model, suspect)
    if not len(inside):
        raise InputError(f"The other terms already explain {listed(endogenous)}, so nothing is left to instrument.")
    known = triangle.solve(np.concatenate([exogenous, given])).columns
    outside, names = np.intersect1d(given, known), listed(encoding.names[j] for j in inside)
    if len(outside) < len(inside):
        idle = listed(encoding.names[j] for j in np.setdiff1d(given, outside))
        idle = idle and f", since the model's {'effects and ' * bool(encoding.absorbed)}terms already explain {idle}"
        raise InputError(
            f"{names} need{'s' * (len(inside) == 1)} at least {count(len(inside), 'instrument')}, and there "
            f"{'is' if len(outside) == 1 else 'are'} {len(outside)}{idle}. Name more with --instruments."
        )
    if (df := triangle.n - len(known) - encoding.absorbed) < len(inside) + 1:
        raise InputError("There are too few rows for so many instruments.")
    q, upper = np.linalg.qr(r[:, known])
    fits, residuals = q.T @ r[:, inside], np.zeros((encoding.width, len(inside)))
    residuals[known], residuals[inside] = -np.linalg.solve(upper, fits), np.eye(len(inside))
    added, left = fits[len(exogenous) :], r[:, :-1] @ residuals
    # The sines of the angles between the endogenous columns and their fits, once the other terms are taken out.
    whole = np.linalg.qr(np.vstack([added, left]), mode="r")
    least = np.linalg.svd(added @ np.linalg.inv(whole), compute_uv=False).min() ** 2
    if least < 1e-14:
        raise InputError(f"The instruments say nothing of {names}, so there is no estimate.")
    estimates = (
        np.linalg.lstsq(added / (scales := np.linalg.norm(added, axis=0)), (q.T @ r[:, -1])[len(exogenous) :])[0]
        / scales
    )
    return FirstStage(
        encoding, inside, outside, residuals, estimates, least / max(1 - least, 1e-16) * df / len(outside)
    )

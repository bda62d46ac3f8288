"""What leaving rows out does to the coefficients, and which such changes matter."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from regreport.data.design import Batch
from regreport.data.summaries import Array
from regreport.data.table import Block
from regreport.models.fitted import Fitted
from regreport.models.inference import two_sided
from regreport.models.residuals import COOK, LEVERAGE, RESIDUAL, Residuals

ChangeKind = Literal["sign", "significance", "size"]


@dataclass(frozen=True)
class Slopes:
    """Estimates and standard errors for every column of an encoding, and the tests' degrees of freedom."""

    estimate: Array
    std_error: Array
    df: int | None

    @property
    def p_value(self) -> Array:
        return two_sided(self.estimate / self.std_error, self.df)


def material_changes(before: Slopes, after: Slopes, alpha: float) -> dict[int, ChangeKind]:
    """The slopes whose story changes. A p-value that is merely nudged across alpha does not count."""
    was, now = before.p_value < alpha, after.p_value < alpha
    moved = np.abs(after.estimate - before.estimate)
    errors_moved = moved / np.fmin(before.std_error, after.std_error)
    jump = np.abs(after.estimate / after.std_error - before.estimate / before.std_error)
    kinds: dict[ChangeKind, Array] = {
        "size": (was | now) & (errors_moved >= 2) & (moved >= np.fmax(abs(before.estimate), abs(after.estimate)) / 4),
        "significance": (was != now) & (jump >= 1.5),
        "sign": (was | now) & (before.estimate * after.estimate < 0),
    }
    found = {int(j): kind for kind, flags in kinds.items() for j in np.flatnonzero(flags) if j}
    return dict(sorted(found.items(), key=lambda item: -np.nan_to_num(jump[item[0]])))


@dataclass(frozen=True)
class Deletion:
    """One row left out: exact for a linear fit, and one Newton step for a logistic one."""

    row: Block
    leverage: float
    studentized: float
    cooks_d: float
    # The share of the squared errors that goes with the row.
    error_share: float
    after: Slopes


def classical_slopes(fit: Fitted) -> Slopes:
    errors = np.sqrt(fit.dispersion) * np.linalg.norm(fit.solution.root, axis=1)
    return Slopes(fit.beta, errors, fit.df_resid if fit.linear else None)


def deletions(fit: Fitted, standouts: Block) -> list[Deletion]:
    """Each standout's effect, largest Cook's distance first."""
    block = standouts[np.lexsort((standouts.rows, -standouts.columns[COOK]))]
    block = block.where(block.columns[LEVERAGE] < 1)
    if not len(block) or fit.perfect or fit.df_resid < 2:
        return []
    rows = Residuals.of(fit)(Batch(fit.encoding.matrix(block), block))
    pulls = fit.basis.full(rows.q) @ fit.basis.root.T
    variances, sigma = (fit.solution.root**2).sum(axis=1), np.sqrt(fit.dispersion)
    found = []
    for i, pull in enumerate(pulls):
        leverage, error = block.columns[LEVERAGE][i], block.columns[RESIDUAL][i]
        squared = error**2 / (1 - leverage)
        ratio = np.sqrt(max(fit.df_resid - squared, 1e-14) / (fit.df_resid - 1)) if fit.linear else 1.0
        after = Slopes(
            fit.beta - pull * sigma * error / (1 - leverage),
            sigma * ratio * np.sqrt(variances + pull**2 / (1 - leverage)),
            fit.df_resid - 1 if fit.linear else None,
        )
        if fit.linear:
            size = np.sqrt(squared) / ratio
        else:
            weights = 1.0 if rows.batch.weights is None else rows.batch.weights[i]
            size = np.sqrt(2 * weights * fit.family.losses(rows.batch.y[i], rows.eta[i]) + leverage * squared)
        share = squared / fit.df_resid if fit.linear else 0.0
        found.append(Deletion(block[i : i + 1], leverage, np.sign(error) * size, block.columns[COOK][i], share, after))
    return found


def outlier_p(fit: Fitted, deletion: Deletion) -> float:
    """The chance that the most extreme of n well-behaved rows is this far out."""
    return float(fit.n * two_sided(np.array(deletion.studentized), deletion.after.df))

"""What leaving rows out does to the coefficients, and which such changes matter."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from regreport.design.batches import SAMPLING
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.estimators.fit import Fit
from regreport.inference.residuals import COOK, LEVERAGE, RESIDUAL, Residuals, Rows
from regreport.inference.tests import two_sided

ChangeKind = Literal["sign", "significance", "size"]
_STANDOUTS = 30


@dataclass(frozen=True)
class Standouts:
    """The rows with the largest Cook's distance, leverage or residual."""

    parts: tuple[Block, ...]

    @staticmethod
    def of(rows: Rows) -> "Standouts":
        return Standouts((_top_rows(rows.block()),))

    def __add__(self, other: "Standouts") -> "Standouts":
        merged = Standouts(self.parts + other.parts)
        return Standouts((merged.block(),)) if len(merged.parts) > 32 else merged

    def block(self) -> Block:
        return _top_rows(Block.joined(self.parts))


def _top_rows(block: Block) -> Block:
    # The copies that a frequency makes stand side by side.
    block = block.where(np.diff(block.rows, prepend=-1) != 0)
    if len(block) <= _STANDOUTS:
        return block
    keys = (block.columns[COOK], block.columns[LEVERAGE], np.abs(block.columns[RESIDUAL]))
    return block[np.unique([np.argpartition(key, -_STANDOUTS)[-_STANDOUTS:] for key in keys])]


@dataclass(frozen=True)
class Slopes:
    """Estimates and standard errors for every column of an encoding, and the tests' degrees of freedom."""

    estimate: Array
    std_error: Array
    df: Array | int | None

    @property
    def p_value(self) -> Array:
        return two_sided(self.estimate / self.std_error, self.df)


def material_changes(before: Slopes, after: Slopes, alpha: float, slopes: Array) -> dict[int, ChangeKind]:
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
    found = {int(j): kind for kind, flags in kinds.items() for j in slopes[flags[slopes]]}
    return dict(sorted(found.items(), key=lambda item: -np.nan_to_num(jump[item[0]])))


@dataclass(frozen=True)
class Deletion:
    """One row left out: exact for least squares, and else one Newton step (Pregibon 1981)."""

    row: Block
    leverage: float
    studentized: float
    cooks_d: float
    # The share of the squared errors that goes with the row.
    error_share: float
    after: Slopes


def classical_slopes(fit: Fit) -> Slopes:
    errors = np.sqrt(fit.dispersion * fit.overdispersion) * fit.unit_errors
    return Slopes(fit.own_units(fit.params), errors, fit.df)


def deletions(fit: Fit, standouts: Block) -> list[Deletion]:
    """Each standout's effect, largest Cook's distance first."""
    standouts = standouts[np.unique(standouts.rows, return_index=True)[1]]
    block = standouts[np.lexsort((standouts.rows, -standouts.columns[COOK]))]
    block = block.where(block.columns[LEVERAGE] < 1)
    if not len(block) or fit.perfect or fit.df_resid < 2:
        return []
    rows = Residuals.of(fit).on(block)
    pulls = fit.own_units(fit.orthonormal.root_times(rows.q.full().T)).T
    # Counts that vary more than Poisson's are judged by their own spread, as in a quasi-Poisson fit.
    before, sigma = classical_slopes(fit), np.sqrt(fit.dispersion * fit.overdispersion)
    variances = (before.std_error / sigma) ** 2
    deviances, found = rows.batch.weights_or_ones * fit.family.deviances(rows.batch.y, rows.eta), []
    for i, pull in enumerate(pulls):
        leverage, error = block.columns[LEVERAGE][i], block.columns[RESIDUAL][i] / np.sqrt(fit.overdispersion)
        squared = error**2 / (1 - leverage)
        ratio = np.sqrt(max(fit.df_resid - squared, 1e-14) / (fit.df_resid - 1))
        # One row can cause all of the overdispersion that it is then judged by.
        ratio = ratio if fit.df else max(ratio, fit.overdispersion**-0.5) if fit.overdispersion > 1 else 1.0
        after = Slopes(
            before.estimate - pull * sigma * error / (1 - leverage),
            sigma * ratio * np.sqrt(variances + pull**2 / (1 - leverage)),
            fit.df and fit.df - 1,
        )
        # As in R's rstudent, which for a GLM follows Williams (1987).
        size = (
            np.sqrt(squared) / ratio
            if fit.family.least_squares
            else np.sqrt(deviances[i] / sigma**2 + leverage * squared) / (1.0 if fit.df else ratio)
        )
        size /= np.sqrt(block.columns[SAMPLING][i]) if SAMPLING in block.columns else 1
        share = squared / fit.df_resid if fit.family.least_squares else 0.0
        found.append(
            Deletion(
                block[i : i + 1],
                leverage,
                np.sign(error) * size,
                block.columns[COOK][i] / fit.overdispersion,
                share,
                after,
            )
        )
    return found


def outlier_p(fit: Fit, deletion: Deletion) -> float:
    """The chance that the most extreme of n well-behaved rows is this far out."""
    return float(fit.n * two_sided(np.array(deletion.studentized), deletion.after.df))

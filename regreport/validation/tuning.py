"""Choosing one candidate of a method's path, from the training and validation rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regreport.engine.summaries import Array, total
from regreport.errors import InputError
from regreport.estimators.methods import Method, Path
from regreport.validation.folds import Folds, Losses
from regreport.validation.splits import TRAIN, VALIDATION, Split


@dataclass(frozen=True)
class Curve:
    """Each candidate's mean held-out loss, and the standard error of its difference from the best one's."""

    means: Array
    errors: Array
    source: str


@dataclass(frozen=True)
class Tuned:
    path: Path
    chosen: int
    rule: str
    curve: Curve | None
    converged: bool

    @property
    def params(self) -> Array:
        return self.path.params[:, self.chosen]

    @property
    def terms(self) -> tuple[str, ...]:
        return self.path.terms[self.chosen]


def tune(method: Method, folds: Folds, split: Split, rule: str, exact: bool = False) -> Tuned:
    """`exact` is for a model whose coefficients are reported; scoring needs less precision."""
    trainer = folds.trainer(split.roles == TRAIN)
    path = method.path(trainer)
    curve, chosen = None, len(path) - 1
    if rule != "last" and len(path) > 1:
        curve = held_out_curve(method, folds, split, path)
        if curve is None:
            raise InputError("There are too few rows to tune on. Give --lambda or --choose last, or use more rows.")
        chosen = _choice(curve, path, rule)
    path = method.refined(trainer, path, chosen) if exact else path
    return Tuned(path, chosen, rule, curve, trainer.converged)


def held_out_curve(method: Method, folds: Folds, split: Split, path: Path) -> Curve | None:
    if split.has(VALIDATION):
        (losses,) = folds.mean_losses([split], VALIDATION, [path.params], paired=True)
        if losses:
            return _paired_rows(losses)
    inner = folds.inner_splits(split.roles == TRAIN)
    family = folds.trainer(split.roles == TRAIN).family
    paths = [method.path(folds.trainer(each.roles == TRAIN, family), like=path) for each in inner]
    return folded_curve(folds, inner, VALIDATION, paths, len(path))


def folded_curve(folds: Folds, splits: Sequence[Split], role: int, paths: Sequence[Path], length: int) -> Curve | None:
    """Candidates are matched by their step. A path that ends early stays at its last model."""
    candidates = [path.params[:, np.minimum(np.arange(length), len(path) - 1)] for path in paths]
    losses = [each for each in folds.mean_losses(splits, role, candidates, paired=False) if each]
    if not losses:
        return None
    means = total(losses).means
    by_fold, weights = np.array([each.means for each in losses]), [each.weight for each in losses]
    gaps = by_fold - by_fold[:, [means.argmin()]]
    variances = np.average((gaps - (means - means.min())) ** 2, axis=0, weights=weights) / max(len(losses) - 1, 1)
    return Curve(means, np.sqrt(variances), f"{len(losses)}-fold cross-validation")


def _paired_rows(losses: Losses) -> Curve:
    assert losses.products is not None
    best, products = losses.sums.argmin(), losses.products
    squares = np.diag(products) - 2 * products[best] + products[best, best]
    spread = np.maximum(squares - (losses.sums - losses.sums[best]) ** 2 / losses.n, 0)
    return Curve(losses.means, np.sqrt(spread * losses.n / max(losses.n - 1, 1)) / losses.weight, "validation rows")


def _choice(curve: Curve, path: Path, rule: str) -> int:
    # The allowance lets a simpler model win a tie that only rounding breaks.
    slack = (curve.errors if rule == "simplest" else 0) + 1e-12 * curve.means.min() + 1e-20 * curve.means.max()
    # Where an overflow leaves none to compare, the simplest wins.
    good = np.flatnonzero(curve.means <= curve.means.min() + slack).tolist() or range(len(path))
    return int(min(good, key=lambda i: (path.complexity[i], curve.means[i])))

"""Every method gives a path of candidate models: one for a plain fit, one for each step or lambda otherwise."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from regreport.data.summaries import Array
from regreport.models.absolute import least_absolute
from regreport.models.selection import select
from regreport.models.training import Trainer
from regreport.options import PENALTIES, SELECTIONS, Analysis
from regreport.results.report import Step


@dataclass(frozen=True)
class Path:
    # One column of weights for each candidate.
    betas: Array
    # Lower is simpler.
    complexity: Array
    terms: tuple[tuple[str, ...], ...]
    steps: tuple[Step, ...] = ()
    lambdas: Array | None = None

    def __len__(self) -> int:
        return len(self.complexity)


@dataclass(frozen=True)
class Method:
    options: Analysis
    keep: Collection[str] = ()

    @property
    def has_choices(self) -> bool:
        return self.options.method in SELECTIONS or (self.options.method in PENALTIES and self.options.lambda_ is None)

    @property
    def l1_ratio(self) -> float | None:
        return {"ridge": 0.0, "lasso": 1.0, "elastic-net": self.options.l1_ratio}.get(self.options.method)

    def rule(self, has_validation_part: bool) -> str:
        tuned = has_validation_part or self.options.method in PENALTIES
        return (self.options.choose or ("simplest" if tuned else "last")) if self.has_choices else "last"

    def path(self, trainer: Trainer, like: Path | None = None) -> Path:
        """`like` lends its lambdas, so that paths on different rows can be compared."""
        return METHODS[self.options.method](self, trainer, like)

    def refined(self, trainer: Trainer, path: Path, chosen: int) -> Path:
        """The path with its chosen candidate solved to full precision."""
        if path.lambdas is None or len(path) == 1:
            return path
        betas, penalty = path.betas.copy(), trainer.penalty(self.l1_ratio or 0.0)
        betas[:, [chosen]] = trainer.penalised(penalty, path.lambdas[[chosen]], exact=True, start=betas[:, chosen])
        return _with_kept_terms(replace(path, betas=betas), trainer)


def _single(beta: Array, trainer: Trainer) -> Path:
    return Path(beta[:, None], np.zeros(1), (tuple(trainer.design.encoding.spans),))


def _selected(method: Method, trainer: Trainer, like: Path | None) -> Path:
    terms, steps = select(trainer, method.options, method.keep)
    betas = np.array([trainer.fit(trainer.columns(names)) for names in terms]).T
    return Path(betas, np.count_nonzero(betas[1:], axis=0) + trainer.intercept, tuple(terms), tuple(steps))


def _penalised(method: Method, trainer: Trainer, like: Path | None) -> Path:
    penalty = trainer.penalty(method.l1_ratio or 0.0)
    if method.options.lambda_ is not None:
        lambdas = np.array([method.options.lambda_])
    else:
        lambdas = penalty.grid(trainer.null_gradient) if like is None or like.lambdas is None else like.lambdas
    betas = trainer.penalised(penalty, lambdas, exact=len(lambdas) == 1)
    path = Path(betas, np.arange(len(lambdas)), (), lambdas=lambdas)
    return path if like else _with_kept_terms(path, trainer)


def _with_kept_terms(path: Path, trainer: Trainer) -> Path:
    term_of = trainer.design.encoding.term_of
    kept = (tuple(dict.fromkeys(term_of[j + 1] for j in np.flatnonzero(beta[1:]))) for beta in path.betas.T)
    return replace(path, terms=tuple(kept))


METHODS: dict[str, Callable[[Method, Trainer, Path | None], Path]] = {
    "plain": lambda _, trainer, __: _single(trainer.fit(trainer.all_columns), trainer),
    **dict.fromkeys(SELECTIONS, _selected),
    **dict.fromkeys(PENALTIES, _penalised),
    "mae": lambda _, trainer, __: _single(least_absolute(trainer, relative=False), trainer),
    "mape": lambda _, trainer, __: _single(least_absolute(trainer, relative=True), trainer),
}

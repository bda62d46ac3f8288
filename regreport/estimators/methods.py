"""Every method gives a path of candidate models: one for a plain fit, one for each step or lambda otherwise."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from regreport.engine.summaries import Array
from regreport.estimators import METHODS, Traits
from regreport.estimators.absolute import least_absolute
from regreport.estimators.resistant import resistant_fit
from regreport.estimators.selection import select
from regreport.estimators.training import Trainer
from regreport.options import Options
from regreport.results.report import Step


@dataclass(frozen=True)
class Path:
    # One column of parameters for each candidate.
    params: Array
    # Lower is simpler.
    complexity: Array
    terms: tuple[tuple[str, ...], ...]
    steps: tuple[Step, ...] = ()
    lambdas: Array | None = None

    def __len__(self) -> int:
        return len(self.complexity)


@dataclass(frozen=True)
class Method:
    options: Options
    keep: Collection[str] = ()

    @property
    def traits(self) -> Traits:
        return METHODS[self.options.method]

    @property
    def has_choices(self) -> bool:
        return self.traits.selects or (self.traits.penalises and self.options.lambda_ is None)

    @property
    def l1_ratio(self) -> float | None:
        return self.options.l1_ratio if "l1_ratio" in self.traits.options else self.traits.l1_ratio

    def rule(self, has_validation_part: bool) -> str:
        tuned = has_validation_part or self.traits.penalises
        return (self.options.choose or ("simplest" if tuned else "last")) if self.has_choices else "last"

    def path(self, trainer: Trainer, like: Path | None = None) -> Path:
        """`like` lends its lambdas, so that paths on different rows can be compared."""
        if self.traits.selects:
            return _selected(self, trainer)
        if self.traits.penalises:
            return _penalised(self, trainer, like)
        if self.traits.absolute_loss:
            return _single(least_absolute(trainer, self.traits.relative), trainer)
        if self.traits.resists:
            return _single(resistant_fit(trainer)[0], trainer)
        return _single(trainer.fit(trainer.all_columns), trainer)

    def refined(self, trainer: Trainer, path: Path, chosen: int) -> Path:
        """The path with its chosen candidate solved to full precision."""
        if path.lambdas is None or len(path) == 1:
            return path
        params, penalty = path.params.copy(), trainer.penalty(self.l1_ratio or 0.0)
        params[:, [chosen]] = trainer.penalised(penalty, path.lambdas[[chosen]], exact=True, start=params[:, chosen])
        return _with_kept_terms(replace(path, params=params), trainer)


def _single(params: Array, trainer: Trainer) -> Path:
    return Path(params[:, None], np.zeros(1), (tuple(trainer.design.encoding.spans),))


def _selected(method: Method, trainer: Trainer) -> Path:
    terms, steps = select(trainer, method.options, method.keep, method.traits.adds, method.traits.removes)
    params = np.array([trainer.fit(trainer.columns(names)) for names in terms]).T
    slopes = trainer.parameters.column_of > 0
    return Path(
        params,
        np.count_nonzero(params[slopes], axis=0) + trainer.intercept * np.count_nonzero(~slopes),
        tuple(terms),
        tuple(steps),
    )


def _penalised(method: Method, trainer: Trainer, like: Path | None) -> Path:
    penalty = trainer.penalty(method.l1_ratio or 0.0)
    if method.options.lambda_ is not None:
        lambdas = np.array([method.options.lambda_])
    else:
        lambdas = penalty.grid(trainer.null_gradient) if like is None or like.lambdas is None else like.lambdas
    params = trainer.penalised(penalty, lambdas, exact=len(lambdas) == 1)
    path = Path(params, np.arange(len(lambdas)), (), lambdas=lambdas)
    return path if like else _with_kept_terms(path, trainer)


def _with_kept_terms(path: Path, trainer: Trainer) -> Path:
    term_of = trainer.design.encoding.term_of
    kept = (tuple(dict.fromkeys(term_of[j + 1] for j in np.flatnonzero(each[1:]))) for each in path.params.T)
    return replace(path, terms=tuple(kept))

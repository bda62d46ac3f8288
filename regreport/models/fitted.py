"""An unpenalised fit of either family, in the one form that inference and the checks need."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regreport.data.design import Batch, Design
from regreport.data.encoding import Encoding
from regreport.data.summaries import Array
from regreport.models.basis import Basis
from regreport.models.factor import Factor, Reduction, Solution, solve_upper
from regreport.models.families import Family
from regreport.models.logistic import LogisticTrainer
from regreport.models.training import Trainer

_REFINED_CELLS = 100_000


@dataclass(frozen=True)
class Fitted:
    family: Family
    trainer: Trainer
    beta: Array
    # The least-squares problem at the estimates. For a logistic fit it is the reweighted one.
    solution: Solution
    deviance: float
    firth: bool = False

    @property
    def design(self) -> Design:
        return self.trainer.design

    @property
    def encoding(self) -> Encoding:
        return self.trainer.design.encoding

    @property
    def n(self) -> int:
        return self.trainer.factor.n

    @property
    def df_resid(self) -> int:
        return self.n - self.solution.rank

    @property
    def linear(self) -> bool:
        return self.family.name == "linear"

    @property
    def perfect(self) -> bool:
        return self.linear and self.deviance <= self.trainer.factor.noise

    @property
    def dispersion(self) -> float:
        """The variance of a Pearson residual."""
        return 1.0 if not self.linear else 0.0 if self.perfect else self.deviance / self.df_resid

    @cached_property
    def basis(self) -> Basis:
        return Basis.of(self.solution, self.encoding)

    def term_columns(self, term: str) -> Array:
        """The term's columns that are not aliased."""
        span, columns = self.encoding.spans[term], self.solution.columns
        return columns[np.searchsorted(columns, span.start) : np.searchsorted(columns, span.stop)]


def reduced(design: Design, offset: float) -> Factor:
    def reduce(batch: Batch) -> Reduction:
        return Reduction.of(batch.x, batch.y - offset, batch.weights)

    return design.summarise(reduce).factor(design.encoding.centre, offset)


def _refined(solution: Solution, design: Design) -> Solution:
    """One correction in extended precision, where it is cheap. It gains a digit on NIST's Wampler5."""
    beta = solution.beta
    if solution.factor.n * len(beta) > _REFINED_CELLS:
        return solution

    def pull(batch: Batch) -> Array:
        x = batch.x.full().astype(np.longdouble)
        left: Array = ((batch.y - x @ beta) * (1 if batch.weights is None else batch.weights)) @ x
        return left

    left = design.summarise(pull)[solution.columns].astype(float)
    return replace(solution, qty=solution.qty + solve_upper(solution.r, left, transposed=True))


def fit_model(family: Family, trainer: Trainer) -> Fitted:
    solution = trainer.factor.solve(trainer.all_columns)
    if not isinstance(trainer, LogisticTrainer):
        solution = _refined(solution, trainer.design)
        return Fitted(family, trainer, solution.beta, solution, solution.sse)
    estimate = trainer.estimate(solution.columns)
    return Fitted(family, trainer, estimate.beta, estimate.solution, estimate.deviance, estimate.firth)

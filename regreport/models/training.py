"""What selection, penalties and validation need of a family, and how the linear family supplies it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from regreport.data.design import Design
from regreport.data.summaries import Array
from regreport.models.factor import Factor, Solution, triangle
from regreport.models.penalties import Penalty


@dataclass(frozen=True)
class Score:
    """How well a set of columns fits: the sum of squared errors or the deviance, and the columns that count."""

    deviance: float
    rank: int


class Trainer(ABC):
    """One set of training rows."""

    def __init__(self, design: Design, factor: Factor, intercept: bool) -> None:
        self.design, self.factor, self.intercept = design, factor, intercept

    def columns(self, terms: Sequence[str]) -> Array:
        return self.design.encoding.columns(terms, self.intercept)

    @property
    def all_columns(self) -> Array:
        return self.columns(list(self.design.encoding.spans))

    @abstractmethod
    def fit(self, columns: Array) -> Array:
        """The weights of the unpenalised fit."""

    @abstractmethod
    def scores(self, current: Array, changes: Sequence[range]) -> list[Score]:
        """The score of the current columns, then that after adding or dropping each span of columns."""

    @abstractmethod
    def test(self, smaller: Score, larger: Score) -> tuple[float, float]:
        """The statistic and p-value for the columns that the larger model adds."""

    @abstractmethod
    def misfit(self, score: Score) -> float:
        """Minus twice the log-likelihood, up to a constant."""

    @abstractmethod
    def deviance_of(self, betas: Array) -> Array:
        """The sum of squared errors, or the deviance, of each column of weights."""

    @abstractmethod
    def penalty(self, l1_ratio: float) -> Penalty: ...

    @abstractmethod
    def penalised(self, penalty: Penalty, strengths: Array, exact: bool, start: Array | None = None) -> Array:
        """One column of weights for each lambda."""

    @property
    @abstractmethod
    def null_gradient(self) -> Array:
        """X'(y - fit) for the model with no predictors."""


def changed(current: Array, span: range) -> Array:
    return np.setxor1d(current, span)


class LinearTrainer(Trainer):
    """Works on the factor alone, so nothing here costs more for more rows."""

    def fit(self, columns: Array) -> Array:
        return self.factor.solve(columns).beta

    def scores(self, current: Array, changes: Sequence[range]) -> list[Score]:
        solution, present = self.factor.solve(current), set(current.tolist())
        adds = [span for span in changes if span.start not in present]
        found = dict(zip(adds, self._after_adding(solution, adds), strict=True))
        for span in changes:
            if span in found:
                continue
            if solution.rank == len(current):
                lost = explained(solution.root[span.start : span.stop], solution.beta[span.start : span.stop])
                found[span] = Score(solution.sse + lost, solution.rank - len(span))
            else:
                # An aliased column may take the dropped one's place.
                smaller = self.factor.solve(changed(current, span))
                found[span] = Score(smaller.sse, smaller.rank)
        scores = [Score(solution.sse, solution.rank), *(found[span] for span in changes)]
        return [Score(max(score.deviance, self.factor.noise), score.rank) for score in scores]

    def _after_adding(self, solution: Solution, spans: Sequence[range]) -> list[Score]:
        if not spans:
            return []
        basis = np.linalg.qr(self.factor.r[:, solution.columns])[0]
        left = self.factor.r - basis @ (basis.T @ self.factor.r)
        errors, lengths, negligible = left[:, -1], np.linalg.norm(left, axis=0), self.factor.negligible
        after_one = ((errors[:, None] - left * (errors @ left / lengths**2)) ** 2).sum(axis=0)
        scores = []
        for span in spans:
            if len(span) == 1:
                counts = bool(lengths[span.start] > negligible[span.start])
                scores.append(Score(after_one[span.start] if counts else solution.sse, solution.rank + counts))
            elif (
                len(r := triangle(left[:, [*span, -1]])) > len(span) and (abs(np.diag(r))[:-1] > negligible[span]).all()
            ):
                scores.append(Score(r[-1, -1] ** 2, solution.rank + len(span)))
            else:
                larger = self.factor.solve(np.array([*solution.columns, *span]))
                scores.append(Score(larger.sse, larger.rank))
        return scores

    def test(self, smaller: Score, larger: Score) -> tuple[float, float]:
        df, df_resid = larger.rank - smaller.rank, self.factor.n - larger.rank
        statistic = max(smaller.deviance - larger.deviance, 0) / df / (larger.deviance / df_resid)
        return statistic, float(special.fdtrc(df, df_resid, statistic))

    def misfit(self, score: Score) -> float:
        return float(self.factor.n * np.log(score.deviance / self.factor.n))

    def deviance_of(self, betas: Array) -> Array:
        return self.factor.squared_errors(betas)

    def penalty(self, l1_ratio: float) -> Penalty:
        response = self.factor.r[int(self.intercept) :, -1]
        return Penalty(self.factor, self.intercept, l1_ratio, np.sqrt(response @ response / self.factor.weight) or 1.0)

    def penalised(self, penalty: Penalty, strengths: Array, exact: bool, start: Array | None = None) -> Array:
        betas = penalty.minimise(self.factor.r[:, :-1], self.factor.r[:, -1], strengths, exact, start)
        betas[0] += self.factor.offset
        return betas

    @property
    def null_gradient(self) -> Array:
        rows = self.factor.r[int(self.intercept) :]
        gradient: Array = rows[:, :-1].T @ rows[:, -1]
        return gradient


def explained(root: Array, beta: Array) -> float:
    """b'V⁻¹b for V = root @ root.T, without squaring the condition number. NaN if V is singular."""
    if len(beta) < 2:
        return float(beta @ beta / (root**2).sum()) if len(beta) else 0.0
    lengths = np.linalg.norm(root, axis=1)
    r = triangle(root.T / lengths)
    if len(r) < len(beta) or not np.abs(np.diag(r)).min() > 1e-12:
        return np.nan
    return float((np.linalg.solve(r.T, beta / lengths) ** 2).sum())

"""Logistic regression: maximum likelihood, and Firth's estimates where the data are separated."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import special

from regreport.data.design import Batch, Design
from regreport.data.summaries import Array
from regreport.models.basis import Basis
from regreport.models.descent import Likelihood, Point, Search, cholesky, descend, on_columns
from regreport.models.factor import Factor, Reduction, Solution, solve_upper
from regreport.models.penalties import Penalty
from regreport.models.separation import is_separated
from regreport.models.training import Score, Trainer, changed

# Under separation some log-odds grow without bound, and they are well past this when the search stops.
_SUSPECT_LOG_ODDS = 12.0


def variance_and_error(batch: Batch, eta: Array) -> tuple[Array, Array]:
    """p(1 - p) and y - p, accurate in the far tails."""
    signs = 2 * batch.y - 1
    odds = np.exp(np.clip(-signs * eta, -300, 300))
    missed = odds / (1 + odds)
    return missed / (1 + odds), signs * missed


def row_deviances(y: Array, eta: Array) -> Array:
    against = (1 - 2 * y) * eta
    deviances: Array = 2 * (np.log1p(np.exp(-np.abs(against))) + np.maximum(against, 0))
    return deviances


@dataclass(frozen=True)
class Estimate:
    """Final weights, and the reweighted least-squares problem that gives their covariance."""

    beta: Array
    solution: Solution
    deviance: float
    firth: bool


class LogisticTrainer(Trainer):
    def __init__(self, design: Design, factor: Factor, intercept: bool) -> None:
        super().__init__(design, factor, intercept)
        self._maxima: dict[bytes, Point] = {}
        self._latest: Point | None = None

    @cached_property
    def rows(self) -> Design:
        return self.design.for_many_passes(self.factor.n)

    @cached_property
    def null(self) -> Point:
        """The model with no predictors gives every row one weight, so the unweighted factor describes it."""
        x, y, weight = self.factor.r[:, :-1], self.factor.r[:, -1], self.factor.weight
        rate = self.factor.means[-1]
        p = np.clip(rate, 1e-9, 1 - 1e-9) if self.intercept else 0.5
        beta = np.zeros(x.shape[1])
        beta[0] = special.logit(p)
        deviance = -2 * weight * (rate * np.log(p) + (1 - rate) * np.log1p(-p))
        return Point(beta, deviance, x.T @ (y - p * x[:, 0]), p * (1 - p) * (x.T @ x))

    def maximum(self, columns: Array) -> Point:
        if (key := columns.tobytes()) not in self._maxima:
            enough = 1e-16 * self.factor.weight
            search = Search(on_columns(columns), self._latest or self.null, self.null, lambda _: min(enough, 1e-10))
            (self._maxima[key],) = descend(self.rows, [search])
        self._latest = self._maxima[key]
        return self._latest

    def deviances(self, around: Array, subsets: Sequence[Array]) -> list[float]:
        """The least deviance on each subset, exact enough to give its distance from `around` to seven digits."""
        near = self.maximum(around)

        def enough(deviance: float) -> float:
            return 1e-7 * abs(deviance - near.deviance) + 1e-10

        deviances: list[float] = []
        # Each search holds a curvature matrix.
        group = max(1, min(64, 10_000_000 // len(near.beta) ** 2))
        for start in range(0, len(subsets), group):
            searches = [
                Search(on_columns(columns), near, self.null, enough) for columns in subsets[start : start + group]
            ]
            deviances += [point.deviance for point in descend(self.rows, searches)]
        return deviances

    def separated(self, columns: Array) -> bool:
        return self.maximum(columns).extreme > _SUSPECT_LOG_ODDS and is_separated(self.rows, self.factor, columns)

    def fit(self, columns: Array) -> Array:
        columns = self.factor.solve(columns).columns
        return self._firth(columns).beta if self.separated(columns) else self.maximum(columns).beta

    def estimate(self, columns: Array) -> Estimate:
        if self.separated(columns):
            return self._firth(columns)
        beta = self.maximum(columns).beta
        for _ in range(20):
            solution, deviance = self._reweighted(beta, columns)
            beta = beta + solution.beta
            if solution.qty @ solution.qty < 1e-15 * self.factor.weight:
                break
        return Estimate(beta, solution, deviance, firth=False)

    def _reweighted(self, beta: Array, columns: Array, basis: Basis | None = None) -> tuple[Solution, float]:
        """Newton's step as a least-squares fit. With a basis for the leverages, the step is Firth's."""

        def reduce(batch: Batch) -> tuple[Reduction, float]:
            eta = batch.x @ beta
            variance, error = variance_and_error(batch, eta)
            prior = np.ones(len(batch)) if batch.weights is None else batch.weights
            weights, score = prior * variance, prior * error
            if basis:
                # Each row counts half its leverage more for either outcome.
                q = basis.rows(batch.x, np.sqrt(weights))
                leverage = basis.inner(q, q)
                weights, score = weights + leverage * variance, score + leverage * (0.5 - batch.y + error)
            return Reduction.of(batch.x, score / weights, weights), float(prior @ row_deviances(batch.y, eta))

        reduction, deviance = self.rows.summarise(reduce)
        return reduction.factor(self.factor.centre).solve(columns), deviance

    def _firth(self, columns: Array) -> Estimate:
        beta = np.zeros(len(self.factor.centre))
        solution, deviance = self._reweighted(beta, columns)
        for _ in range(200):
            newton, _ = self._reweighted(beta, columns, Basis.of(solution, self.design.encoding))
            cost = deviance / 2 - np.log(np.abs(np.diag(solution.r))).sum()
            for halvings in range(20):
                trial = beta + newton.beta / 2**halvings
                solution, deviance = self._reweighted(trial, columns)
                penalised = deviance / 2 - np.log(np.abs(np.diag(solution.r))).sum()
                if solution.rank == len(columns) and penalised <= cost + 1e-11 * (1 + abs(cost)):
                    break
            beta = trial
            if newton.qty @ newton.qty < 1e-16:
                break
        return Estimate(beta, solution, deviance, firth=True)

    def scores(self, current: Array, changes: Sequence[range]) -> list[Score]:
        around = self.factor.solve(current).columns
        subsets = [self.factor.solve(changed(current, span)).columns for span in changes]
        deviances = [self.maximum(around).deviance, *self.deviances(around, subsets)]
        return [Score(deviance, len(columns)) for deviance, columns in zip(deviances, [around, *subsets], strict=True)]

    def test(self, smaller: Score, larger: Score) -> tuple[float, float]:
        statistic = max(smaller.deviance - larger.deviance, 0.0)
        return statistic, float(special.chdtrc(larger.rank - smaller.rank, statistic))

    def misfit(self, score: Score) -> float:
        return score.deviance

    def deviance_of(self, betas: Array) -> Array:
        return self.rows.summarise(Likelihood(betas, ()))[0]

    def penalty(self, l1_ratio: float) -> Penalty:
        return Penalty(self.factor, self.intercept, l1_ratio, 1.0)

    def penalised(self, penalty: Penalty, strengths: Array, exact: bool, start: Array | None = None) -> Array:
        def propose(strength: float, point: Point) -> Array:
            root = cholesky(point.curvature)
            y = root @ point.beta + solve_upper(root, point.gradient, transposed=True)
            return penalty.minimise(root, y, np.array([strength]), exact, point.beta)[:, 0]

        enough = (1e-16 if exact else 1e-5) * self.factor.weight
        points = [self.null]
        for strength in strengths.tolist():
            size = partial(penalty.size, strength=strength)
            search = Search(partial(propose, strength), points[-1], points[-1], lambda _: enough, size)
            points += descend(self.rows, [search])
        return np.array([point.beta for point in points[1:]]).T

    @property
    def null_gradient(self) -> Array:
        return self.null.gradient

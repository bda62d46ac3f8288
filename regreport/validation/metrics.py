"""Prediction errors as mergeable sums. Each holds several models at once, one for each row of predictions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from regreport.design.batches import Batch
from regreport.engine.summaries import Additive, Array, Tally
from regreport.estimators.frame import ModelFrame
from regreport.families.base import Family
from regreport.families.parameters import Parameters
from regreport.results.report import Confusion, Cutoff, Metrics

# Beyond this many rows, linear predictors are rounded so that ranking them takes flat memory. AUC moves by about 1e-7.
EXACT_RANK_ROWS = 200_000
# Where a baseline is scored beside the models, it comes last.
BASELINE = -1
_THRESHOLDS = (0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, *(i / 10 for i in range(1, 10)), 0.95, 0.98, 0.99)


@dataclass(frozen=True)
class Worst:
    """Each model's largest loss on one row, and that row."""

    loss: Array
    row: Array

    @staticmethod
    def of(losses: Array, rows: Array) -> "Worst":
        at = losses.argmax(axis=1)
        return Worst(losses[np.arange(len(losses)), at], rows[at])

    def __add__(self, other: "Worst") -> "Worst":
        return Worst(np.maximum(self.loss, other.loss), np.where(other.loss > self.loss, other.row, self.row))


@dataclass(frozen=True)
class Errors(Additive, ABC):
    n: int
    weight: float
    loss: Array
    worst: Worst

    @abstractmethod
    def metrics(self, model: int = 0) -> Metrics: ...

    def of_split(self, split: int) -> Self:
        """The same errors, marked so that they can be pooled with those of other splits."""
        return self


@dataclass(frozen=True)
class NumberErrors(Errors):
    # The loss is the deviance, unless that is the sum of these.
    squared: Array | None
    signed: Array
    absolute: Array
    relative: Array
    zeros: int
    deviations: float
    squared_deviations: float

    @staticmethod
    def of(
        y: Array, predicted: Array, weights: Array, rows: Array, centre: float, deviances: Array | None
    ) -> "NumberErrors":
        errors, deviations = y - predicted, y - centre
        absolute, squared = np.abs(errors), errors**2 * weights
        losses = squared if deviances is None else deviances * weights
        return NumberErrors(
            n=len(y),
            weight=weights.sum(),
            loss=losses.sum(axis=1),
            worst=Worst.of(losses, rows),
            squared=None if deviances is None else squared.sum(axis=1),
            signed=errors @ weights,
            absolute=absolute @ weights,
            relative=absolute @ (weights / np.abs(y)),
            zeros=len(y) - int(np.count_nonzero(y)),
            deviations=np.dot(deviations, weights),
            squared_deviations=np.dot(deviations**2, weights),
        )

    def metrics(self, model: int = 0) -> Metrics:
        squares = (self.loss if self.squared is None else self.squared)[model]
        mse = squares / self.weight
        total = self.squared_deviations - self.deviations**2 / self.weight
        return Metrics(
            self.n,
            me=self.signed[model] / self.weight,
            mae=self.absolute[model] / self.weight,
            mape=None if self.zeros else 100 * self.relative[model] / self.weight,
            mse=mse,
            rmse=np.sqrt(mse),
            deviance=None if self.squared is None else self.loss[model] / self.weight,
            r2=1 - squares / total if total > 1e-12 * self.squared_deviations else None,
        )


@dataclass(frozen=True)
class EventErrors(Errors):
    squared: Array
    events: float
    # The weight of the events, and of the other rows, that are predicted to be events.
    flagged: Array
    # By split, for each model and each distinct linear predictor: the weight of the events and of the other rows.
    # Rows are ranked only within a split, since two splits' models would part rows that tie.
    ranks: dict[int, tuple[Tally, ...]]

    @staticmethod
    def of(family: Family, y: Array, eta: Array, weights: Array, rows: Array, exact: bool) -> "EventErrors":
        losses, p = family.losses(y, eta) * weights, family.mean(eta)
        outcomes = np.column_stack([weights * y, weights * (1 - y)])
        # Rounding keeps rows that tie in theory tied.
        keys = np.round(eta, 11) if exact else np.round(np.clip(eta, -40, 40) * 1024) / 1024
        return EventErrors(
            n=len(y),
            weight=weights.sum(),
            loss=losses.sum(axis=1),
            worst=Worst.of(losses, rows),
            squared=(y - p) ** 2 @ weights,
            events=outcomes[:, 0].sum(),
            flagged=(p >= family.threshold) @ outcomes,
            ranks={0: tuple(Tally(row, outcomes) for row in keys)},
        )

    def of_split(self, split: int) -> Self:
        return replace(self, ranks={split: self.ranks[0]})

    def metrics(self, model: int = 0) -> Metrics:
        tallies = [ranks[model].items()[1].T for ranks in self.ranks.values()]
        pairs = sum(events.sum() * others.sum() for events, others in tallies)
        ordered = sum(events @ (np.cumsum(others) - others / 2) for events, others in tallies)
        hits, false_alarms = self.flagged[model]
        rejections = self.weight - self.events - false_alarms
        return Metrics(
            self.n,
            log_loss=self.loss[model] / self.weight,
            auc=ordered / pairs if pairs else None,
            brier=self.squared[model] / self.weight,
            accuracy=(hits + rejections) / self.weight,
            confusion=Confusion(hits, false_alarms, self.events - hits, rejections),
        )


def cutoffs(errors: Errors | None, family: Family) -> tuple[Cutoff, ...]:
    """At the model's own threshold, and at the round ones that give another result."""
    if not isinstance(errors, EventErrors):
        return ()
    eta, outcomes = (
        np.concatenate(each) for each in zip(*(ranks[0].items() for ranks in errors.ranks.values()), strict=True)
    )
    chances, (events, others), found = family.mean(eta), outcomes.sum(axis=0), dict[float, Cutoff]()
    rate = events / errors.weight
    useful = (each for each in _THRESHOLDS if rate / 5 <= each <= 1 - (1 - rate) / 5 or 0.1 <= each <= 0.9)
    for threshold in (family.threshold, *useful):
        hits, alarms = errors.flagged[0] if threshold == family.threshold else (chances >= threshold) @ outcomes
        flagged = (hits + alarms) / errors.weight
        if 0 < round(flagged, 9) < 1 or threshold == family.threshold:
            cutoff = Cutoff(threshold, flagged, hits / events, alarms / others, hits / (hits + alarms))
            found.setdefault(round(flagged, 9), cutoff)
    return tuple(sorted(found.values(), key=lambda cutoff: cutoff.threshold))


@dataclass(frozen=True)
class ClassErrors(Errors):
    squared: Array
    # For each model, the weight of the rows by their class and then by the likeliest one.
    confusion: Array

    @staticmethod
    def of(family: Family, y: Array, eta: Array, weights: Array, rows: Array) -> "ClassErrors":
        losses, chances, classes = family.losses(y, eta) * weights, family.mean(eta), y.astype(np.intp)
        size, own = chances.shape[1], chances[:, classes, np.arange(len(y))]
        cells = (np.bincount(classes * size + likeliest, weights, size**2) for likeliest in chances.argmax(axis=1))
        return ClassErrors(
            n=len(y),
            weight=weights.sum(),
            loss=losses.sum(axis=1),
            worst=Worst.of(losses, rows),
            squared=((chances**2).sum(axis=1) - 2 * own + 1) @ weights,
            confusion=np.array(list(cells)).reshape(-1, size, size),
        )

    def metrics(self, model: int = 0) -> Metrics:
        return Metrics(
            self.n,
            log_loss=self.loss[model] / self.weight,
            brier=self.squared[model] / self.weight,
            accuracy=np.trace(self.confusion[model]) / self.weight,
            confusion_table=tuple(map(tuple, self.confusion[model].tolist())),
        )


@dataclass(frozen=True)
class Scoring:
    """Turns linear predictors into the errors that suit the family. It holds no rows, so it can travel to them."""

    family: Family
    parameters: Parameters
    # Any value near the target's mean, to keep its sums of squares exact.
    centre: float
    rows: int

    @staticmethod
    def of(frame: ModelFrame) -> "Scoring":
        census, family = frame.census, frame.family
        rows = census.n * frame.spec.options.repeats
        return Scoring(family, family.parameters(frame.encoding), census.observed_sum / census.weight, rows)

    def errors(self, y: Array, eta: Array, bias: Array, weights: Array, rows: Array) -> Errors:
        if self.family.predicts == "class":
            return ClassErrors.of(self.family, y, eta, weights, rows)
        if self.family.predicts == "event":
            return EventErrors.of(self.family, y, eta, weights, rows, self.rows <= EXACT_RANK_ROWS)
        deviances = None if self.family.least_squares else self.family.losses(y, eta)
        return NumberErrors.of(y, self.family.mean(eta, bias), weights, rows, self.centre, deviances)

    def scored(self, batch: Batch, eta: Array, bias: Array, keep: Array | None = None) -> Errors | None:
        """The errors of each model's linear predictors, on the rows to keep."""
        rows = slice(None) if keep is None or keep.all() else np.flatnonzero(keep)
        y, weights = batch.observed[rows], batch.weights_or_ones[rows]
        return self.errors(y, eta[..., rows], bias[:, None], weights, batch.block.rows[rows]) if len(y) else None

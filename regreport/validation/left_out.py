"""Leave-one-out validation, which the leverages give with no further fit."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from regreport.design.batches import SHIFT
from regreport.engine.sampling import Sample
from regreport.engine.summaries import Additive, Array
from regreport.engine.table import Block
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame
from regreport.inference.residuals import Rows
from regreport.results.report import Validation
from regreport.validation.held_out import with_predictions
from regreport.validation.metrics import BASELINE, Errors, Scoring, cutoffs
from regreport.validation.pairs import outcome_samples, pair_out_auc
from regreport.validation.scoring import metrics_of


@dataclass(frozen=True)
class LeftOut:
    """Sums each row's error in the fit, and its error and the baseline's had it been left out."""

    scoring: Scoring
    baseline: Array
    bias: Array
    weight: float
    seed: int

    @staticmethod
    def of(frame: ModelFrame, fit: Fit) -> "LeftOut":
        trainer = fit.trainer
        scoring = replace(Scoring.of(frame), parameters=trainer.parameters)
        bias = trainer.bias(np.column_stack([fit.params, trainer.baseline]))
        return LeftOut(scoring, trainer.baseline, bias, trainer.triangle.weight, frame.spec.options.seed)

    def _eta(self, rows: Rows) -> Array:
        batch = rows.batch
        baseline = self.scoring.parameters.eta(batch, self.baseline) - batch.block.columns.get(SHIFT, 0.0)
        # Not for classes: left out of an even sample, every row would be in the minority, and always guessed wrong.
        if self.scoring.family.least_squares:
            own = batch.weights_or_ones
            baseline = (baseline * self.weight - own * batch.y) / (self.weight - own)
        return np.array([rows.model.left_out(rows), baseline])

    def sample(self, rows: Rows) -> Block | None:
        if (family := self.scoring.family).predicts == "class":
            return None
        return with_predictions(rows.batch.block, family, self._eta(rows), self.bias).where(rows.leverage < 1)

    def summarise(self, rows: Rows) -> "LeftOutSums":
        batch, scoring = rows.batch, self.scoring
        held_out = scoring.scored(batch, self._eta(rows), self.bias, rows.leverage < 1)
        train = scoring.scored(batch, rows.eta[None], self.bias[:1])
        assert train
        return LeftOutSums(
            train, held_out, outcome_samples(self.seed, rows) if scoring.family.predicts == "event" else {}
        )


@dataclass(frozen=True)
class LeftOutSums(Additive):
    train: Errors
    held_out: Errors | None
    outcomes: dict[float, Sample]


def left_out_validation(fit: Fit, sums: LeftOutSums) -> Validation:
    exact, train, held_out = (
        fit.family.least_squares and not fit.encoding.adjusted,
        sums.train.metrics(),
        metrics_of(sums.held_out),
    )
    if held_out and train.auc is not None:
        held_out = msgspec.structs.replace(held_out, auc=pair_out_auc(fit, sums.outcomes, train.auc))
    return Validation(
        scheme="loo" if exact else "one-step-loo",
        description="leave-one-out" if exact else "approximate (one-step) leave-one-out",
        train=train,
        validation=None,
        test=held_out,
        baseline=metrics_of(sums.held_out, BASELINE),
        rows_not_scored=train.n - (held_out.n if held_out else 0),
        cutoffs=cutoffs(sums.held_out, fit.family),
    )

"""Leave-one-out validation, which the leverages give with no further fit."""

from dataclasses import dataclass, replace

import numpy as np

from regreport.engine.summaries import Array
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame
from regreport.inference.residuals import Rows
from regreport.results.report import Validation
from regreport.validation.metrics import BASELINE, Errors, Scoring
from regreport.validation.scoring import metrics_of


@dataclass(frozen=True)
class LeftOut:
    """Sums each row's error in the fit, and its error and the baseline's had it been left out."""

    scoring: Scoring
    baseline: Array
    bias: Array
    weight: float

    @staticmethod
    def of(frame: ModelFrame, fit: Fit) -> "LeftOut":
        trainer = fit.trainer
        scoring = replace(Scoring.of(frame), parameters=trainer.parameters)
        bias = trainer.bias(np.column_stack([fit.params, trainer.baseline]))
        return LeftOut(scoring, trainer.baseline, bias, trainer.triangle.weight)

    def summarise(self, rows: Rows) -> tuple[Errors | None, Errors | None]:
        batch, scoring = rows.batch, self.scoring
        baseline = scoring.parameters.eta(batch, self.baseline)
        # Not for classes: left out of an even sample, every row would be in the minority, and always guessed wrong.
        if scoring.family.least_squares:
            own = batch.weights_or_ones
            baseline = (baseline * self.weight - own * batch.y) / (self.weight - own)
        held_out = scoring.scored(batch, np.array([rows.left_out, baseline]), self.bias, rows.leverage < 1)
        return scoring.scored(batch, rows.eta[None], self.bias[:1]), held_out


def left_out_validation(fit: Fit, train: Errors, held_out: Errors | None) -> Validation:
    exact = fit.family.least_squares
    return Validation(
        scheme="loo" if exact else "one-step-loo",
        description="leave-one-out" if exact else "approximate (one-step) leave-one-out",
        train=train.metrics(),
        validation=None,
        test=metrics_of(held_out),
        baseline=metrics_of(held_out, BASELINE),
        rows_not_scored=train.n - (held_out.n if held_out else 0),
    )

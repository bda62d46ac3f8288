"""Which prediction intervals a model gets, and how often they held on held-out rows."""

import re
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from regreport.advice.analysis import Analysis
from regreport.design.batches import OBSERVED, RESPONSE, SAMPLING, WEIGHT
from regreport.engine.sampling import scrambled
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.estimators.frame import ModelFrame
from regreport.families.base import Tails
from regreport.results.model import Bands
from regreport.results.report import Coverage
from regreport.validation.bands import bands_of
from regreport.validation.held_out import ETA, PREDICTED, observed, weights_of
from regreport.validation.intervals import Intervals, coverage, error_scale

# The textbook interval rests on what these check.
_ASSUMED = ("linearity", "additivity", "normality", "constant_variance", "dispersion", "zeros")
_FEWEST_ROWS, _FEWEST_INSTEAD = 5, 20
_PERCENT_NAME = re.compile(r"(?i)^(?!.*(growth|change|return)).*(%|pct|percent|비율)")


@dataclass(frozen=True)
class Calibrated:
    intervals: Intervals
    # What the target can be, whether or not the ends are kept inside that.
    limits: tuple[float, float]
    coverage: Coverage | None


def calibrated(analysis: Analysis) -> Calibrated | None:
    frame, tested, (trainer, params) = analysis.frame, analysis.tested, analysis.reported
    if frame.family.predicts != "number":
        return None
    options, limits, held = frame.spec.options, target_limits(frame), analysis.held_out
    textbook = bool(tested) and options.se == "classical" and not frame.projection
    formula = Intervals(
        family=trainer.family,
        tails=Tails.of(options.alpha, tested.covariance.df if tested else None),
        dispersion=tested.fit.pearson
        if tested and not frame.traits.resists
        else tested.fit.dispersion
        if tested
        else np.nan,
        bias=float(trainer.bias(params[:, None])[0]),
        bands=None,
        limits=(-np.inf, np.inf) if textbook else limits,
    )
    held = held[np.unique(held.order, return_index=True)[1]] if held else None
    found = _covered(held, _inside(analysis, formula, held)) if held and tested and not frame.projection else None
    # A test part chooses nothing, so with a split the training rows' own left-out errors serve.
    own = (
        _training_errors(analysis)
        if analysis.validation.scheme in ("split", "repeated-split", "split-column")
        else None
    )
    source = own or held
    if textbook or not source or len(source) < (_FEWEST_INSTEAD if tested and not frame.projection else _FEWEST_ROWS):
        return Calibrated(formula, limits, found)
    if tested and _holds(analysis, _covered(own, _inside(analysis, formula, own)) if own else found):
        return Calibrated(formula, limits, found)
    chosen = replace(formula, bands=_bands(analysis, source))
    if not held or own:
        return Calibrated(chosen, limits, _covered(held, _inside(analysis, chosen, held)) if held else None)
    # Each row is judged by intervals that it played no part in.
    inside, folds = np.zeros(len(held), bool), 5 if len(held) < 2000 else 2
    fold_of = np.argsort(scrambled(held.rows, options.seed + 1)).argsort() % folds
    for rows in (fold_of == fold for fold in range(folds)):
        inside[rows] = _inside(analysis, replace(formula, bands=_bands(analysis, held[~rows])), held[rows])
    return Calibrated(chosen, limits, _covered(held, inside))


def target_limits(frame: ModelFrame) -> tuple[float, float]:
    """A value at which the target piles up; else zero, if it has one sign; and for a share, the whole."""
    values = observed(frame.sample)
    extent = frame.census.extents.get(OBSERVED) or frame.census.extents[RESPONSE]
    enough = max(5, 0.03 * len(values), 1.5 * len(values) / len(np.unique(values)) * (len(np.unique(values)) > 11))
    piled = [np.count_nonzero(values == end) >= enough for end in (extent.low, extent.high)]
    low = extent.low if piled[0] else 0.0 if extent.low >= 0 else -np.inf
    high = extent.high if piled[1] else 0.0 if extent.high <= 0 else np.inf
    if not frame.family.least_squares:
        return 0.0, np.inf
    whole = 100.0 if extent.high > 1 and _PERCENT_NAME.search(frame.spec.response.predicted_name) else 1.0
    if not piled[1] and len(values) >= 30 and 0 <= extent.low < 0.3 * whole and 0.85 * whole < extent.high <= whole:
        high = whole
    return low, high


def _training_errors(analysis: Analysis) -> Block | None:
    """Each training row's prediction, moved as far as leaving it out moves the unpenalised fit's."""
    if not (evidence := analysis.tested or analysis.evidence):
        return None
    rows, (trainer, params) = evidence.rows, analysis.reported
    batch = replace(rows.batch, x=trainer.design.encoding.matrix(rows.batch.block))
    eta = trainer.parameters.eta(batch, params) + rows.model.left_out(rows) - rows.eta
    return batch.block.with_column(ETA, eta).with_column(PREDICTED, eta).where(rows.leverage < 1)


def _variances(analysis: Analysis, block: Block) -> Array:
    if not (tested := analysis.tested) or analysis.frame.projection:
        return np.full(len(block), np.nan)
    encoding = tested.fit.encoding
    return tested.covariance.for_predictions(encoding, np.arange(encoding.width)).variances(encoding.matrix(block))


def _precisions(analysis: Analysis, block: Block) -> Array | float:
    scaled = analysis.frame.family.estimates_dispersion and SAMPLING not in block.columns
    return block.columns.get(WEIGHT, 1.0) if scaled else 1.0


def _inside(analysis: Analysis, intervals: Intervals, block: Block) -> Array:
    low, high = intervals.for_value(block.columns[ETA], _variances(analysis, block), _precisions(analysis, block))
    inside: Array = (low <= observed(block)) & (observed(block) <= high)
    return inside


def _covered(block: Block, inside: Array) -> Coverage:
    return coverage(block.columns[PREDICTED], inside, block.columns.get(SAMPLING, np.ones(len(block))))


def _holds(analysis: Analysis, found: Coverage | None) -> bool:
    """Whether the checks and the rows themselves leave the textbook interval standing."""
    evidence, alpha = analysis.evidence, analysis.frame.spec.options.alpha
    if not evidence or analysis.frame.traits.resists or analysis.frame.projection:
        return False
    if any(evidence.judged(id).status in ("warn", "fail") for id in _ASSUMED if id in analysis.frame.checks):
        return False
    parts = ((found.overall, found.n), (found.lowest, found.n // 5), (found.highest, found.n // 5)) if found else ()
    misses = ((round((1 - share) * n), n) for share, n in parts if share is not None and share < 1 - 1.2 * alpha)
    return all(special.bdtrc(missed - 1, n, alpha) > 0.005 for missed, n in misses)


def _bands(analysis: Analysis, block: Block) -> Bands:
    frame = analysis.frame
    centre = error_scale(frame.family, block.columns[ETA])
    errors = (block.columns[RESPONSE] - centre) * np.sqrt(_precisions(analysis, block))
    weights = weights_of(block) if SAMPLING in block.columns else np.ones(len(block))
    # The covariance is of projected rows, and says nothing of how far a new one lies.
    usual = 1e300 if frame.projection else float(np.quantile(np.nan_to_num(_variances(analysis, block)), 0.95))
    return bands_of(centre, errors, weights, frame.spec.options.alpha, frame.spec.response.transform, usual)

"""The held-out AUC with no split: each pair of an event and another row is ranked by the fit without both.

Left out alone, a row moves its prediction against its own outcome, so every tie would break the wrong way.
Leaving out the pair is nearly unbiased (Airola, Pahikkala, Waegeman, De Baets and Salakoski 2011).
"""

from collections.abc import Mapping

import numpy as np

from regreport.design.batches import RESPONSE
from regreport.engine.sampling import Sample, sampled_positions
from regreport.estimators.fit import Fit
from regreport.inference.residuals import Residuals, Rows

# Of each outcome. Beyond that, the pairs of a sample measure how much the AUC of all fitted rows flatters.
PAIRED_ROWS = 600


def outcome_samples(seed: int, rows: Rows) -> dict[float, Sample]:
    block = rows.batch.block.where(rows.leverage < 1)
    parts = {y: block.where(block.columns[RESPONSE] == y) for y in (1.0, 0.0)}
    return {
        y: Sample((each[sampled_positions(each, PAIRED_ROWS, seed)],), PAIRED_ROWS, seed) for y, each in parts.items()
    }


def pair_out_auc(fit: Fit, samples: Mapping[float, Sample], fitted_auc: float) -> float | None:
    residuals, blocks = Residuals.of(fit), [samples[y].block() for y in (1.0, 0.0)]
    if not all(map(len, blocks)):
        return None
    a, b = map(residuals.on, blocks)
    assert a.root_weights is not None and b.root_weights is not None
    # One Newton step without both rows, by Woodbury's identity. Events run down and the other rows across.
    shared = a.q.full() @ b.q.full().T
    own_a, own_b, error_a = a.leverage[:, None], b.leverage, a.errors[:, None]
    room = np.maximum((1 - own_a) * (1 - own_b) - shared**2, 1e-300)
    deleted_a = ((1 - own_b) * error_a + shared * b.errors) / room
    deleted_b = ((1 - own_a) * b.errors + shared * error_a) / room
    gaps = a.eta[:, None] - b.eta
    moved = (deleted_a - error_a) / a.root_weights[:, None] - (deleted_b - b.errors) / b.root_weights
    tied, weights = np.abs(gaps) < 1e-10, np.outer(a.batch.weights_or_ones, b.batch.weights_or_ones)
    # Rows with the same predictors stay tied. A pair that is all of its level cannot be ranked.
    before, after = np.sign(gaps) * ~tied, np.sign(gaps - moved) * (np.abs(gaps - moved) >= 1e-10) * (room > 1e-9)
    return float(np.clip(fitted_auc - np.average(before - after, weights=weights) / 2, 0, 1))

"""What goes with the target, by how much, and how sure that is."""

import math
from collections.abc import Mapping

import numpy as np
from scipy import special

from regreport.advice.analysis import Analysis
from regreport.advice.recommendation import WITHOUT_SUSPECTS, Advice
from regreport.engine.summaries import Array
from regreport.estimators.frame import ModelFrame
from regreport.families.phrases import direction
from regreport.inference.identification import overlapped, untestable
from regreport.inference.marginal import MeanEffect, mean_effects
from regreport.results.report import Effect, Standing
from regreport.wording import exact, number


def effects(analysis: Analysis, advice: Advice) -> list[Effect]:
    """The largest first, by what a standard deviation of each goes with."""
    frame, tested, alpha = analysis.frame, analysis.tested, analysis.frame.spec.options.alpha
    found = mean_effects(frame, *analysis.reported)
    others = {
        how: _clear_signs(other, lenient=other.rows.n < analysis.rows.n / 2) for how, other in advice.others.items()
    }
    withheld, results = _withheld(analysis), []
    if tested and not tested.robust:
        others["with robust errors"] = {
            e.name: np.sign(e.estimate) * (e.p_value(tested.hc3, withheld) < alpha) for e in found
        }
    for effect in sorted(found, key=lambda each: -abs(each.estimate) * _spread(each)):
        error, df = effect.tested(tested.covariance, withheld) if tested else (np.nan, np.nan)
        p_value = effect.p_value(tested.covariance, withheld) if tested else np.nan
        reach, step = special.stdtrit(df, 1 - alpha / 2) * error, _step(frame, effect)
        standing, caveat = _standing(effect, p_value, alpha, others)
        text = _sentence(frame, effect, step, reach) + _variation(analysis, effect, step) + caveat
        ends = effect.estimate - reach, effect.estimate + reach
        results.append(Effect(effect.name, effect.estimate, error, p_value, *ends, step, standing, text))
    return results


def _withheld(analysis: Analysis) -> Array:
    if not analysis.tested:
        return np.zeros(0, int)
    return np.union1d(untestable(analysis.frame, analysis.tested.fit), overlapped(analysis.tested.fit))


def _clear_signs(analysis: Analysis, lenient: bool) -> dict[str, float]:
    """Each effect's sign, or 0 where it is unclear. A small sample of the rows can only contradict."""
    if not (tested := analysis.tested):
        return {}
    withheld, alpha = _withheld(analysis), analysis.frame.spec.options.alpha
    found = mean_effects(analysis.frame, *analysis.reported)
    signs = {each.name: np.sign(each.estimate) * (each.p_value(tested.covariance, withheld) < alpha) for each in found}
    return {name: sign for name, sign in signs.items() if sign or not lenient}


def _standing(
    effect: MeanEffect, p_value: float, alpha: float, others: Mapping[str, Mapping[str, float]]
) -> tuple[Standing, str]:
    if np.isnan(p_value):
        return "unclear", ""
    sign = np.sign(effect.estimate) * (p_value < alpha)
    for how, signs in others.items():
        if (other := signs.get(effect.name, sign)) != sign and (sign or how == WITHOUT_SUSPECTS):
            what = "it is no longer clear" if not other else "it turns round" if sign else "there is a clear link"
            return "fragile", f" But {how}, {what}."
    return ("firm", "") if sign else ("unclear", " It could well be zero.")


def _spread(effect: MeanEffect) -> float:
    if not effect.ends or effect.name == effect.column:
        return float(effect.rows.columns[effect.column].std())
    return 0.4


def _step(frame: ModelFrame, effect: MeanEffect) -> float:
    """A round amount within the predictor's usual spread, which one wild value does not stretch."""
    if effect.ends:
        return 1.0
    values = effect.rows.columns[effect.column]
    spread = float(np.ptp(np.quantile(values, [0.1, 0.9]))) / 2.5 or float(values.std())
    step = 10.0 ** math.floor(math.log10(spread))
    return max(step, 1.0) if frame.spec.table.columns[effect.column].whole else step


def _amount(frame: ModelFrame, value: float) -> str:
    return number(value * (100 if frame.spec.response.classes else 1), 3)


def _sentence(frame: ModelFrame, effect: MeanEffect, step: float, reach: float) -> str:
    response, size, reach = frame.spec.response, abs(effect.estimate) * step, reach * step
    if effect.ends:
        change = f"{effect.column} being {effect.ends[1]} rather than {effect.ends[0]}"
    else:
        days = frame.spec.table.columns[effect.column].kind == "date"
        change = f"{step:,.0f} more" if 1 <= step < 1e12 else f"{exact(step)} more"
        change += f" {'days in' if days else 'of'} {effect.column}"
    what = f"the chance of {response.name} being {response.classes[1]}" if response.classes else response.predicted_name
    span = f" ({_amount(frame, size - reach)} to {_amount(frame, size + reach)})" if reach > 0 else ""
    unit = " percentage points" * bool(response.classes)
    return f"{change} goes with {what} about {_amount(frame, size)}{unit} {direction(effect.estimate)}{span}."


def _variation(analysis: Analysis, effect: MeanEffect, step: float) -> str:
    """Simple slopes, where the model lets the effect depend on another predictor or bend."""
    frame, encoding = analysis.frame, analysis.reported[0].design.encoding
    terms = [term for term in encoding.terms if effect.column in encoding.sources(term)]
    partners = [name for term in terms for name in sorted(encoding.sources(term)) if name != effect.column]
    sole = encoding.sole_number(terms[0]) if len(terms) == 1 else None
    if not partners and (effect.ends or (sole and sole.expression.op in ("column", "scale"))):
        return ""
    by = partners[0] if partners else effect.column
    category = next((v for v in encoding.variables.values() if v.levels and v.expression.column == by), None)
    if category:
        places = encoding.level_positions(category.name, effect.rows)
        groups = {level: places == i for i, level in enumerate(category.levels or ())}
    else:
        values = effect.rows.columns[by]
        low, high = np.quantile(values, [1 / 3, 2 / 3])
        groups = {"low": values <= low, "high": values >= high if high > low else values > low}
    means = sorted((effect.by_row[rows].mean() * step, label) for label, rows in groups.items() if rows.any())
    if len(means) < 2:
        return ""
    ends = (
        f"{_amount(frame, abs(mean))} {direction(mean)} where {by} is {label}" for mean, label in (means[0], means[-1])
    )
    return f" That is an average: {' and '.join(ends)}."

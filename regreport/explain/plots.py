"""Plots of a model as a whole: its predictions, and the path that led to it."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
import numpy as np

from regreport.advice.analysis import Analysis
from regreport.checks.base import check_named
from regreport.checks.evidence import why_no_residuals
from regreport.checks.layers import group_means, inner_range, layer, smoother
from regreport.checks.scatter import POINTS, Scatter
from regreport.design.batches import Batch
from regreport.engine.sampling import sampled_positions
from regreport.engine.summaries import Array
from regreport.estimators.methods import Path
from regreport.estimators.training import Trainer
from regreport.inference.effects import effect_scales
from regreport.results.labels import Labels
from regreport.results.others import Contender
from regreport.results.plots import Layer, Plot
from regreport.results.report import METRIC_LABELS, Coefficient
from regreport.validation.metrics import Errors, EventErrors, Scoring
from regreport.validation.tuning import Tuned
from regreport.wording import level, sentence

_LABELLED_PATHS, _MOST_PATHS = 5, 40
ZERO = Layer("rule", (0.0,), tone="muted")


def intervals(values: Array, low: Array, high: Array, clear: Array) -> tuple[Layer, ...]:
    """One row for each value, the first on top. Those that are not `clear` are drawn hollow."""
    rows = np.arange(len(values))
    return tuple(
        layer("intervals", values[which], rows[which], low[which], high[which], tone=tone)
        for which, tone in ((clear, "main"), (~clear, "muted"))
        if which.any()
    )


def actual_by_predicted(target: str, actual: Array, predicted: Array, show_rows: bool) -> Plot:
    ends = np.quantile(predicted, [0, 1]) if show_rows else inner_range(predicted)
    marks = layer("points", predicted, actual) if show_rows else smoother(predicted, actual)
    reading = "The closer to the dashed line, the better the fit. These are the rows that the model was fitted on."
    layers = (marks, layer("guide", ends, ends, tone="accent" if show_rows else "muted"))
    return Plot("actual", "fit", "Actual against predicted", reading, f"Predicted {target}", f"Actual {target}", layers)


def _axis(path: Path) -> tuple[Array, str]:
    if path.lambdas is not None:
        return np.log10(path.lambdas), "log₁₀ λ (simpler to the right)"
    if len(set(path.complexity.tolist())) == len(path):
        return path.complexity, "Coefficients in the model"
    return np.arange(len(path)), "Step"


def as_metric(metric: str, mean_losses: Array) -> Array:
    return np.sqrt(mean_losses) if metric == "rmse" else mean_losses


def error_curve(tuned: Tuned, training: Array, metric: str) -> Plot:
    """`training` holds each candidate's mean loss on the training rows."""
    x, label = _axis(tuned.path)
    shown = partial(as_metric, metric)
    layers = [layer("line", x, shown(training), name="training", tone="muted")]
    reading = "The vertical line marks the chosen model."
    if curve := tuned.curve:
        low, high = shown(np.maximum(curve.means - curve.errors, 0)), shown(curve.means + curve.errors)
        layers = [layer("band", x, low=low, high=high), *layers, layer("line", x, shown(curve.means), name="held out")]
        reading = (
            f"Held-out error is from {curve.source}; the band is one standard error of its gap to the best. {reading}"
        )
    layers.append(layer("rule", [x[tuned.chosen]], tone="accent"))
    return Plot(
        "error-curve",
        "selection",
        "Error against complexity",
        reading,
        label,
        sentence(METRIC_LABELS[metric]),
        tuple(layers),
    )


def coefficient_paths(tuned: Tuned, names: Sequence[str], scales: Array) -> Plot:
    x, label = _axis(tuned.path)
    paths = np.nan_to_num(tuned.path.params * scales[:, None])
    order = np.argsort(-np.abs(paths[:, tuned.chosen]) - 1e-6 * np.abs(paths).max(axis=1), kind="stable")[:_MOST_PATHS]
    layers = [
        layer("line", x, paths[j], **({"name": names[j]} if rank < _LABELLED_PATHS else {"tone": "muted"}))
        for rank, j in enumerate(order.tolist())
        if paths[j].any()
    ]
    reading = "Each line is a coefficient, shrinking as the penalty grows. The vertical line marks the chosen penalty."
    layers.append(layer("rule", [x[tuned.chosen]], tone="accent"))
    return Plot("paths", "selection", "Coefficient paths", reading, label, "Standardized coefficient", tuple(layers))


def ranking(contenders: Sequence[Contender], metric: str) -> Plot:
    """The baseline is left out where it is so far behind that it would squash the rest."""
    behind = [(c.difference or 0) + (c.std_error or 0) for c in contenders if c.method != "baseline"]
    shown = [c for c in contenders if c.method != "baseline" or (c.difference or 0) <= 2 * max(behind, default=np.inf)]
    gaps, errors = np.array([(c.difference, c.std_error) for c in shown], float).T
    layers = intervals(gaps, gaps - errors, gaps + errors, np.array([c.as_good_as_best for c in shown]))
    reading = "Bars span one standard error of the gap to the best method. A filled point is as good as the best."
    label, names = f"{METRIC_LABELS[metric]} behind the best", tuple(c.method for c in shown)
    return Plot("ranking", "ranking", "Gap to the best method", reading, label, "", (ZERO, *layers), names)


def across_groups(position: int, name: str, groups: Sequence[tuple[str, Coefficient]], alpha: float) -> Plot:
    values, low, high = np.array([(c.estimate, c.ci_low, c.ci_high) for _, c in groups], float).T
    layers = (ZERO, *intervals(values, low, high, ~(low * high <= 0)))
    reading = f"Bars are {level(alpha)} intervals; a hollow point's interval includes zero."
    names = tuple(group for group, _ in groups)
    return Plot(f"groups-{position}", "groups", f"{name} in each group", reading, "Coefficient", "", layers, names)


def roc(errors: EventErrors) -> Plot:
    events, others = np.vstack([[0, 0], np.cumsum(errors.ranks[0][0].items()[1][::-1], axis=0)]).T
    kept = np.unique(np.linspace(0, len(events) - 1, 300).astype(int))
    layers = (
        layer("guide", [0, 1], [0, 1], tone="muted"),
        layer("line", others[kept] / others[-1], events[kept] / events[-1]),
    )
    reading = (
        "The closer the curve comes to the top left, the better the model ranks rows. The dashed line is guessing."
    )
    return Plot(
        "roc",
        "fit",
        "ROC curve, on the fitted rows",
        reading,
        "False positive rate",
        "True positive rate",
        layers,
    )


def class_calibration(classes: Sequence[str], batch: Batch, chances: Array) -> Plot:
    weights, layers = batch.weights_or_ones, []
    commonest = np.argsort(-np.bincount(batch.y.astype(np.intp), weights, len(classes)), kind="stable")
    for k in sorted(commonest[:_LABELLED_PATHS].tolist()):
        means = group_means(chances[k], batch.y == k, weights)
        layers.append(layer("line" if len(means[0]) > 1 else "marks", *means, name=classes[k]))
    top = max(float(value or 0) for each in layers for value in (*each.x, *each.y))
    reading = (
        "Each line follows one class through groups of rows. On the dashed line, predictions come true as often as "
        "they say."
    )
    guide = layer("guide", [0, top], [0, top], tone="muted")
    return Plot(
        "classes",
        "fit",
        "Calibration of each class",
        reading,
        "Predicted probability",
        "Observed rate",
        (guide, *layers),
    )


def report_plots(analysis: Analysis, labels: Labels) -> Iterator[Plot]:
    frame, evidence, tuned, (trainer, params) = analysis.frame, analysis.evidence, analysis.tuned, analysis.reported
    options, family, response = frame.spec.options, frame.family, frame.spec.response
    scatter = Scatter(evidence, not options.no_row_data) if evidence else None
    if family.predicts == "number":
        rows = scatter.shown if scatter else frame.sample[sampled_positions(frame.sample, POINTS, options.seed)]
        batch = Batch(trainer.design.encoding.matrix(rows), rows)
        predicted = family.mean(trainer.parameters.eta(batch, params), trainer.bias(params[:, None]))
        yield actual_by_predicted(
            labels.full(response.predicted_name), batch.observed, predicted, not options.no_row_data
        )
    elif family.predicts == "class":
        batch = Batch(trainer.design.encoding.matrix(frame.sample), frame.sample)
        yield class_calibration(response.classes, batch, family.mean(trainer.parameters.eta(batch, params)))
    elif isinstance(errors := _training_errors(analysis), EventErrors):
        yield roc(errors)
    if tuned and len(tuned.path) > 1:
        whole = analysis.trainer
        training = _losses(whole, tuned.path.params) / whole.triangle.weight
        yield error_curve(tuned, training, analysis.validation.train.main)
        if tuned.path.lambdas is not None:
            yield coefficient_paths(tuned, list(map(labels.name, frame.encoding.names)), effect_scales(whole))
    if scatter and not why_no_residuals(evidence):
        for id in frame.checks:
            for plot in check_named(id).plots(scatter.evidence.sums[id], scatter):
                start, name = re.findall("^(Fitted )?(.*)", plot.x_label)[0]
                yield msgspec.structs.replace(plot, x_label=start + labels.full(name))


def _losses(trainer: Trainer, params: Array) -> Array:
    family, parameters = trainer.family, trainer.parameters
    if family.least_squares:
        return trainer.deviance_of(params)
    return trainer.design.summarise(lambda b: family.losses(b.y, parameters.eta(b, params)) @ b.weights_or_ones)


def _training_errors(analysis: Analysis) -> Errors:
    if analysis.tested:
        return analysis.tested.errors.train
    scoring, (trainer, params) = Scoring.of(analysis.frame), analysis.reported
    return trainer.design.summarise(lambda b: scoring.scored(b, scoring.parameters.eta(b, params)[None], np.zeros(1)))

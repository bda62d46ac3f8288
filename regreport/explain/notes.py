"""Everything that a reader should know was done, or noticed, on the way to the fit."""

from collections.abc import Iterator, Sequence

import numpy as np

from regreport.advice.analysis import Analysis
from regreport.advice.recommendation import Advice
from regreport.design.batches import OBSERVED, RESPONSE
from regreport.design.rows import ModelRows
from regreport.design.weights import weight_kind
from regreport.engine.table import ColumnInfo, column_notes
from regreport.engine.triangle import Solution
from regreport.estimators import DEFAULT_METHOD
from regreport.estimators.frame import ModelFrame
from regreport.estimators.training import Trainer
from regreport.explain.sentences import confounded_sentence
from regreport.inference.covariance import NeweyWest
from regreport.inference.identification import Confounded, untestable
from regreport.results.base import Note
from regreport.wording import count, exact, listed, percent, sentence, shell_word, spelt_out

_MOST_RELATIONS = 12


def quotable_columns(frame: ModelFrame) -> list[ColumnInfo]:
    """A cluster's labels are never shown, nor the values of a column that was found, nor notes that quote them."""
    spec = frame.spec
    modelled = {name for variable in spec.variables for name in variable.expression.columns}
    hidden = {
        *map(spec.steering.get, ("cluster", "second_cluster")),
        *(f.name for f in spec.factors),
        *spec.found.values(),
    } - modelled
    return [spec.table.columns[name] for name in spec.used_columns if name not in hidden]


def data_notes(frame: ModelFrame, rows: ModelRows) -> Iterator[Note]:
    spec, census = frame.spec, frame.census
    yield from spec.table.notes
    yield from column_notes(quotable_columns(frame))
    for name in spec.left_out:
        if (info := spec.table.columns.get(name)) and info.not_numeric and name not in spec.steering.values():
            yield Note("warning", f"{name} is mostly numbers, but was left out: {spec.left_out[name]}.")
    yield from rows.notes
    if constant := [variable.name for variable in frame.constant]:
        yield Note("info", f"Left out for being constant in the rows used: {listed(constant, 12)}.")
    for name, lookup in frame.encoding.lookups.items():
        variable, rows_at = frame.encoding.variables[name], census.level_rows[name]
        reference, common = int(rows_at[lookup == 0][0]), int(rows_at.argmax())
        if variable.levels and reference < min(census.n / 20, rows_at[common] / 5, 100):
            better = f"{variable.expression.column}={variable.levels[lookup[common]]}"
            text = (
                f"The reference level of {name}, {variable.levels[0]}, has only {count(reference, 'row')}, so "
                f'comparisons with it are imprecise. --reference "{better}" compares with the commonest.'
            )
            yield Note("info", text)
        if why := spec.category_info(variable).not_numeric:
            yield Note("info", f"{name} is read as categories, since {why}.")
    yield from (Note("info", text) for text in frame.family.notes())
    if frame.family.least_squares and not spec.response.classes and (zeros := frame.census.observed_zeros):
        yield Note("info", f"{spec.target} is zero in {count(zeros, 'row')}, where MAPE is undefined.")


def relations(trainer: Trainer, solution: Solution) -> dict[int, str]:
    """Each aliased column's exact relation with earlier ones, as an equation."""
    encoding, names, found = trainer.design.encoding, trainer.design.encoding.names, dict[int, str]()
    powers = (term.name for term in encoding.terms if any(encoding.variables[v].origin for v in term.variables))
    shifted = set(encoding.columns(powers, False).tolist())
    for j in np.setdiff1d(trainer.all_columns, solution.columns).tolist():
        constant, slopes = solution.relation(j) if len(found) < _MOST_RELATIONS else (0.0, None)
        if slopes is None or shifted & {j, *slopes}:
            found[j] = f"{names[j]} is a combination of other columns"
            continue
        parts = [exact(constant, 7)] if constant or not slopes else []
        parts += [
            f"{exact(m, 6)} × {names[i]}".removeprefix("1 × ").replace("-1 × ", "-", m < 0) for i, m in slopes.items()
        ]
        shown = " + ".join(parts[:7]).replace("+ -", "- ") + (f" + {len(parts) - 7:,} more" if len(parts) > 7 else "")
        found[j] = f"{names[j]} = {shown}"
    return found


def model_notes(analysis: Analysis, aliased: dict[int, str], tangled: Sequence[Confounded]) -> Iterator[Note]:
    frame, evidence, validation = analysis.frame, analysis.evidence, analysis.validation
    spec, options = frame.spec, frame.spec.options
    encoding = analysis.reported[0].design.encoding
    for each in tangled:
        terms = listed(dict.fromkeys(encoding.term_of[j] for j in sorted(each.columns)), 3)
        yield Note("warning", f"{confounded_sentence(encoding, each, terms)} Leave one of them out.")
    for relation in list(aliased.values())[:_MOST_RELATIONS]:
        yield Note(
            "warning" if frame.within else "info",
            f"{sentence(relation) if relation.startswith('the abs') else relation}, exactly. That column adds "
            "nothing, and has no estimate.",
        )
    if len(aliased) > _MOST_RELATIONS:
        yield Note(
            "info", f"{count(len(aliased) - _MOST_RELATIONS, 'more column')} are exact combinations of others too."
        )
    if frame.projection:
        why = "absorbed effects" if frame.within else "instruments"
        text = (
            f"With {why} there is no search for interactions or a better shape, and suspect rows are sought one at a "
            "time."
        )
        yield Note(
            "info", text + " Held-out rows are predicted with the effects of their own levels." * bool(frame.within)
        )
    if frame.family.estimates_dispersion and not spec.response.classes:
        yield from _piles(frame)
    if analysis.set_aside:
        rows = spec.table.origin.rows_text(analysis.set_aside)
        yield Note("warning", f"The robust fit gives no weight to {rows}. R² and the checks are of the other rows.")
    if evidence and evidence.only_rounding:
        how = "exactly" if evidence.fit.perfect else "but for its rounding"
        yield Note(
            "warning", f"The fit is perfect: the predictors give {spec.target} {how}. Was it computed from them?"
        )
    if not analysis.splits_converged:
        yield Note("warning", "The fit did not converge in some splits, so the held-out figures may be off.")
    if evidence and evidence.exact.rows.count and frame.traits.has_inference:
        text = (
            f"Leverage is 1 in {evidence.origin.rows_text(evidence.exact.rows)}: "
            "the fit passes through such a row "
            "whatever its value. Robust errors give it an average variance."
        )
        yield Note("info", text)
    yield from (Note("warning", text) for text in analysis.leaks)
    if validation.rows_not_scored:
        why = "had a level that no training row had" if analysis.validation.splits else "had a leverage of 1"
        text = (
            f"{count(validation.rows_not_scored, 'held-out row')} {why}, and so could not be predicted. The held-out "
            "figures leave such rows out."
        )
        yield Note("warning" if validation.rows_not_scored > analysis.rows.n * options.repeats / 100 else "info", text)
    if validation.held_out and validation.held_out.auc is None and validation.train.auc is not None:
        yield Note("info", "There is no held-out AUC, since no split holds out rows of both outcomes.")
    if frame.census.n < analysis.rows.n:
        yield Note("info", f"The coefficients come from the {frame.census.n:,} training rows alone.")
    if (
        validation.splits
        and min(split.train.n for split in validation.splits) <= frame.coefficients
        and options.method == DEFAULT_METHOD
    ):
        yield Note("warning", "Some splits have no more training rows than coefficients, so their errors mean little.")
    yield from _method_notes(analysis)


def panel_notes(analysis: Analysis, advice: Advice) -> Iterator[Note]:
    if advice.splits:
        slopes = listed((f"that of {name} is {text}" for name, text in advice.splits.items()), 2)
        unit = shell_word(spelt_out(analysis.frame.spec.steering["cluster"]))
        text = (
            f"The slope{slopes.removeprefix('that')}. The estimate mixes the two, and --absorb {unit} gives the first "
            "alone."
        )
        yield Note("warning", text)


def _piles(frame: ModelFrame) -> Iterator[Note]:
    columns = frame.sample.columns
    values, counts = np.unique(columns.get(OBSERVED, columns[RESPONSE]), return_counts=True)
    # A count has its floor by nature.
    if values[0] == 0 and (values[:4] == np.arange(4)[: len(values)]).all() and counts[1:4].sum() > 0.1 * counts.sum():
        return
    for end, name in ((0, "floor"), (-1, "ceiling")) if len(values) > 10 else ():
        if counts[end] >= max(5, 0.03 * counts.sum(), 3 * np.quantile(counts[1:-1], 0.95)):
            text = (
                f"{frame.spec.target} piles up at a {name} of {exact(values[end])}, in "
                f"{percent(counts[end] / counts.sum(), 2)} of the rows. If it is cut off there, the slopes are too "
                "flat."
            )
            yield Note("warning", text)


def _method_notes(analysis: Analysis) -> Iterator[Note]:
    frame, options = analysis.frame, analysis.frame.spec.options
    if frame.traits.selects:
        text = "The same rows chose these terms, so their p-values and intervals are descriptive and too optimistic."
        yield Note("info", text + (" Those from the test rows are honest." if analysis.test_rows else ""))
    elif not frame.traits.has_inference:
        yield Note(
            "info", f"A {options.method} fit has no p-values. The checks describe the plain fit of the terms it kept."
        )
    if frame.traits.relative:
        yield Note("info", "Minimising MAPE favours low predictions; a positive ME shows by how much.")
    response = frame.spec.response
    if response.transform:
        text = (
            f"Predictions and their errors are in the units of {response.predicted_name}, corrected for the bias of "
            "transforming back."
        )
        yield Note("info", text)
    elif response.predicted.op != "column" and not response.classes:
        text = (
            f"Predictions and their errors are of {response.name} itself: only a logarithm or a square root is undone."
        )
        yield Note("info", text)


def error_notes(analysis: Analysis) -> Iterator[Note]:
    """On the standard errors, and on what related rows and weights mean for the validation."""
    frame, tested = analysis.frame, analysis.tested
    spec, options, cluster = frame.spec, frame.spec.options, frame.spec.steering.get("cluster")
    if (kind := weight_kind(spec)) and not options.weight_kind and options.se == "auto":
        meaning = f"counts of rows, {analysis.rows.n:,} in all" if kind == "frequency" else "sampling weights"
        whole = kind == "sampling" and spec.table.columns[spec.steering["weights"]].whole
        other = "If it counts rows, give --weight-kind frequency" if whole else "--weight-kind can say otherwise"
        yield Note("info", f"{spec.steering['weights']} is taken for {meaning}. {other}.")
    if options.se == "hac":
        order = f"{spec.steering['time']} order" if options.time else "file order"
        yield Note("info", f"The HAC standard errors use {count(NeweyWest(frame.census.n).lags, 'lag')}, in {order}.")
    if series := spec.series:
        within = f" for the same {series.unit}" if series.unit else ""
        yield Note("info", f"lag() and diff() look back by {series.time}{within}, and never across a gap.")
    if tested and len(frame.cluster_columns(frame.encoding)):
        yield Note("info", f"Each level of {cluster} is a single cluster, so its clustered error gives no valid test.")
    if tested and (dfs := tested.covariance.dfs) is not None and not spec.dependence.wanders:
        fit = tested.fit
        slopes = np.setdiff1d(fit.slopes, untestable(frame, fit))
        if lone := [fit.parameters.names[j] for j in slopes if np.isnan(dfs[j])]:
            text = (
                f"The estimate of {listed(lone, 4)} rests on one {cluster or 'period'}, so it has no test or interval."
            )
            yield Note("warning" if len(lone) == len(slopes) else "info", text)
        if few := [fit.parameters.names[j] for j in slopes if dfs[j] < 4]:
            text = (
                f"Few {'clusters' if cluster else 'stretches of time'} inform {listed(few, 4)}, hence the wide "
                "interval."
            )
            yield Note("info", text)
    elif tested and options.se != "auto" and 0 < len(frame.cluster_sizes) < 20:
        text = f"With only {len(frame.cluster_sizes)} clusters, clustered standard errors tend to be too small."
        yield Note("warning", f"{text} --se auto corrects them.")
    if "time" in spec.steering and not analysis.validation.splits:
        yield Note(
            "info", "Leave-one-out lets a row's future help to predict it. --cv or --window tests in time order."
        )
    if options.time and cluster and analysis.tuned:
        yield Note("info", "The splits follow time, so a cluster can have rows on both sides.")

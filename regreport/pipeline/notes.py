"""Everything that a reader should know was done, or noticed, on the way to the fit."""

from collections.abc import Iterator

import numpy as np

from regreport.data.design import OBSERVED, RESPONSE
from regreport.data.table import Block, column_notes
from regreport.models.factor import Solution
from regreport.models.residuals import hac_lags
from regreport.models.training import Trainer
from regreport.options import SELECTIONS
from regreport.pipeline.analysis import Analysed
from regreport.pipeline.rows import ModelRows
from regreport.pipeline.study import Study
from regreport.results.base import Note
from regreport.wording import count, exact, listed, number

_MOST_RELATIONS = 12
_COPY_FROM = 0.995


def data_notes(study: Study, rows: ModelRows) -> Iterator[Note]:
    spec, census = study.spec, study.census
    yield from spec.table.notes
    # A cluster's labels are never shown, and neither are notes that quote them.
    shown = [n for n in spec.used_columns if n != spec.steering.get("cluster") or n in study.encoding.variables]
    yield from column_notes([spec.table.columns[name] for name in shown])
    for name in spec.left_out:
        if (info := spec.table.columns.get(name)) and info.not_numeric and name not in spec.steering.values():
            yield Note("warning", f"{name} is mostly numbers, but was left out: {spec.left_out[name]}.")
    yield from rows.notes
    if constant := [variable.name for variable in study.constant]:
        yield Note("info", f"Left out for being constant in the rows used: {listed(constant, 12)}.")
    for name, lookup in study.encoding.lookups.items():
        variable, rows_at = study.encoding.variables[name], census.level_rows[name]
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
    if spec.outcomes:
        yield Note(
            "info",
            f"The event is {spec.target} = {spec.outcomes[1]}, against {spec.outcomes[0]}. --event changes that.",
        )
    elif zeros := study.design.blocks.summarise(_zero_targets) if _may_hold_zero(study) else 0:
        yield Note("info", f"{spec.target} is zero in {count(zeros, 'row')}, where MAPE is undefined.")


def _may_hold_zero(study: Study) -> bool:
    extent = study.census.extents.get(OBSERVED) or study.census.extents[RESPONSE]
    return extent.low <= 0 <= extent.high


def _zero_targets(block: Block) -> int:
    return int(np.count_nonzero(block.columns.get(OBSERVED, block.columns[RESPONSE]) == 0))


def relations(trainer: Trainer, solution: Solution) -> dict[int, str]:
    """Each aliased column's exact relation with earlier ones, as an equation."""
    names, found = trainer.design.encoding.names, dict[int, str]()
    for j in np.setdiff1d(trainer.all_columns, solution.columns).tolist():
        if len(found) >= _MOST_RELATIONS:
            found[j] = f"{names[j]} is an exact combination of other columns"
            continue
        constant, slopes = solution.relation(j)
        parts = [exact(constant, 7)] if constant or not slopes else []
        parts += [
            f"{exact(m, 6)} × {names[i]}".removeprefix("1 × ").replace("-1 × ", "-", m < 0) for i, m in slopes.items()
        ]
        shown = " + ".join(parts[:7]).replace("+ -", "- ") + (f" + {len(parts) - 7:,} more" if len(parts) > 7 else "")
        found[j] = f"{names[j]} = {shown}"
    return found


def model_notes(analysed: Analysed, aliased: dict[int, str]) -> Iterator[Note]:
    study, evidence, validation = analysed.study, analysed.evidence, analysed.validation
    spec, options = study.spec, study.spec.options
    for relation in list(aliased.values())[:_MOST_RELATIONS]:
        yield Note("info", f"{relation}, exactly. That column adds nothing, and has no estimate.")
    if len(aliased) > _MOST_RELATIONS:
        yield Note(
            "info", f"{count(len(aliased) - _MOST_RELATIONS, 'more column')} are exact combinations of others too."
        )
    yield from _copies(study, analysed.trainer)
    if evidence and evidence.fit.perfect:
        yield Note(
            "warning", f"The fit is perfect: the predictors give {spec.target} exactly. Was it computed from them?"
        )
    if evidence and evidence.sums.exact_rows.count and analysed.has_inference:
        text = (
            f"Leverage is 1 in {evidence.origin.rows_text(evidence.sums.exact_rows)}: "
            "the fit passes through such a row "
            "whatever its value. Robust errors give it an average variance."
        )
        yield Note("info", text)
    if evidence and evidence.sums.exact_rows.count and options.no_row_data:
        yield Note("warning", "Some coefficients rest on one row each, and reveal its target despite --no-row-data.")
    yield from (Note("warning", text) for text in analysed.leaks)
    if validation.rows_not_scored:
        text = (
            f"{count(validation.rows_not_scored, 'held-out row')} had a level that no training row had, and so could "
            "not be predicted. The held-out figures leave such rows out."
        )
        yield Note("warning" if validation.rows_not_scored > analysed.rows.n * options.repeats / 100 else "info", text)
    if study.census.n < analysed.rows.n:
        yield Note("info", f"The coefficients come from the {study.census.n:,} training rows alone.")
    if (
        validation.splits
        and min(split.train.n for split in validation.splits) <= study.coefficients
        and options.method == "plain"
    ):
        yield Note("warning", "Some splits have no more training rows than coefficients, so their errors mean little.")
    yield from _method_notes(analysed)


def _copies(study: Study, trainer: Trainer) -> Iterator[Note]:
    factor, names = trainer.factor, study.encoding.names
    correlations = factor.r[1:, -1] @ factor.r[1:, :-1] / factor.weight / factor.spreads[:-1] / factor.spreads[-1]
    for j in (
        np.flatnonzero((np.abs(correlations) >= _COPY_FROM) & (factor.spreads[:-1] > 0))[:3] if len(names) > 2 else ()
    ):
        text = (
            f"{names[j]} looks like a copy of {study.spec.target} (correlation {number(correlations[j])}). If it would "
            "not be known when predicting, leave it out with --drop."
        )
        yield Note("warning", text)


def _method_notes(analysed: Analysed) -> Iterator[Note]:
    study, options = analysed.study, analysed.study.spec.options
    if options.method in SELECTIONS:
        text = "The same rows chose these terms, so their p-values and intervals are descriptive and too optimistic."
        yield Note("info", text + (" Those from the test rows are honest." if analysed.test_rows else ""))
    elif not analysed.has_inference:
        yield Note(
            "info", f"A {options.method} fit has no p-values. The checks describe the plain fit of the terms it kept."
        )
    if options.method == "mape":
        yield Note("info", "Minimising MAPE favours low predictions; a positive ME shows by how much.")
    if study.family.transform:
        text = (
            f"Predictions and their errors are in the units of {study.spec.target}, "
            "corrected for the bias of transforming back."
        )
        yield Note("info", text)
    if study.se == "hac":
        order = f"{study.spec.steering['time']} order" if options.time else "file order"
        yield Note("info", f"The HAC standard errors use {count(hac_lags(study.census.n), 'lag')}, in {order}.")
    if analysed.has_inference and len(study.cluster_columns(study.encoding)):
        name = study.spec.steering["cluster"]
        yield Note("info", f"Each level of {name} is a single cluster, so its clustered error gives no valid test.")
    if study.clusters and study.clusters < 20 and analysed.has_inference:
        yield Note("warning", f"With only {study.clusters} clusters, clustered standard errors tend to be too small.")
    if options.time and analysed.validation.scheme.endswith("loo"):
        yield Note(
            "info", "Leave-one-out lets a row's future help to predict it. --cv or --window tests in time order."
        )
    if options.time and options.cluster and analysed.validation.splits:
        yield Note("info", "The splits follow time, so a cluster can have rows on both sides.")

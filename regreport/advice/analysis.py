"""The numbers of one run: validate the method, fit the final model, and gather the evidence on it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regreport.advice.dependence import candidates, find_dependence
from regreport.checks.evidence import Evidence, gather_evidence
from regreport.design.batches import Design
from regreport.design.dependence import Dependence
from regreport.design.meanings import holds_periods
from regreport.design.rows import ModelRows, model_rows
from regreport.design.specification import Specification, specify
from regreport.design.weights import weight_kind
from regreport.engine.summaries import Array
from regreport.engine.table import Block, Table
from regreport.engine.triangle import upper_factor
from regreport.errors import InputError
from regreport.estimators import DEFAULT_METHOD
from regreport.estimators.fit import Fit
from regreport.estimators.frame import (
    ModelFrame,
    alone_in_their_level,
    clustered_by_factors,
    first_triangle,
    has_rows_to_spare,
    model_frame,
    refitted,
    why_unfit,
)
from regreport.estimators.methods import Method
from regreport.estimators.training import Trainer
from regreport.families.base import Family
from regreport.families.targets import with_family
from regreport.inference.panels import absorbed_clusters
from regreport.inference.residuals import LEVERAGE
from regreport.inference.resistant import MEstimate, as_fit
from regreport.options import Options
from regreport.progress import announce
from regreport.results.report import Imputation, Validation
from regreport.validation.left_out import LeftOut, left_out_validation
from regreport.validation.methods import is_forward, splits_for, training_frame, validated
from regreport.validation.projected import validated_afresh
from regreport.validation.splits import PIECES, TEST
from regreport.validation.tuning import Tuned


@dataclass(frozen=True, kw_only=True)
class Analysis:
    frame: ModelFrame
    rows: ModelRows
    # The rows that the reported model was fitted on, with every candidate term.
    trainer: Trainer
    # The unpenalised fit of the terms that were kept, if there are rows enough for one.
    evidence: Evidence | None
    validation: Validation
    tuned: Tuned | None = None
    # A sample of the held-out rows, if there were splits.
    split_rows: Block | None = None
    test_rows: Design | None = None
    leaks: tuple[str, ...] = ()
    splits_converged: bool = True
    # A robust fit's own evidence, and the rows that it sets aside. The checks are then of the other rows.
    resistant: Evidence | None = None
    set_aside: tuple[int, ...] = ()
    # With imputations, `evidence` is of the first completed set.
    pooled: Evidence | None = None
    imputation: Imputation | None = None

    @property
    def converged(self) -> bool:
        return self.reported[0].converged and (not self.tuned or self.tuned.converged)

    @cached_property
    def held_out(self) -> Block | None:
        """A sample of the held-out rows with their predictions. A model of classes has none."""
        if self.validation.splits or self.tuned or not self.evidence or self.split_rows:
            return self.split_rows
        return LeftOut.of(self.frame, self.evidence.fit).sample(self.evidence.rows)

    @property
    def tested(self) -> Evidence | None:
        """The evidence, if it is on the very model that is reported."""
        return self.pooled or self.resistant or (self.evidence if self.frame.traits.has_inference else None)

    @property
    def reported(self) -> tuple[Trainer, Array]:
        """The reported model's rows and terms, and its parameters."""
        if self.tested:
            return self.tested.fit.trainer, self.tested.fit.params
        assert self.tuned
        return self.trainer, self.tuned.params


def analyse(table: Table, options: Options, like: Family | None = None, known: Dependence | None = None) -> Analysis:
    """`known` saves looking for what the errors depend on."""
    return analysed(*with_family(specify(table, options), like), known)


def analysed(spec: Specification, family: Family, known: Dependence | None = None) -> Analysis:
    revealing = np.zeros(0, np.int64)
    while True:
        analysis = _analysis(*framed(spec, family, revealing, known))
        if not spec.options.no_row_data or not len(more := _revealing_rows(analysis)):
            return analysis
        revealing = np.union1d(revealing, more)


def _revealing_rows(analysis: Analysis) -> Array:
    """Rows that a coefficient would rest on alone, and so give away."""
    standouts = analysis.evidence.standouts if analysis.evidence else None
    exact = standouts.rows[standouts.columns[LEVERAGE] == 1] if standouts else []
    return np.union1d(alone_in_their_level(analysis.frame), exact).astype(np.int64)


def framed(
    spec: Specification, family: Family, revealing: Array | None = None, known: Dependence | None = None
) -> tuple[ModelFrame, ModelRows, Fit | None]:
    """The rows, with the units or the time that their errors depend on, and their plain fit if that was needed."""
    spec = spec.allowing_for(known) if known else spec
    rows = model_rows(spec, revealing)
    frame = model_frame(spec, family, rows.blocks, rows.n)
    announce("Fitting")
    open_panel = (
        frame.within and spec.options.se == "auto" and not spec.options.cluster and weight_kind(spec) != "frequency"
    )
    needs_fit = not known and (open_panel or any(candidates(spec)))
    if not needs_fit or not (fit := refitted(frame, frame.design, first_triangle(frame))):
        return frame, rows, None
    own = (absorbed_clusters(frame, fit) if open_panel else Dependence()) if frame.within else None
    # Where only periods are absorbed, the units may be in another column.
    open_units = not own or (own.cluster and holds_periods(spec.table.columns[own.cluster]))
    found = spec.allowing_for(find_dependence(frame, rows, fit)) if open_units else spec
    if own and not found.dependence.cluster:
        frame = clustered_by_factors(frame, rows.blocks, own)
        return frame, rows, replace(fit, trainer=frame.trainer(frame.design, fit.trainer.triangle))
    if not found.found:
        return replace(frame, spec=found), rows, fit
    return framed(spec, family, revealing, found.dependence)


def _analysis(frame: ModelFrame, rows: ModelRows, plain: Fit | None) -> Analysis:
    spec = _fit_for_method(frame).spec
    if not _needs_splits(frame):
        whole = gather_evidence(frame, plain or Fit.of(frame.trainer(frame.design, first_triangle(frame))))
        trainer = whole.fit.trainer
        validation = left_out_validation(whole.fit, whole.errors)
        return Analysis(frame=frame, rows=rows, trainer=trainer, evidence=whole, validation=validation)

    if frame.projection:
        frame = _fit_for_method(training_frame(frame, scheme := splits_for(frame, 1)))
        validation, split_rows = validated_afresh(frame, scheme)
        whole = gather_evidence(frame, Fit.of(frame.trainer(frame.design)))
        return Analysis(
            frame=frame,
            rows=rows,
            trainer=whole.fit.trainer,
            evidence=whole,
            validation=validation,
            split_rows=split_rows,
            leaks=scheme.leaks,
        )
    scheme = splits_for(frame, PIECES if Method(spec.options).has_choices else 1)
    frame, test_rows = _fit_for_method(training_frame(frame, scheme)), None
    if scheme.single and (split := scheme.partitions[0].splits[0]).has(TEST):
        test_rows = Design(scheme.partitions[0].rows(split.roles == TEST), frame.encoding)
    trainer, tuned, validation, split_rows, converged = validated(frame, scheme)
    kept = _restricted(frame, trainer, tuned.terms)
    fit, resistant, aside = Fit.of(kept) if has_rows_to_spare(kept) else None, None, np.zeros(0, np.int64)
    if fit and frame.traits.resists:
        robust, aside = as_fit(fit)
        resistant = gather_evidence(frame, robust, judged=False, own=MEstimate(fit.n))
        fit = refitted(frame, fit.design.without(aside))
    return Analysis(
        frame=frame,
        rows=rows,
        trainer=trainer,
        evidence=gather_evidence(frame, fit, without=aside.tolist()) if fit else None,
        resistant=resistant,
        set_aside=tuple(aside.tolist()),
        validation=validation,
        tuned=tuned,
        split_rows=split_rows,
        test_rows=test_rows,
        leaks=scheme.leaks,
        splits_converged=converged,
    )


def _fit_for_method(frame: ModelFrame) -> ModelFrame:
    if reason := why_unfit(frame, frame.spec.options.method, frame.census.n):
        raise InputError(reason)
    return frame


def _needs_splits(frame: ModelFrame) -> bool:
    options = frame.spec.options
    if options.split or options.cv or options.window or options.split_column or options.fold_column:
        return True
    # Leaving out one row would leave the rest of its cluster in, unless the model is meant to know the clusters.
    modelled = {name for variable in frame.encoding.variables.values() for name in variable.expression.columns}
    grouped = len(frame.cluster_sizes) >= 3 and not frame.within and frame.spec.steering["cluster"] not in modelled
    return options.method != DEFAULT_METHOD or grouped or is_forward(frame)


def _restricted(frame: ModelFrame, trainer: Trainer, terms: tuple[str, ...]) -> Trainer:
    """The same rows with only these terms."""
    encoding, triangle = frame.encoding.only(terms), trainer.triangle
    kept = [*frame.encoding.columns(terms, True), -1]
    r = triangle.r if encoding.width == frame.encoding.width else upper_factor(triangle.r[:, kept])
    return frame.trainer(Design(trainer.design.blocks, encoding), replace(triangle, r=r, centre=encoding.centre))

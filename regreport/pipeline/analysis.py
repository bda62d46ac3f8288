"""The numbers of one run: validate the method, fit the final model, and gather the evidence on it."""

from dataclasses import dataclass, replace

import numpy as np

from regreport.checks.evidence import Evidence
from regreport.data.design import Design
from regreport.data.summaries import Array
from regreport.errors import InputError
from regreport.models.factor import Factor, triangle
from regreport.models.fitted import Fitted, fit_model, reduced
from regreport.models.methods import Method
from regreport.models.metrics import BASELINE
from regreport.models.residuals import second_pass
from regreport.models.training import Trainer
from regreport.options import WITH_INFERENCE
from regreport.pipeline.rows import ModelRows, model_rows
from regreport.pipeline.specification import Specification
from regreport.pipeline.study import Study, learn, why_unfit
from regreport.progress import announce, tracked
from regreport.results.report import Validation
from regreport.validation.folds import Folds
from regreport.validation.scoring import PARTS, Scored, metrics_of, score, summarised
from regreport.validation.splits import PIECES, TEST, TRAIN, VALIDATION, Scheme, Split, plan_splits
from regreport.validation.tuning import Tuned, folded_curve, held_out_curve, tune


@dataclass(frozen=True)
class Analysed:
    study: Study
    rows: ModelRows
    # The rows that the reported model was fitted on, with every candidate term.
    trainer: Trainer
    tuned: Tuned | None
    # The unpenalised fit of the terms that were kept, if there are rows enough for one.
    evidence: Evidence | None
    validation: Validation
    test_rows: Design | None
    leaks: tuple[str, ...] = ()

    @property
    def has_inference(self) -> bool:
        return self.study.spec.options.method in WITH_INFERENCE


def analyse(spec: Specification) -> Analysed:
    options, rows = spec.options, model_rows(spec)
    study = learn(spec, rows.blocks, rows.n)
    if reason := why_unfit(study, options.method, rows.n):
        raise InputError(reason)
    announce("Fitting")
    if not _needs_splits(study):
        trainer = study.family.trainer(study.design, reduced(study.design, study.offset), study.intercept)
        whole = gather_evidence(study, fit_model(study.family, trainer))
        return Analysed(study, rows, trainer, None, whole, _left_out(whole), None)

    scheme = splits_for(study, PIECES if Method(options).has_choices else 1)
    study, test_rows = trained_study(study, scheme), None
    if reason := why_unfit(study, options.method, study.census.n):
        raise InputError(reason)
    if scheme.single and (split := scheme.partitions[0].splits[0]).has(TEST):
        test_rows = Design(scheme.partitions[0].rows(split.roles == TEST), study.encoding)
    trainer, tuned, validation = _validated(study, scheme)
    kept = restricted(study, trainer, tuned.terms)
    enough = kept.factor.solve(kept.all_columns).rank < kept.factor.n
    evidence = gather_evidence(study, fit_model(study.family, kept)) if enough else None
    return Analysed(study, rows, trainer, tuned, evidence, validation, test_rows, scheme.leaks)


def _needs_splits(study: Study) -> bool:
    options = study.spec.options
    if options.split or options.cv or options.window or options.split_column or options.fold_column:
        return True
    # Leaving out one row would leave the rest of its cluster in, unless the model is meant to know the clusters.
    modelled = {name for variable in study.encoding.variables.values() for name in variable.expression.columns}
    grouped = (study.clusters or 0) >= 3 and study.spec.steering["cluster"] not in modelled
    return options.method != "plain" or grouped


def splits_for(study: Study, pieces: int) -> Scheme:
    spec = study.spec
    keys = {option: name if option == "time" else spec.levels_key(name) for option, name in spec.steering.items()}
    columns = {option: spec.table.columns[key] for option, key in keys.items()}
    return plan_splits(study.design.blocks, study.census.n, spec.options, columns, spec.family == "logistic", pieces)


def trained_study(study: Study, scheme: Scheme) -> Study:
    """With one split, nothing is learnt from its held-out rows: not even which levels exist."""
    if not scheme.single:
        return study
    partition = scheme.partitions[0]
    return learn(study.spec, partition.rows(partition.splits[0].roles == TRAIN), study.census.n // 2, "training rows")


def folds_for(study: Study, scheme: Scheme, index: int) -> tuple[Folds, list[Split]]:
    """One partition's reduced rows, and those of its splits that have rows on both sides."""
    folds = Folds(scheme.partitions[index], study.encoding, study.family, study.intercept, study.offset)
    splits = [s for s in folds.partition.splits if folds.has_rows(s, TRAIN) and folds.sizes[s.roles > TRAIN].any()]
    if not splits:
        raise InputError(f"With {study.census.n:,} rows, the split leaves none to test on. Hold out a larger share.")
    return folds, splits


def _validated(study: Study, scheme: Scheme) -> tuple[Trainer, Tuned, Validation]:
    method = study.method(study.spec.options)
    rule = method.rule(scheme.partitions[0].splits[0].has(VALIDATION))
    scored: list[Scored] = []
    for index in tracked(range(len(scheme.partitions))[::-1], "Repeating"):
        folds, splits = folds_for(study, scheme, index)
        tunings = [tune(method, folds, split, rule, exact=scheme.single) for split in tracked(splits, "Validating")]
        scored[:0] = score(folds, splits, [tuned.beta for tuned in tunings], list(PARTS.values()))
    final = splits[0] if scheme.single else Split("all", np.full(len(folds.sizes), TRAIN))
    tuned = tunings[0] if scheme.single else tune(method, folds, final, rule, exact=True)
    if tuned.curve is None and len(tuned.path) > 1:
        # Nothing is chosen by this curve; it is only shown.
        if len(splits) > 1:
            curve = folded_curve(folds, splits, TEST, [each.path for each in tunings], len(tuned.path))
        else:
            curve = held_out_curve(method, folds, final, tuned.path)
        tuned = replace(tuned, curve=curve)
    return folds.trainer(final.roles == TRAIN), tuned, summarised(scheme, scored, study.family.name)


def restricted(study: Study, trainer: Trainer, terms: tuple[str, ...]) -> Trainer:
    """The same rows with only these terms."""
    encoding, factor = study.encoding.only(terms), trainer.factor
    r = triangle(factor.r[:, [*study.encoding.columns(terms, True), -1]])
    narrow = Factor(r, factor.n, encoding.centre, factor.offset)
    return study.family.trainer(Design(trainer.design.blocks, encoding), narrow, study.intercept)


def refitted(fit: Fitted, design: Design) -> Fitted | None:
    """The same model on other rows, if they are enough for it."""
    if not design.blocks.summarise(len):
        return None
    trainer = fit.family.trainer(design, reduced(design, fit.trainer.factor.offset), fit.trainer.intercept)
    enough = trainer.factor.solve(trainer.all_columns).rank < trainer.factor.n and trainer.factor.spreads[-1] > 0
    return fit_model(fit.family, trainer) if enough else None


def gather_evidence(study: Study, fit: Fitted, without: Array | None = None) -> Evidence:
    spec, census = study.spec, study.census
    announce("Checking")
    return Evidence(
        fit,
        second_pass(fit, study.se),
        study.sample if without is None else study.sample.where(~np.isin(study.sample.rows, without)),
        census.level_rows,
        census.level_sums,
        spec.table.columns,
        spec.table.origin,
        spec.formula.response.name,
        spec.outcomes[1] if spec.outcomes else None,
        spec.steering.get("time"),
        study.se,
        spec.options.seed,
        spec.options.method,
    )


def _left_out(evidence: Evidence) -> Validation:
    sums, linear = evidence.sums, evidence.fit.linear
    assert sums.train
    description = "leave-one-out" if linear else "approximate (one-step) leave-one-out"
    held_out = metrics_of(sums.left_out), metrics_of(sums.left_out, BASELINE)
    scheme = "loo" if linear else "one-step-loo"
    return Validation(scheme, description, sums.train.metrics(), None, *held_out, rows_not_scored=sums.exact_rows.count)

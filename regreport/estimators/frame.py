"""The model frame: the rows that a model is fitted on, with the levels and centres that were learnt from them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args

import msgspec
import numpy as np

from regreport import limits
from regreport.design.batches import CLUSTER, RESPONSE, SECOND_CLUSTER, WEIGHT, Design
from regreport.design.census import Census, take_census
from regreport.design.dependence import Dependence
from regreport.design.encoding import Encoding, coded_terms, codes_key, learn_encoding, term_width
from regreport.design.formula import term_name
from regreport.design.specification import Specification, orders, references
from regreport.engine.blocks import Blocks
from regreport.engine.names import matches, resolve, resolve_level, split_names
from regreport.engine.reduction import Reduction
from regreport.engine.summaries import Array, Examples
from regreport.engine.table import Block, distinct_values
from regreport.engine.triangle import Triangle
from regreport.errors import InputError
from regreport.estimators import METHODS, Traits
from regreport.estimators.fit import Fit
from regreport.estimators.irls import Irls
from regreport.estimators.least_squares import LeastSquares
from regreport.estimators.methods import Method
from regreport.estimators.newton import Newton
from regreport.estimators.projection import Projection, projection
from regreport.estimators.theta import with_theta
from regreport.estimators.training import Trainer
from regreport.estimators.within import Within
from regreport.families import FamilyName, family_named
from regreport.families.base import Family
from regreport.families.parameters import Parameters
from regreport.options import Options
from regreport.reading.gaps import is_mark
from regreport.results.model import Variable
from regreport.wording import count, listed, quoted


@dataclass(frozen=True)
class ModelFrame:
    spec: Specification
    design: Design
    census: Census
    sample: Block
    family: Family
    # Variables that turned out not to vary in these rows.
    constant: tuple[Variable, ...]
    # How many rows each cluster has.
    cluster_sizes: Array
    projection: Projection | None = None

    @property
    def within(self) -> Within | None:
        return self.projection.within if self.projection else None

    @property
    def checks(self) -> tuple[str, ...]:
        """The search for interactions refits models, which it cannot do with a projection."""
        own = tuple(id for id in self.family.checks if id != "additivity" or not self.projection)
        return ("instruments", *own) if self.projection and self.projection.stage else own

    @property
    def encoding(self) -> Encoding:
        return self.design.encoding

    @cached_property
    def parameters(self) -> Parameters:
        return self.family.parameters(self.encoding)

    @property
    def traits(self) -> Traits:
        return METHODS[self.spec.options.method]

    @property
    def intercept(self) -> bool:
        return self.spec.formula.intercept

    @property
    def coefficients(self) -> int:
        return int(np.count_nonzero(self.parameters.column_of >= (not self.intercept)))

    @property
    def y_centre(self) -> float:
        """What the response is centred on."""
        return self.census.response_sum / self.census.weight if self.intercept and self.family.least_squares else 0.0

    def cluster_columns(self, encoding: Encoding) -> Array:
        """The columns that tell the clusters themselves apart. Each rests on one cluster, so none can be tested."""
        cluster = self.spec.steering.get("cluster")
        own = {name for name, v in encoding.variables.items() if v.levels and v.expression.column == cluster}
        return encoding.columns((term.name for term in encoding.terms if own & set(term.variables)), False)

    def method(self, options: Options) -> Method:
        terms = list(self.encoding.spans)
        asked = [variable.name for variable in self.constant]
        words = [word for word in split_names(options.keep, terms) if not matches(word, asked)]
        return Method(options, [resolve(word, terms, "term") for word in words])

    def trainer(self, design: Design, triangle: Triangle | None = None, family: Family | None = None) -> Trainer:
        """The family's estimator, on these rows or some of them.

        `triangle` saves reducing them again, and `family` saves estimating its theta.
        """
        y_centre, least_squares = self.y_centre, self.family.least_squares
        if triangle is None:
            reduction = design.summarise(
                lambda batch: Reduction.of(
                    batch.x, (batch.less_offset if least_squares else batch.y) - y_centre, batch.weights
                )
            )
            triangle = reduction.triangle(design.encoding.centre, y_centre)
        if self.family.least_squares:
            return LeastSquares(self.family, design, triangle, self.intercept)
        if self.family.predicts == "class":
            return Newton(self.family, design, triangle, self.intercept)
        trainer = Irls(family or self.family, design, triangle, self.intercept)
        return with_theta(trainer) if self.family.estimates_theta and not family else trainer


def model_frame(
    spec: Specification, family: Family, blocks: Blocks[Block], about: int, rows: str = "rows"
) -> ModelFrame:
    """`about` is roughly how many rows there are, and `rows` is what messages call them."""
    options = spec.options
    categories = {v.name: spec.category_info(v).levels for v in spec.variables if spec.is_category(v)}
    census = take_census(
        blocks, spec.variables, {name: len(levels) for name, levels in categories.items()}, about, options.seed
    )
    if census is None:
        raise InputError(f"There are no {rows}.")
    if census.extents[RESPONSE].low == census.extents[RESPONSE].high:
        where = f"the {census.n:,} {rows} used" if census.n > 1 else "the one row that is used"
        raise InputError(f"The target {quoted(spec.target)} is constant in {where}, so more rows are needed.")
    _check_response(spec, family, blocks)
    firsts, ordered = _references(spec, family, categories), orders(options, spec.table)
    variables, lookups = {}, {}
    for variable in spec.variables:
        if (name := variable.name) in categories:
            order = ordered.get(variable.expression.column, [])
            levels, lookups[name] = _levels(name, categories[name], census.level_rows[name], firsts.get(name), order)
            if len(levels) > 1:
                variables[name] = msgspec.structs.replace(variable, levels=levels)
        elif variable.expression.level_tests or any(
            census.extents[c].low < census.extents[c].high for c in variable.expression.numbers
        ):
            variables[name] = variable
    terms = [[variables[v.name] for v in term] for term in spec.formula.terms if all(v.name in variables for v in term)]
    if spec.formula.terms and not terms:
        raise InputError(f"No predictor varies in the {census.n:,} {rows} used.")
    _check_width(terms, variables, spec.formula.intercept)
    _check_sizes(spec, census, terms)
    means = {name: sums / census.n for name, sums in census.sums.items()}
    used = {variable.name for term in terms for variable in term}
    encoding = learn_encoding(terms, spec.formula.intercept, {n: lookups[n] for n in lookups if n in used}, means)
    if family.predicts == "class":
        encoding = replace(encoding, classes=len(spec.response.classes))
        if (size := family.parameters(encoding).size) > limits.CLASS_COEFFICIENTS:
            raise InputError(
                f"The model has {size:,} coefficients, and the limit for {family.name} models is "
                f"{limits.CLASS_COEFFICIENTS:,}. Use fewer predictors or classes."
            )
    constant = tuple(variable for variable in spec.variables if variable.name not in variables)
    sizes = _cluster_sizes(spec, blocks, encoding) if "cluster" in spec.steering else np.zeros(0)
    frame = ModelFrame(
        spec=spec,
        family=family,
        design=Design(blocks, encoding),
        census=census,
        sample=census.sample.block(),
        constant=constant,
        cluster_sizes=sizes,
    )
    return projected(frame, blocks) if spec.factors or spec.endogenous else frame


def projected(frame: ModelFrame, blocks: Blocks[Block]) -> ModelFrame:
    """The frame with its effects absorbed and its first stage fitted, on these rows."""
    spec, family = frame.spec, frame.family
    if (spec.factors and not family.absorbs) or (spec.endogenous and not family.least_squares):
        option = "--endogenous" if spec.endogenous else "--absorb"
        names = (
            name
            for name in get_args(FamilyName)
            if (other := family_named(name)).absorbs and (other.least_squares or not spec.endogenous)
        )
        raise InputError(f"{option} cannot go with a {family.name} model. Give --family {listed(names, last='or')}.")
    raw = frame.projection.raw if frame.projection else frame.encoding
    found = projection(spec, family, blocks, raw, lambda design: frame.trainer(design).triangle)
    encoding = found.wide.only(name for name in raw.spans if name not in spec.instruments)
    return replace(frame, design=Design(blocks.view(found), encoding), sample=found(frame.sample), projection=found)


def clustered_by_factors(frame: ModelFrame, unprojected: Blocks[Block], dependence: Dependence) -> ModelFrame:
    """With absorbed columns for its clusters, which costs no row and so needs no new projection."""
    factors = {factor.name: factor for factor in frame.spec.factors}
    if not (chosen := [factors[name] for name in dependence.steering.values()]):
        return frame
    keys, size = dict(zip((CLUSTER, SECOND_CLUSTER), (factor.key for factor in chosen), strict=False)), chosen[0].size

    def clustered(block: Block) -> Block:
        return replace(block, columns={**block.columns, **{key: block.columns[own] for key, own in keys.items()}})

    sizes = unprojected.summarise(lambda block: np.bincount(block.columns[keys[CLUSTER]], minlength=size))
    return replace(
        frame,
        spec=frame.spec.allowing_for(dependence),
        design=replace(frame.design, blocks=frame.design.blocks.view(clustered)),
        sample=clustered(frame.sample),
        cluster_sizes=sizes[sizes > 0],
    )


def _check_response(spec: Specification, family: Family, blocks: Blocks[Block]) -> None:
    def objections(block: Block) -> dict[str, Examples[int]]:
        return {why: Examples.of(block.rows[rows]) for why, rows in family.objections(block.columns[RESPONSE]).items()}

    for why, rows in (blocks.summarise(objections) if family.objections(np.zeros(0)) else {}).items():
        if rows.count:
            raise InputError(
                f"A {family.name} model needs {why.format(target=quoted(spec.response.name))} in "
                f"{spec.table.origin.rows_text(rows)}. Correct such values, leave them out with --exclude-rows or "
                "--na, or choose another --family."
            )


def _references(spec: Specification, family: Family, categories: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    found = dict[str, str]()
    for name, word in references(spec.options, spec.table.header).items():
        if name == spec.target and family.predicts == "class" and not family.ordered:
            continue
        variables = [v.name for v in spec.variables if v.expression.column == name and v.name in categories]
        if not variables:
            raise InputError(
                f"--reference needs a category in the model, and {quoted(name)} is not one. See --categorical."
            )
        found |= {variable: resolve_level(word, categories[variable], f"{name} level") for variable in variables}
    return found


def _levels(
    name: str, known: tuple[str, ...], rows: Array, reference: str | None, order: Sequence[str]
) -> tuple[tuple[str, ...], Array]:
    """The levels that have rows, the reference first, and each of the table's codes' place among them."""
    codes, places = np.flatnonzero(rows).tolist(), {level: place for place, level in enumerate(order)}
    if order and (unplaced := [known[code] for code in codes if known[code] not in places]):
        raise InputError(f"--order gives no place to {listed(map(quoted, unplaced))} in {quoted(name)}.")
    if reference is None and not order:
        # Nobody wants every level compared with NA.
        reference = next((known[code] for code in codes if not is_mark(known[code])), None)
    codes.sort(key=lambda code: (known[code] != reference, places.get(known[code], 0)))
    if reference is not None and known[codes[0]] != reference:
        raise InputError(f"The reference level {quoted(reference)} of {quoted(name)} has none of the fitted rows.")
    if len(codes) > limits.LEVELS:
        raise InputError(f"{quoted(name)} has {len(codes):,} levels, and the limit is {limits.LEVELS:,}.")
    lookup = np.full(len(known), -1, np.int16)
    lookup[codes] = np.arange(len(codes))
    return tuple(known[code] for code in codes), lookup


def _check_width(terms: list[list[Variable]], variables: Mapping[str, Variable], intercept: bool) -> None:
    widths = {spec.name: term_width(spec, variables) for spec in coded_terms(terms, intercept)}
    if (width := sum(widths.values()) + intercept) > limits.COEFFICIENTS:
        widest = max(widths, key=lambda name: widths[name])
        raise InputError(
            f"The model has {width:,} coefficients, and the limit is {limits.COEFFICIENTS:,}. "
            f"The largest term is {quoted(widest)}, with {widths[widest]:,}."
        )


def _check_sizes(spec: Specification, census: Census, terms: list[list[Variable]]) -> None:
    """Each column is within the limits, but a product or a power of them may not be."""
    weights = math.log10(census.extents[WEIGHT].high) / 2 if WEIGHT in census.extents else 0.0
    sizes = {
        term_name(term): sum(np.log10(census.sizes[v.name].high or 1.0) for v in term if not v.levels) for term in terms
    }
    response = census.extents[RESPONSE]
    for name, size in {spec.response.name: np.log10(max(-response.low, response.high)), **sizes}.items():
        if not all(
            limits.SMALLEST <= 10 ** np.clip(each, -300, 300) <= limits.LARGEST for each in (size, size + weights)
        ):
            how = f"too {'large' if size + weights > 0 else 'small'}{', with their weights,' * bool(weights)}"
            raise InputError(f"The values of {name} are {how} for their squares to be summed. Rescale its columns.")


def _cluster_sizes(spec: Specification, blocks: Blocks[Block], encoding: Encoding) -> Array:
    sizes = distinct_values(blocks, CLUSTER)[1]
    clusters, name = len(sizes), quoted(spec.steering["cluster"])
    if clusters < 2:
        raise InputError(f"--cluster needs at least 2 clusters, and {name} has one.")
    if second := spec.steering.get("second_cluster"):
        if (others := len(distinct_values(blocks, SECOND_CLUSTER)[1])) < 2:
            raise InputError(f"--cluster needs at least 2 clusters, and {quoted(second)} has one.")
        clusters = int(np.minimum(sizes, others).sum())
    if clusters * encoding.width > limits.CLUSTER_CELLS:
        raise InputError(
            f"Clustered errors hold a sum for each {'pair of clusters' if second else 'cluster'} and coefficient, and "
            f"{clusters:,} by {encoding.width:,} is past the limit of {limits.CLUSTER_CELLS:,}. See --absorb."
        )
    return sizes


def suits(family: Family, traits: Traits) -> bool:
    return (
        family.least_squares if traits.absolute_loss or traits.resists else family.takes_penalty or not traits.penalises
    )


def why_unfit(frame: ModelFrame, method: str, rows: int) -> str | None:
    """Why a method cannot be fitted on this many rows, if it cannot."""
    traits, target = METHODS[method], quoted(frame.spec.target)
    if not traits.fits_wide_data and (size := frame.coefficients + frame.encoding.absorbed) >= rows:
        return (
            f"The model has {count(size, 'coefficient')} but only {count(rows, 'row')} to fit them on, "
            "and it needs more rows than coefficients. Name fewer predictors with -x, or use --method "
            f"{'lasso' if suits(frame.family, METHODS['lasso']) else 'forward'}."
        )
    if not suits(frame.family, traits):
        others = listed((name for name, other in METHODS.items() if suits(frame.family, other)), 9, last="or")
        return f"--method {method} does not suit the {frame.family.name} model of {target}. Use {others}."
    if traits.absolute_loss and frame.spec.response.transform:
        return f"--method {method} minimises errors in the target's own units, so it cannot take a transformed target."
    if traits.relative and (zeros := frame.census.observed_zeros):
        return (
            f"--method {method} divides by the target, and {target} is zero in {count(zeros, 'row')}. Use --method mae."
        )
    return None


def alone_in_their_level(frame: ModelFrame) -> Array:
    variables = {variable.name: variable for variable in frame.spec.variables}
    lone = {codes_key(variables[name]): rows == 1 for name, rows in frame.census.level_rows.items() if 1 in rows}
    found = frame.design.blocks.summarise(lambda b: [b.rows[flags[b.columns[key]]] for key, flags in lone.items()])
    return np.concatenate([np.zeros(0, np.int64), *found])


def has_rows_to_spare(trainer: Trainer) -> bool:
    rank = len(trainer.parameters.of(trainer.triangle.solve(trainer.all_columns).columns))
    return rank + trainer.design.encoding.absorbed < trainer.triangle.n


def first_triangle(frame: ModelFrame) -> Triangle | None:
    """That of a frame which has just been made, if absorbing its effects gave one."""
    r = frame.within.r if frame.within and not frame.spec.endogenous else None
    return None if r is None else Triangle(r, frame.census.n, frame.encoding.centre, frame.y_centre)


def refitted(frame: ModelFrame, design: Design, triangle: Triangle | None = None) -> Fit | None:
    """The model on other rows, if they are enough for it."""
    if design is not frame.design and not design.blocks.summarise(len):
        return None
    if frame.projection and design is not frame.design:
        try:
            design = projected(frame, design.blocks).design
        except InputError:
            return None
    trainer = frame.trainer(design, triangle)
    return Fit.of(trainer) if has_rows_to_spare(trainer) and trainer.triangle.spreads[-1] > 0 else None

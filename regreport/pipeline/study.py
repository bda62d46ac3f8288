"""What is learnt from the rows that a model is fitted on: its levels, its centres, and whether it can be fitted."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
import numpy as np

from regreport import limits
from regreport.data.blocks import Blocks
from regreport.data.census import Census, take_census
from regreport.data.design import CLUSTER, RESPONSE, Design
from regreport.data.encoding import Encoding, coded_terms, learn_encoding, term_width
from regreport.data.names import matches, resolve, resolve_level, split_names
from regreport.data.summaries import Array
from regreport.data.table import Block, distinct_values
from regreport.errors import InputError
from regreport.models.families import Family, Linear, Logistic, transform_of
from regreport.models.methods import Method
from regreport.models.metrics import EXACT_RANK_ROWS
from regreport.options import ABSOLUTE_LOSSES, PENALTIES, Analysis
from regreport.pipeline.specification import Specification
from regreport.results.model import Variable
from regreport.wording import count, quoted


@dataclass(frozen=True)
class Study:
    spec: Specification
    design: Design
    census: Census
    sample: Block
    family: Family
    # Variables that turned out not to vary in these rows.
    constant: tuple[Variable, ...]
    clusters: int | None

    @property
    def encoding(self) -> Encoding:
        return self.design.encoding

    @property
    def intercept(self) -> bool:
        return self.spec.formula.intercept

    @property
    def coefficients(self) -> int:
        return self.encoding.width - (not self.intercept)

    @property
    def offset(self) -> float:
        """What the response is centred on."""
        return self.census.response_sum / self.census.weight if self.intercept and self.family.name == "linear" else 0.0

    @property
    def se(self) -> str:
        return "cluster" if self.spec.options.cluster else self.spec.options.se

    def cluster_columns(self, encoding: Encoding) -> Array:
        """The columns that tell the clusters themselves apart. Each rests on one cluster, so none can be tested."""
        cluster = self.spec.steering.get("cluster")
        own = {name for name, v in encoding.variables.items() if v.levels and v.expression.column == cluster}
        return encoding.columns((term.name for term in encoding.terms if own & set(term.variables)), False)

    def method(self, options: Analysis) -> Method:
        terms = list(self.encoding.spans)
        asked = [variable.name for variable in self.constant]
        words = [word for word in split_names(options.keep, terms) if not matches(word, asked)]
        return Method(options, [resolve(word, terms, "term") for word in words])


def learn(spec: Specification, blocks: Blocks[Block], about: int, rows: str = "rows") -> Study:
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
    references = _references(spec, categories)
    variables, lookups = {}, {}
    for variable in spec.variables:
        if (name := variable.name) in categories:
            levels, lookups[name] = _levels(name, categories[name], census.level_rows[name], references.get(name))
            if len(levels) > 1:
                variables[name] = msgspec.structs.replace(variable, levels=levels)
        elif any(census.extents[source].low < census.extents[source].high for source in variable.expression.columns):
            variables[name] = variable
    terms = [[variables[v.name] for v in term] for term in spec.formula.terms if all(v.name in variables for v in term)]
    if spec.formula.terms and not terms:
        raise InputError(f"No predictor varies in the {census.n:,} {rows} used.")
    _check_width(terms, variables, spec.formula.intercept)
    means = {name: sums / census.n for name, sums in census.sums.items()}
    used = {variable.name for term in terms for variable in term}
    encoding = learn_encoding(terms, spec.formula.intercept, {n: lookups[n] for n in lookups if n in used}, means)
    family: Family = Linear(transform_of(spec.formula.response), census.observed_sum / census.weight)
    if spec.family == "logistic":
        family = Logistic(options.threshold, census.n * options.repeats <= EXACT_RANK_ROWS)
    constant = tuple(variable for variable in spec.variables if variable.name not in variables)
    clusters = _clusters(spec, blocks, encoding) if options.cluster else None
    return Study(spec, Design(blocks, encoding), census, census.sample.block(), family, constant, clusters)


def _references(spec: Specification, categories: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    found, header = dict[str, str](), spec.table.header
    for pair in spec.options.reference:
        # Either side may hold an equals sign.
        cuts = [i for i, character in enumerate(pair) if character == "="]
        cut = next((i for i in cuts if matches(pair[:i], header.names)), cuts[0])
        name = header.resolve(pair[:cut])
        variables = [v.name for v in spec.variables if v.expression.column == name and v.name in categories]
        if not variables:
            raise InputError(
                f"--reference needs a category in the model, and {quoted(name)} is not one. See --categorical."
            )
        found |= {
            variable: resolve_level(pair[cut + 1 :], categories[variable], f"{name} level") for variable in variables
        }
    return found


def _levels(name: str, known: tuple[str, ...], rows: Array, reference: str | None) -> tuple[tuple[str, ...], Array]:
    """The levels that have rows, the reference first, and each of the table's codes' place among them."""
    codes = sorted(np.flatnonzero(rows).tolist(), key=lambda code: known[code] != reference)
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


def _clusters(spec: Specification, blocks: Blocks[Block], encoding: Encoding) -> int:
    clusters, name = len(distinct_values(blocks, CLUSTER)[0]), quoted(spec.steering["cluster"])
    if clusters < 2:
        raise InputError(f"--cluster needs at least 2 clusters, and {name} has one.")
    if clusters * encoding.width > limits.CLUSTER_CELLS:
        raise InputError(
            f"Clustered errors hold a sum for each cluster and coefficient, and {clusters:,} by {encoding.width:,} "
            f"is past the limit of {limits.CLUSTER_CELLS:,}."
        )
    return clusters


def why_unfit(study: Study, method: str, rows: int) -> str | None:
    """Why a method cannot be fitted on this many rows, if it cannot."""
    if method not in (*PENALTIES, "forward", "stepwise") and study.coefficients >= rows:
        return (
            f"The model has {count(study.coefficients, 'coefficient')} but only {count(rows, 'row')} to fit them on, "
            "and it needs more rows than coefficients. Name fewer predictors with -x, or use --method lasso."
        )
    if method in ABSOLUTE_LOSSES and study.family.name != "linear":
        return f"--method {method} needs a quantity to explain, and {quoted(study.spec.target)} has two values."
    if method in ABSOLUTE_LOSSES and study.family.transform:
        return f"--method {method} minimises errors in the target's own units, so it cannot take a transformed target."
    if method == "mape" and (zeros := study.design.blocks.summarise(lambda b: int((b.columns[RESPONSE] == 0).sum()))):
        return (
            f"--method mape divides by the target, and {quoted(study.spec.target)} is "
            f"zero in {count(zeros, 'row')}. Use --method mae."
        )
    return None

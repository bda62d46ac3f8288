"""From variables and terms to the columns of a design matrix: learnt once, then applied to any block."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import product
from math import comb, prod
from typing import TypeVar

import numpy as np

from regreport.design.bases import NumberBasis, basis_of
from regreport.design.expressions import evaluate
from regreport.design.formula import term_name
from regreport.engine.matrix import Matrix
from regreport.engine.summaries import Array
from regreport.engine.table import Block, levels_key
from regreport.results.model import INTERCEPT, TermSpec, Variable

T = TypeVar("T")
# From this many dummies on, a category is cheaper as a sparse block.
SPARSE_FROM = 32
# Where a block keeps what absorbed effects and instruments take from the columns.
ADJUSTMENT = "\1a"


def codes_key(variable: Variable) -> str:
    """Where a block keeps a category's codes. The same column may also serve as a number."""
    return levels_key(variable.expression.column)


@dataclass(frozen=True)
class Encoding:
    """Column 0 is always a constant, even for a model that will not use it. The others are shifted by `centre`."""

    variables: Mapping[str, Variable]
    terms: tuple[TermSpec, ...]
    # For each category, the table's code -> the position among the variable's levels, or -1 for an unknown level.
    lookups: Mapping[str, Array]
    centre: Array
    # For a model of classes, their number. Each row then takes that much more room, and no column is kept sparse.
    classes: int = 0
    # Each term's place in a block's adjustment, and how many parameters the absorbed effects have used up.
    adjusted: Mapping[str, slice] = field(default_factory=dict)
    absorbed: int = 0

    @cached_property
    def spans(self) -> dict[str, range]:
        spans, start = {}, 1
        for term in self.terms:
            spans[term.name] = range(start, start := start + term_width(term, self.variables))
        return spans

    @cached_property
    def names(self) -> tuple[str, ...]:
        labels = (
            [basis_of(self.variables[name], name in term.full).labels for name in term.variables] for term in self.terms
        )
        return (INTERCEPT, *(":".join(parts) for factors in labels for parts in _combinations(factors)))

    @cached_property
    def term_of(self) -> tuple[str, ...]:
        return (INTERCEPT, *(name for name, span in self.spans.items() for _ in span))

    @property
    def width(self) -> int:
        return len(self.term_of)

    def columns(self, terms: Iterable[str], intercept: bool) -> Array:
        return np.array(sorted([0] * intercept + [j for term in terms for j in self.spans[term]]), int)

    def sole_variable(self, term: TermSpec) -> Variable | None:
        return self.variables[term.variables[0]] if len(term.variables) == 1 else None

    def sole_number(self, term: TermSpec) -> Variable | None:
        """The variable of a term that is a straight line in one number."""
        variable = self.sole_variable(term)
        return variable if variable and isinstance(basis_of(variable), NumberBasis) else None

    def sources(self, term: TermSpec) -> set[str]:
        return {name for variable in term.variables for name in self.variables[variable].expression.columns}

    @cached_property
    def subterms(self) -> dict[str, set[str]]:
        """For each term, the terms that it contains: a and b for a:b."""
        simple = {term.name: set(term.variables) for term in self.terms}
        return {
            name: {other for other, theirs in simple.items() if theirs < variables} if len(variables) > 1 else set()
            for name, variables in simple.items()
        }

    def only(self, terms: Iterable[str]) -> "Encoding":
        names = set(terms)
        kept = tuple(term for term in self.terms if term.name in names)
        variables = {name: self.variables[name] for term in kept for name in term.variables}
        lookups = {name: lookup for name, lookup in self.lookups.items() if name in variables}
        return replace(
            self, variables=variables, terms=kept, lookups=lookups, centre=self.centre[self.columns(names, True)]
        )

    @cached_property
    def to_raw(self) -> Array | None:
        """The matrix that turns these columns into those that `names` describes. None if only `centre` differs."""
        if not any(variable.origin for variable in self.variables.values()):
            return None
        # A column is known by each variable's level or power in it.
        keys: list[frozenset[tuple[str, int]]] = [frozenset()]
        for term in self.terms:
            widths = {name: basis_of(self.variables[name], name in term.full).width for name in term.variables}
            keys += map(frozenset, _combinations([[(name, i + 1) for i in range(n)] for name, n in widths.items()]))
        place, matrix = {key: j for j, key in enumerate(keys)}, np.zeros((self.width, self.width))

        def binomial(name: str, power: int) -> list[tuple[tuple[str, int], float]]:
            origin = self.variables[name].origin
            return [
                ((name, q), comb(power, q) * origin ** (power - q)) for q in range(0 if origin else power, power + 1)
            ]

        for j, key in enumerate(keys):
            for parts in product(*(binomial(*each) for each in key)):
                matrix[place[frozenset(each for each, _ in parts if each[1])], j] = prod(size for _, size in parts)
        matrix[0] += self.centre @ matrix
        return matrix

    def level_positions(self, name: str, block: Block) -> Array:
        positions: Array = self.lookups[name].take(block.columns[codes_key(self.variables[name])])
        return positions

    def knows_levels(self, block: Block) -> Array:
        known = np.ones(len(block), bool)
        for name in self.lookups:
            known &= self.level_positions(name, block) >= 0
        return known

    @cached_property
    def _sparse_term(self) -> TermSpec | None:
        categories = [term for term in self.terms if (variable := self.sole_variable(term)) and variable.levels]
        widest = max(categories, key=lambda term: len(self.spans[term.name]), default=None)
        return (
            widest
            if widest and len(self.spans[widest.name]) >= SPARSE_FROM and not (self.classes or self.adjusted)
            else None
        )

    @cached_property
    def positions(self) -> Array:
        sparse = self.spans[self._sparse_term.name] if self._sparse_term else range(0)
        return np.array([*(j for j in range(self.width) if j not in sparse), *sparse])

    @property
    def dense_width(self) -> int:
        return self.width - (len(self.spans[self._sparse_term.name]) if self._sparse_term else 0)

    def matrix(self, block: Block) -> Matrix:
        dense = np.empty((self.dense_width, len(block)))
        dense[0], at, sparse = 1.0, 1, None
        for term in self.terms:
            span = self.spans[term.name]
            if term is self._sparse_term:
                sparse = self._sparse_dummies(term, block)
                continue
            factors = [self._columns_of(name, name in term.full, block) for name in term.variables]
            values = reduce(lambda a, b: (a[None, :] * b[:, None]).reshape(len(a) * len(b), -1), factors)
            if values.dtype == bool:
                dense[at : at + len(span)] = values
            else:
                np.subtract(values, self.centre[span.start : span.stop, None], out=dense[at : at + len(span)])
            if term.name in self.adjusted and ADJUSTMENT in block.columns:
                dense[at : at + len(span)] -= block.columns[ADJUSTMENT][:, self.adjusted[term.name]].T
            at += len(span)
        return Matrix(dense.T, sparse, self.positions)

    def _columns_of(self, name: str, full: bool, block: Block) -> Array:
        """One row for each of the variable's columns."""
        variable = self.variables[name]
        values = self.level_positions(name, block) if variable.levels else evaluate(variable.expression, block.columns)
        return basis_of(variable, full).columns(values)

    def _sparse_dummies(self, term: TermSpec, block: Block) -> object:
        from scipy.sparse import csr_array

        positions = self.level_positions(term.variables[0], block) - (0 if term.full else 1)
        present = positions >= 0
        starts = np.concatenate([[0], np.cumsum(present)])
        return csr_array((np.ones(starts[-1]), positions[present], starts), (len(block), len(self.spans[term.name])))


def _combinations(factors: Sequence[Sequence[T]]) -> Iterator[tuple[T, ...]]:
    """All combinations, with the first factor varying fastest, as in R."""
    return (parts[::-1] for parts in product(*reversed(factors)))


def term_width(term: TermSpec, variables: Mapping[str, Variable]) -> int:
    return prod(basis_of(variables[name], name in term.full).width for name in term.variables)


def coded_terms(terms: Sequence[Sequence[Variable]], intercept: bool) -> tuple[TermSpec, ...]:
    """R's rule: a category keeps all its levels in a term whose remainder is part of no earlier term.

    With no intercept, so does the first category of all.
    """
    specs, earlier = [], [frozenset[str]()]
    for term in terms:
        names, full = frozenset(variable.name for variable in term), []
        for variable in (variable for variable in term if variable.levels is not None):
            if not intercept or not any(names - {variable.name} <= other for other in earlier):
                full.append(variable.name)
            intercept = True
        earlier.append(names)
        specs.append(TermSpec(term_name(term), tuple(variable.name for variable in term), tuple(full)))
    return tuple(specs)


def learn_encoding(
    terms: Sequence[Sequence[Variable]], intercept: bool, lookups: Mapping[str, Array], means: Mapping[str, Array]
) -> Encoding:
    """`means` holds the mean of each column of each number.

    Centring on them keeps large offsets from costing digits.
    """
    variables = {variable.name: variable for term in terms for variable in term}
    specs = coded_terms(terms, intercept)
    centres = [np.zeros(1)]
    for spec in specs:
        if intercept and all(name in means for name in spec.variables):
            centres.append(reduce(lambda a, b: np.outer(b, a).ravel(), (means[name] for name in spec.variables)))
        else:
            centres.append(np.zeros(term_width(spec, variables)))
    return Encoding(variables, specs, lookups, np.concatenate(centres))

"""An unpenalised fit of any family: all that inference and the checks may know of a model."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from regreport.design.batches import Design
from regreport.design.encoding import Encoding
from regreport.engine.summaries import Array
from regreport.engine.triangle import row_lengths
from regreport.estimators.orthonormal import Orthonormal
from regreport.estimators.training import Estimate, Trainer, overdispersion
from regreport.families.base import Family
from regreport.families.parameters import Parameters


@dataclass(frozen=True, kw_only=True)
class Fit(Estimate):
    trainer: Trainer

    @staticmethod
    def of(trainer: Trainer) -> "Fit":
        return Fit(trainer=trainer, **vars(trainer.estimate(trainer.all_columns)))

    @property
    def family(self) -> Family:
        return self.trainer.family

    @property
    def design(self) -> Design:
        return self.trainer.design

    @property
    def encoding(self) -> Encoding:
        return self.trainer.design.encoding

    @property
    def n(self) -> int:
        return self.trainer.triangle.n

    @property
    def df_resid(self) -> int:
        return self.n - self.solution.rank - self.encoding.absorbed

    @property
    def df(self) -> int | None:
        """The degrees of freedom of its t tests, or None where they are normal."""
        return self.df_resid if self.family.estimates_dispersion else None

    @property
    def perfect(self) -> bool:
        return not self.dispersion

    @property
    def bread(self) -> Array:
        """A root of the inverse information: the classical covariance is `dispersion * bread @ bread.T`."""
        return self.solution.root

    @cached_property
    def unit_errors(self) -> Array:
        """The classical standard errors at a dispersion of 1, in the data's own units."""
        return row_lengths(self.own_units(self.bread))

    @property
    def parameters(self) -> Parameters:
        return self.trainer.parameters

    @property
    def slopes(self) -> Array:
        """The parameters that were estimated, but for the intercepts."""
        return self.solution.columns[self.parameters.column_of[self.solution.columns] > 0]

    @cached_property
    def orthonormal(self) -> Orthonormal:
        return Orthonormal.of(self.solution, self.encoding)

    def term_columns(self, term: str) -> Array:
        """The term's columns that are not aliased."""
        return _within(self.design_solution.columns, self.encoding.spans[term])

    def term_parameters(self, term: str) -> Array:
        return _within(self.solution.columns, self.parameters.span(term))

    def own_units(self, rows: Array) -> Array:
        return self.parameters.converted(rows, partial(self.design_solution.own_units, to_raw=self.encoding.to_raw))

    @property
    def overdispersion(self) -> float:
        return overdispersion(self.family, self.pearson, self.df_resid)


def _within(ordered: Array, span: range | slice) -> Array:
    return ordered[np.searchsorted(ordered, span.start) : np.searchsorted(ordered, span.stop)]

"""Coefficients that have an estimate but no valid test."""

from dataclasses import dataclass

import numpy as np

from regreport.design.encoding import Encoding
from regreport.engine.summaries import Array
from regreport.engine.triangle import Solution
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame


@dataclass(frozen=True)
class Confounded:
    """Columns that are a combination of a category's dummies, and got an estimate only because some were dropped."""

    columns: frozenset[int]
    category: str
    # The positions, in the category's term, of the dummies that were dropped for them.
    dropped: tuple[int, ...]


def confounded(encoding: Encoding, solution: Solution, asked: Array) -> list[Confounded]:
    aliased, found = np.setdiff1d(asked, solution.columns), []
    for term in encoding.terms if len(aliased) else ():
        span = encoding.spans[term.name]
        dropped = aliased[(aliased >= span.start) & (aliased < span.stop)]
        if 0 < len(dropped) < len(span) and any(encoding.variables[name].levels for name in term.variables):
            # A term's own subterms are expected to share its columns where a cell is empty.
            multiples = solution.multiples(dropped)
            multiples[encoding.columns([term.name, *encoding.subterms[term.name]], True)] = 0
            if multiples.any():
                columns = frozenset(np.flatnonzero(multiples.any(axis=1)).tolist())
                found.append(Confounded(columns, term.name, tuple(dropped[multiples.any(axis=0)].tolist())))
    return found


def untestable(frame: ModelFrame, fit: Fit) -> Array:
    """The parameters of columns that are confounded, or that tell the clusters apart and so rest on one each."""
    found = confounded(fit.encoding, fit.design_solution, fit.trainer.all_columns)
    return fit.parameters.of(
        np.union1d(frame.cluster_columns(fit.encoding), [j for each in found for j in each.columns])
    )


def overlapped(fit: Fit) -> Array:
    """The dummies of a category that a column is confounded with. They have a test together, but none apart."""
    found = confounded(fit.encoding, fit.design_solution, fit.trainer.all_columns)
    return fit.parameters.of(fit.encoding.columns((each.category for each in found), False))

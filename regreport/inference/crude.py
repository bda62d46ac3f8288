"""Each predictor's unadjusted estimates, on the rows of the whole model."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec

from regreport.design.batches import Design
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame, projected
from regreport.inference.choice import covariance_like
from regreport.inference.coefficients import tested_coefficients
from regreport.results.report import Coefficient


def crude_coefficients(frame: ModelFrame, fit: Fit, robust: bool) -> Iterator[Coefficient]:
    """A predictor's own terms go together, and interactions have none. Any absorbed effects stay."""
    encoding, alone = fit.encoding, dict[frozenset[str], list[str]]()
    for term in (term for term in encoding.terms if len(term.variables) == 1):
        alone.setdefault(frozenset(encoding.sources(term)), []).append(term.name)
    for terms in alone.values():
        design = Design(fit.design.blocks, encoding.only(terms))
        if frame.within and not frame.family.least_squares:
            # The effects of a count model depend on its slopes.
            assert frame.projection
            design = projected(
                replace(frame, projection=replace(frame.projection, raw=frame.projection.raw.only(terms))),
                design.blocks,
            ).design
        own = Fit.of(frame.trainer(design))
        cov = covariance_like(frame, own, robust)
        found = (c for c in tested_coefficients(frame, own, cov, cov) if c.term in terms)
        yield from (msgspec.structs.replace(c, hc3_std_error=None, hc3_p_value=None) for c in found)

"""One pass over the rows that a model will use: their number, levels and ranges, and a seeded sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from regreport.design.bases import basis_of
from regreport.design.batches import OBSERVED, RESPONSE, WEIGHT
from regreport.design.encoding import codes_key
from regreport.design.expressions import evaluate
from regreport.engine.blocks import Blocks
from regreport.engine.sampling import Sample, in_sample
from regreport.engine.summaries import Additive, Array, Extent
from regreport.engine.table import Block
from regreport.results.model import Variable

SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 4_000_000
FEWEST_SAMPLE_ROWS = 5_000


@dataclass(frozen=True)
class Census(Additive):
    n: int
    weight: float
    response_sum: float
    observed_sum: float
    observed_zeros: int
    # By block column, the response included.
    extents: dict[str, Extent]
    # By variable: the sums of each number's columns and the size of its last one, and the rows at each level
    # of each category.
    sums: dict[str, Array]
    sizes: dict[str, Extent]
    level_rows: dict[str, Array]
    sample: Sample


def take_census(
    blocks: Blocks[Block], variables: Sequence[Variable], level_counts: Mapping[str, int], about: int, seed: int
) -> Census | None:
    """`about` is a lower estimate of the number of rows, which lets each block send few candidates to the sample."""
    width = sum(level_counts.get(variable.name, 1) for variable in variables)
    size = max(FEWEST_SAMPLE_ROWS, min(SAMPLE_ROWS, _SAMPLE_CELLS // (width + 1)))
    is_candidate = in_sample(1.2 * size / max(about, 1), seed)

    def count(block: Block) -> Census | None:
        if not len(block):
            return None
        y, weights = block.columns[RESPONSE], block.columns.get(WEIGHT)
        observed = block.columns.get(OBSERVED, y)
        extents = {
            name: Extent.of(values)
            for name, values in block.columns.items()
            if values.dtype.kind == "f" and values.ndim == 1
        }
        sums, sizes, level_rows = {}, {}, {}
        for variable in variables:
            name = variable.name
            if name in level_counts:
                codes = block.columns[codes_key(variable)].astype(np.intp)
                level_rows[name] = np.bincount(codes, minlength=level_counts[name])
            else:
                columns = basis_of(variable).columns(evaluate(variable.expression, block.columns))
                extent = (
                    len(columns) == 1
                    and variable.expression.op == "column"
                    and not variable.df
                    and extents[variable.expression.column]
                ) or Extent.of(columns[-1])
                sums[name], sizes[name] = columns.sum(axis=1), Extent(0, max(-extent.low, extent.high))
        candidates = block.where(is_candidate(block))
        return Census(
            n=len(block),
            weight=len(block) if weights is None else weights.sum(),
            response_sum=float(y.sum() if weights is None else y @ weights),
            observed_sum=float(observed.sum() if weights is None else observed @ weights),
            observed_zeros=int(np.count_nonzero(observed == 0)),
            extents=extents,
            sums=sums,
            sizes=sizes,
            level_rows=level_rows,
            sample=Sample((candidates,), size, seed),
        )

    census: Census | None = blocks.summarise(count)
    if census and sum(map(len, census.sample.parts)) < min(size, census.n):
        return take_census(blocks, variables, level_counts, census.n if census.n < about else 0, seed)
    return census

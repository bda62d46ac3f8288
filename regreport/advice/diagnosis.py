"""A statistician's order of work: set the suspect rows aside, find the shape, and judge the rows again in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from regreport.advice.analysis import Analysis
from regreport.advice.outliers import Outliers, is_roomy, outliers
from regreport.advice.sensitivity import one_at_a_time, without_rows
from regreport.advice.shapes import Found, search
from regreport.design.rows import excluded_rows
from regreport.design.weights import weight_kind
from regreport.engine.summaries import Array
from regreport.inference.bench import Bench, Scale, Shape
from regreport.results.report import Sensitivity


@dataclass(frozen=True)
class Diagnosis:
    sensitivity: tuple[Sensitivity, ...] = ()
    # The best model of the rows that were searched, and how many those were.
    found: Found | None = None
    bench: Bench | None = None
    heavy_tails: bool = False


def diagnose(analysis: Analysis) -> Diagnosis:
    diagnosis = _diagnosis(analysis)
    # No shape is worth finding for a regression that may be spurious, unless the suspect rows made it seem so.
    return Diagnosis() if analysis.frame.spec.dependence.wanders and not diagnosis.sensitivity else diagnosis


def _diagnosis(analysis: Analysis) -> Diagnosis:
    evidence, traits = analysis.evidence, analysis.frame.traits
    if not evidence:
        return Diagnosis()
    bench, fit = evidence.bench, evidence.fit
    names_rows = not (traits.absolute_loss or traits.resists)
    counted = weight_kind(analysis.frame.spec) == "frequency"
    if not (bench and fit.family.least_squares and is_roomy(len(bench), fit.solution.rank)) or counted:
        named = one_at_a_time(analysis, evidence) if analysis.tested and names_rows else ()
        rest = bench.without(_ids(analysis, named)) if bench else None
        return Diagnosis(named, search(rest)[0] if rest else None, rest)
    if len(bench) < fit.n:
        named = one_at_a_time(analysis, evidence) if analysis.tested and names_rows else ()
        found, judged, rest = _in_turn(bench.without(_ids(analysis, named)))
        return Diagnosis(named, found, rest, judged.heavy_tails or bool(len(judged.suspects)))
    found, judged, rest = _in_turn(bench)
    named = without_rows(analysis, evidence, judged.suspects) if names_rows and len(judged.suspects) else ()
    return Diagnosis(named, found, rest, judged.heavy_tails)


def _ids(analysis: Analysis, named: Sequence[Sensitivity]) -> Array:
    return excluded_rows(list(named[-1].rows if named else ()), analysis.frame.spec.table.origin)


def _in_turn(bench: Bench) -> tuple[Found, Outliers, Bench]:
    asked = Scale(bench.fit.family)
    first = outliers(bench, Shape(), asked)
    found = search(rest := bench.without(first.rows))
    changed = (found[0].scale, found[0].shape) != (asked, Shape())
    judged = outliers(bench, found[0].shape, found[0].scale, first.rows) if changed else first
    # A row that only the new shape makes an outlier speaks against that shape first.
    suspects = judged.suspects[np.isin(judged.suspects, first.rows)]
    if not judged.matter:
        suspects = suspects[np.isin(suspects, first.suspects) & first.matter]
    # An elephant is far out only until the logarithm is taken.
    if len(suspects) and (
        log := next((each for each in found[1:] if each.scale != asked and each.cost < found[0].cost), None)
    ):
        suspects = suspects[np.isin(suspects, outliers(bench, log.shape, log.scale, first.rows).rows)]
    # A row that decides a coefficient alone is not explained by a shape that happens to suit it.
    if first.matter and changed:
        levers = bench.block.rows[bench.trial(found[0].shape, found[0].scale).leverage > 0.5]
        levers = first.suspects[np.isin(first.suspects, levers)]
        suspects = np.append(levers, suspects[~np.isin(suspects, levers)])
    if set(suspects.tolist()) != set(first.rows.tolist()):
        found = search(rest := bench.without(suspects), found)
    # What the next report would find is named in this one.
    if len(suspects) or changed:
        others = Bench(bench.frame, bench.fit, bench.block.where(~np.isin(bench.block.rows, suspects)))
        if (further := outliers(others, found[0].shape, found[0].scale, judged.rows)).matter:
            suspects = np.append(suspects, further.suspects)
            found = search(rest := bench.without(suspects), found)
    return found[0], replace(judged, suspects=suspects), rest

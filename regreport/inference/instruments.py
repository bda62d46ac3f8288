"""How far two-stage least squares can be trusted. Every test uses the errors in force."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from regreport.design.batches import OFFSET, RESPONSE, SHIFT, Design
from regreport.design.encoding import Encoding
from regreport.design.expressions import column
from regreport.engine.summaries import Array
from regreport.engine.table import Block
from regreport.estimators.fit import Fit
from regreport.estimators.frame import ModelFrame
from regreport.estimators.instrumented import FirstStage
from regreport.estimators.projection import Projection
from regreport.inference.choice import covariance_like
from regreport.inference.covariance import Covariance
from regreport.inference.tests import joint_test, wald
from regreport.results.model import TermSpec, Variable
from regreport.results.report import Test

Tested = tuple[Fit, Covariance]


@dataclass(frozen=True)
class RobustSet:
    """Anderson and Rubin's (1949) interval, whose ends are NaN if it is empty, and their test of zero."""

    low: float
    high: float
    p_value: float


@dataclass(frozen=True)
class Instrumented:
    # By the name of each endogenous column.
    first_stages: dict[str, Tested]
    strengths: dict[str, Test]
    plain: Tested
    tests: dict[str, Test]
    # The least of the F statistics, and that from which the usual interval holds.
    strength: float
    enough: float
    # For one endogenous column.
    robust_set: RobustSet | None

    @property
    def weak(self) -> bool:
        return not self.strength >= self.enough


def instrumented(frame: ModelFrame, fit: Fit, robust: bool) -> Instrumented | None:
    if not (found := frame.projection) or not (stage := found.stage):
        return None
    wide, units = found.wide, np.eye(found.raw.width)
    names = [wide.names[j] for j in stage.endogenous]
    outside = wide.only(t.name for t in wide.terms if not wide.sources(t) & set(frame.spec.endogenous))
    excluded = np.array([outside.names.index(wide.names[j]) for j in stage.instruments])

    def regression(encoding: Encoding, target: float, multiples: Array) -> Tested:
        """Of a blend of the target and the columns."""
        blocks = fit.design.blocks.view(_blender(found, stage, target, multiples))
        other = Fit.of(frame.trainer(Design(blocks, encoding)))
        return other, covariance_like(frame, other, robust)

    firsts = {name: regression(outside, 0, units[j]) for name, j in zip(names, stage.endogenous, strict=True)}
    strengths = {name: Test(*wald(*each, excluded, excluded[:0])) for name, each in firsts.items()}
    # Durbin, Wu and Hausman's test: whether what the instruments leave of those columns says anything more.
    wider = _with_columns(fit.encoding, len(names))
    tests = {"wu_hausman": Test(*wald(*regression(wider, 1, 0 * units[0]), np.arange(-len(names), 0), excluded[:0]))}
    structural = -stage.estimates @ units[stage.endogenous]
    errors, robust_set = regression(outside, 1, structural), None
    if spare := len(excluded) - len(names):
        statistic = fit.n * (1 - errors[0].deviance / fit.deviance)
        tests["sargan"] = Test(statistic, special.chdtrc(spare, max(statistic, 0)))
        tests |= {"hansen_j": _hansen(errors, [each[0] for each in firsts.values()], excluded)} if robust else {}
    if len(names) == 1 and not (first := firsts[names[0]])[0].perfect and not fit.perfect:
        size = np.sqrt(errors[0].deviance / first[0].deviance)
        both = regression(outside, 1, structural + size * units[stage.endogenous[0]])
        robust_set = _anderson_rubin(errors, first, both, excluded, stage.estimates[0], size, frame.spec.options.alpha)
    known = [np.inf if firsts[name][0].perfect else test.statistic or np.nan for name, test in strengths.items()]
    # Montiel Olea and Pflueger's (2013) bound, and for many instruments about Stock and Yogo's (2005) on the tests'
    # size.
    enough = max(23.1, 14 + 2.4 * len(excluded)) if len(names) == 1 else 4 + 3 * len(excluded)
    strength = float(np.min([*known, *[stage.least_f] * (len(names) > 1)]))
    return Instrumented(
        firsts, strengths, regression(fit.encoding, 1, 0 * units[0]), tests, strength, enough, robust_set
    )


def _blender(found: Projection, stage: FirstStage, target: float, multiples: Array) -> Callable[[Block], Block]:
    def blend(block: Block) -> Block:
        block = found.first_rows(block)
        x, y = stage.encoding.matrix(block), block.columns[RESPONSE] - block.columns.get(OFFSET, 0.0)
        added = {f"\7{i}": values for i, values in enumerate((x @ stage.residuals).T)}
        kept = {key: values for key, values in block.columns.items() if key not in (OFFSET, SHIFT)}
        return replace(block, columns={**kept, **added, RESPONSE: target * y + x @ multiples})

    return blend


def _with_columns(encoding: Encoding, count: int) -> Encoding:
    """And the first-stage residuals."""
    names = [f"\7{i}" for i in range(count)]
    return replace(
        encoding,
        variables={**encoding.variables, **{name: Variable(name, column(name)) for name in names}},
        terms=(*encoding.terms, *(TermSpec(name, (name,)) for name in names)),
        centre=np.append(encoding.centre, np.zeros(count)),
    )


def _hansen(errors: Tested, firsts: list[Fit], excluded: Array) -> Test:
    """Hansen's (1982) J: what no change in the estimates can take away of the errors' link with the instruments."""
    root, spare = errors[1].root[excluded], len(excluded) - len(firsts)
    whiten = np.linalg.pinv(root / (lengths := np.linalg.norm(root, axis=1))[:, None]) / lengths
    y, x = whiten @ errors[0].params[excluded], whiten @ np.column_stack([each.params[excluded] for each in firsts])
    statistic = float(((y - x @ np.linalg.lstsq(x, y)[0]) ** 2).sum())
    return Test(statistic, special.chdtrc(spare, statistic))


def _anderson_rubin(
    errors: Tested, first: Tested, both: Tested, excluded: Array, estimate: float, size: float, alpha: float
) -> RobustSet:
    """The slopes at which the instruments say nothing of the errors. Their covariance is a quadratic in the slope."""
    from scipy.optimize import brentq

    lengths = np.linalg.norm(errors[1].root[excluded], axis=1)
    own, other, summed = (
        (root := each[1].root[excluded] / lengths[:, None]) @ root.T for each in (errors, first, both)
    )
    other, links = other * size**2, (errors[0].params[excluded] / lengths, size * first[0].params[excluded] / lengths)

    def p_value(angle: float) -> float:
        """An angle reaches every slope, and the infinite ones too."""
        cos, sin = np.cos(angle), np.sin(angle)
        link, spread = (
            cos * links[0] - sin * links[1],
            cos**2 * own - cos * sin * (summed - own - other) + sin**2 * other,
        )
        dfs = None if first[1].dfs is None else first[1].dfs[excluded]
        return joint_test(link @ np.linalg.pinv(spread, hermitian=True) @ link, len(excluded), first[1].df, dfs)[1]

    # They lie closest together near the estimate, where strong instruments leave a narrow interval.
    angles = np.pi / 2 * np.linspace(-1, 1, 201) ** 3
    kept = np.flatnonzero([not p_value(angle) < alpha for angle in angles])
    at_zero = p_value(np.arctan(-estimate / size))
    if not len(kept) or kept[0] == 0:
        return RobustSet(-np.inf, np.inf, at_zero) if len(kept) else RobustSet(np.nan, np.nan, at_zero)
    ends = (
        brentq(lambda angle: p_value(angle) - alpha, angles[i], angles[i + 1], xtol=1e-14)
        for i in (kept[0] - 1, kept[-1])
    )
    low, high = (estimate + size * np.tan(angle) for angle in ends)
    return RobustSet(low, high, at_zero)

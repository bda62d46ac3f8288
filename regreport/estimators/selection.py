"""Forward, backward and stepwise selection of whole terms."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from regreport.estimators.training import Goodness, Trainer
from regreport.options import Options
from regreport.results.report import Step


@dataclass(frozen=True)
class _Move:
    term: str
    enters: bool
    after: Goodness
    df: int
    statistic: float
    p_value: float


def select(
    trainer: Trainer, options: Options, keep: Collection[str], adds: bool, removes: bool
) -> tuple[list[tuple[str, ...]], list[Step]]:
    """The terms at the start and after each step, and the steps."""
    spans, needs = trainer.design.encoding.spans, trainer.design.encoding.subterms
    forced = {*keep, *(subterm for term in keep for subterm in needs[term])}
    current = frozenset(forced if adds else spans)
    visited, steps = [current], list[Step]()
    # Dividing by it gives the quasi-likelihood tests, and QAIC (Burnham and Anderson 2002).
    scale = 1.0 if options.se == "classical" else trainer.overdispersion
    per_coefficient = np.log(trainer.triangle.n) if options.criterion == "bic" else 2.0

    def criterion(goodness: Goodness) -> float:
        return trainer.minus_two_log_likelihood(goodness) + per_coefficient * goodness.rank

    while True:
        undone = {term for earlier in visited if len(apart := earlier ^ current) == 1 for term in apart}
        movable = [term for term in _movable(current, forced, needs, adds, removes) if term not in undone]
        now, moves = _moves(trainer, current, movable, scale)
        # A term that adds no column goes first, and the last of an aliased set is the one to go.
        idle = [move for move in reversed(moves) if not move.enters and not move.df]
        moves = [move for move in moves if move.df and move.after.rank < trainer.triangle.n]
        if options.criterion == "p":
            out = [move for move in moves if not move.enters and move.p_value > options.stay]
            into = [move for move in moves if move.enters and move.p_value < options.enter]
            ranked = sorted(out, key=_strength) + sorted(into, key=_strength, reverse=True)
        else:
            better = [move for move in moves if criterion(move.after) < criterion(now) - 1e-7]
            ranked = sorted(better, key=lambda move: round(criterion(move.after), 7))
        if not (move := next(iter(idle + ranked), None)):
            return [tuple(term for term in spans if term in terms) for terms in visited], steps
        current ^= {move.term}
        visited.append(current)
        value = None if options.criterion == "p" else criterion(move.after)
        steps.append(Step("enter" if move.enters else "remove", move.term, move.p_value, value, move.after.rank))


def _strength(move: _Move) -> tuple[float, float]:
    """p-values underflow to zero on large data, and then the statistics decide. Rounding leaves ties to file order."""
    return -float(f"{move.p_value:.9e}"), float(f"{move.statistic:.9e}")


def _movable(
    current: frozenset[str], forced: set[str], needs: Mapping[str, set[str]], adds: bool, removes: bool
) -> list[str]:
    needed = forced.union(*(needs[term] for term in current))
    return [t for t in needs if (removes and t not in needed if t in current else adds and needs[t] <= current)]


def _moves(trainer: Trainer, current: frozenset[str], terms: list[str], scale: float) -> tuple[Goodness, list[_Move]]:
    spans = trainer.design.encoding.spans
    columns = trainer.columns(list(current))
    found = trainer.best_changes(columns, [spans[term] for term in terms])
    now, moves = trainer.goodness(columns).over(scale), []
    for term, after in ((term, found[spans[term]].over(scale)) for term in terms if spans[term] in found):
        smaller, larger = (after, now) if term in current else (now, after)
        df = larger.rank - smaller.rank
        testable = df and larger.rank < trainer.triangle.n
        # With no residual left, nothing shows that a term is needed.
        statistic, p_value = trainer.test(smaller, larger) if testable else (0.0, 1.0 if df else np.nan)
        moves.append(_Move(term, term not in current, after, df, statistic, p_value))
    return now, moves

"""Which of two policies is better: head to head, or side by side against a panel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from arena.core.arrays import Ints
from arena.core.errors import require
from arena.evaluation.evaluator import Evaluation, Evaluator, Term
from arena.evaluation.match_player import MatchPlayer
from arena.evaluation.panel import Entry, Panel, scaled
from arena.evaluation.utility import Score
from arena.stats.estimates import Z_AFTER_STOPPING, Estimate, Moments
from arena.stats.sprt import Sprt
from arena.store.policies import Version
from arena.tournament.schedule import each_lineup_once

_PAIR_RESULTS = 5  # the first policy takes from 0 to 4 half points of two games


class Decision(NamedTuple):
    """Where a sequential test stopped. `accepted` is "H0", "H1", or None if it is undecided."""

    test: Sprt
    llr: float
    accepted: str | None


@dataclass(frozen=True)
class Comparison:
    """`policy` beside `opponent`.

    Attributes:
        panel: Whom both played, or None if they played each other.
        by_seat: The policy's score or return in each seat that was used.
        score: Its score or return over those seats.
        opponent_score: The opponent's.
        estimate: The score itself, with its interval, if `by_score`. Otherwise the difference.
        pentanomial: How many pairs of games gave it 0, 0.5, 1, 1.5 and 2 points.
    """

    policy: Version
    opponent: Version
    panel: Sequence[Version] | None
    by_seat: Mapping[int, float]
    score: float
    opponent_score: float
    by_score: bool
    estimate: Estimate
    games: int
    pentanomial: list[int] | None = None
    decision: Decision | None = None

    @property
    def even(self) -> float:
        """What `estimate` would be if neither were better."""
        return 0.5 if self.by_score else 0.0


def side_by_side(
    evaluator: Evaluator, panel: Panel, policy: Version, opponent: Version, seats: tuple[int, ...]
) -> Comparison:
    """Both meet the panel in the same seats and with the same luck, so the difference is paired."""
    entries = [Entry(policy, seats), Entry(opponent, seats)]
    evaluation = evaluator.evaluate(panel.seatings(entries))
    ours, theirs = map(panel.terms, entries)
    return _compared(evaluation, policy, opponent, panel.members, ours, theirs)


def head_to_head(
    evaluator: Evaluator, policy: Version, opponent: Version, seats: tuple[int, ...]
) -> Comparison:
    """They play each other, with `policy` in each of `seats`."""
    panel = Panel(evaluator.env, [opponent])
    entry = Entry(policy, seats)
    evaluation = evaluator.evaluate(panel.seatings([entry]))
    terms = panel.terms(entry)
    comparison = _met(evaluation, policy, opponent, terms)
    from_openings = any(match.tournament.opening_count for match in evaluation.matches.values())
    if comparison.by_score and len(terms) == 2 and from_openings:
        return replace(comparison, pentanomial=_pentanomial(_half_points(evaluation, terms)))
    return comparison


def sequential(player: MatchPlayer, policy: Version, opponent: Version, test: Sprt) -> Comparison:
    """They play pairs of games until the test decides, or no new games are left to play."""
    utility = Score(player.env)
    panel = Panel(player.env, [opponent])
    entry = Entry(policy, (0, 1))
    terms = panel.terms(entry)
    require(
        policy.plays(0) and policy.plays(1) and len(terms) == 2,
        "The sequential test needs two policies that play both seats. Leave out --sprt.",
    )
    low, high = test.bounds
    checked = 0
    llr = 0.0
    for matches in player.rounds(each_lineup_once(panel.seatings([entry]))):
        evaluation = Evaluation(player.db, player.env, utility, {}, matches)
        points = _half_points(evaluation, terms)
        while _next_check(checked) <= len(points) and low < llr < high:
            checked = _next_check(checked)
            llr = test.llr(_pentanomial(points[:checked]))
        repeating = len(points) < min(match.result.games for match in matches.values())
        if repeating or not low < llr < high:
            break
    if low < llr < high:
        checked = len(points)
        llr = test.llr(_pentanomial(points))
    by_seat = {
        term.seat: evaluation.moments([term._replace(weight=1.0)], checked).mean for term in terms
    }
    accepted = "H0" if llr <= low else "H1" if llr >= high else None
    estimate = Estimate.of(Moments.of(points[:checked] / 4), utility.limits, Z_AFTER_STOPPING)
    return replace(
        _met(evaluation, policy, opponent, terms),
        by_seat=by_seat,
        score=estimate.mean,
        opponent_score=1 - estimate.mean,
        estimate=estimate,
        games=2 * checked,
        pentanomial=_pentanomial(points[:checked]),
        decision=Decision(test, llr, accepted),
    )


def _next_check(pairs: int) -> int:
    """When the test next looks. This ignores how many are stored, so it always stops alike."""
    return pairs + 1 + pairs // 100


def _met(
    evaluation: Evaluation, policy: Version, opponent: Version, ours: list[Term]
) -> Comparison:
    theirs = [term._replace(seat=1 - term.seat) for term in ours]
    return _compared(evaluation, policy, opponent, None, ours, theirs)


def _compared(
    evaluation: Evaluation,
    policy: Version,
    opponent: Version,
    panel: Sequence[Version] | None,
    ours: list[Term],
    theirs: list[Term],
) -> Comparison:
    by_score = panel is None and isinstance(evaluation.utility, Score)
    seats = sorted({term.seat for term in ours})
    if policy.hash == opponent.hash and seats == sorted({term.seat for term in theirs}):
        estimate = Estimate.exactly(0.5 if by_score else 0.0)
    else:
        estimate = evaluation.estimate(ours if by_score else ours + scaled(theirs, -1))
    by_seat = {}
    for seat in seats:
        there = [term for term in ours if term.seat == seat]
        by_seat[seat] = evaluation.mean(there) / sum(term.weight for term in there)
    return Comparison(
        policy=policy,
        opponent=opponent,
        panel=panel,
        by_seat=by_seat,
        score=estimate.mean if by_score else evaluation.mean(ours),
        opponent_score=evaluation.mean(theirs),
        by_score=by_score,
        estimate=estimate,
        games=evaluation.games(ours + theirs),
    )


def _half_points(evaluation: Evaluation, terms: list[Term]) -> Ints:
    """The policy's half points in each independent pair of games."""
    pairs = max(evaluation.independent_games(term.lineup) for term in terms)
    scores = np.concatenate(list(evaluation.samples(terms, pairs)))
    half_points: Ints = np.rint(4 * scores).astype(np.intp)
    return half_points


def _pentanomial(half_points: Ints) -> list[int]:
    counts: list[int] = np.bincount(half_points, minlength=_PAIR_RESULTS).tolist()
    return counts

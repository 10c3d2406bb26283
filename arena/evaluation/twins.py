"""Which members of a class play identically, judging by the games that they have already played."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from arena.envs.tabular import tabular
from arena.evaluation.evaluator import Evaluation, Evaluator
from arena.evaluation.panel import Entry, Panel
from arena.policy.baselines import same_play
from arena.store import blocks
from arena.store.matches import Match
from arena.store.policies import Version

_COMPARED_GAMES = 500  # of each match
_FEWEST_GAMES = 100  # in all; fewer can be the same by chance


def twins(
    evaluator: Evaluator, evaluation: Evaluation, panel: Panel, entries: Sequence[Entry]
) -> dict[Version, list[Version]]:
    """For each entry, the others that played the same games against the panel with the same luck.

    Where both have exact results, they must also agree in every position that they can reach.
    """
    alike = defaultdict(list)
    games = {}
    for entry in entries:
        lineups = [term.lineup for term in panel.terms(entry)]
        matches = [evaluation.matches[one] for one in lineups if one in evaluation.matches]
        alike[_fingerprint(evaluation, matches)].append(entry.version)
        games[entry.version] = sum(match.result.games for match in matches)
    found = defaultdict(list)
    for group in alike.values():
        for one, other in combinations(group, 2):
            if _confirmed(evaluator, one, other, games[one]):
                found[one].append(other)
                found[other].append(one)
    return found


def _fingerprint(evaluation: Evaluation, matches: Sequence[Match]) -> bytes:
    whole = hashlib.sha256()
    for match in matches:
        stop = min(_COMPARED_GAMES, match.result.games)
        for _, games in blocks.read(evaluation.db, match.series, 0, stop, evaluation.env.no_move):
            whole.update(games.fingerprints().tobytes())
    return whole.digest()


def _confirmed(evaluator: Evaluator, one: Version, other: Version, games: int) -> bool:
    if one.hash == other.hash:
        return True
    env = tabular(evaluator.env)
    listed = evaluator.probabilities([one, other])
    if env is None or len(listed) < 2:
        return games >= _FEWEST_GAMES
    seats = one.seats(env.seats)
    return seats == other.seats(env.seats) and all(
        same_play(env, listed[one], listed[other], seat) for seat in seats
    )

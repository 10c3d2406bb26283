"""A policy against a panel: a fixed list of opponents, which in a solo task is empty."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from arena.core.errors import require
from arena.envs.base import Environment
from arena.evaluation.evaluator import Evaluation, Evaluator, Term
from arena.stats.estimates import Estimate
from arena.store.policies import Version
from arena.tournament.schedule import Seating


class Entry(NamedTuple):
    """A policy, and the seats in which it is judged."""

    version: Version
    seats: tuple[int, ...]


class PanelResult(NamedTuple):
    """An entry's score or return against the whole panel, and against each member that it met."""

    entry: Entry
    whole: Estimate
    against: Mapping[Version, float]


@dataclass(frozen=True)
class Panel:
    """Each member weighs the same, and so does each seat in which it is met."""

    env: Environment
    members: Sequence[Version]

    def terms(self, entry: Entry) -> list[Term]:
        """The terms of an entry's result against the whole panel."""
        if self.env.seats == 1:
            return [Term((entry.version,), 0, 1.0)]
        met = self.terms_by_member(entry)
        require(
            met,
            f"{entry.version} and the panel play only the same seat, so they cannot meet. "
            "Change --against.",
        )
        return scaled((term for own in met.values() for term in own), 1 / len(met))

    def terms_by_member(self, entry: Entry) -> dict[Version, list[Term]]:
        """The terms of its result against each member that it can meet."""
        terms = {}
        for member in self.members:
            lineups = [(entry.version, member), (member, entry.version)]
            seats = [seat for seat in entry.seats if member.plays(1 - seat)]
            if seats:
                terms[member] = [Term(lineups[seat], seat, 1 / len(seats)) for seat in seats]
        return terms

    def seatings(self, entries: Iterable[Entry]) -> list[Seating]:
        """What the entries must play. They all meet the same luck."""
        terms = [term for entry in entries for term in self.terms(entry)]
        return [Seating(lineup, seat) for lineup, seat, _ in sorted(terms, key=_seat_of)]

    def result(self, evaluation: Evaluation, entry: Entry) -> PanelResult:
        by_member = self.terms_by_member(entry)
        against = {member: evaluation.mean(terms) for member, terms in by_member.items()}
        return PanelResult(entry, evaluation.estimate(self.terms(entry)), against)

    def results(self, evaluator: Evaluator, entries: Sequence[Entry]) -> list[PanelResult]:
        """Evaluate each of the entries."""
        evaluation = evaluator.evaluate(self.seatings(entries))
        return [self.result(evaluation, entry) for entry in entries]


def scaled(terms: Iterable[Term], factor: float) -> list[Term]:
    return [term._replace(weight=factor * term.weight) for term in terms]


def common_seats(versions: Sequence[Version], seats: Sequence[int]) -> tuple[int, ...]:
    """Those of `seats` that all the versions play. Results in different seats do not compare."""
    return tuple(seat for seat in seats if all(version.plays(seat) for version in versions))


def _seat_of(term: Term) -> int:
    return term.seat

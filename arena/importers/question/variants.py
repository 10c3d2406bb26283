"""Doubts that only an interpretation's play can raise: whose values they are, and ties."""

import numpy as np

from arena.envs.base import SEATS
from arena.envs.tabular import tabular
from arena.importers.layout import Layout
from arena.importers.meaning.interpretation import Interpretation

# Ties are asked about if they move a chance by this much, or a larger return by this share.
_TIES_MATTER = 0.01
# Values look inverted if, in at least this many positions, a winning move has the lowest value
# more often than the highest by this share.
_MIN_TELLING_POSITIONS = 20
_INVERTED_MARGIN = 0.4


def tie_variants(interpretation: Interpretation, told: Layout) -> list[Interpretation]:
    """The `interpretation` under each rule for ties, if that matters and `told` leaves it open."""
    if told.ties or interpretation.layout.softmax:
        return [interpretation]
    if not tabular(interpretation.env):
        return _under_each_rule(interpretation) if _often_ties(interpretation) else [interpretation]
    variants = _under_each_rule(interpretation)

    metrics = np.array([variant.metrics for variant in variants])
    largest_difference = np.ptp(metrics, axis=0).max()
    scale = max(1, np.abs(metrics).max())
    if largest_difference > _TIES_MATTER * scale:
        return variants
    return [interpretation]


def _under_each_rule(interpretation: Interpretation) -> list[Interpretation]:
    return [interpretation.with_options(Layout(ties=ties)) for ties in ("random", "first", "last")]


def _often_ties(interpretation: Interpretation) -> bool:
    """Whether a table often holds the same highest value for two legal moves."""
    if interpretation.artifact.kind != "table":
        return False
    table = interpretation.artifact.arrays
    q_values = np.where(interpretation.env.legal(table["states"]), table["values"], np.nan)
    is_highest = q_values == np.fmax.reduce(q_values, axis=1, keepdims=True)
    return bool((is_highest.sum(axis=1) > 1).mean() > _TIES_MATTER)


def sign_variants(interpretation: Interpretation, told: Layout) -> list[Interpretation]:
    """The `interpretation` under each answer to whose values it has, if `told` leaves that open.

    Values that look like the opponent's in one seat may be meant to be minimised there, or not to
    be used there at all.
    """
    if interpretation.env.seats != 2 or told.values_for is not None:
        return [interpretation]
    if not tabular(interpretation.env):
        return [interpretation]
    inverted_seats = [
        seat for seat in interpretation.seats if _looks_inverted(interpretation, seat)
    ]
    variants = [interpretation]
    if _second_seat_may_minimise(interpretation, inverted_seats, told):
        variants = [
            interpretation.with_options(Layout(values_for=whom)) for whom in ("mover", "first")
        ]
    if len(inverted_seats) == 1 and len(interpretation.seats) == 2 and told.seats is None:
        other_seat = 1 - inverted_seats[0]
        variants.append(interpretation.with_options(Layout(seats=SEATS[other_seat])))
    return variants


def _second_seat_may_minimise(
    interpretation: Interpretation, inverted_seats: list[int], told: Layout
) -> bool:
    if _is_relative_to_mover(interpretation.layout):
        return False
    if inverted_seats == [1]:
        return True
    # Weights that value a board under fixed marks are as often the first seat's as the mover's.
    input_is_guessed = not (told.marks or told.planes)
    return (
        interpretation.artifact.kind == "network"
        and input_is_guessed
        and 1 in interpretation.seats
        and _values_afterstates(interpretation)
    )


def _is_relative_to_mover(layout: Layout) -> bool:
    if layout.marks:
        return layout.marks.relative
    return layout.planes is not None and "own" in layout.planes


def _values_afterstates(network: Interpretation) -> bool:
    """A network that values the board after a move has no value for an illegal one."""
    return bool(np.isnan(network.q_values()).any())


def _looks_inverted(interpretation: Interpretation, seat: int) -> bool:
    """Whether, in `seat`, a move that wins at once is far more often valued lowest than highest."""
    env = interpretation.tabular_env
    immediate_rewards = env.rewards[: env.positions, :-1, 0, seat]
    wins = (immediate_rewards > 0) & (env.movers == seat)[:, None]
    q_values = np.where(env.allowed, interpretation.q_values(), np.nan)
    known = ~np.isnan(q_values)
    lowest = np.fmin.reduce(q_values, axis=1)
    highest = np.fmax.reduce(q_values, axis=1)

    # A position tells if it has different values, for a move that wins and one that does not.
    telling = (wins & known).any(axis=1) & (~wins & known).any(axis=1) & (lowest < highest)
    if telling.sum() < _MIN_TELLING_POSITIONS:
        return False
    win_is_lowest = (wins & (q_values == lowest[:, None])).any(axis=1)
    win_is_highest = (wins & (q_values == highest[:, None])).any(axis=1)
    return bool(win_is_lowest[telling].mean() > win_is_highest[telling].mean() + _INVERTED_MARGIN)

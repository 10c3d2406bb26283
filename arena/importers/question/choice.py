"""Choosing the one interpretation of a file, or asking if several play differently."""

from collections.abc import Iterable

import numpy as np

from arena.core.errors import PolicyFileError
from arena.envs.base import States
from arena.envs.tabular import tabular
from arena.importers.layout import Layout
from arena.importers.meaning.interpretation import Interpretation
from arena.importers.question.variants import sign_variants, tie_variants
from arena.importers.question.wording import ambiguity_error
from arena.policy.baselines import same_play

_TRIED_FIRST = 16  # positions, which tell most interpretations apart


def choose(interpretations: Iterable[Interpretation], told: Layout) -> Interpretation:
    """The first interpretation, if they all play alike. Otherwise raises `AmbiguousFileError`.

    Args:
        interpretations: Those that the file allows, with the most usual first.
        told: The options that are stated, and so are never asked about.
    """
    candidates = _distinct_by_hash(list(interpretations))
    if not candidates:
        raise PolicyFileError(f"it has no entries for the {told.seats} seat. Leave out --seats.")
    candidates = _distinct_by_play(candidates, told)
    if len(candidates) > 1:
        raise ambiguity_error(candidates)
    return candidates[0]


def _distinct_by_hash(interpretations: list[Interpretation]) -> list[Interpretation]:
    """The first interpretation with each hash. It stands where the last one with that hash did."""
    by_hash: dict[str, Interpretation] = {}
    for interpretation in interpretations:
        digest = interpretation.artifact.hash
        by_hash[digest] = by_hash.pop(digest, interpretation)
    return list(by_hash.values())


def _distinct_by_play(interpretations: list[Interpretation], told: Layout) -> list[Interpretation]:
    """The interpretations and their variants, without those that play like an earlier one.

    One's variants for ties are kept or dropped together, so that the question offers all of them.
    """
    groups: list[list[Interpretation]] = []
    for interpretation in interpretations:
        for signed in sign_variants(interpretation, told):
            group = tie_variants(signed, told)
            if not any(_groups_play_alike(group, earlier) for earlier in groups):
                groups.append(group)
    return [interpretation for group in groups for interpretation in group]


def _groups_play_alike(group: list[Interpretation], other: list[Interpretation]) -> bool:
    return len(group) == len(other) and all(map(_play_alike, group, other))


def _play_alike(one: Interpretation, other: Interpretation) -> bool:
    if one.seats != other.seats:
        return False
    if not tabular(one.env):
        return _agree_in(one.telling_positions, one, other) and _agree_in(
            other.telling_positions, one, other
        )
    return np.allclose(one.metrics, other.metrics) and all(
        same_play(one.tabular_env, one.probabilities, other.probabilities, seat)
        for seat in one.seats
    )


def _agree_in(states: States | None, one: Interpretation, other: Interpretation) -> bool:
    """Whether both move alike in `states`. With none to try them in, they may well differ."""
    if states is None:
        return False
    return all(
        np.allclose(one.policy.probabilities(part), other.policy.probabilities(part))
        for part in np.split(states, [_TRIED_FIRST])
        if len(part)
    )

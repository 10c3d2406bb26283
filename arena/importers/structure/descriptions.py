"""Words for the tables and networks found in a file."""

import math
from collections.abc import Iterable

import numpy as np

from arena.importers.structure.networks.stack import Stack
from arena.importers.structure.search import Part
from arena.importers.structure.tables.boards import BoardTable
from arena.importers.structure.tables.cells import leads
from arena.importers.structure.tables.solo import StateTable


def describe(part: Part) -> str:
    """What `part` holds, for the user to check."""
    if isinstance(part, StateTable):
        return f"{len(part.states):,} states with values for their actions"
    if isinstance(part, Stack):
        return _describe_network(part)
    keys = "base-3 numbers" if part.base_3 else "boards"
    if part.of_afterstates:
        return f"{len(part.boards):,} {keys} with a value for each board after a move"
    return f"{len(part.boards):,} {keys} with values for the actions of each board"


def shape_of(parts: Iterable[Part]) -> str:
    """What must stay the same in `parts` for a layout to carry over to the next version.

    The text is stored with each version and compared with later ones, so its form cannot change.
    """
    distinct_shapes = dict.fromkeys(map(_shape, parts))
    return "; ".join(distinct_shapes)


def _describe_network(stack: Stack) -> str:
    if not stack.widths:
        return f"a network with input {'x'.join(map(str, stack.shape))}"
    sizes = [math.prod(stack.shape), *stack.widths]
    return f"a {'-'.join(map(str, sizes))} network"


def _shape(part: Part) -> str:
    if isinstance(part, Stack):
        return _describe_network(part)
    if isinstance(part, StateTable):
        return "numbered states"
    return f"{part.symbols} {_lead_signs(part)} coded={part.base_3} after={part.of_afterstates}"


def _lead_signs(table: BoardTable) -> list[list[int]]:
    """For each pair of symbols that keep level, as pieces do, which of them is ever ahead."""
    player_leads = [lead for lead in leads(table.boards) if np.ptp(lead) <= 2]
    return [sorted(set(np.sign(lead).tolist())) for lead in player_leads]

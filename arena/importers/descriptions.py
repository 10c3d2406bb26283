"""Words for the tables and networks found in a file."""

import math
from collections.abc import Iterable

import numpy as np

from arena.importers.boards import BoardTable, leads
from arena.importers.search import Part
from arena.importers.solo import StateTable
from arena.importers.weights import Stack


def described(part: Part) -> str:
    if isinstance(part, StateTable):
        return f"{len(part.states):,} states with values for their actions"
    if isinstance(part, BoardTable):
        what = (
            "a value for each board after a move"
            if part.after_move
            else "values for the actions of each board"
        )
        return f"{len(part.boards):,} {'base-3 numbers' if part.coded else 'boards'} with {what}"
    if part.layers == [{"op": "onnx"}]:
        return f"a network with input {'x'.join(map(str, part.shape))}"
    biases = [bias for _, bias in part.bare] or [
        array for name, array in part.arrays.items() if name.endswith("bias")
    ]
    return f"a {'-'.join(map(str, [math.prod(part.shape), *map(len, biases)]))} network"


def shape_of(parts: Iterable[Part]) -> str:
    """What must stay the same for a layout to carry over to the next version."""
    return "; ".join(dict.fromkeys(map(_shape, parts)))


def _shape(part: Part) -> str:
    if not isinstance(part, BoardTable):
        return described(part) if isinstance(part, Stack) else "numbered states"
    signs = [
        sorted(set(np.sign(lead).tolist())) for lead in leads(part.boards) if np.ptp(lead) <= 2
    ]
    return f"{part.symbols} {signs} coded={part.coded} after={part.after_move}"

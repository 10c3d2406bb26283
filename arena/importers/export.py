"""Writing a policy to a file that registers again to the same hash."""

import csv
import io
import json
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from arena.core.errors import ArenaError, PolicyFileError
from arena.envs.base import SEATS
from arena.envs.board import BoardGame
from arena.envs.registry import make
from arena.importers.layout import Layout
from arena.importers.request import Request
from arena.importers.text import Sheet
from arena.policy.artifact import Artifact
from arena.policy.network import Encoding
from arena.policy.q_policy import QPolicy, network_artifact, table_artifact
from arena.policy.selection import ActionSelection

_MANIFEST = "arena"


def as_npz(artifact: Artifact) -> bytes:
    manifest = json.dumps(
        {"kind": artifact.kind, "env": artifact.env, "settings": artifact.settings}
    )
    return replace(
        artifact, arrays={**artifact.arrays, _MANIFEST: np.array(manifest)}, compiled={}
    ).pack()


def as_csv(artifact: Artifact, with_layout: bool) -> bytes:
    """`state,action,q_value` rows. On a board the mover is X, and actions count from 1.

    Two more columns hold the layout and the environment, if asked for."""
    env = make(str(artifact.env))
    if artifact.kind != "table":
        raise ArenaError("Only a table can be written as CSV. Export a network to a .npz file.")
    states, values = artifact.arrays["states"], artifact.arrays["values"]
    boards, first = states.tolist(), int(isinstance(env, BoardGame))
    if isinstance(env, BoardGame):
        marks = np.array([[0, "X", "O"], [0, "O", "X"]], object)[
            env.seat(states)[:, None], env.observe(states)
        ]
        boards = list(map(str, marks.reshape(-1, *env.shape).tolist()))
    rows: list[list[Any]] = [["state", "action", "q_value"]]
    rows += [
        [boards[row], action + first, values[row, action].item()]
        for row, action in np.argwhere(~np.isnan(values)).tolist()
    ]
    if with_layout:
        fixed = (
            {"marks": "empty=0,own=X,other=O", "actions": "from-1", "symmetry": "none"}
            if first
            else {}
        )
        extra = {
            "layout": json.dumps({**fixed, **_layout(artifact.settings).options()}),
            "env": env.spec,
        }
        notes = [list(extra), list(extra.values()), *[["", ""]] * (len(rows) - 2)]
        rows = [[*row, *note] for row, note in zip(rows, notes, strict=True)]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def env_of(tree: Any) -> str | None:
    """The environment that a CSV written by `as_csv` names."""
    if not (isinstance(tree, Sheet) and tree.text.startswith("state,action,q_value,layout,env\n")):
        return None
    return next(csv.DictReader(io.StringIO(tree.text)), {}).get("env")


def _layout(settings: Any) -> Layout:
    seats = SEATS[settings["seats"][0]] if len(settings["seats"]) == 1 else "both"
    return Layout.of({**asdict(ActionSelection(**settings["rule"])), "seats": seats})


def read_back(tree: Any, request: Request) -> Artifact | None:
    """The artifact in an .npz that arena wrote, rebuilt so that it is checked. Its rule and seats may be changed."""
    if not (isinstance(tree, dict) and isinstance(tree.get(_MANIFEST), np.ndarray)):
        return None
    try:
        manifest, arrays = (
            json.loads(str(tree[_MANIFEST])),
            {n: np.array(a) for n, a in tree.items() if n != _MANIFEST},
        )
        env, settings = make(request.named(manifest["env"])), manifest["settings"]
        if request.env and make(request.env).space != env.space:
            raise PolicyFileError(f"it was exported for {env.spec}. Leave out --env.")
        layout = request.told.over(_layout(settings))
        rule, seats = layout.rule(), layout.seat_numbers(env.seats)
        if manifest["kind"] == "table":
            artifact = table_artifact(env, arrays["states"], arrays["values"], rule, seats)
        else:
            artifact = network_artifact(
                env, settings["layers"], arrays, Encoding(**settings["encoding"]), rule, seats
            )
        QPolicy(env, artifact).probabilities(env.position(""))
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise PolicyFileError(
            "it is an export of arena's that has been changed or damaged. Export it again."
        ) from error
    return artifact

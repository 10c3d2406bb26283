"""arena's own files, which register again to the same hash: writing them, and reading them back."""

import csv
import io
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import ArenaError, PolicyFileError
from arena.envs.base import SEATS, Environment, States
from arena.envs.board import BoardGame
from arena.envs.registry import make
from arena.importers.formats.text import Sheet
from arena.importers.layout import Layout
from arena.importers.request import Request
from arena.policy.artifact import Artifact
from arena.policy.encoding import Encoding
from arena.policy.q_policy import QPolicy, network_artifact, table_artifact
from arena.policy.selection import ActionSelection

_MANIFEST = "arena"  # the name of the array that holds an .npz file's JSON
_CSV_HEADER = ["state", "action", "q_value"]
_CSV_LAYOUT_HEADER = ["layout", "env"]
_CSV_BOARD_OPTIONS = {"marks": "empty=0,own=X,other=O", "actions": "from-1", "symmetry": "none"}


def as_npz(artifact: Artifact) -> bytes:
    """An .npz file of the table or network in `artifact`."""
    manifest = {"kind": artifact.kind, "env": artifact.env, "settings": artifact.settings}
    arrays = {**artifact.arrays, _MANIFEST: np.array(json.dumps(manifest))}
    return replace(artifact, arrays=arrays, compiled={}).pack()


def as_csv(artifact: Artifact, with_layout: bool) -> bytes:
    """CSV rows of `state,action,q_value`. On a board the mover is X, and actions count from 1.

    Args:
        artifact: A table.
        with_layout: Whether to give the layout and the environment, in two more columns.
    """
    env = make(str(artifact.env))
    if artifact.kind != "table":
        raise ArenaError("Only a table can be written as CSV. Export a network to a .npz file.")
    header = _CSV_HEADER
    rows = _csv_rows(artifact, env)
    if with_layout:
        header = _CSV_HEADER + _CSV_LAYOUT_HEADER
        options = _layout_of(artifact.settings).options()
        if isinstance(env, BoardGame):
            options = _CSV_BOARD_OPTIONS | options
        for row in rows[1:]:
            row += ["", ""]
        rows[0] += [json.dumps(options), env.spec]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(rows)
    return text.getvalue().encode()


def _csv_rows(artifact: Artifact, env: Environment) -> list[list[Any]]:
    states = artifact.arrays["states"]
    q_values = artifact.arrays["values"]
    if isinstance(env, BoardGame):
        keys = _printed_boards(states, env)
        first_action = 1
    else:
        keys = states.tolist()
        first_action = 0
    return [
        [keys[row], first_action + action, q_values[row, action].item()]
        for row, action in np.argwhere(~np.isnan(q_values)).tolist()
    ]


def _printed_boards(states: States, env: BoardGame) -> list[str]:
    """Each board as nested lists, with X for the mover."""
    marks_by_seat = np.array([[0, "X", "O"], [0, "O", "X"]], object)
    marks = marks_by_seat[env.seat(states)[:, None], env.observe(states)]
    return [str(board) for board in marks.reshape(-1, *env.shape).tolist()]


def _layout_of(settings: Mapping[str, Any]) -> Layout:
    """The options that give an artifact's `settings` for its seats and its choice of action."""
    seats = settings["seats"]
    options = asdict(ActionSelection(**settings["rule"]))
    options["seats"] = SEATS[seats[0]] if len(seats) == 1 else "both"
    return Layout.of(options)


def env_in_csv(tree: Any) -> str | None:
    """The environment that a file names, if its data `tree` is what `as_csv` writes."""
    first_line = ",".join(_CSV_HEADER + _CSV_LAYOUT_HEADER) + "\n"
    if not isinstance(tree, Sheet) or not tree.text.startswith(first_line):
        return None
    first_row = next(csv.DictReader(io.StringIO(tree.text)), {})
    return first_row.get("env")


def is_npz_export(tree: Any) -> bool:
    """Whether a file's data `tree` is what `as_npz` writes."""
    return isinstance(tree, dict) and isinstance(tree.get(_MANIFEST), np.ndarray)


def from_npz(tree: Mapping[str, Array], request: Request) -> Artifact:
    """The artifact in an exported .npz file, built anew so that it is checked.

    Args:
        tree: The file's arrays.
        request: What is known about the policy. It may change the seats and the choice of action.
    """
    try:
        return _rebuild(tree, request)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise PolicyFileError(
            "it is an export of arena's that has been changed or damaged. Export it again."
        ) from error


def _rebuild(tree: Mapping[str, Array], request: Request) -> Artifact:
    manifest = json.loads(str(tree[_MANIFEST]))
    arrays = {name: np.array(array) for name, array in tree.items() if name != _MANIFEST}
    request.check_named_env(manifest["env"])
    env = make(manifest["env"])
    settings = manifest["settings"]
    if request.env and make(request.env).space != env.space:
        raise PolicyFileError(f"it was exported for {env.spec}. Leave out --env.")
    layout = request.told.over(_layout_of(settings))
    selection = layout.selection()
    seats = layout.seat_numbers(env.seats)
    if manifest["kind"] == "table":
        artifact = table_artifact(env, arrays["states"], arrays["values"], selection, seats)
    else:
        encoding = Encoding(**settings["encoding"])
        artifact = network_artifact(env, settings["layers"], arrays, encoding, selection, seats)
    QPolicy(env, artifact).probabilities(env.position(""))  # a trial move
    return artifact

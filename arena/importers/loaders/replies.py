"""What a loader's process sends back: a line of JSON for each file, so that none of it is run."""

import base64
import json
from typing import Any

from arena.core.errors import AmbiguousFileError, ArenaError, PolicyFileError
from arena.importers.layout import Layout
from arena.importers.request import Imported
from arena.policy.artifact import Artifact

_LAYOUTS = ("layout", "told", "reused")


def as_line(outcome: Imported | ArenaError) -> bytes:
    """A policy, or the reason for refusing it, as one line."""
    reply: dict[str, Any]
    if isinstance(outcome, AmbiguousFileError):
        reply = {"error": outcome.message, "ambiguity": vars(outcome)}
    elif isinstance(outcome, ArenaError):
        reply = {"error": outcome.message}
    else:
        artifact = outcome.artifact
        reply = {
            "artifact": [artifact.kind, artifact.env, artifact.settings],
            "arrays": base64.b64encode(artifact.pack()).decode(),
            "source": outcome.source,
            "shape": outcome.shape,
            "remarks": outcome.remarks,
            "used_normalize": outcome.used_normalize,
            **{name: getattr(outcome, name).options() for name in _LAYOUTS},
        }
    return json.dumps(reply).encode() + b"\n"


def from_line(line: bytes) -> Imported:
    """The policy that `as_line` wrote. A refusal is raised."""
    reply = json.loads(line)
    if "ambiguity" in reply:
        raise AmbiguousFileError(reply["error"], **reply["ambiguity"])
    if "error" in reply:
        raise PolicyFileError(reply["error"])
    kind, env, settings = reply["artifact"]
    artifact = Artifact.unpack(kind, env, settings, base64.b64decode(reply["arrays"]))
    layout, told, reused = (Layout.of(reply[name]) for name in _LAYOUTS)
    return Imported(
        artifact,
        reply["source"],
        reply["shape"],
        layout,
        told,
        reused,
        reply["remarks"],
        reply["used_normalize"],
    )

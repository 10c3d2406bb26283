"""Writing a policy to a file that registers again to the same hash."""

import io
import json
from dataclasses import replace

import numpy as np

from arena.policy.artifact import Artifact
from arena.policy.valued import with_table

MANIFEST = "arena"


def as_npz(artifact: Artifact) -> bytes:
    manifest = json.dumps({"kind": artifact.kind, "env": artifact.env, "settings": artifact.settings})
    return replace(artifact, arrays={**artifact.arrays, MANIFEST: np.array(manifest)}, compiled={}).pack()


def read_back(data: bytes) -> Artifact | None:
    with np.load(io.BytesIO(data)) as stored:
        if MANIFEST not in stored:
            return None
        arrays = {name: stored[name] for name in stored if name != MANIFEST}
        return with_table(Artifact(arrays=arrays, **json.loads(str(stored[MANIFEST]))))

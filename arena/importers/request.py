"""What goes into an importer and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from arena.importers.layout import Layout
from arena.policy.artifact import Artifact


@dataclass(frozen=True)
class Request:
    """`earlier` holds the details of the policy's last version, whose layout serves for a file of the same shape."""

    env: str | None
    told: Layout
    earlier: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Imported:
    """`layout` is all of how it was read, and `told` the part of that which was stated, now or for the last version."""

    artifact: Artifact
    source: str
    shape: str = ""
    layout: Layout = field(default_factory=Layout)
    told: Layout = field(default_factory=Layout)
    reused: Layout = field(default_factory=Layout)

"""What goes into an importer and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from arena.core.errors import PolicyFileError
from arena.envs.registry import passes_settings_on
from arena.importers.layout import Layout
from arena.policy.artifact import Artifact


@dataclass(frozen=True)
class Request:
    """`earlier` holds the details of the policy's last version, whose layout serves for a file of the same shape.

    `common` is what a teacher states for a whole class.
    """

    env: str | None
    told: Layout
    earlier: Mapping[str, Any] = field(default_factory=dict)
    trust_code: bool = False
    common: Layout | None = None
    uploaded: bool = False

    def named(self, spec: str) -> str:
        """The environment that the file itself names, if it may."""
        if self.uploaded and spec != self.env and passes_settings_on(spec):
            raise PolicyFileError(
                "it names an environment with settings. Give that as the environment too."
            )
        return spec


class Upload(NamedTuple):
    """A file that is not on this machine. It is never taken for code."""

    name: str
    data: bytes


@dataclass(frozen=True)
class Imported:
    """`layout` is all of how it was read, and `told` the part of that which was stated, now or for the last version."""

    artifact: Artifact
    source: str
    shape: str = ""
    layout: Layout = field(default_factory=Layout)
    told: Layout = field(default_factory=Layout)
    reused: Layout = field(default_factory=Layout)
    remarks: Sequence[str] = ()

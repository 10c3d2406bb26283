"""From what a user names to a policy that is ready to store."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from arena.core.errors import PolicyFileError
from arena.envs.registry import DEFAULT, make
from arena.importers import code, sandbox
from arena.importers.layout import Layout
from arena.importers.limits import MAX_FILE_BYTES, within
from arena.importers.request import Imported, Request, Upload


def from_files(files: Sequence[Path | Upload], request: Request) -> Imported:
    """One file or folder, or a file for each seat."""
    try:
        if agents := [file for file in files if isinstance(file, Path) and code.is_code(file)]:
            if not request.trust_code:
                raise PolicyFileError(
                    "it is code, which would run on this machine. If you trust it, add --trust-code."
                )
            if len(files) > 1:
                raise PolicyFileError("one agent plays both seats. Name only one.")
            return _agent(code.read(agents[0]), request)
        told = request.told.over((request.common or Layout()).without("move_seconds", "memory_mb"))
        if told.move_seconds or told.memory_mb:
            raise PolicyFileError("only code has limits on time and memory. Leave them out.")
        request = replace(request, told=told, uploaded=isinstance(files[0], Upload))
        return sandbox.read(list(map(_contents, files)), request)
    except OSError as error:
        advice = "Name the policy's file, or a folder with an agent.py."
        raise PolicyFileError(f"{str(error.strerror).lower()}. {advice}") from error


def _contents(file: Path | Upload) -> bytes:
    if isinstance(file, Upload):
        return file.data
    with file.open("rb") as opened:
        within(os.fstat(opened.fileno()).st_size, MAX_FILE_BYTES, "bytes")
        return opened.read(MAX_FILE_BYTES + 1)  # a pipe has no size


def _agent(files: dict[str, bytes], request: Request) -> Imported:
    """In a class, the limits are the teacher's to set."""
    own = Layout.from_toml(files.get(code.LAYOUT, b"").decode("utf-8-sig", "replace"), code.LAYOUT)
    if common := request.common:
        seats = own.seats or common.seats
        own = replace(
            own, seats=seats, move_seconds=common.move_seconds, memory_mb=common.memory_mb
        )
    artifact, causes = code.tried(files, request.told.over(own), make(request.env or DEFAULT))
    remarks = [f"It forfeited a trial game ({cause})." for cause in list(causes)[:1]]
    return Imported(
        artifact,
        f"code, {len(artifact.arrays):,} file{'s' * (len(artifact.arrays) > 1)}",
        remarks=remarks,
    )

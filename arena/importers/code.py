"""An agent's files, and its trial at registration. Nothing else in this package runs what a user brings."""

import io
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from arena.core.errors import PolicyFileError
from arena.core.luck import Luck
from arena.envs.base import SEATS, Environment
from arena.envs.tabular import TabularEnv, tabular
from arena.importers.layout import Layout
from arena.importers.limits import MAX_FILE_BYTES, within
from arena.play.sampler import MatchSampler, Span
from arena.policy.agent import HOSTS, Agent, code_artifact, files_of, with_table
from arena.policy.artifact import Artifact
from arena.policy.baselines import baseline_policy
from arena.policy.processes import LoadError

ENTRY, LAYOUT = "agent.py", "layout.toml"
MOVE_SECONDS, MEMORY_MB = 1.0, 2048
MAX_FILES = 2000
_TRIAL_GAMES = 2
_LEFT_OUT = ("__pycache__", "__MACOSX", "venv", "node_modules")


def is_code(path: Path) -> bool:
    if path.is_dir():
        return _root([name for name, _ in walk(path)]) is not None
    if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with _archive(path) as archive:
            return any(name.endswith(".py") for name in archive.namelist())
    return path.suffix.lower() == ".py"


def walk(folder: Path) -> Iterator[tuple[str, Path]]:
    """The plain files below `folder`. Hidden ones are left out, and links, which could lead to anyone's."""
    for count, (place, folders, files) in enumerate(os.walk(folder)):
        within(count + len(files), MAX_FILES, "files")
        folders[:] = sorted(filter(wanted, folders))
        for path in (Path(place, name) for name in sorted(filter(wanted, files))):
            if path.is_file() and not path.is_symlink():
                yield path.relative_to(folder).as_posix(), path


def read(path: Path) -> dict[str, bytes]:
    """By their names beside agent.py."""
    if path.is_dir():
        found = dict(walk(path))
        _check_size([file.stat().st_size for file in found.values()])
        files = {name: file.read_bytes() for name, file in found.items()}
    elif path.suffix.lower() == ".py":
        _check_size([path.stat().st_size])
        files = {ENTRY: path.read_bytes()}
    else:
        with _archive(path) as archive:
            members = [
                one for one in archive.infolist() if not one.is_dir() and _inside(one.filename)
            ]
            _check_size([member.file_size for member in members])
            try:
                files = {member.filename: archive.read(member) for member in members}
            except (zipfile.BadZipFile, RuntimeError, ValueError, EOFError, zlib.error) as error:
                raise PolicyFileError(
                    "the archive is damaged or encrypted. Unpack it, and name the folder."
                ) from error
    if (root := _root(list(files))) is None:
        raise PolicyFileError(
            "it has Python files, but no agent.py. Give that name to the one that plays."
        )
    return {name.removeprefix(root): data for name, data in files.items() if name.startswith(root)}


def as_zip(artifact: Artifact) -> bytes:
    lines = [f"{name} = {artifact.settings[name]}" for name in ("move_seconds", "memory_mb")]
    if len(seats := artifact.settings["seats"]) == 1:
        lines.append(f'seats = "{SEATS[seats[0]]}"')
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in {**files_of(artifact), LAYOUT: "\n".join([*lines, ""]).encode()}.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def _archive(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise PolicyFileError("the archive is damaged. Unpack it, and name the folder.") from error


def wanted(name: str) -> bool:
    return not name.startswith(".") and name not in _LEFT_OUT and name.isprintable()


def _inside(name: str) -> bool:
    return not name.startswith("/") and all(map(wanted, PurePosixPath(name).parts))


def _root(names: list[str]) -> str | None:
    """The folder of the outermost agent.py."""
    found = [
        name.removesuffix(ENTRY)
        for name in names
        if PurePosixPath(name).name == ENTRY and _inside(name)
    ]
    return min(found, key=lambda folder: (folder.count("/"), folder), default=None)


def _check_size(sizes: list[int]) -> None:
    within(len(sizes), MAX_FILES, "files")
    within(sum(sizes), MAX_FILE_BYTES, "bytes")


def tried(
    files: Mapping[str, bytes], told: Layout, env: Environment
) -> tuple[Artifact, Counter[str]]:
    """The agent, if it can make a move at all, and the causes of the trial games that it forfeited."""
    if extra := told.options().keys() - {"seats", "move_seconds", "memory_mb"}:
        raise PolicyFileError(f"code has no layout. Leave out --{min(extra).replace('_', '-')}.")
    seats, own = (
        told.seat_numbers(env.seats),
        {name: data for name, data in files.items() if name != LAYOUT},
    )
    artifact = code_artifact(
        env, own, seats, told.move_seconds or MOVE_SECONDS, told.memory_mb or MEMORY_MB
    )
    artifact = replace(
        artifact, settings={**artifact.settings, "entry": (entry := _entry(artifact))}
    )
    if entry == "probabilities" and (tables := tabular(env)):
        return _tabulated(artifact, tables), Counter()
    field, causes, moved = (
        MatchSampler(env, [Agent(env, artifact), baseline_policy("random", env)]),
        Counter[str](),
        False,
    )
    for seat in seats:
        games = field.play([Span("0" * 32, ((0, 1), (1, 0))[seat][: env.seats], 0, _TRIAL_GAMES)])
        causes.update(() if games.causes is None else filter(None, games.causes))
        moved |= games.causes is None or not all(games.causes) or bool((games.steps > seat).any())
    if not moved:
        raise PolicyFileError(f"its {entry} makes no legal first move ({min(causes)}). Mend that.")
    return artifact, causes


def _entry(artifact: Artifact) -> str:
    try:
        return HOSTS.of(artifact).entry
    except LoadError as error:
        advice = (
            "Install that, or if it is the agent's own, register its folder."
            if error.missing
            else "Mend that."
        )
        raise PolicyFileError(
            f"it does not load ({str(error).removeprefix('error: ')}). {advice}"
        ) from error


def _tabulated(artifact: Artifact, tables: TabularEnv) -> Artifact:
    """Ask about every position twice, in different orders, to hold it to going by the position alone."""
    env = tables.rules
    states, answers = tables.states[np.isin(tables.movers, artifact.settings["seats"])], []
    for order in (1, -1):
        seat, luck = (
            Agent(env, artifact).seated(),
            Luck.of(np.ones(1, np.uint64), np.arange(len(states))[::order]),
        )
        answers.append(seat.probabilities(states[::order], luck)[::order])
        for number, cause in sorted(seat.causes.items()):
            position = "/".join(env.picture(states[[number]])).replace(" ", "")
            raise PolicyFileError(
                f"its probabilities fail in the position {position} ({cause}). Mend that."
            )
    if not np.allclose(answers[0], answers[1], rtol=0, atol=1e-6):
        raise PolicyFileError(
            "its probabilities change when it is asked again. Have it define act instead."
        )
    return with_table(artifact, env, states, answers[0])

"""What policies may be called, and which versions a name means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from arena.core.errors import NotFoundError, require, unknown
from arena.core.files import small_text
from arena.envs.base import Environment
from arena.envs.registry import DEFAULT, MAX_SPEC, make
from arena.policy.baselines import BASELINES, baseline, full_name, is_baseline
from arena.store.policies import Version

Specs = str | Version | Iterable[str | Version] | None

MAX_NAME = 100
MAX_DESCRIPTION = 10_000
_MAP_ROWS = re.compile(r"(?=.*S)(?=.*G)[SGHF./\s]*", re.IGNORECASE | re.DOTALL)


def check_text(kind: str, text: str, longest: int = MAX_NAME) -> None:
    require(text.strip() == text != "", f"A {kind} cannot be empty, or start or end with a space.")
    require(len(text) <= longest, f"A {kind} takes up to {longest:,} characters. Shorten it.")
    printable = not any(
        unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in text
    )
    require(printable, f"A {kind} must be one line of text, with no control characters.")


def check_policy(name: str, description: str, tags: Iterable[str]) -> list[str]:
    """Gives the tags as a list."""
    tags = [tags] if isinstance(tags, str) else list(tags or ())
    check_text("policy name", name)
    require(
        "@" not in name,
        f"A policy name cannot contain '@', which marks a version. Rename {name!r}.",
    )
    reserved = name.partition(":")[0].casefold() in (
        *BASELINES,
        "human",
        "self",
        "tag",
        "mcts",
        "minimax",
    )
    require(not reserved, f"The name {name!r} is reserved. Choose another.")
    if description:
        check_text("description", description, MAX_DESCRIPTION)
    for tag in tags:
        check_text("tag", tag)
        require(
            "," not in tag,
            f"A tag cannot contain a comma. Give each part of {tag!r} as a tag of its own.",
        )
    return tags


def check_tournament(name: str) -> None:
    check_text("tournament name", name)
    require(
        not name.isdecimal(),
        f"{name!r} would be taken for a tournament's number. Add a letter to the name.",
    )


class Roster:
    """The stored versions and the baselines."""

    def __init__(self, stored: Iterable[Version]) -> None:
        self.names: dict[str, list[Version]] = defaultdict(list)
        for version in stored:
            self.names[version.name].append(version)
        for name, (description, _) in BASELINES.items():
            self.names[name] = [replace(self.versions(name)[0], description=description)]

    def one(self, spec: str | Version) -> Version:
        """`name` is the newest version, and `name@2` a fixed one."""
        name, at, number = str(spec).partition("@")
        versions = self.versions(name)
        if not at:
            return _newest(versions)
        for version in versions:
            if str(version.version) == number:
                return version
        raise NotFoundError(
            f"{name} has no version {number!r}. Its newest is {name}@{versions[-1].version}."
        )

    def versions(self, name: str) -> list[Version]:
        if (name := full_name(name)) not in self.names and is_baseline(name):
            artifact = baseline(name)
            return [Version(name, 1, artifact.hash, artifact.kind, artifact.env, artifact.settings)]
        if name not in self.names:
            raise unknown(
                "policy",
                name,
                self.names,
                "`arena policies` lists them, and `arena register` adds one.",
            )
        return self.names[name]

    def select(self, specs: Specs, retired: bool = True) -> list[Version]:
        """What all of `specs` mean, each version once. Without `retired`, tags and patterns pass over those."""
        chosen: list[Version] = []
        for spec in map(
            str, [specs] if isinstance(specs, str | Version) else () if specs is None else specs
        ):
            if (matched := self._matching(spec)) is None:
                chosen.append(self.one(spec))
            elif kept := [version for version in matched if retired or not version.retired]:
                chosen += kept
            else:
                raise NotFoundError(
                    f"No policy in service matches {spec!r}. `arena policies` lists names and tags."
                )
        return list(dict.fromkeys(chosen))

    def entrants(self, specs: Specs) -> list[Version]:
        chosen = self.select(specs, retired=False)
        for version in chosen:
            require(
                not version.retired,
                f"{version} is retired. `arena retire --undo {version}` brings it back.",
            )
        return chosen

    def _matching(self, spec: str) -> list[Version] | None:
        """The versions for `tag:TAG`, a pattern of names, or either with `@*`; None for one policy's name."""
        name, at, number = spec.partition("@")
        if spec.startswith("tag:"):
            return [
                one
                for each in self.names.values()
                for one in each
                if spec.removeprefix("tag:") in one.tags
            ]
        if name in self.names or not set(name) & set("*?["):
            return self.versions(name) if number == "*" else None
        named = [
            each
            for key, each in self.names.items()
            if fnmatchcase(key, name) and each[0].kind != "baseline"
        ]
        if at:
            return [one for each in named for one in each if number in ("*", str(one.version))]
        return list(map(_newest, named))


def _newest(versions: Sequence[Version]) -> Version:
    return max(versions, key=lambda version: (not version.retired, version.version))


def fits(version: Version, env: Environment) -> bool:
    return version.env is None or (
        version.env.partition(":")[0] == env.name and make(version.env).space == env.space
    )


def environment(spec: str | None, versions: Sequence[Version] = ()) -> Environment:
    """The environment named, else the policies' own, else the default. They must all be able to play it."""
    own = list(dict.fromkeys(version.env for version in versions if version.env))
    env = make(_with_map(spec) if spec else own[0] if own else DEFAULT)
    for version in versions:
        require(
            fits(version, env),
            f"{version} was made for {version.env}, so it cannot play {env.spec}. Leave it out.",
        )
    require(
        spec or len(own) < 2,
        f"These policies were made for {' and '.join(own[:2])}. Choose one with --env.",
    )
    return env


def _with_map(spec: str) -> str:
    """Put a map file's rows in place of its name, so that nothing stored depends on the file."""
    head, found, value = spec.partition("map=")
    if not (found and head.startswith("grid-world:")) or _MAP_ROWS.fullmatch(value):
        return spec
    return head + found + small_text(Path(value).expanduser(), MAX_SPEC)


def require_two_seats(env: Environment, what: str) -> None:
    require(
        env.seats == 2,
        f"{what} needs two seats, and {env.spec} has one. Rank solo policies with `arena run 'NAME@*'`.",
    )


def require_wins(env: Environment, what: str) -> None:
    """Scores count games won, which says nothing of a game that is won by more or less."""
    require_two_seats(env, what)
    require(
        env.won_or_lost,
        f"{what} counts wins, but {env.spec} is won by more or less. `arena run` gives mean returns.",
    )

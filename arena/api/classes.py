"""A class in two calls."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from arena.api import names
from arena.api.analysis import Analysis
from arena.api.base import PathLike, T
from arena.api.registry import Draft, Registry, read_draft
from arena.core.errors import AmbiguousFileError, ArenaError, PolicyFileError, require
from arena.core.parallel import in_order
from arena.core.table import ResultTable
from arena.envs.base import SEATS
from arena.reports.faults import DOUBTFUL, faults
from arena.reports.matches import described
from arena.store import classes, policies
from arena.store.classes import Entry
from arena.store.policies import Version
from arena.tournament import schedule
from arena.workers.executor import Executor, Where

_READING = (
    "key",
    "marks",
    "planes",
    "channels",
    "activation",
    "digits",
    "actions",
    "symmetry",
    "values_for",
)


class Classes(Registry[T], Analysis[T]):
    def enroll(
        self,
        folder: PathLike,
        *,
        name: str | None = None,
        env: str | None = None,
        tags: Sequence[str] = (),
        trust_code: bool = False,
        layout: PathLike | None = None,
        **options: Any,
    ) -> T:
        """Register each file or folder in `folder` under its own name, as the class `name` (by default the folder's).

        A submission's own layout file takes precedence over `layout` and `options`, except for its limits.
        """
        from arena.importers.code import is_code
        from arena.importers.layout import Layout
        from arena.importers.request import Request
        from arena.importers.submissions import Submission, submissions

        found, name = submissions(Path(folder)), name or Path(folder).resolve().name
        tags = names.check_policy("class", "", [name, *names.check_policy("class", "", tags)])
        require(
            len(found) <= schedule.MAX_ENTRANTS,
            f"A class takes up to {schedule.MAX_ENTRANTS:,} submissions.",
        )
        common, rules = Layout.given(options, layout), env and names.environment(env).spec
        with (
            self._db.write() as connection
        ):  # a database that cannot take them says so before the wait
            roster = names.Roster(policies.versions(connection))

        def read(submission: Submission) -> Draft | str:
            try:
                names.check_policy(submission.name, "", ())
                own = replace(
                    Layout.given({}, submission.layout()), move_seconds=None, memory_mb=None
                )
                request = Request(rules, own, trust_code=trust_code, common=common)
                source, earlier = [submission.source()], roster.names.get(submission.name)
                try:
                    return read_draft(source, request, earlier)
                except (
                    PolicyFileError
                ) as error:  # the class's options may not be meant for this file
                    if (
                        isinstance(error, AmbiguousFileError)
                        or not common.options()
                        or is_code(source[0])
                    ):
                        raise
                    draft = read_draft(
                        source, replace(request, common=common.without(*_READING)), earlier
                    )
                    return draft._replace(
                        remarks=[
                            *draft.remarks,
                            "It was read its own way, under the class's rules.",
                        ]
                    )
            except AmbiguousFileError as error:
                choices = "; or ".join(
                    " and ".join(f"{key} = {json.dumps(value)}" for key, value in one.items())
                    for one in error.candidates[:2]
                )
                return f"It can be read in several ways, such as {choices}. Say which in {submission.name}.toml."
            except ArenaError as error:
                return " ".join(error.message.removeprefix("Cannot register ").split())

        rows, entries = list[list[object]](), {}
        for number, (submission, draft) in enumerate(
            zip(found, in_order(read, found), strict=True), 1
        ):
            if isinstance(draft, str):
                entries[submission.name] = Entry(None, draft)
                rows.append([submission.name, None, None, "refused", draft])
            else:
                with self._db.write() as connection:
                    version, new = policies.add(
                        connection,
                        submission.name,
                        draft.artifact,
                        draft.origin,
                        draft.details,
                        "",
                        tags,
                    )
                entries[submission.name] = Entry(version.id, None)
                status = "registered" if new else "unchanged"
                rows.append(
                    [
                        version.name,
                        version.version,
                        version.kind,
                        status,
                        " ".join(draft.remarks) or None,
                    ]
                )
            self._progress("Registering", number, len(found))
        with self._db.write() as connection:
            gone = classes.enroll(connection, name, entries)
        if gone:
            self._note(
                f"No longer in the folder, and so not in the class: {', '.join(gone)}. Their policies stay."
            )
        return self._table(
            ResultTable(("policy", "version", "kind", "status", "reason"), rows, {"class": name})
        )

    def grade(
        self,
        name: str | None = None,
        *,
        against: names.Specs = (),
        env: str | None = None,
        games: int = 1000,
        class_games: int = 100,
        seed: int = 0,
        seats: str = "both",
        replay_timeouts: bool = False,
        **where: Unpack[Where],
    ) -> T:
        """A row for each member of a class (by default the last enrolled): its score against a fixed panel, its place
        in the class's round robin, its faults, and whom it plays identically to."""
        from arena.reports import grades

        executor = Executor(**where)
        with self._db.read() as connection:
            name, entries = classes.members(connection, name and name.rstrip("/"))
            stored = {version.id: version for version in policies.versions(connection)}
        members: dict[str, Version | str] = {
            member: reason or ("It is retired." if stored[policy].retired else stored[policy])
            for member, (policy, reason) in entries.items()
        }
        entrants = [version for version in members.values() if isinstance(version, Version)]
        require(
            entrants,
            f"Every submission of {name} was refused or is retired. `arena enroll` gives the reasons.",
        )
        rules = names.environment(env, entrants + (panel := self._roster().entrants(against)))
        require(
            seats in (*SEATS[: rules.seats], "both"),
            f"{rules.spec} has no seat {seats!r}. Change --seats.",
        )
        if panel:
            names.require_two_seats(rules, "A panel")
        panel = panel or (self._default_panel(rules) if rules.seats > 1 else [])
        league = schedule.round_robin(entrants, rules)
        stages = {"panel": (schedule.gauntlet(entrants, panel, rules), games)} if panel else {}
        stages["class"] = league, class_games if panel else games
        matches = [
            self._play(rules, lineups, each, seed, executor, f"{name}-{stage}")
            for stage, (lineups, each) in stages.items()
            if lineups
        ]
        if replay_timeouts:
            self._replay([match for stage in matches for match in stage], executor)
            matches = [
                self._matches_of(self._tournament(stage[0]["tournament_id"])) for stage in matches
            ]
        graded = [seat for seat, called in enumerate(SEATS) if seats in (called, "both")]
        if lacking := [one.name for one in entrants if panel and not all(map(one.plays, graded))]:
            self._note(
                f"These lose every game of a seat that they do not play: {', '.join(lacking)}. See --seats."
            )
        scores = (
            grades.panel_scores(
                rules, entrants, panel, graded, matches[0], matches[1] if league else []
            )
            if panel
            else grades.solo_scores(entrants, map(described, matches[0]))
        )
        found = faults(self._db, (match for stage in matches for match in stage))
        slow = {row["policy"] for row in found.records() if row["kind"] in DOUBTFUL}
        probed = [version for version in entrants if version.name not in slow]
        twins = grades.identical(rules, dict(zip(probed, self._load(probed, rules), strict=True)))
        about = {
            "class": name,
            "env": rules.spec,
            "panel": list(map(str, panel)),
            "faults": list(found.records()),
        }
        return self._table(grades.grades(members, scores, found, twins, **about))

"""A class in two calls: enrolling it, and grading it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from arena.api import names
from arena.api.drafts import Draft, read_draft
from arena.api.panels import panel_for
from arena.api.tournaments import play_doubtful_again
from arena.api.workspace import PathLike, Sampling, Workspace
from arena.core.errors import AmbiguousFileError, ArenaError, PolicyFileError, require
from arena.core.parallel import in_order
from arena.core.table import ResultTable
from arena.envs.base import Environment
from arena.evaluation.evaluator import Evaluation
from arena.evaluation.faults import DOUBTFUL, faults
from arena.evaluation.match_player import usual_opening_depth
from arena.evaluation.panel import Entry, Panel
from arena.evaluation.twins import twins
from arena.importers.code import is_code
from arena.importers.layout import Layout
from arena.importers.request import Request
from arena.importers.submissions import Submission, submissions
from arena.reports.grades import Grade, grades
from arena.store import classes, policies
from arena.store.policies import Version
from arena.tournament import schedule

_HOW_TO_READ = (
    *("key", "marks", "planes", "channels", "rows", "activation"),
    *("digits", "actions", "symmetry", "values_for"),
)


def enroll(
    space: Workspace,
    folder: PathLike,
    *,
    options: Mapping[str, Any],
    name: str | None = None,
    env: str | None = None,
    tags: Sequence[str] = (),
    trust_code: bool = False,
    layout: PathLike | None = None,
) -> ResultTable:
    """Register each submission in `folder` under its own name, with a row for each."""
    found = submissions(Path(folder))
    name = name or Path(folder).resolve().name
    tags = names.checked_tags([name, *names.checked_tags(tags)])
    require(
        len(found) <= schedule.MAX_ENTRANTS,
        f"A class takes up to {schedule.MAX_ENTRANTS:,} submissions.",
    )
    spec = env and names.environment(env).spec
    request = Request(spec, Layout(), trust_code=trust_code, common=Layout.given(options, layout))
    space.check_writable()
    roster = space.roster()
    drafts = in_order(lambda one: _read(one, request, roster.names.get(one.name)), found)
    rows: list[list[object]] = []
    entries = {}
    for submission, draft in zip(found, drafts, strict=True):
        if isinstance(draft, str):
            entries[submission.name] = classes.Entry(None, draft)
            rows.append([submission.name, None, None, "refused", space.word(draft)])
        else:
            with space.db.write() as connection:
                version, new = policies.add(connection, submission.name, *draft[:3], "", tags)
            entries[submission.name] = classes.Entry(version.id, None)
            status = "registered" if new else "unchanged"
            remarks = space.word(" ".join(draft.remarks)) or None
            rows.append([version.name, version.version, version.kind, status, remarks])
        space.progress("Registering", len(rows), len(found))
    with space.db.write() as connection:
        gone = classes.enroll(connection, name, entries)
    if gone:
        space.note(
            f"No longer in the folder, and so not in the class: {', '.join(gone)}. "
            "Their policies stay."
        )
    return ResultTable(("policy", "version", "kind", "status", "reason"), rows, {"class": name})


def _read(
    submission: Submission, request: Request, earlier: Sequence[Version] | None
) -> Draft | str:
    """A submission's policy, or why it is refused."""
    try:
        names.check_policy_name(submission.name)
        own = Layout.given({}, submission.layout()).without("move_seconds", "memory_mb")
        source = submission.source()
        request = replace(request, told=own, shared_folder=source in submission.paths)
        return _read_source(source, request, earlier)
    except AmbiguousFileError as error:
        choices = "; or ".join(map(_as_toml, error.candidates[:2]))
        return (
            f"It can be read in several ways, such as {choices}. "
            f"Say which in {submission.name}.toml."
        )
    except ArenaError as error:
        return " ".join(error.message.removeprefix("Cannot register ").split())


def _read_source(source: Path, request: Request, earlier: Sequence[Version] | None) -> Draft:
    """The class's options for reading may not be meant for this file, so it gets two tries."""
    common = request.common or Layout()
    try:
        return read_draft([source], request, earlier)
    except PolicyFileError as error:
        if isinstance(error, AmbiguousFileError) or not common.options() or is_code(source):
            raise
    draft = read_draft([source], replace(request, common=common.without(*_HOW_TO_READ)), earlier)
    remark = "It was read its own way, under the class's rules."
    return draft._replace(remarks=[*draft.remarks, remark])


def _as_toml(options: Mapping[str, str]) -> str:
    return " and ".join(f"{key} = {json.dumps(value)}" for key, value in options.items())


def grade(
    space: Workspace,
    name: str | None,
    sampling: Sampling,
    *,
    class_games: int,
    against: names.Specs = (),
    env: str | None = None,
    seats: names.Seats = "both",
    replay_timeouts: bool = False,
) -> ResultTable:
    """A row for each member of a class: its grade against a panel, and its place in the class."""
    name, members = _members(space, name)
    entrants = [member for member in members.values() if isinstance(member, Version)]
    require(
        entrants,
        f"Every submission of {name} was refused or is retired. `arena enroll` gives the reasons.",
    )
    panel = panel_for(space, entrants, against, env)
    graded_seats = names.seat_numbers(seats, panel.env)
    entries = [Entry(version, graded_seats) for version in entrants]
    league = schedule.round_robin(entrants, panel.env) if panel.members and class_games else []
    each_alone = replace(sampling, start_alike=False)  # a grade does not depend on classmates
    evaluator = space.evaluator(panel.env, each_alone, f"{name}-panel")
    stages = [(evaluator, panel.seatings(entries))]
    if league:
        league_sampling = _for_league(panel.env, sampling, class_games)
        stages.append((space.evaluator(panel.env, league_sampling, f"{name}-class"), league))

    def evaluate() -> list[Evaluation]:
        return [own.evaluate(seatings, keep_games=True) for own, seatings in stages]

    evaluations = evaluate()
    if replay_timeouts:
        played = [match for one in evaluations for match in one.matches.values()]
        play_doubtful_again(space, played, sampling.executor)
        evaluations = evaluate()
    lacking = [one.name for one in entrants if not all(map(one.plays, graded_seats))]
    if lacking:
        space.note(
            f"These lose every game of a seat that they do not play: {', '.join(lacking)}. "
            "See --seats."
        )
    found = faults(space.db, (match for one in evaluations for match in one.matches.values()))
    doubted = {fault.entrant.id for fault in found if fault.kind in DOUBTFUL}
    comparable = [entry for entry in entries if entry.version.id not in doubted]
    identical = twins(evaluator, evaluations[0], panel, comparable)

    def grade_of(version: Version) -> Grade:
        entry = Entry(version, graded_seats)
        class_score = _class_score(evaluations[1], entry, entrants) if league else None
        return Grade(panel.result(evaluations[0], entry), class_score, identical.get(version, ()))

    graded = {
        member: space.word(version) if isinstance(version, str) else grade_of(version)
        for member, version in members.items()
    }
    return grades(name, panel, graded, found)


def _members(space: Workspace, name: str | None) -> tuple[str, dict[str, Version | str]]:
    """A class's name, and each member's version or the reason for having none."""
    with space.db.read() as connection:
        name, entries = classes.members(connection, name and name.rstrip("/"))
        versions = {version.id: version for version in policies.versions(connection)}
    members: dict[str, Version | str] = {}
    for member, (policy_id, reason) in entries.items():
        if reason:
            members[member] = reason
        else:
            members[member] = (
                "It is retired." if versions[policy_id].retired else versions[policy_id]
            )
    return name, members


def _for_league(env: Environment, sampling: Sampling, games: int) -> Sampling:
    """In a large game the whole round robin starts from openings, so all pairs are judged alike."""
    if sampling.openings is None and env.is_large:
        return replace(sampling, games=games, openings=usual_opening_depth(env))
    return replace(sampling, games=games)


def _class_score(league: Evaluation, entry: Entry, entrants: Sequence[Version]) -> float | None:
    classmates = Panel(league.env, [one for one in entrants if one is not entry.version])
    return league.mean(classmates.terms(entry)) if classmates.terms_by_member(entry) else None

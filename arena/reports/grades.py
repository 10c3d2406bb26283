"""A class in one table."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from arena.core.table import Record, ResultTable
from arena.evaluation.faults import Fault
from arena.evaluation.panel import Panel, PanelResult
from arena.evaluation.utility import utility_of
from arena.reports.faults import fault_list
from arena.reports.listings import seats_of
from arena.reports.ranks import ranks
from arena.store.policies import Version


class Grade(NamedTuple):
    """How a member did.

    Attributes:
        result: Its result against the panel.
        class_score: Its score in the round robin, if it played in one.
        twins: The members that play just like it.
        ended_early: How many matches its faults ended early.
    """

    result: PanelResult
    class_score: float | None
    twins: Sequence[Version]
    ended_early: int


def grades(
    name: str, panel: Panel, members: Mapping[str, Grade | str], faults: Sequence[Fault]
) -> ResultTable:
    """A row for each member of a class, who has a grade or the reason for having none."""
    scores = ["score", "low", "high"]
    if panel.members:
        scores += [*(f"vs_{member}" for member in panel.members), "class_score", "class_rank"]
    fields = (
        "policy",
        "version",
        "seats",
        *scores,
        "forfeits",
        "faults",
        "identical_to",
        "refused",
        "ended_early",
    )
    rows = []
    for member, grade in members.items():
        own = {"refused": grade} if isinstance(grade, str) else _graded(grade, faults)
        rows.append({**dict.fromkeys([*fields, "class_score"]), "policy": member, **own})
    placed = [row for row in rows if row["class_score"] is not None]
    placed.sort(key=lambda row: -row["class_score"])
    for row, rank in zip(placed, ranks([row["class_score"] for row in placed]), strict=True):
        row["class_rank"] = rank
    about = {
        "class": name,
        "env": panel.env.spec,
        "utility": utility_of(panel.env).name,
        "panel": list(map(str, panel.members)),
        "faults": list(fault_list(faults).records()),
    }
    return ResultTable.of(fields, rows, **about)


def _graded(grade: Grade, faults: Sequence[Fault]) -> Record:
    (version, _), whole, against = grade.result
    own = [fault for fault in faults if fault.entrant.id == version.id]
    scores = {
        "score": whole.mean,
        "low": whole.low,
        "high": whole.high,
        **{f"vs_{member}": mean for member, mean in against.items()},
        "class_score": grade.class_score,
    }
    return {
        "version": version.version,
        "seats": seats_of(version),
        **{name: round(score, 6) for name, score in scores.items() if score is not None},
        "forfeits": sum(fault.games for fault in own),
        "faults": "; ".join(f"{one.kind} x{one.games}: {one.cause}" for one in own) or None,
        "identical_to": ", ".join(twin.name for twin in grade.twins) or None,
        "ended_early": grade.ended_early,
    }

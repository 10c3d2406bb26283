"""What can be said of a policy where exact figures are out of reach."""

from collections.abc import Iterable

import numpy as np

from arena.core.errors import ArenaError, require
from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS, Environment
from arena.envs.tabular import tabular
from arena.play.openings import moves_in
from arena.policy.base import Policy
from arena.reports.audit import RESULTS
from arena.reports.matches import outcome_shares
from arena.store.policies import Version

MAX_MOVES_LEFT, MAX_POSITIONS = 16, 100_000


def ladder(env: Environment, version: Version, matches: Iterable[Record]) -> ResultTable:
    """A row for each seat, with its sampled results against each opponent."""
    cause = f"{env.spec} has " + (
        "hidden information" if env.hidden_information else "too many positions to list"
    )
    cause = "it may not go by the position alone" if tabular(env) else cause
    verdict = f"exact figures are out of reach, since {cause}"
    rows: dict[str, Record] = {}
    for match in matches:
        for seat, other in (SEATS, SEATS[::-1]):
            if (match[seat], match[f"{seat}_version"]) == (version.name, version.version):
                identity = {
                    "policy": version.name,
                    "version": version.version,
                    "seat": seat,
                    "verdict": verdict,
                }
                row = rows.setdefault(seat, identity)
                row |= {"worst_case_loss": None, "exploitability": None, "games": match["games"]}
                shares = outcome_shares(match, exact=False)[:: 1 if seat == "first" else -1]
                row |= {
                    f"{name}_vs_{match[other]}": share
                    for name, share in zip(RESULTS, shares, strict=True)
                }
                row[f"return_vs_{match[other]}"] = match[f"{seat}_return"] / match["games"]
    ordered = [rows[seat] for seat in SEATS if seat in rows]
    return ResultTable.of(list(ordered[0]), ordered, env=env.spec)


def solved(env: Environment, version: Version, policy: Policy, text: str) -> ResultTable:
    """The share of its moves that keep the value. A line has the moves so far and a score, above 0 for a win."""
    from arena.policy.search import Minimax

    lines = [
        (number, line.split()) for number, line in enumerate(text.splitlines(), 1) if line.strip()
    ]
    require(
        0 < len(lines) <= MAX_POSITIONS,
        f"A file of positions has from 1 to {MAX_POSITIONS:,} lines, such as 4453 -1.",
    )
    positions = []
    for number, parts in lines:
        try:
            require(
                len(parts) == 2 and parts[1].removeprefix("-").isdecimal(),
                "it must hold the moves and a score.",
            )
            positions.append(env.position(" ".join(moves := moves_in(parts[0], env))))
            require(
                env.step_limit - len(moves) <= MAX_MOVES_LEFT,
                f"arena solves up to {MAX_MOVES_LEFT} moves from the end. Use end-game positions.",
            )
        except ArenaError as error:
            raise ArenaError(f"Line {number} of the positions: {error.message}") from error
    states = np.concatenate(positions)
    claimed = np.array([(int(score) > 0) - (int(score) < 0) for _, (_, score) in lines])
    worth = np.sign(Minimax(env, MAX_MOVES_LEFT).values(states))
    for wrong in np.flatnonzero(np.nanmax(worth, axis=1) != claimed):
        raise ArenaError(
            f"The score on line {lines[wrong][0]} is not that position's value. Check the file's format."
        )
    keeping, seats = worth == claimed[:, None], env.seat(states)
    kept = (policy.probabilities(states)[:, :-1] * keeping).sum(axis=1)
    by_chance = keeping.sum(axis=1) / env.legal(states).sum(axis=1)
    rows = [
        [
            version.name,
            version.version,
            name,
            int(its.sum()),
            float(kept[its].mean()),
            float(by_chance[its].mean()),
        ]
        for seat, name in enumerate(SEATS)
        if version.plays(seat) and (its := seats == seat).any()
    ]
    return ResultTable(
        ("policy", "version", "seat", "positions", "kept_value", "random_kept_value"),
        rows,
        {"env": env.spec},
    )

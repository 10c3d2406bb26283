"""Games packed into blocks, in one format for all environments. docs/storage.md describes it."""

import json
import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, exists, func, select

from arena.core.arrays import Array
from arena.core.errors import DatabaseError
from arena.envs.base import Ending
from arena.play.games import WINNERS, Games, winners
from arena.play.sampler import BLOCK, Span
from arena.store.database import Database, among
from arena.store.models import blocks, matches

FORMAT = 1
_SHARED_RESULTS = 8
_PAGE = 64 * BLOCK
_RANGE = (
    select(blocks)
    .where(
        blocks.c.series == bindparam("key"),
        blocks.c.start >= bindparam("floor"),
        blocks.c.start < bindparam("end"),
    )
    .order_by(blocks.c.start)
)


class Block(NamedTuple):
    series: str
    start: int
    games: int
    format: int
    digits: int
    checksum: int
    results: str
    outcomes: bytes
    moves: bytes


class DamagedBlockError(DatabaseError):
    """Stored games are missing or do not match their checksum."""

    def __init__(self, start: int, stop: int, fault: str) -> None:
        self.fault = f"the block of games {start} to {stop - 1} {fault}"
        super().__init__(
            f"The database is damaged: {self.fault}. `arena verify` lists all damage; restore a backup."
        )


def pack(games: Games, spans: Sequence[Span]) -> list[list[Block]]:
    """The blocks of each span of a batch."""
    shared = _encode(games) if len(games.results.endings) <= _SHARED_RESULTS else None
    packed: list[list[Block]] = []
    offset = 0
    for span in spans:
        cuts = [span.start, *range((span.start // BLOCK + 1) * BLOCK, span.stop, BLOCK), span.stop]
        packed.append([])
        for start, stop in pairwise(cuts):
            rows = slice(offset, offset := offset + stop - start)
            results, outcomes, moves = shared or _encode(games[rows])
            if shared:
                outcomes, moves = outcomes[rows], moves[rows]
            block = Block(
                span.series,
                start,
                stop - start,
                FORMAT,
                games.digits,
                0,
                results,
                outcomes.tobytes(),
                moves.tobytes(),
            )
            packed[-1].append(block._replace(checksum=_checksum(block)))
    return packed


def _encode(games: Games) -> tuple[str, Array, Array]:
    returns, endings, causes, index = games.results
    results = [
        {
            "winner": WINNERS[winner] if len(earned) > 1 else None,
            "returns": earned,
            "ending": Ending(end).name.lower(),
        }
        | (
            {"cause": cause or "illegal move: its top choice was not legal"}
            if end == Ending.FORFEIT
            else {}
        )
        for winner, earned, end, cause in zip(
            winners(returns).tolist(), returns.tolist(), endings.tolist(), causes, strict=True
        )
    ]
    outcomes = index.astype("u1" if len(results) <= 256 else ">u2")
    return json.dumps(results, separators=(",", ":")), outcomes, games.packed


def _checksum(block: Block) -> int:
    header = (
        f"{block.series} {block.start} {block.games} {block.format} {block.digits} {block.results}"
    )
    return zlib.crc32(block.moves, zlib.crc32(block.outcomes, zlib.crc32(header.encode())))


def unpack(block: Block, no_move: int) -> Games:
    results = json.loads(block.results)
    index = np.frombuffer(block.outcomes, f">u{len(block.outcomes) // block.games}").astype(np.intp)
    returns = np.array([result["returns"] for result in results], np.float64).take(index, axis=0)
    endings = np.array([Ending[result["ending"].upper()] for result in results], np.int8).take(
        index
    )
    causes = (
        np.array([one.get("cause", "") for one in results], object)[index]
        if "cause" in block.results
        else None
    )
    words = np.frombuffer(block.moves, f">u{max(1, block.digits // 2)}").reshape(block.games, -1).T
    codes = (
        np.stack([words >> 4, words & 15], 1).reshape(-1, block.games)
        if block.digits == 1
        else words
    )
    moves = (codes if len(codes) else np.zeros((1, block.games))).astype(
        np.min_scalar_type(no_move)
    )
    moves -= 1  # padding wraps round to the highest value
    return Games(np.minimum(moves, no_move), no_move, returns, endings, causes)


def read(
    db: Database, series: str, start: int, stop: int, no_move: int
) -> Iterator[tuple[Span, Games]]:
    """A series' games from `start` up to `stop`, in pages. No transaction stays open between pages."""
    size = BLOCK  # small at first, for those who want only a few
    while start < stop:
        floor = start // BLOCK * BLOCK
        end, size = min(stop, floor + size), min(8 * size, _PAGE)
        with db.read() as connection:
            stored = [
                Block(*row)
                for row in connection.execute(_RANGE, {"key": series, "floor": floor, "end": end})
            ]
        _check(stored, floor, end)
        page = Games.joined([unpack(block, no_move) for block in stored])
        yield Span(series, (), start, end), page[start - floor : end - floor]
        start = end


def _check(stored: Sequence[Block], start: int, stop: int) -> None:
    for block in stored:
        if block.start != start:
            raise DamagedBlockError(start, block.start, "is missing")
        if not (
            type(block.outcomes) is type(block.moves) is bytes
            and _checksum(block) == block.checksum
        ):
            raise DamagedBlockError(
                start, min(stop, (start // BLOCK + 1) * BLOCK), "does not match its checksum"
            )
        start += block.games
    if start < stop:
        raise DamagedBlockError(start, stop, "is missing")


def extents(connection: Connection, series: Sequence[str]) -> dict[str, int]:
    """How many games each series has stored, if it has any."""
    last = blocks.alias()
    newest = (
        select(func.max(last.c.start)).where(last.c.series == blocks.c.series).scalar_subquery()
    )
    query = select(blocks.c.series, blocks.c.start + blocks.c.games).where(blocks.c.start == newest)
    return dict(among(connection, query, blocks.c.series, series))


def orphans(connection: Connection) -> list[str]:
    """The series that have games and no match."""
    unclaimed = ~exists().where(matches.c.series == blocks.c.series)
    return list(connection.scalars(select(blocks.c.series).where(blocks.c.start == 0, unclaimed)))

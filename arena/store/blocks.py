"""Games packed into blocks, in one format for all environments. docs/storage.md describes it."""

import json
import math
import zlib
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, exists, select

from arena.core.arrays import Array, Ints
from arena.core.errors import DatabaseError, NotFoundError
from arena.envs.base import Ending
from arena.play.games import WINNERS, Games, winners
from arena.play.games import fingerprints as fingerprints_of
from arena.play.results import ILLEGAL_MOVE
from arena.play.sampler import BLOCK, Span
from arena.store.database import Database, among
from arena.store.matches import execute_many
from arena.store.models import blocks, matches

FORMAT = 1
_SHARED_RESULTS = 8  # a batch with no more distinct results is encoded once for all its blocks
_PAGE = 64 * BLOCK
_RANGE = (
    select(blocks)
    .where(blocks.c.series == bindparam("key"))
    .where(blocks.c.start >= bindparam("floor"), blocks.c.start < bindparam("end"))
    .order_by(blocks.c.start)
)


class Block(NamedTuple):
    """A row of the table `blocks`."""

    series: str
    start: int
    games: int
    format: int
    digits: int
    checksum: int
    results: str
    outcomes: bytes
    moves: bytes


class Extent(NamedTuple):
    """How many games a series has stored, and how often a match has seen some of them dropped.

    While both stay the same, so do the games.
    """

    games: int
    drops: int


class _Encoded(NamedTuple):
    """A block's columns, with a row for each game in the arrays."""

    results: str
    outcomes: Array
    moves: Array


class DamagedBlockError(DatabaseError):
    """Stored games are missing or do not match their checksum."""

    def __init__(self, start: int, stop: int, problem: str) -> None:
        self.damage = f"the block of games {start} to {stop - 1} {problem}"
        super().__init__(
            f"The database is damaged: {self.damage}. "
            "`arena verify` lists all damage. Restore a backup with `arena restore FILE`."
        )


class GamesGoneError(NotFoundError):
    """Another command dropped games between the reading of their match and of their blocks."""

    def __init__(self) -> None:
        super().__init__(
            "Another command deleted these games, or is playing them again, while they were being "
            "read. Try again."
        )


def pack(games: Games, spans: Sequence[Span]) -> list[list[Block]]:
    """The blocks of each span of a batch."""
    whole = _encode(games) if len(games.results.endings) <= _SHARED_RESULTS else None
    packed: list[list[Block]] = []
    offset = 0
    for span in spans:
        cuts = range((span.start // BLOCK + 1) * BLOCK, span.stop, BLOCK)
        packed.append([])
        for start, stop in pairwise([span.start, *cuts, span.stop]):
            rows = slice(offset, offset + stop - start)
            offset = rows.stop
            if whole:
                encoded = _Encoded(whole.results, whole.outcomes[rows], whole.moves[rows])
            else:
                encoded = _encode(games[rows])
            packed[-1].append(_block(span.series, start, games.digits, encoded))
    return packed


def _block(series: str, start: int, digits: int, encoded: _Encoded) -> Block:
    results, outcomes, moves = encoded
    block = Block(
        series,
        start,
        len(outcomes),
        FORMAT,
        digits,
        0,
        results,
        outcomes.tobytes(),
        moves.tobytes(),
    )
    return block._replace(checksum=_checksum(block))


def _encode(games: Games) -> _Encoded:
    returns, endings, causes, which = games.results
    results = []
    for winner, earned, ending, cause in zip(
        winners(returns).tolist(), returns.tolist(), endings.tolist(), causes, strict=True
    ):
        result = {
            "winner": WINNERS[winner] if len(earned) > 1 else None,
            "returns": earned,
            "ending": Ending(ending).name.lower(),
        }
        if ending == Ending.FORFEIT:
            result["cause"] = cause or ILLEGAL_MOVE
        results.append(result)
    outcomes = which.astype("u1" if len(results) <= 256 else ">u2")
    return _Encoded(json.dumps(results, separators=(",", ":")), outcomes, games.packed)


def _checksum(block: Block) -> int:
    header = " ".join(map(str, (*block[:5], block.results)))
    return zlib.crc32(block.moves, zlib.crc32(block.outcomes, zlib.crc32(header.encode())))


def unpack(block: Block, no_move: int) -> Games:
    """A block's games, with their moves padded by `no_move`."""
    results = json.loads(block.results)
    which = np.frombuffer(block.outcomes, f">u{len(block.outcomes) // block.games}").astype(np.intp)
    returns = np.array([result["returns"] for result in results], np.float64)
    endings = np.array([Ending[result["ending"].upper()] for result in results], np.int8)
    causes = None
    if "cause" in block.results:
        causes = np.array([result.get("cause", "") for result in results], object)[which]
    moves = _moves(block, no_move)
    return Games(moves, no_move, returns.take(which, axis=0), endings.take(which), causes)


def _moves(block: Block, no_move: int) -> Array:
    codes = np.frombuffer(block.moves, f">u{max(1, block.digits // 2)}").reshape(block.games, -1).T
    if block.digits == 1:
        codes = np.stack([codes >> 4, codes & 15], 1).reshape(-1, block.games)
    if not len(codes):
        codes = np.zeros((1, block.games))
    moves = codes.astype(np.min_scalar_type(no_move))
    moves -= 1  # padding wraps round to the highest value
    padded: Array = np.minimum(moves, no_move)
    return padded


def add(connection: Connection, new: Sequence[Block]) -> None:
    marks = ", ".join("?" for _ in Block._fields)
    execute_many(
        connection, f"INSERT INTO blocks ({', '.join(Block._fields)}) VALUES ({marks})", new
    )


def read(
    db: Database, series: str, start: int, stop: int, no_move: int
) -> Iterator[tuple[Span, Games]]:
    """A series' games from `start` up to `stop`, in pages that depend on those two alone.

    No transaction stays open between pages.
    """
    # The first page is small, for those who want only a few games.
    for span, stored in _pages(db, series, start, stop, BLOCK):
        page = Games.joined([unpack(block, no_move) for block in stored])
        floor = stored[0].start
        yield span, page[span.start - floor : span.stop - floor]


def fingerprints(db: Database, series: str, stop: int, first_page: int) -> Iterator[Ints]:
    """The fingerprints of a series' games up to `stop`, in pages. No game is unpacked.

    The first page has about `first_page` games, and later ones grow.
    """
    size = min(_PAGE, BLOCK * max(1, math.ceil(first_page / BLOCK)))
    for span, stored in _pages(db, series, 0, stop, size):
        runs = groupby(stored, lambda block: (block.results, len(block.moves) // block.games))
        yield np.concatenate([_fingerprints(list(run)) for _, run in runs])[: span.games]


def _fingerprints(alike: Sequence[Block]) -> Ints:
    """For blocks that have the same list of results and the same width of moves."""
    games = sum(block.games for block in alike)
    outcomes = b"".join(block.outcomes for block in alike)
    which = np.frombuffer(outcomes, f">u{len(outcomes) // games}")
    moves = np.frombuffer(b"".join(block.moves for block in alike), np.uint8)
    returns = np.array([result["returns"] for result in json.loads(alike[0].results)], np.float64)
    return fingerprints_of(moves.reshape(games, len(moves) // games), returns, which)


def _pages(
    db: Database, series: str, start: int, stop: int, size: int
) -> Iterator[tuple[Span, list[Block]]]:
    """The checked blocks that hold each page of games. `size` is that of the first page."""
    while start < stop:
        floor = start // BLOCK * BLOCK
        end = min(stop, floor + size)
        with db.read() as connection:
            rows = connection.execute(_RANGE, {"key": series, "floor": floor, "end": end})
            stored = [Block(*row) for row in rows]
            try:
                _check(stored, floor, end)
            except DamagedBlockError:
                if _is_expected(connection, series, end):
                    raise
                raise GamesGoneError from None
        yield Span(series, (), start, end), stored
        start = end
        size = min(8 * size, _PAGE)


def _is_expected(connection: Connection, series: str, stop: int) -> bool:
    """Whether any match or block still says that a series has `stop` games."""
    counted = exists().where(matches.c.series == series, matches.c.games >= stop)
    held = exists().where(blocks.c.series == series, blocks.c.start + blocks.c.games >= stop)
    return bool(connection.scalar(select(counted | held)))


def _check(stored: Sequence[Block], start: int, stop: int) -> None:
    for block in stored:
        if block.start != start:
            raise DamagedBlockError(start, block.start, "is missing")
        are_bytes = type(block.outcomes) is type(block.moves) is bytes
        if not are_bytes or _checksum(block) != block.checksum:
            end = min(stop, (start // BLOCK + 1) * BLOCK)
            raise DamagedBlockError(start, end, "does not match its checksum")
        start += block.games
    if start < stop:
        raise DamagedBlockError(start, stop, "is missing")


def extents(connection: Connection, match_ids: Sequence[int]) -> dict[int, Extent]:
    """What is stored of the series of each of some matches, by the match's id."""
    last = select(blocks.c.start + blocks.c.games).where(blocks.c.series == matches.c.series)
    last = last.order_by(blocks.c.start.desc()).limit(1)
    query = select(matches.c.id, last.scalar_subquery(), matches.c.drops)
    rows = among(connection, query, matches.c.id, match_ids)
    return {match_id: Extent(games or 0, drops) for match_id, games, drops in rows}


def orphans(connection: Connection) -> list[str]:
    """The series that have games and no match."""
    unclaimed = ~exists().where(matches.c.series == blocks.c.series)
    return list(connection.scalars(select(blocks.c.series).where(blocks.c.start == 0, unclaimed)))

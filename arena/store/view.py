"""The `games` view, which unpacks blocks in SQLite's own SQL.

It is dropped and made again around every migration.
"""

from sqlalchemy import Connection

from arena.play.sampler import BLOCK
from arena.store.models import APPLICATION_ID


def _number(text: str) -> str:
    """SQL for the value of up to four hex digits. `instr` gives 0 for the zero, which it lacks."""
    digits = (
        f"instr('123456789ABCDEF', substr('000' || {text}, -{place + 1}, 1)) * {16**place}"
        for place in range(4)
    )
    return f"({' + '.join(digits)})"


def _slot(column: str) -> str:
    """SQL for one game's part of a block's column, in hex."""
    width = f"(length({column}) / b.games)"
    return f"hex(substr({column}, slot * {width} + 1, {width}))"


_SHORT_GAME_BYTES = 128

# A game's actions, taken off the front one by one. Each step copies the rest, so this is the
# quicker way only for short games.
_PEELED = f"""
  WITH RECURSIVE walk(move, rest) AS (
    SELECT '', moves
    UNION ALL
    SELECT substr(rest, 1, digits), substr(rest, digits + 1) FROM walk
    WHERE rtrim(rest, '0') <> '')
  SELECT json_group_array({_number("move")} - 1) FROM walk WHERE move <> ''"""

# The same by halving until single moves are left, the earliest part first. Padding is not split.
_HALF = "length(part) / digits / 2 * digits"
_HALVED = f"""
  WITH RECURSIVE parts(place, part) AS (
    SELECT 0, moves
    UNION ALL
    SELECT place + side * ({_HALF}),
      CASE side WHEN 0 THEN substr(part, 1, {_HALF}) ELSE substr(part, {_HALF} + 1) END
    FROM parts CROSS JOIN (SELECT 0 AS side UNION ALL SELECT 1)
    WHERE length(part) > digits AND ltrim(part, '0') <> ''
    ORDER BY 1)
  SELECT json_group_array({_number("part")} - 1) FROM parts
  WHERE length(part) = digits AND ltrim(part, '0') <> ''"""

# Where several matches of one lineup share a series, the longest stands for them all.
_GAMES = f"""
CREATE VIEW games AS
WITH RECURSIVE
slots(slot) AS (SELECT 0 UNION ALL SELECT slot + 1 FROM slots WHERE slot < {BLOCK - 1}),
packed AS (
  SELECT m.id AS match_id, coalesce(t.name, t.id) AS tournament, t.env, t.seed,
    one.name AS first, one.version AS first_version,
    two.name AS second, two.version AS second_version,
    b.start + slot AS number, b.digits, b.results,
    length(b.moves) / b.games AS width,
    {_slot("b.moves")} AS moves,
    {_slot("b.outcomes")} AS outcome
  FROM matches AS m
  JOIN tournaments AS t ON t.id = m.tournament_id
  JOIN seats AS s1 ON s1.match_id = m.id AND s1.seat = 0
  JOIN policies AS one ON one.id = s1.policy_id
  LEFT JOIN seats AS s2 ON s2.match_id = m.id AND s2.seat = 1
  LEFT JOIN policies AS two ON two.id = s2.policy_id
  CROSS JOIN blocks AS b ON b.series = m.series AND b.start < m.games
  CROSS JOIN slots ON slot < b.games AND b.start + slot < m.games
  WHERE m.id = (
    SELECT id FROM matches AS twin
    WHERE series = m.series AND NOT EXISTS (
      SELECT 1 FROM seats AS ours JOIN seats AS theirs USING (seat)
      WHERE ours.match_id = m.id AND theirs.match_id = twin.id
        AND ours.policy_id <> theirs.policy_id)
    ORDER BY games DESC, id LIMIT 1)),
scored AS (
  SELECT *, json_extract(results, '$[' || {_number("outcome")} || ']') AS result FROM packed)
SELECT match_id, tournament, env, seed, first, first_version, second, second_version, number,
  CASE WHEN width <= {_SHORT_GAME_BYTES} THEN ({_PEELED}) ELSE ({_HALVED}) END AS actions,
  json_extract(result, '$.winner') AS winner,
  json_extract(result, '$.returns[0]') AS first_return,
  json_extract(result, '$.returns[1]') AS second_return,
  json_extract(result, '$.ending') AS ending,
  json_extract(result, '$.cause') AS cause
FROM scored
"""


def drop_view(connection: Connection) -> None:
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("DROP VIEW IF EXISTS games")


def finish_schema(connection: Connection) -> None:
    """Add what the tables' definitions leave out: the view, and the mark of arena's databases."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(_GAMES)
        connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
    else:
        connection.exec_driver_sql(f"COMMENT ON TABLE alembic_version IS '{APPLICATION_ID}'")

"""The one sampling loop."""

from collections.abc import Callable

import numpy as np

from arena.core.arrays import Ints
from arena.core.luck import Luck
from arena.envs.base import Environment, States
from arena.play.games import Games

Chooser = Callable[[States, Ints, Luck], Ints]
"""Gives the action or `no_move` [batch] for each position, given who is playing in each game."""

# Freeing one large block teaches glibc's malloc to keep freed memory (see M_MMAP_THRESHOLD in mallopt(3)).
# Otherwise each step hands its arrays back to the kernel and faults them in again, which doubles its time.
np.empty(31 << 20, np.uint8)


def play(env: Environment, choose: Chooser, lineups: Ints, luck: Luck) -> Games:
    """Play one game for each stream of `luck`, all in step. `lineups` [batch] is handed on to `choose`."""
    size = len(lineups)
    moves = np.empty((env.step_limit, size), np.min_scalar_type(env.no_move))
    returns, endings = np.empty((size, env.seats)), np.empty(size, np.int8)
    states, earned = env.start(luck), np.zeros((size, env.seats))
    playing: slice | Ints = slice(None)
    for step in range(env.step_limit):
        luck = luck.at(step)
        choices = choose(states, lineups, luck)
        moves[step] = env.no_move
        moves[step][playing] = choices.astype(moves.dtype, copy=False)
        states, rewards, ended = env.advance(states, choices, luck)
        if rewards is not None:
            earned += rewards
        if step + 1 == env.step_limit or ended.all():
            break
        if step % (env.idle_steps + 1) == env.idle_steps and ended.any():
            games = np.arange(size) if isinstance(playing, slice) else playing
            gone, kept = np.flatnonzero(ended), np.flatnonzero(ended == 0)
            owed, endings[games[gone]] = env.settle(states.take(gone, axis=0), ended[gone])
            returns[games[gone]] = earned.take(gone, axis=0) + owed
            playing, lineups, luck = games.take(kept), lineups.take(kept), luck.take(kept)
            states, earned = states.take(kept, axis=0), earned.take(kept, axis=0)
    owed, endings[playing] = env.settle(states, ended)
    earned += owed
    if len(earned) < size:
        returns[playing] = earned
    return Games(moves[: step + 1], env.no_move, returns if len(earned) < size else earned, endings)

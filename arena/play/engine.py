"""The one sampling loop."""

from collections.abc import Callable

import numpy as np

from arena.core.arrays import Floats, Ints
from arena.core.luck import Luck
from arena.envs.base import Environment, States
from arena.play.games import Games

Chooser = Callable[[States, Ints, Luck], Ints]
"""Gives the action or `no_move` [batch] for each position, given who is playing in each game."""

# Freeing one large block teaches glibc's malloc to keep freed memory (see M_MMAP_THRESHOLD in
# mallopt(3)). Otherwise each step hands its arrays back to the kernel and faults them in again,
# which doubles its time.
np.empty(31 << 20, np.uint8)


def play(env: Environment, choose: Chooser, lineups: Ints, luck: Luck) -> Games:
    """Play a batch of games, all in step.

    Args:
        env: The rules.
        choose: Gives the moves.
        lineups: A number for each game [batch], which is handed on to `choose`.
        luck: A random stream for each game.
    """
    size = len(lineups)
    moves = np.empty((env.step_limit, size), np.min_scalar_type(env.no_move))
    returns: Floats = np.empty((size, env.seats))
    endings = np.empty(size, np.int8)
    states = env.start(luck)
    earned = np.zeros((size, env.seats))
    playing: slice | Ints = slice(None)  # which games are still in the batch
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
        time_to_drop = step % (env.idle_steps + 1) == env.idle_steps
        if time_to_drop and ended.any():
            games = np.arange(size) if isinstance(playing, slice) else playing
            gone = np.flatnonzero(ended)
            returns[games[gone]], endings[games[gone]] = env.conclude(
                states.take(gone, axis=0), earned.take(gone, axis=0), ended[gone]
            )
            kept = np.flatnonzero(ended == 0)
            playing = games.take(kept)
            lineups = lineups.take(kept)
            luck = luck.take(kept)
            states = states.take(kept, axis=0)
            earned = earned.take(kept, axis=0)
    last_returns, endings[playing] = env.conclude(states, earned, ended)
    if isinstance(playing, slice):
        returns = last_returns  # saves a copy
    else:
        returns[playing] = last_returns
    return Games(moves[: step + 1], env.no_move, returns, endings)

"""The cold job in pgx: 4 by 4 matches of 10,000 games, with nothing stored.

One compiled program serves every match, because `lax.switch` chooses the players.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pgx
from peer_pgx import mlp_weights

BATCH = 10_000
ENV = pgx.make("tic_tac_toe")
WEIGHTS = mlp_weights("tic_tac_toe")
Q_VALUES = np.random.default_rng(0).random((3**9, 9), dtype="f4")


def uniform(state, draws):
    running = state.legal_action_mask.astype("f4") @ np.triu(np.ones((9, 9), "f4"))
    return (running <= jnp.floor(draws * running[:, -1])[:, None]).sum(1)


def first_free(state, _draws):
    return state.legal_action_mask.argmax(1)


def table(state, _draws):
    planes = state.observation.reshape(BATCH, 9, 2).astype("i4")
    cells = planes[..., 0] + 2 * planes[..., 1]
    codes = (cells * 3 ** jnp.arange(9)).sum(1)
    return jnp.where(state.legal_action_mask, jnp.asarray(Q_VALUES)[codes], -1).argmax(1)


def mlp(state, _draws):
    planes = state.observation.reshape(BATCH, 9, 2).astype("f4")
    signal = planes[..., 0] - planes[..., 1]
    for weight, bias in WEIGHTS[:-1]:
        signal = jax.nn.relu(signal @ weight + bias)
    weight, bias = WEIGHTS[-1]
    return jnp.where(state.legal_action_mask, signal @ weight + bias, -jnp.inf).argmax(1)


@jax.jit
def match(seed, player_by_ply):
    """The first mover's returns [batch], and the moves [plies, batch]."""
    key = jax.random.PRNGKey(seed)
    start = jax.vmap(ENV.init, in_axes=None, axis_size=BATCH)(key)
    first = start.current_player[0]

    def ply(carry, inputs):
        state, returns = carry
        player, draws = inputs
        actions = jax.lax.switch(player, [uniform, first_free, table, mlp], state, draws)
        state = jax.vmap(ENV.step)(state, actions)
        return (state, returns + state.rewards[:, first]), actions.astype("i1")

    draws = jax.random.uniform(key, (9, BATCH))
    (_, returns), moves = jax.lax.scan(ply, (start, jnp.zeros(BATCH)), (player_by_ply, draws))
    return returns, moves


matches = [
    match(4 * first + second, np.int32([first, second] * 5)[:9])
    for first in range(4)
    for second in range(4)
]
print([round(float((returns > 0).mean()), 3) for returns, _ in jax.device_get(matches)])

"""Cold 160,000-game job: 4x4 matches of 10,000, ONE compiled program (lax.switch over players), no storage."""

import jax
import jax.numpy as jnp
import numpy as np
import pgx
from peer_pgx import mlp_weights

B = 10000
env = pgx.make("tic_tac_toe")
W = mlp_weights("tic_tac_toe")
T = np.random.default_rng(0).random((3**9, 9), dtype="f4")


def rnd(s, u):
    c = s.legal_action_mask.astype("f4") @ np.triu(np.ones((9, 9), "f4"))
    return (c <= jnp.floor(u * c[:, -1])[:, None]).sum(1)


def naive(s, u):
    return s.legal_action_mask.argmax(1)


def tab(s, u):
    o = s.observation.reshape(B, 9, 2).astype("i4")
    return jnp.where(
        s.legal_action_mask,
        jnp.asarray(T)[((o[..., 0] + 2 * o[..., 1]) * 3 ** jnp.arange(9)).sum(1)],
        -1,
    ).argmax(1)


def mlp(s, u):
    o = s.observation.reshape(B, 9, 2).astype("f4")
    x = o[..., 0] - o[..., 1]
    for w, b in W[:-1]:
        x = jax.nn.relu(x @ w + b)
    return jnp.where(s.legal_action_mask, x @ W[-1][0] + W[-1][1], -jnp.inf).argmax(1)


@jax.jit
def match(seed, who):
    k = jax.random.PRNGKey(seed)
    s = jax.vmap(env.init, in_axes=None, axis_size=B)(k)
    f = s.current_player[0]

    def ply(c, x):
        s, t = c
        a = jax.lax.switch(x[0], [rnd, naive, tab, mlp], s, x[1])
        s = jax.vmap(env.step)(s, a)
        return (s, t + s.rewards[:, f]), a.astype("i1")

    (s, t), m = jax.lax.scan(ply, (s, jnp.zeros(B)), (who, jax.random.uniform(k, (9, B))))
    return t, m


out = jax.device_get(
    [match(4 * i + j, np.int32([i, j] * 5)[:9]) for i in range(4) for j in range(4)]
)
print([round(float((t > 0).mean()), 3) for t, _ in out])

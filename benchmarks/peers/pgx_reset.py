"""pgx Connect Four with finished games reset every two plies (its best case; moves not kept, N not exact)."""

import json
import os
import sys
import time

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
from concurrent.futures import ThreadPoolExecutor as TP

import jax
import jax.numpy as jnp
import numpy as np
import pgx
from peer_pgx import mlp_weights

env = pgx.make("connect_four")
W = mlp_weights("connect_four")
W[0] = (W[0][0].reshape(2, 6, 7, -1)[:, ::-1].transpose(1, 2, 0, 3).reshape(84, -1), W[0][1])
B = int(sys.argv[2])


def rnd(s, u):
    c = s.legal_action_mask.astype("f4") @ np.triu(np.ones((7, 7), "f4"))
    return (c <= jnp.floor(u * c[:, -1])[:, None]).sum(1)


def mlp(s, u):
    x = s.observation.reshape(B, 84).astype("f4")
    for w, b in W[:-1]:
        x = jax.nn.relu(x @ w + b)
    return jnp.where(s.legal_action_mask, x @ W[-1][0] + W[-1][1], -jnp.inf).argmax(1)


@jax.jit
def run(seed):
    k = jax.random.PRNGKey(seed)
    s0 = jax.vmap(env.init, in_axes=None, axis_size=B)(k)
    st = jax.vmap(env.step)

    def f(s, u):
        s = st(s, (mlp if sys.argv[1] == "mlp" else rnd)(s, u[0]))
        s = st(s, rnd(s, u[1]))
        d = s.terminated
        return jax.tree.map(
            lambda a, b: jnp.where(d.reshape((B,) + (1,) * (a.ndim - 1)), a, b), s0, s
        ), d.sum()

    return jax.lax.scan(f, s0, jax.random.uniform(k, (500, 2, B)))[1].sum()


r = []
for _ in range(4):
    t = time.perf_counter()
    with TP(2) as p:
        n = sum(p.map(lambda i: int(run(jax.device_put(np.int32(i), jax.devices()[i]))), (0, 1)))
    r.append(n / (time.perf_counter() - t))
print(json.dumps({"games_per_s": round(np.median(r[1:]))}))

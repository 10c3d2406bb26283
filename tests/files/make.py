"""Makes the files beside it with the real libraries, and records what those libraries compute from them.

Needs keras (with KERAS_BACKEND=torch), stable-baselines3 and gymnasium, which the tests themselves do not.
"""

import json
from pathlib import Path

import gymnasium as gym
import keras
import numpy as np
import stable_baselines3 as sb3
import torch
from keras import layers

HERE = Path(__file__).parent
BOARDS = {"": [0] * 9, "5": [0, 0, 0, 0, -1, 0, 0, 0, 0], "1,2,7": [-1, 1, 0, 0, 0, 0, -1, 0, 0]}
CELLS = np.array(list(BOARDS.values()), np.float32)
PLANES = np.stack([CELLS == 1, CELLS == -1], axis=-1).reshape(-1, 3, 3, 2).astype(np.float32)
outputs = {}


def record(name, values):
    outputs[name] = dict(zip(BOARDS, np.asarray(values).tolist(), strict=True))


def save_keras(model, inputs, *names):
    rng = np.random.default_rng(0)
    model.set_weights(
        [rng.uniform(0.1 if "variance" in w.path else -0.7, 0.7, w.shape) for w in model.weights]
    )
    for name in names:
        model.save_weights(HERE / name) if "weights" in name else model.save(HERE / name)
        record(name, model.predict(inputs, verbose=0))


dense = [
    layers.Dense(8, "tanh", name="mine"),
    layers.Dropout(0.5),
    layers.Dense(8),
    layers.LeakyReLU(),
    layers.Dense(9, "softmax"),
]
save_keras(keras.Sequential([keras.Input((9,)), *dense]), CELLS, "dense.keras", "dense.h5")
save_keras(
    keras.Sequential([keras.Input((9,)), layers.Dense(8, "relu"), layers.Dense(9)]),
    CELLS,
    "bare.weights.h5",
)
board = signal = keras.Input((3, 3, 2))
for layer in (
    layers.Conv2D(3, 2, padding="same"),
    layers.BatchNormalization(),
    layers.ReLU(),
    layers.Conv2D(4, 2, strides=2, padding="same", activation="elu"),
    layers.Flatten(),
    layers.Dense(9),
):
    signal = layer(signal)
save_keras(keras.Model(board, signal), PLANES, "conv.keras", "conv.h5")
cells = keras.Input((9,))
keras.Model(cells, layers.Add()([cells, layers.Dense(9)(cells)])).save(HERE / "skip.keras")


class Board(gym.Env):
    observation_space, action_space = gym.spaces.Box(-1, 1, (9,)), gym.spaces.Discrete(9)


ppo = sb3.PPO("MlpPolicy", Board(), policy_kwargs={"net_arch": [8, 8]}, seed=0)
dqn = sb3.DQN("MlpPolicy", Board(), policy_kwargs={"net_arch": [8]}, buffer_size=1, seed=0)
lake = sb3.PPO("MlpPolicy", "FrozenLake-v1", policy_kwargs={"net_arch": [8]}, seed=0)
pole = sb3.PPO("MlpPolicy", "CartPole-v1", policy_kwargs={"net_arch": [8]}, seed=0)
with torch.no_grad():
    record(
        "ppo.zip",
        ppo.policy.action_net(ppo.policy.mlp_extractor.forward_actor(torch.tensor(CELLS))),
    )
    record("dqn.zip", dqn.q_net(torch.tensor(CELLS)))
outputs["lake.zip"] = lake.predict(np.arange(16), deterministic=True)[0].tolist()
poles = np.random.default_rng(0).normal(size=(20, 4)).round(3)
outputs["pole.zip"] = [poles.tolist(), pole.predict(poles, deterministic=True)[0].tolist()]
for name, model in {"ppo.zip": ppo, "dqn.zip": dqn, "lake.zip": lake, "pole.zip": pole}.items():
    model.save(
        HERE / name, exclude=["lr_schedule", "clip_range", "exploration_schedule"]
    )  # these record source paths
(HERE / "outputs.json").write_text(json.dumps(outputs) + "\n")

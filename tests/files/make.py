"""Makes the files beside it with the real libraries, and records what those compute from them.

It needs keras (with KERAS_BACKEND=torch), stable-baselines3 and gymnasium. The tests do not.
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
# By the moves that lead to them. The mover's pieces are 1.
BOARDS = {
    "": [0, 0, 0, 0, 0, 0, 0, 0, 0],
    "5": [0, 0, 0, 0, -1, 0, 0, 0, 0],
    "1,2,7": [-1, 1, 0, 0, 0, 0, -1, 0, 0],
}
CELLS = np.array(list(BOARDS.values()), np.float32)
PLANES = np.stack([CELLS == 1, CELLS == -1], axis=-1).reshape(-1, 3, 3, 2).astype(np.float32)


def by_board(outputs):
    return dict(zip(BOARDS, np.asarray(outputs).tolist(), strict=True))


def dense_model():
    return keras.Sequential(
        [
            keras.Input((9,)),
            layers.Dense(8, "tanh", name="mine"),
            layers.Dropout(0.5),
            layers.Dense(8),
            layers.LeakyReLU(),
            layers.Dense(9, "softmax"),
        ]
    )


def relu_model():
    return keras.Sequential([keras.Input((9,)), layers.Dense(8, "relu"), layers.Dense(9)])


def conv_model():
    planes = keras.Input((3, 3, 2))
    hidden = layers.Conv2D(3, 2, padding="same")(planes)
    hidden = layers.BatchNormalization()(hidden)
    hidden = layers.ReLU()(hidden)
    hidden = layers.Conv2D(4, 2, strides=2, padding="same", activation="elu")(hidden)
    hidden = layers.Flatten()(hidden)
    return keras.Model(planes, layers.Dense(9)(hidden))


def randomise(model):
    rng = np.random.default_rng(0)
    weights = []
    for weight in model.weights:
        low = 0.1 if "variance" in weight.path else -0.7
        weights.append(rng.uniform(low, 0.7, weight.shape))
    model.set_weights(weights)


def save_keras(model, inputs, names):
    """Save `model`, with random weights, under each of `names`. Gives its outputs by file."""
    randomise(model)
    for name in names:
        if name.endswith(".weights.h5"):
            model.save_weights(HERE / name)
        else:
            model.save(HERE / name)
    return dict.fromkeys(names, by_board(model.predict(inputs, verbose=0)))


def make_keras_files():
    outputs = save_keras(dense_model(), CELLS, ["dense.keras", "dense.h5"])
    outputs |= save_keras(relu_model(), CELLS, ["bare.weights.h5"])
    outputs |= save_keras(conv_model(), PLANES, ["conv.keras", "conv.h5"])
    return outputs


class Board(gym.Env):
    observation_space = gym.spaces.Box(-1, 1, (9,))
    action_space = gym.spaces.Discrete(9)


def make_stable_baselines_files():
    ppo = sb3.PPO("MlpPolicy", Board(), policy_kwargs={"net_arch": [8, 8]}, seed=0)
    dqn = sb3.DQN("MlpPolicy", Board(), policy_kwargs={"net_arch": [8]}, buffer_size=1, seed=0)
    lake = sb3.PPO("MlpPolicy", "FrozenLake-v1", policy_kwargs={"net_arch": [8]}, seed=0)
    pole = sb3.PPO("MlpPolicy", "CartPole-v1", policy_kwargs={"net_arch": [8]}, seed=0)

    cells = torch.tensor(CELLS)
    with torch.no_grad():
        ppo_logits = ppo.policy.action_net(ppo.policy.mlp_extractor.forward_actor(cells))
        dqn_q_values = dqn.q_net(cells)
    lake_actions, _ = lake.predict(np.arange(16), deterministic=True)
    pole_observations = np.random.default_rng(0).normal(size=(20, 4)).round(3)
    pole_actions, _ = pole.predict(pole_observations, deterministic=True)

    schedules = ["lr_schedule", "clip_range", "exploration_schedule"]  # they record source paths
    for name, model in {"ppo.zip": ppo, "dqn.zip": dqn, "lake.zip": lake, "pole.zip": pole}.items():
        model.save(HERE / name, exclude=schedules)
    return {
        "ppo.zip": by_board(ppo_logits),
        "dqn.zip": by_board(dqn_q_values),
        "lake.zip": lake_actions.tolist(),
        "pole.zip": [pole_observations.tolist(), pole_actions.tolist()],
    }


if __name__ == "__main__":
    outputs = make_keras_files() | make_stable_baselines_files()
    (HERE / "outputs.json").write_text(json.dumps(outputs) + "\n")

"""Stable-Baselines3 zips and exports, against the library's own `predict`."""

import random
from functools import partial

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from torch import nn

from arena.core.errors import AmbiguousFileError, ArenaError, LoaderNeededError
from arena.importers.intake import from_files
from arena.importers.layout import Layout
from arena.importers.request import Request
from arena.policy.network import onnx_session
from arena.policy.q_policy import QPolicy

from support import TABLES, TTT

pytestmark = [pytest.mark.xdist_group("libraries"), pytest.mark.filterwarnings("ignore")]

STATES = TABLES.states[::9]
CELLS = TTT.observe(STATES)
OWN = 1 + TTT.seat(STATES)[:, None] == CELLS
OTHER = 2 - TTT.seat(STATES)[:, None] == CELLS
SIGNED = OWN.astype(np.float32) - OTHER
PLANES = np.stack([OWN, OTHER], axis=1).reshape(-1, 2, 3, 3).astype(np.uint8)
SIGNS = {"marks": "empty=0,own=1,other=-1"}
BOX = spaces.Box(-1, 1, (9,))
# An observation space, the observation of each of STATES in it, and the options that say so.
OBSERVATIONS = [
    (BOX, SIGNED, SIGNS),
    (spaces.Box(0, 255, (2, 3, 3), np.uint8), PLANES, {"planes": "own,other"}),
    (
        spaces.Box(0, 255, (3, 3, 2), np.uint8),
        np.moveaxis(PLANES, 1, 3),
        {"planes": "own,other"},
    ),
    (spaces.Box(0, 1, (2, 3, 3), np.uint8), PLANES, {"planes": "own,other"}),
    (spaces.MultiBinary([2, 3, 3]), PLANES, {"planes": "own,other"}),
    (spaces.MultiDiscrete([3] * 9), CELLS, {"planes": "empty,first,second"}),
]
ACTIVATIONS = (
    "Identity ReLU ReLU6 LeakyReLU Tanh Hardtanh Sigmoid ELU CELU SELU GELU SiLU Mish Hardswish "
    "Softplus Softsign"
)
PPO = partial(sb3.PPO, n_steps=4, batch_size=4, n_epochs=1)
DQN = partial(sb3.DQN, buffer_size=8)
POLE = "gymnasium:CartPole-v1"


class Noise(gymnasium.Env):
    def __init__(self, observation_space=BOX, actions=9):
        self.observation_space = observation_space
        self.action_space = spaces.Discrete(actions)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}


def randomised(algorithm, env, seed=0, policy="MlpPolicy", **policy_kwargs):
    model = algorithm(policy, env, policy_kwargs={"net_arch": [8], **policy_kwargs}, seed=seed)
    for parameter in model.policy.parameters():
        nn.init.normal_(parameter)
    return model


def under_vec_normalize(seed=0, **settings):
    env = VecNormalize(DummyVecEnv([Noise]), **settings)
    if env.norm_obs:
        generator = np.random.default_rng(seed)
        env.obs_rms.mean = generator.normal(size=9) / 2
        env.obs_rms.var = generator.uniform(0.01, 1, size=9)
    env.training = False
    return env


def read(file, env=TTT.spec, normalize=None, **options):
    layout = Layout.of({"ties": "first", **options})
    return from_files([file], Request(env, layout, normalize=normalize))


def moves(imported):
    return QPolicy(TTT, imported.artifact).values(STATES).argmax(axis=1).tolist()


def predicted(model, observations):
    return model.predict(observations, deterministic=True)[0].tolist()


def run(imported, output, inputs):
    session = onnx_session(imported.artifact.arrays["model"].tobytes())
    return session.run([output], {"input": inputs.astype(np.float32)})[0]


@pytest.mark.parametrize("seed", range(24))
def test_random_models_choose_as_predict_does(seed, tmp_path):
    chance = random.Random(seed)
    algorithm = chance.choice([PPO, sb3.A2C, DQN])
    space, observations, options = OBSERVATIONS[seed % len(OBSERVATIONS)]
    policy_kwargs = {"net_arch": chance.choice([[], [7], [9, 9], [5] * 6])}
    if algorithm is not DQN and chance.random() < 0.4:
        policy_kwargs = {"net_arch": {"pi": [6, 9], "vf": [4]}, "share_features_extractor": False}
    if chance.random() < 0.3:
        policy_kwargs |= {"normalize_images": False, "features_extractor_class": FlattenExtractor}
    model = randomised(algorithm, Noise(space), seed, **policy_kwargs)
    model.save(tmp_path / "model.zip")
    assert moves(read(tmp_path / "model.zip", **options)) == predicted(model, observations)


@pytest.mark.parametrize("activation", ACTIVATIONS.split())
def test_each_activation_gives_the_librarys_value(activation, tmp_path):
    model = randomised(PPO, Noise(), activation_fn=getattr(nn, activation))
    model.save(tmp_path / "model.zip")
    values = model.policy.predict_values(torch.tensor(SIGNED)).detach().numpy()
    imported = read(tmp_path / "model.zip", **SIGNS)
    assert run(imported, "value", SIGNED) == pytest.approx(values, abs=1e-4)


class OwnPolicy(ActorCriticPolicy):
    pass


class OwnExtractor(FlattenExtractor):
    pass


@pytest.mark.parametrize(
    "settings",
    [
        {"policy": OwnPolicy},
        {"features_extractor_class": OwnExtractor},
        {"activation_fn": nn.PReLU},
        {"activation_fn": partial(nn.LeakyReLU, 0.5)},
    ],
)
def test_code_that_is_not_in_the_zip_needs_a_loader(settings, tmp_path):
    randomised(PPO, Noise(), **settings).save(tmp_path / "model.zip")
    with pytest.raises(LoaderNeededError):
        read(tmp_path / "model.zip", **SIGNS)


def test_stacked_frames_are_refused(tmp_path):
    env = VecFrameStack(DummyVecEnv([lambda: gymnasium.make("CartPole-v1")]), 3)
    randomised(PPO, env).save(tmp_path / "model.zip")
    with pytest.raises(ArenaError, match="3 stacked frames"):
        read(tmp_path / "model.zip", POLE)


@pytest.mark.parametrize(
    ("algorithm", "name", "settings"),
    [
        (PPO, "stats.pkl", {}),
        (PPO, "model/vecnormalize.pkl", {"clip_obs": 0.8}),
        (PPO, "vecnormalize.pkl", {"norm_obs": False}),
        (DQN, "model_vecnormalize.pkl", {"epsilon": 0.7}),
    ],
)
def test_statistics_beside_the_zip_are_applied(algorithm, name, settings, tmp_path):
    env = under_vec_normalize(**settings)
    model = randomised(algorithm, env).learn(4)
    model.save(tmp_path / "model.zip")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    env.save(tmp_path / name)
    imported = read(tmp_path / "model.zip", **SIGNS)
    assert moves(imported) == predicted(model, env.normalize_obs(SIGNED))
    assert name in imported.remarks[0]


def test_statistics_that_are_missing_or_in_doubt_must_be_named(tmp_path):
    file = tmp_path / "model.zip"
    randomised(PPO, under_vec_normalize()).learn(4).save(file)
    with pytest.raises(ArenaError, match="trained under VecNormalize"):
        read(file, **SIGNS)
    under_vec_normalize(1).save(tmp_path / "one.pkl")
    under_vec_normalize(2).save(tmp_path / "two.pkl")
    with pytest.raises(ArenaError, match="several files"):
        read(file, **SIGNS)
    one = read(file, normalize=tmp_path / "one.pkl", **SIGNS)
    two = read(file, normalize=tmp_path / "two.pkl", **SIGNS)
    assert one.artifact.hash != two.artifact.hash
    with pytest.raises(ArenaError, match="does not hold VecNormalize statistics"):
        read(file, normalize=file, **SIGNS)


@pytest.mark.parametrize(("algorithm", "name"), [(PPO, "stats.pkl"), (DQN, "other_stats.pkl")])
def test_another_models_statistics_are_not_applied(algorithm, name, tmp_path):
    model = randomised(algorithm, Noise()).learn(4)
    model.save(tmp_path / "model.zip")
    model.save(tmp_path / "other.zip")
    under_vec_normalize().save(tmp_path / name)
    assert moves(read(tmp_path / "model.zip", **SIGNS)) == predicted(model, SIGNED)


def test_each_checkpoint_takes_its_own_statistics(api, tmp_path):
    hashes = []
    for step in (100, 200):
        file = tmp_path / f"run/rl_model_{step}_steps.zip"
        statistics = tmp_path / f"run/rl_model_vecnormalize_{step}_steps.pkl"
        randomised(DQN, Noise()).save(file)
        under_vec_normalize(step).save(statistics)
        hashes.append(read(file, normalize=statistics, **SIGNS).artifact.hash)
    api.register("run", tmp_path / "run", **SIGNS, ties="first")
    assert [api.register("run", file, **SIGNS, ties="first").hash] == hashes[1:]
    assert len(api.policies("run")) == 2


def test_normalize_is_never_ignored(api, tmp_path):
    under_vec_normalize().save(tmp_path / "stats.pkl")
    np.save(tmp_path / "table.npy", np.random.default_rng(0).random((16, 4)))
    for source in (tmp_path / "table.npy", np.load(tmp_path / "table.npy")):
        with pytest.raises(ArenaError, match="applies only to"):
            api.register("lake", source, env="gymnasium:FrozenLake-v1", normalize="stats.pkl")


def export(model, example, file, deterministic=True):
    """As Stable-Baselines3's documentation does."""

    class Onnxable(nn.Module):
        def __init__(self):
            super().__init__()
            self.policy = model.policy

        def forward(self, observation):
            return self.policy(observation, deterministic=deterministic)

    torch.onnx.export(Onnxable(), torch.tensor(example), file, opset_version=17, dynamo=False)
    return file


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_the_documented_export_plays_its_move(algorithm, tmp_path):
    model = randomised(algorithm, Noise())
    file = export(model, SIGNED[:1], tmp_path / "model.onnx")
    with pytest.raises(AmbiguousFileError) as asked:
        read(file, **SIGNS)
    assert {options["illegal"] for options in asked.value.candidates} == {"random", "forfeit"}
    imported = read(file, **SIGNS, illegal="random")
    assert moves(imported) == predicted(model, SIGNED)
    if algorithm is PPO:
        values = model.policy.predict_values(torch.tensor(SIGNED)).detach().numpy()
        assert run(imported, "value", SIGNED) == pytest.approx(values, abs=1e-4)

    env = under_vec_normalize()
    env.save(tmp_path / "stats.pkl")
    with pytest.raises(ArenaError, match="whether its input is to be normalised"):
        read(file, **SIGNS, illegal="random")
    imported = read(file, normalize=tmp_path / "stats.pkl", **SIGNS, illegal="random")
    assert moves(imported) == predicted(model, env.normalize_obs(SIGNED))


def test_an_export_that_samples_is_refused(tmp_path):
    file = export(randomised(PPO, Noise()), SIGNED[:1], tmp_path / "m.onnx", deterministic=False)
    with pytest.raises(ArenaError, match="random"):
        read(file, **SIGNS, illegal="random")


def test_a_states_number_is_made_one_hot(tmp_path):
    model = randomised(PPO, "FrozenLake-v1")
    model.save(tmp_path / "lake.zip")
    for file in (tmp_path / "lake.zip", export(model, [0], tmp_path / "lake.onnx")):
        scores = run(read(file, "gymnasium:FrozenLake-v1"), "policy", np.eye(16))
        assert scores.argmax(axis=1).tolist() == predicted(model, np.arange(16))


def test_a_tasks_image_has_its_channels_moved_first(tmp_path, monkeypatch):
    space = spaces.Box(0, 255, (4, 5, 3), np.uint8, seed=0)
    spec = gymnasium.envs.registration.EnvSpec("Image-v0", partial(Noise, space))
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    model = randomised(DQN, Noise(space))
    model.save(tmp_path / "model.zip")
    images = np.stack([space.sample() for _ in range(50)])
    imported = read(tmp_path / "model.zip", "gymnasium:Image-v0")
    scores = run(imported, "policy", images.reshape(50, -1))
    assert scores.argmax(axis=1).tolist() == predicted(model, images)


def test_a_dqn_takes_statistics_beside_it_only_if_they_fit_what_it_saw(api, tmp_path):
    def pole():
        return DummyVecEnv([lambda: gymnasium.make("CartPole-v1")])

    normalizer = VecNormalize(pole())
    sb3.DQN("MlpPolicy", normalizer, buffer_size=99, seed=0).learn(90).save("own.zip")
    sb3.DQN("MlpPolicy", pole(), buffer_size=99, seed=0).learn(90).save("plain.zip")
    alone = api.register("alone", "plain.zip", env=POLE)
    normalizer.save("vec_normalize.pkl")
    told = api.register("told", "own.zip", env=POLE, normalize="vec_normalize.pkl")
    assert api.register("own", "own.zip", env=POLE).hash == told.hash
    with pytest.raises(ArenaError, match="does not fit the last observation"):
        api.register("plain", "plain.zip", env=POLE)
    assert api.register("plain", "plain.zip", env=POLE, normalize="none").hash == alone.hash


def test_a_new_version_does_not_silently_lose_its_statistics(api, tmp_path):
    normalizer = VecNormalize(DummyVecEnv([lambda: gymnasium.make("CartPole-v1")]))
    (tmp_path / "elsewhere").mkdir()
    normalizer.save("elsewhere/stats.pkl")
    for seed in (0, 1):
        DQN("MlpPolicy", normalizer, seed=seed).save(f"{seed}.zip")
    api.register("dqn", "0.zip", env=POLE, normalize="elsewhere/stats.pkl")
    with pytest.raises(ArenaError, match="last version was normalised"):
        api.register("dqn", "1.zip")
    assert api.register("dqn", "1.zip", normalize="none").version == 2

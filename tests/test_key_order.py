"""A stored table plays the same whatever the order of its rows, since a key may change."""

from dataclasses import replace

import numpy as np

from arena.core.arrays import sorted_by
from arena.policy.agent import code_artifact
from arena.policy.artifact import Artifact
from arena.policy.loading import load

from support import TABLES, TTT, arbitrary, as_table

CHANCES = as_table(arbitrary(0))
SHUFFLED = np.random.default_rng(0).permutation(TABLES.positions)
SETTINGS = {"rule": {}, "seats": [0, 1]}
VALUES = {"states": TABLES.states[SHUFFLED], "values": CHANCES[SHUFFLED, :9]}


def assert_plays_by_the_chances(artifact):
    assert np.array_equal(load(artifact, TTT).probabilities(TABLES.states), CHANCES)


def test_a_table_out_of_key_order():
    assert_plays_by_the_chances(Artifact("table", TTT.spec, SETTINGS, arrays=VALUES))


def test_an_evaluated_network_out_of_key_order():
    assert_plays_by_the_chances(Artifact("network", TTT.spec, SETTINGS, compiled=VALUES))


def test_an_agents_probabilities_out_of_key_order():
    artifact = code_artifact(TTT, {"agent.py": b""}, [0, 1], move_seconds=1, memory_mb=100)
    table = {"states": TABLES.states[SHUFFLED], "probabilities": CHANCES[SHUFFLED]}
    assert_plays_by_the_chances(replace(artifact, compiled=table))


def test_rows_that_are_in_order_are_not_copied():
    rows = np.eye(3)
    assert sorted_by(np.array([-5, 2, 2]), rows)[1] is rows

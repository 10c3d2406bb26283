"""What a network's inputs and outputs may mean. Weights prove little, so most of it is asked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, product

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import PolicyFileError
from arena.envs.base import Environment
from arena.envs.board import BoardGame
from arena.importers.layout import FORM_OPTIONS, Layout
from arena.importers.meaning.inputs import encoding_of, input_layouts
from arena.importers.meaning.interpretation import Interpretation
from arena.importers.structure.networks.stack import Stack
from arena.policy.encoding import Encoding
from arena.policy.network import ACTIVATIONS, forward
from arena.policy.q_policy import network_artifact

# A network's greedy move is an argmax, which takes the first of equal values.
NETWORK_TIES = "first"


def interpretations(stack: Stack, told: Layout, env: Environment) -> Iterator[Interpretation]:
    """The network under each usual choice of activation and input that the user leaves open.

    Args:
        stack: The network.
        told: The options that are stated.
        env: The environment that it is to play.
    """
    arrays = chain(stack.arrays.values(), *stack.bare)
    if not all(np.isfinite(array).all() for array in arrays):
        raise PolicyFileError(
            "its weights hold NaN or infinity. Use a checkpoint from before training diverged."
        )
    other_options = told.without(*FORM_OPTIONS, "actions")
    for activation, inputs in product(_activations(stack, told), input_layouts(stack, told, env)):
        network = stack.with_activations(activation.split(",")) if activation else stack
        layout = replace(inputs, activation=activation).over(other_options)
        yield _interpret(network, layout, env)


def _activations(stack: Stack, told: Layout) -> Sequence[str | None]:
    """The values of --activation to try. None is for a network that names its own."""
    if not stack.bare:
        _check_own_activations(stack, told)
        return [None]
    if told.activation:
        return [told.activation]
    if len(stack.bare) == 1:
        return ["linear"]
    return ["relu", "tanh"]


def _check_own_activations(stack: Stack, told: Layout) -> None:
    ops = ["leaky_relu" if layer["op"] == "leaky" else layer["op"] for layer in stack.layers]
    if not told.activation or "onnx" in ops:
        return
    if not set(told.activation.split(",")) <= {"linear", *ops}:
        own = ", ".join(op for op in ops if op in ACTIVATIONS) or "none"
        raise PolicyFileError(
            f"it names its own activations ({own}), and they differ. Leave out --activation."
        )


def _interpret(network: Stack, layout: Layout, env: Environment) -> Interpretation:
    encoding = encoding_of(layout, env)
    outputs = _trial_outputs(network, encoding, env)
    layers = network.layers
    if layout.softmax and _are_probabilities(outputs):
        # Sampling from probabilities is a softmax of their logarithms.
        layers = [*layers, {"op": "log"}]
    selection = layout.selection(NETWORK_TIES)
    seats = layout.seat_numbers(env.seats)
    artifact = network_artifact(env, layers, network.arrays, encoding, selection, seats)
    return Interpretation(layout, artifact, env)


def _trial_outputs(network: Stack, encoding: Encoding, env: Environment) -> Array:
    """The outputs [3, width] for three different inputs, checked to fit `env` and to repeat."""
    start = env.position("")
    start_input = encoding.encode(env.observe(start), env.seat(start))
    inputs = np.vstack([start_input, start_input + 1, 1 - 2 * start_input])
    outputs = forward(network.layers, network.arrays, inputs)
    width = outputs.shape[1]
    values_afterstates = width == 1 and isinstance(env, BoardGame)
    if width != env.actions and not values_afterstates:
        raise PolicyFileError(
            f"it scores {width} actions, but {env.spec} has {env.actions}. "
            "If it was trained on another environment, name that with --env."
        )
    repeated = forward(network.layers, network.arrays, inputs)
    if not np.array_equal(outputs, repeated, equal_nan=True):
        raise PolicyFileError(
            "its outputs are random. "
            "Export it in evaluation mode, with the values and not a sample."
        )
    return outputs


def _are_probabilities(outputs: Array) -> bool:
    return outputs.shape[1] > 1 and outputs.min() >= 0 and np.allclose(outputs.sum(axis=1), 1)

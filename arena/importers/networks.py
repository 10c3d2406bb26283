"""What a network's inputs and outputs mean. Weights prove little of that, so most of it is asked."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, product

import numpy as np

from arena.core.errors import PolicyFileError
from arena.envs.base import Environment
from arena.envs.board import EMPTY, FIRST, SECOND, BoardGame
from arena.importers.layout import FORM_OPTIONS, Layout, Marks
from arena.importers.weights import Stack
from arena.policy.artifact import Artifact
from arena.policy.network import ACTIVATIONS, Encoding, forward, usual_encoding
from arena.policy.q_policy import network_artifact

_USUAL_MARKS = [
    Marks("0", *pair, relative)
    for pair in (("1", "-1"), ("1", "2"), ("-1", "1"))
    for relative in (True, False)
]
_USUAL_PLANES = {
    2: ["own,other", "first,second", "other,own"],
    3: [
        "own,other,empty",
        "empty,own,other",
        "first,second,empty",
        "empty,first,second",
        "other,empty,own",
    ],
}
_ENCODER = (
    "If its input is built another way, pass the module and an encoder to Arena.register in Python."
)


def readings(stack: Stack, told: Layout, env: Environment) -> Iterator[tuple[Layout, Artifact]]:
    if not all(np.isfinite(array).all() for array in chain(stack.arrays.values(), *stack.bare)):
        raise PolicyFileError(
            "its weights hold NaN or infinity. Use a checkpoint from before training diverged."
        )
    for activation, inputs in product(_activations(stack, told), _inputs(stack, told, env)):
        whole = stack.activated(activation.split(",")) if stack.bare and activation else stack
        layout = replace(inputs, activation=activation).over(told.without(*FORM_OPTIONS, "actions"))
        encoding, start = encoding_of(layout, env), env.position("")
        sample = encoding.encode(env.observe(start), env.seat(start))
        sample = np.vstack([sample, sample + 1, 1 - 2 * sample])
        outputs = forward(whole.layers, whole.arrays, sample)
        if outputs.shape[1] not in (env.actions, 1 if isinstance(env, BoardGame) else None):
            raise PolicyFileError(
                f"it scores {outputs.shape[1]} actions, but {env.spec} has {env.actions}. "
                "If it was trained on another environment, name that with --env."
            )
        if not np.array_equal(outputs, forward(whole.layers, whole.arrays, sample), equal_nan=True):
            raise PolicyFileError(
                "its outputs are random. Export it in evaluation mode, with the values and not a sample."
            )
        # Sampling from probabilities is a softmax of their logarithms.
        shares = (
            layout.softmax
            and outputs.shape[1] > 1
            and outputs.min() >= 0
            and np.allclose(outputs.sum(axis=1), 1)
        )
        layers = [*whole.layers, {"op": "log"}] if shares else whole.layers
        rule, seats = layout.rule("first"), layout.seat_numbers(env.seats)
        yield layout, network_artifact(env, layers, whole.arrays, encoding, rule, seats)


def _activations(stack: Stack, told: Layout) -> list[str | None]:
    if stack.bare:
        usual: list[str | None] = ["relu", "tanh"] if len(stack.bare) > 1 else ["linear"]
        return [told.activation] if told.activation else usual
    own = ["leaky_relu" if layer["op"] == "leaky" else layer["op"] for layer in stack.layers]
    stated = set((told.activation or "linear").split(",")) - {"linear"}
    if "onnx" not in own and not stated <= set(own):
        found = ", ".join(name for name in own if name in ACTIVATIONS) or "none"
        raise PolicyFileError(
            f"it names its own activations ({found}), and they differ. Leave out --activation."
        )
    return [None]


def _inputs(stack: Stack, told: Layout, env: Environment) -> list[Layout]:
    size = math.prod(stack.shape)
    if not isinstance(env, BoardGame):
        if size != (features := env.numbered_states or env.observe(env.position("")).shape[1]):
            raise PolicyFileError(
                f"it takes {size} inputs, but {env.spec} gives {features}. Check --env. {_ENCODER}"
            )
        return [Layout()]
    planes, spare = divmod(size, env.cells)
    stated = len(told.planes.split(",")) if told.planes else planes
    if spare or stated != planes or (planes > 3 and not told.planes):
        wanted = (
            f"--planes gives {stated * env.cells}"
            if told.planes
            else f"{env.spec} has {env.cells} cells"
        )
        raise PolicyFileError(
            f"it takes {size} inputs, but {wanted}. For another environment, give --env. {_ENCODER}"
        )
    if planes == 1:
        return [Layout(marks=marks) for marks in ([told.marks] if told.marks else _USUAL_MARKS)]
    ends = [name for name, axis in (("first", 0), ("last", -1)) if stack.shape[axis] == planes]
    channels = [stack.channels] if stack.channels else ends or ["first", "last"]
    if told.channels and told.channels not in channels:
        raise PolicyFileError(f"its input has channels {channels[0]}. Leave out --channels.")
    orders = [told.planes] if told.planes else _USUAL_PLANES[planes]
    channels = [told.channels] if told.channels else channels
    return [Layout(planes=order, channels=end) for order, end in product(orders, channels)]


def encoding_of(layout: Layout, env: Environment) -> Encoding:
    if not isinstance(env, BoardGame):
        return usual_encoding(env)
    if layout.planes:
        seats = [
            {
                "empty": EMPTY,
                "first": FIRST,
                "second": SECOND,
                "own": own,
                "other": FIRST + SECOND - own,
            }
            for own in (FIRST, SECOND)
        ]
        planes = layout.planes.split(",")
        numbers = [
            [[float(seat[plane] == cell) for plane in planes] for cell in range(3)]
            for seat in seats
        ]
        return Encoding(numbers, "last" if layout.channels == "last" else "first")
    assert layout.marks
    try:
        return Encoding([[[float(mark)] for mark in layout.marks.seen_by(seat)] for seat in (0, 1)])
    except ValueError:
        raise PolicyFileError(
            f"a network takes numbers, not {layout.marks}. Give marks such as empty=0,own=1,other=-1."
        ) from None

"""Bare dense layers from a torch file, with what else the file shows of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from arena.core.errors import PolicyFileError
from arena.importers.structure.networks.stack import Dense, Stack
from arena.importers.structure.networks.torch_activations import add_named
from arena.policy.graphs import Graph


@dataclass(frozen=True)
class TorchStack(Stack):
    """A bare stack that may have a value head, and may show some of its activations.

    Attributes:
        shown: The activation after each bare layer, or None where the file does not show it.
        value_head: The value head's layers. Its output has no activation, as none is saved.
        trunk: How many of the bare layers come before the value head.
    """

    shown: Sequence[str | None] = ()
    value_head: Sequence[Dense] = ()
    trunk: int = 0

    def with_activations(self, activations: Sequence[str]) -> Stack:
        """The whole network, with the `activations` that `Stack.with_activations` takes."""
        names = list(activations)
        if len(names) == 1:
            names *= len(self.bare) - 1
        if len(names) == len(self.bare) - 1:
            names.append(self.shown[-1] or "linear")
        if len(names) == len(self.bare):
            self._check_against_file(names)
        policy_alone = Stack.of_bare(self.bare).with_activations(names)
        if not self.value_head:
            return policy_alone

        graph = Graph(self.shape)
        tensors = [graph.input]
        for layer, name in zip(self.bare, names, strict=True):
            tensors.append(add_named(graph, _dense(graph, tensors[-1], layer), name))
        value = tensors[self.trunk]
        for layer in self.value_head[:-1]:
            value = add_named(graph, _dense(graph, value, layer), names[0])
        value = _dense(graph, value, self.value_head[-1])
        return replace(policy_alone, model=graph.model(tensors[-1], value))

    def _check_against_file(self, names: list[str]) -> None:
        fitting = [shown or name for shown, name in zip(self.shown, names, strict=True)]
        if fitting != names:
            held = ", ".join(dict.fromkeys(name for name in self.shown if name))
            example = ",".join(shown or "relu" for shown in self.shown[:-1])
            raise PolicyFileError(
                f"it is of its author's own class, and names its own activations ({held}). "
                "If its layers only run one after another, give the activation after each, "
                f"as in `--activation {example or fitting[0]}`."
            )


def _dense(graph: Graph, x: str, layer: Dense) -> str:
    return graph.op("Gemm", x, layer.weight, layer.bias, transB=1)

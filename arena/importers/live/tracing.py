"""Tracing a torch module to ONNX."""

import io
import warnings
from collections.abc import Iterator
from typing import Any

from arena.importers.live.player import TorchNetwork, heads_of
from arena.policy.graphs import OPSET, standardised


def traces(network: TorchNetwork) -> Iterator[bytes]:
    """The module in the one form: run on whole batches, and then on one position at a time.

    A trace may compute something else than the module does, so each has to be checked.
    """
    import torch

    example = network.example
    has_batch_axis = example.dim() > 1 and len(example) == 1
    names = ["policy"] if network.value is None else ["policy", "value"]
    heads = [head for head in (network.policy, network.value) if head is not None]

    class Flat(torch.nn.Module):
        """Takes and gives [batch, width]."""

        def __init__(self) -> None:
            super().__init__()
            self.module = network.module

        def forward(self, inputs: Any) -> tuple[Any, ...]:
            rows = inputs.shape[0]
            shape = (rows, *example.shape[1:]) if has_batch_axis else example.shape
            outputs = heads_of(self.module(inputs.to(example.dtype).reshape(shape)))
            return tuple(outputs[head].reshape(rows, -1) for head in heads)

    one = example.reshape(1, -1).float()
    attempts: list[tuple[Any, Any]] = [(one, None)]
    if has_batch_axis:
        attempts.insert(0, (one.repeat(2, 1), {name: {0: "batch"} for name in ["input", *names]}))
    for inputs, dynamic_axes in attempts:
        file: Any = io.BytesIO()
        try:
            with warnings.catch_warnings(action="ignore"):
                torch.onnx.export(
                    Flat().eval(),
                    (inputs,),
                    file,
                    input_names=["input"],
                    output_names=names,
                    dynamic_axes=dynamic_axes,
                    opset_version=OPSET,
                    dynamo=False,
                )
            model = standardised(file.getvalue(), *names)
        except Exception:  # the user's code, the exporter and the runtime each raise their own
            continue
        yield model

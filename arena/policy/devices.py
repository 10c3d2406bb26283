"""Which of onnxruntime's execution providers a --device stands for."""

from typing import Any

from arena.core.errors import ArenaError

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
_COREML = "CoreMLExecutionProvider"


def provider_for(device: str) -> tuple[str, dict[str, Any]]:
    """The provider and its options for a `device` in torch's words, such as "cuda:1"."""
    kind, _, number = device.partition(":")
    if not number or number.isdecimal():
        match kind:
            case "cpu":
                return CPU, {}
            case "cuda":  # TF32 would round the weights to 10 bits, which changes moves
                return CUDA, {"device_id": int(number or 0), "use_tf32": 0}
            case "mps":
                return _COREML, {"ModelFormat": "MLProgram", "MLComputeUnits": "CPUAndGPU"}
    raise ArenaError(
        f"Networks cannot run on the device {device!r}. Use cuda, cuda:N, mps or `--device cpu`."
    )


def unusable(device: str, installed: bool) -> ArenaError:
    """The error for a device whose provider is not `installed`, or did not start."""
    provider, _ = provider_for(device)
    if provider == CUDA and not installed:
        return ArenaError(
            f"This build of onnxruntime cannot use the device {device!r}. Run "
            "`pip uninstall onnxruntime` and `pip install onnxruntime-gpu`, or use `--device cpu`."
        )
    return ArenaError(f"onnxruntime cannot use the device {device!r} here. Use `--device cpu`.")

"""Rebuilding numpy's arrays and torch's tensors from raw bytes, with their sizes checked."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from arena.core.arrays import Array
from arena.importers.limits import MAX_UNPACKED_BYTES, check_limit


@dataclass(frozen=True, eq=False)
class Storage:
    """The little-endian memory behind tensors. `dtype` is a numpy type code, or "bfloat16"."""

    dtype: str
    data: bytes | bytearray

    def numbers(self) -> Array:
        """The elements as a flat array."""
        if self.dtype == "bfloat16":  # the upper half of a float32
            halves = np.frombuffer(self.data, "<u2").astype(np.uint32)
            return (halves << 16).view(np.float32)
        return np.frombuffer(self.data, "<" + self.dtype)


def rebuild_tensor(
    storage: Storage, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: Any
) -> Array:
    """Stands in for torch's `_rebuild_tensor`. `offset` and `strides` count elements."""
    numbers = storage.numbers()
    itemsize = numbers.itemsize
    check_limit(math.prod(shape) * itemsize, MAX_UNPACKED_BYTES, "bytes in one tensor")
    byte_strides = [stride * itemsize for stride in strides]
    return np.ndarray(shape, numbers.dtype, numbers, offset * itemsize, byte_strides)


class PickledDType:
    """Stands in for `numpy.dtype`. Anything but numbers, strings and objects becomes void."""

    def __init__(self, code: str, *_: Any) -> None:
        supported = re.fullmatch(r"[biufUSO]\d{1,4}", code)
        self.dtype = np.dtype(code if supported else "V1")

    def __setstate__(self, state: Any) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class PickledArray(np.ndarray[Any, Any]):
    """An array that checks its pickled state, which numpy's own takes on trust."""

    def __setstate__(self, state: Any) -> None:
        shape, pickled_dtype, fortran_order, data = state[-4:]
        dtype = pickled_dtype.dtype
        if dtype.kind == "V":
            return
        if dtype.hasobject:
            data = list(data)
            expected_length = math.prod(shape)
        else:
            data = as_bytes(data)
            expected_length = math.prod(shape) * dtype.itemsize
        if min(shape, default=0) < 0 or len(data) != expected_length:
            raise ValueError("an array's size and data disagree")
        checked: Any = (1, tuple(shape), dtype, bool(fortran_order), data)
        super().__setstate__(checked)


def rebuild_scalar(pickled_dtype: PickledDType, data: bytes = b"") -> object:
    """Stands in for numpy's `scalar`, and gives a plain Python value."""
    if pickled_dtype.dtype.itemsize == 0:
        return ""
    return np.frombuffer(as_bytes(data), pickled_dtype.dtype).item()


def rebuild_from_buffer(
    data: bytes,
    pickled_dtype: PickledDType,
    shape: tuple[int, ...],
    order: Any,
    axis_order: tuple[int, ...] | None = None,
) -> Array:
    """Stands in for numpy's `_frombuffer`, which pickles of protocol 5 use.

    An array whose axes were moved is saved as it lies in memory, with the `axis_order` that
    moves them back.
    """
    numbers = np.frombuffer(as_bytes(data), pickled_dtype.dtype)
    if axis_order is None:
        return numbers.reshape(shape, order=order)
    return numbers.reshape(shape).transpose(axis_order)


def as_bytes(data: bytes | str) -> bytes:
    """Binary `data` from a pickle. Older protocols hold it as Latin-1 text."""
    if isinstance(data, str):
        return data.encode("latin1")
    return bytes(memoryview(data))

"""Unpickling without running anything: every class and function that a pickle names becomes an inert stand-in."""

import io
import math
import pickle
import re
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import PolicyFileError
from arena.importers.limits import MAX_UNPACKED_BYTES, within

_LEGACY_TORCH = 0x1950A86A20F9469CFC6C
_STORAGES = {"Double": "f8", "Float": "f4", "Half": "f2", "BFloat16": "bfloat16", "Bool": "?"}
_STORAGES |= {"Long": "i8", "Int": "i4", "Short": "i2", "Char": "i1", "Byte": "u1"}
_REFUSED = {
    "pandas": "it holds a pandas table, whose pickles only pandas can read. Save it with to_csv().",
    "joblib": "joblib saved it in a form of its own. Save it with pickle.dump().",
}


class Inert(dict[Any, Any]):
    """Any object: a dict of its attributes and items, with its class's name and the arguments that made it."""

    kind = ""
    arguments: tuple[Any, ...] = ()

    def __new__(cls, *arguments: Any, **_: Any) -> "Inert":
        made = super().__new__(cls)
        made.arguments = arguments
        return made

    def __init__(self, *_: Any, **__: Any) -> None:
        """`__new__` has kept the arguments."""

    def __call__(self, *arguments: Any) -> "Inert":
        return Inert(*arguments)

    def __setstate__(self, state: Any) -> None:
        for part in state if isinstance(state, tuple) else [state]:
            self.update(part if isinstance(part, dict) else {})
        self.pop(
            "_metadata", None
        )  # an attribute of torch's state_dicts, which would pass for one of their items

    def extend(self, items: Any) -> None:
        """Lists of another class, such as a replay buffer's deque, hold no policy."""

    append = extend
    __hash__, __eq__ = object.__hash__, object.__eq__  # type: ignore[assignment]


class _DType:
    def __init__(self, code: str, *_: Any) -> None:
        self.real = np.dtype(code if re.fullmatch(r"[biufUSO]\d{1,4}", code) else "V1")

    def __setstate__(self, state: Any) -> None:
        self.real = self.real.newbyteorder(state[1])


class _Array(np.ndarray[Any, Any]):
    """Checks what it is given, which numpy's own `__setstate__` takes on trust."""

    def __setstate__(self, state: Any) -> None:
        shape, dtype, fortran, data = state[-4:]
        if dtype.real.kind == "V":
            return
        data = list(data) if dtype.real.hasobject else _raw(data)
        size = math.prod(shape) * (1 if dtype.real.hasobject else dtype.real.itemsize)
        if min(shape, default=0) < 0 or len(data) != size:
            raise ValueError("an array's size and data disagree")
        super().__setstate__((1, tuple(shape), dtype.real, bool(fortran), data))  # type: ignore[arg-type]


def _raw(data: bytes | str) -> bytes:
    return data.encode("latin1") if isinstance(data, str) else bytes(memoryview(data))


def _scalar(dtype: _DType, data: bytes = b"") -> object:
    return np.frombuffer(_raw(data), dtype.real).item() if dtype.real.itemsize else ""


def _from_buffer(data: bytes, dtype: _DType, shape: tuple[int, ...], order: Any, *_: Any) -> Array:
    return np.frombuffer(_raw(data), dtype.real).reshape(shape, order=order)


def _reconstructed(kind: type[Inert], _: Any, state: object) -> Inert:
    if isinstance(state, tuple):
        return kind(*state)
    made = kind()
    made.__setstate__(state)
    return made


class Storage:
    """The memory behind torch tensors."""

    def __init__(self, kind: str, data: bytes | bytearray) -> None:
        self.kind, self.data = kind, data

    def numbers(self) -> Array:
        if self.kind == "bfloat16":
            return (np.frombuffer(self.data, "<u2").astype(np.uint32) << 16).view(np.float32)
        return np.frombuffer(self.data, "<" + self.kind)


def _tensor(
    storage: Storage, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: Any
) -> Array:
    numbers = storage.numbers()
    within(math.prod(shape) * numbers.itemsize, MAX_UNPACKED_BYTES, "bytes in one tensor")
    return np.ndarray(
        shape,
        numbers.dtype,
        numbers,
        offset * numbers.itemsize,
        [s * numbers.itemsize for s in strides],
    )


_BUILDERS: dict[tuple[str, str], Callable[..., object]] = {
    ("collections", "OrderedDict"): lambda items=(): Inert() if not items else dict(items),
    ("collections", "defaultdict"): lambda *_: {},
    ("collections", "Counter"): lambda counts=(): dict(counts),
    ("copyreg", "_reconstructor"): _reconstructed,
    ("_codecs", "encode"): lambda text, _: _raw(text),
    ("builtins", "bytes"): lambda: b"",
    ("numpy", "dtype"): _DType,
    ("numpy", "_reconstruct"): lambda *_: _Array(0),
    ("numpy", "scalar"): _scalar,
    ("numpy", "_frombuffer"): _from_buffer,
    ("torch", "_rebuild_tensor"): _tensor,
    ("torch", "_rebuild_tensor_v2"): _tensor,
    ("torch", "_rebuild_parameter"): lambda tensor, *_: tensor,
    ("torch", "_rebuild_parameter_with_state"): lambda tensor, *_: tensor,
    ("torch", "_load_from_bytes"): lambda data: load_all(io.BytesIO(data)),
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], storage: Callable[[str, str, int], Storage] | None) -> None:
        super().__init__(file, encoding="latin1")
        self._storage = storage

    def find_class(self, module: str, name: str) -> Any:
        package = {"copy_reg": "copyreg", "__builtin__": "builtins"}.get(module, module).partition(
            "."
        )[0]
        if package in _REFUSED:
            raise PolicyFileError(_REFUSED[package])
        return _BUILDERS.get((package, name)) or type(
            "Inert", (Inert,), {"kind": f"{module}.{name}"}
        )

    def persistent_load(self, reference: Any) -> Any:
        if reference[0] == "module":  # the old format saves each class's source beside it
            return reference[1]
        if self._storage is None:
            raise ValueError("it refers to data outside itself")
        _, kind, key, _, size, *_ = reference
        name = kind.kind.removeprefix("torch.").removeprefix("cuda.").removesuffix("Storage")
        return self._storage(key, _STORAGES[name], size)


def load(file: IO[bytes], storage: Callable[[str, str, int], Storage] | None = None) -> Any:
    """One pickle. `storage` finds torch's tensor data, given its key, element type and length."""
    return _Unpickler(file, storage).load()


def load_all(file: io.BytesIO) -> Any:
    """A pickle, a list of several dumped one after another, or a file in torch's format from before 1.6."""
    loaded = [load(file)]
    if isinstance(loaded[0], int) and loaded[0] == _LEGACY_TORCH:
        return _legacy_torch(file)
    while file.getvalue()[file.tell() : file.tell() + 8].strip():
        loaded.append(load(file))
    return loaded if len(loaded) > 1 else loaded[0]


def _legacy_torch(file: io.BytesIO) -> Any:
    """Pickles of a version, of system details, of the object and of storage keys; then each storage's data."""
    storages: dict[str, bytearray] = {}

    def reserve(key: str, kind: str, size: int) -> Storage:
        if key not in storages:
            within(size, len(file.getvalue()), "numbers in one tensor")
            storages[key] = bytearray(size * np.dtype(kind).itemsize)
        return Storage(kind, storages[key])

    _, _, tree = load(file), load(file), load(file, reserve)
    for key in load(file):
        file.read(8)
        if file.readinto(storages[key]) < len(storages[key]):
            raise EOFError("a tensor's data is missing")
    return tree

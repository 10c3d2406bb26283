"""Unpickling without running anything.

Every class and function that a pickle names is replaced: by a builder of plain data if it is a
known one, and otherwise by an inert stand-in.
"""

import io
import pickle
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from arena.core.errors import LoaderNeededError, PolicyFileError
from arena.importers.formats import tensors
from arena.importers.formats.tensors import Storage
from arena.importers.limits import check_limit

# Finds a torch tensor's data, given its key, its element type and its number of elements.
StorageLoader = Callable[[str, str, int], Storage]

_LEGACY_TORCH_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGE_DTYPES = {
    "Double": "f8",
    "Float": "f4",
    "Half": "f2",
    "BFloat16": "bfloat16",
    "Bool": "?",
    "Long": "i8",
    "Int": "i4",
    "Short": "i2",
    "Char": "i1",
    "Byte": "u1",
}
_PYTHON_2_MODULES = {"copy_reg": "copyreg", "__builtin__": "builtins"}
_REFUSED_PACKAGES = {
    "pandas": "it holds a pandas table, whose pickles only pandas can read. Save it with to_csv().",
    "joblib": "joblib saved it in a form of its own. Save it with pickle.dump().",
}


def load(file: IO[bytes], load_storage: StorageLoader | None = None) -> Any:
    """The next pickle in `file`. A torch file needs `load_storage` to find its tensors' data."""
    return _Unpickler(file, load_storage).load()


def load_all(data: bytes) -> Any:
    """The pickle in `data`, or a list if several were dumped one after another.

    A file in torch's format from before 1.6 is such a series too, and gives the saved object.
    """
    file = io.BytesIO(data)
    first = load(file)
    if isinstance(first, int) and first == _LEGACY_TORCH_MAGIC:
        return _load_legacy_torch(file, len(data))
    loaded = [first]
    while data[file.tell() : file.tell() + 8].strip():
        loaded.append(load(file))
    return loaded if len(loaded) > 1 else first


def _load_legacy_torch(file: io.BytesIO, file_size: int) -> Any:
    """The saved object. Its tensors are views of buffers that the end of the file then fills."""
    buffers: dict[str, bytearray] = {}

    def reserve(key: str, dtype: str, elements: int) -> Storage:
        if key not in buffers:
            check_limit(elements, file_size, "numbers in one tensor")
            buffers[key] = bytearray(elements * np.dtype(dtype).itemsize)
        return Storage(dtype, buffers[key])

    load(file)  # the format's version
    load(file)  # details of the system
    saved = load(file, reserve)
    storage_keys = load(file)
    for key in storage_keys:
        file.read(8)  # the number of elements
        if file.readinto(buffers[key]) < len(buffers[key]):
            raise EOFError("a tensor's data is missing")
    return saved


class Inert(dict[Any, Any]):
    """Stands in for any object, as a dict of its attributes and items.

    `class_path` is the dotted name of its class, and `arguments` are those that made it.
    """

    class_path = ""
    arguments: tuple[Any, ...] = ()

    # It may be a key of a dict, so it is compared by identity.
    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__

    def __new__(cls, *arguments: Any, **_: Any) -> "Inert":
        instance = super().__new__(cls)
        instance.arguments = arguments
        return instance

    def __init__(self, *_: Any, **__: Any) -> None:
        """Ignore the arguments, which `__new__` has kept."""

    def __call__(self, *arguments: Any) -> "Inert":
        return Inert(*arguments)

    def __setstate__(self, state: Any) -> None:
        parts = state if isinstance(state, tuple) else [state]
        for part in parts:
            if isinstance(part, dict):
                self.update(part)
        # This attribute of torch's state_dicts would pass for one of their items.
        self.pop("_metadata", None)

    def extend(self, items: Any) -> None:
        """Drop the items. Lists of another class, such as a replay buffer, hold no policy."""

    append = extend


def _ordered_dict(items: Any = ()) -> dict[Any, Any]:
    """An empty one may be given attributes next, which a plain dict cannot take."""
    return dict(items) if items else Inert()


def _reconstruct(stand_in: type[Inert], _base: Any, state: object) -> Inert:
    """Stands in for `copyreg._reconstructor`, which pickles of protocols 0 and 1 use."""
    if isinstance(state, tuple):
        return stand_in(*state)
    instance = stand_in()
    instance.__setstate__(state)
    return instance


# By top-level package and name.
_BUILDERS: dict[tuple[str, str], Callable[..., object]] = {
    ("collections", "OrderedDict"): _ordered_dict,
    ("collections", "defaultdict"): lambda *_: {},
    ("collections", "Counter"): lambda counts=(): dict(counts),
    ("copyreg", "_reconstructor"): _reconstruct,
    ("_codecs", "encode"): lambda text, _: tensors.as_bytes(text),
    ("builtins", "bytes"): lambda: b"",
    ("numpy", "dtype"): tensors.PickledDType,
    ("numpy", "_reconstruct"): lambda *_: tensors.PickledArray(0),
    ("numpy", "scalar"): tensors.rebuild_scalar,
    ("numpy", "_frombuffer"): tensors.rebuild_from_buffer,
    ("torch", "_rebuild_tensor"): tensors.rebuild_tensor,
    ("torch", "_rebuild_tensor_v2"): tensors.rebuild_tensor,
    ("torch", "_rebuild_parameter"): lambda tensor, *_: tensor,
    ("torch", "_rebuild_parameter_with_state"): lambda tensor, *_: tensor,
    ("torch", "_load_from_bytes"): lambda data: load_all(data),
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], load_storage: StorageLoader | None) -> None:
        super().__init__(file, encoding="latin1")
        self._load_storage = load_storage

    def find_class(self, module: str, name: str) -> Any:
        package = _PYTHON_2_MODULES.get(module, module).partition(".")[0]
        if package in _REFUSED_PACKAGES:
            raise PolicyFileError(_REFUSED_PACKAGES[package])
        if (package, name) in _BUILDERS:
            return _BUILDERS[package, name]
        return type("Inert", (Inert,), {"class_path": f"{module}.{name}"})

    def persistent_load(self, reference: Any) -> Any:
        if reference[0] == "module":  # torch's old format saves each class's source beside it
            return reference[1]
        if self._load_storage is None:
            raise ValueError("it refers to data outside itself")
        _tag, storage_class, key, _device, elements, *_ = reference
        class_name = storage_class.class_path.removeprefix("torch.").removeprefix("cuda.")
        if class_name.startswith(("QInt", "QUInt")):
            raise LoaderNeededError("its weights are quantised. Save them from before that.")
        dtype = _STORAGE_DTYPES[class_name.removesuffix("Storage")]
        return self._load_storage(key, dtype, elements)

"""Reading the arrays of an HDF5 file, and no other file."""

import io
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from arena.core.arrays import Array
from arena.core.errors import PolicyFileError
from arena.importers.formats.extras import import_extra
from arena.importers.formats.saved_models import Hdf5File
from arena.importers.limits import MAX_DEPTH, MAX_UNPACKED_BYTES, check_limit


def load(data: bytes) -> Hdf5File:
    """The numeric arrays in the HDF5 file `data`, apart from an optimiser's."""
    h5py = import_extra("h5py", "keras")
    with h5py.File(io.BytesIO(data)) as file:
        datasets = dict(_datasets(h5py, file, ""))
        model_config = file.attrs.get("model_config")
        backend = _text(file.attrs.get("backend", "")) or None
        return Hdf5File(datasets, model_config, _layer_names(h5py, file), backend)


def _text(attribute: str | bytes) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)


def _layer_names(h5py: ModuleType, file: Any) -> list[str]:
    """The group of each layer in a file of Keras weights, even of a layer that has none.

    Keras 2 lists them in order. Keras 3 numbers those of each class: dense, dense_1 and so on.
    """
    if "layer_names" in file.attrs:
        return [_text(name) for name in file.attrs["layer_names"]]
    layers = file.get("layers")
    if not isinstance(layers, h5py.Group):
        return []
    names = [name for name in layers if f"{name}/vars" in layers]
    return [f"layers/{name}" for name in sorted(names, key=lambda name: (len(name), name))]


def _datasets(h5py: ModuleType, group: Any, prefix: str) -> Iterator[tuple[str, Array]]:
    """The path and contents of each array below `group`.

    HDF5 can read other files through links, external storage and virtual datasets. All three are
    refused.
    """
    check_limit(prefix.count("/"), MAX_DEPTH, "levels of nesting")
    for name in group:
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise _external_data_error()
        item = group[name]
        if isinstance(item, h5py.Group):
            if "optimizer" not in name:
                yield from _datasets(h5py, item, f"{prefix}{name}/")
        elif item.external or item.is_virtual:
            raise _external_data_error()
        elif item.dtype.kind in "fiub":
            check_limit(item.nbytes, MAX_UNPACKED_BYTES, "bytes in one array")
            yield prefix + name, item[()]


def _external_data_error() -> PolicyFileError:
    return PolicyFileError("it refers to data in another file. Save the model as one file.")

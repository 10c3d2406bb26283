"""From a file's bytes to plain data. The format is told by content, since extensions mislead."""

import gzip
import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import PolicyFileError
from arena.importers.formats import hdf5, pickles, text
from arena.importers.formats.extras import import_extra
from arena.importers.formats.saved_models import KerasArchive, OnnxModel, StableBaselinesArchive
from arena.importers.formats.tensors import Storage
from arena.importers.limits import MAX_UNPACKED_BYTES, check_limit

_PICKLE_START = re.compile(
    rb"\x80[\x02-\x05]"  # protocols 2 to 5
    rb"|\([dl]p?\d*\n"  # a dict or a list, in protocol 0
    rb"|[}\]]q"  # a dict or a list, in protocol 1
    rb"|c[a-z_][\w.]*\r?\n\w+\r?\n[p(q]"  # a class, in either
    rb"|\(i[\w.]+\n"  # an instance of one of Python 2's old classes
)
# The field ir_version, then the tag of another field of a model.
_ONNX_START = re.compile(rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]")
_TORCH_PROGRAM_MEMBERS = ("/constants.pkl", "archive_format", "serialized_exported_program.json")
_SAFETENSORS_DTYPES = {
    "F64": "f8",
    "F32": "f4",
    "F16": "f2",
    "BF16": "bfloat16",
    "I64": "i8",
    "I32": "i4",
    "I16": "i2",
    "I8": "i1",
    "U8": "u1",
    "BOOL": "?",
}
_REFUSED_STARTS = {
    b"version https://git-lfs": (
        "it is a Git LFS pointer, not the file itself. Fetch the file with `git lfs pull`."
    ),
    b"SQLite format 3": "it is a SQLite database. Save the table as CSV.",
    b"BZh": "it is compressed with bzip2. Unpack it first.",
    b"\xfd7zXZ": "it is compressed with xz. Unpack it first.",
    b"\xd0\xcf\x11\xe0": "it is an Excel workbook. Save the sheet as CSV.",
}


def unpack(data: bytes) -> tuple[str, Any]:
    """The name of the format of `data`, and what it holds.

    That is a tree of dicts, lists and arrays, or a `Sheet`, or one of the `saved_models`.
    """
    for start, message in _REFUSED_STARTS.items():
        if data.startswith(start):
            raise PolicyFileError(message)
    if not data.strip():
        raise PolicyFileError("it is empty. Save the policy again.")
    with reporting_damage():
        return _unpack_by_content(data)


def is_onnx(data: bytes) -> bool:
    """Whether `data` starts as an ONNX model does."""
    return _ONNX_START.match(data) is not None


@contextmanager
def reporting_damage() -> Iterator[None]:
    """Report any unexpected exception as a damaged file.

    Each library has its own errors for a bad file, and some raise `Exception` itself.
    """
    try:
        yield
    except (PolicyFileError, MemoryError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:160] or type(error).__name__
        raise PolicyFileError(
            f"it is damaged or cut short ({detail}). Save or download it again."
        ) from error


def _unpack_by_content(data: bytes) -> tuple[str, Any]:
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data)
    if data.startswith(b"PK\x03\x04"):
        return _unpack_zip(zipfile.ZipFile(io.BytesIO(data)))
    if data.startswith(b"\x93NUMPY"):
        return ".npy", _load_npy(data)
    if data.startswith(b"\x89HDF"):
        return "HDF5", hdf5.load(data)
    if data[4:9] == b"\0\0\0\0{":  # the high bytes of the header's length, then its JSON
        return "safetensors", _load_safetensors(data)
    if _PICKLE_START.match(data):
        return "pickle", pickles.load_all(data)
    if is_onnx(data):
        import_extra("onnxruntime", "onnx")
        return "ONNX", OnnxModel(data)
    return text.parse(data)


def _gunzip(data: bytes) -> bytes:
    with gzip.open(io.BytesIO(data)) as file:
        unpacked = file.read(MAX_UNPACKED_BYTES + 1)
    check_limit(len(unpacked), MAX_UNPACKED_BYTES, "bytes when unpacked")
    return unpacked


def _load_npy(data: bytes) -> Any:
    """An array, or the Python object that was saved in place of one."""
    file = io.BytesIO(data)
    if np.lib.format.read_magic(file) == (1, 0):
        shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, fortran_order, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.hasobject:
        objects = pickles.load(file)
        return objects.item() if objects.shape == () else objects
    numbers = np.frombuffer(data, dtype, offset=file.tell())
    return numbers.reshape(shape, order="F" if fortran_order else "C")


def _load_safetensors(data: bytes) -> dict[str, Array]:
    safetensors = import_extra("safetensors", "safetensors")
    arrays = {}
    for name, tensor in sorted(safetensors.deserialize(data)):
        storage = Storage(_SAFETENSORS_DTYPES[tensor["dtype"]], tensor["data"])
        arrays[name] = storage.numbers().reshape(tensor["shape"])
    return arrays


def _unpack_zip(archive: zipfile.ZipFile) -> tuple[str, Any]:
    _check_zip(archive)
    names = archive.namelist()
    torch_pickles = [name for name in names if name.endswith("/data.pkl")]
    if torch_pickles:
        return "torch", _load_torch(archive, torch_pickles[0])
    if "config.json" in names and "model.weights.h5" in names:
        config = json.loads(archive.read("config.json"))
        weights = hdf5.load(archive.read("model.weights.h5"))
        return "Keras", KerasArchive(config, weights.datasets)
    if "data" in names and "policy.pth" in names:
        _, state_dict = _unpack_by_content(archive.read("policy.pth"))
        data = json.loads(archive.read("data"))
        return "Stable-Baselines3", StableBaselinesArchive(data, state_dict)
    if names and all(name.endswith(".npy") for name in names):
        arrays = {name.removesuffix(".npy"): _load_npy(archive.read(name)) for name in names}
        return ".npz", arrays
    if "xl/workbook.xml" in names:
        advice = "Save the sheet as CSV."
    else:
        advice = "Unzip it, and name the policy's own file."
    raise PolicyFileError(
        f"it is a zip archive, but not one of a kind that holds a policy. {advice}"
    )


def _check_zip(archive: zipfile.ZipFile) -> None:
    """Refuse an archive that is not safe to unpack."""
    members = archive.infolist()
    unpacked_size = sum(member.file_size for member in members)
    check_limit(unpacked_size, MAX_UNPACKED_BYTES, "bytes when unpacked")
    compressions = {member.compress_type for member in members}
    if compressions - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise PolicyFileError("its zip compression is not the usual deflate. Zip it again.")
    if any(member.filename.endswith(_TORCH_PROGRAM_MEMBERS) for member in members):
        raise PolicyFileError(
            "it is TorchScript or a torch.export program, which runs code when loaded. "
            "Save model.state_dict(), or export the model to ONNX."
        )


def _load_torch(archive: zipfile.ZipFile, pickle_name: str) -> Any:
    """What `torch.save` wrote. The tensors of NAME/data.pkl have their data in NAME/data/."""
    folder = pickle_name.removesuffix(".pkl")

    def load_storage(key: str, dtype: str, _elements: int) -> Storage:
        return Storage(dtype, archive.read(f"{folder}/{key}"))

    with archive.open(pickle_name) as file:
        return pickles.load(file, load_storage)

"""From a file's bytes to plain data. The format is told by content, since extensions mislead."""

import gzip
import importlib
import io
import json
import re
import zipfile
from types import ModuleType
from typing import Any

import numpy as np

from arena.core.errors import PolicyFileError, missing_extra
from arena.importers import keras, pickles, text
from arena.importers.limits import MAX_UNPACKED_BYTES, within
from arena.importers.pickles import Storage
from arena.importers.weights import from_onnx, from_stable_baselines

_PICKLE_STARTS = re.compile(
    rb"\x80[\x02-\x05]|\([dl]p?\d*\n|[}\]]q|c[a-z_][\w.]*\r?\n\w+\r?\n[p(q]|\(i[\w.]+\n"
)
_SAFETENSORS = {
    "F64": "f8",
    "F32": "f4",
    "F16": "f2",
    "BF16": "bfloat16",
    "I64": "i8",
    "I32": "i4",
    "BOOL": "?",
}
_REFUSED = {
    b"version https://git-lfs": "it is a Git LFS pointer, not the file itself. Fetch the file with `git lfs pull`.",
    b"SQLite format 3": "it is a SQLite database. Save the table as CSV.",
    b"BZh": "it is compressed with bzip2. Unpack it first.",
    b"\xfd7zXZ": "it is compressed with xz. Unpack it first.",
    b"\xd0\xcf\x11\xe0": "it is an Excel workbook. Save the sheet as CSV.",
}


def unpack(data: bytes) -> tuple[str, Any]:
    """The name of the format, and dicts, lists, arrays and networks."""
    for start, advice in _REFUSED.items():
        if data.startswith(start):
            raise PolicyFileError(advice)
    if not data.strip():
        raise PolicyFileError("it is empty. Save the policy again.")
    try:
        return _by_content(data)
    except (PolicyFileError, MemoryError):
        raise
    except (
        Exception
    ) as error:  # each library has its own errors for a bad file, and some raise Exception itself
        detail = " ".join(str(error).split())[:160] or type(error).__name__
        raise PolicyFileError(
            f"it is damaged or cut short ({detail}). Save or download it again."
        ) from error


def extra(module: str, name: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise PolicyFileError(str(missing_extra("this format", name))) from None


def _by_content(data: bytes) -> tuple[str, Any]:
    if data.startswith(b"\x1f\x8b"):
        data = gzip.open(io.BytesIO(data)).read(MAX_UNPACKED_BYTES + 1)  # noqa: SIM115
        within(len(data), MAX_UNPACKED_BYTES, "bytes when unpacked")
    if data.startswith(b"PK\x03\x04"):
        return _archive(zipfile.ZipFile(io.BytesIO(data)))
    if data.startswith(b"\x93NUMPY"):
        return ".npy", _npy(data)
    if data.startswith(b"\x89HDF"):
        return "HDF5", keras.from_h5(extra("h5py", "keras"), data)
    if data[4:9] == b"\0\0\0\0{":
        tensors = sorted(extra("safetensors", "safetensors").deserialize(data))
        return "safetensors", {
            n: Storage(_SAFETENSORS[t["dtype"]], t["data"]).numbers().reshape(t["shape"])
            for n, t in tensors
        }
    if _PICKLE_STARTS.match(data):
        return "pickle", pickles.load_all(io.BytesIO(data))
    if re.match(
        rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]", data
    ):  # ir_version, then another field of a model
        extra("onnxruntime", "onnx")
        return "ONNX", from_onnx(data)
    return text.parse(data)


def _npy(data: bytes) -> Any:
    file, npy = io.BytesIO(data), np.lib.format
    read_header = (
        npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    )
    shape, fortran, dtype = read_header(file)
    if dtype.hasobject:
        array = pickles.load(file)
        return array.item() if array.shape == () else array
    return np.frombuffer(data, dtype, offset=file.tell()).reshape(
        shape, order="F" if fortran else "C"
    )


def _archive(archive: zipfile.ZipFile) -> tuple[str, Any]:
    names = archive.namelist()
    within(
        sum(member.file_size for member in archive.infolist()),
        MAX_UNPACKED_BYTES,
        "bytes when unpacked",
    )
    if any(
        member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        for member in archive.infolist()
    ):
        raise PolicyFileError("its zip compression is not the usual deflate. Zip it again.")
    if any(
        name.endswith(("/constants.pkl", "archive_format", "serialized_exported_program.json"))
        for name in names
    ):
        raise PolicyFileError(
            "it is TorchScript or a torch.export program, which runs code when loaded. "
            "Save model.state_dict(), or export the model to ONNX."
        )
    if pickled := next((name for name in names if name.endswith("/data.pkl")), None):
        folder = pickled.removesuffix(".pkl")
        with archive.open(pickled) as file:
            return "torch", pickles.load(
                file, lambda key, kind, _: Storage(kind, archive.read(f"{folder}/{key}"))
            )
    if {"config.json", "model.weights.h5"} <= set(names):
        config = json.loads(archive.read("config.json"))
        return "Keras", keras.from_archive(
            extra("h5py", "keras"), config, archive.read("model.weights.h5")
        )
    if {"data", "policy.pth"} <= set(names):
        _, weights = _by_content(archive.read("policy.pth"))
        return "Stable-Baselines3", from_stable_baselines(json.loads(archive.read("data")), weights)
    if names and all(name.endswith(".npy") for name in names):
        return ".npz", {name.removesuffix(".npy"): _npy(archive.read(name)) for name in names}
    advice = (
        "Save the sheet as CSV"
        if "xl/workbook.xml" in names
        else "Unzip it, and name the policy's own file"
    )
    raise PolicyFileError(
        f"it is a zip archive, but not one of a kind that holds a policy. {advice}."
    )

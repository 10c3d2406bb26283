"""No file runs code, reads another file, or exhausts time or memory."""

import io
import os
import pickle
import re
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from table_forms import saved
from test_networks import torch_bytes

from arena.importers import sandbox


class Trap:
    """Unpickling it in the usual way makes a folder."""

    def __reduce__(self):
        return os.mkdir, ("sprung",)


def shared_lists():
    node = [0.0]
    for _ in range(40):
        node = [node, node]
    return pickle.dumps({"X........": node})


def vast_tensor():
    return torch_bytes({"weight": torch.zeros(1).expand(10**6, 10**6)})


def hdf5_dataset(shape, dtype, **options):
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.create_dataset("q", shape, dtype, **options)
    return buffer.getvalue()


def hdf5_external_link():
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file["q"] = h5py.ExternalLink("other.h5", "/")
    return buffer.getvalue()


def bzip2_zip():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("q.npy", bytes(1000))
    return buffer.getvalue()


def lfs_pointer():
    return b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n"


def hashed_keys():
    return pickle.dumps({state * 2654435761: [1.0] * 9 for state in range(50)})


# By name: a function that gives the file's bytes, and a pattern for its refusal.
FILES = {
    "pickle trap": (lambda: pickle.dumps({"q": Trap()}), "Save"),
    "torch trap": (lambda: torch_bytes(Trap()), "Save"),
    "npy trap": (lambda: saved(np.save, {"q": Trap()}), "Save"),
    "shared lists": (shared_lists, "limit|Save"),
    "vast tensor": (vast_tensor, "limit"),
    "vast dataset": (lambda: hdf5_dataset((10**6, 10**6), "f4", chunks=True), "limit"),
    "external link": (hdf5_external_link, "another file"),
    "external data": (lambda: hdf5_dataset((9,), "u1", external="x"), "another file"),
    "bzip2 member": (bzip2_zip, "deflate"),
    "deep JSON": (lambda: b"[" * 100_000, "recursion"),
    "long key": (lambda: pickle.dumps({"x" * 10**5: 1.0}), "limit"),
    "DataFrame": (lambda: pickle.dumps(pd.DataFrame({"a": [1]})), "to_csv"),
    "LFS pointer": (lfs_pointer, "git lfs pull"),
    "cut pickle": (lambda: pickle.dumps({"X........": [0.5] * 9})[:-20], "cut short"),
    "cut JSON": (lambda: b'{"X........": [0.5, ', "JSON breaks"),
    "wrong shape": (lambda: saved(np.save, np.ones((16, 4))), "shape"),
    "hashed keys": (hashed_keys, "hash cannot be undone"),
    "empty": (lambda: b"", "empty"),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_bad_file_gets_one_line_and_changes_nothing(cli, tmp_path, kind):
    make_file, message = FILES[kind]
    (tmp_path / "policy").write_bytes(make_file())
    error = cli.error("register", "mine", "policy")
    assert re.fullmatch(rf"Error: Cannot register policy: .*({message}).*\n", error)
    assert "could not be read" not in error
    assert [path.name for path in tmp_path.iterdir()] == ["policy"]


def test_a_file_that_takes_for_ever_is_stopped(cli, tmp_path, monkeypatch):
    """Hashing a tuple that holds another twice, 60 levels deep, never ends."""
    monkeypatch.setattr(sandbox, "cpu_seconds", lambda size: 1)
    zero = pickle.BININT1 + b"\0"
    nested_key = zero + (pickle.DUP + pickle.TUPLE2) * 60
    table = pickle.EMPTY_DICT + nested_key + zero + pickle.SETITEM
    (tmp_path / "policy").write_bytes(pickle.PROTO + b"\2" + table + pickle.STOP)
    assert "took over 1 seconds" in cli.error("register", "mine", "policy")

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
from test_networks import torch_bytes
from test_tables import saved

from arena.importers import sandbox


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def shared_lists():
    node = [0.0]
    for _ in range(40):
        node = [node, node]
    return pickle.dumps({"X........": node})


def hdf5(fill):
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        fill(file)
    return buffer.getvalue()


def bzip2_zip():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("q.npy", bytes(1000))
    return buffer.getvalue()


FILES = {
    "pickle trap": (lambda: pickle.dumps({"q": Trap()}), "Save"),
    "torch trap": (lambda: torch_bytes(Trap()), "Save"),
    "npy trap": (lambda: saved(np.save, {"q": Trap()}), "Save"),
    "shared lists": (shared_lists, "limit|Save"),
    "vast tensor": (lambda: torch_bytes({"weight": torch.zeros(1).expand(10**6, 10**6)}), "limit"),
    "vast dataset": (
        lambda: hdf5(lambda file: file.create_dataset("q", (10**6, 10**6), "f4", chunks=True)),
        "limit",
    ),
    "external link": (
        lambda: hdf5(lambda file: file.update(q=h5py.ExternalLink("other.h5", "/"))),
        "another file",
    ),
    "external data": (
        lambda: hdf5(lambda file: file.create_dataset("q", (9,), "u1", external="x")),
        "another file",
    ),
    "bzip2 member": (bzip2_zip, "deflate"),
    "deep JSON": (lambda: b"[" * 100_000, "recursion"),
    "long key": (lambda: pickle.dumps({"x" * 10**5: 1.0}), "limit"),
    "DataFrame": (lambda: pickle.dumps(pd.DataFrame({"a": [1]})), "to_csv"),
    "LFS pointer": (
        lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
        "git lfs pull",
    ),
    "cut pickle": (lambda: pickle.dumps({"X........": [0.5] * 9})[:-20], "cut short"),
    "cut JSON": (lambda: b'{"X........": [0.5, ', "JSON breaks"),
    "wrong shape": (lambda: saved(np.save, np.ones((16, 4))), "shape"),
    "hashed keys": (
        lambda: pickle.dumps({n * 2654435761: [1.0] * 9 for n in range(50)}),
        "hash cannot be undone",
    ),
    "empty": (lambda: b"", "empty"),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_bad_file_gets_one_line_and_changes_nothing(cli, tmp_path, kind):
    contents, message = FILES[kind]
    (tmp_path / "policy").write_bytes(contents())
    error = cli.error("register", "mine", "policy")
    assert re.fullmatch(rf"Error: Cannot register policy: .*({message}).*\n", error)
    assert "could not be read" not in error
    assert [path.name for path in tmp_path.iterdir()] == ["policy"]


def test_a_file_that_takes_for_ever_is_stopped(cli, tmp_path, monkeypatch):
    """Hashing a tuple that holds another twice, 60 levels deep, never ends."""
    monkeypatch.setattr(sandbox, "cpu_seconds", lambda size: 1)
    (tmp_path / "policy").write_bytes(b"\x80\x02}K\x00" + b"2\x86" * 60 + b"K\x01s.")
    assert "took over 1 seconds" in cli.error("register", "mine", "policy")

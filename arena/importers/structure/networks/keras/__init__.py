"""Keras files, read without Keras.

`files` is the way in. `models` follows the connections between layers, `layers` and `activations`
turn each into ONNX operators, and `weights` finds their arrays.
"""

from arena.importers.structure.networks.keras.files import from_archive, from_hdf5

__all__ = ["from_archive", "from_hdf5"]

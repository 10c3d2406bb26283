"""Importing the optional libraries that some formats need."""

import importlib
from types import ModuleType

from arena.core.errors import PolicyFileError, missing_extra


def import_extra(module: str, extra: str) -> ModuleType:
    """Import `module`, or refuse the file and name the `extra` of arena that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise PolicyFileError(missing_extra("this format", extra).message) from None

"""Policies from Python objects: data, torch modules and functions, with the user's encoder."""

from arena.importers.live.objects import from_object

__all__ = ["from_object"]

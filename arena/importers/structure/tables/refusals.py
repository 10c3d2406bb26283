"""Saying that part of a file is not a table."""

import reprlib

from arena.core.errors import PolicyFileError

SEE_THE_FORMS = "docs/policy-files.md shows the forms that arena reads."

_REPR = reprlib.Repr()
_REPR.maxtuple = 9
_REPR.maxlist = 9
_REPR.maxdict = 2
_REPR.maxstring = 60
_REPR.maxlevel = 1


class NotATableError(PolicyFileError):
    """This part of a file is not a table. Another part may be."""


def short_repr(value: object) -> str:
    """The repr of `value`, cut to fit in a message."""
    return _REPR.repr(value)

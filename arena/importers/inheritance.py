"""Which of the options stated for a policy's last version carry over to its next."""

from collections.abc import Callable, Iterable

from arena.core.errors import PolicyFileError
from arena.importers.layout import Layout
from arena.importers.meaning.interpretation import Interpretation
from arena.importers.request import Request

# Stands between the shapes of one version, if it has two.
SHAPE_SEPARATOR = " | "
# A table's own content can speak against these.
_CHECKED_OPTIONS = ("marks", "rows", "digits", "seats")
# Stating one of a pair withdraws the other.
_RIVALS = {"ties": "softmax", "softmax": "ties", "marks": "planes", "planes": "marks"}

# Gives a file's interpretations under some options.
Reader = Callable[[Layout], Iterable[Interpretation]]


def reused_options(shape: str, request: Request) -> Layout:
    """The options stated for the last version and not now, if that version had this `shape`."""
    earlier_shapes = str(request.earlier.get("shape", "")).split(SHAPE_SEPARATOR)
    if shape not in earlier_shapes:
        return Layout()
    stated = request.told.options()
    withdrawn = [_RIVALS[name] for name in stated if name in _RIVALS]
    return Layout.of(request.earlier["told"]).without(*stated, *withdrawn)


def misfits(reused: Layout, told: Layout, read: Reader) -> list[str]:
    """The names of the `reused` options that a table's own content does not bear out.

    Args:
        reused: The options that come from the last version.
        told: All the options, stated now or reused.
        read: Reads the table.
    """
    names = [name for name in _CHECKED_OPTIONS if name in reused.options()]
    if not names:
        return []
    unfitting = [
        [name for name in names if not _fits(name, reused, own.layout)]
        for own in if_readable(read, told.without(*names))
    ]
    return min(unfitting, key=len, default=[])


def _fits(name: str, reused: Layout, own: Layout) -> bool:
    if name == "seats" and own.seats == "both":  # it may be kept to one of them on purpose
        return True
    return getattr(own, name) in (None, getattr(reused, name))


def worth_keeping(told: Layout, read: Reader) -> Layout:
    """`told`, without a --seats that only names the one seat for which a table has entries.

    That is no wish to keep a later version, which may have learnt both seats, to this one.
    """
    if told.seats in (None, "both"):
        return told
    unstated = told.without("seats")
    own_seats = {own.layout.seats for own in if_readable(read, unstated)}
    return unstated if own_seats == {told.seats} else told


def if_readable(read: Reader, told: Layout) -> list[Interpretation]:
    """The interpretations under `told`, or none if the file is refused under it."""
    try:
        return list(read(told))
    except PolicyFileError:
        return []

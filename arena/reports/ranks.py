"""Places in an order, which equals share."""

from collections.abc import Hashable, Sequence


def ranks(ordered: Sequence[Hashable]) -> list[int]:
    """The rank of each value of a sequence that is best first, such as 1, 2, 2, 4."""
    firsts: dict[Hashable, int] = {}
    return [firsts.setdefault(value, place) for place, value in enumerate(ordered, 1)]

"""What a file says in words: the custom of its format, and tables named for a mark or a seat."""

import re

from arena.importers.layout import Layout
from arena.importers.meaning.evidence import Hypothesis

_SEAT_WORDS = [{"x", "first", "1"}, {"o", "second", "2"}]
_NUMBERED_PAIRS = [{"1", "-1"}, {"1", "2"}, {"0", "1"}]


def named_for_seats(paths: list[str]) -> bool:
    """Whether `paths` are those of two parts of a file that are named as one for each seat."""
    if len(paths) != 2:
        return False
    seats = {_seat_in_name(path) for path in paths}
    return seats == {0, 1} or set(map(_last_name, paths)) in _NUMBERED_PAIRS


def most_conventional(hypotheses: list[Hypothesis], customary: Layout) -> list[Hypothesis]:
    """Narrow `hypotheses` by each convention that any of them follows.

    `customary` is the layout that is usual in files of this form.
    """

    def has_customary_marks(hypothesis: Hypothesis) -> bool:
        return hypothesis.layout.marks == customary.marks

    def has_customary_actions(hypothesis: Hypothesis) -> bool:
        # The one form that has customary marks also counts its actions from 1.
        return customary.marks is not None and hypothesis.layout.actions == "from-1"

    for follows_convention in (
        has_customary_marks,
        has_customary_actions,
        _tables_are_named_for_their_marks,
        _tables_are_named_for_their_seats,
    ):
        following = list(filter(follows_convention, hypotheses))
        hypotheses = following or hypotheses
    return hypotheses


def _tables_are_named_for_their_marks(hypothesis: Hypothesis) -> bool:
    marks = hypothesis.layout.marks
    assert marks
    _, first_seat_mark, _ = marks.seen_by(0)
    _, _, second_seat_mark = marks.seen_by(1)
    names = [_last_name(path).upper() for path in hypothesis.lineup]
    return names == [first_seat_mark, second_seat_mark]


def _tables_are_named_for_their_seats(hypothesis: Hypothesis) -> bool:
    return [_seat_in_name(path) for path in hypothesis.lineup] == [0, 1]


def _last_name(path: str) -> str:
    return path.rpartition("/")[2]


def _seat_in_name(path: str) -> int | None:
    """The one seat that a name such as q_first, tableX or player2 points to."""
    spaced = re.sub(r"(?<=[a-zQ])(?=[XO]\b)", " ", path).lower()
    words = set()
    for word in re.findall(r"(?:player|agent|p)\W?_?\d|[a-z]+", spaced):
        words.add(word[-1] if word[-1].isdigit() else word)
    seats = [seat for seat, seat_words in enumerate(_SEAT_WORDS) if words & seat_words]
    return seats[0] if len(seats) == 1 else None

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena.policy.selection import ActionSelection

NAN = np.nan
LEGAL = np.array([[False, True, True, True]])


@pytest.mark.parametrize(
    ("rule", "values", "expected"),
    [
        (ActionSelection(), [9, 2, 1, 2], [0, 0.5, 0, 0.5, 0]),
        (ActionSelection(ties="first"), [9, 2, 1, 2], [0, 1, 0, 0, 0]),
        (ActionSelection(ties="last"), [9, 2, 2, 1], [0, 0, 1, 0, 0]),
        (ActionSelection(), [0, -3, -1, -2], [0, 0, 1, 0, 0]),
        (ActionSelection(), [0, -1, NAN, -2], [0, 0, 1, 0, 0]),
        (ActionSelection(missing="skip"), [0, -1, NAN, -2], [0, 1, 0, 0, 0]),
        (ActionSelection(missing="skip"), [5, NAN, NAN, NAN], [0, 1 / 3, 1 / 3, 1 / 3, 0]),
        (ActionSelection(missing=0.5), [0, 0.4, NAN, 0], [0, 0, 1, 0, 0]),
        (ActionSelection(illegal="forfeit"), [2, 2, 1, 1], [0, 0.5, 0, 0, 0.5]),
        (ActionSelection(illegal="random"), [9, 2, 1, 1], [0, 1 / 3, 1 / 3, 1 / 3, 0]),
        (ActionSelection(softmax=2), [9, 0, 2 * np.log(3), -np.inf], [0, 0.25, 0.75, 0, 0]),
        (ActionSelection(values_for="first"), [-9, 2, 1, 3], [0, 0, 1, 0, 0]),
    ],
)
def test_choices_worked_by_hand(rule, values, expected):
    [chances] = rule.probabilities(np.array([values], float), LEGAL, np.array([1]))
    assert chances == pytest.approx(expected)


@given(
    st.lists(st.floats() | st.sampled_from([0, np.inf, -np.inf, NAN]), min_size=4, max_size=4),
    st.builds(
        ActionSelection,
        softmax=st.sampled_from([None, 1e-3, 1]),
        missing=st.sampled_from([0, "skip"]),
        ties=st.sampled_from(["random", "first", "last"]),
    ),
)
def test_any_values_give_a_legal_move(values, rule):
    [chances] = rule.probabilities(np.array([values], float), LEGAL, np.array([0]))
    assert chances[1:4].sum() == pytest.approx(1)
    assert chances[0] == chances[4] == 0

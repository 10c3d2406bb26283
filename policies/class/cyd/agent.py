"""Wins if it can and blocks if it must. It goes by the position alone, so it gets exact figures."""

from lines import completes


def probabilities(observation, legal):
    mine = 1 if len(legal) % 2 else 2
    wins, blocks = (
        [cell for cell in legal if completes(observation, cell, mark)] for mark in (mine, 3 - mine)
    )
    return dict.fromkeys(wins or blocks or legal, 1)

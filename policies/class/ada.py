"""The centre, else a corner, else anything."""

import random


def act(observation, legal):
    for cells in ([4], [0, 2, 6, 8], legal):
        if free := [cell for cell in cells if observation[cell] == 0]:
            return random.choice(free)
    raise AssertionError("a game with no free cell is over")

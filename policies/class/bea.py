"""Has a bug: it takes the centre late in the game, whether or not that is free."""


def act(observation, legal):
    return 4 if len(legal) < 4 else legal[0]

"""Code entrants for tests."""

import textwrap
from pathlib import Path

from support import winner_of

FIRST_FREE = "def act(observation, legal):\n    return legal[0]\n"
RANDOM = "import random\ndef act(observation, legal):\n    return random.choice(legal)\n"


def agent(api, name, source, **options):
    Path(f"{name}.py").write_text(textwrap.dedent(source))
    return api.register(name, f"{name}.py", trust_code=True, **options)


def misbehaving(statement):
    """Plays the first free cell, and does `statement` once the second seat holds the last one."""
    return f"""
        import ctypes, os, sys, time
        def act(observation, legal):
            if observation[8] == 2:
                {statement}
            return legal[0]
    """


def guilty(actions):
    """Whether that agent, as first seat, ever has to move while the second holds the last cell."""
    return 8 in actions[1::2] and winner_of(actions[: actions.index(8) + 1]) is None

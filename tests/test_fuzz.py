"""Each parser gives a result or a clear refusal for any text, in bounded time and memory.

`make stress` tries many more examples.
"""

import json
import operator
import os
import resource
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arena import ArenaError
from arena.envs.grid_world import GridWorld
from arena.envs.registry import make
from arena.importers.layout import Layout
from arena.importers.options import CODE_OPTIONS, FILE_OPTIONS
from arena.importers.read import from_files
from arena.importers.request import Request
from arena.play.openings import read_lines

fuzz = settings(max_examples=int(os.environ.get("ARENA_TEST_EXAMPLES", "50")))

SMALL_NUMBERS = ["0", "1", "2", "-1", "7", "9", "64", "1.5"]
AWKWARD_NUMBERS = ["1e999", "nan", "inf", "9" * 30, "9" * 5000, "²", "٣", "1_0", ""]


def text_of(words, max_words=14):
    """Text made mostly of a parser's own `words`, sometimes repeated many times over."""
    word_or_number = st.sampled_from([*words, *SMALL_NUMBERS, *AWKWARD_NUMBERS])
    piece = word_or_number | st.sampled_from(words) | st.text(max_size=2)
    text = st.lists(piece, max_size=max_words).map("".join)
    repeated_text = st.builds(operator.mul, text, st.sampled_from([3, 9, 2000]))
    return text | repeated_text


def address_space_in_use():
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    return pages * resource.getpagesize()


@contextmanager
def refusal_at_worst():
    """Allow an `ArenaError`, but no other, nor over 5 seconds or 1 GiB."""

    def too_slow(*_):
        pytest.fail("It took over five seconds of processor time.")

    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (address_space_in_use() + 2**30, hard_limit))
    signal.signal(signal.SIGVTALRM, too_slow)
    signal.setitimer(signal.ITIMER_VIRTUAL, 5)
    try:
        with suppress(ArenaError):
            yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        resource.setrlimit(resource.RLIMIT_AS, (soft_limit, hard_limit))


KEY_CHARACTERS = "()[]{},'\" xXoO-_.:|\n"
KEY_WORDS = ["0, ", "1, ", "000", "120", "None", "np.int64(", "array(["]


@fuzz
@given(keys=st.lists(text_of([*KEY_CHARACTERS, *KEY_WORDS]), max_size=3))
def test_keys(keys):
    if len(keys) % 2:  # beside a good key, with a value for each action
        table = {"0" * 9: [0.5] * 9, **dict.fromkeys(keys, [1.0] * 9)}
    else:
        table = dict.fromkeys(keys, 1)
    with refusal_at_worst():
        from_files([json.dumps(table).encode()], Request(None, Layout()))


LAYOUT_WORDS = ["empty=", "own=", "other=", "first", "second", "relu", "skip"]
TOML_WORDS = [*',="[]{} \n', "1979-05-27", "true"]


@fuzz
@given(
    name=st.sampled_from([*FILE_OPTIONS, *CODE_OPTIONS, "a.b", "[marks]\nown"]),
    value=text_of(LAYOUT_WORDS + TOML_WORDS),
    quoted=st.booleans(),
)
def test_layouts(name, value, quoted):
    if quoted:
        value = json.dumps(value)
    with refusal_at_worst():
        layout = Layout.from_toml(f"{name} = {value}", "layout.toml")
        assert Layout.of(layout.options()) == layout


@fuzz
@given(text=text_of([*"SGHF./\n ,;sg", "S.", ".G", "..", "/.."]))
def test_maps(text):
    with refusal_at_worst():
        env = make(GridWorld(map=text).spec)
        assert env.atlas().tiles.count("S") == 1


@fuzz
@given(
    text=text_of([*"123456789,\n #", "up", "X", "O", ".", "/"]),
    spec=st.sampled_from(["tic-tac-toe", "connect-four"]),
)
def test_openings(text, spec):
    env = make(spec)
    with refusal_at_worst():
        for line in read_lines(text, env):
            assert len(line) < env.step_limit


@fuzz
@given(
    text=text_of([*"123456789, XO./", "up", "down", "rerack", "16"]),
    spec=st.sampled_from(["tic-tac-toe", "cup-pong", "grid-world"]),
)
def test_positions(text, spec):
    env = make(spec)
    with refusal_at_worst():
        assert env.legal(env.position(text)).any()


ENV_NAMES = ["tic-tac-toe", "connect-four:", "grid-world:", "cup-pong:", "gymnasium:", "openspiel:"]
ENV_SETTINGS = ["width=", "height=", "size=", "holes=", "seed=", "map=", "radius="]


@fuzz
@given(
    name=st.sampled_from([*ENV_NAMES, ""]),
    rest=text_of([*ENV_SETTINGS, *",=:", "Taxi-v4", "nim"], max_words=6),
)
def test_environment_settings(name, rest):
    with refusal_at_worst():
        env = make(name + rest)
        assert make(env.spec) is env

"""Our parsers give a result or a clear refusal for any text, in bounded time and memory. `make stress` tries more."""

import json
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

from support import TTT

fuzz = settings(max_examples=int(os.environ.get("ARENA_TEST_EXAMPLES", "50")))
NUMBERS = [
    "0",
    "1",
    "2",
    "-1",
    "7",
    "9",
    "64",
    "1.5",
    "1e999",
    "nan",
    "inf",
    "9" * 30,
    "9" * 5000,
    "²",
    "٣",
    "1_0",
    "",
]


def soup(*words, most=14):
    """Text made mostly of a parser's own words, sometimes repeated many times over."""
    word = st.sampled_from([*words, *NUMBERS]) | st.sampled_from(words) | st.text(max_size=2)
    text = st.lists(word, max_size=most).map("".join)
    return text | st.builds(str.__mul__, text, st.sampled_from([3, 9, 2000]))


@contextmanager
def refusal_at_worst():
    def too_slow(*_):
        pytest.fail("It took over five seconds of processor time.")

    used, limits = (
        int(Path("/proc/self/statm").read_text().split()[0]) * 4096,
        resource.getrlimit(resource.RLIMIT_AS),
    )
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**30, limits[1]))
    signal.signal(signal.SIGVTALRM, too_slow)
    signal.setitimer(signal.ITIMER_VIRTUAL, 5)
    try:
        with suppress(ArenaError):
            yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        resource.setrlimit(resource.RLIMIT_AS, limits)


@fuzz
@given(
    st.lists(
        soup(
            *"()[]{},'\" xXoO-_.:|",
            "0, ",
            "1, ",
            "000",
            "120",
            "None",
            "np.int64(",
            "array([",
            "\n",
        ),
        max_size=3,
    )
)
def test_keys(keys):
    table = {"0" * 9: [0.5] * 9, **dict.fromkeys(keys, [1.0] * 9)}
    with refusal_at_worst():
        from_files(
            [json.dumps(table if len(keys) % 2 else dict.fromkeys(keys, 1)).encode()],
            Request(None, Layout()),
        )


@fuzz
@given(
    st.sampled_from([*FILE_OPTIONS, *CODE_OPTIONS, "a.b", "[marks]\nown"]),
    soup(
        "empty=",
        "own=",
        "other=",
        "first",
        "second",
        "relu",
        "skip",
        *',="[]{} \n',
        "1979-05-27",
        "true",
    ),
    st.booleans(),
)
def test_layouts(name, value, quoted):
    with refusal_at_worst():
        layout = Layout.from_toml(
            f"{name} = {json.dumps(value) if quoted else value}", "layout.toml"
        )
        assert Layout.of(layout.options()) == layout


@fuzz
@given(soup(*"SGHF./\n ,;sg", "S.", ".G", "..", "/.."))
def test_maps(text):
    with refusal_at_worst():
        assert make(GridWorld(map=text).spec).atlas().tiles.count("S") == 1


@fuzz
@given(
    soup(*"123456789,\n #", "up", "X", "O", ".", "/"),
    st.sampled_from(["tic-tac-toe", "connect-four"]),
)
def test_openings(text, spec):
    with refusal_at_worst():
        assert all(len(line) < make(spec).step_limit for line in read_lines(text, make(spec)))


@fuzz
@given(
    soup(*"123456789, XO./", "up", "down", "rerack", "16"),
    st.sampled_from([TTT.spec, "cup-pong", "grid-world"]),
)
def test_positions(text, spec):
    with refusal_at_worst():
        assert make(spec).legal(make(spec).position(text)).any()


@fuzz
@given(
    st.sampled_from(
        ["tic-tac-toe", "connect-four:", "grid-world:", "cup-pong:", "gymnasium:", "openspiel:", ""]
    ),
    soup(
        "width=",
        "height=",
        "size=",
        "holes=",
        "seed=",
        "map=",
        "radius=",
        *",=:",
        "Taxi-v4",
        "nim",
        most=6,
    ),
)
def test_environment_settings(name, rest):
    with refusal_at_worst():
        env = make(name + rest)
        assert make(env.spec) is env

"""Keeping connections and their locks out of a forked child.

A child that used its parent's connection to a server would take the parent's replies. One that
inherited a SQLite transaction would wait for it forever, or roll it back under the parent.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakSet

from sqlalchemy import Engine

_engines: WeakSet[Engine] = WeakSet()
_changed = threading.Condition()
_busy: set[int] = set()  # the threads that are using a SQLite file
_forking: set[int] = set()  # the threads that wait for those


def reconnect_in_children(engine: Engine) -> None:
    """Have each forked child open its own connections for `engine`."""
    _engines.add(engine)


@contextmanager
def postponed() -> Iterator[None]:
    """Make other threads' forks wait until the block ends."""
    thread = threading.get_ident()
    if thread in _busy:
        yield
        return
    try:
        with _changed:
            _changed.wait_for(lambda: not _forking)
            _busy.add(thread)
        yield
    finally:
        with _changed:
            _busy.discard(thread)
            _changed.notify_all()


def _before_fork() -> None:
    thread = threading.get_ident()
    with _changed:
        _forking.add(thread)
        _changed.wait_for(lambda: _busy <= {thread})


def _after_fork_in_parent() -> None:
    with _changed:
        _forking.discard(threading.get_ident())
        _changed.notify_all()


def _after_fork_in_child() -> None:
    global _changed
    _changed = threading.Condition()  # a thread that the child lacks may have held it
    _forking.clear()
    for engine in _engines:
        engine.dispose(close=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )

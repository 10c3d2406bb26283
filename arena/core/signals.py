"""Stopping tidily on SIGTERM and SIGHUP. That is for arena's own programs, never for a caller's."""

import signal
import time
from collections.abc import Callable

_TIDYING_SECONDS = 5

_received: int | None = None


def _interrupt() -> None:
    raise KeyboardInterrupt


def on_termination(stop: Callable[[], None] = _interrupt) -> None:
    """Have SIGTERM and SIGHUP call `stop`, which by default acts as Ctrl-C does.

    A signal that is ignored, as SIGHUP is under nohup, stays so.
    """
    tidying_until = 0.0

    def handle(number: int, _frame: object) -> None:
        global _received
        nonlocal tidying_until
        # A closing terminal and `timeout` both signal twice, which must not cut the tidying short.
        if time.monotonic() < tidying_until:
            return
        tidying_until = time.monotonic() + _TIDYING_SECONDS
        _received = number
        stop()

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handle)


def exit_if_terminated() -> None:
    """Exit with a shell's status for the signal that came, if one did."""
    if _received is not None:
        raise SystemExit(128 + _received)

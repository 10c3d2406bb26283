"""Saying how long a tournament will take, if that is long."""

import time
from collections.abc import Callable

_LONG_SECONDS = 60
_WATCHED_SECONDS = 5  # of play, before its speed is taken to show anything


class Forecast:
    """Tells `note` of any wait over a minute, and again only if it turns out twice as long."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note
        self._began = time.monotonic()
        self._told_seconds = 0.0

    def expect(self, seconds: float) -> None:
        """The work that is left should take this long."""
        elapsed = time.monotonic() - self._began
        if seconds > _LONG_SECONDS and elapsed + seconds > 2 * self._told_seconds:
            self._told_seconds = elapsed + seconds
            self._note(
                f"The games left will take about {_duration(seconds)}. They are stored as they "
                "finish, so you can stop and go on later."
            )

    def observe(self, done: int, total: int) -> None:
        """This much of the work has been done so far."""
        elapsed = time.monotonic() - self._began
        if done and elapsed > _WATCHED_SECONDS:
            self.expect(elapsed * (total - done) / done)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{round(seconds, -1):.0f} seconds"
    if seconds < 100 * 60:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:,.0f} hours"

"""A tournament's status, which every process reads from the database.

Whoever plays a tournament holds a lease on it. That shows it as running, keeps servers from taking
it off the queue, and carries a request to stop.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from sqlalchemy import Connection

from arena.core.errors import ArenaError
from arena.core.progress import Progress
from arena.store import leases, tournaments
from arena.store.database import Database
from arena.store.tournaments import Tournament

_FIRST_SECONDS = 0.5  # a tournament that is over by then pays for no lease
_POLL_SECONDS = 0.25
_RENEW_SECONDS = 2.0
_RELEASE_SECONDS = 2.0  # if the database is locked for longer, the lease is left to expire
_CANCEL_SECONDS = leases.SECONDS + 1

# Set in a process that plays for a server, which holds the lease on its behalf.
leased_by_server = ContextVar("leased_by_server", default=False)


class Lease:
    """One player's hold on a tournament.

    Attributes:
        tournament: The tournament's number.
        stop_reason: Why the player has been asked to stop, if it has.
    """

    def __init__(self, db: Database, tournament: int) -> None:
        self.tournament = tournament
        self.stop_reason: str | None = None
        self._db = db
        self._token = leases.new_token()
        self._renewed_at: float | None = None
        self._released = threading.Event()

    @classmethod
    def from_queue(cls, db: Database) -> "Lease | None":
        """A lease on the oldest queued tournament that nobody is playing, if there is one."""
        with db.read() as connection:
            if not tournaments.queued(connection, unplayed=True):
                return None
        # Writers take turns, so only one server finds it unplayed.
        with db.write() as connection:
            waiting = tournaments.queued(connection, unplayed=True)
            if not waiting:
                return None
            lease = cls(db, waiting[0])
            leases.ask_to_stop(connection, lease.tournament, "taken over by the service")
            lease._store(connection)
        lease._renewed_at = time.monotonic()
        return lease

    @contextmanager
    def kept(self, on_stop: Callable[[], object] = lambda: None) -> Iterator[None]:
        """Keep the lease alive from a thread, which calls `on_stop` if the player is to stop."""
        thread = threading.Thread(target=self._keep, args=[on_stop], daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._released.set()
            thread.join(_RELEASE_SECONDS)

    def leave_queue(self, error: str | None) -> None:
        """Take the tournament off the queue, with any `error`, unless it is no longer ours."""
        with self._db.write() as connection:
            if leases.stop_reason(connection, self._token) is None:
                state = "failed" if error else None
                tournaments.set_state(connection, self.tournament, state, error)

    def _keep(self, on_stop: Callable[[], object]) -> None:
        # Trouble with the database is for the player to report, when it next saves its games.
        pause = _FIRST_SECONDS
        while not self._released.wait(pause):
            pause = _POLL_SECONDS
            with suppress(ArenaError):
                self._renew()
                with self._db.read() as connection:
                    self.stop_reason = leases.stop_reason(connection, self._token)
            if self.stop_reason:
                on_stop()
        if self._renewed_at is not None:
            with suppress(ArenaError), self._db.write() as connection:
                leases.remove(connection, self._token)

    def _renew(self) -> None:
        if self._renewed_at is not None and time.monotonic() - self._renewed_at < _RENEW_SECONDS:
            return
        with self._db.write() as connection:
            if self._renewed_at is None:
                self._store(connection)
            else:
                leases.renew(connection, self._token)
        self._renewed_at = time.monotonic()

    def _store(self, connection: Connection) -> None:
        """Store the lease. An earlier cancellation or failure is then out of date."""
        if tournaments.find(connection, self.tournament).state != "queued":
            tournaments.set_state(connection, self.tournament, None)
        leases.add(connection, self._token, self.tournament)


@contextmanager
def running(db: Database, tournament: Tournament, progress: Progress) -> Iterator[Progress]:
    """Show a tournament as running. Gives a `progress` that raises once it has been cancelled."""
    if leased_by_server.get():
        yield progress
        return
    lease = Lease(db, tournament.id)

    def progress_unless_stopped(label: str, done: int, total: int) -> None:
        if lease.stop_reason:
            raise ArenaError(
                f"Tournament {tournament} was {lease.stop_reason}. Its stored games are kept, and "
                f"`arena resume {tournament.id}` plays the rest."
            )
        progress(label, done, total)

    with lease.kept():
        yield progress_unless_stopped


def cancel(db: Database, tournament: int) -> None:
    """Take a tournament off the queue, ask its players to stop, and wait a while until they have.

    One that takes longer keeps the tournament running until it does stop.
    """
    with db.write() as connection:
        is_queued = tournament in tournaments.queued(connection)
        if is_queued or tournaments.is_running(connection, tournament):
            tournaments.set_state(connection, tournament, "cancelled")
        leases.ask_to_stop(connection, tournament, "cancelled in the service")
    deadline = time.monotonic() + _CANCEL_SECONDS
    while time.monotonic() < deadline:
        with db.read() as connection:
            if not tournaments.is_running(connection, tournament):
                return
        time.sleep(0.05)

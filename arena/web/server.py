"""uvicorn, made to keep serving however many connections are left idle.

Its own settings do not do that. `timeout_keep_alive` starts only after a response and ends with any
byte, and `limit_concurrency` keeps the idle connections and refuses everyone else.
"""

import asyncio
import resource
import socket
from typing import ClassVar

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from arena.core import signals

MAX_CONNECTIONS = 500
REQUEST_SECONDS = 10
_ACCEPTED_AT_ONCE = 8
_BACKLOG = 2048


def _connection_limit() -> int:
    """Half of the files that the process may open are left for other uses."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if files == resource.RLIM_INFINITY:
        return MAX_CONNECTIONS
    return min(MAX_CONNECTIONS, files // 2)


class _Connection(H11Protocol):
    """A connection that is closed if no request comes in time, or to make room for a new one."""

    # All that are open, in the order in which they began to wait for their latest request.
    _deadlines: ClassVar[dict["_Connection", asyncio.TimerHandle]] = {}

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_request()
        if len(self._deadlines) > _connection_limit():
            # If all the others are busy, that is this one.
            longest_idle = next(one for one in self._deadlines if one._is_idle())
            longest_idle._forget()
            longest_idle.transport.abort()

    def on_response_complete(self) -> None:
        if self in self._deadlines:
            self._await_request()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._forget()
        super().connection_lost(exc)

    def _has_request(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _is_idle(self) -> bool:
        """Whether the client has yet to send a request, or is not reading its answer."""
        return not self._has_request() or self.flow.write_paused

    def _await_request(self) -> None:
        self._forget()
        self._deadlines[self] = self.loop.call_later(REQUEST_SECONDS, self._time_out)

    def _time_out(self) -> None:
        if not self._has_request():
            self.transport.close()

    def _forget(self) -> None:
        deadline = self._deadlines.pop(self, None)
        if deadline:
            deadline.cancel()


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # asyncio takes `backlog` both for how many connections it accepts before any can be closed,
        # which must be few, and for how many may queue in the kernel.
        for listener in sockets or []:
            listener.listen(_BACKLOG)

    def stop(self) -> None:
        self.should_exit = True


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Serve `app` until Ctrl-C, SIGTERM or SIGHUP."""
    config = uvicorn.Config(
        app,
        loop="asyncio",
        http=_Connection,
        ws="none",
        backlog=_ACCEPTED_AT_ONCE,
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    server = _Server(config)
    signals.on_termination(server.stop)
    server.run([listener])

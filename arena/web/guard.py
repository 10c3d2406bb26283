"""Who may ask: every request's host, origin and token are checked before anything else reads it."""

import ipaddress
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from arena.core.errors import require
from arena.core.files import replacing
from arena.importers.limits import MAX_FILE_BYTES

SPEC = "/api/openapi.json"
MAX_BODY = 1 << 20
MAX_UPLOAD = MAX_FILE_BYTES + MAX_BODY
TOO_LARGE = f"The request is too large. A file takes up to {MAX_FILE_BYTES >> 20} MB, and anything else 1 MB."
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class Tokens(NamedTuple):
    full: str
    read_only: str

    @classmethod
    def kept_in(cls, file: Path, renew: bool) -> "Tokens":
        """In a file that only its owner can read, so that links outlive a restart."""
        if renew or not file.exists():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(file, overwrite=True, spare=None) as scratch:
                scratch.touch(0o600)
                scratch.write_text(f"{secrets.token_urlsafe(32)}\n{secrets.token_urlsafe(32)}\n")
        tokens = file.read_text().split()
        require(
            len(tokens) == 2, f"{file} should hold two tokens. Make new ones with --new-tokens."
        )
        return cls(*tokens)


@dataclass(frozen=True)
class Guard:
    """`hosts` are names that it may be reached by, beyond localhost.

    If it is `exposed` to a network, any bare address will do, since only a name can be rebound.
    """

    app: ASGIApp
    tokens: Tokens
    hosts: Collection[str]
    exposed: bool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)
        access = self._access(headers.get("authorization", ""))

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    _HEADERS | ({"Arena-Access": access} if access else {})
                )
            await send(message)

        if refusal := self._refusal(scope, headers, access):
            challenge = {"WWW-Authenticate": "Bearer"} if refusal[0] == 401 else None
            return await JSONResponse({"detail": refusal[1]}, refusal[0], challenge)(
                scope, receive, with_headers
            )
        return await self.app(scope, receive, with_headers)

    def _access(self, authorization: str) -> str | None:
        scheme, _, token = authorization.partition(" ")
        for access, known in zip(("full", "read-only"), self.tokens, strict=True):
            if scheme.lower() == "bearer" and secrets.compare_digest(
                token.encode(), known.encode()
            ):
                return access
        return None

    def _refusal(
        self, scope: Scope, headers: Headers, access: str | None
    ) -> tuple[int, str] | None:
        host, origin, reading = (
            headers.get("host", ""),
            headers.get("origin"),
            scope.get("method") in ("GET", "HEAD"),
        )
        if (name := host_name(f"//{host}")) not in ("localhost", *self.hosts) and not self._is_ours(
            name
        ):
            return (
                400,
                "The service does not answer to that host name. Start it with --allow-host NAME.",
            )
        if (
            origin is not None
            and origin.partition("://")[2] != host
            and host_name(origin) not in self.hosts
        ):
            return 403, "The request comes from another site's page, which is not allowed."
        if reading and (scope["path"] in ("/", SPEC) or scope["path"].startswith("/static/")):
            return None
        if access is None:
            return (
                401,
                "That needs a token. Send `Authorization: Bearer TOKEN`, with one that `arena serve` printed.",
            )
        if not reading and access != "full":
            return 403, "This token is read-only. Ask for the full one."
        size, most = (
            headers.get("content-length", ""),
            MAX_UPLOAD if scope["path"] == "/api/policies" else MAX_BODY,
        )
        return (413, TOO_LARGE) if size.isdecimal() and int(size) > most else None

    def _is_ours(self, name: str) -> bool:
        try:
            return ipaddress.ip_address(name).is_loopback or self.exposed
        except ValueError:
            return False


def host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""

"""Messages as a user of the HTTP API reads them."""

from arena.core.messages import for_http

_ROUTES = {
    "envs": "GET /api/envs",
    "history": "GET /api/history",
    "policies": "GET /api/policies",
    "register": "POST /api/policies",
    "resume": "POST /api/tournaments/{}/resume",
    "run": "POST /api/tournaments",
    "tournaments": "GET /api/tournaments",
}


def worded(message: str) -> str:
    return for_http(message, _ROUTES)

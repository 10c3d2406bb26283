"""The service on a large database beside a small one, and under many readers."""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

import httpx
from harness import Row, seconds
from tournaments import round_robin_of_four

PAGES = {
    "the matrix": "/pages/tournament?tournament=1",
    "the leaderboard": "/pages/",
    "a page of games": "/pages/games?match=6&offset=5000",
}


@contextmanager
def serving(db):
    """Run `arena serve`. Gives the settings of a client for it, and its process's id."""
    command = [sys.executable, "-m", "arena", "--db", db, "serve", "--port", "0"]
    environment = {**os.environ, "XDG_CONFIG_HOME": str(db.parent)}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=environment
    ) as server:
        link = server.stdout.readline().split()[1]
        address, token = link.split("/#token=")
        headers = {"Authorization": f"Bearer {token}"}
        try:
            yield {"base_url": address, "headers": headers, "timeout": 120}, server.pid
        finally:
            server.terminate()


def fetch(client, path):
    client.get(path).raise_for_status()


async def readers(settings, duration):
    """The status of every request that 50 readers make in `duration` seconds."""
    deadline = time.monotonic() + duration
    statuses = []

    async def read(path):
        async with httpx.AsyncClient(**settings, verify=False) as client:
            while time.monotonic() <= deadline:
                response = await client.get(path)
                statuses.append(response.status_code)

    paths = [*PAGES.values(), "/api/matrix", "/api/games"] * 10
    await asyncio.gather(*map(read, paths))
    return statuses


def page_times(client):
    return {name: seconds(partial(fetch, client, path), repeats=51) for name, path in PAGES.items()}


def under_load(client, settings):
    """A note of how many readers fare while a tournament is being stored."""
    client.post("/api/tournaments", json={"policies": ["p0", "p1"], "games": 25_000_000, "seed": 1})
    statuses = asyncio.run(readers(settings, duration=8))
    written = client.get("/api/tournaments/2").json()["games"]
    errors = sum(status != 200 for status in statuses)
    return (
        f"50 readers: {errors} errors in {len(statuses):,} requests "
        f"while {written:,} games were stored"
    )


def pages(folder):
    _, db = round_robin_of_four(folder, 10_000)
    with serving(db) as (settings, _), httpx.Client(**settings) as client:
        small = page_times(client)
    _, db = round_robin_of_four(folder, 625_000)
    with serving(db) as (settings, _), httpx.Client(**settings) as client:
        large = page_times(client)
        load_note = under_load(client, settings)
    for name in PAGES:
        job = f"Over HTTP, {name} on 10,000,000 games"
        note = load_note if name == "a page of games" else ""
        yield Row(job, large[name], "itself on 160,000", small[name], target=0.5, note=note)

"""The service on a large database beside a small one, and under many readers."""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
from harness import Row, seconds
from tournaments import four

PAGES = {
    "the matrix": "/pages/tournament?tournament=1",
    "the leaderboard": "/pages/",
    "a page of games": "/pages/games?match=6&offset=5000",
}


@contextmanager
def serving(db):
    command = [sys.executable, "-m", "arena", "--db", db, "serve", "--port", "0"]
    environment = {**os.environ, "XDG_CONFIG_HOME": str(db.parent)}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=environment
    ) as on:
        address, token = on.stdout.readline().split()[1].split("/#token=")
        try:
            yield (
                {
                    "base_url": address,
                    "headers": {"Authorization": f"Bearer {token}"},
                    "timeout": 120,
                },
                on.pid,
            )
        finally:
            on.terminate()


async def readers(settings, until):
    async def read(path):
        statuses = []
        async with httpx.AsyncClient(**settings, verify=False) as client:
            while not until():
                statuses.append((await client.get(path)).status_code)
        return statuses

    paths = [*PAGES.values(), "/api/matrix", "/api/games"] * 10
    return [status for statuses in await asyncio.gather(*map(read, paths)) for status in statuses]


def pages(folder):
    times = []
    for games in (10_000, 625_000):
        with serving(four(folder, games)[2]) as (settings, _), httpx.Client(**settings) as client:
            times.append(
                [
                    seconds(lambda p=p: client.get(p).raise_for_status(), repeats=51)
                    for p in PAGES.values()
                ]
            )
            if games == 625_000:
                client.post(
                    "/api/tournaments",
                    json={"policies": ["p0", "p1"], "games": 25_000_000, "seed": 1},
                )
                stop = time.monotonic() + 8
                statuses = asyncio.run(readers(settings, lambda stop=stop: time.monotonic() > stop))
                written = client.get("/api/tournaments/2").json()["games"]
    errors = sum(status != 200 for status in statuses)
    notes = [
        "",
        "",
        f"50 readers: {errors} errors in {len(statuses):,} requests while {written:,} games were stored",
    ]
    for name, small, large, note in zip(PAGES, *times, notes, strict=True):
        yield Row(
            f"Over HTTP, {name} on 10,000,000 games", large, "itself on 160,000", small, 0.5, note
        )

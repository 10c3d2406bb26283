"""Requests to the service in the test's own process, where its environments are known."""

import asyncio
from contextlib import closing

import httpx

from arena.api.service import Service
from arena.web.app import application


def request(db, method, path, **options):
    async def send(app):
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await client.request(method, path, **options)

    with closing(Service(str(db))) as service:
        return asyncio.run(send(application(service, str(db))))

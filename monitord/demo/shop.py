"""A small web shop and its customers, as a process of its own: `python -m monitord.demo.shop ACCESS_LOG`.

Each line on standard input names the fault to have from then on, and the end of that input ends the shop, so
that it cannot outlive whoever started it.
"""

import asyncio
import contextlib
import json
import random
import socket
import sys
import time
from pathlib import Path
from typing import TextIO

import aiohttp
from aiohttp import web

_REQUESTS_PER_SECOND = 120
_QUERY_S = 0.03
_MOST_LOG_BYTES = 16 * 2**20


class Shop:
    def __init__(self, access_log: TextIO) -> None:
        self.fault = ""
        self._access_log = access_log
        self._connections = asyncio.Semaphore(64)

    async def checkout(self, _: web.Request) -> web.Response:
        started = time.monotonic()
        async with self._connections:
            slowdown = 8 if self.fault == "slow" else 1
            await asyncio.sleep(slowdown * _QUERY_S * random.lognormvariate(0, 0.25))
        failed = self.fault == "errors" and random.random() < 0.35
        reply = web.Response(status=500 if failed else 200, text="Sorry." if failed else "Thank you.")
        if self._access_log.tell() > _MOST_LOG_BYTES:
            self._access_log.truncate(self._access_log.seek(0))
        entry = {"status": reply.status, "request_time": round(time.monotonic() - started, 4)}
        print(
            json.dumps(entry | {"body_bytes_sent": reply.content_length}), file=self._access_log, flush=True
        )
        return reply

    async def customers(self, url: str) -> None:
        """They arrive at their own pace, however slowly they are served."""

        async def visit(session: aiohttp.ClientSession) -> None:
            with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                async with session.get(url) as reply:
                    await reply.read()

        async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as visits:
            due = time.monotonic()
            while True:
                due = max(due, time.monotonic() - 1) + random.uniform(0.5, 1.5) / _REQUESTS_PER_SECOND
                await asyncio.sleep(due - time.monotonic())
                if self.fault != "unreachable":
                    visits.create_task(visit(session))


async def main(access_log: TextIO) -> None:
    shop, app = Shop(access_log), web.Application()
    app.router.add_get("/checkout", shop.checkout)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0))
    await web.SockSite(runner, listener).start()
    load = asyncio.create_task(shop.customers(f"http://127.0.0.1:{listener.getsockname()[1]}/checkout"))
    await asyncio.sleep(0.5)
    print("open", flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        shop.fault = line.strip()
    load.cancel()
    await asyncio.wait([load])
    await runner.cleanup()


if __name__ == "__main__":
    with Path(sys.argv[1]).open("a", encoding="utf-8") as file:
        asyncio.run(main(file))

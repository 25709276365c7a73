"""The upstream of every benchmark: a loopback server that returns what is posted, after 500 ms under /slow."""

import asyncio
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web

from toolcrib.stack.background import free_port

SLOW_SECONDS = 0.5


async def _echo(request: web.BaseRequest) -> web.Response:
    body = await request.content.read()
    if request.path == "/slow":
        await asyncio.sleep(SLOW_SECONDS)
    return web.Response(body=body, content_type="application/json")


async def _serve(port: int) -> None:
    loop = asyncio.get_running_loop()
    await loop.create_server(web.Server(_echo, access_log=None), "127.0.0.1", port, backlog=1024)
    print(flush=True)
    await loop.run_in_executor(None, sys.stdin.read)


@contextmanager
def serving() -> Iterator[str]:
    port = free_port()
    with subprocess.Popen(
        [sys.executable, "-m", __name__, str(port)], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:
        assert server.stdout is not None
        server.stdout.readline()
        yield f"http://127.0.0.1:{port}"


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))

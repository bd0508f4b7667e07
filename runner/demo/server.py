"""The analyst behind HTTP, so that a demo run takes the same path as a real one."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

import anyio
from aiohttp import web
from pydantic import BaseModel, ValidationError

from runner.core import jsonio
from runner.core.suite import Turn
from runner.demo.analyst import DemoAnalyst


class DemoRequest(BaseModel):
    question: str
    history: tuple[Turn, ...] = ()


@asynccontextmanager
async def listening(warehouse: Path, *, buggy: bool) -> AsyncIterator[str]:
    uri = f"{warehouse.as_uri()}?mode=ro"
    threads = anyio.CapacityLimiter(2)  # its own, so that a load run on the demo cannot starve the runner's

    def answer(request: DemoRequest) -> bytes:
        earlier = [turn.content for turn in request.history if turn.role == "user"]
        with closing(sqlite3.connect(uri, uri=True)) as db:
            db.row_factory = sqlite3.Row
            return jsonio.dumps(DemoAnalyst(db, buggy=buggy).reply(request.question, earlier))

    async def ask(http: web.Request) -> web.Response:
        try:
            request = DemoRequest.model_validate_json(await http.read())
        except ValidationError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        body = await anyio.to_thread.run_sync(answer, request, limiter=threads)
        return web.Response(body=body, content_type="application/json")

    app = web.Application()
    app.router.add_post("/ask", ask)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/ask"
    finally:
        with anyio.CancelScope(shield=True):
            await runner.cleanup()

"""A scheduler with a few jobs, and the admin app served on loopback in each framework."""

import asyncio
import socket
from contextlib import asynccontextmanager

import httpx
import uvicorn
from aiohttp import web
from aiohttp.test_utils import TestServer
from starlette.applications import Starlette
from starlette.routing import Mount

from asyncsched import Context, Cron, Once, Scheduler
from asyncsched.admin import create_app, mount_aiohttp
from asyncsched.events import RunFailed

FAR = Cron("0 0 6 1 1 ? 2090")
PREFIX = "/ops/jobs"
PAGES = ["", "schedule?id=nightly", "timeline", "runs", "nodes"]
MARKUP = "<img src=x onerror=alert(1)>\"'{{7*7}}{0}</pre>"
AWKWARD_IDS = ["a/b/c", "отчёт/日報 🙂", "x/run", "a//b/", "/a", "a/../b", "50%2F?#&=+ ;", "-"]


def allow(request):
    return True


def client_of(scheduler):
    transport = httpx.ASGITransport(create_app(scheduler, authorize=allow))
    return httpx.AsyncClient(transport=transport, base_url="http://localhost")


def make_scheduler(store="memory://"):
    scheduler = Scheduler(store, timezone="Europe/Berlin", shutdown_timeout=0)

    @scheduler.job(FAR, title="Nightly report")
    async def nightly():
        return {"sent": 3}

    @scheduler.job()
    async def work(ctx: Context):
        ctx.state.update(ctx.data)
        return dict(ctx.data)

    @scheduler.job()
    async def fail_once(ctx: Context):
        if ctx.attempt == 1:
            raise RuntimeError(ctx.data.get("message", "no luck"))

    @scheduler.job()
    async def hang():
        await asyncio.Event().wait()

    return scheduler


@asynccontextmanager
async def scheduler_with_orphan(store):
    """The schedule "retired" was declared by the deploy before."""
    old = Scheduler(store)
    old.job(FAR, name="retired")(lambda: None)
    async with old:
        pass
    async with make_scheduler(store) as scheduler:
        yield scheduler


async def failed_one_off(scheduler, id="once", **options):
    async with scheduler.events(RunFailed) as failures:
        await scheduler.schedule("fail_once", Once(), id=id, **options)
        await anext(failures)
    return (await scheduler.list_runs(schedule_id=id))[0]


@asynccontextmanager
async def serve_asgi(app):
    """Yields the origin. The socket listens already, so requests wait for the server to start."""
    # After a stall, the default would close an idle connection just as a client uses it again.
    config = uvicorn.Config(app, log_config=None, ws="none", lifespan="on", timeout_keep_alive=600)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await serving


@asynccontextmanager
async def serve_in_starlette(scheduler, **hooks):
    async with serve_asgi(Starlette(routes=[Mount(PREFIX, create_app(scheduler, **hooks))])) as origin:
        yield f"{origin}{PREFIX}/"


@asynccontextmanager
async def serve_in_aiohttp(scheduler, middlewares=(), **hooks):
    app = web.Application(middlewares=middlewares)
    mount_aiohttp(app, PREFIX, scheduler, **hooks)
    async with TestServer(app, host="127.0.0.1") as server:
        yield str(server.make_url(f"{PREFIX}/"))

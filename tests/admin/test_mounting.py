import mimetypes
import subprocess
import sys

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from fastapi import FastAPI

from asyncsched import InvalidInput
from asyncsched.admin import create_app, mount_aiohttp
from tests.admin.support import PAGES, allow, make_scheduler, serve_asgi


async def test_in_fastapi_beside_the_schedulers_lifespan():
    scheduler = make_scheduler()
    app = FastAPI(lifespan=scheduler.lifespan)
    app.mount("/a/b", create_app(scheduler, authorize=allow))
    async with serve_asgi(app) as origin, httpx.AsyncClient(trust_env=False, timeout=60) as client:
        run = (await client.post(f"{origin}/a/b/api/schedules/nightly/run")).json()
        assert (await scheduler.wait(run["id"])).status == "succeeded"
        assert "Nightly report" in (await client.get(f"{origin}/a/b/")).text


async def test_alone_under_uvicorn(scheduler):
    app = create_app(scheduler, authorize=allow)
    async with serve_asgi(app) as origin, httpx.AsyncClient(trust_env=False, timeout=60) as client:
        assert (await client.get(f"{origin}/api/health")).json()["ok"]


async def test_the_prefix_without_its_slash_leads_to_the_page(connect):
    client = await connect()
    response = await client.get(f"{str(client.base_url).rstrip('/')}?search=a%26b", follow_redirects=True)
    assert (response.status_code, response.url) == (200, f"{client.base_url}?search=a%26b")


async def test_a_script_has_its_type_whatever_the_system_says(connect, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    assert mimetypes.guess_type("main.js")[0] == "text/plain"
    script = await (await connect()).get("static/main.js")
    assert script.headers["content-type"] == "text/javascript; charset=utf-8"


async def test_pages_static_files_and_errors_under_a_prefix(connect):
    client = await connect()
    for path in PAGES:
        assert (await client.get(path)).headers["content-type"] == "text/html; charset=utf-8"
    assert (await client.head("")).status_code == 200
    script = await client.get("static/main.js")
    assert "javascript" in script.headers["content-type"]
    unchanged = await client.get("static/main.js", headers={"If-None-Match": script.headers["etag"]})
    assert unchanged.status_code == 304
    assert 'href="../../static/frame.css"' in (await client.get("no/such/page")).text
    assert (await client.get("api/nothing")).json() == {"error": "Not Found"}
    assert (await client.post("api/schedules")).status_code == 405


async def test_in_an_aiohttp_subapplication_whose_middleware_reads_the_body(scheduler):
    @web.middleware
    async def audit(request, handler):
        await request.read()
        return await handler(request)

    inner, outer = web.Application(), web.Application(middlewares=[audit])
    mount_aiohttp(inner, "/", scheduler, authorize=allow)
    outer.add_subapp("/jobs", inner)
    async with TestClient(TestServer(outer, host="127.0.0.1")) as client:
        response = await client.post("/jobs/api/schedules/nightly/edit", json={"expression": "0 7 * * *"})
        assert (await response.json())["trigger"]["cron"] == "0 7 * * *"


def test_authorize_is_required_and_must_be_a_function():
    with pytest.raises(TypeError, match="authorize"):
        create_app(make_scheduler())
    with pytest.raises(InvalidInput, match="authorize is True"):
        create_app(make_scheduler(), authorize=True)
    with pytest.raises(InvalidInput, match="authorize is None"):
        mount_aiohttp(web.Application(), "/jobs", make_scheduler(), authorize=None)


@pytest.mark.parametrize("absent", ["starlette", "jinja2"])
def test_without_the_extra_the_error_says_how_to_install_it(absent):
    code = (
        f"import sys; sys.modules[{absent!r}] = None; import asyncsched.admin; "
        "asyncsched.admin.create_app(asyncsched.Scheduler(), authorize=bool)"
    )
    last_line = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    ).stderr.splitlines()[-1]
    assert "MissingExtra" in last_line and "pip install 'asyncsched[admin]'" in last_line

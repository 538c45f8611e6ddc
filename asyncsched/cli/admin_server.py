"""`run --admin`: the admin page on loopback, behind a token."""

import asyncio
import os
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from urllib.parse import unquote

import uvicorn
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse
from starlette.types import Receive, Scope, Send

from asyncsched import InvalidInput, Scheduler, SchedulerError
from asyncsched.admin import create_app
from asyncsched.cli.output import tell

_HOST = "127.0.0.1"
_TOKEN_VARIABLE = "ASYNCSCHED_ADMIN_TOKEN"
_SHORTEST_TOKEN = 16


class _Gate:
    """Takes the token as a bearer's, or once in a link, which it swaps for a cookie."""

    def __init__(self, scheduler: Scheduler, token: str, port: int) -> None:
        self._token = token
        # Browsers share cookies among a host's ports: so a name for each, and a value that isn't the token.
        self._cookie_name, self._cookie = f"asyncsched-{port}", secrets.token_urlsafe()
        self._app = create_app(scheduler, authorize=self._authorize)

    async def _authorize(self, request: HTTPConnection) -> bool:
        bearer, cookie = request.headers.get("authorization"), request.cookies.get(self._cookie_name)
        if _matches(bearer, f"Bearer {self._token}") or _matches(cookie, self._cookie):
            return True
        raise HTTPException(403, "open the link that 'asyncsched run --admin' printed, or send its token")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Not read as a form, which would turn the + of a pasted base64 token into a space.
        query = unquote(scope["query_string"])
        if scope["path"] == "/" and _matches(query, f"token={self._token}"):
            response = RedirectResponse("/", 303, {"Cache-Control": "no-store"})
            response.set_cookie(self._cookie_name, self._cookie, httponly=True, samesite="lax")
            await response(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _matches(given: str | None, secret: str) -> bool:
    return given is not None and secrets.compare_digest(given.encode(), secret.encode())


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # they are the scheduler's, and the page stays up while it stops


@asynccontextmanager
async def serve_admin(scheduler: Scheduler, port: int) -> AsyncIterator[None]:
    chosen = os.environ.get(_TOKEN_VARIABLE)
    if chosen and len(chosen) < _SHORTEST_TOKEN:
        raise InvalidInput(f"{_TOKEN_VARIABLE} is too short; give {_SHORTEST_TOKEN} characters or more")
    token = chosen or secrets.token_urlsafe()
    with _listen(port) as listener:
        port = listener.getsockname()[1]
        config = uvicorn.Config(
            _Gate(scheduler, token, port),
            lifespan="off",
            ws="none",
            proxy_headers=False,
            access_log=False,  # it would hold the link
            log_config=None,
            log_level="warning",
            timeout_graceful_shutdown=1,
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve([listener]), name="asyncsched.admin")
        # Not logged, since handlers send logs elsewhere.
        tell(f"Admin page: http://{_HOST}:{port}/?token={f'${_TOKEN_VARIABLE}' if chosen else token}")
        try:
            yield
        finally:
            server.should_exit = True
            await serving


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise SchedulerError(
            f"can't serve on {_HOST}:{port}: {reason}; choose another --admin-port"
        ) from error

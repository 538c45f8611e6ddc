"""Putting the routes and their guard together."""

from pathlib import PurePath

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from asyncsched import Scheduler, SchedulerError
from asyncsched.admin import api, pages
from asyncsched.admin.guard import Guard, Hook
from asyncsched.admin.responses import error_response

# Starlette would ask the system, and Windows' registry may call a script text/plain, which browsers refuse.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        if media_type := _MEDIA_TYPES.get(PurePath(path).suffix):
            response.headers["content-type"] = f"{media_type}; charset=utf-8"
        return response


def build_app(scheduler: Scheduler, authorize: Hook[bool], actor: Hook[str] | None) -> Starlette:
    app = Starlette(
        routes=[
            *pages.ROUTES,
            *api.ROUTES,
            Mount("/static", _Assets(packages=[("asyncsched.admin", "static")])),
        ],
        middleware=[Middleware(Guard, scheduler, authorize, actor)],
        exception_handlers={HTTPException: error_response, SchedulerError: error_response},
    )
    app.router.redirect_slashes = False  # an id may end in one
    return app

"""Finding what a command works on: an application's scheduler, or a store."""

import asyncio
import getpass
import inspect
import logging
import os
import sys
import traceback
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

from asyncsched import ConfigError, InvalidInput, Jobs, Scheduler, SchedulerError
from asyncsched.operations import Operator
from asyncsched.stores import store_from_url

T = TypeVar("T")
Args = TypeVarTuple("Args")


def run_loop(work: Coroutine[Any, Any, T]) -> T:
    try:
        from uvloop import new_event_loop
    except ImportError:  # there is none for Windows
        return asyncio.run(work)
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        return runner.run(work)


def load_app(reference: str) -> Scheduler | Jobs:
    """What `module:attribute` names, or what it returns if it is a function."""
    module, _, attribute = reference.partition(":")
    attribute = attribute or "scheduler"
    if module.endswith(".py") or not all(part.isidentifier() for part in f"{module}.{attribute}".split(".")):
        raise InvalidInput(f"the app is {reference!r}; give module:attribute, such as shop.jobs:scheduler")
    if os.getcwd() not in sys.path:  # a console script doesn't have it there
        sys.path.insert(0, os.getcwd())
    found: object = _running_app_code(module, lambda: import_module(module))
    for name in attribute.split("."):
        if not hasattr(found, name):
            others = [key for key, value in inspect.getmembers_static(found) if _is_app(value)]
            hint = f"; did you mean {' or '.join(map(repr, others))}?" if others else ""
            raise InvalidInput(f"module {module!r} has no attribute {attribute!r}{hint}")
        found = getattr(found, name)
    if inspect.isfunction(found) and not inspect.iscoroutinefunction(found):
        found = _running_app_code(module, found)
    if not isinstance(found, Scheduler | Jobs):
        raise InvalidInput(
            f"{module}:{attribute} gives a {type(found).__name__}; "
            "name a Scheduler, a Jobs collection, or a plain function that returns one"
        )
    return found


def _is_app(value: object) -> bool:
    return issubclass(type(value), Scheduler | Jobs)  # isinstance would wake a lazy proxy


def _running_app_code(module: str, code: Callable[[], T]) -> T:
    try:
        return code()
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise InvalidInput(f"there is no module {module!r} in {os.getcwd()} or on the path") from error
        if isinstance(error, ConfigError):  # it names its own file and line
            raise
        ours = str(Path(__file__).parent.parent)
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith((ours, "<"))]
        local = [frame for frame in theirs if Path(frame.filename).is_relative_to(os.getcwd())]
        where = "".join(f" at {frame.filename}:{frame.lineno}" for frame in (local or theirs)[-1:])
        raise SchedulerError(f"loading {module} failed{where}: {type(error).__name__}: {error}") from error


def scheduler_for(
    app: Scheduler | Jobs, files: list[Path], store: str | None = None, name: str | None = None
) -> Scheduler:
    """The app's own scheduler, or for a collection one with the files' settings. No file is loaded yet."""
    if isinstance(app, Scheduler):
        if store is not None or name is not None:
            raise InvalidInput("this app sets its own store and name; --store and --name are for a Jobs()")
        return app
    from asyncsched.config import read_settings

    settings = {key: value for file in files for key, value in read_settings(file).items()}
    for key, option in (("store", store), ("name", name)):
        if (value := _option_or_environment(option, key)) is not None:
            settings[key] = value
    scheduler = Scheduler(**settings)
    scheduler.include(app)
    return scheduler


def keep_output_clean() -> None:
    """The command says what went wrong itself, so logging's last resort must not say it again."""
    logging.getLogger("asyncsched").addHandler(logging.NullHandler())


@dataclass(frozen=True, slots=True)
class Target:
    """The store that a command looks at from outside."""

    store: str | None
    app: str | None
    name: str | None

    def scheduler(self) -> Scheduler:
        """One with no jobs, which is never started, on a store that it won't create."""
        url, app = self.store, self.app
        if url is None and app is None:
            url, app = _from_environment("store"), _from_environment("app")
        with redirect_stdout(sys.stderr):  # what it prints would spoil --json
            found = None if app is None else load_app(app)
        if isinstance(found, Scheduler):
            if url is not None:
                raise InvalidInput("both a store and an app are given; choose one with --store or --app")
            store, name, timezone = found.store, found.name, found.timezone
            if hasattr(store, "create"):
                store.create = False
        elif (url := _option_or_environment(url, "store")) is not None:
            store = store_from_url(url, create=False)
            name, timezone = _from_environment("name") or "default", "UTC"
        elif found is not None:
            raise InvalidInput(f"{app} is a collection of jobs, which has no store; give --store URL too")
        else:
            raise InvalidInput("give --store URL or --app MODULE:ATTRIBUTE, or set ASYNCSCHED_STORE")
        if not store.shared:
            raise InvalidInput(
                "the memory store lives inside its own process, so it can't be reached from outside; "
                "use a SQLite or PostgreSQL store, or start the app with 'asyncsched run --admin'"
            )
        return Scheduler(store, name=name if self.name is None else self.name, timezone=timezone)

    def operate(self, work: Callable[[Operator, *Args], Awaitable[T]], *arguments: *Args) -> T:
        keep_output_clean()
        scheduler = self.scheduler()

        async def session() -> T:
            try:
                return await work(Operator(scheduler, actor=_actor()), *arguments)
            finally:
                await scheduler.stop()

        return run_loop(session())


def _from_environment(setting: str) -> str | None:
    return os.environ.get(f"ASYNCSCHED_{setting.upper()}") or None


def _option_or_environment(option: str | None, setting: str) -> str | None:
    """An empty option counts as given: it is a script's unset variable, and must not pick another store."""
    return _from_environment(setting) if option is None else option


def _actor() -> str:
    try:
        return f"cli:{getpass.getuser()}"
    except (KeyError, OSError, ImportError):  # a container's user may have no name
        return "cli"

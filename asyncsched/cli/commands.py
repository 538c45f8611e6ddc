"""The commands' arguments and help. Each imports its work when called, so that it pays for no other's."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from asyncsched.cli import options
from asyncsched.cli.output import show
from asyncsched.errors import InvalidInput

if TYPE_CHECKING:
    from asyncsched.cli.targets import Target

_ADMIN_PORT = 8321
_YEAR_SECONDS = 365 * 86_400

app = Typer(
    add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
)


class LogLevel(StrEnum):
    debug = "debug"
    info = "info"
    warning = "warning"
    error = "error"


def _target(store: str | None, app: str | None, name: str | None) -> "Target":
    from asyncsched.cli.targets import Target

    return Target(store, app, name)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        show(f"asyncsched {version('asyncsched')}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Run a scheduler, and see and steer what it does."""


@app.command()
def run(
    app: Annotated[
        str,
        Argument(metavar="MODULE:ATTR", envvar="ASYNCSCHED_APP", help="A Scheduler, or a Jobs collection."),
    ],
    config: Annotated[
        list[Path] | None, Option("--config", "-c", metavar="FILE", help="Load this file; may be repeated.")
    ] = None,
    admin: Annotated[bool, Option("--admin", help="Serve the admin page on 127.0.0.1.")] = False,
    admin_port: Annotated[
        int | None,
        Option(min=0, max=65535, metavar="PORT", help=f"0 picks a free one. Default: {_ADMIN_PORT}."),
    ] = None,
    log_level: Annotated[LogLevel | None, Option(case_sensitive=False, help="Default: info.")] = None,
    store: Annotated[str | None, Option(metavar="URL", help="The store for a Jobs collection.")] = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The scheduler's name for a Jobs collection.")
    ] = None,
) -> None:
    """Run a scheduler until SIGINT or SIGTERM.

    The first signal lets runs finish, a second cancels them, and a third ends the process at once.
    """
    from asyncsched.cli.running import run_app

    if admin_port is not None and not admin:
        raise InvalidInput("--admin-port serves nothing by itself; add --admin")
    if admin_port is None and admin:
        admin_port = _ADMIN_PORT
    run_app(app, config or [], store, name, admin_port, log_level)


@app.command("next")
def next_instants(
    expression: Annotated[str, Argument(metavar="EXPRESSION", help="Crontab or Quartz, in quotes.")],
    timezone: Annotated[
        str, Option("--timezone", "-z", metavar="ZONE", help="Read the expression in this zone.")
    ] = "UTC",
    count: Annotated[int, Option("--count", "-n", min=1, max=100_000, metavar="N", help="How many.")] = 5,
    after: Annotated[str | None, Option(metavar="TIME", help="An ISO 8601 time. Default: now.")] = None,
    json: options.Json = False,
) -> None:
    """Say what a cron expression means, and when it fires."""
    from asyncsched.cli.previewing import preview

    preview(expression, timezone, count, after, json)


@app.command()
def check(
    file: Annotated[Path, Argument(metavar="FILE", help="A TOML, Atlassian or Quartz file.")],
    app: Annotated[
        str | None,
        Option("--app", "-a", metavar="MODULE:ATTR", envvar="ASYNCSCHED_APP", help="Check it against this."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Check a config file, opening no store."""
    from asyncsched.cli.checking import check_file

    check_file(file, app, json)


@app.command("list")
def list_schedules(
    store: options.Store = None,
    app: options.App = None,
    name: options.Name = None,
    job: options.Job = None,
    group: options.Group = None,
    search: Annotated[str | None, Option(metavar="TEXT", help="In the id, job, group or title.")] = None,
    paused: Annotated[
        bool | None, Option("--paused/--not-paused", help="Only the paused, or only the others.")
    ] = None,
    orphaned: Annotated[bool, Option("--orphaned", help="Only those whose code has gone.")] = False,
    limit: options.Limit = None,
    all: options.All = False,
    after: options.After = None,
    timezone: options.Timezone = None,
    json: options.Json = False,
) -> None:
    """List schedules, in order of id."""
    from asyncsched.cli.listing import View, list_schedules
    from asyncsched.operations import ScheduleFilters

    filters = ScheduleFilters(job=job, group=group, search=search, paused=paused, orphaned=orphaned or None)
    _target(store, app, name).operate(list_schedules, filters, View.of(limit, all, after, timezone, json))


@app.command()
def history(
    schedule: Annotated[str | None, Argument(metavar="[ID]", help="Only this schedule's runs.")] = None,
    store: options.Store = None,
    app: options.App = None,
    name: options.Name = None,
    job: options.Job = None,
    status: Annotated[str | None, Option("--status", metavar="STATUS", help="Such as failed.")] = None,
    unresolved: Annotated[bool, Option("--unresolved", help="Only failed one-offs.")] = False,
    run: Annotated[str | None, Option("--run", metavar="RUN", help="One run, with its traceback.")] = None,
    limit: options.Limit = None,
    all: options.All = False,
    after: options.After = None,
    timezone: options.Timezone = None,
    json: options.Json = False,
) -> None:
    """List runs, newest first."""
    from asyncsched.cli.listing import View, describe_run, list_runs
    from asyncsched.operations import RunFilters

    target, view = _target(store, app, name), View.of(limit, all, after, timezone, json)
    if run is not None:
        target.operate(describe_run, run, view)
    else:
        filters = RunFilters(schedule_id=schedule, job=job, status=status, unresolved=unresolved)
        target.operate(list_runs, filters, view)


def _add_pausing(command: str, help: str) -> None:
    @app.command(command, help=help)
    def set_paused(
        ids: options.ScheduleIds = None,
        store: options.Store = None,
        app: options.App = None,
        name: options.Name = None,
        job: options.Job = None,
        group: options.Group = None,
        json: options.Json = False,
    ) -> int:
        from asyncsched.cli.acting import set_paused

        return _target(store, app, name).operate(set_paused, command == "pause", ids or [], job, group, json)


_add_pausing("pause", "Pause schedules, by id, job or group.")
_add_pausing("resume", "Resume schedules, by id, job or group.")


@app.command()
def trigger(
    id: Annotated[str, Argument(metavar="ID", help="The schedule's id.")],
    store: options.Store = None,
    app: options.App = None,
    name: options.Name = None,
    wait: Annotated[bool, Option("--wait", help="Wait for the run, and fail unless it succeeds.")] = False,
    timeout: Annotated[
        float | None, Option(min=0, max=_YEAR_SECONDS, metavar="SECONDS", help="Wait at most this long.")
    ] = None,
    json: options.Json = False,
) -> int:
    """Have a node run a schedule once, now."""
    from asyncsched.cli.acting import trigger

    return _target(store, app, name).operate(trigger, id, wait or timeout is not None, timeout, json)


def _add_run_action(command: str, help: str) -> None:
    @app.command(command, help=help)
    def act(
        run: options.RunId,
        store: options.Store = None,
        app: options.App = None,
        name: options.Name = None,
        json: options.Json = False,
    ) -> None:
        from asyncsched.cli.acting import RUN_ACTIONS

        _target(store, app, name).operate(RUN_ACTIONS[command], run, json)


_add_run_action("retry", "Have a node try a run again.")
_add_run_action("cancel", "Cancel a waiting or running run.")


@app.command()
def health(
    store: options.Store = None,
    app: options.App = None,
    name: options.Name = None,
    max_lag: Annotated[
        float,
        Option(
            min=0, max=_YEAR_SECONDS, metavar="SECONDS", help="Due work that has waited longer is overdue."
        ),
    ] = 60,
    json: options.Json = False,
) -> int:
    """Fail unless a node is active and no work is overdue."""
    from asyncsched.cli.health import report_health

    return _target(store, app, name).operate(report_health, max_lag, json)


@app.command()
def copy(
    to: Annotated[str, Option("--to", metavar="URL", help="An empty PostgreSQL store.")],
    store: options.Store = None,
    app: options.App = None,
    json: options.Json = False,
) -> None:
    """Copy a SQLite store into PostgreSQL, all or nothing."""
    from asyncsched.cli.copying import copy

    copy(_target(store, app, None), to, json)

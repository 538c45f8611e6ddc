import asyncio

import pytest

from tests.cli import shop
from tests.support.postgres import run_sql

EXTRAS = ("asyncpg", "holidays", "jinja2", "opentelemetry", "prometheus_client", "starlette", "uvicorn")


async def test_help_and_version(cli):
    commands = {line.split()[0] for line in (await cli()).out.partition("Commands:\n")[2].splitlines()}
    assert commands >= {
        "run",
        "next",
        "check",
        "list",
        "history",
        "pause",
        "resume",
        "trigger",
        "health",
        "copy",
    }
    assert (await cli("--version")).out.startswith("asyncsched 0.")


async def test_it_works_with_no_extra_and_without_uvloop(cli, stopped, on_store):
    assert len((await cli("list", *on_store, "--json", without=(*EXTRAS, "uvloop"))).json) == 3
    assert "asyncsched[admin]" in await cli.refuses("run", "shop:build", "--admin", without=EXTRAS, code=1)
    postgres = ("--store", "postgresql://127.0.0.1/shop")
    assert "asyncsched[postgres]" in await cli.refuses("list", *postgres, without=EXTRAS, code=1)


async def test_next_loads_no_driver_or_parser(cli):
    outcome = await cli(
        "next", "0 0 6 * * ?", without=(*EXTRAS, "aiosqlite", "lxml", "rich.console", "uvloop")
    )
    assert (outcome.code, outcome.err) == (0, "")


@pytest.mark.parametrize(
    "arguments",
    [
        ["list", "--store", "sqlite:///typo.db"],
        ["trigger", "report", "--app", "shop:build"],
        ["health", "--store", "sqlite:///typo.db"],
    ],
)
async def test_a_missing_file_is_not_created(cli, arguments):
    assert "typo.db" in await cli.refuses(*arguments, env={"SHOP_STORE": "sqlite:///typo.db"}, code=1)
    assert not list(cli.directory.glob("typo*"))


async def test_a_missing_schema_is_not_created(cli, postgres_url):
    outcome = await cli("list", "--app", "shop:build", env={"SHOP_STORE": postgres_url})
    assert outcome.code != 0 and "asyncsched" in outcome.err
    assert not await asyncio.to_thread(
        run_sql, postgres_url, "SELECT FROM pg_namespace WHERE nspname = 'asyncsched'"
    )


async def test_the_memory_store_is_out_of_reach(cli):
    assert "can't be reached from outside" in await cli.refuses("list", "--app", "shop:build")


async def test_the_environment_names_a_store_and_options_win(cli, sqlite_url):
    async with shop.build(sqlite_url, name="billing"):
        pass
    env = {"ASYNCSCHED_STORE": sqlite_url, "ASYNCSCHED_NAME": "billing"}
    assert len((await cli("list", "--json", env=env)).json) == 3
    other = await cli("list", "--name", "other", env=env)
    assert (other.code, other.out) == (0, "") and "scheduler 'other'" in other.err


async def test_an_app_gives_its_store_and_name_and_records_nothing(cli, sqlite_url):
    async with shop.build(sqlite_url, name="billing"):
        pass
    cli.write(
        "newer.py",
        f"import shop\nprint('noise')\nscheduler = shop.build({sqlite_url!r}, name='billing')\n"
        "shop.report.declare(shop.YEARLY, id='undeployed')",
    )
    outcome = await cli("list", "--app", "newer", "--json", env={"ASYNCSCHED_STORE": "sqlite:///other.db"})
    assert [schedule["id"] for schedule in outcome.json] == ["broken", "locked", "report"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "ASYNCSCHED_STORE"),
        (["--store", "sqlite:///a.db", "--app", "shop:build"], "choose one"),
        (["--app", "shop:jobs"], "give --store"),
        (["--app", "shop.py"], "module:attribute"),
        (["--app", "nowhere:scheduler"], "no module 'nowhere'"),
        (["--app", "shop:job"], "did you mean 'jobs'"),
        (["--app", "shop:YEARLY"], "gives a Cron"),
    ],
)
async def test_a_wrong_target_is_explained(cli, arguments, said):
    assert said in await cli.refuses("list", *arguments)


async def test_an_app_that_fails_to_import_is_told_by_its_line(cli):
    cli.write("faulty.py", "\nimport absent_dependency")
    assert "faulty.py:2: ModuleNotFoundError" in await cli.refuses("run", "faulty", code=1)
    assert "Traceback" in (await cli("run", "faulty", env={"ASYNCSCHED_DEBUG": "1"})).err


@pytest.mark.parametrize("before", [["list"], ["list", "--app"], ["check"]])
async def test_a_misplaced_url_keeps_its_password(cli, before):
    message = await cli.refuses(*before, "postgresql://ada:hunter2@127.0.0.1/shop")
    assert "ada:***@" in message and "hunter2" not in message


async def test_the_environment_that_runs_a_collection_serves_the_other_commands(cli, sqlite_url):
    async with shop.build(sqlite_url, name="billing"):
        pass
    env = {"ASYNCSCHED_STORE": sqlite_url, "ASYNCSCHED_NAME": "billing"}
    assert len((await cli("list", "--json", env=env | {"ASYNCSCHED_APP": "shop:jobs"})).json) == 3
    assert len((await cli("list", "--json", "--app", "shop:jobs", env=env)).json) == 3
    options = ("--app", "shop:jobs", "--store", sqlite_url, "--name", "billing")
    assert len((await cli("list", "--json", *options)).json) == 3


async def test_an_empty_option_is_refused_and_not_taken_for_the_default(cli, stopped, on_store):
    assert "0 characters" in await cli.refuses("pause", "report", *on_store, "--name", "")
    assert not await stopped.list_schedules(paused=True)
    cli.write("unreadable.toml", "[schedules.nobody]")  # so that a node never starts
    run = ("run", "shop:jobs", "--config", "unreadable.toml")
    assert "no scheme" in await cli.refuses(*run, "--store", "")
    assert "0 characters" in await cli.refuses(*run, "--name", "")

import asyncio
import signal
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

from asyncsched import Interval, Once, Retry, Scheduler
from asyncsched.events import RunFailed, RunStarted
from tests.cli import shop


async def hog():
    await asyncio.Event().wait()


async def test_list_shows_what_operators_may_see(cli, stopped, on_store):
    await stopped.pause("broken")
    outcome = await cli("list", *on_store)
    assert outcome.row("report").startswith("report report active ")
    assert "-01-01 06:00:00 CET" in outcome.row("report")
    assert outcome.row("report").endswith(shop.YEARLY.describe())
    assert outcome.row("broken").startswith("broken broken paused ")
    assert "secret" not in outcome.out
    filters = ("--group", "daily", "--not-paused", "--search", "MORNING")
    assert [found["id"] for found in (await cli("list", *on_store, *filters, "--json")).json] == ["report"]


async def test_a_table_is_a_page_and_json_is_everything(cli, stopped, on_store):
    ids = [f"z{n:04}" for n in range(1997)]  # with the three declared ones, exactly two reads
    await stopped.schedule_many({"job": "report", "trigger": Once(3600), "id": id} for id in ids)
    table = await cli("list", *on_store)
    assert len(table.out.splitlines()) == 51 and "--after 'z0046'" in table.err
    assert [found["id"] for found in (await cli("list", *on_store, "--json")).json][3:] == ids
    rest = await cli("list", *on_store, "--after", "z0046", "--all")
    assert ([line.split()[0] for line in rest.out.splitlines()[1:]], rest.err) == (ids[47:], "")


async def test_pause_and_resume(cli, postgres_url):
    on_store = ("--store", postgres_url)
    async with shop.build(postgres_url) as scheduler:
        assert await cli("pause", "report", *on_store) == (0, "Paused report\n", "")
        assert (await scheduler.get_schedule("report")).paused
        outcome = await cli("resume", "report", "broken", *on_store, "--json")
        assert outcome.json == {"changed": ["report"], "unchanged": ["broken"], "refused": []}
        assert not await scheduler.list_schedules(paused=True)


async def test_flags_bind_the_command(cli, stopped, on_store):
    assert "can_run_adhoc=False" in await cli.refuses("trigger", "locked", *on_store, code=1)
    assert "no schedule has the id 'secret'" in await cli.refuses("pause", "report", "secret", *on_store)
    assert not await stopped.list_schedules(paused=True)
    outcome = await cli("pause", "--group", "daily", *on_store)
    assert outcome.code == 1 and "can_disable=False" in outcome.err
    assert [schedule.id for schedule in await stopped.list_schedules(paused=True)] == ["broken", "report"]
    assert not await stopped.list_runs()


async def test_trigger_fires_nothing_itself_and_its_run_can_be_cancelled(cli, stopped, sqlite_url, on_store):
    app, env = ("--app", "shop:build"), {"SHOP_STORE": sqlite_url}
    outcome = await cli("trigger", "report", *app, "--timeout", "0.2", env=env)
    assert outcome.code == 1 and "no node is active" in outcome.err and "still pending" in outcome.err
    [run] = await stopped.list_runs(status="pending")
    assert run.id in outcome.out and not await stopped.list_nodes()
    assert (await cli("cancel", run.id, *on_store, "--json")).json == {"id": run.id, "changed": True}
    assert (await stopped.get_run(run.id)).status == "cancelled"


async def test_trigger_waits_and_exits_as_the_run_did(cli, sqlite_url, on_store):
    async with shop.build(sqlite_url) as scheduler:
        good = await cli("trigger", "report", *on_store, "--wait", "--json")
        assert (good.code, good.json["result"], good.err) == (0, {"pages": 3}, "")
        bad = await cli("trigger", "broken", *on_store, "--wait")
        assert bad.code == 1 and "RuntimeError" in bad.out
        [run] = await scheduler.list_runs(job="broken")
        assert (await cli("retry", run.id, *on_store)).code == 0
        assert (await scheduler.wait(run.id)).attempt == 2


async def test_history_says_why_a_run_failed_and_keeps_its_text_harmless(cli, sqlite_url, on_store):
    async with shop.build(sqlite_url) as scheduler:
        good, bad, hidden = [
            await scheduler.wait(await scheduler.run_now(id)) for id in ("report", "broken", "secret")
        ]
    shown = r"RuntimeError: [bold]no[/bold] \x1b[31m postgresql://ada:***@db/shop"
    table = await cli("history", *on_store)
    assert [line.split()[0] for line in table.out.splitlines()] == ["RUN", bad.id, good.id]
    assert table.row(bad.id).endswith(shown)
    detail = await cli("history", *on_store, "--run", bad.id)
    assert "in broken" in detail.out and shown in detail.out
    assert "\x1b" not in detail.out and "hunter2" not in detail.out
    assert [run["id"] for run in (await cli("history", *on_store, "--status", "failed", "--json")).json] == [
        bad.id
    ]
    assert "no run has the id" in await cli.refuses("history", *on_store, "--run", hidden.id)
    assert "no schedule has the id" in await cli.refuses("history", "secret", *on_store)


async def test_history_has_the_traceback_of_a_run_that_waits_for_a_retry(cli, sqlite_url, on_store):
    scheduler = Scheduler(sqlite_url)

    @scheduler.job(Once(), retry=Retry(backoff=3600))
    async def flaky():
        raise KeyError("gone")

    async with scheduler.events(RunFailed) as failures, scheduler:
        run = (await anext(failures)).run
    detail = (await cli("history", *on_store, "--run", run.id)).out
    assert "next attempt" in detail and "in flaky" in detail and "ended" not in detail


async def test_cancel_does_not_claim_that_a_running_run_has_stopped(cli, stopped, sqlite_url, on_store):
    running = await stopped.run_now(job="block_loop")
    async with cli.running("run", "shop:jobs", *on_store) as node:
        await node.line_with("blocking")
        waiting = await stopped.run_now("report")
        asked = await cli("cancel", running.id, *on_store)
        assert asked.out == f"Asked its node to cancel run {running.id}\n"
        assert (await cli("cancel", waiting.id, *on_store)).out == f"Cancelled run {waiting.id}\n"


async def test_a_time_that_the_zone_cannot_hold_is_shown_in_utc(cli, sqlite_url, on_store):
    async with shop.build(sqlite_url) as scheduler:
        await scheduler.schedule("report", Once(datetime.max.replace(tzinfo=UTC)), id="never")
        async with scheduler.events(RunStarted) as started:
            await scheduler.schedule("report", Once(datetime.min.replace(tzinfo=UTC)))
            run = (await anext(started)).run
    assert "9999-12-31 23:59:59 UTC" in (await cli("list", *on_store)).row("never")
    history = await cli("history", *on_store, "--timezone", "America/Denver")
    assert "1-01-01 00:00:00 UTC" in history.row(run.id)


async def test_health_of_a_working_node(cli, database_url):
    scheduler = shop.build(database_url, lease=120)
    scheduler.job(Interval(hours=1), name="everywhere", per="process")(lambda: None)
    async with scheduler.events(RunStarted) as started, scheduler:
        await anext(started)
        outcome = await cli("health", "--store", database_url, "--max-lag", "0")
        [node] = await scheduler.list_nodes()
    assert (outcome.code, outcome.out.splitlines()[0]) == (0, "healthy")
    assert " active " in outcome.row(node.id)


async def test_health_fails_without_an_active_node(cli, sqlite_url, on_store, tmp_path):
    async with shop.build(sqlite_url, standby=True, lease=600):
        outcome = await cli("health", *on_store)
        assert outcome.code == 1 and "is in standby" in outcome.out
        # As a killed node leaves it; the next beat is a minute away.
        with closing(sqlite3.connect(tmp_path / "jobs.db")) as database, database:
            database.execute("UPDATE nodes SET seen_at = seen_at - 2 * lease")
        outcome = await cli("health", *on_store, "--json")
    assert (outcome.code, outcome.json["problems"]) == (1, ["no node of scheduler 'default' is running"])
    assert [node["alive"] for node in outcome.json["nodes"]] == [False]


async def test_health_fails_on_overdue_work_and_names_no_hidden_schedule(cli, sqlite_url, on_store):
    scheduler = Scheduler(sqlite_url, max_concurrent_runs=1, shutdown_timeout=0, lease=120)
    job = scheduler.job(managed=None)(hog)
    for id in ("secret-1", "secret-2"):
        await job.schedule(Once(datetime.now(UTC) - timedelta(hours=3)), id=id)
    async with scheduler.events(RunStarted) as started, scheduler:
        await anext(started)
        outcome = await cli("health", *on_store, "--json")
        assert (await cli("health", *on_store, "--max-lag", "86400")).code == 0
    assert (outcome.code, outcome.json["problems"]) == (
        1,
        ["work is overdue: a hidden schedule has waited 3 h"],
    )


async def test_health_only_warns_of_a_slot_that_waits_for_its_own_run(cli, sqlite_url, on_store):
    scheduler = Scheduler(sqlite_url, shutdown_timeout=0, lease=120)
    scheduler.job(Interval(milliseconds=1), misfire="all")(hog)
    async with scheduler.events(RunStarted) as started, scheduler:
        await anext(started)
        outcome = await cli("health", *on_store, "--max-lag", "0")
    assert outcome.code == 0 and "warning: schedule 'hog' has waited" in outcome.out


async def test_health_notices_a_blocked_loop_whose_heartbeat_goes_on(cli, sqlite_url, on_store):
    cli.write("jobs.toml", "[schedules.block_loop]\ninterval = 0.001")
    async with cli.running("run", "shop:jobs", "--config", "jobs.toml", *on_store) as node:
        await node.line_with("blocking")
        outcome = await cli("health", *on_store, "--max-lag", "0", "--json")
    [problem] = outcome.json["problems"]
    assert outcome.code == 1 and problem.startswith("work is overdue: schedule 'block_loop'")


async def test_a_run_that_no_node_takes_is_overdue_and_an_orphan_is_shown(cli, sqlite_url, on_store):
    async with Scheduler(sqlite_url, standby=True, lease=120) as scheduler:
        await scheduler.schedule("gone", Once(), id="left")
        await scheduler.run_now(job="gone")
        await scheduler.activate()
        [problem] = (await cli("health", *on_store, "--max-lag", "0", "--json")).json["problems"]
    assert problem.startswith("work is overdue: a run")
    assert (await cli("list", *on_store, "--orphaned")).row("left").startswith("left gone orphaned ")
    assert (await cli("list", *on_store)).row("left").startswith("left gone orphaned ")


async def test_ctrl_c_ends_a_wait_quietly(cli, stopped, on_store):
    async with cli.running("trigger", "report", "--wait", *on_store) as command:
        await command.line_with("no node is active")
        command.process.send_signal(signal.SIGINT)
        assert await command.exit_code() == 130
    assert len(command.output.strip().splitlines()) == 2


async def test_copy_moves_a_store_once(cli, stopped, on_store, postgres_url):
    copied = await cli("copy", *on_store, "--to", postgres_url)
    assert copied.code == 0 and "Copied 4 schedules and 0 runs" in copied.out
    target = Scheduler(postgres_url)
    assert await target.list_schedules() == await stopped.list_schedules()
    await target.stop()
    assert "is not empty" in await cli.refuses("copy", *on_store, "--to", postgres_url)

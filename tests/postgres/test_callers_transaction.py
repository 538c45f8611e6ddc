"""`schedule(..., connection=)` and `unschedule(..., connection=)`."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

import asyncpg
import pytest
from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from asyncsched import Context, Interval, Once
from asyncsched.engine import turns
from asyncsched.errors import InvalidInput, StoreError, UnknownCalendar
from asyncsched.events import RunSucceeded, SchedulerStopping
from asyncsched.stores import PostgresStore
from asyncsched.stores.postgres import hints
from tests.postgres.cluster import PATIENCE, drained, eventually
from tests.support.postgres import fresh_database, run_sql

pytestmark = pytest.mark.anyio

TOMORROW = Once(timedelta(days=1))
LOCK_WAITS = (
    "SELECT xact_start FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


@dataclass
class Caller:
    connection: object
    value: Callable[[str], Awaitable[object]]
    commit: Callable[[], Awaitable[object]]
    rollback: Callable[[], Awaitable[object]]


@asynccontextmanager
async def connected(url):
    connection = await asyncpg.connect(url, statement_cache_size=0)
    try:
        yield connection
    finally:
        await connection.close()


@asynccontextmanager
async def sqlalchemy_engine(url, **settings):
    engine = create_async_engine(
        "postgresql+asyncpg://", async_creator=lambda: asyncpg.connect(url), **settings
    )
    try:
        yield engine
    finally:
        await engine.dispose()


@pytest.fixture(params=["asyncpg", "asyncpg pool", "sqlalchemy connection", "sqlalchemy session"])
async def caller(request, postgres_url):
    """An application with a transaction that it has sent no statement in."""
    if request.param.startswith("asyncpg"):
        async with (
            asyncpg.create_pool(postgres_url, min_size=0) as pool,
            pool.acquire() if "pool" in request.param else connected(postgres_url) as connection,
        ):
            transaction = connection.transaction()
            await transaction.start()
            yield Caller(connection, connection.fetchval, transaction.commit, transaction.rollback)
    else:
        async with (
            sqlalchemy_engine(postgres_url) as engine,
            AsyncSession(engine) if "session" in request.param else engine.connect() as connection,
        ):
            await connection.begin()
            yield Caller(
                connection,
                lambda sql: connection.scalar(text(sql)),
                connection.commit,
                connection.rollback,
            )


async def test_it_fires_at_the_commit_and_not_before(postgres_url, caller, cluster, monkeypatch):
    monkeypatch.setattr(hints, "_RESCAN_SECONDS", 3600)  # with the long lease, only a NOTIFY can wake it
    node = await cluster.start(postgres_url, lease=3600)
    await node.schedule("note", Once(), id="joined", connection=caller.connection)
    await node.schedule("note", Once(), id="apart")
    await drained(node)
    assert await cluster.ran(1) == ["apart"]
    await caller.commit()
    assert await cluster.ran(2) == ["apart", "joined"]


async def test_a_rollback_undoes_scheduling_and_unscheduling(postgres_url, caller, cluster):
    node = await cluster.start(postgres_url)
    await node.schedule("note", TOMORROW, id="kept")
    await node.schedule("note", Once(), id="one", connection=caller.connection)
    await node.schedule_many([("note", Once())] * 3, connection=caller.connection)
    assert await node.unschedule("kept", connection=caller.connection)
    await caller.rollback()
    assert [schedule.id for schedule in await node.list_schedules()] == ["kept"]
    assert cluster.calls == []


async def test_a_refusal_leaves_the_transaction_usable_and_as_it_was(postgres_url, caller, cluster):
    node = await cluster.start(postgres_url, standby=True)
    await node.schedule("note", TOMORROW, id="old")
    await caller.value("SELECT set_config('lock_timeout', '77s', true)")
    await node.schedule("note", TOMORROW, id="before", connection=caller.connection)
    with pytest.raises(UnknownCalendar):
        await node.schedule("note", TOMORROW, id="refused", calendar="absent", connection=caller.connection)
    assert await node.unschedule("old", connection=caller.connection)
    assert [await caller.value(f"SHOW {name}") for name in ("lock_timeout", "enable_seqscan")] == [
        "77s",
        "on",
    ]
    await caller.commit()
    assert [schedule.id for schedule in await node.list_schedules()] == ["before"]


async def test_a_due_schedule_that_a_caller_holds_waits_and_holds_up_no_other(postgres_url, cluster):
    node = await cluster.start(postgres_url, standby=True)
    await node.schedule("note", Once(), id="held")
    await node.schedule("note", Once(), id="other")
    async with connected(postgres_url) as connection:
        await connection.execute("BEGIN")
        await node.unschedule("held", connection=connection)
        await node.activate()
        assert await cluster.ran(1) == ["other"]
        await connection.execute("ROLLBACK")
    assert await cluster.ran(2) == ["held", "other"]


async def waits_for_a_transaction(node):
    return any("open transaction" in warning for warning in (await node.health()).warnings)


@pytest.mark.parametrize("decision", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("status", ["succeeded", "failed"])
async def test_an_outcome_whose_schedule_a_caller_holds_waits_and_holds_up_no_other(
    postgres_url, cluster, status, decision
):
    node = cluster.build(postgres_url)

    @node.job()
    async def ending(ctx: Context):
        cluster.note(ctx)
        await cluster.gate.wait()
        assert status == "succeeded"

    await cluster.start(node)
    await node.schedule("ending", Once(), id="held")
    await node.schedule("gated", Once(), id="beside")
    await cluster.ran(2)
    runs = {call.schedule_id: call.run_id for call in cluster.calls}
    async with connected(postgres_url) as connection:
        await connection.execute("BEGIN")
        await node.unschedule("held", connection=connection)
        cluster.gate.set()
        assert (await node.wait(runs["beside"], timeout=PATIENCE)).status == "succeeded"
        assert (await node.wait(await node.run_now(job="note"), timeout=PATIENCE)).status == "succeeded"
        assert (await node.get_run(runs["held"])).status == "running"
        assert await waits_for_a_transaction(node)
        await connection.execute(decision)
    held = await node.wait(runs["held"], timeout=PATIENCE)
    assert (held.status, held.attempt, len(cluster.calls)) == (status, 1, 3)
    assert await node.list_schedules() == []
    assert not await waits_for_a_transaction(node)


async def test_a_slot_is_not_skipped_for_a_run_whose_outcome_waited_for_a_caller(postgres_url, cluster):
    node = await cluster.start(postgres_url)
    await node.schedule("gated", Interval(days=1), id="held")
    await cluster.ran(1)
    async with connected(postgres_url) as connection, connection.transaction():
        await node.unschedule("held", connection=connection)
        await node.schedule("gated", Interval(days=2), id="held", connection=connection)
        cluster.gate.set()
        await eventually(lambda: waits_for_a_transaction(node))
    assert await cluster.ran(2) == ["held", "held"]


async def test_an_outcome_keeps_its_place_in_the_queue_for_a_short_transaction(
    postgres_url, cluster, monkeypatch
):
    monkeypatch.setattr(turns, "_LOCK_PATIENCE_SECONDS", PATIENCE)
    node = await cluster.start(postgres_url)
    await node.schedule("gated", Once(), id="held")
    await cluster.ran(1)
    async with connected(postgres_url) as connection, connection.transaction():
        await node.unschedule("held", connection=connection)
        cluster.gate.set()
        tries = set()
        await eventually(lambda: tries.update(run_sql(postgres_url, LOCK_WAITS)) or len(tries) > 1)
        assert not await waits_for_a_transaction(node)
    assert (await node.wait(cluster.calls[0].run_id, timeout=PATIENCE)).status == "succeeded"


async def test_an_outcome_in_doubt_that_waits_through_a_backlog_is_announced_once(
    postgres_url, postgres_proxy, cluster
):
    node, announced = await cluster.start(postgres_proxy.url), []
    node.store.batch = 4

    @node.on(RunSucceeded, job="gated")
    async def hear(event):
        announced.append(event.run.schedule_id)

    await node.schedule("gated", Interval(days=1), id="held")
    await cluster.ran(1)
    async with connected(postgres_url) as connection, connection.transaction():
        await connection.execute("SELECT FROM asyncsched.schedules FOR UPDATE")
        postgres_proxy.lose_commit_reply(cluster.calls[0].run_id.encode())
        cluster.gate.set()
        await eventually(lambda: waits_for_a_transaction(node))
        await node.schedule_many([("note", Once())] * 100)
        await cluster.ran(101)
    assert await eventually(lambda: announced) == ["held"]


async def test_a_node_that_stops_still_records_an_outcome_that_waited_for_a_caller(
    postgres_url, cluster, monkeypatch
):
    monkeypatch.setattr("asyncsched.engine.node.CLEANUP_SECONDS", 0.1)
    node = await cluster.start(postgres_url, shutdown_timeout=PATIENCE)
    await node.schedule("gated", Once(), id="held")
    await cluster.ran(1)
    async with connected(postgres_url) as connection:
        await connection.execute("BEGIN")
        await node.unschedule("held", connection=connection)
        cluster.gate.set()
        await eventually(lambda: waits_for_a_transaction(node))
        async with node.events(SchedulerStopping) as stream:
            stopping = asyncio.create_task(node.stop())
            await anext(stream)
        assert not (await asyncio.wait([stopping], timeout=0.5))[0]
        await connection.execute("ROLLBACK")
    await stopping
    (run,) = await (await cluster.start(postgres_url, standby=True)).list_runs()
    assert (run.status, run.attempt) == ("succeeded", 1)


async def test_a_locked_id_fails_in_time_and_leaves_the_transaction_usable(postgres_url, cluster):
    node = await cluster.start(PostgresStore(postgres_url, timeout=1), standby=True)
    async with (
        connected(postgres_url) as first,
        connected(postgres_url) as second,
        first.transaction(),
        second.transaction(),
    ):
        await node.schedule("note", TOMORROW, id="a", connection=first)
        with pytest.raises(StoreError, match="stayed locked"):
            await node.schedule("note", TOMORROW, id="a", connection=second)
        await node.schedule("note", TOMORROW, id="b", connection=second)
    assert [schedule.id for schedule in await node.list_schedules()] == ["a", "b"]


async def test_a_cancelled_call_cannot_be_half_committed(postgres_url, cluster):
    node = await cluster.start(postgres_url, standby=True)
    async with connected(postgres_url) as first, connected(postgres_url) as second, first.transaction():
        await node.schedule("note", TOMORROW, id="z", connection=first)
        await second.execute("BEGIN")
        many = [{"job": "note", "trigger": TOMORROW, "id": id} for id in (*map(str, range(1000)), "z")]
        call = asyncio.create_task(node.schedule_many(many, connection=second))
        await eventually(lambda: run_sql(postgres_url, LOCK_WAITS))
        call.cancel()
        await asyncio.wait([call])
        assert second.is_closed()
    assert [schedule.id for schedule in await node.list_schedules()] == ["z"]


async def test_it_works_through_pgbouncer_from_a_scheduler_that_never_started(pgbouncer_url, cluster):
    await cluster.start(pgbouncer_url)
    async with connected(pgbouncer_url) as connection, connection.transaction():
        await cluster.build(pgbouncer_url).schedule("note", Once(), id="a", connection=connection)
    assert await cluster.ran(1) == ["a"]


async def test_a_connection_without_a_transaction_is_refused(postgres_url, cluster):
    node = await cluster.start(postgres_url)
    async with (
        connected(postgres_url) as bare,
        sqlalchemy_engine(postgres_url, isolation_level="AUTOCOMMIT") as engine,
        engine.begin() as autocommitting,
    ):
        for connection in (bare, autocommitting):
            with pytest.raises(InvalidInput, match="no open transaction"):
                await node.schedule("note", TOMORROW, connection=connection)
        with pytest.raises(InvalidInput, match="is a AsyncEngine"):
            await node.schedule("note", TOMORROW, connection=engine)
    assert await node.list_schedules() == []


@pytest.mark.parametrize("has_a_store", [False, True])
async def test_a_connection_to_another_database_is_refused(
    postgres_server_url, postgres_url, cluster, has_a_store
):
    node = await cluster.start(postgres_url)
    with fresh_database(postgres_server_url) as elsewhere:
        if has_a_store:
            await (await PostgresStore(elsewhere).connect("default")).close()
        async with connected(elsewhere) as connection, connection.transaction():
            with pytest.raises(InvalidInput, match="another database"):
                await node.schedule("note", Once(), connection=connection)
            assert await connection.fetchval("SELECT 1") == 1


async def test_other_stores_refuse_the_argument(sqlite_url, postgres_url, cluster):
    async with connected(postgres_url) as connection, connection.transaction():
        for store in ("memory://", sqlite_url):
            with pytest.raises(InvalidInput, match="needs the PostgreSQL store"):
                await (await cluster.start(store)).schedule("note", Once(), connection=connection)

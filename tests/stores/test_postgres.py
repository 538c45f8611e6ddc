"""What is particular to the PostgreSQL store: locks, hints, plans and broken links."""

import asyncio
import time
from contextlib import asynccontextmanager

import asyncpg
import pytest

from asyncsched.errors import StoreError
from asyncsched.stores import PostgresStore
from asyncsched.stores.contract.harness import ids, node, running, schedule
from asyncsched.stores.contract.schedules import claim
from asyncsched.stores.postgres import hints, links
from tests.postgres.cluster import eventually
from tests.stores.crowd import OPERATIONS, put_few, put_many
from tests.support.postgres import run_sql

pytestmark = pytest.mark.anyio

OUR_BACKENDS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'asyncsched'"


@asynccontextmanager
async def holding(client, work):
    """Keep a transaction open after its work, until the block ends."""
    worked, released = asyncio.Event(), asyncio.Event()

    async def hold(transaction):
        await work(transaction)
        worked.set()
        await released.wait()

    task = asyncio.create_task(client.connection.transact(hold))
    await worked.wait()
    try:
        yield
    finally:
        released.set()
        await task


@pytest.fixture
def no_rescans(monkeypatch):
    monkeypatch.setattr(hints, "_RESCAN_SECONDS", 3600)


@pytest.fixture
async def client(postgres_url, connect):
    return await connect(PostgresStore(postgres_url))


async def test_a_claim_passes_over_held_schedules_and_comes_back_for_them(client):
    await client.write.put_schedules([schedule("a", due=1), schedule("b", due=2)])
    async with holding(client, lambda transaction: transaction.get_schedules(["a"])):
        records, head = await claim(client, "lane", 1000, 10)
        assert ids(records) == ["b"]
        assert head is not None and head <= 1000
    assert ids((await claim(client, "lane", 1000, 10))[0]) == ["a"]


async def test_a_claim_from_many_lanes_holds_only_what_it_takes(client):
    wanted = ["b1", "b2", "a1", "a2", "c1"]
    await client.write.put_schedules([schedule(id, lane=id[0], due=int(id[1])) for id in wanted])
    async with holding(client, lambda transaction: transaction.due_schedules(["b", "a", "c"], 10, 3)):
        assert await client.write.locked_schedules(wanted) == {"b1", "b2", "a1"}


async def test_holding_a_node_sees_a_deletion_made_while_it_waited(postgres_url, client):
    async def bury(transaction):
        await transaction.hold_node("a")
        await transaction.delete_node("a")

    await client.write.put_node(node("a"))
    async with holding(client, bury):
        waiter = asyncio.create_task(client.write.hold_node("a"))
        while not await asyncio.to_thread(
            run_sql, postgres_url, f"SELECT {OUR_BACKENDS} AND wait_event = 'advisory'"
        ):
            assert not waiter.done()
    assert await waiter is False


async def test_locks_are_of_one_scheduler_and_schema_and_let_a_beat_through(postgres_url, client, connect):
    async def take(transaction):
        await transaction.lock("a")
        return await transaction.hold_node("a")

    impatient = PostgresStore(postgres_url, timeout=0.5)
    rival, other_name = await connect(impatient), await connect(impatient, "other")
    other_schema = await connect(PostgresStore(postgres_url, schema="other", timeout=0.5))
    await client.write.put_node(node("a"))
    async with holding(client, take):
        assert await rival.write.beat("a", 5)
        assert [await other.connection.transact(take) for other in (other_name, other_schema)] == [False] * 2
        with pytest.raises(StoreError, match="stayed locked"):
            await rival.write.lock("a")


async def test_a_frozen_node_loses_its_locks(postgres_url, client, connect):
    frozen = await connect(PostgresStore(postgres_url, timeout=0.3))
    with pytest.raises(StoreError):
        async with holding(frozen, lambda transaction: transaction.add_schedules([schedule("a")])):
            assert await client.write.add_schedules([schedule("a")]) == []


async def test_commits_are_synchronous_whatever_the_databases_default(postgres_url, connect):
    name = run_sql(postgres_url, "SELECT current_database()")[0][0]
    run_sql(postgres_url, f"ALTER DATABASE {name} SET synchronous_commit = off")
    client = await connect(PostgresStore(postgres_url))
    assert await client.connection.transact(lambda work: work._link.value("SHOW synchronous_commit")) == "on"


async def test_only_what_is_due_soon_or_cancelled_is_notified(client, no_rescans):
    other = await client.another()
    async with client.watched() as recorder:
        await recorder.until(lambda: recorder.changes == 1)
        await other.write.put_schedules([schedule("a", lane="far", due=2**57), schedule("b", lane="idle")])
        await other.write.put_runs([running("1")])
        await (await client.another("other")).write.put_schedules([schedule("a", due=1)])
        await other.write.put_schedules([schedule("c", lane="it's \x1f soon", due=5)])
        await recorder.until(lambda: recorder.heads)
        assert (recorder.heads, recorder.changes) == ([("it's \x1f soon", 5)], 1)
        await other.write.put_runs([running("1", cancelling=True)])
        await recorder.until(lambda: recorder.changes == 2)
        too_many_to_name = [schedule(str(n), lane=f"{n:0200}", due=5) for n in range(50)]
        await other.write.put_schedules(too_many_to_name)
        await recorder.until(lambda: recorder.changes == 3)


async def test_polling_finds_work_through_pgbouncer(pgbouncer_url, connect, no_rescans):
    client = await connect(PostgresStore(pgbouncer_url))
    async with client.watched() as recorder:
        await recorder.until(lambda: recorder.changes == 1)
        await client.write.put_schedules([schedule("a", due=5)])
        await recorder.until(lambda: recorder.changes == 2)
        await client.write.put_runs([running("1", cancelling=True)])
        await recorder.until(lambda: recorder.changes == 3)
    left_behind = "SELECT current_setting('enable_seqscan'), (SELECT count(*) FROM pg_listening_channels())"
    async with asyncpg.create_pool(pgbouncer_url, min_size=1, statement_cache_size=0) as pool:
        for _ in range(4):
            async with pool.acquire() as connection, connection.transaction():
                assert tuple(await connection.fetchrow(left_behind)) == ("on", 0)


async def test_one_connection_listens_and_works_and_listens_again_when_cut(postgres_url, client, no_rescans):
    async with client.watched() as recorder:
        await recorder.until(lambda: recorder.changes == 1)
        await client.write.put_schedules([schedule("a")])
        assert len(run_sql(postgres_url, f"SELECT pg_terminate_backend(pid) {OUR_BACKENDS}")) == 1
        await recorder.until(lambda: recorder.changes == 2)
        await (await client.another()).write.put_schedules([schedule("a", due=5)])
        await recorder.until(lambda: recorder.heads == [("lane", 5)])


async def test_connections_grow_to_their_limit_and_shrink_again(postgres_url, connect, monkeypatch):
    client = await connect(PostgresStore(postgres_url, max_connections=2))
    await asyncio.gather(*(client.read.heads() for _ in range(20)))
    assert len(run_sql(postgres_url, f"SELECT {OUR_BACKENDS}")) == 2
    monkeypatch.setattr(links, "_SPARE_SECONDS", 0)
    await client.read.heads()
    await eventually(lambda: len(run_sql(postgres_url, f"SELECT {OUR_BACKENDS}")) == 1)


async def test_a_link_lost_while_idle_costs_the_next_call_nothing(postgres_proxy, connect):
    client = await connect(PostgresStore(postgres_proxy.url))
    postgres_proxy.cut()
    assert await client.write.add_schedules([schedule("a")]) == []


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("midway", [False, True])
async def test_a_half_open_link_fails_one_call_in_time(postgres_proxy, connect, pooled, midway):
    async def work(transaction):
        postgres_proxy.silence()
        await transaction.heads()

    async with asyncpg.create_pool(postgres_proxy.url, min_size=0, max_size=1) as pool:
        client = await connect(PostgresStore(pool if pooled else postgres_proxy.url, timeout=0.5))
        if not midway:
            postgres_proxy.silence()
        started = time.monotonic()
        with pytest.raises(StoreError, match="did not answer"):
            await client.connection.transact(work)
        assert time.monotonic() - started < 2
        assert await client.read.heads() == {}


async def test_watching_notices_a_half_open_link(postgres_proxy, connect, monkeypatch):
    monkeypatch.setattr(hints, "_RESCAN_SECONDS", 0.05)
    client = await connect(PostgresStore(postgres_proxy.url, timeout=0.5))

    class Silencer:
        changed = postgres_proxy.silence

    with pytest.raises(StoreError, match="did not answer"):
        await client.connection.watch(Silencer())


async def test_work_whose_commit_may_have_happened_is_not_run_again(postgres_proxy, connect):
    client = await connect(PostgresStore(postgres_proxy.url))
    postgres_proxy.lose_commit_reply(b"marked")
    with pytest.raises(StoreError):
        await client.write.add_schedules([schedule("marked", due=1)])
    assert await client.read.heads() == {"lane": 1}


@pytest.mark.parametrize("analysed", [False, True])
async def test_plans_made_for_tiny_tables_pass_over_a_crowd(postgres_url, client, analysed):
    for table in ("schedules", "runs"):
        run_sql(postgres_url, f"ALTER TABLE asyncsched.{table} SET (autovacuum_enabled = off)")
    pages = """
        SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class
        WHERE relnamespace = 'asyncsched'::regnamespace
    """

    async def pages_read(operation):
        async def work(transaction):
            before = await transaction._link.value(pages)
            await operation(transaction)
            return await transaction._link.value(pages) - before

        await client.connection.transact(put_few)
        return await client.connection.transact(work)

    await client.connection.transact(put_few)
    if analysed:
        run_sql(postgres_url, "ANALYZE asyncsched.schedules, asyncsched.runs")
    alone = [await pages_read(operation) for _, operation in OPERATIONS]
    await client.connection.transact(lambda transaction: put_many(transaction, 20_000))
    for (_, operation), few in zip(OPERATIONS, alone, strict=True):
        # Each index has grown by a level or two; a scan of one would read over a hundred pages.
        assert await pages_read(operation) <= 3 * few + 20, operation

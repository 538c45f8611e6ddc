"""PgQueuer, with batches of 500, and a pool when there are many callers."""

import asyncio
from datetime import timedelta

import asyncpg
from pgqueuer import AsyncpgDriver, AsyncpgPoolDriver, Queries, QueueManager

from benchmarks.measuring import Tally, from_callers, timed


async def burst(url, count):
    connection, tally = await asyncpg.connect(url), Tally(count)
    queries = Queries(AsyncpgDriver(connection))
    await queries.install()
    await queries.enqueue(["job"] * count, [None] * count, [0] * count)
    await connection.execute("ANALYZE")
    manager = QueueManager(queries)

    @manager.entrypoint("job")
    async def job(_):
        tally.add()

    with timed(count) as result:
        running = asyncio.create_task(manager.run(batch_size=500, dequeue_timeout=timedelta(seconds=1)))
        await tally.done.wait()
    manager.shutdown.set()
    await running
    tally.check()
    await connection.close()
    return result


async def schedule(url, count, callers=1):
    link = await (asyncpg.connect(url) if callers == 1 else asyncpg.create_pool(url))
    queries = Queries(AsyncpgDriver(link) if callers == 1 else AsyncpgPoolDriver(link))
    await queries.install()
    result = await from_callers(callers, count, lambda: queries.enqueue("job", None, 0, timedelta(1)))
    if await link.fetchval("SELECT count(*) FROM pgqueuer") != count:
        raise SystemExit("not every job was stored")
    await link.close()
    return result

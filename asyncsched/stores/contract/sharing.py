"""Checks of a store that other processes can reach: transactions roll back, and keep each other out."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack
from itertools import chain
from typing import Any, TypeVar

import pytest

from asyncsched.errors import StoreError
from asyncsched.stores.contract.harness import Client, Returned, check, ids, node, run, running, schedule
from asyncsched.stores.contract.runs import start_due
from asyncsched.stores.contract.schedules import claim
from asyncsched.stores.protocol import RunQuery, ScheduleQuery, Store, Transaction, Work

_Result = TypeVar("_Result")
_RIVALS = 4
_ROUNDS = 5


def _check_if_shared(
    test: Callable[[Any, Client], Coroutine[Any, Any, None]],
) -> Callable[[Any, Store], None]:
    async def guarded(self: object, client: Client) -> None:
        if not client.store.shared:
            pytest.skip("only one event loop can reach this store")
        await test(self, client)

    return check(guarded)


async def _race(client: Client, act: Callable[[Client], Awaitable[_Result]]) -> list[_Result]:
    """The results of several connections, each of which acts a few times as fast as it can."""

    async def repeat(rival: Client) -> list[_Result]:
        return [await act(rival) for _ in range(_ROUNDS)]

    rivals = [await client.another() for _ in range(_RIVALS)]
    return list(chain.from_iterable(await asyncio.gather(*map(repeat, rivals))))


async def _assert_counts_in_turn(client: Client, count: Work[int]) -> None:
    counts = await _race(client, lambda rival: rival.connection.transact(count))
    assert sorted(counts) == list(range(1, _RIVALS * _ROUNDS + 1))


async def _count_in_a_note(transaction: Transaction) -> int:
    count = int((await transaction.notes("topic")).get("count", 0)) + 1
    await transaction.put_notes("topic", {"count": str(count)})
    return count


class SharingChecks:
    @_check_if_shared
    async def test_work_that_raises_leaves_nothing(self, client: Client) -> None:
        await client.write.put_schedules([schedule("kept", due=1)])

        async def work(transaction: Transaction) -> None:
            await transaction.delete_schedules(["kept"])
            await transaction.put_runs([run("1")])
            await transaction.put_notes("topic", {"a": "1"})
            raise ZeroDivisionError

        with pytest.raises(ZeroDivisionError):
            await client.connection.transact(work)
        assert ids((await claim(client, "lane", 1, 9))[0]) == ["kept"]
        assert (await client.read.get_runs(["1"]), await client.read.notes("topic")) == ({}, {})

    @_check_if_shared
    async def test_a_cancelled_call_is_all_or_nothing_and_holds_no_lock(self, client: Client) -> None:
        async def work(transaction: Transaction) -> None:
            await transaction.lock("name")
            count = await _count_in_a_note(transaction)
            await transaction.put_schedules([schedule(str(count))])

        other = await client.another()
        for delay in range(10):
            call = asyncio.create_task(client.connection.transact(work))
            await asyncio.sleep(delay / 2000)
            call.cancel()
            await asyncio.wait([call])
            await other.connection.transact(work)
        await client.connection.transact(work)
        count = int((await other.read.notes("topic"))["count"])
        assert await other.read.count_schedules(ScheduleQuery()) == count >= 11

    @_check_if_shared
    async def test_each_due_record_is_claimed_once(self, client: Client) -> None:
        wanted = [f"{number:03}" for number in range(150)]
        await client.write.put_schedules([schedule(id, due=1) for id in wanted])
        await client.write.put_runs([run(id, lane="runs", due=1) for id in wanted])
        schedules = await _race(client, lambda rival: claim(rival, "lane", 1, 10))
        assert sorted(id for records, _ in schedules for id in ids(records)) == wanted
        runs = await _race(client, lambda rival: start_due(rival, "runs", 1, 10))
        assert sorted(id for records, _ in runs for id in ids(records)) == wanted

    @_check_if_shared
    async def test_one_of_many_adds_a_schedule(self, client: Client) -> None:
        refused = await _race(client, lambda rival: rival.write.add_schedules([schedule("a")]))
        assert refused.count([]) == 1

    @_check_if_shared
    async def test_one_of_many_completes_a_run(self, client: Client) -> None:
        await client.write.put_runs([running("1")])
        refused = await _race(client, lambda rival: rival.write.complete_runs([Returned(running("1"))]))
        assert refused.count([]) == 1

    @_check_if_shared
    async def test_a_schedule_that_was_read_for_writing_is_held(self, client: Client) -> None:
        reads: list[Work[Any]] = [
            lambda transaction: transaction.get_schedules(["a"]),
            lambda transaction: transaction.find_schedules(ScheduleQuery()),
        ]
        for read in reads:
            await client.write.put_schedules([schedule("a", generation=0)])

            async def count(transaction: Transaction, read: Work[Any] = read) -> int:
                record = _only(await read(transaction))
                record.generation += 1
                await transaction.put_schedules([record])
                return int(record.generation)

            await _assert_counts_in_turn(client, count)

    @_check_if_shared
    async def test_a_schedule_that_is_not_found_locked_is_held(self, client: Client) -> None:
        async def count(transaction: Transaction) -> int:
            if await transaction.locked_schedules(["a", "absent"]) == {"a"}:
                return 0
            return await _count_in_a_note(transaction)

        await client.write.put_schedules([schedule("a")])
        assert await client.write.locked_schedules(["a", "absent"]) == set()
        counts = sorted(filter(None, await _race(client, lambda rival: rival.connection.transact(count))))
        assert counts == list(range(1, len(counts) + 1)) != []

    @_check_if_shared
    async def test_a_run_that_was_read_for_writing_is_held(self, client: Client) -> None:
        reads: list[Work[Any]] = [
            lambda transaction: transaction.get_runs(["1"]),
            lambda transaction: transaction.find_runs(RunQuery(jobs=["job"])),
            lambda transaction: transaction.first_live_runs(["key"], held=False),
        ]
        for read in reads:
            await client.write.put_runs([running("1")])

            async def count(transaction: Transaction, read: Work[Any] = read) -> int:
                record = _only(await read(transaction))
                record.failures += 1
                await transaction.put_runs([record])
                return int(record.failures)

            await _assert_counts_in_turn(client, count)

    @_check_if_shared
    async def test_a_lock_is_held_by_one_at_a_time(self, client: Client) -> None:
        async def count(transaction: Transaction) -> int:
            await transaction.lock("name")
            return await _count_in_a_note(transaction)

        await _assert_counts_in_turn(client, count)

    @_check_if_shared
    async def test_one_of_many_holds_a_node_to_delete_it(self, client: Client) -> None:
        async def bury(transaction: Transaction) -> bool:
            existed = await transaction.hold_node("dead")
            await transaction.delete_node("dead")
            return existed

        await client.write.put_node(node("dead"))
        assert (await _race(client, lambda rival: rival.connection.transact(bury))).count(True) == 1

    @_check_if_shared
    async def test_a_shared_hold_on_a_node_keeps_out_one_that_is_not(self, client: Client) -> None:
        ways = iter([True])

        async def count(transaction: Transaction, shared: bool) -> int:
            await transaction.hold_node("node", shared=shared)
            return await _count_in_a_note(transaction)

        def hold(rival: Client) -> Awaitable[int]:
            shared = next(ways, False)
            return rival.connection.transact(lambda transaction: count(transaction, shared))

        await client.write.put_node(node("node"))
        assert sorted(await _race(client, hold)) == list(range(1, _RIVALS * _ROUNDS + 1))

    @_check_if_shared
    async def test_crosswise_locks_sort_themselves_out(self, client: Client) -> None:
        order = ["a", "b"]

        def take_both(rival: Client) -> Awaitable[int]:
            order.reverse()
            first, second = order

            async def count(transaction: Transaction) -> int:
                await transaction.lock(first)
                await transaction.lock(second)
                return await _count_in_a_note(transaction)

            return rival.connection.transact(count)

        rivals = [client, await client.another()]
        assert sorted(await asyncio.gather(*map(take_both, rivals))) == [1, 2]

    @_check_if_shared
    async def test_another_thread_connects_with_its_own_loop(self, client: Client) -> None:
        async def beat() -> bool:
            async with AsyncExitStack() as cleanup:
                return await (await Client.open(client.store, cleanup)).write.beat("node", 9)

        await client.write.put_node(node("node"))
        assert await asyncio.to_thread(asyncio.run, beat())
        assert [record.beats for record in await client.read.nodes()] == [1]

    @_check_if_shared
    async def test_a_closed_connection_refuses_work(self, client: Client) -> None:
        await client.connection.close()
        with pytest.raises(StoreError):
            await client.read.heads()

    def test_many_open_a_new_store_at_once(self, store: Store) -> None:
        async def add() -> int:
            async with AsyncExitStack() as cleanup:
                return len(await (await Client.open(store, cleanup)).write.add_schedules([schedule("a")]))

        async def race() -> list[int]:
            return await asyncio.gather(*(add() for _ in range(8)))

        assert sorted(asyncio.run(race())) == [0] + [1] * 7


def _only(found: Any) -> Any:
    (record,) = found.values() if isinstance(found, dict) else found
    return record

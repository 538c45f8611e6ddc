"""Checks of how a store keeps, finds and hands out schedules."""

from dataclasses import replace
from typing import Any

from asyncsched.model.options import read_options
from asyncsched.model.records import COPY, DECLARED, DYNAMIC, ORPHAN, SEPARATOR, ScheduleRecord
from asyncsched.stores.contract.harness import (
    AWKWARD_JSON,
    ORDERED_IDS,
    Client,
    check,
    ids,
    options,
    schedule,
)
from asyncsched.stores.protocol import ScheduleQuery, Transaction


async def _found(client: Client, **conditions: Any) -> list[str]:
    query = ScheduleQuery(**conditions)
    found = ids(await client.read.find_schedules(query))
    assert ids(await client.write.find_schedules(query)) == found
    if query.limit is None:
        assert await client.read.count_schedules(query) == len(found)
    return found


async def claim(client: Client, lane: str, now: int, limit: int) -> tuple[list[ScheduleRecord], int | None]:
    """Take due schedules and write them back with no slot left, as the engine would."""

    async def work(transaction: Transaction) -> tuple[list[ScheduleRecord], int | None]:
        [(records, head)] = await transaction.due_schedules([lane], now, limit)
        for record in records:
            record.last_at, record.slot, record.due = record.due, None, None
        await transaction.advance_schedules(records)
        return records, head

    return await client.connection.transact(work)


class ScheduleChecks:
    @check
    async def test_a_schedule_comes_back_as_it_went_in(self, client: Client) -> None:
        full = schedule(
            f"{'é' * 200}{SEPARATOR}node",
            kind=COPY,
            options=options(group="g", calendar="c", priority=-3, title="T", managed=None),
            anchor=-(2**55),
            generation=2**62,
            lane=f"job{SEPARATOR}-3",
            data=AWKWARD_JSON,
            origin="origin",
            slot=2**57,
            due=2**57 + 1,
            last_at=0,
            paused=True,
            state='{"n":1}',
            declaration="declaration",
            fault="fault",
        )
        large = schedule("large", data=f'{{"text":"{"x" * (1 << 20)}"}}')
        for batch in ([full], [schedule("bare"), large]):
            await client.write.put_schedules([replace(record) for record in batch])
            stored = await client.read.get_schedules([*ids(batch), "absent"], lock=False)
            for record in stored.values():
                record.read_trigger()
                assert type(record.paused) is bool
            assert stored == {record.id: record for record in batch}

    @check
    async def test_an_unreadable_schedule_is_kept_as_it_is(self, client: Client) -> None:
        await client.write.put_schedules([schedule("a", trigger="{oops", options=read_options("[oops"))])
        await client.write.put_schedules(list((await client.write.get_schedules(["a"])).values()))
        stored = (await client.read.get_schedules(["a"]))["a"]
        assert (stored.trigger, stored.options.text) == ("{oops", "[oops")
        assert stored.options.fault is not None

    @check
    async def test_adding_leaves_what_exists_and_returns_the_newcomer(self, client: Client) -> None:
        assert await client.write.add_schedules([schedule("a", generation=1)]) == []
        rival = schedule("a", generation=2)
        assert await client.write.add_schedules([rival]) == [rival]
        assert await client.write.add_schedules([schedule("b", generation=3), rival]) == [rival]
        stored = await client.read.get_schedules(["a", "b"])
        assert {id: record.generation for id, record in stored.items()} == {"a": 1, "b": 3}

    @check
    async def test_adding_one_says_whether_it_was_new(self, client: Client) -> None:
        assert await client.connection.add_schedule(schedule("a", generation=1, due=5, data='{"n":1}'))
        assert not await client.connection.add_schedule(schedule("a", generation=2))
        stored = (await client.read.get_schedules(["a"]))["a"]
        assert (stored.generation, stored.due, stored.data) == (1, 5, '{"n":1}')

    @check
    async def test_putting_replaces_a_schedule_everywhere(self, client: Client) -> None:
        old = schedule("a", kind=DECLARED, options=options(group="old"), due=5, state="{}", fault="fault")
        await client.write.put_schedules([old])
        await client.write.put_schedules([schedule("a", job="new", lane="new", due=9), schedule("b")])
        assert await _found(client, jobs=["new"]) == ["a"]
        assert await _found(client, group="old") == await _found(client, kinds=[DECLARED]) == []
        assert await _found(client, faulty=True) == []
        assert (await claim(client, "lane", 100, 10))[0] == []
        (claimed,), _ = await claim(client, "new", 100, 10)
        assert (claimed.id, claimed.state) == ("a", None)

    @check
    async def test_a_deleted_schedule_is_gone_and_its_id_is_free(self, client: Client) -> None:
        await client.write.put_schedules([schedule("a", due=1, kind=DECLARED), schedule("b", due=2)])
        await client.write.delete_schedules(["a", "absent"])
        assert await _found(client) == ["b"]
        assert await _found(client, kinds=[DECLARED]) == []
        assert ids((await claim(client, "lane", 100, 10))[0]) == ["b"]
        assert await client.write.add_schedules([schedule("a")]) == []
        assert await _found(client) == ["a", "b"]

    @check
    async def test_due_schedules_come_earliest_first_and_never_early(self, client: Client) -> None:
        dues = {"a": 30, "b": 10, "c": 41, "d": 20, "e": 40, "never": None}
        await client.write.put_schedules([schedule(id, due=due) for id, due in dues.items()])
        await client.write.put_schedules([schedule("elsewhere", lane="other", due=1)])
        assert await claim(client, "lane", 9, 10) == ([], 10)
        records, head = await claim(client, "lane", 40, 2)
        assert ids(records) == ["b", "d"]
        assert head is not None and head <= 30
        records, head = await claim(client, "lane", 40, 10)
        assert (ids(records), head) == (["a", "e"], 41)
        records, head = await claim(client, "lane", 2**60, 10)
        assert (ids(records), head) == (["c"], None)
        assert await claim(client, "absent", 2**60, 10) == ([], None)

    @check
    async def test_lanes_are_taken_from_in_the_order_given_until_the_limit(self, client: Client) -> None:
        dues = {"z1": 8, "z2": 9, "z3": 50, "m1": 3, "m2": 4, "a1": 1, "a2": 2, "l1": 60}
        waiting = [schedule(id, lane=id[0], due=due) for id, due in dues.items()]
        lanes = ["z", "empty", "l", "m", "a"]

        async def take(limit: int) -> list[tuple[list[str], int | None]]:
            await client.write.put_schedules(waiting)
            return [(ids(some), head) for some, head in await client.write.due_schedules(lanes, 10, limit)]

        emptied = [(["z1", "z2"], 50), ([], None), ([], 60)]
        assert await take(7) == [*emptied, (["m1", "m2"], None), (["a1", "a2"], None)]
        *before, (last, head) = await take(3)
        assert (before, last) == (emptied, ["m1"])
        assert head is not None and head <= 4
        assert [some for some, _ in await take(2)] == [["z1", "z2"]]

    @check
    async def test_a_large_batch_of_one_instant_is_handed_out_once(self, client: Client) -> None:
        wanted = [f"{number:04}" for number in range(2501)]
        assert await client.write.add_schedules([schedule(id, due=7) for id in wanted]) == []
        assert sorted(await client.read.get_schedules(wanted)) == wanted
        claimed: list[str] = []
        for expected in (1200, 1200, 101):
            records, head = await claim(client, "lane", 7, 1200)
            assert (len(records), head) == (expected, 7 if expected == 1200 else None)
            claimed += ids(records)
        assert sorted(claimed) == wanted
        await client.write.delete_schedules(wanted)
        assert await _found(client) == []

    @check
    async def test_advancing_moves_a_schedule_and_keeps_the_rest(self, client: Client) -> None:
        await client.write.put_schedules(
            [schedule("a", slot=5, due=5, data="{}"), schedule("b", slot=6, due=6)]
        )

        async def advance(transaction: Transaction) -> None:
            record = (await transaction.get_schedules(["a"]))["a"]
            record.slot, record.due, record.last_at = 50, 55, 5
            await transaction.advance_schedules([record])

        await client.connection.transact(advance)
        stored = (await client.read.get_schedules(["a"]))["a"]
        assert (stored.slot, stored.due, stored.last_at, stored.data) == (50, 55, 5, "{}")
        records, head = await claim(client, "lane", 54, 10)
        assert (ids(records), head) == (["b"], 55)

    @check
    async def test_schedules_are_listed_by_code_point_in_pages(self, client: Client) -> None:
        grouped = options(group="g")
        await client.write.put_schedules(
            [schedule(id, kind=DECLARED, options=grouped) for id in ORDERED_IDS[::-1]]
        )
        narrowings: list[dict[str, Any]] = [{}, {"group": "g"}, {"kinds": [DECLARED]}]
        for conditions in narrowings:
            assert await _found(client, **conditions) == ORDERED_IDS
            assert await _found(client, limit=3, **conditions) == ORDERED_IDS[:3]
            assert await _found(client, after="Z", limit=4, **conditions) == ["_", "a", "a b", "a-c"]
            assert await _found(client, after="é!", **conditions) == ORDERED_IDS[-2:]

    @check
    async def test_each_condition_narrows_the_schedules_found(self, client: Client) -> None:
        await client.write.put_schedules(
            [
                schedule("a", slot=30, options=options(group="g", calendar="holidays")),
                schedule("b", slot=10, kind=DECLARED, paused=True, options=options(group="g")),
                schedule("c", slot=10, kind=ORPHAN, options=options(managed=None)),
                schedule("d", slot=31, job="other", fault="broken"),
                schedule("e", job="third"),
            ]
        )
        assert await _found(client, kinds=[DECLARED, ORPHAN]) == ["b", "c"]
        assert await _found(client, kinds=[DYNAMIC, ORPHAN]) == ["a", "c", "d", "e"]
        assert await _found(client, jobs=["other", "third"]) == ["d", "e"]
        assert await _found(client, jobs=[]) == await _found(client, kinds=[]) == []
        assert await _found(client, group="g") == ["a", "b"]
        assert await _found(client, calendar="holidays") == ["a"]
        assert await _found(client, paused=True) == ["b"]
        assert await _found(client, paused=False, group="g") == ["a"]
        assert await _found(client, faulty=True) == ["d"]
        assert await _found(client, visible=True) == ["a", "b", "d", "e"]
        assert await _found(client, known_jobs=["job", "third"]) == ["c", "d"]
        assert await _found(client, known_jobs=["job", "third"], orphans=False) == ["a", "b", "e"]
        assert await _found(client, known_jobs=[]) == ["a", "b", "c", "d", "e"]
        assert await _found(client, slot_until=30) == ["b", "c", "a"]
        assert await _found(client, slot_until=30, limit=1) == ["b"]

    @check
    async def test_search_ignores_case_and_has_no_wildcards(self, client: Client) -> None:
        await client.write.put_schedules(
            [
                schedule("100%"),
                schedule("a", job="Send_Mail"),
                schedule("b", options=options(group="Straße")),
                schedule("c", options=options(title="Tom's back\\slash")),
            ]
        )
        expected = {"%": "100%", "_": "a", "MAIL": "a", "STRASSE": "b", "\\": "c", "m's": "c"}
        for text, id in expected.items():
            assert await _found(client, search=text) == [id]
        assert await _found(client, search="s.nd") == await _found(client, search="zz\0") == []

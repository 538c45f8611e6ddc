"""Checks of how a store keeps, finds, completes and trims runs."""

from dataclasses import replace
from typing import Any

from asyncsched.model.records import (
    DECLARED,
    MANUAL,
    NOTABLE,
    PINNED,
    ROUTINE,
    RUNNING,
    SEPARATOR,
    WAITING,
    RunRecord,
)
from asyncsched.stores.contract.harness import (
    AWKWARD_JSON,
    ORDERED_IDS,
    Client,
    Returned,
    check,
    ids,
    options,
    run,
    running,
    schedule,
)
from asyncsched.stores.protocol import RunQuery, ScheduleQuery, Transaction


async def _found(client: Client, **conditions: Any) -> list[str]:
    query = RunQuery(**conditions)
    found = ids(await client.read.find_runs(query))
    assert ids(await client.write.find_runs(query)) == found
    if query.limit is None:
        assert await client.read.count_runs(query) == len(found)
    return found


async def _first_live(client: Client, keys: list[str], *, held: bool) -> dict[str, str]:
    return {key: found.id for key, found in (await client.write.first_live_runs(keys, held=held)).items()}


async def start_due(client: Client, lane: str, now: int, limit: int) -> tuple[list[RunRecord], int | None]:
    """Take due runs and write them back as running, as the engine would."""

    async def work(transaction: Transaction) -> tuple[list[RunRecord], int | None]:
        [(records, head)] = await transaction.due_runs([lane], now, limit)
        for record in records:
            record.shelf, record.due, record.attempt = RUNNING, None, record.attempt + 1
        await transaction.put_runs(records)
        return records, head

    return await client.connection.transact(work)


class RunChecks:
    @check
    async def test_a_run_comes_back_as_it_went_in(self, client: Client) -> None:
        full = RunRecord(
            *(
                "full",
                "job",
                f"key{SEPARATOR}node",
                2**62,
                options(managed=None),
                AWKWARD_JSON,
                "origin",
                MANUAL,
            ),
            scheduled_at=-(2**55),
            previous_at=1,
            missed_since=2,
            closes=True,
            plain=False,
            shelf=WAITING,
            status="failed",
            attempt=2**31 - 1,
            node="node",
            started_at=3,
            recover=False,
            finished_at=4,
            result=AWKWARD_JSON,
            error="Traceback\n\t'é' \\N",
            lane="lane",
            due=2**57,
            failures=5,
            crashes=6,
            cancelling=True,
            earlier="[]",
        )
        # Stores tend to write one, a few and many in different ways.
        for size in (1, 3, 1100):
            batch = [replace(full, id=f"{size}-{number}") for number in range(size)]
            batch[1:2] = [run(f"{size}-bare", key=None)] if size > 1 else []
            await client.write.put_runs([replace(record) for record in batch])
            stored = await client.read.get_runs([*ids(batch), "absent"])
            assert stored == {record.id: record for record in batch}
            first = stored[f"{size}-0"]
            assert {type(flag) for flag in (first.closes, first.plain, first.recover, first.cancelling)} == {
                bool
            }

    @check
    async def test_putting_replaces_a_run_that_was_not_read_first(self, client: Client) -> None:
        await client.write.put_runs([run("a", lane="lane", due=5, data="{}")])
        await client.write.put_runs([run("a", shelf=NOTABLE, status="failed"), run("b")])
        assert (await client.read.get_runs(["a"]))["a"] == run("a", shelf=NOTABLE, status="failed")
        assert await _found(client, shelves=[WAITING]) == ["b"]
        assert await _first_live(client, ["key"], held=False) == {}
        assert (await start_due(client, "lane", 100, 10))[0] == []

    @check
    async def test_a_run_can_be_put_twice_in_one_transaction(self, client: Client) -> None:
        async def work(transaction: Transaction) -> None:
            await transaction.put_runs([running("a")])
            await transaction.put_runs([run("a", shelf=PINNED)])

        await client.connection.transact(work)
        assert await _found(client, shelves=[PINNED]) == await _found(client) == ["a"]

    @check
    async def test_due_runs_come_earliest_first_and_never_early(self, client: Client) -> None:
        dues = {"a": 30, "b": 10, "c": 41, "d": 20, "held": None}
        await client.write.put_runs([run(id, lane="lane", due=due) for id, due in dues.items()])
        await client.write.put_runs([run("elsewhere", lane="other", due=1)])
        assert await start_due(client, "lane", 9, 10) == ([], 10)
        records, head = await start_due(client, "lane", 30, 2)
        assert ids(records) == ["b", "d"]
        assert head is not None and head <= 30
        records, head = await start_due(client, "lane", 30, 10)
        assert (ids(records), head) == (["a"], 41)

    @check
    async def test_the_oldest_live_run_of_each_key_is_found(self, client: Client) -> None:
        copy = f"a{SEPARATOR}node"
        await client.write.put_runs(
            [
                run("1", key="a", shelf=ROUTINE),
                running("2", key=copy),
                run("3", key="a"),
                running("4", key="a"),
                run("5", key="a"),
                running("6", key="a"),
                run("7", key="b", lane="lane", due=9),
                run("8", key="c", shelf=PINNED),
                running("9", key=None),
            ]
        )
        keys = ["a", "b", "c", "absent", copy]
        assert await _first_live(client, keys, held=False) == {"a": "4", "b": "7", copy: "2"}
        assert await _first_live(client, keys, held=True) == {"a": "3"}
        await client.write.delete_runs(["3", "4", "absent"])
        assert await _first_live(client, ["a"], held=False) == {"a": "6"}
        assert await _first_live(client, ["a"], held=True) == {"a": "5"}

    @check
    async def test_the_oldest_live_run_is_not_the_one_written_first(self, client: Client) -> None:
        await client.write.put_runs([run("1"), run("2"), running("3"), running("4")])
        await client.write.put_runs([run("1", crashes=1), running("3", cancelling=True)])
        assert await _first_live(client, ["key"], held=True) == {"key": "1"}
        assert await _first_live(client, ["key"], held=False) == {"key": "3"}

    @check
    async def test_runs_are_listed_newest_first_in_pages(self, client: Client) -> None:
        await client.write.put_runs([run(id, shelf=number % 6) for number, id in enumerate(ORDERED_IDS)])
        narrowings: list[dict[str, Any]] = [
            {},
            {"jobs": ["job"]},
            {"schedule_id": "key"},
            {"shelves": range(6)},
        ]
        for conditions in narrowings:
            assert await _found(client, **conditions) == ORDERED_IDS[::-1]
            assert await _found(client, limit=3, **conditions) == ORDERED_IDS[:-4:-1]
            assert await _found(client, after="a b", limit=4, **conditions) == ["a", "_", "Z", "B"]

    @check
    async def test_each_condition_narrows_the_runs_found(self, client: Client) -> None:
        await client.write.put_runs(
            [
                running("1", key="a", node="first"),
                running("2", key=f"a{SEPARATOR}second", node="second", cancelling=True, job="other"),
                run("3", key="ab", options=options(managed=None)),
                run("4", key="a", shelf=NOTABLE, status="failed", node="first"),
                run("5", key=None, shelf=ROUTINE, status="succeeded", job="other"),
            ]
        )
        assert await _found(client, shelves=[RUNNING, WAITING]) == ["3", "2", "1"]
        assert await _found(client, shelves=[RUNNING], node="first") == ["1"]
        assert await _found(client, shelves=[RUNNING], cancelling=True) == ["2"]
        assert await _found(client, jobs=["other", "absent"]) == ["5", "2"]
        assert await _found(client, jobs=["other"], shelves=[ROUTINE]) == ["5"]
        assert await _found(client, jobs=[]) == await _found(client, shelves=[]) == []
        assert await _found(client, schedule_id="a") == ["4", "2", "1"]
        assert await _found(client, schedule_id="a", shelves=[RUNNING], jobs=["job"]) == ["1"]
        assert await _found(client, status="failed") == ["4"]
        assert await _found(client, node="first") == ["4", "1"]
        assert await _found(client, visible=True) == ["5", "4", "2", "1"]

    @check
    async def test_completing_records_plain_successes_and_returns_the_others(self, client: Client) -> None:
        others = [running("fussy", plain=False), running("retried", attempt=2), run("waiting", attempt=1)]
        await client.write.put_runs([running("good", key="own", data="{}"), *map(replace, others)])
        # What the node remembers of a run can be out of date, so each of these looks as if it would do.
        successes = [Returned(running(id), result="7") for id in ("good", *ids(others), "absent")]
        assert await client.write.complete_runs(successes) == successes[1:]
        expected = running("good", key="own", data="{}")
        expected.succeed(500, "7")
        stored = await client.read.get_runs(["good", *ids(others)])
        assert stored == {record.id: record for record in (expected, *others)}
        assert await _first_live(client, ["own"], held=False) == {}
        assert await _found(client, shelves=[ROUTINE]) == ["good"]
        assert await client.write.complete_runs(successes[:1]) == successes[:1]

    @check
    async def test_completing_deletes_only_the_schedule_that_the_run_spent(self, client: Client) -> None:
        changes: dict[str, dict[str, Any]] = {
            "declared": {"kind": DECLARED},
            "fired again": {"last_at": 101},
            "has a slot": {"slot": 200},
            "not closed": {},
            "not ours": {},
            "replaced": {"generation": 2},
            "spent": {},
        }
        await client.write.put_schedules([schedule(id, **{"last_at": 100, **changes[id]}) for id in changes])
        runs = [running(id, key=id, closes=id != "not closed") for id in (*changes, "deleted")]
        await client.write.put_runs([replace(record) for record in runs])
        successes = [Returned(record, number=2 if record.id == "not ours" else 1) for record in runs]
        assert [left.run.id for left in await client.write.complete_runs(successes)] == ["not ours"]
        assert ids(await client.read.find_schedules(ScheduleQuery())) == list(changes)[:-1]

    @check
    async def test_trimming_spares_the_newest_and_other_shelves(self, client: Client) -> None:
        await client.write.put_runs([run(str(n), shelf=ROUTINE, finished_at=n) for n in range(8)])
        await client.write.put_runs([run("!a", shelf=NOTABLE), run("!b", shelf=ROUTINE, job="other")])
        assert await client.write.trim_runs("job", ROUTINE, 8, None, 100) == 0
        assert await client.write.trim_runs("job", ROUTINE, 3, None, 2) == 2
        assert await client.write.trim_runs("job", ROUTINE, 3, None, 100) == 3
        assert await _found(client) == ["7", "6", "5", "!b", "!a"]
        assert await client.write.trim_runs("job", ROUTINE, 0, None, 100) == 3
        assert await client.write.trim_runs("absent", ROUTINE, 0, None, 100) == 0
        assert await _found(client) == ["!b", "!a"]

    @check
    async def test_trimming_spares_what_finished_late(self, client: Client) -> None:
        finished = {"1": 90, "2": 10, "3": 50, "4": 49, "5": 10}
        await client.write.put_runs([run(id, shelf=NOTABLE, finished_at=at) for id, at in finished.items()])
        assert await client.write.trim_runs("job", NOTABLE, 1, 50, 100) == 2
        assert await _found(client) == ["5", "3", "1"]

    @check
    async def test_history_jobs_are_those_with_a_finished_run(self, client: Client) -> None:
        assert await client.read.history_jobs() == []
        shelved = [
            ("a", ROUTINE),
            ("a", PINNED),
            ("b", ROUTINE),
            ("c", PINNED),
            ("d", WAITING),
            ("e", RUNNING),
        ]
        await client.write.put_runs([run(f"{job}{shelf}", job=job, shelf=shelf) for job, shelf in shelved])
        assert sorted(await client.read.history_jobs()) == ["a", "b", "c"]
        await client.write.delete_runs([f"b{ROUTINE}"])
        assert sorted(await client.read.history_jobs()) == ["a", "c"]

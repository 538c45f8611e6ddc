"""One seeded story: random calls and faults, a check after each, and then calm until all has settled."""

from collections import Counter
from contextlib import suppress
from random import Random

from asyncsched import Cron, Delay, Interval, InvalidInput, InvalidTrigger, Once, StoreError
from asyncsched.model.records import COPY, DYNAMIC, TEMPLATE, WAITING
from asyncsched.timing import SECOND, to_datetime
from tests.faults.virtual import wiring
from tests.faults.virtual.application import CALENDARS, JOBS, RELEASES, Application, calendar_of
from tests.faults.virtual.cluster import LEASE, Cluster
from tests.faults.virtual.oracle import CRON_PERIOD, Oracle

_MOST_NODES = 3
_IDS = [f"s{number}" for number in range(6)]
_MISHAPS = [None, wiring.REFUSE, wiring.ROLL_BACK, *[wiring.LOSE_REPLY] * 3, wiring.LOSE_REPLY_AND_LINK]


async def tell_story(store, seed, steps=60, tamper=None):
    """Raise `Violation` if an invariant breaks; else return how many runs ended with each status."""
    async with Cluster.open(store, f"seed {seed}") as cluster:
        cluster.network.tamper = tamper or cluster.network.tamper
        if seed % 2:
            cluster.network.batch = 1  # any claim is then a backlog, and turns are taken side by side
        story = Story(cluster, seed)
        try:
            await story.tell(steps)
        except AssertionError as error:
            error.add_note("\n".join([f"seed {seed}:", *story.lines]))
            raise
        return Counter(run.status for run in story.oracle.seen.runs.values())


class Story:
    def __init__(self, cluster, seed):
        self.oracle = Oracle(cluster)
        self.lines = []
        self._cluster = cluster
        self._random = Random(seed)
        self._application = Application(cluster, self.oracle, Random(seed))
        self._release = 1
        self._requests = {}
        self._edited = set()
        weights = {
            self.schedule: 8,
            self.schedule_the_same: 1,
            self.unschedule: 1,
            self.reschedule: 1,
            self.pause: 1,
            self.resume: 2,
            self.run_now: 2,
            self.cancel_run: 2,
            self.retry_run: 2,
            self.set_calendar: 1,
            self.standby: 1,
            self.activate: 2,
            self.start_node: 3,
            self.stop_node: 1,
            self.crash_node: 1,
            self.redeploy: 2,
            self.cut_link: 1,
            self.mend_link: 3,
            self.plan_mishaps: 4,
            self.step_forward: 0.5,
            self.step_back: 0.5,
        }
        # Each story leaves some actions out and stresses others, which reaches states that a blend doesn't.
        self._weights = {
            action: weight * self._random.choice([0, 1, 1, 3]) for action, weight in weights.items()
        }
        self._weights[self.schedule], self._weights[self.start_node] = 8, 3

    async def tell(self, steps):
        random = self._random
        await self.start_node(None)
        await self._check()
        for _ in range(steps):
            (action,) = random.choices(list(self._weights), list(self._weights.values()))
            node = random.choice(self._cluster.nodes) if self._cluster.nodes else None
            action = self.start_node if node is None else action
            self._say(action.__name__, node and node._node_id)
            try:
                await action(node)
            except StoreError as error:
                self._say("  failed:", error)
            await self._check()
            await self._advance(random.choice([0.01, 0.3, 1, 1, 2, 4, LEASE + 3]) * random.uniform(0.8, 1.2))
        await self._calm_down()

    async def _calm_down(self):
        self._say("calm")
        self._application.calm = True
        for node in self._cluster.nodes:
            node.store.cut, node.store.mishaps = False, []
            await node.activate()
        await self.start_node(None)
        for _ in range(5):
            await self._advance(LEASE + 0.0001)
        self.oracle.check_settled()
        for node in self._cluster.nodes:
            assert (health := await node.health()).ok, health

    async def _advance(self, seconds):
        async def settle():
            self.oracle.note_trouble()
            await self._cluster.settle()

        await self._cluster.clock.advance(round(seconds * SECOND), settle)
        await self._check()

    async def _check(self):
        self.oracle.note_trouble()
        await self._cluster.settle()
        await self.oracle.check(self._edited)
        self._edited = set()

    def _say(self, *words):
        self.lines.append(f"{self._cluster.clock.now()} {' '.join(map(str, words))}")

    def _trigger(self, kinds):
        """A trigger whose first slot is ahead, and that slot."""
        random, now = self._random, self._cluster.clock.now()
        first = now + random.randrange(1, 4 * SECOND)
        kind, start, period = random.choice(kinds), to_datetime(first), random.choice([2, 5, 9])
        if kind is Cron:
            return Cron(f"0/{CRON_PERIOD} * * * * ?"), now - now % (
                CRON_PERIOD * SECOND
            ) + CRON_PERIOD * SECOND
        if kind is Interval:
            return Interval(period, start=start, repeat_count=random.choice([None, 1, 6])), first
        return Once(start) if kind is Once else Delay(period, start=start), first

    def _pick_schedule(self):
        ids = [id for id, record in self.oracle.seen.schedules.items() if record.kind != COPY]
        id = self._random.choice(sorted(ids) or _IDS)
        self._say("  of", id)
        return id

    def _pick_run(self, wanted):
        runs = sorted(
            filter(wanted, self.oracle.seen.runs.values()), key=lambda run: (run.scheduled_at, run.job)
        )
        run_id = self._random.choice(runs).id if runs else "none"
        self._say("  of", run_id)
        return run_id

    async def schedule(self, node):
        random, token = self._random, f"t{len(self.lines)}"
        per = random.choice(["cluster"] * 7 + ["process"])
        trigger, first = self._trigger([Once, Once, Interval, Interval, *[Cron, Delay] * (per == "cluster")])
        id = token if isinstance(trigger, Once) and random.random() < 0.6 else random.choice(_IDS)
        on_calendar = isinstance(trigger, Cron) and random.random() < 0.6
        request = {
            "job": random.choice([*JOBS, "plain"]),
            "trigger": trigger,
            "id": id,
            "data": {"token": token, "counts": random.random() < 0.5},
            "misfire": random.choice(["once", "all", "skip"]),
            "misfire_grace": random.choice([1, 60]),
            "overlap": random.choice(["skip", "queue", "allow"]),
            "jitter": random.choice([0, 0, 0, 1.5]),
            "priority": random.choice([0, 0, 5]),
            "calendar": "quiet" if on_calendar else None,
            "per": per,
        }
        self._say(" ", request)
        self._edited.add(id)
        self._requests.pop(id, None)
        await node.schedule(**request)
        stored = (await self._cluster.snapshot()).schedules.get(id)
        accepted = stored is not None and token in stored.data and (on_calendar or stored.slot == first)
        self.oracle.require(accepted, "schedule lost", request, stored)
        self._requests[id] = request

    async def schedule_the_same(self, node):
        id = self._pick_schedule()
        before = self.oracle.seen.schedules.get(id)
        if id in self._requests and before is not None and before.slot is not None:
            with suppress(InvalidTrigger):  # all its slots are overdue
                await node.schedule(**self._requests[id])
            after = (await self._cluster.snapshot()).schedules[id]
            self.oracle.require(
                after.generation == before.generation, "same schedule replaced", before, after
            )

    async def unschedule(self, node):
        id = self._pick_schedule()
        if id not in self.oracle.seen.schedules or self.oracle.seen.schedules[id].kind in (DYNAMIC, TEMPLATE):
            self._edited.add(id)
            self.oracle.cancellable.add(id)
            await node.unschedule(id)

    async def reschedule(self, node):
        id = self._pick_schedule()
        self._edited.add(id)
        self._requests.pop(id, None)
        with suppress(InvalidInput):
            await node.reschedule(id, self._trigger([Once, Interval])[0])

    async def pause(self, node):
        with suppress(InvalidInput):
            await node.pause(self._pick_schedule())

    async def resume(self, node):
        paused = [id for id, one in self.oracle.seen.schedules.items() if one.paused and one.kind != COPY]
        if paused:
            self._edited.add(id := self._random.choice(sorted(paused)))
            await node.resume(id)

    async def run_now(self, node):
        with suppress(InvalidInput):
            if self._random.random() < 0.7:
                run = await node.run_now(self._pick_schedule())
            else:
                run = await node.run_now(job=self._random.choice(list(JOBS)))
            self.oracle.require(run.id in (await self._cluster.snapshot()).runs, "run lost", run)

    async def cancel_run(self, node):
        self.oracle.cancellable.add(run_id := self._pick_run(lambda run: run.shelf <= WAITING))
        with suppress(InvalidInput):
            await node.cancel_run(run_id)

    async def retry_run(self, node):
        # A rename leaves finished runs under the former id, apart from the schedule's state.
        former = {"report", "digest"}.difference(self.oracle.seen.schedules)
        run_id = self._pick_run(
            lambda run: run.status not in ("succeeded", "skipped") and run.key not in former
        )
        self.oracle.retried.add(run_id)
        with suppress(InvalidInput):
            await node.retry_run(run_id)

    async def set_calendar(self, node):
        seconds = self._random.choice(CALENDARS)
        self._edited |= {id for id, one in self.oracle.seen.schedules.items() if one.options.calendar_name}
        try:
            await node.set_calendar("quiet", calendar_of(seconds))
        finally:
            stored = await self._cluster.calendar("quiet")
            self.oracle.excluded = next(
                (one for one in CALENDARS if calendar_of(one) == stored), CALENDARS[0]
            )

    async def standby(self, node):
        await node.standby()

    async def activate(self, node):
        await node.activate()

    async def start_node(self, _):
        if len(self._cluster.nodes) < _MOST_NODES:
            room = self._random.choice([3, 1000])
            node = await self._cluster.start(self._application.build(self._release, max_concurrent_runs=room))
            self._say("  started", node._node_id, "release", self._release, "room", room)

    async def stop_node(self, node):
        await self._cluster.stop(node)

    async def crash_node(self, node):
        await self._cluster.crash(node)

    async def redeploy(self, node):
        """Replace one node with one of any release; the rest may follow as they come and go."""
        self._release = self._random.choice(RELEASES)
        await self._cluster.stop(node)
        await self.start_node(None)

    async def cut_link(self, node):
        node.store.cut = True

    async def mend_link(self, _):
        for node in self._cluster.nodes:
            node.store.cut = False

    async def plan_mishaps(self, node):
        node.store.mishaps = self._random.choices(_MISHAPS, k=self._random.randint(1, 4))
        self._say(" ", node.store.mishaps)

    async def step_forward(self, _):
        self._cluster.clock.step_wall_clock(self._random.randrange(2 * SECOND, 90 * SECOND))

    async def step_back(self, _):
        self.oracle.stepped_back = True
        self._cluster.clock.step_wall_clock(-self._random.randrange(2 * SECOND, 40 * SECOND))

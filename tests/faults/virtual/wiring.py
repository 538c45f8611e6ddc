"""A store wrapped so that each node's link to it can be broken."""

import asyncio
from contextlib import contextmanager

from asyncsched import StoreError
from asyncsched.stores.protocol import Connection, Store

REFUSE = "refuse"
ROLL_BACK = "roll back"
LOSE_REPLY = "lose the reply"
LOSE_REPLY_AND_LINK = "lose the reply and the link"


class Network:
    """What all wires to one store share. It passes on hints itself, since a store polls by real time."""

    def __init__(self, store):
        self.store = store
        self.connections = []
        self.calls_made = 0
        self.quiet = asyncio.Event()
        self.quiet.set()
        self.tamper = lambda tx: tx
        """Stands between the engine and each transaction."""
        self.batch = Store.batch
        self._calls_open = 0

    @contextmanager
    def call(self):
        self.calls_made += 1
        self._calls_open += 1
        self.quiet.clear()
        try:
            yield
        finally:
            self._calls_open -= 1
            if not self._calls_open:
                self.quiet.set()

    def due(self, lane, at):
        for connection in self.connections:
            if connection.watcher is not None and not connection.wire.cut:
                connection.watcher.due(lane, at)

    def changed(self):
        """Left to the heartbeat, after which a node looks around."""


class Wire(Store):
    """One node's way to the store."""

    def __init__(self, network):
        self.network = network
        self.batch, self.writers = network.batch, 2
        self.cut = False
        self.mishaps = []
        """What happens to the next writes, in order; None lets one through. Heartbeats are not counted."""

    async def connect(self, name):
        self.require_link()
        with self.network.call():
            return _WiredConnection(self, await self.network.store.connect(name))

    def describe(self):
        return self.network.store.describe()

    def require_link(self):
        if self.cut:
            raise StoreError("the link is cut")


class _WiredConnection(Connection):
    def __init__(self, wire, inner):
        self.wire = wire
        self._inner = inner
        inner.watcher = wire.network
        wire.network.connections.append(self)

    async def transact(self, work, *, write=True):
        wire = self.wire
        wire.require_link()
        mishap = wire.mishaps.pop(0) if write and wire.mishaps and self.watcher is not None else None
        if mishap == REFUSE or (mishap == ROLL_BACK and not wire.network.store.shared):
            raise StoreError("the transaction was refused")  # the memory store can't roll back

        async def tampered(tx):
            result = await work(wire.network.tamper(tx))
            if mishap == ROLL_BACK:
                raise StoreError("the commit failed")
            return result

        with wire.network.call():
            result = await self._inner.transact(tampered, write=write)
        if mishap is not None:
            wire.cut = wire.cut or mishap == LOSE_REPLY_AND_LINK
            raise StoreError("the reply was lost")
        return result

    async def watch(self, watcher):
        await asyncio.Event().wait()

    async def close(self):
        self.wire.network.connections.remove(self)
        with self.wire.network.call():
            await self._inner.close()

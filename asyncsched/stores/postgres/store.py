"""The store's settings, and opening it."""

import re

import asyncpg

from asyncsched.errors import InvalidInput
from asyncsched.model.checks import check_integer
from asyncsched.model.options import Duration
from asyncsched.stores.postgres.connection import PostgresConnection
from asyncsched.stores.postgres.endpoint import Pool, read_pool, read_url
from asyncsched.stores.protocol import Store
from asyncsched.timing import SECOND, to_duration

_SCHEMA_NAME = re.compile(r"(?!pg_)[A-Za-z_][A-Za-z0-9_-]{0,62}")


class PostgresStore(Store):
    """A store in a schema of its own, reached by a URL or through the application's asyncpg pool.

    `schema` defaults to the URL's `schema=` parameter, and then to "asyncsched". `timeout` bounds the wait
    for a connection, for a lock, and for each answer. A scheduler opens up to `max_connections` as its work
    needs them, and one for its heartbeat. With `create=False`, the store must exist.

    A pool serves only its own event loop, and keeps no listener. So the heartbeat and the listener each open
    a connection beside it, with the pool's own arguments and its `connect` and `init` functions.
    """

    clustered = True

    def __init__(
        self,
        url_or_pool: str | Pool,
        *,
        schema: str | None = None,
        timeout: Duration = 10,
        max_connections: int = 4,
        create: bool = True,
    ) -> None:
        if isinstance(url_or_pool, str):
            self.pool, self.endpoint = None, read_url(url_or_pool)
        elif isinstance(url_or_pool, asyncpg.Pool):
            self.pool, self.endpoint = url_or_pool, read_pool(url_or_pool)
        else:
            raise InvalidInput(
                f"url_or_pool is a {type(url_or_pool).__name__}; give a URL or an asyncpg pool"
            )
        self.schema = self.endpoint.schema or "asyncsched" if schema is None else schema
        if not isinstance(self.schema, str) or not _SCHEMA_NAME.fullmatch(self.schema):
            raise InvalidInput(
                f"schema is {self.schema!r}; give up to 63 letters, digits, hyphens or underscores, "
                "beginning with a letter but not with pg_"
            )
        self.timeout = to_duration(timeout, "timeout") / SECOND
        if self.timeout < 0.001:
            raise InvalidInput(f"timeout is {timeout!r}; give the seconds that a call may take, such as 10")
        self.max_connections = check_integer(max_connections, "max_connections", 1)
        self.writers = min(2, self.max_connections)
        self.create = create

    async def connect(self, name: str) -> PostgresConnection:
        return await PostgresConnection(self, name).opened()

    def describe(self) -> str:
        return f"the PostgreSQL store in schema {self.schema} of {self.endpoint.shown}"

    def __repr__(self) -> str:
        return f"<{self.describe()}>"

"""An empty store of each kind. PostgreSQL is started when first needed, and stopped with `servers`."""

import tempfile
from contextlib import ExitStack, contextmanager
from functools import cache

from tests.support.postgres import PostgresServer, fresh_database

STORES = ("memory", "SQLite", "PostgreSQL")
servers = ExitStack()


@cache
def postgres_url():
    return servers.enter_context(PostgresServer()).url


@contextmanager
def empty_store(store):
    """The arguments that point a case at a new store of this kind."""
    if store == "PostgreSQL":
        with fresh_database(postgres_url()) as url:
            yield {"url": url}
    elif store == "SQLite":
        with tempfile.TemporaryDirectory() as folder:
            yield {"url": f"sqlite:///{folder}/jobs.db"}
    else:
        yield {} if store is None else {"url": "memory://"}

"""The tables' format, and its forward migrations.

Plans are cached, and statistics on a queue are always stale. So no statement leaves the planner a choice of
index: a table's primary key is one column, `address`, that no other index has, and every other index is
partial, on a condition that only the statements meant for it spell out.
"""

from hashlib import blake2b
from typing import TYPE_CHECKING

import asyncpg

from asyncsched.errors import IncompatibleStore
from asyncsched.model.records import SEPARATOR

if TYPE_CHECKING:
    from asyncsched.stores.postgres.links import Link

_VACUUM_OFTEN = "WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 2000)"

# Entry n takes a schema from format n to n + 1. A released entry never changes.
MIGRATIONS = (
    f"""
    CREATE TABLE {{schema}}.store_format (version integer NOT NULL, identity uuid PRIMARY KEY);
    INSERT INTO {{schema}}.store_format VALUES (0, gen_random_uuid());

    CREATE TABLE {{schema}}.schedules (
        anchor bigint NOT NULL, generation bigint NOT NULL, slot bigint, due bigint, last_at bigint,
        paused boolean NOT NULL, visible boolean NOT NULL, address text COLLATE "C" PRIMARY KEY,
        scheduler text COLLATE "C" NOT NULL, id text COLLATE "C" NOT NULL, job text COLLATE "C" NOT NULL,
        kind text COLLATE "C" NOT NULL, lane text COLLATE "C" NOT NULL, fault text,
        group_name text COLLATE "C", calendar_name text COLLATE "C", search text COLLATE "C" NOT NULL,
        options text NOT NULL, trigger text NOT NULL, declaration text, origin text, state text, data text
    ) {_VACUUM_OFTEN};
    CREATE INDEX schedules_due ON {{schema}}.schedules (scheduler, lane, due) WHERE due IS NOT NULL;
    CREATE INDEX schedules_kind ON {{schema}}.schedules (scheduler, id) WHERE kind <> 'dynamic';
    CREATE INDEX schedules_fault ON {{schema}}.schedules (scheduler, id) WHERE fault IS NOT NULL;
    CREATE INDEX schedules_group ON {{schema}}.schedules (scheduler, group_name, id)
        WHERE group_name IS NOT NULL;

    CREATE TABLE {{schema}}.runs (
        generation bigint NOT NULL, scheduled_at bigint NOT NULL, previous_at bigint, missed_since bigint,
        started_at bigint, finished_at bigint, due bigint, shelf integer NOT NULL, attempt integer NOT NULL,
        failures integer NOT NULL, crashes integer NOT NULL, closes boolean NOT NULL,
        plain boolean NOT NULL, recover boolean NOT NULL, cancelling boolean NOT NULL,
        visible boolean NOT NULL, address text COLLATE "C" PRIMARY KEY, scheduler text COLLATE "C" NOT NULL,
        id text COLLATE "C" NOT NULL, job text COLLATE "C" NOT NULL, key text COLLATE "C",
        schedule_id text COLLATE "C", lane text COLLATE "C", cause text NOT NULL, status text NOT NULL,
        node text, options text NOT NULL, origin text, earlier text, error text, result text, data text
    ) {_VACUUM_OFTEN};
    CREATE INDEX runs_due ON {{schema}}.runs (scheduler, lane, due) WHERE due IS NOT NULL;
    CREATE INDEX runs_shelf ON {{schema}}.runs (shelf, scheduler, job, id) WHERE job <> '';
    CREATE INDEX runs_cancelling ON {{schema}}.runs (scheduler, id) WHERE cancelling;
    CREATE INDEX runs_schedule ON {{schema}}.runs (
        schedule_id, scheduler,
        (CASE WHEN shelf > 1 THEN 2 WHEN shelf = 1 AND due IS NULL THEN 1 ELSE 0 END), id
    ) WHERE schedule_id IS NOT NULL;

    CREATE TABLE {{schema}}.nodes (
        scheduler text COLLATE "C" NOT NULL, id text COLLATE "C" NOT NULL, host text NOT NULL,
        pid bigint NOT NULL, lease bigint NOT NULL, started_at bigint NOT NULL, seen_at bigint NOT NULL,
        beats bigint NOT NULL, manifest text, PRIMARY KEY (scheduler, id)
    );
    CREATE TABLE {{schema}}.notes (
        scheduler text COLLATE "C" NOT NULL, topic text COLLATE "C" NOT NULL,
        name text COLLATE "C" NOT NULL, text text NOT NULL, PRIMARY KEY (scheduler, topic, name)
    );

    -- asyncpg drops the rows of a query of several statements, but passes on its notices.
    CREATE FUNCTION {{schema}}.tell_time() RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        RAISE INFO 'asyncsched time %', floor(extract(epoch FROM clock_timestamp()) * 1000000)::bigint;
    END $$;

    -- Each statement of a function takes a new snapshot, so this sees a deletion made while it waited.
    CREATE FUNCTION {{schema}}.hold_node(text, text, bigint, boolean) RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM CASE WHEN $4 THEN pg_advisory_xact_lock_shared($3) ELSE pg_advisory_xact_lock($3) END;
        RETURN EXISTS (SELECT FROM {{schema}}.nodes WHERE scheduler = $1 AND id = $2);
    END $$
    """,
)
TIME_NOTICE = "asyncsched time "
# As `runs_schedule` spells it.
STAGE = "(CASE WHEN shelf > 1 THEN 2 WHEN shelf = 1 AND due IS NULL THEN 1 ELSE 0 END)"
FREE, HELD, FINISHED = STAGES = range(3)


def lock_key(*names: str) -> int:
    """The number of the advisory lock with this name."""
    return int.from_bytes(blake2b(SEPARATOR.join(names).encode(), digest_size=8).digest(), signed=True)


async def stored_format(link: "Link", schema: str, shown: str) -> int:
    """The schema's format, or 0 if it holds no store. It only reads."""
    # Not to_regclass: its cache can miss a table that was made while we waited for the lock.
    encoding, exists = await link.row(
        "SELECT current_setting('server_encoding'), "
        "EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'store_format')",
        schema,
    )
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise IncompatibleStore(f"{shown} is encoded in {encoding}; give a database with ENCODING 'UTF8'")
    if not exists:
        return 0
    version: int = await link.value(f'SELECT version FROM "{schema}".store_format')
    if version > len(MIGRATIONS):
        raise IncompatibleStore(
            f"{shown} is of format {version}, newer than the format {len(MIGRATIONS)} that this release "
            "reads; upgrade asyncsched"
        )
    return version


async def migrate(link: "Link", schema: str, shown: str) -> None:
    """Bring the schema to the newest format, in the link's open transaction."""
    await link.run(f"SELECT pg_advisory_xact_lock({lock_key(schema)})")
    version = await stored_format(link, schema, shown)
    # CREATE SCHEMA IF NOT EXISTS needs the right to create one, even if it does exist.
    if not await link.value("SELECT count(*) FROM pg_namespace WHERE nspname = $1", schema):
        await link.run(f'CREATE SCHEMA "{schema}"')
    try:
        for script in MIGRATIONS[version:]:
            await link.run(script.format(schema=f'"{schema}"'))
    except (asyncpg.DuplicateTableError, asyncpg.DuplicateFunctionError) as error:
        raise IncompatibleStore(
            f"{shown} is in use by something else ({error}); give the scheduler a schema of its own"
        ) from error
    await link.run(f'UPDATE "{schema}".store_format SET version = {len(MIGRATIONS)}')


async def identity(link: "Link", schema: str) -> str:
    """What tells this store from any other, even one in a database cloned from ours."""
    found: str = await link.value(
        f"""SELECT identity || ' ' || current_database() FROM "{schema}".store_format"""
    )
    return found

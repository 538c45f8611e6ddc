"""A server that takes only encrypted connections."""

import os
import subprocess

import pytest

from asyncsched import Once, StoreError
from tests.postgres.cluster import eventually
from tests.support.postgres import LOOPBACK, run_sql

pytestmark = pytest.mark.anyio


def certify(folder):
    """A self-signed certificate for the loopback address, under the names that the server looks for."""
    key, certificate = folder / "server.key", folder / "server.crt"
    options = f"-x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:{LOOPBACK}"
    command = ["openssl", "req", *options.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    os.chown(key, folder.stat().st_uid, -1)
    key.chmod(0o600)
    return certificate


@pytest.fixture
def certificate(own_postgres):
    data = own_postgres.folder / "data"
    run_sql(own_postgres.url, "ALTER SYSTEM SET ssl = on")
    (data / "pg_hba.conf").write_text(f"hostssl all all {LOOPBACK}/32 md5\n")
    certificate = certify(data)
    own_postgres.restart()
    return certificate


async def test_a_node_runs_and_beats_over_verified_tls(own_postgres, certificate, cluster):
    node = await cluster.start(f"{own_postgres.url}?sslmode=verify-full&sslrootcert={certificate}", lease=3)
    await node.schedule("note", Once(), id="a")
    assert await cluster.ran(1) == ["a"]
    await eventually(lambda: run_sql(own_postgres.url, "SELECT FROM asyncsched.nodes WHERE beats > 0"))


async def test_a_server_that_is_not_trusted_is_refused(own_postgres, certificate, cluster, tmp_path):
    with pytest.raises(StoreError, match="certificate verify failed"):
        await cluster.start(f"{own_postgres.url}?sslmode=verify-full&sslrootcert={certify(tmp_path)}")


async def test_a_demand_for_tls_is_never_met_with_a_plain_link(own_postgres, cluster):
    with pytest.raises(StoreError, match="SSL"):
        await cluster.start(f"{own_postgres.url}?ssl=true")

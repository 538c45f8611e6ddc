import asyncio
import os
import re
import signal
import socket
from contextlib import suppress
from urllib.parse import quote

import httpx
import pytest

from tests.support.engine import until

STARTED = "is running as node"


@pytest.fixture
def on_sqlite(sqlite_url):
    return {"SHOP_STORE": sqlite_url}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_lets_runs_finish(cli, stopped, on_sqlite, number):
    run = await stopped.run_now(job="wait_for_file")
    async with cli.running("run", "shop:build", env=on_sqlite) as node:
        await node.line_with("waiting")
        node.process.send_signal(number)
        await node.line_with(f"{number.name}: stopping")
        cli.write("release", "")
        assert await node.exit_code() == 0
    assert (await stopped.get_run(run.id)).status == "succeeded"
    assert "Traceback" not in node.output and not await stopped.list_nodes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_to_the_whole_group_lets_a_process_job_finish(cli, stopped, on_sqlite, number):
    run = await stopped.run_now(job="wait_elsewhere")
    async with cli.running("run", "shop:build", env=on_sqlite, start_new_session=True) as node:
        await until((cli.directory / "in a worker").exists)
        os.killpg(node.process.pid, number)
        await node.line_with(f"{number.name}: stopping")
        cli.write("release", "")
        assert await node.exit_code() == 0
    assert (await stopped.get_run(run.id)).status == "succeeded"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_run_whose_worker_is_signalled_while_it_starts_is_kept(cli, stopped, on_sqlite, number):
    # Each Python that starts after the scheduler's own hangs before it has set a signal handler.
    cli.write(
        "sitecustomize.py",
        "import os, time\n"
        "if os.environ.setdefault('FIRST', str(os.getpid())) != str(os.getpid()):\n"
        "    open('starting', 'w').close()\n"
        "    time.sleep(600)\n",
    )
    env = on_sqlite | {"PYTHONPATH": str(cli.directory)}
    run = await stopped.run_now(job="elsewhere")
    async with cli.running("run", "shop:build", env=env, start_new_session=True) as node:
        await until((cli.directory / "starting").exists)
        os.killpg(node.process.pid, number)
        assert await node.exit_code() == 0
    run = await stopped.get_run(run.id)
    assert (run.status, run.finished_at) == ("interrupted", None), run.error


async def test_a_second_signal_cancels_runs_and_records_them(cli, stopped, on_sqlite):
    run = await stopped.run_now(job="wait_for_file")
    async with cli.running("run", "shop:build", env=on_sqlite) as node:
        await node.line_with("waiting")
        node.process.send_signal(signal.SIGTERM)
        node.process.send_signal(signal.SIGINT)
        assert await node.exit_code() == 0
    assert "cleaned up" in node.output
    assert [attempt.status for attempt in (await stopped.get_run(run.id)).earlier_attempts] == ["interrupted"]


async def test_a_third_signal_ends_a_blocked_uvloop(cli, stopped, on_sqlite):
    await stopped.run_now(job="block_loop")
    async with cli.running("run", "shop:build", env=on_sqlite) as node:
        await node.line_with("blocking on uvloop")
        while node.process.returncode is None:  # signals that come together count as one
            with suppress(TimeoutError, ProcessLookupError):
                os.kill(node.process.pid, signal.SIGTERM)  # send_signal could reap it behind asyncio's back
                await asyncio.wait_for(node.process.wait(), 0.1)
        assert await node.exit_code() == -signal.SIGTERM


async def test_logs_name_the_run_and_cant_be_forged(cli, stopped, on_sqlite):
    run = await stopped.run_now("report")
    async with cli.running("run", "shop:build", env=on_sqlite) as node:
        line = await node.line_with("reporting")
        assert line.endswith(f"INFO    shop [job=report schedule=report run={run.id}]: reporting")
        assert await node.line_with("forged") == r"    forged \x1b[2J"


async def test_a_collection_runs_on_a_config_files_settings(cli, stopped, sqlite_url):
    cli.write("jobs.toml", f'store = "{sqlite_url}"\n[schedules.wait_for_file]\ninterval = 3600')
    elsewhere = await stopped.run_now(job="elsewhere")
    cli.write("release", "")
    async with cli.running("run", "shop:jobs", "--config", "jobs.toml", "--log-level", "warning") as node:
        await node.line_with("cleaned up")
        assert (await stopped.wait(elsewhere)).result not in (None, node.process.pid)
        node.process.terminate()
        assert await node.exit_code() == 0
    assert "INFO" not in node.output


async def test_an_app_keeps_its_own_logging_and_may_stop_itself(cli):
    cli.write(
        "own.py",
        """
import logging
from asyncsched import Once, Scheduler
logging.basicConfig(level="INFO", format="<%(job)s> %(message)s")
logging.info("imported")
scheduler = Scheduler()

@scheduler.job(Once())
async def last():
    logging.info("bye")
    await scheduler.stop()
""",
    )
    outcome = await cli("run", "own")
    assert outcome.code == 0 and outcome.err.count("bye") == 1 and "<last> bye" in outcome.err
    assert outcome.err.startswith("<None> imported")


async def test_what_stops_a_start_is_an_error(cli):
    cli.write("jobs.toml", '[schedules.nobody]\ncron = "@daily"')
    assert "nobody" in await cli.refuses("run", "shop:build", "--config", "jobs.toml")
    assert "add --admin" in await cli.refuses("run", "nowhere", "--admin-port", "9000")
    env = {"SHOP_STORE": "sqlite:///no/such/folder.db"}
    assert "can't open" in await cli.refuses("run", "shop:build", env=env, code=1)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        admin = ("--admin", "--admin-port", str(taken.getsockname()[1]))
        assert "--admin-port" in await cli.refuses("run", "shop:build", *admin, code=1)


async def test_admin_swaps_its_token_for_a_cookie_and_prints_it_once(cli):
    async with cli.running(
        "run", "shop:build", "--admin", "--admin-port", "0", "--log-level", "debug"
    ) as node:
        base, token = re.search(
            r"(http://127.0.0.1:\d+/)\?token=(\S+)", await node.line_with("Admin page")
        ).groups()
        await node.line_with(STARTED)
        async with httpx.AsyncClient(
            base_url=base, follow_redirects=True, trust_env=False, timeout=60
        ) as web:
            for path in ("", "?token=wrong", "?token=é", "api/schedules", f"api/schedules?token={token}"):
                assert (await web.get(path)).status_code == 403
            script = await web.post("api/schedules/report/run", headers={"Authorization": f"Bearer {token}"})
            assert script.is_success
            await node.line_with("reporting")

            page = await web.get(f"?token={token}")
            assert (page.status_code, str(page.url)) == (200, base)
            assert "Morning report" in page.text and token not in page.text
            cookie = page.history[0].headers["set-cookie"]
            assert "HttpOnly" in cookie and token not in cookie
        node.process.terminate()
        assert await node.exit_code() == 0
    assert node.output.count(token) == 1 and "Traceback" not in node.output


async def test_a_chosen_token_opens_the_page_and_is_never_printed(cli):
    arguments, token = ("run", "shop:build", "--admin", "--admin-port", "0"), "from+openssl/rand+base64=="
    assert "too short" in await cli.refuses(*arguments, env={"ASYNCSCHED_ADMIN_TOKEN": "1234"})
    async with cli.running(*arguments, env={"ASYNCSCHED_ADMIN_TOKEN": token}) as node:
        base = re.search(r"http://\S+/", await node.line_with("Admin page"))[0]
        async with httpx.AsyncClient(trust_env=False, timeout=60) as web:
            assert (
                await web.get(f"{base}api/schedules", headers={"Authorization": f"Bearer {token}"})
            ).is_success
            for written in (token, quote(token, safe="")):
                assert (await web.get(f"{base}?token={written}")).status_code == 303
        node.process.terminate()
        await node.exit_code()
    assert token not in node.output

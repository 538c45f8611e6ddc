import asyncio
import os
from contextlib import suppress
from subprocess import PIPE

import pytest

from asyncsched import Once
from asyncsched.cli.output import safe_line


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\x1b]0;title\x07\r\n\x9b\u202eb", r"a\x1b]0;title\x07\r\n\x9b\u202eb"),
        ("[red]日本語[/red]", "[red]日本語[/red]"),
        ("postgresql://ada:p@ss/w?rd@db:5432/shop", "postgresql://ada:***@db:5432/shop"),
        (
            "postgresql://db/shop?password=hunter2&sslmode=require",
            "postgresql://db/shop?password=***&sslmode=require",
        ),
        ("postgresql://ada@corp:hunter2@db/shop", "postgresql://ada@corp:***@db/shop"),
        ("postgresql://ada:42/xY+z@db/shop", "postgresql://ada:***@db/shop"),
        ("postgresql://ada:password@db/shop", "postgresql://ada:***@db/shop"),
        ("postgresql://user:password@123@db/shop", "postgresql://user:***@db/shop"),
        ("redis://:hunter2@cache", "redis://:***@cache"),
        ("host=db password='two words' user=ada", "host=db password=*** user=ada"),
        ('connect(password="two words" )', "connect(password=*** )"),
        ("postgresql://ada@db:5432/shop", "postgresql://ada@db:5432/shop"),
        ("give postgresql://user:password@host", "give postgresql://user:password@host"),
        ("https://example.org:8080/@ada", "https://example.org:8080/@ada"),
    ],
)
def test_text_is_made_safe(text, shown):
    assert safe_line(text) == shown


async def test_any_script_lines_up_and_survives_an_ascii_terminal(cli, stopped, on_store):
    await stopped.schedule("report", Once(3600), id="請求書/[b]")
    lines = (await cli("list", *on_store)).out.splitlines()
    assert lines[0].index("JOB") == lines[-1].index("report") + 3  # three characters take two cells each
    assert r"\u8acb" in (await cli("list", *on_store, env={"PYTHONIOENCODING": "ascii"})).out


@pytest.mark.parametrize("form", [[], ["--json"]])
async def test_a_closed_pipe_is_quiet(cli, stopped, on_store, form):
    reader, writer = os.pipe()
    os.close(reader)
    process = await cli.spawn("list", *on_store, *form, stdout=writer, stderr=PIPE)
    os.close(writer)
    assert ((await process.communicate())[1], process.returncode) == (b"", 141)


@pytest.mark.skipif(os.name != "posix", reason="needs preexec_fn")
async def test_it_works_with_its_streams_closed(cli, stopped, on_store):
    process = await cli.spawn("pause", "report", *on_store, preexec_fn=lambda: os.closerange(0, 3))
    assert await process.wait() == 0
    assert (await stopped.get_schedule("report")).paused


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
async def test_a_terminal_gets_colour_and_progress(cli, stopped, on_store):
    await stopped.pause("report")
    await stopped.schedule_many([("report", Once(3600))] * 1000)
    ours, theirs = os.openpty()
    env = {"TERM": "xterm", "NO_COLOR": ""}
    process = await cli.spawn("list", *on_store, "--all", env=env, stdout=theirs, stderr=theirs)
    os.close(theirs)

    def read_screen():
        chunks = []
        with suppress(OSError):  # how Linux says that the other end is closed
            while chunk := os.read(ours, 65536):
                chunks.append(chunk)
        os.close(ours)
        return b"".join(chunks).decode()

    screen = await asyncio.to_thread(read_screen)
    assert await process.wait() == 0
    assert "Reading schedules" in screen and "\x1b[33mpaused" in screen

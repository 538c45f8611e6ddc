"""All that the command prints goes through here, so that no text can steer a terminal or show a password."""

import errno
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import NamedTuple, TextIO

# Our own example, and a web address with a port, whose path may well have an @.
_NO_PASSWORD = r"(?!://user:password@host\b|(?:(?<=http)|(?<=https))://[^\s:/@]{1,200}:\d+/)"
# One slash is enough, since a Path leaves no more. A user's name may be a mail address.
_URL_PASSWORD = re.compile(_NO_PASSWORD + r"(://?[^\s:/]{0,200}:)\S{1,1000}@")
_PASSWORD_PARAMETER = re.compile(r"""(password=)(?:'[^']*'|"[^"]*"|[^\s&])+""", re.IGNORECASE)
# Control characters, and those that break a line or reorder it.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    INTERRUPTED = 130
    OUTPUT_CLOSED = 141


class OutputClosed(BaseException):
    """The reader has gone, as `head` does."""


class Colored(NamedTuple):
    text: str
    color: str | None


Cell = str | Colored | None


def safe_line(text: str) -> str:
    if ":/" in text or "=" in text:
        text = _PASSWORD_PARAMETER.sub(r"\1***", _URL_PASSWORD.sub(r"\1***@", text))
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def safe_text(text: str) -> str:
    return "\n".join(safe_line(line.expandtabs()) for line in text.split("\n"))


def show(text: str, color: str | None = None) -> None:
    """Print a result."""
    _write(sys.stdout, _painted(sys.stdout, safe_text(text), color) + "\n")


def tell(text: str, color: str | None = None) -> None:
    """Print a remark or an error, apart from the results."""
    _write(sys.stderr, _painted(sys.stderr, safe_text(text), color) + "\n")


def show_json(value: object) -> None:
    _write(sys.stdout, json.dumps(value, indent=2) + "\n")


@contextmanager
def json_array() -> Iterator[Callable[[Sequence[object]], None]]:
    """Print an array as its items come, one to a line. An error leaves it unclosed, and so unreadable."""
    started = False

    def add(items: Sequence[object]) -> None:
        nonlocal started
        if items:
            _write(sys.stdout, (",\n" if started else "[\n") + ",\n".join(map(json.dumps, items)))
            started = True

    yield add
    _write(sys.stdout, "\n]\n" if started else "[]\n")


def show_table(headings: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
    """One line to a row, with nothing cut or folded, so that ids can be copied and lines searched."""
    from rich.cells import cell_len

    cells = [[_as_colored(cell) for cell in row] for row in ([name.upper() for name in headings], *rows)]
    widths = [max(cell_len(cell.text) for cell in column) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            _painted(sys.stdout, text, color) + " " * (width - cell_len(text))
            for (text, color), width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    )
    _write(sys.stdout, "\n".join(lines) + "\n")


@contextmanager
def progress(wanted: bool = True) -> Iterator[Callable[[str, int, int | None], None]]:
    """Yields `report(label, done, total)`, which draws a bar for each label if a person is watching."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda label, done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress, TaskID

    tasks: dict[str, TaskID] = {}
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:

        def report(label: str, done: int, total: int | None) -> None:
            if label not in tasks:
                tasks[label] = bars.add_task(label, total=total)
            bars.update(tasks[label], completed=done)

        yield report


def _as_colored(cell: Cell) -> Colored:
    text, color = cell if isinstance(cell, Colored) else (cell, None)
    return Colored(safe_line(text or "-"), color)


def _painted(stream: TextIO, text: str, color: str | None) -> str:
    if color is None or os.environ.get("NO_COLOR") or not stream.isatty():
        return text
    from typer import style

    return style(text, fg=color)


def _write(stream: TextIO, text: str) -> None:
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # the second is how Windows reports a closed pipe
            raise
        # Or the interpreter would fail at the same flush on its way out, and say so.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise OutputClosed from None

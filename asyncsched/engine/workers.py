"""What runs in a worker thread or process."""

import io
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, reduce
from importlib import import_module
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

from asyncsched.context import Context, final_state
from asyncsched.errors import SchedulerError
from asyncsched.model.data import encode_result

_OUTPUT_KEPT = 1 << 20


def invoke(function: Callable[..., Any], arguments: list[object]) -> Any:
    return function().execute(*arguments) if isinstance(function, type) else function(*arguments)


def invoke_catching(
    function: Callable[..., Any], arguments: list[object]
) -> tuple[Any, BaseException | None]:
    # A future can't carry every exception: SystemExit would end the loop, and StopIteration is refused.
    try:
        return invoke(function, arguments), None
    except BaseException as error:
        return None, error


class Reply(NamedTuple):
    result: str
    state: str | None
    error: BaseException | None
    output: str


def invoke_imported(parent: int, module: str, name: str, arguments: list[object]) -> Reply:
    """Runs in the worker process. The names come from the declaring code, never from a store."""
    _prepare_process(parent)
    with TemporaryFile() as file:
        with _streams_to(file):
            found: Any = reduce(getattr, name.split("."), import_module(module))
            result, error = invoke_catching(found, arguments)
        file.seek(max(0, file.seek(0, os.SEEK_END) - _OUTPUT_KEPT))
        output = file.read().decode(errors="replace")
    if error is None:
        context = arguments[0] if arguments else None
        state = final_state(context) if isinstance(context, Context) else None
        return Reply(encode_result(result), state, None, output)
    text = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = SchedulerError(f"the job raised {type(error).__name__}")
    error.add_note(f"In the worker process:\n{text}")
    return Reply("null", None, error, output)


@contextmanager
def _streams_to(file: IO[bytes]) -> Iterator[None]:
    """anyio talks to its worker over the standard streams, which a job's subprocess would garble or fill."""
    originals = [os.dup(stream) for stream in range(3)]
    with open(os.devnull, "rb") as nothing:
        for stream, target in enumerate((nothing, file, file)):
            os.dup2(target.fileno(), stream)
    try:
        yield
    finally:
        for stream, original in enumerate(originals):
            os.dup2(original, stream)
            os.close(original)


@cache
def _prepare_process(parent: int) -> None:
    # Terminals and systemd signal every process of a service, but it is the scheduler that stops a run.
    # Not SIG_IGN, which the job's own subprocesses would inherit.
    for number in signal.Signals:
        if number.name in ("SIGINT", "SIGTERM", "SIGBREAK"):
            signal.signal(number, lambda *_: None)
    # In place of anyio's, which discard all.
    sys.stdout = sys.stderr = io.TextIOWrapper(
        io.FileIO(2, "w", closefd=False), "utf-8", "backslashreplace", write_through=True
    )
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A worker must not outlive a killed scheduler, or it would overlap the recovered run."""
    if sys.platform == "win32":  # where getppid goes on giving a dead parent's id
        import _winapi

        handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent)
        _winapi.WaitForSingleObject(handle, _winapi.INFINITE)
    else:
        while os.getppid() == parent:
            time.sleep(0.2)
    os._exit(1)

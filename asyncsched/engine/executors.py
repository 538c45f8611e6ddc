"""Calling a job's code: on the loop, in a thread, or in another process."""

import inspect
import os
import sys

import anyio.to_process
import anyio.to_thread
from pydantic_core import from_json

from asyncsched.context import data_layers
from asyncsched.datamap import JobDataMap, fill_model
from asyncsched.engine.attempts import Attempt
from asyncsched.engine.workers import invoke, invoke_catching, invoke_imported
from asyncsched.errors import SchedulerError
from asyncsched.model.data import decode_data

_SECONDS_TO_SEE_A_STOP = 1


class Executors:
    def __init__(self, threads: int, processes: int) -> None:
        # Private limiters, so that jobs take no threads from the web framework. Claims stay within them.
        self._threads = anyio.CapacityLimiter(threads)
        self._processes = anyio.CapacityLimiter(processes)

    async def call(self, attempt: Attempt) -> object:
        job = attempt.job
        arguments: list[object] = [attempt.context] if job.takes_context else []
        if job.model is not None:
            made = attempt.made_context
            arguments.append(
                fill_model(job.model, *(data_layers(made) if made else (job.data, attempt.run.data)))
            )
        if job.executor == "loop":
            return await invoke(job.function, arguments)
        if job.executor == "process":
            return await self._call_in_process(attempt, arguments)
        attempt.in_thread = True
        try:
            result, error = await anyio.to_thread.run_sync(
                invoke_catching, job.function, arguments, abandon_on_cancel=True, limiter=self._threads
            )
        finally:
            attempt.in_thread = False
        if error is not None:
            raise error
        if inspect.iscoroutine(result) and attempt.stop_reason is not None:
            result.close()
            return None
        # A plain wrapper around a coroutine function has done nothing yet.
        return await result if inspect.isawaitable(result) else result

    async def _call_in_process(self, attempt: Attempt, arguments: list[object]) -> object:
        function = attempt.job.function
        try:
            result, state, error, output = await anyio.to_process.run_sync(
                invoke_imported,
                *(os.getpid(), function.__module__, function.__qualname__, arguments),
                cancellable=True,
                limiter=self._processes,
            )
        except (anyio.BrokenWorkerProcess, ProcessLookupError, KeyboardInterrupt) as cause:
            # A worker that is still starting dies of a signal to the service, before the scheduler stops.
            await anyio.sleep(_SECONDS_TO_SEE_A_STOP)
            raise anyio.BrokenWorkerProcess("the worker process died, or could not start") from cause
        except NotImplementedError as refusal:
            raise SchedulerError(
                "this event loop can't start processes; on Windows use the ProactorEventLoop, or a thread job"
            ) from refusal
        print(output, end="", file=sys.stderr)
        if isinstance(error, KeyboardInterrupt):  # raising it here would end the scheduler's loop
            raise anyio.BrokenWorkerProcess from error
        if error is not None:
            raise error
        if attempt.job.takes_context:
            attempt.context.state = JobDataMap(decode_data(state))
        return from_json(result)

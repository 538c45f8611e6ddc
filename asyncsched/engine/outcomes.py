"""Turning the way that an attempt's code ended into what is recorded and logged."""

import logging
import traceback

from asyncsched.engine.attempts import Attempt
from asyncsched.engine.planning import Ending, retry_delay
from asyncsched.errors import Veto
from asyncsched.model.data import storable_text
from asyncsched.timing import SECOND

logger = logging.getLogger("asyncsched")

_STOP_ERRORS = {"cancelled": "cancelled by cancel_run", "interrupted": "its scheduler shut down"}


def success_ending(attempt: Attempt, state: tuple[str | None] | None = None) -> Ending:
    return Ending(
        attempt.run, attempt.number, "succeeded", attempt.finished_at, result=attempt.result, state=state
    )


def unhappy_ending(attempt: Attempt, error: BaseException | None, now: int) -> Ending:
    """For an attempt that raised, or was told to stop."""
    job = attempt.job
    status = attempt.stop_reason or ("vetoed" if isinstance(error, Veto) else "failed")
    ending = Ending(attempt.run, attempt.number, status, now, _STOP_ERRORS.get(status))
    ending.unbegun = not attempt.begun
    if status == "timed_out":
        cause, error = error, TimeoutError(f"the job took longer than its {(job.timeout or 0) / SECOND:g} s")
        error.__cause__ = cause  # its traceback shows where the job was stuck
    if status == "vetoed":
        ending.error = storable_text(str(error))
    elif error is not None and status in ("failed", "timed_out"):
        ending.exception, ending.error = error, _traceback_text(error)
        try:
            ending.retry_in = retry_delay(job.retry, attempt.run.failures + 1, error)
        except Exception:
            logger.exception("the retry filter of job %r failed, so the run is not retried", job.name)
    return ending


def log_failure(ending: Ending) -> None:
    if ending.exception is not None:
        run = ending.run
        then = "" if ending.retry_in is None else f"; retrying in {ending.retry_in / SECOND:g} s"
        logger.error(
            "job %r %s (schedule %r, run %s, attempt %d)%s",
            *(run.job, ending.status.replace("_", " "), run.schedule_id, run.id, ending.number, then),
            exc_info=ending.exception,
        )


def _traceback_text(error: BaseException) -> str:
    """From the user's own code on."""
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    return storable_text("".join(traceback.format_exception(type(error), error, frames)))

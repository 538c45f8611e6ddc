"""Checks of plain arguments, with errors that say what would work."""

import inspect
import re
import reprlib
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches

from asyncsched.errors import InvalidInput

MAX_NAME_LENGTH = 200
_MAX_INTEGER = 2**31 - 1
_UNSTORABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_ADVICE = {
    **dict.fromkeys(
        ("timeout", "retry", "recover", "max_concurrency", "executor"),
        "it belongs to the job: give it to @scheduler.job(...)",
    ),
    **dict.fromkeys(("args", "kwargs"), "give data=, which the job reads as ctx.data or as its model"),
    "timezone": "give it to the trigger, or to the Scheduler",
    **dict.fromkeys(("start", "end", "start_date", "end_date"), "give the trigger start= and end="),
    "replace_existing": "leave it out: the same id always replaces",
    "max_instances": "give overlap= or max_concurrency=",
    "coalesce": "give misfire=",
    "misfire_grace_time": "give misfire='skip' and misfire_grace=",
}


def check_name(name: object, what: str) -> str:
    if type(name) is str and 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable():
        return name
    if not isinstance(name, str):
        raise InvalidInput(f"{what} is {reprlib.repr(name)} ({type(name).__name__}); give a string")
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InvalidInput(f"{what} has {len(name)} characters; give 1 to {MAX_NAME_LENGTH}")
    if found := _UNSTORABLE.search(name):
        raise InvalidInput(f"{what} {name!r} has {found[0]!r} in it; give text without control characters")
    return "".join(name)  # a plain str, also from an enum


def check_flag(value: object, what: str) -> bool:
    if not isinstance(value, bool):
        raise InvalidInput(f"{what} is {reprlib.repr(value)}; give True or False")
    return value


def check_integer(value: object, what: str, least: int = -_MAX_INTEGER) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or not least <= value <= _MAX_INTEGER:
        raise InvalidInput(
            f"{what} is {reprlib.repr(value)}; give a whole number from {least:,} to {_MAX_INTEGER:,}"
        )
    return int(value)


def check_choice(value: object, what: str, choices: Collection[str]) -> str:
    for choice in choices:
        if value == choice:
            return choice
    spelled = ", ".join(repr(str(choice)) for choice in choices)
    raise InvalidInput(f"{what} is {reprlib.repr(value)}; give one of {spelled}")


def check_keywords(given: Iterable[str], known: Collection[str]) -> None:
    for keyword in given:
        if keyword not in known:
            raise InvalidInput(
                f"there is no option {keyword!r} here; {_ADVICE.get(keyword) or suggest(keyword, known)}"
            )


def is_coroutine_callable(function: Callable[..., object]) -> bool:
    """True for an `async def`, and for an object whose `__call__` is one."""
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def suggest(name: str, known: Collection[str]) -> str:
    """The end of a message about an unknown name."""
    if close := get_close_matches(name, known):
        return f"did you mean {' or '.join(map(repr, close))}?"
    if not known:
        return "there are none yet"
    shown = ", ".join(map(repr, sorted(known)[:20]))
    return f"known: {shown}{', ...' if len(known) > 20 else ''}"

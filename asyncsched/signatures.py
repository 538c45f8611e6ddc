"""Reading from a job's code and options what it takes and how it must run."""

import inspect
import re
import typing
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

from pydantic import BaseModel

from asyncsched.context import Context
from asyncsched.errors import InvalidInput
from asyncsched.model.catalog import JobSpec
from asyncsched.model.checks import check_choice, check_flag, check_integer, check_name, is_coroutine_callable
from asyncsched.model.data import decode_data, encode_data
from asyncsched.model.options import DEFAULT_OPTIONS, SCHEDULE_KEYWORDS, Retry
from asyncsched.timing import to_duration

_RULE = (
    "a job takes a Context (annotated so, or named ctx), a pydantic model, both (the Context first) or "
    "neither, and finds its data in those"
)
_CONTEXT_NAME = re.compile("_?(ctx|context)|_")


class _Shape(NamedTuple):
    takes_context: bool
    model: type[BaseModel] | None
    is_async: bool
    unfilled: frozenset[str]


def spec_of(function: Any, options: Mapping[str, Any], local_names: Mapping[str, Any]) -> JobSpec:
    """The checked job. `local_names` resolves annotations that are strings and name something local."""
    if not callable(function):
        raise InvalidInput(f"the job is {function!r}; give a function, or a class with an `execute` method")
    name = check_name(options["name"] if "name" in options else _default_name(function), "a job's name")
    aliases = options.get("aliases", ())
    if isinstance(aliases, str):
        aliases = [aliases]
    shape = _shape_of(function, name, local_names)
    executor = "loop" if shape.is_async else "thread"
    if "executor" in options:
        executor = check_choice(options["executor"], "executor", ("thread", "process"))
        if shape.is_async:
            raise InvalidInput(
                f"job {name!r} is async and runs on the loop; make it a plain def for executor="
            )
        if executor == "process" and (
            inspect.ismethod(function) or "<" in getattr(function, "__qualname__", "<")
        ):
            raise InvalidInput(f"another process must import job {name!r}; define it at the top of a module")
    timeout, retry, limit = (options.get(key) for key in ("timeout", "retry", "max_concurrency"))
    if timeout is not None and not to_duration(timeout, "timeout"):
        raise InvalidInput("timeout is 0; give a positive duration, or None for no limit")
    if retry is not None and not isinstance(retry, Retry):
        raise InvalidInput(f"retry is {retry!r}; give one such as Retry(attempts=3, backoff=1)")
    data = encode_data(options.get("data"))
    spec = JobSpec(
        name=name,
        aliases=tuple(check_name(alias, "an alias") for alias in aliases),
        function=function,
        takes_context=shape.takes_context,
        model=shape.model,
        unfilled=shape.unfilled,
        executor=executor,
        bare=shape.is_async
        and not shape.takes_context
        and shape.model is None
        and not isinstance(function, type),
        data=data,
        data_keys=frozenset(decode_data(data)),
        timeout=None if timeout is None else to_duration(timeout, "timeout"),
        retry=retry,
        recover=check_flag(options.get("recover", True), "recover"),
        max_concurrency=None if limit is None else check_integer(limit, "max_concurrency", 1),
        options=DEFAULT_OPTIONS.updated({key: options[key] for key in SCHEDULE_KEYWORDS & options.keys()}),
    )
    spec.check_keys(data)
    return spec


def _default_name(function: object) -> str:
    name: str = getattr(function, "__name__", "<unnamed>")
    if name.startswith("<"):
        raise InvalidInput(f"{function!r} has no name to store its schedules under; give name=")
    return name[0].lower() + name[1:] if isinstance(function, type) else name


def _shape_of(function: Callable[..., Any], name: str, local_names: Mapping[str, Any]) -> _Shape:
    entry = _entry_point(function, name)
    if inspect.isgeneratorfunction(entry) or inspect.isasyncgenfunction(entry):
        raise InvalidInput(f"job {name!r} is a generator, so calling it runs nothing; take out the yield")
    try:
        parameters = list(inspect.signature(entry).parameters.values())
    except ValueError:  # some built-in functions have no signature
        parameters = []
    if isinstance(function, type) and inspect.isfunction(inspect.getattr_static(function, "execute")):
        parameters = parameters[1:]
    takes_context, model, unfilled = False, None, set()
    for position, parameter in enumerate(parameters):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        required = parameter.default is parameter.empty
        wanted = _annotation(entry, parameter, local_names)
        if parameter.name == "self":
            raise InvalidInput(f"job {name!r} is a method; declare its class, or the method of an instance")
        if parameter.kind != parameter.KEYWORD_ONLY and position == takes_context:
            # Any other name is likely an argument that the function expects from `data`.
            untyped_context = wanted in (parameter.empty, Any) and _CONTEXT_NAME.fullmatch(parameter.name)
            unset = required or parameter.default is None
            if position == 0 and (wanted is Context or (unset and untyped_context)):
                takes_context = True
                continue
            if isinstance(wanted, type) and issubclass(wanted, BaseModel):
                model = wanted
                continue
        if required or wanted is Context:
            unresolved = f" ({wanted!r} must be defined before the job)" if isinstance(wanted, str) else ""
            raise InvalidInput(f"job {name!r} has the parameter {parameter.name!r}{unresolved}; {_RULE}")
        unfilled.add(parameter.name)
    unfilled.difference_update(model.model_fields if model else ())
    return _Shape(takes_context, model, is_coroutine_callable(entry), frozenset(unfilled))


def _entry_point(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    if not isinstance(function, type):
        return function
    execute: Callable[..., Any] | None = getattr(function, "execute", None)
    if not callable(execute):
        raise InvalidInput(f"job {name!r} is a class without an `execute` method; add one")
    try:
        inspect.signature(function).bind()
    except TypeError:
        raise InvalidInput(
            f"each run of job {name!r} makes a new instance, so its __init__ can't need arguments; "
            "reach what it needs through ctx.resource"
        ) from None
    return execute


def _annotation(entry: Callable[..., Any], parameter: inspect.Parameter, names: Mapping[str, Any]) -> Any:
    # One at a time, since another annotation may name something imported only for type checkers.
    holder = SimpleNamespace(__annotations__={"value": parameter.annotation})
    module_names = getattr(inspect.unwrap(getattr(entry, "func", entry)), "__globals__", {})
    try:
        hint = typing.get_type_hints(holder, {"Context": Context, **module_names}, dict(names))["value"]
    except (NameError, TypeError, SyntaxError):
        return parameter.annotation
    options = [option for option in typing.get_args(hint) if option is not type(None)]
    return options[0] if len(options) == 1 and type(None) in typing.get_args(hint) else hint

"""Turning data maps, state and results into the JSON text that stores keep."""

import json
import math
import reprlib
from collections.abc import Container, Hashable, Mapping
from datetime import datetime, time
from functools import lru_cache
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import PydanticUndefined, from_json, to_json

from asyncsched.errors import InvalidData
from asyncsched.timing.values import sort_sets

MAX_DATA_BYTES = 1 << 20
MAX_DATA_DEPTH = 64
MAX_TEXT_LENGTH = 1 << 16
_MAX_INTEGER_BITS = 14_000  # Python refuses to read longer numbers back
_TOO_LARGE = "is larger than 1 MiB as JSON; store it elsewhere and pass its key"

Data = Mapping[str, Any] | BaseModel


class _Unstorable(Exception):
    def __init__(self, problem: str, *, located: bool = True) -> None:
        self.problem = problem
        self.located = located
        self.path: list[object] = []


def encode_data(data: Data | None, what: str = "data", inherited: Container[str] = ()) -> str | None:
    """The map as JSON text, or None if it is empty.

    `inherited` holds the keys of the job's own map, which a model's unset defaults must not override.
    """
    if data is None:
        return None
    if type(data) is not dict:
        if isinstance(data, BaseModel):
            data = _dump_model(data, what, inherited)
        elif isinstance(data, Mapping):
            data = dict(data)
        else:
            raise InvalidData(f"{what} is a {type(data).__name__}; give a dict or a pydantic model")
    return _encode(data, what) if data else None


def decode_data(text: str | None) -> dict[str, Any]:
    """A new deep copy of a stored map."""
    if text is None:
        return {}
    try:
        data = from_json(text)
    except ValueError as error:
        raise InvalidData(f"the stored data is not JSON: {error}") from None
    if not isinstance(data, dict):
        raise InvalidData(f"the stored data is a {type(data).__name__}, not a map")
    return data


def same_data(left: str | None, right: str | None) -> bool:
    """Whether two stored maps differ in nothing but the order of their keys."""
    if left is None or right is None or left == right or len(left) != len(right):
        return left == right
    return json.dumps(decode_data(left), sort_keys=True) == json.dumps(decode_data(right), sort_keys=True)


def encode_result(result: object) -> str:
    """A job's return value as JSON text. What isn't JSON, or is too large, becomes a cut string."""
    try:
        return _encode(result.model_dump(mode="json") if isinstance(result, BaseModel) else result, "result")
    except Exception:
        try:
            text = result if isinstance(result, str) else _SHORT.repr(result)
        except Exception:
            text = f"<{type(result).__name__}>"
        return to_json(storable_text(text)).decode()


def storable_text(text: str) -> str:
    """The text without what a database refuses, and without its middle if it is long."""
    if len(text) > MAX_TEXT_LENGTH:
        half = MAX_TEXT_LENGTH // 2
        text = f"{text[:half]}\n[... {len(text) - 2 * half:,} characters cut ...]\n{text[-half:]}"
    return text.replace("\x00", "\\x00").encode(errors="backslashreplace").decode()


def describe_misfit(error: Exception) -> str:
    """A model's complaints, without the values, which may be private."""
    if not isinstance(error, ValidationError):
        return f"{type(error).__name__}: {error}"
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'data'}: {problem['msg']}" for problem in error.errors()[:10]
    )


_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 1000
_SHORT.maxlist = _SHORT.maxtuple = _SHORT.maxdict = _SHORT.maxset = 20
_SHORT.maxlevel = 3


def _encode(value: object, what: str) -> str:
    try:
        _check(value, MAX_DATA_DEPTH, MAX_DATA_BYTES)
    except _Unstorable as fault:
        path = "".join(f"[{step!r}]" for step in reversed(fault.path)) if fault.located else ""
        raise InvalidData(f"{what}{path} {fault.problem}") from None
    encoded = to_json(value)
    if len(encoded) > MAX_DATA_BYTES:
        raise InvalidData(f"{what} {_TOO_LARGE}")
    return encoded.decode()


def _check(value: Any, depth: int, budget: int) -> int:
    """Refuse what JSON would change. The budget, in bytes at the least, ends the walk of a huge value."""
    kind = type(value)
    if kind is str:
        _check_text(value)
        budget -= len(value)
    elif kind is int:
        if value.bit_length() > _MAX_INTEGER_BITS:
            raise _Unstorable("is a number too long to read back; give it as a string")
    elif kind is float:
        if not math.isfinite(value):
            raise _Unstorable(f"is {value}, which JSON can't hold; give a finite number or None")
    elif isinstance(value, (dict, list)):
        budget = _check_members(value, depth - 1, budget - len(value))
    elif value is not None and kind is not bool:
        raise _Unstorable(
            f"is a {kind.__name__}, which would not come back from JSON as it went in; "
            "give a str, number, bool, None, list or dict, or use a pydantic model with a typed field"
        )
    if budget < 0:
        raise _Unstorable(_TOO_LARGE, located=False)
    return budget


def _check_members(container: dict[Any, Any] | list[Any], depth: int, budget: int) -> int:
    if depth < 0:
        raise _Unstorable(
            f"is nested deeper than {MAX_DATA_DEPTH} levels, or holds itself; flatten it", located=False
        )
    if isinstance(container, dict):
        for key in container:
            if type(key) is not str:
                raise _Unstorable(f"has the key {reprlib.repr(key)}; JSON keys must be plain strings")
            if not key.isascii():
                _check_text(key)
            budget -= len(key)
    for step, member in container.items() if isinstance(container, dict) else enumerate(container):
        if type(member) is str and member.isascii():
            budget -= len(member)
            continue
        try:
            budget = _check(member, depth, budget)
        except _Unstorable as fault:
            fault.path.append(step)
            raise
    return budget


def _check_text(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise _Unstorable("has a lone surrogate in its text; give valid Unicode") from None


@lru_cache(maxsize=1024)
def field_keys(model: type[BaseModel]) -> dict[str, frozenset[str]]:
    """For each field, the keys of a map that can give it: its name and its aliases."""
    aliases = {
        name: {str(path.path[0]) for path in alias_paths(field)} for name, field in model.model_fields.items()
    }
    taken = {key for keys in aliases.values() for key in keys}
    return {
        name: frozenset(keys if name in taken and keys else {name, *keys}) for name, keys in aliases.items()
    }


def alias_paths(field: FieldInfo) -> list[AliasPath]:
    alias = field.validation_alias
    choices = alias.choices if isinstance(alias, AliasChoices) else [] if alias is None else [alias]
    return [AliasPath(choice) if isinstance(choice, str) else choice for choice in choices]


def _dump_model(model: BaseModel, what: str, inherited: Container[str]) -> dict[str, Any]:
    kind, given = type(model), model.model_fields_set
    left_out = {
        name for name in kind.model_fields if name not in given and _is_left_out(model, name, inherited)
    }
    try:
        text: str | bytes = model.model_dump_json(by_alias=False, round_trip=True, warnings=False)
        data = from_json(text)
        if left_out and isinstance(data, dict):
            data = {key: value for key, value in data.items() if key not in left_out}
            text = to_json(data)
        # As a run reads it.
        returned = kind.model_validate_json(text, by_name=True, by_alias=True)
    except Exception as error:  # a validator may raise anything
        raise InvalidData(
            f"{what} ({kind.__name__}) would not come back from JSON: {describe_misfit(error)}"
        ) from (None if isinstance(error, ValidationError) else error)
    if (path := _difference(model, returned, left_out)) is not None:
        raise InvalidData(
            f"{what}{path} would not come back from JSON as it went in; give that field a type that does "
            "(secrets belong in a resource, see `provide`)"
        )
    if not isinstance(data, dict):
        raise InvalidData(f"{what} ({kind.__name__}) is not a map in JSON; give a model with named fields")
    sort_sets(model, data)
    return data


def _is_left_out(model: BaseModel, name: str, inherited: Container[str]) -> bool:
    """Whether an unset field is left to the job's map, or else to its default at run time."""
    kind, value = type(model), getattr(model, name, PydanticUndefined)
    field = kind.model_fields[name]
    overridden = any(key in inherited for key in field_keys(kind)[name])
    # A generated value, such as a UUID, would be another at run time. So would a subclass's own default,
    # where the job takes the base.
    generated = field.default_factory not in (None, list, dict, set)
    if not overridden and (generated or name in _redefined_defaults(kind)):
        return False
    validated = field.validate_default or kind.model_config.get("validate_default")
    if (generated or validated) and isinstance(value, Hashable):
        return True
    # A list that was appended to still counts as unset.
    return value is field.default or bool(
        value == field.get_default(call_default_factory=True, validated_data=vars(model))
    )


@lru_cache(maxsize=1024)
def _redefined_defaults(model: type[BaseModel]) -> frozenset[str]:
    fields = model.model_fields
    return frozenset(
        name
        for base in model.__mro__[1:]
        if issubclass(base, BaseModel)
        for name, field in base.model_fields.items()
        if name in fields
        and (field.default, field.default_factory) != (fields[name].default, fields[name].default_factory)
    )


def _difference(sent: Any, returned: Any, ignored: Container[str] = ()) -> str | None:
    """The path to the first value that changed on its way through JSON."""
    if isinstance(sent, BaseModel) and type(returned) is type(sent):
        sent, returned = dict(sent), dict(returned)
    if isinstance(sent, dict) and isinstance(returned, dict) and sent.keys() == returned.keys():
        members: Any = [key for key in sent if key not in ignored] if ignored else sent
    elif isinstance(sent, (list, tuple)) and type(returned) is type(sent) and len(sent) == len(returned):
        members = range(len(sent))
    elif isinstance(sent, datetime) and isinstance(returned, datetime):
        # In a repeated hour, == is false between zones.
        return None if sent.isoformat() == returned.isoformat() else ""
    elif isinstance(sent, time) and sent.tzinfo is not None and sent.utcoffset() is None:
        return ""  # JSON drops a named zone from a time of day, and == doesn't notice
    else:
        return None if sent == returned else ""
    for step in members:
        if (path := _difference(sent[step], returned[step])) is not None:
            return f"[{step!r}]{path}"
    return None

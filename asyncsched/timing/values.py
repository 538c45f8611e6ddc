"""What triggers and calendars share: they are values, known by the fields they are stored with."""

import dataclasses
import inspect
import json
from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn, Self

if TYPE_CHECKING:
    from pydantic import TypeAdapter


class Value:
    """The base of `Trigger` and `Calendar`."""

    __slots__ = ()

    def describe(self) -> str:
        """The rule in plain English."""
        return repr(self)

    def to_dict(self) -> dict[str, Any]:
        """The JSON fields to store: by default a dataclass's fields, or else the instance's attributes."""
        if dataclasses.is_dataclass(self):
            fields: dict[str, Any] = _adapter(type(self)).dump_python(self, mode="json")
            sort_sets(self, fields)
            return fields
        return dict(getattr(self, "__dict__", {}))

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """The value that `to_dict` gave these fields for: by default they are the constructor's arguments."""
        if dataclasses.is_dataclass(cls):
            if unknown := fields.keys() - {field.name for field in dataclasses.fields(cls)}:
                raise TypeError(f"unknown fields: {', '.join(sorted(unknown))}")
            value: Self = _adapter(cls).validate_python(fields)
            return value
        return cls(**fields)

    def _identity(self) -> str:
        return canonical_json(self.to_dict())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Value) or type(other) is not type(self):
            return NotImplemented
        return self is other or self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self.to_dict().items())
        return f"{type(self).__name__}({fields})"


class BuiltinValue(Value):
    """An immutable value whose equality, repr, pickle and stored form all follow from `_arguments`."""

    __slots__ = ("_cached_identity",)
    _cached_identity: str

    @abstractmethod
    def _arguments(self) -> dict[str, Any]:
        """The constructor arguments that rebuild this value, by name. Those that are None are left out."""

    def _set(self, **attributes: object) -> None:
        for name, value in attributes.items():
            object.__setattr__(self, name, value)

    def to_dict(self) -> dict[str, Any]:
        return {name: _plain(value) for name, value in self._arguments().items() if value is not None}

    def _identity(self) -> str:
        try:
            return self._cached_identity
        except AttributeError:
            self._set(_cached_identity=super()._identity())
            return self._cached_identity

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable; build a new one")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable; build a new one")

    def __getstate__(self) -> dict[str, object]:
        return self._arguments()

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        positional, named = self._call(arguments)
        type(self).__init__(self, *positional, **named)

    def _call(self, arguments: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The arguments split into positional and named ones, as a person would write the call."""
        named = {name: value for name, value in arguments.items() if value is not None}
        positional: list[Any] = []
        for name, parameter in inspect.signature(type(self)).parameters.items():
            if name not in named or parameter.kind is parameter.KEYWORD_ONLY:
                break
            value = named.pop(name)
            positional += value if parameter.kind is parameter.VAR_POSITIONAL else [value]
        return positional, named

    def __repr__(self) -> str:
        positional, named = self._call(self._arguments())
        shown = [*map(repr, positional), *(f"{name}={value!r}" for name, value in named.items())]
        return f"{type(self).__name__}({', '.join(shown)})"


def canonical_json(fields: Mapping[str, Any]) -> str:
    return json.dumps(fields, sort_keys=True, separators=(",", ":"), allow_nan=False)


def sort_sets(value: Any, dumped: object) -> None:
    """Sort each list in `dumped` that pydantic made of a set in `value`.

    A set's order differs from process to process, which would make a restart look like a change.
    """
    members: Iterable[tuple[Any, object]] = ()
    if getattr(type(value), "__pydantic_root_model__", False):
        members = [(value.root, dumped)]
    elif isinstance(dumped, dict) and isinstance(value, Mapping):
        members = zip(value.values(), dumped.values(), strict=False)
    elif isinstance(dumped, dict):
        members = ((getattr(value, name, None), member) for name, member in dumped.items())
    elif isinstance(dumped, list) and isinstance(value, Collection):
        members = zip(value, dumped, strict=False)
    for member, dumped_member in members:
        if isinstance(dumped_member, (dict, list)):
            sort_sets(member, dumped_member)
    if isinstance(value, (set, frozenset)) and isinstance(dumped, list):
        dumped.sort(key=repr)


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        # In UTC, since the two passes of a repeated hour compare equal in their own zone.
        return value.astimezone(UTC).isoformat()
    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds() if value.microseconds else value // timedelta(seconds=1)
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return value


@cache
def _adapter(dataclass: type) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(dataclass)

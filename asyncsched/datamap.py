"""The map that a job reads its data from."""

import math
import reprlib
from collections.abc import Callable
from datetime import datetime
from functools import cache, lru_cache
from itertools import permutations
from typing import Any, Generic, Protocol, Self, TypeVar, overload

from pydantic import AwareDatetime, BaseModel, TypeAdapter, ValidationError
from pydantic_core import PydanticUndefined, to_json

from asyncsched.errors import InvalidData
from asyncsched.model.data import alias_paths, decode_data, describe_misfit, field_keys

V = TypeVar("V")
V_co = TypeVar("V_co", covariant=True)
D = TypeVar("D")
M = TypeVar("M", bound=BaseModel)
_REQUIRED: Any = object()
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class _BoundGetter(Protocol[V_co]):
    @overload
    def __call__(self, key: str) -> V_co: ...
    @overload
    def __call__(self, key: str, default: D) -> V_co | D: ...


class _Getter(Generic[V]):
    def __init__(self, kind: object, wanted: str) -> None:
        self._kind = kind
        self._wanted = wanted

    @overload
    def __get__(self, data: None, owner: type) -> Self: ...
    @overload
    def __get__(self, data: "JobDataMap", owner: type) -> _BoundGetter[V]: ...
    def __get__(self, data: "JobDataMap | None", owner: type) -> Any:
        if data is None:
            return self

        def get(key: str, default: Any = _REQUIRED) -> Any:
            if default is not _REQUIRED and data.get(key) is None:
                return default
            return self._read(key, data[key])

        return get

    def _read(self, key: str, value: object) -> Any:
        if self._kind is not str and isinstance(value, str):
            value = value.strip()
        try:
            if isinstance(value, bool) and self._kind is not bool:
                raise ValueError  # pydantic would read True as 1
            if self._kind is AwareDatetime and not isinstance(value, datetime) and ":" not in str(value):
                raise ValueError  # and 20300101 as seconds since 1970
            result = _adapter(self._kind).validate_python(value)
            if isinstance(result, float) and not math.isfinite(result):
                raise ValueError
        except ValueError:
            raise InvalidData(f"data[{key!r}] is {reprlib.repr(value)}; give {self._wanted}") from None
        return result


class JobDataMap(dict[str, Any]):
    """A dict with typed getters, which also read the strings that config files give.

    Each is `get_int(key, default=...)`. Without a default, a missing key is a `KeyError`.
    """

    __slots__ = ()

    get_str = _Getter[str](str, "a string")
    get_int = _Getter[int](int, "a whole number")
    get_float = _Getter[float](float, "a number")
    get_bool = _Getter[bool](bool, "true or false")
    get_datetime = _Getter[datetime](AwareDatetime, "an ISO time with its offset")


def fill_model(model: type[M], *layers: str | None) -> M:
    """The model that stored maps give, each overlaying the one before."""
    texts = [text for text in layers if text is not None]
    merged = texts[0] if len(texts) == 1 and not _synonyms(model) else to_json(_merged(model, texts))
    try:
        return model.model_validate_json(merged, by_name=True, by_alias=True)
    except Exception as error:  # a validator may raise anything
        raise InvalidData(f"the data doesn't fit {model.__name__}: {describe_misfit(error)}") from (
            None if isinstance(error, ValidationError) else error
        )


def _merged(model: type[BaseModel], texts: list[str]) -> dict[str, Any]:
    """The last spelling of a field wins, also within a map, which may be several merged by key."""
    merged: dict[str, Any] = {}
    synonyms = _synonyms(model)
    for text in texts:
        for key, value in decode_data(text).items():
            for earlier in synonyms.get(key, ()):
                if earlier in merged:
                    merged |= _read_within(model, {earlier: merged.pop(earlier)})
            merged[key] = value
    return merged


def _read_within(model: type[BaseModel], data: dict[str, Any]) -> dict[str, Any]:
    """What the fields with an `AliasPath` find in the data, by name."""
    return {
        name: value
        for name, field in model.model_fields.items()
        for path in alias_paths(field)
        if len(path.path) > 1 and (value := path.search_dict_for_path(data)) is not PydanticUndefined
    }


@lru_cache(maxsize=1024)
def _synonyms(model: type[BaseModel]) -> dict[str, list[str]]:
    """For each key of a field that has several, the others."""
    synonyms: dict[str, list[str]] = {}
    for keys in field_keys(model).values():
        for key, other in permutations(sorted(keys), 2):
            synonyms.setdefault(key, []).append(other)
    return synonyms

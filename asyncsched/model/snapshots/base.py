"""What the views of a schedule and of a run share."""

from datetime import datetime
from typing import Any, ClassVar

from asyncsched.errors import InvalidData
from asyncsched.model.data import decode_data
from asyncsched.model.options import Managed, Options
from asyncsched.model.records import SEPARATOR
from asyncsched.timing import Trigger, encode_trigger, to_datetime


def moment_or_none(instant: object) -> datetime | None:
    return to_datetime(instant) if isinstance(instant, int) else None


class Snapshot:
    __slots__ = ("_data", "_id", "_job", "_options")
    _id: str
    _job: str
    _options: Options
    _data: str | None
    _shown: ClassVar[tuple[str, ...]]

    @property
    def id(self) -> str:
        return self._id.partition(SEPARATOR)[0]

    @property
    def job(self) -> str:
        return self._job

    @property
    def group(self) -> str | None:
        return self._options.group

    @property
    def priority(self) -> int:
        return self._options.priority

    @property
    def managed(self) -> Managed | None:
        return self._options.managed

    @property
    def data(self) -> dict[str, Any]:
        """A copy of the schedule's own map. A run drops it once nothing can run it again."""
        try:
            return decode_data(self._data)
        except InvalidData:
            return {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._compared() == other._compared()

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._shown)
        return f"{type(self).__name__}({shown})"

    def _compared(self) -> list[Any]:
        values = (
            getattr(self, name) for kind in type(self).__mro__ for name in vars(kind).get("__slots__", ())
        )
        return [encode_trigger(value) if isinstance(value, Trigger) else value for value in values]

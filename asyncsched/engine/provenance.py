"""Which declaration a stored schedule or calendar comes from."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field

DECLARED_CALENDARS = "declared calendar"
"""The topic of the notes that hold the calendars' provenance. A schedule's is its `declaration`."""


@dataclass(slots=True)
class Provenance:
    versions: list[str] = field(default_factory=list)
    """The digests of those that live nodes have, in the order they were introduced."""
    applied: str | None = None
    trigger: str | None = None
    """As declared, which an operator's edit leaves alone."""
    zone: str | None = None
    former_ids: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, text: str | None) -> "Provenance":
        try:
            return cls(**json.loads(text or "{}"))
        except (ValueError, TypeError):
            return cls()

    @property
    def text(self) -> str:
        return json.dumps({name: getattr(self, name) for name in self.__slots__}, separators=(",", ":"))

    def elect(self, live: Collection[str]) -> str:
        kept = [version for version in self.versions if version in live]
        self.versions = kept + [version for version in live if version not in kept]
        return self.versions[-1]

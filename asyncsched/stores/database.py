"""What the connections to both SQL stores do alike."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Self

from asyncsched.stores.protocol import Connection


class DatabaseConnection(Connection):
    @abstractmethod
    async def open(self) -> None:
        """Reach the database, and create or migrate the store."""

    async def opened(self) -> Self:
        try:
            await self.open()
        except BaseException:
            await self.close()
            raise
        return self

    def announce(self, heads: Mapping[str, int]) -> None:
        """Tell the watcher what a commit made due."""
        if self.watcher is not None:
            for lane, due in heads.items():
                self.watcher.due(lane, due)

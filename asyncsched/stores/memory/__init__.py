"""A store in the process's own memory."""

from asyncsched.stores.memory.store import MemoryStore, MemoryTables

__all__ = ["MemoryStore", "MemoryTables"]

"""Frozen views of schedules, runs and nodes. Fields are worked out when they are read."""

from asyncsched.model.snapshots.base import moment_or_none
from asyncsched.model.snapshots.node import Health, Node, State, node_snapshot
from asyncsched.model.snapshots.run import EarlierAttempt, Run
from asyncsched.model.snapshots.schedule import Schedule

__all__ = ["EarlierAttempt", "Health", "Node", "Run", "Schedule", "State", "moment_or_none", "node_snapshot"]

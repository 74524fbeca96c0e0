"""The former names, until their last users have moved."""

from symphony.tasks.handle import Addition
from symphony.tasks.handle import TaskHandle as Case
from symphony.tasks.handle import TaskSetup as Desk

__all__ = ["Addition", "Case", "Desk"]

"""Gathers messages that belong together but travel apart."""

from typing import Any

from dronenav.core.messages import Message

_MAX_OPEN_STAMPS = 8


class StampJoin:
    def __init__(self, *types: type[Message]) -> None:
        self._types = types
        self._open: dict[int, dict[type[Message], Message]] = {}

    def add(self, message: Message) -> tuple[Any, ...] | None:
        """Gives one message of each type, in their order, once all have come with the same stamp."""
        parts = self._open.setdefault(message.stamp, {})
        parts[type(message)] = message
        if len(parts) == len(self._types):
            del self._open[message.stamp]
            return tuple(parts[kind] for kind in self._types)
        if len(self._open) > _MAX_OPEN_STAMPS:
            del self._open[min(self._open)]
        return None

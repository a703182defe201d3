"""What the link needs of a protocol. A protocol only turns bytes into facts and back."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from dronenav.core.messages import ImuSample, nanoseconds
from dronenav.core.problem import Problem
from dronenav.geometry.arrays import Array

_RETRY = nanoseconds(0.15)
_TRIES, _AT_ONCE = 4, 8


@dataclass
class Telemetry:
    armed: bool = False
    computer_mode: bool = False
    """The pilot has chosen the mode that follows us, and no failsafe overrules it."""
    wants_silence: bool = False
    """In its present mode no command of ours would be safe."""
    throttle: float = 0.0
    voltage: float = float("nan")
    remaining: float = float("nan")
    """Of the battery, from 0 to 1."""


class Questionnaire:
    """Asks for settings until each is answered, or has been ignored so often that it must not exist."""

    def __init__(self, questions: Iterable[Hashable]) -> None:
        self.answers: dict[Any, Any] = {}
        self._tries_left = dict.fromkeys(questions, _TRIES)
        self._asked_at: int | None = None
        self.complete = False

    def answer(self, question: Hashable, value: Any) -> None:
        """None says that there is no such setting."""
        if self._tries_left.pop(question, None) is not None and value is not None:
            self.answers[question] = value

    def due(self, now: int) -> list[Any]:
        if self._tries_left and self._asked_at is not None and now - self._asked_at < _RETRY:
            return []
        questions = [question for question, tries in self._tries_left.items() if tries][:_AT_ONCE]
        for question in questions:
            self._tries_left[question] -= 1
        self._asked_at, self.complete = now, not questions
        return questions


class Protocol(ABC):
    reports_hand_back: bool
    """Whether its mode shows that it has stopped following us. If not, the pilot may be flying unseen."""

    def __init__(self) -> None:
        self.name = ""
        self.telemetry = Telemetry()
        self.heard_at: int | None = None
        self.problems: list[Problem] | None = None
        """Its unsafe settings, once they have been read."""

    @abstractmethod
    def receive(self, data: bytes, now: int) -> list[ImuSample]:
        """Take in its bytes. The samples are in base_link's axes, on our clock."""

    @abstractmethod
    def ask_settings(self, now: int) -> bytes:
        """The requests that are due. They change nothing on the autopilot."""

    @abstractmethod
    def read_settings_again(self) -> None:
        """`problems` stands until the new answers are in."""

    @abstractmethod
    def ask_telemetry(self, now: int) -> bytes: ...

    @abstractmethod
    def command(self, throttle: float, body_rates: Array, now: int) -> bytes:
        """Throttle from 0 to 1, and rad/s about base_link's axes."""

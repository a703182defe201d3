"""Something that stands in the way of a safe flight, with its cure."""

from typing import NamedTuple


class Problem(NamedTuple):
    subject: str
    danger: str
    fix: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.danger}; {self.fix}"

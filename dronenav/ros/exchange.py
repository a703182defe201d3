"""What the nodes of one process share, so that a message is decoded once, and skips DDS on its way between them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from dronenav.core.timeline import Timeline
from dronenav.graph import STAGES


class Exchange:
    def __init__(self, nodes: Iterable[str]) -> None:
        self.timeline = Timeline()
        self.made_here = {topic for name in nodes if name in STAGES for topic in STAGES[name].outputs}
        self.receivers: dict[str, list[Callable[[Any], None]]] = defaultdict(list)

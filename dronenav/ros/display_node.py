"""The `display` node. It listens for a view, and draws it, only while somebody subscribes to that view."""

from dataclasses import asdict
from typing import Any

from dronenav.assembly import build_view, load_setup
from dronenav.graph import VIEWS
from dronenav.ros.exchange import Exchange
from dronenav.ros.node import Files, Node, Values

_PERIOD = 0.1


class DisplayNode(Node):
    def __init__(self, name: str, values: Values, exchange: Exchange) -> None:
        super().__init__(name, values, exchange, observer=True)
        self._setup = load_setup(**asdict(self.declare(Files)))
        self._watched: dict[str, Any] = {}
        for topic in VIEWS:
            self.advertise(topic)
        self.every(_PERIOD, self._draw, steady=True)

    def _draw(self) -> None:
        for topic, row in VIEWS.items():
            if self.is_heard(topic) and topic not in self._watched:
                self._watched[topic] = view = build_view(topic, self._setup)
                for source, method in row.inputs.items():
                    self.subscribe(source, getattr(view, method))
            elif not self.is_heard(topic) and (view := self._watched.pop(topic, None)):
                for source, method in row.inputs.items():
                    self.unsubscribe(source, getattr(view, method))
        for topic, view in self._watched.items():
            if drawing := view.draw(self.now):
                self.publish(topic, drawing)

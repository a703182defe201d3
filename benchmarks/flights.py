"""What the benchmarks that fly share."""

from collections import defaultdict
from contextlib import closing

from dronenav.recording.failures import Failures
from dronenav.sim.flight import Flight


def fly(setup, seed, topics=(), failures=(), flight_class=Flight, **options):
    """The referee's result, and the messages of `topics`."""
    heard = defaultdict(list)

    def listen(topic, message):
        if topic in topics:
            heard[topic].append(message)

    with closing(flight_class(setup, seed, Failures(failures), listen, **options)) as flight:
        return flight.fly(), heard

"""What the benchmarks that fly share."""

import io
import json
from collections import defaultdict
from contextlib import closing, redirect_stdout

from dronenav.cli.main import main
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


def command(*arguments):
    """What a `dronenav` command prints as JSON, or None if it refuses."""
    with redirect_stdout(io.StringIO()) as output:
        main([*map(str, arguments), "--json"])
    return json.loads(output.getvalue() or "null")

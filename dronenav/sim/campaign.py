"""Many flights at once: on this computer's cores, or on a Dask cluster. A seed flies the same anywhere."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from typing import TypeVar

from dronenav.core.errors import InputError

_Outcome = TypeVar("_Outcome")


def on_every_core(fly: Callable[[int], _Outcome], seeds: Sequence[int]) -> Iterator[_Outcome]:
    # A forked child would inherit the locks of onnxruntime's and the renderer's threads.
    pool = ProcessPoolExecutor(min(len(os.sched_getaffinity(0)), len(seeds)), multiprocessing.get_context("spawn"))
    try:
        yield from pool.map(fly, seeds)
    finally:
        pool.shutdown(cancel_futures=True)


def on_a_cluster(address: str, fly: Callable[[int], _Outcome], seeds: Sequence[int]) -> Iterator[_Outcome]:
    """The scheduler gives a lost worker's flights to another."""
    if not find_spec("distributed"):
        raise InputError("--cluster needs Dask; install dronenav with its 'cluster' extra")
    from distributed import Client

    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"--cluster: no Dask scheduler answers at {address}") from error
    with client:
        for flight in client.map(fly, seeds, pure=False):
            yield flight.result()

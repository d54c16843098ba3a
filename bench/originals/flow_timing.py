"""Times single calls of kernels that replace their inputs, which are put back before each."""

from __future__ import annotations

import functools
import importlib
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl

TURNS, CALLS_A_TURN = 5, 6
FLUSH_BYTES = 1 << 28  # several times a GPU's cache, and longer to copy than Python takes to queue a call


@dataclass(frozen=True)
class CudaQueue:
    stream: int

    @staticmethod
    @functools.cache
    def ballast() -> list[Any]:
        return [importlib.import_module("cupy").cuda.alloc(FLUSH_BYTES) for _ in range(2)]

    def flush_cache(self) -> None:
        runtime, (target, source) = importlib.import_module("cupy").cuda.runtime, self.ballast()
        runtime.memcpyAsync(target.ptr, source.ptr, FLUSH_BYTES, runtime.memcpyDeviceToDevice, self.stream)

    def mark(self) -> Any:
        cuda = importlib.import_module("cupy").cuda
        event = cuda.Event()
        cuda.runtime.eventRecord(event.ptr, self.stream)
        return event

    def seconds(self, start: Any, end: Any) -> float:
        return float(importlib.import_module("cupy").cuda.get_elapsed_time(start, end)) / 1e3


@dataclass(frozen=True)
class OpenclQueue:
    queue: Any

    @staticmethod
    @functools.cache
    def ballast(context: Any) -> list[Any]:
        return [cl.Buffer(context, cl.mem_flags.READ_WRITE, FLUSH_BYTES) for _ in range(2)]

    def flush_cache(self) -> None:
        cl.enqueue_copy(self.queue, *self.ballast(self.queue.context))

    def mark(self) -> Any:
        return cl.enqueue_marker(self.queue)

    def seconds(self, start: Any, end: Any) -> float:
        return float(end.profile.end - start.profile.end) / 1e9


@dataclass
class Call:
    restore: Callable[[], Any]
    run: Callable[[], Any]
    wait: Callable[[], Any]
    queue: CudaQueue | OpenclQueue | None

    def wall_seconds(self, restores: bool) -> float:
        if restores:
            self.restore()
        self.wait()
        start = time.perf_counter()
        self.run()
        self.wait()
        return time.perf_counter() - start

    def device_seconds(self, run: Callable[[], Any]) -> float:
        """The median of a turn. What a restoring leaves in the cache would favour whichever side reads it first."""
        assert self.queue
        marks = []
        for _ in range(CALLS_A_TURN):
            self.restore()
            self.queue.flush_cache()
            start = self.queue.mark()
            run()
            marks.append((start, self.queue.mark()))
        self.wait()
        return statistics.median(self.queue.seconds(*pair) for pair in marks)


def best_times(calls: list[Call], restores: bool) -> list[float]:
    """The calls take turns, so that they meet the same load. A turn is long enough to fill the caches again."""
    turns = [[min(call.wall_seconds(restores) for _ in range(CALLS_A_TURN)) for call in calls] for _ in range(TURNS)]
    return list(np.min(turns, axis=0))


def device_times(calls: list[Call]) -> list[float]:
    """For a GPU, where a lone call's wall time would be much Python's. What two events take alone does not count."""
    turns = [[(c.device_seconds(lambda: None), c.device_seconds(c.run)) for c in calls] for _ in range(TURNS)]
    return [both - alone for alone, both in np.min(turns, axis=0)]

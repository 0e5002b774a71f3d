"""Local executors for cells."""

import queue
import signal
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Also how long a worker outlives a parent that was killed.
_IDLE_SECONDS = 10


class LocalWorkers(Executor):
    """Worker processes, of which one may crash or run out of memory and fail only its own job.

    A pool fails all its jobs when one process dies, so each worker here is a pool of one.
    """

    def __init__(self, n_workers: int) -> None:
        self._callers = ThreadPoolExecutor(n_workers)
        self._workers = [_new_worker() for _ in range(n_workers)]
        self._idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for number in range(n_workers):
            self._idle.put(number)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        """Run `fn` on the next idle worker."""
        return self._callers.submit(self._call, fn, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Drop the waiting jobs and end the running ones."""
        self._callers.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.shutdown(kill_workers=True)
        self._callers.shutdown()
        self._workers.clear()

    def _call(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        number = self._idle.get()
        try:
            return self._workers[number].submit(fn, *args, **kwargs).result()
        except BrokenProcessPool:
            self._workers[number] = _new_worker()
            raise
        finally:
            self._idle.put(number)


def _new_worker() -> ProcessPoolExecutor:
    # Ctrl-C reaches the workers too, but it is the parent that ends them.
    deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, env=_ONE_THREAD, **deaf)

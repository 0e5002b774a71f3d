"""`compare`'s cells on a cluster."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from distributed import Client

from labelsieve.distributed.cluster import Cluster


class CellExecutor(Executor):
    """Runs jobs whose first argument, the data, is large and is sent only once for them all."""

    def __init__(self, client: Client) -> None:
        self._cluster = Cluster(client)
        self._executor = client.get_executor(pure=False)
        # Each value is kept beside its future, so that no other object can take its `id`.
        self._shared: dict[int, tuple[Any, Any]] = {}

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        """Run `fn` on any worker, and again on another if that one is lost."""
        data, *rest = args
        if id(data) not in self._shared:
            self._shared[id(data)] = data, self._cluster.share(data)
        return self._executor.submit(fn, self._shared[id(data)][1], *rest, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Drop the unfinished jobs and the data. The client stays open."""
        self._executor.shutdown(wait=False)
        self._shared.clear()

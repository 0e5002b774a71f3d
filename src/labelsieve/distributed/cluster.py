"""Tasks on a Dask cluster.

Every value there is the result of a task without side effects, and none is scattered. So Dask can
make again whatever a lost worker held, and each result is still used exactly once.
"""

import logging
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial, reduce
from importlib import metadata
from typing import Any

import cloudpickle
from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError

from labelsieve import __version__
from labelsieve.data.parts import add
from labelsieve.errors import InputError, TooLargeError
from labelsieve.io.formats.streams import first_line
from labelsieve.reporting import note
from labelsieve.runtime.threads import blocks, serial_blas

CONNECT_SECONDS = 10

_LOST = "the connection to the Dask scheduler was lost"
_FAN_IN = 8
# A smaller function travels with each task, which leaves Dask free to place the task anywhere.
_INLINE_BYTES = 2**16


@contextmanager
def connect(scheduler: str) -> Iterator[Client]:
    """Yield a client of the scheduler at an address, and close it afterwards."""
    if not scheduler.strip():
        raise InputError(f"a scheduler is an address such as tcp://HOST:8786, not {scheduler!r}")
    try:
        client = Client(scheduler.strip(), timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {scheduler}: {first_line(error)}"
        ) from error
    try:
        yield client
    except CancelledError as error:
        raise ConnectionError(_LOST) from error
    finally:
        # Closing while it tries to reconnect, Dask logs a traceback beside our own message.
        logger = logging.getLogger("distributed.client")
        was_disabled, logger.disabled = logger.disabled, True
        try:
            client.close()
        finally:
            logger.disabled = was_disabled


class Cluster:
    """The `Workers` of a client, all of which can run this version of labelsieve."""

    n_jobs = 1

    def __init__(self, client: Client) -> None:
        if not isinstance(client, Client):
            raise InputError(f"client must be a dask.distributed.Client, not {client!r}")
        self.client = client
        with self._failures():
            if not client.nthreads():
                note("The cluster has no workers yet; waiting for one")
                client.wait_for_workers(1)
            self.n_threads = sum(client.nthreads().values())
            # Workers compare polars' hashes of the ids, which differ between its versions.
            needed = {"labelsieve": __version__, "polars": metadata.version("polars")}
            found = {own: client.run(metadata.version, own, on_error="return") for own in needed}
        for package, versions in found.items():
            for worker, version in versions.items():
                if version != needed[package]:
                    has = f"version {version}" if isinstance(version, str) else "none"
                    raise InputError(
                        f"every worker needs {package} {needed[package]}; {worker} has {has}"
                    )

    def share(self, value: Any) -> Future:
        """Put a value on the cluster, so that it is sent once however many tasks use it."""
        return self._submit(pickle.loads, "shared", [cloudpickle.dumps(value)])[0]

    def map(self, work: Callable[..., Any], *columns: Sequence[Any]) -> list[Future]:
        """Start `work` on each set of arguments. Futures among them stand for their results."""
        return self.mapper(work)(*columns)

    def mapper(self, work: Callable[..., Any], priority: int = 0) -> Callable[..., list[Future]]:
        """`map`, for a function that is sent once and started several times."""
        sent: Any = cloudpickle.dumps(work)
        if len(sent) > _INLINE_BYTES:
            [sent] = self._submit(pickle.loads, "shared", [sent])
        name = getattr(getattr(work, "func", work), "__name__", "task").strip("_<>")
        return lambda *columns: self._submit(
            _call, name, [sent] * len(columns[0]), *columns, priority=priority
        )

    def total(
        self, work: Callable[..., Any], *columns: Sequence[Any], combine: Callable[..., Any] = add
    ) -> Any:
        """Combine results on the workers, always in the same order, and fetch the outcome."""
        futures = self.map(work, *columns)
        # Going first, these tasks free the memory of partial results as soon as they can.
        start = self.mapper(partial(reduce, combine), priority=1)
        while len(futures) > 1:
            futures = start([futures[group] for group in blocks(len(futures), _FAN_IN)])
        return self.gather(futures)[0]

    def gather(self, futures: list[Future]) -> list[Any]:
        """Wait for results and fetch them. A task's error is raised here."""
        with self._failures():
            return self.client.gather(futures)

    def stream(self, futures: Iterable[Future]) -> Iterator[Any]:
        """Yield results in order, drawing only enough futures ahead to keep the workers busy."""
        waiting: deque[Future] = deque()
        for future in futures:
            waiting.append(future)
            if len(waiting) > 2 * self.n_threads:
                yield from self.gather([waiting.popleft()])
        while waiting:
            yield from self.gather([waiting.popleft()])

    def _submit(
        self, work: Callable[..., Any], name: str, *columns: Sequence[Any], priority: int = 0
    ) -> list[Future]:
        with self._failures(), warnings.catch_warnings():
            # Dask advises scattering large values, but it could not restore those after a loss.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.map(work, *columns, key=name, pure=False, priority=priority)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        if self.client.status != "running":
            raise ConnectionError(_LOST)
        try:
            yield
        except KilledWorker as error:
            raise TooLargeError(
                f"several workers in turn died on the task {error.task}; if they ran out of "
                "memory, give each more or add workers"
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise ConnectionError(_LOST) from error


def _call(work: bytes | Callable[..., Any], *arguments: Any) -> Any:
    with serial_blas():
        return (pickle.loads(work) if isinstance(work, bytes) else work)(*arguments)

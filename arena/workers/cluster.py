"""A Dask cluster. arena only connects to one, and listens on nothing."""

import logging
import uuid
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from arena.core.errors import ArenaError, WorkerLostError, missing_extra
from arena.core.parallel import windowed
from arena.workers.plan import Plan, Played, Task

try:
    import distributed
except ImportError:
    raise missing_extra("--scheduler", "dask") from None

_CONNECT_SECONDS = 5
_WAIT_SECONDS = 30  # for a worker to join


def on_cluster(plan: Plan, tasks: Iterable[Task], address: str) -> Iterator[Played]:
    """Play the `tasks` of a `plan` on the cluster whose scheduler is at `address`, in order."""
    client = _connect(address)
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            _require_workers(client)
            # As the result of a task, the plan is copied to each worker once, and is made again
            # if it is lost.
            held_plan = client.submit(_hold, plan, key=f"plan-{uuid.uuid4().hex}")
            submit = partial(client.submit, _play, held_plan, pure=False)
            slots = max(2, sum(client.nthreads().values()))
            yield from windowed(submit, tasks, 2 * slots, partial(_result, client))
        except ImportError as error:
            raise ArenaError(
                f"The cluster lacks {error.name}. Install it for the scheduler and workers."
            ) from error
        except (distributed.KilledWorker, CancelledError, OSError) as error:
            raise WorkerLostError(
                "The cluster lost its scheduler, or one batch killed several workers."
            ) from error


def _connect(address: str) -> Any:
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        return distributed.Client(  # type: ignore[no-untyped-call]
            address, timeout=_CONNECT_SECONDS, set_as_default=False
        )
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ArenaError(
            f"No Dask scheduler answers at {address}. Give the address that it printed."
        ) from error


def _require_workers(client: Any) -> None:
    try:
        client.wait_for_workers(1, _WAIT_SECONDS)
    except TimeoutError as error:
        raise ArenaError(
            "The cluster has no workers. Start some with `dask worker`, then `arena resume`."
        ) from error


def _result(client: Any, future: Any) -> Any:
    """Wait for a result, for as long as the cluster has workers."""
    while True:
        try:
            return future.result(timeout=5)
        except TimeoutError:
            _require_workers(client)


def _hold(plan: Plan) -> Plan:
    return plan


def _play(plan: Plan, task: Task) -> Played:
    return plan.play(task)

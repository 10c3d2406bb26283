"""Where a tournament's batches are played."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass

from arena.core.errors import require
from arena.core.parallel import cores, in_order
from arena.workers.plan import Plan, Played, Task

MAX_WORKERS = 256
_WORTH_A_PROCESS = 20_000  # games that are stepped one by one in Python


@dataclass(frozen=True)
class Executor:
    """Plays batches of games. With neither `workers` nor `scheduler`, it picks what suits the job.

    Attributes:
        workers: The number of local processes.
        scheduler: The address of a Dask cluster's scheduler.
        device: Where networks run. By default that is the processor.
    """

    workers: int | None = None
    scheduler: str | None = None
    device: str | None = None

    def __post_init__(self) -> None:
        check_workers(self.workers)
        require(
            not (self.workers and self.scheduler),
            "A cluster has its own workers. Leave out --workers.",
        )

    def play(self, plan: Plan, tasks: Iterable[Task], games: int) -> Generator[Played, None, None]:
        """Play the `tasks` of a `plan`, which hold `games` games in all. Results come in order."""
        workers = self.workers or _processes_for(plan, games)
        if self.scheduler:
            from arena.workers.cluster import on_cluster

            yield from on_cluster(plan, tasks, self.scheduler)
        elif workers > 1:
            from arena.workers.local import in_processes

            yield from in_processes(plan.play, tasks, workers)
        else:
            yield from in_order(plan.play, tasks, self.workers, plan.sampler.abandon)


def _processes_for(plan: Plan, games: int) -> int:
    """How many processes the games are worth. Fewer than two means threads in this one.

    Threads start at once, and serve wherever numpy, numba or an agent's process does the work.
    """
    if plan.sampler.env.vectorised:
        return 1
    return min(cores(), games // _WORTH_A_PROCESS)


def check_workers(workers: int | None) -> None:
    """Refuse a number of workers that is out of range."""
    require(
        workers is None or 1 <= workers <= MAX_WORKERS,
        f"Use from 1 to {MAX_WORKERS} workers, not {workers}.",
    )

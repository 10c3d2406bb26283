"""Running work on several cores without running ahead of its consumer."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads() -> int:
    return min(cores(), 4)  # more only queue for the interpreter's lock


def in_order(
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    workers: int | None = None,
    stop: Callable[[], object] = tuple,
) -> Iterator[Result]:
    """`map` on threads. At the end, however it comes, `stop` is called to hurry them."""
    workers = workers or threads()
    if workers == 1:
        yield from map(work, jobs)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield from windowed(lambda job: pool.submit(work, job), jobs, workers)
    finally:
        stop()
        pool.shutdown(cancel_futures=True)


def windowed(
    submit: Callable[[Job], "Future[Result]"],
    jobs: Iterable[Job],
    workers: int,
    result: Callable[["Future[Result]"], Result] = Future.result,
) -> Iterator[Result]:
    """The results in order. Unlike `Executor.map` it holds only a few at a time."""
    running: deque[Future[Result]] = deque()
    for job in jobs:
        running.append(submit(job))
        if len(running) > 4 * workers:
            yield result(running.popleft())
    while running:
        yield result(running.popleft())

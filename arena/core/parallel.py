"""Running work on several cores without running ahead of its consumer."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def cores() -> int:
    """How many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def threads() -> int:
    """How many threads are worth starting."""
    return min(cores(), 4)  # more only queue for the interpreter's lock


def in_order(
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    workers: int | None = None,
    stop: Callable[[], object] | None = None,
) -> Iterator[Result]:
    """`map` on threads.

    Args:
        work: What to do with each job.
        jobs: The jobs, which are read only a little ahead of the results.
        workers: The number of threads, by default `threads()`.
        stop: Called at the end, however it comes, to hurry the threads that are still working.
    """
    workers = workers or threads()
    if workers == 1:
        yield from map(work, jobs)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield from windowed(lambda job: pool.submit(work, job), jobs, workers)
    finally:
        if stop:
            stop()
        pool.shutdown(cancel_futures=True)


def windowed(
    submit: Callable[[Job], "Future[Result]"],
    jobs: Iterable[Job],
    workers: int,
    result: Callable[["Future[Result]"], Result] = Future.result,
) -> Iterator[Result]:
    """The results of `jobs` in order. Unlike `Executor.map`, it holds only a few at a time.

    Args:
        submit: Starts a job.
        jobs: The jobs.
        workers: How many can run at once. Four times as many are started ahead.
        result: Waits for a job, and gives its result.
    """
    running: deque[Future[Result]] = deque()
    for job in jobs:
        running.append(submit(job))
        if len(running) > 4 * workers:
            yield result(running.popleft())
    while running:
        yield result(running.popleft())

"""Training policies straight into the registry."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from arena.api import names
from arena.api.base import PathLike, T
from arena.api.registry import Registry
from arena.api.tournaments import Tournaments
from arena.core.errors import require, whole
from arena.core.files import replacing
from arena.core.parallel import cores
from arena.core.progress import silent
from arena.core.table import Record
from arena.envs.registry import make
from arena.policy.artifact import Artifact
from arena.policy.loading import load
from arena.reports import training
from arena.reports.position import inspect
from arena.store import policies
from arena.store.policies import Version
from arena.training.learner import Curves, Job
from arena.training.settings import resolve
from arena.workers.executor import check_workers

MAX_CHECKPOINTS = 1000
_FRAMES = 40


class Lab(Registry[T], Tournaments[T]):
    def train(
        self,
        kind: str,
        name: str,
        *,
        env: str | None = None,
        description: str = "",
        tags: Sequence[str] = (),
        checkpoint_every: int | None = None,
        watch: Callable[[int, T], None] | None = None,
        **settings: Any,
    ) -> Version:
        """Train a `q-table` or a `network`, and register it. `settings` are the options of `arena train`.

        `watch` is called along the way with the episodes so far and the `inspect` table of what has been learned.
        """
        from arena.training.jobs import learner_for

        tags = names.check_policy(name, description, tags)
        job = self._job(kind, env, settings)
        total = job.settings.episodes
        every = total if checkpoint_every is None else whole(checkpoint_every, "--checkpoint-every")
        require(every >= 1, f"--checkpoint-every takes 1 or more episodes, not {every}.")
        require(
            every * MAX_CHECKPOINTS >= total,
            f"Training keeps up to {MAX_CHECKPOINTS:,} checkpoints. Raise --checkpoint-every.",
        )
        self._check_writable()
        learner = learner_for(job)
        frames = (
            {math.ceil(total ** (frame / _FRAMES)) for frame in range(_FRAMES)} if watch else set()
        )
        fitted = job.settings.method == "fit"
        require(
            not (watch and fitted), "A fitted network exists only at the end. Leave out --watch."
        )
        for stop in sorted(
            {*range(every, total, every), *range(1, total, total // 50 + 1), *frames, total}
        ):
            learner.train_to(stop)
            if not watch:
                self._progress("Training", stop, total)
            elif stop in frames or stop == total:
                draft = Version(name, 0, "", kind, job.env, {})
                watch(
                    stop,
                    self._table(
                        inspect(
                            learner.env, draft, load(learner.artifact(silent), learner.env), None
                        )
                    ),
                )
            if stop % every == 0 and stop < total:
                self._keep(
                    name, job, stop, learner.artifact(self._progress), None, description, tags
                )
        return self._keep(
            name, job, total, learner.artifact(self._progress), learner.curves(), description, tags
        )

    def training(
        self, policy: str | Version, *, losses: bool = False, plot: PathLike | None = None
    ) -> T:
        """A row for each episode of a policy's training, or with `losses` for each update of a network."""
        self._check_plot(plot)
        version, curves = self._curves(policy)
        self._plotted("training", training.plotted(version, curves), plot)
        return self._table(
            training.losses(version, curves) if losses else training.episodes(version, curves)
        )

    def export_training(
        self, policy: str | Version, file: PathLike, *, overwrite: bool = False
    ) -> Version:
        """Write a policy's training as `Episode,Reward,Result` rows."""
        version, curves = self._curves(policy)
        rows = training.episodes(version, curves).rows
        with (
            replacing(Path(file), overwrite, spare=self._db.path) as scratch,
            scratch.open("w") as out,
        ):
            out.write("Episode,Reward,Result\n")
            out.writelines(f"{episode},{reward},{result}\n" for episode, reward, result, _ in rows)
        return version

    def sweep(self, file: PathLike, *, workers: int | None = None) -> T:
        """Train each configuration and seed of a TOML file in parallel, register them all, and compare them."""
        from arena.training import jobs, sweep
        from arena.workers.local import in_processes

        check_workers(workers)
        runs, rivals = sweep.read(Path(file))
        for run in runs:
            names.check_policy(run.name, "", [run.group])
        queue, entrants = (
            [self._job(run.kind, run.env, run.settings) for run in runs],
            self._roster().entrants(rivals),
        )
        self._check_writable()
        workers = min(workers or cores(), len(queue))
        done = in_processes(jobs.run, queue, workers) if workers > 1 else map(jobs.run, queue)
        groups: dict[str, list[Record]] = defaultdict(list)
        for number, (run, job, (artifact, curves)) in enumerate(
            zip(runs, queue, done, strict=True), 1
        ):
            version = self._keep(
                run.name, job, job.settings.episodes, artifact, curves, "", [run.group], quiet=True
            )
            entrants += [] if run.group in groups else [version]
            groups[run.group].append(
                training.outcome(make(job.env), version, load(artifact, make(job.env)), curves)
            )
            self._progress("Training", number, len(runs))
        self._note(
            f"Registered {len(runs)} policies as NAME-SEED, each with its configuration's name as a tag."
        )
        if rivals is not None:
            self.run(entrants)
            self._note(
                "`arena matrix` shows that round robin, which has the first seed of each configuration."
            )
        return self._table(training.sweep(groups))

    def _job(self, kind: str, env: str | None, given: Mapping[str, Any]) -> Job:
        roster, given = (
            self._roster(),
            {name.replace("-", "_"): value for name, value in given.items()},
        )
        keys = [key for key in ("opponent", "start_from") if given.get(key) not in (None, "self")]
        named = {key: roster.one(given[key]) for key in keys}
        if start := named.get("start_from"):
            require(
                start.kind == "table",
                f"{start} is not a table, so training cannot continue from it.",
            )
        rules = names.environment(env, list(named.values()))
        settings = resolve(kind, rules, {**given, **named})
        artifacts = dict(zip(named, self._artifacts(list(named.values())), strict=True))
        if (rival := artifacts.get("opponent")) and rival.kind == "code":
            require(
                rival.compiled,
                f"{named['opponent']} is code that must be run, so it cannot serve in training.",
            )
        return Job(rules.spec, settings, artifacts.get("opponent"), artifacts.get("start_from"))

    def _keep(
        self,
        name: str,
        job: Job,
        episodes: int,
        artifact: Artifact,
        curves: Curves | None,
        description: str,
        tags: Sequence[str],
        quiet: bool = False,
    ) -> Version:
        details = {"training": {**job.settings.stated(), "episodes": episodes}}
        origin = f"trained on {episodes:,} episodes"
        with self._db.write() as connection:
            version, new = policies.add(
                connection, name, artifact, origin, details, description, tags
            )
            if curves:
                policies.add_curves(connection, version, curves.pack())
        if not quiet:
            self._announce(version, new)
        return version

    def _curves(self, policy: str | Version) -> tuple[Version, Curves]:
        version = self._roster().one(policy)
        with self._db.read() as connection:
            data = policies.curves_of(connection, version)
        require(
            data,
            f"{version} has no training history. Only the last version of a run of `arena train` has one.",
        )
        return version, Curves.unpack(data or b"")

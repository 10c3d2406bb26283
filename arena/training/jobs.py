"""Running a training job."""

from arena.core.progress import silent
from arena.envs.registry import make
from arena.policy.artifact import Artifact
from arena.training.learner import Curves, Job, Learner
from arena.training.tabular import Tabular


def learner_for(job: Job) -> Learner:
    """torch is loaded only for a network."""
    if job.settings.method == "table":
        return Tabular(make(job.env), job)
    from arena.training.dqn import DQN
    from arena.training.fitting import Fitted

    return (Fitted if job.settings.method == "fit" else DQN)(make(job.env), job)


def run(job: Job) -> tuple[Artifact, Curves]:
    learner = learner_for(job)
    learner.train_to(job.settings.episodes)
    return learner.artifact(silent), learner.curves()

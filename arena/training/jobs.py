"""Running a training job."""

from collections.abc import Sequence

from arena.core.progress import silent
from arena.envs.registry import make
from arena.envs.shipping import Definitions
from arena.policy.artifact import Artifact
from arena.training.learner import Curves, Job, Learner
from arena.training.tabular import Tabular


def learner_for(job: Job) -> Learner:
    """The learner for the job's method. Only a network's loads torch."""
    env = make(job.env)
    if job.settings.method == "table":
        return Tabular(env, job)
    from arena.training.dqn import DQN
    from arena.training.fitting import Fitted

    if job.settings.method == "fit":
        return Fitted(env, job)
    return DQN(env, job)


def run(job: Job, definitions: Sequence[Definitions] = ()) -> tuple[Artifact, Curves]:
    """Train to the end. Gives the policy, and the curves of its training.

    Args:
        job: What to train.
        definitions: What brings the script's own environments along to a worker.
    """
    learner = learner_for(job)
    learner.train_to(job.settings.episodes)
    return learner.artifact(silent), learner.curves()

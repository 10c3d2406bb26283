"""A dense network fitted to the values that a few games teach."""

import numpy as np
import torch

from arena.core.progress import Progress
from arena.envs.board import BoardGame
from arena.policy.artifact import Artifact
from arena.policy.network import OWN_OTHER
from arena.training.tabular import Tabular
from arena.training.torch_nets import dense, device_of, seeded, to_artifact

_STEPS, _BATCH, _PEAK_RATE = 2500, 256, 0.02


class Fitted(Tabular):
    """The network values the board after a move, as its mover sees it."""

    def artifact(self, progress: Progress) -> Artifact:
        env, tables, values, device = self.env, self.tables, self.values(), device_of(self.settings)
        assert isinstance(env, BoardGame)
        rows, actions = np.nonzero(~np.isnan(values) & np.isin(tables.movers, self.seats)[:, None])
        after = env.place(tables.states[rows], actions)
        firsts = np.unique(env.key(after), return_index=True)[1]
        inputs = torch.from_numpy(
            OWN_OTHER.encode(env.observe(after[firsts]), tables.movers[rows[firsts]])
        ).to(device)
        targets = torch.from_numpy(values[rows, actions][firsts, None]).float().to(device)
        self.losses = []
        with seeded(self.settings.seed):
            network = dense(inputs.shape[1], 1, self.settings)
            optimiser = torch.optim.Adam(network.parameters(), fused=True)
            schedule = torch.optim.lr_scheduler.OneCycleLR(
                optimiser, _PEAK_RATE, total_steps=_STEPS
            )
            for step in range(_STEPS):
                batch = torch.randint(len(inputs), (_BATCH,))
                loss = (network(inputs[batch]) - targets[batch]).square().mean()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                schedule.step()
                self.losses.append(loss.item())
                progress("Fitting", step + 1, _STEPS)
        return to_artifact(network, env, OWN_OTHER, self.seats)

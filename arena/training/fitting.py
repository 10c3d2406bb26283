"""A dense network fitted to the values that a few games teach."""

import numpy as np
import torch

from arena.core.progress import Progress
from arena.envs.board import BoardGame
from arena.policy.artifact import Artifact
from arena.policy.encoding import OWN_OTHER
from arena.training.tabular import Tabular
from arena.training.torch_nets import dense, device_of, seeded, to_artifact

_STEPS = 2500
_BATCH = 256
_PEAK_RATE = 0.02


class Fitted(Tabular):
    """Learns a table, then fits a network that values the board after a move for its mover."""

    def artifact(self, progress: Progress) -> Artifact:
        inputs, targets = self._examples()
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
        return to_artifact(network, self.env, OWN_OTHER, self.seats)

    def _examples(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Each distinct board that a learned move leads to, encoded, and that move's value."""
        env = self.env
        assert isinstance(env, BoardGame)
        q_values = self.values()
        own_turn = np.isin(self.tables.movers, self.seats)
        rows, actions = np.nonzero(~np.isnan(q_values) & own_turn[:, None])
        after = env.place(self.tables.states[rows], actions)
        _, firsts = np.unique(env.key(after), return_index=True)
        inputs = OWN_OTHER.encode(env.observe(after[firsts]), self.tables.movers[rows[firsts]])
        targets = q_values[rows, actions][firsts, None]
        device = device_of(self.settings)
        return torch.from_numpy(inputs).to(device), torch.from_numpy(targets).float().to(device)
